/*
 * The store's own tables for its types. Records borrow C structs from the protocol, but never their
 * tables: a field or name is stored only if it stands here or in state/records.h. So no change to a
 * message or a listing can change the store.
 *
 * A field is stored by its position, since names would be two thirds of a record. So a new one goes
 * last. Format 1 has the names.
 */
#include "coordinator/core/persist/format.h"
#include "protocol/agent_messages.h"
#include "protocol/shares.h"
#include "protocol/views.h"

/* clang-format off */
/* From here on, a declaration makes the table T_stored, which refers only to others of its kind. */
#undef SCHEMA_OF
#undef SCHEMA_NAMES_OF
#undef SCHEMA_TABLE
#undef SCHEMA_NAMES
#define SCHEMA_OF(x) x##_stored
#define SCHEMA_NAMES_OF(x) x##_stored
#define SCHEMA_TABLE(self, union_, strict_, ...) \
    static const struct field self##_fields[] = {__VA_ARGS__}; \
    static const struct schema self##_stored = \
        {#self, sizeof(struct self), self##_fields, COUNT_OF(self##_fields), union_, strict_, true}
#define SCHEMA_NAMES(self, ...) \
    static const char *self##_texts[] = {__VA_ARGS__}; \
    static const struct text_list self##_stored = {self##_texts, COUNT_OF(self##_texts)}

SCHEMA_NAMES(strategy, [STRATEGY_PACK] = "PACK", [STRATEGY_SPREAD] = "SPREAD",
    [STRATEGY_STRICT_PACK] = "STRICT_PACK", [STRATEGY_STRICT_SPREAD] = "STRICT_SPREAD");
SCHEMA_NAMES(on_loss, [ON_LOSS_KEEP] = "keep", [ON_LOSS_YIELD] = "yield");
SCHEMA_NAMES(gpu_visibility, [GPU_VISIBILITY_DEFAULT] = "default", [GPU_VISIBILITY_OWN] = "own",
    [GPU_VISIBILITY_PEERS] = "peers");
SCHEMA_NAMES(scheduling_state, [SCHEDULING_QUEUED] = "QUEUED",
    [SCHEDULING_STARTED] = "SCHEDULING_STARTED", [SCHEDULING_NO_RESOURCES] = "NO_RESOURCES",
    [SCHEDULING_INFEASIBLE] = "INFEASIBLE",
    [SCHEDULING_FAILED_TO_COMMIT] = "FAILED_TO_COMMIT_RESOURCES",
    [SCHEDULING_FINISHED] = "FINISHED", [SCHEDULING_REMOVED] = "REMOVED");
SCHEMA_NAMES(drain_source, [DRAIN_BY_OPERATOR] = "operator", [DRAIN_BY_CHECK] = "health-check",
    [DRAIN_BY_GPU] = "gpu-error", [DRAIN_BY_DRIVER] = "gpu-stall");
SCHEMA_NAMES(job_state, [JOB_PENDING] = "PENDING", [JOB_RUNNING] = "RUNNING",
    [JOB_SUCCEEDED] = "SUCCEEDED", [JOB_FAILED] = "FAILED", [JOB_CANCELLED] = "CANCELLED");
SCHEMA_NAMES(rank_state, [RANK_PENDING] = "PENDING", [RANK_RUNNING] = "RUNNING",
    [RANK_SUCCEEDED] = "SUCCEEDED", [RANK_FAILED] = "FAILED", [RANK_STOPPED] = "STOPPED",
    [RANK_LOST] = "LOST");

SCHEMA_DESCRIBE(resource, (TEXT, name, MAX_NAME_BYTES), (AMOUNT, amount, ));
SCHEMA_DESCRIBE(device_set, (TEXT, name, MAX_NAME_BYTES), (TEXTS, ids, MAX_NAME_BYTES));
SCHEMA_DESCRIBE(label, (TEXT, key, MAX_NAME_BYTES), (TEXT, value, MAX_NAME_BYTES));
SCHEMA_DESCRIBE(selector,
    (TEXT, key, MAX_NAME_BYTES), (TEXTS, values, MAX_NAME_BYTES), (BOOL, negated, ));

SCHEMA_DESCRIBE(node_spec,
    (TEXT, name, MAX_NAME_BYTES), (TEXT, address, MAX_NAME_BYTES),
    (TEXT, head_address, MAX_NAME_BYTES), (BOOL, local, ), (BOOL, beside_head, ), (BOOL, head, ),
    (MAP, labels, label), (MAP, capacity, resource), (MAP, devices, device_set),
    (TEXTS, gpu_uuids, MAX_NAME_BYTES),
    (TEXT, account, MAX_NAME_BYTES), (BOOL, switches_accounts, ));
SCHEMA_DESCRIBE(drain,
    (TEXT, resource, MAX_NAME_BYTES), (TEXT, device, MAX_NAME_BYTES),
    (TEXT, reason, MAX_SENTENCE_BYTES), (TIME, deadline, ), (TEXT, uuid, MAX_NAME_BYTES),
    (ENUM, source, drain_source));

SCHEMA_DESCRIBE(bundle_run,
    (COUNT, count, MAX_BUNDLES), (MAP, resources, resource), (LIST, selectors, selector));
SCHEMA_DESCRIBE(group_spec,
    (TEXT, name, MAX_NAME_BYTES), (TEXT, user, MAX_NAME_BYTES), (BOOL, detached, ),
    (TEXT, account, MAX_NAME_BYTES),
    (ENUM, strategy, strategy), (LIST, bundles, bundle_run), (LIST, selectors, selector),
    (TEXT, same, MAX_NAME_BYTES), (INT, priority, ), (BOOL, preemptible, ),
    (ENUM, on_loss, on_loss));
SCHEMA_DESCRIBE(group_stats,
    (ENUM, scheduling_state, scheduling_state), (COUNT, scheduling_attempt, UINT32_MAX),
    (COUNT, highest_retry_delay_ms, UINT32_MAX), (REAL, scheduling_latency_ms, ),
    (REAL, end_to_end_creation_latency_ms, ));
SCHEMA_DESCRIBE(team_terms,
    (TEXT, name, MAX_NAME_BYTES), (MAP, guarantee, resource), (MAP, limit, resource),
    (INT, min_runtime_ms, ), (MAYBE_INT, default_time_limit_ms, ), (MAYBE_INT, max_time_limit_ms, ));
SCHEMA_DESCRIBE(bundle_key,
    (ID, group, ), (INT, epoch, ), (COUNT, number, UINT32_MAX), (COUNT, index, MAX_BUNDLES));

SCHEMA_DESCRIBE(process_limit, (TEXT, name, MAX_NAME_BYTES), (INT, value, ));
SCHEMA_DESCRIBE(launch,
    (TEXTS, command, MAX_MESSAGE_BYTES),
    (TEXTS, environment, MAX_MESSAGE_BYTES), /* only in format 1 */
    (TEXTS, overrides, MAX_MESSAGE_BYTES), (TEXT, directory, MAX_PATH_BYTES), (MAYBE_INT, umask, ),
    (TEXT, account, MAX_NAME_BYTES),
    (MAP, limits, process_limit), (TEXT, output, MAX_PATH_BYTES),
    (ENUM, gpu_visibility, gpu_visibility), (BOOL, input, ), (BOOL, pty, ),
    (COUNT, rows, UINT16_MAX), (COUNT, columns, UINT16_MAX), (INT, grace_ms, ),
    (INT, memory_limit, ), (INT, fence_after_ms, ));
SCHEMA_DESCRIBE(role,
    (TEXT, name, MAX_NAME_BYTES), (COUNT, ranks, MAX_BUNDLES), (BOOL, service, ),
    (TEXTS, command, MAX_MESSAGE_BYTES), (TEXTS, overrides, MAX_MESSAGE_BYTES));
SCHEMA_DESCRIBE(by_id, (ID, id, ));
SCHEMA_DESCRIBE(dependencies, (LIST, succeeded, by_id), (LIST, ended, by_id));
SCHEMA_DESCRIBE(array_spec,
    (INDEXES, ranges, ), (COUNT, limit, MAX_ARRAY_JOBS), (BOOL, is_member, ));
SCHEMA_DESCRIBE(job_spec,
    (TEXT, name, MAX_NAME_BYTES), (TEXT, user, MAX_NAME_BYTES), (BOOL, detached, ), (ID, group, ),
    (MAYBE, own_group, group_spec), (COUNT, ranks, MAX_BUNDLES), (BOOL, whole_bundles, ),
    (BOOL, per_bundle, ), (LIST, roles, role),
    (MAP, resources, resource), (INDEXES, bundle_indices, ), (MAYBE_INT, timeout_ms, ),
    (MAYBE_INT, time_limit_ms, ), (COUNT, max_restarts, INT32_MAX),
    (COUNT, warning_signal, MAX_SIGNAL), (INT, warning_ms, ), (BOOL, requeue, ),
    (INT, hang_timeout_ms, ), (INDEXES, no_restart_on, ),
    (MAYBE, after, dependencies), (MAYBE, array, array_spec),
    (STRUCT, launch, launch));
SCHEMA_DESCRIBE(rank_usage,
    (REAL, cpu_seconds, ), (REAL, cpus, ), (INT, memory, ), (INT, peak_memory, ),
    (MAYBE_INT, gpu_utilization, ), (MAYBE_INT, gpu_memory, ),
    (COUNT, idle_gpus, MAX_NODE_INSTANCES), (TIME, last_output_at, ));
SCHEMA_DESCRIBE(rank_failure,
    (COUNT, rank, MAX_BUNDLES), (TEXT, node, MAX_NAME_BYTES), (COUNT, exit_code, 255),
    (MAYBE_INT, signal, ), (TEXT, stderr_tail, MAX_SENTENCE_BYTES));
SCHEMA_DESCRIBE(attempt_view,
    (COUNT, attempt, UINT32_MAX), (TEXTS, nodes, MAX_NAME_BYTES),
    (TEXT, outcome, MAX_SENTENCE_BYTES), (TIME, started_at, ), (TIME, ended_at, ));
/* clang-format on */

#include "coordinator/core/state/records.h"

const struct schema *stored_schema(int kind)
{
    static const struct schema *const SCHEMAS[] = {
        [RECORD_CLUSTER] = &cluster_record_stored,
        [RECORD_COUNTERS] = &counters_stored,
        [RECORD_DRAINS] = &drains_record_stored,
        [RECORD_NODE] = &node_record_stored,
        [RECORD_GROUP] = &group_record_stored,
        [RECORD_FORMAT_1_JOB] = &job_record_stored,
        [RECORD_ENVIRONMENT] = &environment_record_stored,
        [RECORD_JOB] = &job_record_stored,
        [RECORD_USER] = &user_record_stored,
        [RECORD_TEAM] = &team_record_stored,
        [RECORD_TENANT] = &tenant_record_stored,
    };
    return SCHEMAS[kind];
}
