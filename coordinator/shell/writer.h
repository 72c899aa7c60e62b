/*
 * The thread that writes and searches the store, so that a slow disk never stalls the loop. All
 * calls, and the callback, are on the loop's thread. While the writer is idle that thread may use
 * the store itself.
 */
#pragma once

#include "coordinator/shell/store.h"

#include <ev.h>

/* `failure` is NULL if the batch is on disk. */
typedef void writer_callback(void *context, const struct error *failure, int64_t took_us);
typedef void writer_found(void *context, const struct history_found *found);

struct writer *writer_start(struct ev_loop *loop, struct store *store, writer_callback *written,
                            writer_found *found, void *context, struct error *error);

/* One batch or search at a time. It must stay valid until the callback. */
void writer_write(struct writer *writer, const struct record_change *changes, size_t count);
void writer_search(struct writer *writer, const struct history_search *search);

/* The caller keeps it, and leaves it alone until the writer is idle. There is no callback. */
struct store_reading {
    store_reader *read;
    void *context;
    bool succeeded;
    struct error failure;
};
void writer_read(struct writer *writer, struct store_reading *reading);

/* Has store_tidy run after any batch that is waiting. */
void writer_tidy(struct writer *writer);

/* Only while it is idle. */
void writer_change_store(struct writer *writer, struct store *store);

bool writer_is_idle(struct writer *writer);

/* Waits until it is idle, and makes the callback if one is owed. */
void writer_wait(struct writer *writer);

/* Lets it finish what it was given, without a callback. Accepts NULL. */
void writer_stop(struct writer *writer);
