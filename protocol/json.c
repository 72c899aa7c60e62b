/* Structs to Jansson values, by one walk of their schema. */
#include "protocol/json.h"

#include "common/amount.h"
#include "common/clock.h"

#include <math.h>
#include <string.h>

static json_t *text_json(const char *text)
{
    json_t *string = json_string(text);
    char *mended = string ? NULL : strdup(text);
    if (mended) {
        text_make_valid(mended);
        string = json_string(mended);
        free(mended);
    }
    return string;
}

static json_t *number_json(double number)
{
    bool whole = number == floor(number) && fabs(number) < 0x1p63;
    return whole ? json_integer((json_int_t)number) : json_real(number);
}

/* Takes over `value`, which may be NULL. On failure it releases the object too. */
static json_t *with_entry(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new_nocheck(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

/* `key` is that of the enclosing MAP, if there is one. */
static json_t *field_json(const struct field *field, const void *value, const char *key);

static json_t *fields_json(struct field_list fields, const char *value, const char *key)
{
    json_t *object = json_object();
    EACH (field, fields)
        if (object && field->kind != FIELD_BYTES)
            object = with_entry(object, field->name, field_json(field, value + field->offset, key));
    return object;
}

static json_t *with_map_entry(json_t *object, const struct schema *schema, const char *item)
{
    const struct field *fields = schema->fields;
    const char *name = *(const char *const *)(const void *)(item + fields[0].offset);
    json_t *string = text_json(name ? name : "");
    const char *key = json_string_value(string);
    struct field_list rest = {fields + 1, schema->field_count - 1};
    json_t *value = NULL;
    if (key)
        value = rest.count == 1 ? field_json(&fields[1], item + fields[1].offset, key)
                                : fields_json(rest, item, key);
    object = with_entry(object, key ? key : "", value);
    json_decref(string);
    return object;
}

static json_t *map_json(const struct field *field, const void *value)
{
    struct any_list list;
    memcpy(&list, value, sizeof(list));
    json_t *object = json_object();
    for (size_t i = 0; object && i < list.count; i++)
        object = with_map_entry(object, field->schema, list.items + i * field->schema->size);
    return object;
}

static json_t *array_json(const struct field *field, const void *value)
{
    struct any_list list;
    memcpy(&list, value, sizeof(list));
    json_t *array = json_array();
    for (size_t i = 0; array && i < list.count; i++) {
        json_t *item;
        if (field->kind == FIELD_TEXTS)
            item = text_json(((const struct text_list *)value)->items[i]);
        else if (field->kind == FIELD_INDEXES)
            item = json_integer(((const struct index_list *)value)->items[i]);
        else
            item = schema_to_json(field->schema, list.items + i * field->schema->size);
        if (json_array_append_new(array, item) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static json_t *field_json(const struct field *field, const void *value, const char *key)
{
    const struct maybe_int *maybe = value;
    const struct id *id = value;
    const int64_t *integer = value;
    const char *pointer;
    int constant;
    switch (field->kind) {
    case FIELD_BOOL:
        return json_boolean(*(const bool *)value);
    case FIELD_INT:
        return json_integer(*integer);
    case FIELD_COUNT:
        return json_integer(*(const uint32_t *)value);
    case FIELD_MAYBE_INT:
        return maybe->set ? json_integer(maybe->value) : json_null();
    case FIELD_REAL:
        return number_json(*(const double *)value);
    case FIELD_AMOUNT:
        return number_json(amount_to_number(key, *integer));
    case FIELD_TIME:
        return *integer ? json_string_nocheck(time_text(*integer).text) : json_null();
    case FIELD_ID:
        return id_is_set(*id) ? json_string_nocheck(id_text(*id).text) : json_null();
    case FIELD_TEXT:
        memcpy(&pointer, value, sizeof(pointer));
        return pointer && *pointer ? text_json(pointer) : json_null();
    case FIELD_ENUM:
        memcpy(&constant, value, sizeof(constant));
        return json_string_nocheck(field->names->items[constant]);
    case FIELD_STRUCT:
        return schema_to_json(field->schema, value);
    case FIELD_MAYBE:
        memcpy(&pointer, value, sizeof(pointer));
        return pointer ? schema_to_json(field->schema, pointer) : json_null();
    case FIELD_MAP:
        return map_json(field, value);
    default:
        return array_json(field, value);
    }
}

json_t *schema_to_json(const struct schema *schema, const void *value)
{
    return fields_json(schema_fields_in_use(schema, value), value, "");
}

json_t *schema_field_to_json(const struct schema *schema, const void *value, const char *name)
{
    struct field_list fields = schema_fields_in_use(schema, value);
    EACH (field, fields)
        if (field->kind != FIELD_BYTES && strcmp(field->name, name) == 0)
            return field_json(field, (const char *)value + field->offset, "");
    return NULL;
}
