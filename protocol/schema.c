/* Deep copies, by one walk that first measures and then copies. */
#include "protocol/schema.h"

#include "common/memory.h"

#include <string.h>
#include <sys/param.h>

struct copier {
    char *block; /* NULL while measuring */
    size_t used;
};

/* Returns the copy, or NULL while measuring. */
static void *append(struct copier *copier, const void *data, size_t size, size_t alignment)
{
    copier->used = roundup(copier->used, alignment) + size;
    if (!copier->block || size == 0)
        return NULL;
    return memcpy(copier->block + copier->used - size, data, size);
}

static void copy_text(struct copier *copier, const char *text, const char **to)
{
    const char *copy = text && *text ? append(copier, text, strlen(text) + 1, 1) : "";
    if (to)
        *to = copy;
}

static void copy_fields(struct copier *copier, const struct schema *schema, const char *from,
                        char *to);

static void *copy_structs(struct copier *copier, const struct schema *schema, const char *items,
                          size_t count)
{
    char *copy = append(copier, items, count * schema->size, sizeof(int64_t));
    for (size_t i = 0; i < count; i++)
        copy_fields(copier, schema, items + i * schema->size,
                    copy ? copy + i * schema->size : NULL);
    return copy;
}

/* `to` already holds a shallow copy of `from`; this replaces the pointer that it starts with. */
static void copy_field(struct copier *copier, const struct field *field, const void *from, void *to)
{
    struct any_list list;
    void *copy = NULL;
    switch (field->kind) {
    case FIELD_TEXT:
        copy_text(copier, *(const char *const *)from, to);
        return;
    case FIELD_STRUCT:
        copy_fields(copier, field->schema, from, to);
        return;
    case FIELD_BYTES: {
        const struct bytes *bytes = from;
        copy = append(copier, bytes->data, bytes->size, 1);
        break;
    }
    case FIELD_TEXTS: {
        const struct text_list *texts = from;
        const char **items =
            append(copier, texts->items, texts->count * sizeof(char *), sizeof(char *));
        for (uint32_t i = 0; i < texts->count; i++)
            copy_text(copier, texts->items[i], items ? &items[i] : NULL);
        copy = items;
        break;
    }
    case FIELD_INDEXES: {
        const struct index_list *indexes = from;
        copy = append(copier, indexes->items, indexes->count * sizeof(uint32_t), sizeof(uint32_t));
        break;
    }
    case FIELD_MAYBE:
        memcpy(&list.items, from, sizeof(list.items));
        copy = copy_structs(copier, field->schema, list.items, list.items ? 1 : 0);
        break;
    case FIELD_LIST:
    case FIELD_MAP:
        memcpy(&list, from, sizeof(list));
        copy = copy_structs(copier, field->schema, list.items, list.count);
        break;
    default:
        return;
    }
    if (to)
        memcpy(to, &copy, sizeof(copy));
}

static void copy_fields(struct copier *copier, const struct schema *schema, const char *from,
                        char *to)
{
    struct field_list fields = schema_fields_in_use(schema, from);
    EACH (field, fields)
        if (field->kind >= FIELD_TEXT)
            copy_field(copier, field, from + field->offset, to ? to + field->offset : NULL);
}

size_t schema_clone_size(const struct schema *schema, const void *value)
{
    struct copier copier = {0};
    copy_structs(&copier, schema, value, 1);
    return copier.used;
}

void *schema_clone_into(const struct schema *schema, const void *value, void *block)
{
    struct copier copier = {.block = block};
    copy_structs(&copier, schema, value, 1);
    return block;
}

void *schema_clone(const struct schema *schema, const void *value)
{
    void *block = malloc(schema_clone_size(schema, value));
    return block ? schema_clone_into(schema, value, block) : NULL;
}

void *schema_must_clone(const struct schema *schema, const void *value)
{
    void *clone = schema_clone(schema, value);
    if (!clone)
        out_of_memory();
    return clone;
}
