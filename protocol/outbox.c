/* Keeps copies of the items, and hands them out in batches that fit a message. */
#include "protocol/outbox.h"

#include "common/memory.h"

#include <string.h>

struct waiting_item {
    struct chain_link link;
    size_t size;
    char item[];
};

void outbox_push(struct outbox *outbox, const struct schema *schema, const void *item)
{
    size_t size = schema_clone_size(schema, item);
    struct waiting_item *waiting = must_resize(NULL, sizeof(*waiting) + size, 1);
    *waiting = (struct waiting_item){.size = size};
    schema_clone_into(schema, item, waiting->item);
    chain_append(&outbox->items, &waiting->link);
    outbox->size += size;
}

void *outbox_peek(const struct outbox *outbox, const struct schema *schema, uint32_t most,
                  struct arena *arena, uint32_t *count)
{
    size_t size = 0;
    *count = 0;
    EACH_IN_CHAIN (waiting, outbox->items, struct waiting_item, link) {
        size += waiting->size;
        if (*count == most || (*count > 0 && size > BATCH_BYTES))
            break;
        ++*count;
    }
    char *items = arena_allocate(arena, *count, schema->size);
    struct chain_link *link = outbox->items.first;
    for (size_t i = 0; i < *count; i++, link = link->next)
        memcpy(items + i * schema->size, CONTAINER_OF(link, struct waiting_item, link)->item,
               schema->size);
    return items;
}

void outbox_drop(struct outbox *outbox, uint32_t count)
{
    EACH_IN_CHAIN (waiting, outbox->items, struct waiting_item, link) {
        if (count-- == 0)
            break;
        chain_remove(&outbox->items, &waiting->link);
        outbox->size -= waiting->size;
        free(waiting);
    }
}

void outbox_clear(struct outbox *outbox)
{
    outbox_drop(outbox, outbox->items.count);
}
