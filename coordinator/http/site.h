/* What is served at each path, and to whom. Nothing here changes the cluster. */
#pragma once

#include "coordinator/http/overviews.h"
#include "coordinator/http/recorder.h"
#include "protocol/credentials/dashboard_key.h"

/* The caller sets the first three, zeroes the rest, and calls site_open. */
struct site {
    struct site_source source;
    struct dashboard_key key;
    void (*wake)(struct MHD_Connection *connection); /* a suspended one that has its answer */
    struct chores chores;
    struct overviews overviews;
    struct recorder recorder;
    struct MHD_Response *metrics;
    int64_t metrics_fresh_until_us;
};

void site_open(struct site *site, const char *folder);

enum MHD_Result site_answer(struct site *site, struct MHD_Connection *connection,
                            const char *method, const char *path);

/* Answers all who wait. */
void site_close(struct site *site);
