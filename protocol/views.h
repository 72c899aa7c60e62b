/* What the coordinator shows. Through json.h, these are the `--json` output of the commands. */
#pragma once

#include "protocol/heads.h"
#include "protocol/usage.h"

/* clang-format off */
SCHEMA_ENUM(node_state,
    (NODE_ALIVE, "ALIVE"),
    (NODE_SUSPECT, "SUSPECT"),
    (NODE_DRAINING, "DRAINING"),
    (NODE_DEAD, "DEAD"));

SCHEMA_ENUM(drain_source,
    (DRAIN_BY_OPERATOR, "operator"),
    (DRAIN_BY_CHECK, "health-check"), /* until it passes */
    (DRAIN_BY_GPU, "gpu-error"),
    (DRAIN_BY_DRIVER, "gpu-stall"));  /* until NVML answers */

/* One drain of a node's name: the whole node, or one device. */
SCHEMA_STRUCT(drain,
    (TEXT, resource, MAX_NAME_BYTES),
    (TEXT, device, MAX_NAME_BYTES),
    (ENUM, source, drain_source),
    (TEXT, reason, MAX_SENTENCE_BYTES),
    (TIME, deadline, ),
    (TEXT, uuid, MAX_NAME_BYTES)); /* of a GPU, which it follows when ids change */

SCHEMA_ENUM(blame_level,
    (BLAME_NONE, "none"),
    (BLAME_PLACED_LAST, "placed last"),
    (BLAME_PROBATION, "probation"));

SCHEMA_STRUCT(blamed_failure,
    (ID, job, ),
    (TEXT, name, MAX_NAME_BYTES),
    (TIME, time, ),
    (MAP, devices, device_set),
    (TEXT, reason, MAX_SENTENCE_BYTES),
    (TEXT, elsewhere, MAX_SENTENCE_BYTES)); /* what makes it evidence against the node, if anything */

/* The jobs that have failed on a node since one last did well there, and what follows from that. */
SCHEMA_STRUCT(blame_view,
    (ENUM, level, blame_level),
    (MAP, devices, device_set), /* if only these are on probation */
    (TIME, next_trial_at, ),
    (LIST, failures, blamed_failure));

/* A GPU that is used by something other than ranks. The process ids are the host's, if any show. */
SCHEMA_STRUCT(outsider, (TEXT, gpu, MAX_NAME_BYTES), (INDEXES, pids, ));

SCHEMA_STRUCT(node_view,
    (ID, id, ),
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, address, MAX_NAME_BYTES),
    (ENUM, state, node_state),
    (TEXT, reason, MAX_SENTENCE_BYTES), /* why it is not ALIVE, or is blamed */
    (BOOL, head, ),
    (MAP, labels, label),
    (MAP, total, resource),
    (MAP, available, resource),
    (MAP, devices, device_set),
    (LIST, drains, drain),
    (MAYBE, blame, blame_view),
    (LIST, outsiders, outsider),
    (COUNT, bundles, UINT32_MAX),
    (COUNT, leases, UINT32_MAX),
    (COUNT, drained_leases, UINT32_MAX), /* those in bundles that a drain covers */
    (TIME, joined_at, ),
    (TIME, died_at, ));

SCHEMA_ENUM(group_state,
    (GROUP_PENDING, "PENDING"),
    (GROUP_PREPARED, "PREPARED"),
    (GROUP_CREATED, "CREATED"),
    (GROUP_RESCHEDULING, "RESCHEDULING"),
    (GROUP_REMOVED, "REMOVED"));

SCHEMA_ENUM(scheduling_state,
    (SCHEDULING_QUEUED, "QUEUED"),
    (SCHEDULING_STARTED, "SCHEDULING_STARTED"),
    (SCHEDULING_NO_RESOURCES, "NO_RESOURCES"),
    (SCHEDULING_INFEASIBLE, "INFEASIBLE"),
    (SCHEDULING_FAILED_TO_COMMIT, "FAILED_TO_COMMIT_RESOURCES"),
    (SCHEDULING_FINISHED, "FINISHED"),
    (SCHEDULING_REMOVED, "REMOVED"));

SCHEMA_STRUCT(group_stats,
    (ENUM, scheduling_state, scheduling_state),
    (COUNT, scheduling_attempt, UINT32_MAX),
    (COUNT, highest_retry_delay_ms, UINT32_MAX),
    (REAL, scheduling_latency_ms, ),
    (REAL, end_to_end_creation_latency_ms, ));

