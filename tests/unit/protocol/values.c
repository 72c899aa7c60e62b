#include "tests/unit/protocol/values.h"

#include "common/clock.h"
#include "common/random.h"

#include <string.h>
#include <sys/param.h>

struct maker {
    uint64_t random;
    struct arena *arena;
};

/* Of every width that msgpack has. */
static int64_t random_integer(struct maker *maker)
{
    int64_t bits = (int64_t)random_next(&maker->random);
    return bits >> random_between(&maker->random, 0, 63);
}

static char *random_text(struct maker *maker, size_t bound)
{
    int64_t length = random_between(&maker->random, 0, 20) ? random_between(&maker->random, 0, 9)
                                                           : (int64_t)MIN(bound, 300);
    char *text = ARENA_NEW(maker->arena, char, length + 1);
    for (int64_t i = 0; i < length; i++)
        text[i] = (char)random_between(&maker->random, 1, 255);
    return text;
}

static size_t item_size(const struct field *field)
{
    if (field->kind == FIELD_TEXTS)
        return sizeof(char *);
    return field->kind == FIELD_INDEXES ? sizeof(uint32_t) : field->schema->size;
}

static void fill_struct(struct maker *maker, const struct schema *schema, char *value);

static void fill_list(struct maker *maker, const struct field *field, void *value)
{
    struct any_list list = {.count = (uint32_t)random_between(&maker->random, 1, 3)};
    list.items = arena_allocate(maker->arena, list.count, item_size(field));
    for (size_t i = 0; i < list.count; i++) {
        void *item = list.items + i * item_size(field);
        if (field->kind == FIELD_TEXTS)
            *(char **)item = random_text(maker, field->bound);
        else if (field->kind == FIELD_INDEXES)
            *(uint32_t *)item = (uint32_t)random_integer(maker);
        else
            fill_struct(maker, field->schema, item);
    }
    memcpy(value, &list, sizeof(list));
}

static void fill_field(struct maker *maker, const struct field *field, void *value)
{
    switch (field->kind) {
    case FIELD_BOOL:
        *(bool *)value = true;
        break;
    case FIELD_INT:
    case FIELD_AMOUNT:
        *(int64_t *)value = random_integer(maker);
        break;
    case FIELD_TIME:
        *(int64_t *)value = random_between(&maker->random, 0, MAX_TIME_MS);
        break;
    case FIELD_COUNT: {
        uint64_t count = (uint64_t)random_integer(maker);
        *(uint32_t *)value = (uint32_t)MIN(count, field->bound);
        break;
    }
    case FIELD_MAYBE_INT:
        *(struct maybe_int *)value = (struct maybe_int){true, random_integer(maker)};
        break;
    case FIELD_REAL:
        *(double *)value = (double)random_integer(maker) / 4;
        break;
    case FIELD_ID:
        ((struct id *)value)->bytes[random_between(&maker->random, 0, ID_BYTES - 1)] = 0xc1;
        break;
    case FIELD_TEXT:
        *(char **)value = random_text(maker, field->bound);
        break;
    case FIELD_BYTES: {
        char *text = random_text(maker, SIZE_MAX);
        *(struct bytes *)value = (struct bytes){(uint8_t *)text, strlen(text) + 1};
        break;
    }
    case FIELD_ENUM:
        *(int *)value = (int)random_between(&maker->random, 0, field->names->count - 1);
        break;
    case FIELD_STRUCT:
        fill_struct(maker, field->schema, value);
        break;
    case FIELD_MAYBE:
        *(char **)value = arena_allocate(maker->arena, 1, field->schema->size);
        fill_struct(maker, field->schema, *(char **)value);
        break;
    default:
        fill_list(maker, field, value);
    }
}

static void fill_struct(struct maker *maker, const struct schema *schema, char *value)
{
    if (schema->is_union)
        *(int *)(void *)value =
            (int)random_between(&maker->random, 0, (int64_t)schema->field_count);
    struct field_list fields = schema_fields_in_use(schema, value);
    EACH (field, fields)
        if (random_between(&maker->random, 0, 4))
            fill_field(maker, field, value + field->offset);
}

void *random_value(const struct schema *schema, uint64_t seed, struct arena *arena)
{
    char *value = arena_allocate(arena, 1, schema->size);
    fill_struct(&(struct maker){seed, arena}, schema, value);
    return value;
}

static bool texts_equal(const void *original, const void *decoded)
{
    const char *a = *(const char *const *)original;
    const char *b = *(const char *const *)decoded;
    return b && strcmp(a ? a : "", b) == 0;
}

static bool lists_equal(const struct field *field, const void *original, const void *decoded)
{
    struct any_list a;
    struct any_list b;
    memcpy(&a, original, sizeof(a));
    memcpy(&b, decoded, sizeof(b));
    bool equal = a.count == b.count;
    for (size_t at = 0; equal && at < a.count * item_size(field); at += item_size(field)) {
        if (field->kind == FIELD_TEXTS)
            equal = texts_equal(a.items + at, b.items + at);
        else if (field->kind == FIELD_INDEXES)
            equal = memcmp(a.items + at, b.items + at, sizeof(uint32_t)) == 0;
        else
            equal = values_equal(field->schema, a.items + at, b.items + at);
    }
    return equal;
}

static bool fields_equal(const struct field *field, const void *a, const void *b)
{
    switch (field->kind) {
    case FIELD_BOOL:
        return *(const bool *)a == *(const bool *)b;
    case FIELD_INT:
    case FIELD_AMOUNT:
    case FIELD_TIME:
    case FIELD_REAL:
        return memcmp(a, b, sizeof(int64_t)) == 0;
    case FIELD_COUNT:
    case FIELD_ENUM:
        return memcmp(a, b, sizeof(uint32_t)) == 0;
    case FIELD_MAYBE_INT:
        return ((const struct maybe_int *)a)->set == ((const struct maybe_int *)b)->set &&
               ((const struct maybe_int *)a)->value == ((const struct maybe_int *)b)->value;
    case FIELD_ID:
        return memcmp(a, b, ID_BYTES) == 0;
    case FIELD_TEXT:
        return texts_equal(a, b);
    case FIELD_BYTES: {
        const struct bytes *x = a;
        const struct bytes *y = b;
        return x->size == y->size && (x->size == 0 || memcmp(x->data, y->data, x->size) == 0);
    }
    case FIELD_STRUCT:
        return values_equal(field->schema, a, b);
    case FIELD_MAYBE: {
        const char *x = *(const char *const *)a;
        const char *y = *(const char *const *)b;
        return x && y ? values_equal(field->schema, x, y) : x == y;
    }
    default:
        return lists_equal(field, a, b);
    }
}

bool values_equal(const struct schema *schema, const void *original, const void *decoded)
{
    struct field_list fields = schema_fields_in_use(schema, original);
    if (fields.items != schema_fields_in_use(schema, decoded).items)
        return false;
    EACH (field, fields)
        if (!fields_equal(field, (const char *)original + field->offset,
                          (const char *)decoded + field->offset))
            return false;
    return true;
}
