/* Structs to msgpack, and the growing buffer that takes it. */
#include "common/memory.h"
#include "protocol/codec.h"

#include <string.h>

struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){(const uint8_t *)buffer->packed.data, buffer->packed.size};
}

void buffer_free(struct buffer *buffer)
{
    msgpack_sbuffer_destroy(&buffer->packed);
    *buffer = (struct buffer){0};
}

static inline int write_bytes(void *context, const char *data, size_t size)
{
    struct buffer *buffer = context;
    if (size && msgpack_sbuffer_write(&buffer->packed, data, size) != 0)
        buffer->failed = true;
    return 0;
}

/* With a packer made on the spot, the compiler sees through msgpack-c's callback. */
#define INTO(buffer) (&(msgpack_packer){buffer, write_bytes})

bool buffer_append(struct buffer *buffer, struct bytes bytes)
{
    write_bytes(buffer, (const char *)bytes.data, bytes.size);
    return !buffer->failed;
}

msgpack_packer codec_begin(struct buffer *out)
{
    msgpack_sbuffer_clear(&out->packed);
    out->failed = false;
    return *INTO(out);
}

static inline bool is_zero(const struct field *field, const void *value)
{
    struct any_list list;
    int constant;
    switch (field->kind) {
    case FIELD_BOOL:
        return !*(const bool *)value;
    case FIELD_INT:
    case FIELD_AMOUNT:
    case FIELD_TIME:
        return *(const int64_t *)value == 0;
    case FIELD_COUNT:
        return *(const uint32_t *)value == 0;
    case FIELD_MAYBE_INT:
        return !((const struct maybe_int *)value)->set;
    case FIELD_REAL:
        return *(const double *)value == 0;
    case FIELD_ID:
        return !id_is_set(*(const struct id *)value);
    case FIELD_TEXT:
        return !*(const char *const *)value || !**(const char *const *)value;
    case FIELD_BYTES:
        return ((const struct bytes *)value)->size == 0;
    case FIELD_ENUM:
        memcpy(&constant, value, sizeof(constant));
        return constant == 0;
    case FIELD_STRUCT: {
        struct field_list fields = schema_fields_in_use(field->schema, value);
        EACH (inner, fields)
            if (field->schema->is_union || !is_zero(inner, (const char *)value + inner->offset))
                return false;
        return true;
    }
    case FIELD_MAYBE:
        memcpy(&list.items, value, sizeof(list.items));
        return !list.items;
    default:
        memcpy(&list, value, sizeof(list));
        return list.count == 0;
    }
}

static void pack_text(struct buffer *out, const char *text)
{
    msgpack_pack_str_with_body(INTO(out), text ? text : "", text ? strlen(text) : 0);
}

static void pack_field(struct buffer *out, const struct field *field, const void *value);

static void pack_fields(struct buffer *out, const struct schema *schema, struct field_list fields,
                        const char *value)
{
    uint64_t present = 0;
    for (size_t i = 0; i < fields.count; i++)
        if (schema->is_union || !is_zero(&fields.items[i], value + fields.items[i].offset))
            present |= UINT64_C(1) << i;
    msgpack_pack_map(INTO(out), (size_t)__builtin_popcountll(present));
    for (; present; present &= present - 1) {
        const struct field *field = &fields.items[__builtin_ctzll(present)];
        if (schema->is_numbered)
            msgpack_pack_uint8(INTO(out), (uint8_t)(field - schema->fields));
        else
            msgpack_pack_str_with_body(INTO(out), field->name, field->name_size);
        pack_field(out, field, value + field->offset);
    }
}

static void pack_struct(struct buffer *out, const struct schema *schema, const void *value)
{
    pack_fields(out, schema, schema_fields_in_use(schema, value), value);
}

static void pack_map_entry(struct buffer *out, const struct schema *schema, const char *item)
{
    const struct field *fields = schema->fields;
    pack_field(out, &fields[0], item + fields[0].offset);
    if (schema->field_count == 2)
        pack_field(out, &fields[1], item + fields[1].offset);
    else
        pack_fields(out, schema, (struct field_list){fields + 1, schema->field_count - 1}, item);
}

static void pack_list(struct buffer *out, const struct field *field, const void *value)
{
    struct any_list list;
    memcpy(&list, value, sizeof(list));
    if (field->kind == FIELD_MAP)
        msgpack_pack_map(INTO(out), list.count);
    else
        msgpack_pack_array(INTO(out), list.count);
    for (size_t i = 0; i < list.count; i++) {
        if (field->kind == FIELD_TEXTS)
            pack_text(out, ((const struct text_list *)value)->items[i]);
        else if (field->kind == FIELD_INDEXES)
            msgpack_pack_uint32(INTO(out), ((const struct index_list *)value)->items[i]);
        else if (field->kind == FIELD_LIST)
            pack_struct(out, field->schema, list.items + i * field->schema->size);
        else
            pack_map_entry(out, field->schema, list.items + i * field->schema->size);
    }
}

static void pack_field(struct buffer *out, const struct field *field, const void *value)
{
    const void *pointer;
    int constant;
    switch (field->kind) {
    case FIELD_BOOL:
        (*(const bool *)value ? msgpack_pack_true : msgpack_pack_false)(INTO(out));
        break;
    case FIELD_INT:
    case FIELD_AMOUNT:
    case FIELD_TIME:
        msgpack_pack_int64(INTO(out), *(const int64_t *)value);
        break;
    case FIELD_COUNT:
        msgpack_pack_uint32(INTO(out), *(const uint32_t *)value);
        break;
    case FIELD_MAYBE_INT:
        msgpack_pack_int64(INTO(out), ((const struct maybe_int *)value)->value);
        break;
    case FIELD_REAL:
        msgpack_pack_double(INTO(out), *(const double *)value);
        break;
    case FIELD_ID:
        msgpack_pack_bin_with_body(INTO(out), value, ID_BYTES);
        break;
    case FIELD_TEXT:
        pack_text(out, *(const char *const *)value);
        break;
    case FIELD_BYTES: {
        const struct bytes *bytes = value;
        msgpack_pack_bin_with_body(INTO(out), bytes->data, bytes->size);
        break;
    }
    case FIELD_ENUM:
        memcpy(&constant, value, sizeof(constant));
        pack_text(out, field->names->items[constant]);
        break;
    case FIELD_STRUCT:
        pack_struct(out, field->schema, value);
        break;
    case FIELD_MAYBE:
        memcpy(&pointer, value, sizeof(pointer));
        pack_struct(out, field->schema, pointer);
        break;
    default:
        pack_list(out, field, value);
    }
}

void codec_pack(msgpack_packer *packer, const struct schema *schema, const void *value)
{
    pack_struct(packer->data, schema, value);
}

bool codec_encode(const struct schema *schema, const void *value, struct buffer *out,
                  struct error *error)
{
    msgpack_packer packer = codec_begin(out);
    codec_pack(&packer, schema, value);
    return !out->failed || fail_no_memory(error);
}

void codec_must_encode(const struct schema *schema, const void *value, struct buffer *out)
{
    if (!codec_encode(schema, value, out, NULL))
        out_of_memory();
}