SCHEMA_STRUCT(bundle_view,
    (COUNT, index, MAX_BUNDLES),
    (MAP, resources, resource),
    (TEXT, node, MAX_NAME_BYTES),
    (ID, node_id, ),
    (MAP, devices, device_set));

SCHEMA_STRUCT(group_view,
    (ID, id, ),
    (TEXT, name, MAX_NAME_BYTES),
    (ENUM, state, group_state),
    (ENUM, strategy, strategy),
    (INT, priority, ),
    (BOOL, detached, ),
    (BOOL, preemptible, ),
    (ENUM, on_loss, on_loss),
    (TEXT, selector, MAX_SENTENCE_BYTES),
    (TEXT, same, MAX_NAME_BYTES),
    (TEXT, user, MAX_NAME_BYTES),
    (TEXT, removed_by, MAX_NAME_BYTES),
    (ID, job, ),                        /* the job that it was made for */
    (TIME, created_at, ),
    (TIME, estimated_start, ),          /* while it waits, if time limits tell */
    (TEXT, reason, MAX_SENTENCE_BYTES), /* why it waits, or why it was removed */
    (LIST, bundles, bundle_view),       /* without the dropped ones */
    (STRUCT, stats, group_stats));

/* For the bundles of one shape that a group waits for: what became of the live nodes. */
SCHEMA_STRUCT(shape_explanation,
    (COUNT, first_index, MAX_BUNDLES),
    (COUNT, count, MAX_BUNDLES),
    (MAP, resources, resource),
    (COUNT, nodes, MAX_NODES),
    (COUNT, excluded_by_selector, MAX_NODES),
    (COUNT, too_small, MAX_NODES),
    (COUNT, unavailable, MAX_NODES), /* SUSPECT or DRAINING */
    (COUNT, in_use, MAX_NODES),
    (COUNT, with_room, MAX_NODES),
    (COUNT, room_for, UINT32_MAX),   /* bundles of this shape that would fit now */
    (TEXT, nearest_node, MAX_NAME_BYTES),
    (MAP, nearest_lacks, resource));

SCHEMA_STRUCT(holder_view,
    (ID, id, ),
    (ID, job, ),                  /* that the group was made for */
    (TEXT, name, MAX_NAME_BYTES), /* the group's, or else that job's */
    (TEXT, user, MAX_NAME_BYTES),
    (INT, priority, ),
    (MAP, resources, resource)); /* held or earmarked on nodes that the waiting group could use */

SCHEMA_STRUCT(explanation,
    (ID, id, ),
    (TEXT, name, MAX_NAME_BYTES),
    (ENUM, state, group_state),
    (ENUM, scheduling_state, scheduling_state),
    (TEXT, reason, MAX_SENTENCE_BYTES),
    (TIME, estimated_start, ),
    (MAYBE_INT, queue_position, ), /* from 1 */
    (COUNT, queue_length, UINT32_MAX),
    (LIST, shapes, shape_explanation),
    (LIST, held_by, holder_view),  /* the largest few */
    (COUNT, other_holders, UINT32_MAX),
    (LIST, earmarked_by, holder_view));

SCHEMA_ENUM(job_state,
    (JOB_PENDING, "PENDING"),
    (JOB_RUNNING, "RUNNING"),
    (JOB_SUCCEEDED, "SUCCEEDED"),
    (JOB_FAILED, "FAILED"),
    (JOB_CANCELLED, "CANCELLED"));

SCHEMA_STRUCT(job_explanation,
    (ID, id, ),
    (TEXT, name, MAX_NAME_BYTES),
    (ENUM, state, job_state),
    (TEXT, reason, MAX_SENTENCE_BYTES),
    (TIME, estimated_start, ),
    (MAYBE, group, explanation)); /* while the job waits for its group */

SCHEMA_ENUM(rank_state,
    (RANK_PENDING, "PENDING"),
    (RANK_RUNNING, "RUNNING"),
    (RANK_SUCCEEDED, "SUCCEEDED"),
    (RANK_FAILED, "FAILED"),
    (RANK_STOPPED, "STOPPED"),
    (RANK_LOST, "LOST"));

