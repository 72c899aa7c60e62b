/* Structs to msgpack, and the growing buffer that takes it. */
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

static int write_bytes(void *context, const char *data, size_t size)
{
    struct buffer *buffer = context;
    if (size && msgpack_sbuffer_write(&buffer->packed, data, size) != 0)
        buffer->failed = true;
    return 0;
}

bool buffer_append(struct buffer *buffer, struct bytes bytes)
{
    write_bytes(buffer, (const char *)bytes.data, bytes.size);
    return !buffer->failed;
}

msgpack_packer codec_begin(struct buffer *out)
{
    msgpack_sbuffer_clear(&out->packed);
    out->failed = false;
    return (msgpack_packer){out, write_bytes};
}

static bool is_zero(const struct field *field, const void *value)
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

static void pack_text(msgpack_packer *packer, const char *text)
{
    msgpack_pack_str_with_body(packer, text ? text : "", text ? strlen(text) : 0);
}

static void pack_field(msgpack_packer *packer, const struct field *field, const void *value);

static void pack_fields(msgpack_packer *packer, struct field_list fields, const char *value,
                        bool keep_zeros)
{
    uint64_t present = 0;
    for (size_t i = 0; i < fields.count; i++)
        if (keep_zeros || !is_zero(&fields.items[i], value + fields.items[i].offset))
            present |= UINT64_C(1) << i;
    msgpack_pack_map(packer, (size_t)__builtin_popcountll(present));
    for (size_t i = 0; i < fields.count; i++) {
        if (present >> i & 1) {
            pack_text(packer, fields.items[i].name);
            pack_field(packer, &fields.items[i], value + fields.items[i].offset);
        }
    }
}

static void pack_map_entry(msgpack_packer *packer, const struct schema *schema, const char *item)
{
    const struct field *fields = schema->fields;
    pack_field(packer, &fields[0], item + fields[0].offset);
    if (schema->field_count == 2)
        pack_field(packer, &fields[1], item + fields[1].offset);
    else
        pack_fields(packer, (struct field_list){fields + 1, schema->field_count - 1}, item, false);
}

static void pack_list(msgpack_packer *packer, const struct field *field, const void *value)
{
    struct any_list list;
    memcpy(&list, value, sizeof(list));
    if (field->kind == FIELD_MAP)
        msgpack_pack_map(packer, list.count);
    else
        msgpack_pack_array(packer, list.count);
    for (size_t i = 0; i < list.count; i++) {
        if (field->kind == FIELD_TEXTS)
            pack_text(packer, ((const struct text_list *)value)->items[i]);
        else if (field->kind == FIELD_INDEXES)
            msgpack_pack_uint32(packer, ((const struct index_list *)value)->items[i]);
        else if (field->kind == FIELD_LIST)
            codec_pack(packer, field->schema, list.items + i * field->schema->size);
        else
            pack_map_entry(packer, field->schema, list.items + i * field->schema->size);
    }
}

static void pack_field(msgpack_packer *packer, const struct field *field, const void *value)
{
    const void *pointer;
    int constant;
    switch (field->kind) {
    case FIELD_BOOL:
        (*(const bool *)value ? msgpack_pack_true : msgpack_pack_false)(packer);
        break;
    case FIELD_INT:
    case FIELD_AMOUNT:
    case FIELD_TIME:
        msgpack_pack_int64(packer, *(const int64_t *)value);
        break;
    case FIELD_COUNT:
        msgpack_pack_uint32(packer, *(const uint32_t *)value);
        break;
    case FIELD_MAYBE_INT:
        msgpack_pack_int64(packer, ((const struct maybe_int *)value)->value);
        break;
    case FIELD_REAL:
        msgpack_pack_double(packer, *(const double *)value);
        break;
    case FIELD_ID:
        msgpack_pack_bin_with_body(packer, value, ID_BYTES);
        break;
    case FIELD_TEXT:
        pack_text(packer, *(const char *const *)value);
        break;
    case FIELD_BYTES: {
        const struct bytes *bytes = value;
        msgpack_pack_bin_with_body(packer, bytes->data, bytes->size);
        break;
    }
    case FIELD_ENUM:
        memcpy(&constant, value, sizeof(constant));
        pack_text(packer, field->names->items[constant]);
        break;
    case FIELD_STRUCT:
        codec_pack(packer, field->schema, value);
        break;
    case FIELD_MAYBE:
        memcpy(&pointer, value, sizeof(pointer));
        codec_pack(packer, field->schema, pointer);
        break;
    default:
        pack_list(packer, field, value);
    }
}

void codec_pack(msgpack_packer *packer, const struct schema *schema, const void *value)
{
    pack_fields(packer, schema_fields_in_use(schema, value), value, schema->is_union);
}

bool codec_encode(const struct schema *schema, const void *value, struct buffer *out,
                  struct error *error)
{
    msgpack_packer packer = codec_begin(out);
    codec_pack(&packer, schema, value);
    return !out->failed || fail_no_memory(error);
}
