/*
 * Samples the load for the charts, and keeps them in a file beside the store. They are no part of
 * the store: if that file cannot be read or written, only the past of the charts is lost.
 */
#pragma once

#include "coordinator/core/report/charts.h"
#include "coordinator/http/chores.h"
#include "coordinator/http/source.h"

struct recorder {
    const struct site_source *source;
    struct chores *chores;
    char *folder;
    struct charts *charts;
    ev_timer sampling;
    uint32_t samples;
    struct chore saving;
    struct buffer saved; /* the chore's, while it runs */
};

void recorder_open(struct recorder *recorder, const struct site_source *source,
                   struct chores *chores, const char *folder);

/* NULL if there are none, and this head does not lead. */
const struct charts *recorder_charts(struct recorder *recorder);

/* After the chores have finished. */
void recorder_close(struct recorder *recorder);