SCHEMA_STRUCT(rank_view,
    (COUNT, rank, MAX_BUNDLES),
    (TEXT, role, MAX_NAME_BYTES),
    (MAYBE_INT, bundle_index, ),
    (TEXT, node, MAX_NAME_BYTES),
    (MAP, devices, device_set),
    (ENUM, state, rank_state),
    (MAYBE_INT, exit_code, ),
    (TEXT, address, MAX_NAME_BYTES), /* its node's */
    (MAYBE_INT, pid, ),              /* of its first process; these two once it is measured */
    (MAYBE, usage, rank_usage));

/* The first rank of an attempt to fail. */
SCHEMA_STRUCT(rank_failure,
    (COUNT, rank, MAX_BUNDLES),
    (TEXT, node, MAX_NAME_BYTES),
    (COUNT, exit_code, 255),
    (MAYBE_INT, signal, ),
    (TEXT, stderr_tail, MAX_SENTENCE_BYTES));

/* An attempt that started. Its output is on these nodes, of which the first has rank 0. */
SCHEMA_STRUCT(attempt_view,
    (COUNT, attempt, UINT32_MAX),
    (TEXTS, nodes, MAX_NAME_BYTES),
    (TEXT, outcome, MAX_SENTENCE_BYTES),
    (TIME, started_at, ),
    (TIME, ended_at, ));

SCHEMA_STRUCT(role_view,
    (TEXT, name, MAX_NAME_BYTES),
    (COUNT, first_rank, MAX_BUNDLES),
    (COUNT, ranks, MAX_BUNDLES),
    (MAP, resources, resource), /* for each */
    (TEXT, selector, MAX_SENTENCE_BYTES),
    (BOOL, service, ),
    (TEXTS, command, MAX_MESSAGE_BYTES));

/* What was asked of a job's own group. */
SCHEMA_STRUCT(policy_view,
    (ENUM, strategy, strategy),
    (MAYBE_INT, ranks_per_node, ),
    (TEXT, selector, MAX_SENTENCE_BYTES),
    (TEXT, same, MAX_NAME_BYTES),
    (BOOL, preemptible, ),
    (ENUM, on_loss, on_loss));

/* An array's jobs by state. Indices are written as `run --array` takes them. */
SCHEMA_STRUCT(array_view,
    (TEXT, indices, MAX_MESSAGE_BYTES),
    (MAYBE_INT, limit, ),
    (COUNT, ranks, MAX_BUNDLES), /* of each job */
    (COUNT, total, MAX_ARRAY_JOBS),
    (COUNT, pending, MAX_ARRAY_JOBS),
    (COUNT, running, MAX_ARRAY_JOBS),
    (COUNT, succeeded, MAX_ARRAY_JOBS),
    (COUNT, failed, MAX_ARRAY_JOBS),
    (COUNT, cancelled, MAX_ARRAY_JOBS),
    (TEXT, running_indices, MAX_MESSAGE_BYTES),
    (TEXT, failed_indices, MAX_MESSAGE_BYTES),
    (TEXT, cancelled_indices, MAX_MESSAGE_BYTES));

SCHEMA_STRUCT(job_view,
    (ID, id, ),
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, user, MAX_NAME_BYTES),
    (TEXT, account, MAX_NAME_BYTES),    /* unless it is the administrator's */
    (TEXT, cancelled_by, MAX_NAME_BYTES),
    (TEXTS, command, MAX_MESSAGE_BYTES),
    (ENUM, state, job_state),
    (ID, group, ),
    (BOOL, detached, ),
    (COUNT, attempt, UINT32_MAX),
    (COUNT, restarts, UINT32_MAX),      /* used up, of: */
    (COUNT, max_restarts, UINT32_MAX),
    (MAYBE_INT, exit_code, ),
    (TEXT, reason, MAX_SENTENCE_BYTES), /* why it waits, is stopping, or did not succeed */
    (MAYBE, failure, rank_failure),
    (TEXTS, after, ID_DIGITS),
    (TEXTS, after_any, ID_DIGITS),
    (MAYBE, array, array_view),         /* if it is one; and if it is a job of one: */
    (ID, array_id, ),
    (MAYBE_INT, array_index, ),
    (TIME, created_at, ),
    (TIME, estimated_start, ),
    (TIME, started_at, ),
    (TIME, ended_at, ),
    (INT, priority, ),                  /* its group's */
    (MAYBE, policy, policy_view),
    (MAP, resources, resource),         /* for each rank */
    (REAL, gpus, ),                     /* for all of them */
    (LIST, roles, role_view),
    (BOOL, whole_bundles, ),
    (BOOL, per_bundle, ),
    (INDEXES, bundle_indices, ),
    (MAYBE_INT, memory_limit, ),
    (MAYBE_INT, timeout_ms, ),
    (MAYBE_INT, deadline, ),            /* of the attempt that runs, in seconds since 1970 */
    (MAYBE_INT, time_limit_ms, ),
    (MAYBE_INT, signal, ),              /* that is sent this long before that limit: */
    (MAYBE_INT, signal_before_ms, ),
    (BOOL, requeue, ),
    (MAYBE_INT, hang_timeout_ms, ),
    (INDEXES, no_restart_on, ),
    (INT, grace_ms, ),
    (MAYBE_INT, fence_after_ms, ),
    (TEXT, cwd, MAX_PATH_BYTES),
    (TEXT, output, MAX_PATH_BYTES),
    (ENUM, gpu_visibility, gpu_visibility),
    (BOOL, pty, ),
    (LIST, ranks, rank_view),
    (LIST, attempts, attempt_view));    /* the newest hundred */

