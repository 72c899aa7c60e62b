/*
 * What is stored. A record's key is its kind and its serial, so that loading by rising key meets
 * each kind after those that it refers to, in the order they came. persist/format.c says how the
 * types that are borrowed from the protocol are stored.
 *
 * Every later version must read these. A field may be added at the end, if its zero keeps the old
 * meaning; anything else needs a new store format and a migration.
 */
#pragma once

#include "protocol/agent_messages.h"
#include "protocol/shares.h"
#include "protocol/views.h"

enum record_kind {
    RECORD_CLUSTER,
    RECORD_COUNTERS,
    RECORD_DRAINS,
    RECORD_NODE,
    RECORD_GROUP,
    RECORD_FORMAT_1_JOB, /* with its environment inside. Loading turns it into the next two */
    RECORD_ENVIRONMENT,
    RECORD_JOB,
    RECORD_USER,
    RECORD_TEAM,
    RECORD_TENANT,
    RECORD_KINDS,
};

/* clang-format off */
SCHEMA_STRUCT(past_epoch, (INT, epoch, ), (INT, last_revision, ));

SCHEMA_STRUCT(forgotten_array, (ID, id, ), (INDEXES, ranges, ));

SCHEMA_STRUCT(cluster_record,
    (ID, id, ),
    (INT, epoch, ),
    (LIST, past_epochs, past_epoch),
    (INT, disowned_epoch, ), /* up to this, an epoch not listed above was of a lost store */
    (LIST, forgetting, forgotten_array)); /* those whose members may still be in the history */

/* Written with every transaction. */
SCHEMA_STRUCT(counters,
    (INT, revision, ),
    (INT, serial, ),             /* the last one given out; it orders arrivals, placements and ends */
    (INT, event, ),
    (INT, forgotten_revision, ), /* the newest at which something now forgotten was made */
    (INT, drained_revision, ),
    (INT, teams_revision, ),
    (INT, charge_key, ),         /* the last one given out */
    (INT, updated_revision, ),   /* of the newest `job update` */
    (INT, filed_revision, ),     /* the newest at which something now in the history was made */
    (INDEXES, filed, ),          /* how many are there, for each ending */
    (INT, age_ms, ));            /* for how long coordinators have run on this store */

SCHEMA_STRUCT(drains_record, (TEXT, node, MAX_NAME_BYTES), (LIST, drains, drain));

/* It is kept when the user is revoked, for their work and their name live on. */
SCHEMA_STRUCT(user_record,
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, account, MAX_NAME_BYTES),
    (TEXT, team, MAX_NAME_BYTES),
    (BOOL, admin, ),
    (INT, max_priority, ),
    (ID, key, ),           /* of the one token that counts */
    (INT, keyed_serial, ), /* earlier jobs were submitted with an earlier token */
    (TIME, added_at, ),
    (TIME, revoked_at, ),
    (ID, last_change, ),
    (INT, changed_revision, ));

SCHEMA_STRUCT(entry_record,
    (ID, id, ),
    (ID, owner, ),
    (INT, made_revision, ),
    (INT, ended_serial, ),
    (INT, ended_age_ms, ),
    (TEXT, ended_by, MAX_NAME_BYTES),
    (TEXT, note, MAX_MESSAGE_BYTES)); /* format 1 did not cut it to a sentence */

SCHEMA_STRUCT(node_progress,
    (TIME, joined_at, ),
    (TIME, died_at, ),
    (BOOL, vacated, ),  /* dead, and its processes are known to be gone */
    (BOOL, removed, ));

/* See groups/partings.h. After the time come the other parts of a charge. */
SCHEMA_STRUCT(parting_record,
    (STRUCT, bundle, bundle_key),
    (TIME, began_at, ),
    (ID, id, ),
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, user, MAX_NAME_BYTES),
    (TEXT, team, MAX_NAME_BYTES),
    (MAP, amounts, resource));

SCHEMA_STRUCT(node_record,
    (STRUCT, entry, entry_record),
    (STRUCT, spec, node_spec),
    (STRUCT, progress, node_progress),
    (LIST, partings, parting_record));

SCHEMA_STRUCT(group_progress,
    (TIME, created_at, ),
    (ID, job, ),
    (BOOL, was_committed, ),
    (BOOL, was_created, ),
    (BOOL, recovering, ),     /* it lost bundles, and goes before new groups */
    (BOOL, long_lived, ),     /* it outlasted an earmark, and no other waits for it */
    (COUNT, expired_earmarks, UINT32_MAX),
    (INT, queued_serial, ),   /* when it began to wait */
    (INT, requeued_serial, ), /* if not zero, its place in the queue instead of its own serial */
    (INT, placed_serial, ),   /* when it was last placed */
    (INT, resized_revision, ),
    (ID, last_resize, ),
    (COUNT, first_added, MAX_BUNDLES),
    (BOOL, was_dated, ),      /* it has been given a start, and goes before its equals */
    (STRUCT, stats, group_stats));

