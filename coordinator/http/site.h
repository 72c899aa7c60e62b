/* What is served at each path, and to whom. Nothing here changes the cluster. */
#pragma once

#include "coordinator/core/report/metrics.h"
#include "coordinator/http/output.h"
#include "protocol/credentials/dashboard_key.h"

#include <microhttpd.h>

struct site_source {
    void *context;
    /* Gives the core a turn, so that what is shown is current. */
    struct coordinator *(*settled_core)(void *context);
    struct process_metrics *process;
    bool (*admits)(void *context, struct principal principal);
    const struct credentials *credentials;
    struct output_readers *readers;
};

/* Made on request, and shared by all who ask while it is fresh. */
struct document {
    struct MHD_Response *response;
    int64_t fresh_until_us;
};

/* The caller sets the first three, and zeroes the rest. */
struct site {
    struct site_source source;
    struct dashboard_key key;
    output_done *resume; /* is given a suspended connection, and what to answer on it */
    struct document overview;
    struct document metrics;
};

enum MHD_Result site_answer(struct site *site, struct MHD_Connection *connection,
                            const char *method, const char *path);

void site_queue_text(struct MHD_Connection *connection, unsigned status, const char *text);

void site_free(struct site *site);
