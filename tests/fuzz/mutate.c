#include "tests/fuzz/mutate.h"

#include "common/amount.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_DRAWN_BYTES = 16,
    NEARBY = 4,
};

uint8_t draw_byte(struct bytes *input)
{
    if (!input->size)
        return 0;
    input->size--;
    return *input->data++;
}

uint32_t draw_below(struct bytes *input, uint32_t count)
{
    uint32_t value = draw_byte(input);
    if (count > UINT8_MAX)
        value = value << 8 | draw_byte(input);
    return value % count;
}

static int64_t draw_integer(struct bytes *input, int64_t old)
{
    static const int64_t NOTABLE[] = {
        0,         1,          -1,         AMOUNT_ONE / 2, AMOUNT_ONE, 3 * AMOUNT_ONE / 2,
        INT32_MAX, UINT32_MAX, MAX_AMOUNT, INT64_MAX,      INT64_MIN,  INT64_MAX / 1000,
    };
    if (draw_below(input, 2))
        return DRAW_FROM(input, NOTABLE);
    return (int64_t)((uint64_t)old + draw_below(input, 2 * NEARBY + 1) - NEARBY);
}

static struct bytes draw_bytes(struct bytes *input, struct arena *arena)
{
    size_t size = draw_below(input, MOST_DRAWN_BYTES);
    uint8_t *data = arena_allocate(arena, size + 1, 1);
    for (size_t i = 0; i < size; i++)
        data[i] = draw_byte(input);
    return (struct bytes){data, size};
}

static const char *draw_text(struct bytes *input, struct arena *arena)
{
    static const char *const NOTABLE[] = {"",  "CPU", "GPU",  "memory", "n0",  "n1",
                                          "0", "1",   "rack", "r0",     "A=1", "REMOVED"};
    return draw_below(input, 4) ? DRAW_FROM(input, NOTABLE)
                                : (const char *)draw_bytes(input, arena).data;
}

/* Drops an item, or adds a zeroed one or a copy, or neither. Returns one to change, or NULL. */
static void *mutate_list(struct bytes *input, void *field, size_t size, struct arena *arena)
{
    enum {
        DROP,
        ADD,
        COPY,
        CHOICES = 8
    };
    struct any_list list;
    memcpy(&list, field, sizeof(list));
    uint32_t choice = list.count ? draw_below(input, CHOICES) : ADD;
    char *item = list.count ? list.items + size * draw_below(input, list.count) : NULL;
    if (choice == DROP) {
        memmove(item, item + size, (size_t)(list.items + size * --list.count - item));
        item = NULL;
    } else if (choice == ADD || choice == COPY) {
        char *items = arena_allocate(arena, list.count + 1, size);
        if (list.count)
            memcpy(items, list.items, list.count * size);
        if (choice == COPY)
            memcpy(items + list.count * size, item, size);
        item = items + list.count++ * size;
        list.items = items;
    }
    memcpy(field, &list, sizeof(list));
    return item;
}

static void mutate_maybe(struct bytes *input, const struct schema *schema, void **value,
                         struct arena *arena)
{
    if (!*value)
        *value = arena_allocate(arena, 1, schema->size);
    if (draw_below(input, 8))
        mutate(input, schema, *value, arena);
    else
        *value = NULL;
}

static void mutate_field(struct bytes *input, const struct field *field, void *value,
                         struct arena *arena)
{
    struct maybe_int *maybe = value;
    void *item;
    switch (field->kind) {
    case FIELD_BOOL:
        *(bool *)value = !*(bool *)value;
        break;
    case FIELD_INT:
    case FIELD_AMOUNT:
    case FIELD_TIME:
        *(int64_t *)value = draw_integer(input, *(int64_t *)value);
        break;
    case FIELD_COUNT:
        *(uint32_t *)value = (uint32_t)draw_integer(input, *(uint32_t *)value);
        break;
    case FIELD_MAYBE_INT:
        *maybe = (struct maybe_int){true, draw_integer(input, maybe->value)};
        maybe->set = draw_below(input, 4);
        break;
    case FIELD_REAL:
        *(double *)value = (double)draw_integer(input, 0);
        break;
    case FIELD_ID: /* the world's ids count up from 1 in their first byte */
        *(struct id *)value = (struct id){{(uint8_t)draw_below(input, 32)}};
        break;
    case FIELD_TEXT:
        *(const char **)value = draw_text(input, arena);
        break;
    case FIELD_BYTES:
        *(struct bytes *)value = draw_bytes(input, arena);
        break;
    case FIELD_TEXTS:
        if ((item = mutate_list(input, value, sizeof(const char *), arena)))
            *(const char **)item = draw_text(input, arena);
        break;
    case FIELD_INDEXES:
        if ((item = mutate_list(input, value, sizeof(uint32_t), arena)))
            *(uint32_t *)item = (uint32_t)draw_integer(input, *(uint32_t *)item);
        break;
    case FIELD_ENUM:
        *(unsigned *)value = draw_below(input, field->names->count);
        break;
    case FIELD_STRUCT:
        mutate(input, field->schema, value, arena);
        break;
    case FIELD_MAYBE:
        mutate_maybe(input, field->schema, value, arena);
        break;
    case FIELD_LIST:
    case FIELD_MAP:
        if ((item = mutate_list(input, value, field->schema->size, arena)))
            mutate(input, field->schema, item, arena);
        break;
    }
}

void mutate(struct bytes *input, const struct schema *schema, void *value, struct arena *arena)
{
    unsigned *kind = value;
    if (schema->is_union && (*kind == 0 || draw_below(input, 8) == 1)) {
        memset(value, 0, schema->size);
        *kind = 1 + draw_below(input, (uint32_t)schema->field_count);
    }
    struct field_list fields = schema_fields_in_use(schema, value);
    assert(fields.count > 0);
    const struct field *field = &fields.items[draw_below(input, (uint32_t)fields.count)];
    mutate_field(input, field, (char *)value + field->offset, arena);
}

void corrupt(struct bytes *input, struct buffer *buffer)
{
    msgpack_sbuffer *packed = &buffer->packed;
    size_t at = draw_below(input, (uint32_t)packed->size);
    size_t count = draw_below(input, MOST_DRAWN_BYTES);
    if (count == 0)
        packed->size = at + 1;
    for (size_t i = at; i < MIN(at + count, packed->size); i++)
        packed->data[i] = (char)draw_byte(input);
}
