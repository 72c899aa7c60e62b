/*
 * What the dashboard shows. It is taken in pieces, each of a bounded cost, between which the
 * coordinator goes on working. Joining the pieces' lists gives the whole. Every list is bounded
 * too, and the tallies of `status` say how much was left out.
 */
#pragma once

#include "coordinator/core/state/state.h"
#include "protocol/shares.h"
#include "protocol/views.h"

/* clang-format off */
/* A group that is spoken of. One that was made for a job has the job's name. It may be repeated. */
SCHEMA_STRUCT(overview_holder,
    (ID, id, ),
    (ID, job, ),
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, user, MAX_NAME_BYTES));

/* What one group holds of one device, which is 1 in all. */
SCHEMA_STRUCT(overview_share,
    (ID, holder, ), /* none if being released, or one of too many */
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
    (TEXTS, command, MAX_SENTENCE_BYTES), /* its start */
    (BOOL, command_is_cut, ),
    (ENUM, state, job_state),
    (ID, group, ),
    (BOOL, shares_group, ),               /* it has none of its own */
    (BOOL, queued, ),                     /* its own group is, so a demand stands for it */
    (REAL, gpus, ),
    (COUNT, ranks, MAX_BUNDLES),
    (COUNT, restarts, UINT32_MAX),
    (MAYBE_INT, exit_code, ),
    (TEXT, reason, MAX_SENTENCE_BYTES),
    (TIME, created_at, ),
    (TIME, started_at, ),
    (TIME, ended_at, ));

/* A part of what one user holds. Those of one name and team are to be added up. */
SCHEMA_STRUCT(overview_user,
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, team, MAX_NAME_BYTES),
    (COUNT, groups, UINT32_MAX),
    (MAP, held, resource));       /* GPU, CPU and memory */

SCHEMA_STRUCT(overview,
    (TIME, time, ),
    (MAYBE, status, status_view),
    (LIST, nodes, overview_node),   /* the live ones, and the lately dead that are not back */
    (LIST, holders, overview_holder),
    (LIST, groups, overview_group), /* the newest that were not made for a job */
    (LIST, jobs, overview_job),     /* the newest live ones, then the last to end */
    (LIST, users, overview_user),
    (LIST, teams, team_view),
    (LIST, events, event));         /* newest first, without their bundles */
/* clang-format on */

enum overview_stage {
    OVERVIEW_STATUS,
    OVERVIEW_NODES,
    OVERVIEW_GROUPS, /* a search begins here */
    OVERVIEW_LIVE_JOBS,
    OVERVIEW_ENDED_JOBS,
    OVERVIEW_DONE,
};

enum overview_quota {
    QUOTA_NODE_BYTES,
    QUOTA_HELD_GROUPS,
    QUOTA_WAITING_GROUPS,
    QUOTA_RUNNING_JOBS,
    QUOTA_QUEUED_JOBS,
    QUOTA_OTHER_WAITING_JOBS,
    QUOTA_ENDED_JOBS,
    QUOTA_COUNT,
};

/*
 * How far the taking has come. It holds no pointer into the core. Zero it for an overview. With a
 * `sought` text it gives only the groups and jobs that match, as docs/monitoring.md describes.
 */
struct overview_cursor {
    const char *sought;
    enum overview_stage stage;
    struct id next; /* none at the start of a stage */
    size_t used[QUOTA_COUNT];
};

/* The next piece, for free(), until the stage is OVERVIEW_DONE. Call it after a turn. */
struct overview *overview_next(const struct coordinator *core, struct overview_cursor *cursor);
