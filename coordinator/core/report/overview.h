/*
 * What the dashboard shows. Every list is bounded, so that making it stalls no heartbeat however
 * large the cluster is; the tallies of `status` say how much was left out.
 */
#pragma once

#include "coordinator/core/state/state.h"
#include "protocol/views.h"

/* clang-format off */
/* A group that holds devices. Here and below, one that was made for a job has the job's name. */
SCHEMA_STRUCT(overview_holder,
    (ID, id, ),
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, user, MAX_NAME_BYTES));

/* What one group holds of one device, which is 1 in all. */
SCHEMA_STRUCT(overview_share,
    (MAYBE_INT, holder, ), /* its place in `holders`; none if being released, or one of too many */
    (REAL, reserved, ),
    (REAL, used, ));

/* Neighbouring devices that are held alike, as those of a large cluster mostly are. */
SCHEMA_STRUCT(device_run, (TEXTS, ids, MAX_NAME_BYTES), (LIST, shares, overview_share));
SCHEMA_STRUCT(overview_devices, (TEXT, name, MAX_NAME_BYTES), (LIST, runs, device_run));

SCHEMA_STRUCT(overview_node,
    (TEXT, name, MAX_NAME_BYTES),
    (ENUM, state, node_state),
    (TEXT, reason, MAX_SENTENCE_BYTES),
    (MAP, labels, label),
    (MAP, resources, resource_usage),
    (MAP, devices, overview_devices),
    (LIST, drains, drain));

SCHEMA_STRUCT(overview_group,
    (ID, id, ),
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, user, MAX_NAME_BYTES),
    (ENUM, state, group_state),
    (ENUM, strategy, strategy),
    (INT, priority, ),
    (TIME, created_at, ),
    (TEXT, reason, MAX_SENTENCE_BYTES),
    (COUNT, bundles, MAX_BUNDLES),
    (MAP, resources, resource), /* GPU, CPU and memory, summed over its bundles */
    (TEXTS, nodes, MAX_NAME_BYTES));

SCHEMA_STRUCT(overview_job,
    (ID, id, ),
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, user, MAX_NAME_BYTES),
    (TEXT, command, MAX_SENTENCE_BYTES), /* its start */
    (ENUM, state, job_state),
    (ID, group, ),
    (COUNT, ranks, MAX_BUNDLES),
    (COUNT, restarts, UINT32_MAX),
    (MAYBE_INT, exit_code, ),
    (TEXT, reason, MAX_SENTENCE_BYTES),
    (TIME, created_at, ),
    (TIME, started_at, ),
    (TIME, ended_at, ));

SCHEMA_STRUCT(overview,
    (TIME, time, ),
    (STRUCT, status, status_view),
    (LIST, nodes, overview_node),     /* the live ones, then the lately dead that are not back */
    (LIST, holders, overview_holder),
    (LIST, groups, overview_group),   /* the front of the queue, the largest holders, the newest */
    (LIST, jobs, overview_job),       /* the oldest live ones, then the last to end */
    (LIST, events, event));           /* newest first, without their bundles */
/* clang-format on */

/* For free(). Call it after a turn. */
struct overview *overview_take(const struct coordinator *core);
