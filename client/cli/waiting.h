/* What a command tells its user while it waits: why it waits, and when the coordinator is away. */
#pragma once

#include "client/cli/operands.h"
#include "common/text.h"

#include <stdatomic.h>

enum {
    NEWS_EVERY_MS = 100,
};

struct waiting {
    gangway_client *client;
    operation_on *show; /* gives a job or an explanation; NULL to tell only of outages */
    const char *id;
    const atomic_int *signal; /* NULL, or ends await_outcome with GANGWAY_PENDING once it is set */

    gangway_call *asking;
    int64_t ask_us;
    int64_t interval_ms;
    struct sentence reason;  /* the last one told */
    int64_t estimated_start; /* likewise */
    int64_t away_since_us;
    bool told_away;
    struct sentence news;
};

/* A sentence to pass on, or NULL. Never blocks; call it about every NEWS_EVERY_MS. */
const char *waiting_news(struct waiting *waiting);

/* Waits for a call that may take any time, and rides out an outage, telling the news. */
enum gangway_code await_outcome(gangway_call *call, struct waiting waiting);
