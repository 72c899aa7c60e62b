/* Keeps copies of the items, and hands them out in batches that fit a message. */
#include "protocol/outbox.h"

#include "common/memory.h"

#include <string.h>

struct parcel {
    struct chain_link link;
    size_t size;
    char item[];
};

void outbox_push(struct outbox *outbox, const struct schema *schema, const void *item)
{
    size_t size = schema_clone_size(schema, item);
    struct parcel *parcel = must_resize(NULL, sizeof(*parcel) + size, 1);
    *parcel = (struct parcel){.size = size};
    schema_clone_into(schema, item, parcel->item);
    chain_append(&outbox->items, &parcel->link);
    outbox->size += size;
}

void *outbox_peek(const struct outbox *outbox, const struct schema *schema, uint32_t most,
                  struct arena *arena, uint32_t *count)
{
    size_t size = 0;
    *count = 0;
    EACH_IN_CHAIN (parcel, outbox->items, struct parcel, link) {
        size += parcel->size;
        if (*count == most || (*count > 0 && size > BATCH_BYTES))
            break;
        ++*count;
    }
    char *items = arena_allocate(arena, *count, schema->size);
    struct chain_link *link = outbox->items.first;
    for (size_t i = 0; i < *count; i++, link = link->next)
        memcpy(items + i * schema->size, CONTAINER_OF(link, struct parcel, link)->item,
               schema->size);
    return items;
}

void outbox_drop(struct outbox *outbox, uint32_t count)
{
    EACH_IN_CHAIN (parcel, outbox->items, struct parcel, link) {
        if (count-- == 0)
            break;
        chain_remove(&outbox->items, &parcel->link);
        outbox->size -= parcel->size;
        free(parcel);
    }
}

void outbox_clear(struct outbox *outbox)
{
    outbox_drop(outbox, outbox->items.count);
}
