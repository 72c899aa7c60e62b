/* Items that wait for the next message to a peer, such as commands, reports or results. */
#pragma once

#include "protocol/schema.h"

#include "common/chain.h"

enum {
    /* A batch ends before an item that would take it past this, so no heartbeat waits long. */
    BATCH_BYTES = 512 << 10,
};

/* A zeroed one is empty. It aborts when memory runs out. */
struct outbox {
    struct chain items;
    size_t size; /* of the copies */
};

/* Adds a deep copy. All items of an outbox have one schema. */
void outbox_push(struct outbox *outbox, const struct schema *schema, const void *item);

/*
 * The first batch, of at most `most` items and at least one, as an array in `arena`. What the items
 * point to is valid until they are dropped.
 */
void *outbox_peek(const struct outbox *outbox, const struct schema *schema, uint32_t most,
                  struct arena *arena, uint32_t *count);

/* Drops the first `count` items, or all of them. */
void outbox_drop(struct outbox *outbox, uint32_t count);
void outbox_clear(struct outbox *outbox);