SCHEMA_STRUCT(tally, (TEXT, name, MAX_NAME_BYTES), (INT, count, ));

SCHEMA_STRUCT(resource_usage,
    (TEXT, name, MAX_NAME_BYTES),
    (REAL, total, ),
    (REAL, reserved, ),        /* by bundles */
    (REAL, used, ),            /* by leases */
    (REAL, out_of_service, ),  /* unreserved, but drained or on a node that is not ALIVE */
    (REAL, free, ));           /* all the rest */

/* The waiting groups of one shape. */
SCHEMA_STRUCT(demand,
    (TEXT, shape, MAX_SENTENCE_BYTES), /* as `group create` takes it */
    (ENUM, strategy, strategy),
    (INT, priority, ),
    (COUNT, count, UINT32_MAX),
    (ID, first, ),
    (ENUM, scheduling_state, scheduling_state),
    (TEXT, reason, MAX_SENTENCE_BYTES));

SCHEMA_STRUCT(node_trouble,
    (TEXT, name, MAX_NAME_BYTES),
    (ENUM, state, node_state),
    (TIME, since, ),
    (TEXT, reason, MAX_SENTENCE_BYTES));

/* Where the coordinator listens for HTTP, as its own machine sees it. */
SCHEMA_STRUCT(dashboard_address, (TEXT, host, MAX_NAME_BYTES), (COUNT, port, UINT16_MAX));

SCHEMA_STRUCT(status_view,
    (ID, cluster, ),
    (TEXT, version, MAX_NAME_BYTES),
    (TIME, started_at, ),
    (STRUCT, dashboard, dashboard_address),
    (LIST, coordinators, head_view),      /* the client adds these, from its route */
    (MAP, nodes, tally),
    (MAP, groups, tally),
    (MAP, jobs, tally),
    (MAP, resources, resource_usage),
    (LIST, demands, demand),              /* the first few in the queue */
    (COUNT, other_waiting, UINT32_MAX),   /* groups behind those */
    (LIST, troubled_nodes, node_trouble), /* a few: SUSPECT, DRAINING, blamed or lately DEAD */
    (TEXTS, warnings, MAX_SENTENCE_BYTES));

SCHEMA_ENUM(event_kind,
    (EVENT_NODE, "node"), (EVENT_GROUP, "group"), (EVENT_JOB, "job"), (EVENT_USER, "user"));

SCHEMA_STRUCT(moved_bundle, (COUNT, index, MAX_BUNDLES), (TEXT, node, MAX_NAME_BYTES));

SCHEMA_STRUCT(event,
    (INT, seq, ),                   /* rises by one, but leaps when the coordinator restarts */
    (TIME, time, ),
    (ENUM, kind, event_kind),
    (ID, id, ),
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, state, MAX_NAME_BYTES),
    (ID, group, ),                  /* a group's own id, or a job's group */
    (TEXT, reason, MAX_SENTENCE_BYTES),
    (TEXT, author, MAX_NAME_BYTES), /* who asked for it, if anybody did */
    (LIST, bundles, moved_bundle)); /* that were just lost, or just placed again or added */
/* clang-format on */
