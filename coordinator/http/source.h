/* What the site needs of the coordinator's shell. */
#pragma once

#include "coordinator/core/report/metrics.h"
#include "coordinator/http/askers.h"
#include "protocol/credentials/credentials.h"

enum {
    /* A document is kept so many times as long as it took to make, which bounds its share of the
     * loop. */
    KEEP_FACTOR = 30,
};

struct site_source {
    void *context;
    /* Gives the core a turn, so that what is shown is current. NULL if this head does not lead. */
    struct coordinator *(*settled_core)(void *context);
    struct process_metrics *process;
    bool (*admits)(void *context, struct principal principal);
    const struct credentials *credentials;
    struct askers *askers;
};
