/* msgpack objects to structs, with every type and bound checked. */
#include "protocol/codec.h"

#include "common/clock.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_QUOTED_BYTES = 64,
};

struct reader {
    struct arena *arena;
    size_t budget;
    struct error *error;
    const char **unknown; /* inside a strict struct, its field of that name; otherwise NULL */
};

static bool wrong(struct reader *reader, const char *name)
{
    return fail(reader->error, ERROR_INVALID, "'%s' has the wrong type or is past its limit", name);
}

static void *allocate(struct reader *reader, size_t count, size_t size)
{
    if (count * size > reader->budget) {
        error_set(reader->error, ERROR_INVALID, "the message has too many parts");
        return NULL;
    }
    reader->budget -= count * size;
    void *memory = arena_allocate(reader->arena, count, size);
    if (!memory)
        error_set(reader->error, ERROR_NO_MEMORY, "out of memory");
    return memory;
}

static bool is_text(const msgpack_object *object, const char *text, size_t size)
{
    return object->type == MSGPACK_OBJECT_STR && object->via.str.size == size &&
           memcmp(text, object->via.str.ptr, size) == 0;
}

static bool read_int(const msgpack_object *object, int64_t *value)
{
    *value = object->via.i64;
    return object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER ||
           (object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && object->via.u64 <= INT64_MAX);
}

static bool read_count(const msgpack_object *object, size_t bound, uint32_t *value)
{
    *value = (uint32_t)object->via.u64;
    return object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && object->via.u64 <= bound;
}

static void *copy_bytes(struct reader *reader, const char *data, size_t size)
{
    char *copy = allocate(reader, size + 1, 1);
    if (copy && size)
        memcpy(copy, data, size);
    return copy;
}

static bool read_text(struct reader *reader, const struct field *field,
                      const msgpack_object *object, const char **value)
{
    const msgpack_object_str *text = &object->via.str;
    if (object->type != MSGPACK_OBJECT_STR || text->size > field->bound ||
        (text->size && memchr(text->ptr, 0, text->size)))
        return wrong(reader, field->name);
    *value = copy_bytes(reader, text->ptr, text->size);
    return *value != NULL;
}

/* Keeps the first one only. False if memory runs out. */
static bool note_unknown(struct reader *reader, const msgpack_object *name, const char *place)
{
    if (**reader->unknown)
        return true;
    int size =
        name->type == MSGPACK_OBJECT_STR ? (int)MIN(name->via.str.size, MAX_QUOTED_BYTES) : 0;
    char text[MAX_NAME_BYTES];
    snprintf(text, sizeof(text), "'%.*s' in '%s'", size, size ? name->via.str.ptr : "", place);
    *reader->unknown = copy_bytes(reader, text, strlen(text));
    return *reader->unknown != NULL;
}

static bool read_enum(struct reader *reader, const struct field *field,
                      const msgpack_object *object, void *value)
{
    for (int constant = 0; (uint32_t)constant < field->names->count; constant++) {
        const char *name = field->names->items[constant];
        if (is_text(object, name, strlen(name))) {
            memcpy(value, &constant, sizeof(constant));
            return true;
        }
    }
    return reader->unknown && object->type == MSGPACK_OBJECT_STR
               ? note_unknown(reader, object, field->name)
               : wrong(reader, field->name);
}

/* Points each text of a zeroed struct at "". */
static void fill_texts(const struct schema *schema, char *value)
{
    struct field_list fields = schema_fields_in_use(schema, value);
    EACH (field, fields) {
        if (field->kind == FIELD_TEXT)
            *(const char **)(void *)(value + field->offset) = "";
        else if (field->kind == FIELD_STRUCT)
            fill_texts(field->schema, value + field->offset);
    }
}

static bool read_field(struct reader *reader, const struct field *field,
                       const msgpack_object *object, void *value);

