/* The cluster's load over the last hour, day and week. Each point is the mean of its samples. */
#pragma once

#include "coordinator/core/state/state.h"

enum {
    CHART_SAMPLE_MS = 10 * 1000,
    CHART_POINTS = 168, /* at most */
};

/* clang-format off */
SCHEMA_STRUCT(chart_point,
    (TIME, time, ), /* at which its step begins */
    (COUNT, samples, UINT32_MAX),
    (REAL, gpus, ),
    (REAL, reserved_gpus, ),
    (REAL, measured_gpus, ), /* each counts by its utilisation */
    (REAL, waiting_jobs, ),
    (REAL, queued_groups, ));

/* Oldest first. There is no point for a step in which no coordinator ran here. */
SCHEMA_STRUCT(chart, (INT, span_ms, ), (INT, step_ms, ), (LIST, points, chart_point));
SCHEMA_STRUCT(charts, (TIME, time, ), (LIST, items, chart));
/* clang-format on */

/* For free(). Call it after a turn. `before` is NULL or any earlier charts, even damaged ones. */
struct charts *charts_extend(const struct coordinator *core, const struct charts *before);
