/* Serving one call. */
#pragma once

#include "coordinator/core/api/access.h"

enum rule operation_rule(enum operation_kind kind);

/* True if it shows the cluster, so that whatever can be scheduled should be scheduled first. */
bool call_shows(const struct call *call);

/* Runs the call, and queues its result unless a wait will give that. False if it needs a search of
 * the history first, which it has asked for. */
bool call_serve(struct coordinator *core, struct peer *peer, const struct call *call,
                bool in_newest_poll);