SCHEMA_STRUCT(placed_bundle,
    (COUNT, index, MAX_BUNDLES),
    (INT, node, ), /* its serial */
    (INT, epoch, ),
    (COUNT, number, UINT32_MAX),
    (INDEXES, picks, ));

SCHEMA_STRUCT(holding_record,
    (TIME, began_at, ),
    (TIME, charged_at, )); /* it has held the same since, and all before is in the record of usage */

SCHEMA_STRUCT(group_record,
    (STRUCT, entry, entry_record),
    (STRUCT, spec, group_spec),
    (STRUCT, progress, group_progress),
    (LIST, placed, placed_bundle),
    (INDEXES, added, ),
    (INDEXES, dropped, ),
    (MAYBE, holding, holding_record));

SCHEMA_STRUCT(team_record, (STRUCT, terms, team_terms));
SCHEMA_STRUCT(tenant_record, (TEXT, name, MAX_NAME_BYTES), (REAL, use, ), (TIME, use_at, ));

/* Why a launch is being stopped, which decides what follows it. A later one overrides an earlier. */
SCHEMA_ENUM(stop_cause,
    (STOP_NONE, "none"),
    (STOP_FAILURE, "failure"),     /* a restart, if there is one left */
    (STOP_DISPLACED, "displaced"), /* fenced, drained, preempted or never started: a free one */
    (STOP_FAILED, "failed"),       /* the job ends FAILED */
    (STOP_CANCELLED, "cancelled"));

SCHEMA_STRUCT(job_progress,
    (ENUM, state, job_state),
    (ENUM, cause, stop_cause),
    (MAYBE_INT, exit_code, ),
    (COUNT, rounds, UINT32_MAX),
    (COUNT, attempt, UINT32_MAX),
    (COUNT, restarts, UINT32_MAX),
    (BOOL, last_attempt, ), /* whatever happens, it is not run again */
    (BOOL, held, ),         /* for other jobs, or for its turn in its array; so not in any queue */
    (BOOL, outlives_silence, ), /* its owner only follows it, from a terminal that may sleep */
    (BOOL, unattended, ),       /* and is silent now */
    (INT, requeued_serial, ), /* as a group's, among the jobs of its group */
    (TIME, created_at, ),
    (TIME, started_at, ),
    (TIME, ended_at, ));

/* One node's part in a launch. */
SCHEMA_STRUCT(site_record,
    (ID, node, ),
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, address, MAX_NAME_BYTES),
    (BOOL, unaccounted, )); /* it died in silence while ranks ran there */

SCHEMA_STRUCT(rank_record,
    (COUNT, site, MAX_BUNDLES),
    (STRUCT, bundle, bundle_key),
    (INDEXES, picks, ),
    (ENUM, state, rank_state), /* it holds its lease while PENDING or RUNNING */
    (MAYBE_INT, exit_code, ),
    (COUNT, port, UINT16_MAX),   /* of a role's first rank */
    (COUNT, pid, INT32_MAX),     /* zero until it is measured; these two cause no write of their own */
    (STRUCT, usage, rank_usage),
    (MAP, devices, device_set)); /* once the job has left its group, which it may outlast */

SCHEMA_STRUCT(launch_record,
    (TIME, started_at, ),
    (BOOL, over, ),
    (COUNT, port, UINT16_MAX),
    (LIST, sites, site_record),
    (LIST, ranks, rank_record));

SCHEMA_STRUCT(job_history, (LIST, attempts, attempt_view), (MAYBE, failure, rank_failure));

SCHEMA_STRUCT(environment_record, (TEXTS, variables, MAX_MESSAGE_BYTES));

/* Sets of indices, as in protocol/arrays.h. A member that is in none is live, or has succeeded. */
SCHEMA_STRUCT(array_record,
    (INDEXES, waiting, ), /* for their turn; few of these have been made */
    (INDEXES, failed, ),
    (INDEXES, cancelled, ),
    (COUNT, succeeded, MAX_ARRAY_JOBS),
    (MAYBE_INT, first_exit_code, )); /* of the first to fail, which the array's note names */

SCHEMA_STRUCT(job_record,
    (STRUCT, entry, entry_record),
    (STRUCT, spec, job_spec),
    (STRUCT, progress, job_progress),
    (STRUCT, history, job_history),
    (MAYBE, round, launch_record),
    (INT, environment, ), /* its serial, or zero */
    (MAYBE, array, array_record));
/* clang-format on */
