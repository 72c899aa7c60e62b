/* What is served at each path, and to whom. Nothing here changes the cluster. */
#pragma once

#include "coordinator/core/report/metrics.h"
#include "protocol/credentials/dashboard_key.h"

#include <microhttpd.h>

struct site_source {
    void *context;
    /* Gives the core a turn, so that what is shown is current. */
    struct coordinator *(*settled_core)(void *context);
    struct process_metrics *process;
};

/* Made on request, and shared by all who ask while it is fresh. */
struct document {
    struct MHD_Response *response;
    int64_t fresh_until_us;
};

/* The caller sets the first two, and zeroes the rest. */
struct site {
    struct site_source source;
    struct dashboard_key key;
    struct document overview;
    struct document metrics;
};

enum MHD_Result site_answer(struct site *site, struct MHD_Connection *connection,
                            const char *method, const char *path);

void site_free(struct site *site);
