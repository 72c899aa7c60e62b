/* Copies the leader's store to this head, as a client does for `gangway backup`. */
#pragma once

#include "protocol/transport/link.h"

/* `failure` is NULL if the file is whole and on disk. The fetch has been freed by then. */
typedef void store_fetched(void *context, const struct error *failure);

/* It fails with its connection, and if that head does not lead. `credentials` must outlive it. */
struct store_fetch *store_fetch_start(struct ev_loop *loop, const struct address *leader,
                                      struct credentials *credentials, const char *path,
                                      store_fetched *done, void *context, struct error *error);

/* Without a callback. Accepts NULL. */
void store_fetch_cancel(struct store_fetch *fetch);