/* Fields usually come in their declared order, so the search starts at `next`. */
static size_t find_field(const struct schema *schema, const msgpack_object *key, size_t next)
{
    if (schema->is_numbered && key->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        return key->via.u64 < schema->field_count ? key->via.u64 : SIZE_MAX;
    for (size_t i = next; i < next + schema->field_count; i++) {
        size_t index = i < schema->field_count ? i : i - schema->field_count;
        if (is_text(key, schema->fields[index].name, schema->fields[index].name_size))
            return index;
    }
    return SIZE_MAX;
}

static bool read_entries(struct reader *reader, const struct schema *schema,
                         const msgpack_object *object, char *value)
{
    if (object->type != MSGPACK_OBJECT_MAP || (schema->is_union && object->via.map.size > 1))
        return wrong(reader, schema->name);
    uint64_t seen = 0;
    size_t next = 0;
    for (uint32_t i = 0; i < object->via.map.size; i++) {
        const msgpack_object_kv *entry = &object->via.map.ptr[i];
        size_t index = find_field(schema, &entry->key, next);
        if (index == SIZE_MAX && reader->unknown &&
            !note_unknown(reader, &entry->key, schema->name))
            return false;
        if (index == SIZE_MAX && (reader->unknown || !schema->is_union))
            continue;
        if (index == SIZE_MAX || seen >> index & 1)
            return fail(reader->error, ERROR_INVALID, "'%s' has an unknown or repeated entry",
                        schema->name);
        seen |= UINT64_C(1) << index;
        next = index + 1;
        if (schema->is_union) {
            int kind = (int)next;
            memcpy(value, &kind, sizeof(kind));
            fill_texts(schema, value);
        }
        const struct field *field = &schema->fields[index];
        if (!read_field(reader, field, &entry->val, value + field->offset))
            return false;
    }
    return true;
}

/* `value` is zeroed but for its texts. */
static bool read_fields(struct reader *reader, const struct schema *schema,
                        const msgpack_object *object, char *value)
{
    if (!schema->is_strict)
        return read_entries(reader, schema, object, value);
    const char *unknown = "";
    const char **outer = reader->unknown;
    reader->unknown = &unknown;
    bool read = read_entries(reader, schema, object, value);
    reader->unknown = outer;
    if (read && *unknown)
        memcpy(value + schema->fields[schema->field_count - 1].offset, &unknown, sizeof(unknown));
    return read;
}

static bool read_struct(struct reader *reader, const struct schema *schema,
                        const msgpack_object *object, char *value)
{
    fill_texts(schema, value);
    return read_fields(reader, schema, object, value);
}

static bool read_map_entry(struct reader *reader, const struct schema *schema,
                           const msgpack_object_kv *entry, char *item)
{
    const struct field *fields = schema->fields;
    bool read = schema->field_count == 2
                    ? read_field(reader, &fields[1], &entry->val, item + fields[1].offset)
                    : read_struct(reader, schema, &entry->val, item);
    return read && read_field(reader, &fields[0], &entry->key, item + fields[0].offset);
}

static bool read_item(struct reader *reader, const struct field *field,
                      const msgpack_object *container, uint32_t i, void *item)
{
    switch (field->kind) {
    case FIELD_TEXTS:
        return read_text(reader, field, &container->via.array.ptr[i], item);
    case FIELD_INDEXES:
        return read_count(&container->via.array.ptr[i], UINT32_MAX, item) ||
               wrong(reader, field->name);
    case FIELD_LIST:
        return read_struct(reader, field->schema, &container->via.array.ptr[i], item);
    default:
        return read_map_entry(reader, field->schema, &container->via.map.ptr[i], item);
    }
}

static bool read_list(struct reader *reader, const struct field *field,
                      const msgpack_object *object, void *value)
{
    bool is_map = field->kind == FIELD_MAP;
    if (object->type != (is_map ? MSGPACK_OBJECT_MAP : MSGPACK_OBJECT_ARRAY))
        return wrong(reader, field->name);
    size_t size = field->kind == FIELD_TEXTS     ? sizeof(char *)
                  : field->kind == FIELD_INDEXES ? sizeof(uint32_t)
                                                 : field->schema->size;
    struct any_list list = {.count = is_map ? object->via.map.size : object->via.array.size};
    list.items = allocate(reader, list.count, size);
    if (!list.items)
        return false;
    for (uint32_t i = 0; i < list.count; i++)
        if (!read_item(reader, field, object, i, list.items + i * size))
            return false;
    memcpy(value, &list, sizeof(list));
    return true;
}

static bool read_scalar(const struct field *field, const msgpack_object *object, void *value)
{
    switch (field->kind) {
    case FIELD_BOOL:
        *(bool *)value = object->type == MSGPACK_OBJECT_BOOLEAN && object->via.boolean;
        return object->type == MSGPACK_OBJECT_BOOLEAN;
    case FIELD_COUNT:
        return read_count(object, field->bound, value);
    case FIELD_MAYBE_INT:
        ((struct maybe_int *)value)->set = true;
        return read_int(object, &((struct maybe_int *)value)->value);
    case FIELD_REAL:
        *(double *)value = object->via.f64;
        return object->type == MSGPACK_OBJECT_FLOAT64 && isfinite(object->via.f64);
    case FIELD_ID:
        if (object->type != MSGPACK_OBJECT_BIN || object->via.bin.size != ID_BYTES)
            return false;
        memcpy(value, object->via.bin.ptr, ID_BYTES);
        return true;
    case FIELD_TIME:
        return read_int(object, value) && object->via.u64 <= MAX_TIME_MS;
    default:
        return read_int(object, value);
    }
}

static bool read_field(struct reader *reader, const struct field *field,
                       const msgpack_object *object, void *value)
{
    switch (field->kind) {
    case FIELD_TEXT:
        return read_text(reader, field, object, value);
    case FIELD_BYTES: {
        if (object->type != MSGPACK_OBJECT_BIN)
            return wrong(reader, field->name);
        struct bytes *bytes = value;
        bytes->size = object->via.bin.size;
        bytes->data = copy_bytes(reader, object->via.bin.ptr, bytes->size);
        return bytes->data != NULL;
    }
    case FIELD_ENUM:
        return read_enum(reader, field, object, value);
    case FIELD_STRUCT:
        return read_fields(reader, field->schema, object, value);
    case FIELD_MAYBE: {
        char *inner = allocate(reader, 1, field->schema->size);
        memcpy(value, &inner, sizeof(inner));
        return inner && read_struct(reader, field->schema, object, inner);
    }
    case FIELD_TEXTS:
    case FIELD_INDEXES:
    case FIELD_LIST:
    case FIELD_MAP:
        return read_list(reader, field, object, value);
    default:
        return read_scalar(field, object, value) || wrong(reader, field->name);
    }
}

bool codec_read(const struct schema *schema, const msgpack_object *object, size_t most_bytes,
                struct arena *arena, void *value, struct error *error)
{
    struct reader reader = {.arena = arena, .budget = most_bytes, .error = error};
    memset(value, 0, schema->size);
    return read_struct(&reader, schema, object, value);
}

bool codec_decode(const struct schema *schema, struct bytes bytes, struct arena *arena, void *value,
                  struct error *error)
{
    msgpack_unpacked unpacked;
    if (!codec_unpack(bytes, bytes.size, &unpacked, error))
        return false;
    bool read = codec_read(schema, &unpacked.data, SIZE_MAX, arena, value, error);
    msgpack_unpacked_destroy(&unpacked);
    return read;
}
