/* The table of operations. A new operation needs a row here, and a function that starts it. */
#include "client/lib/traits.h"

#define AT(member) offsetof(struct operation, member)

/* clang-format off */
static const struct operation_traits TRAITS[1 + MAX_SCHEMA_ENTRIES] = {
    [OPERATION_STATUS]        = {.role = ROLE_READ},
    [OPERATION_EVENTS]        = {.role = ROLE_READ},
    [OPERATION_GOODBYE]       = {.role = ROLE_END},
    [OPERATION_SHUT_DOWN]     = {.role = ROLE_CHANGE, .needs_revision = true},
    [OPERATION_BACKUP]        = {.role = ROLE_READ},

    [OPERATION_WHOAMI]        = {.role = ROLE_READ},
    [OPERATION_USER_ADD]      = {.role = ROLE_CHANGE, .needs_revision = true},
    [OPERATION_USER_LIST]     = {.role = ROLE_READ},
    [OPERATION_USER_SET]      = {.role = ROLE_CHANGE, .needs_revision = true},
    [OPERATION_USER_REVOKE]   = {.role = ROLE_CHANGE, .needs_revision = true},

    [OPERATION_NODE_LIST]     = {.role = ROLE_READ, .page = PAYLOAD_NODES},
    [OPERATION_NODE_SHOW]     = {.role = ROLE_READ},
    [OPERATION_NODE_REMOVE]   = {.role = ROLE_CHANGE},
    [OPERATION_NODE_DRAIN]    = {.role = ROLE_CHANGE, .needs_revision = true,
                                 .countdown = AT(node_drain.deadline_ms)},
    [OPERATION_NODE_RESUME]   = {.role = ROLE_CHANGE, .needs_revision = true},
    [OPERATION_NODE_ASK]      = {.role = ROLE_RELAY},

    [OPERATION_GROUP_CREATE]  = {.role = ROLE_CHANGE, .needs_revision = true, .batches = true,
                                 .detached = AT(group_create.spec.detached)},
    [OPERATION_GROUP_LIST]    = {.role = ROLE_READ, .page = PAYLOAD_GROUPS},
    [OPERATION_GROUP_SHOW]    = {.role = ROLE_READ},
    [OPERATION_GROUP_EXPLAIN] = {.role = ROLE_READ},
    [OPERATION_GROUP_WAIT]    = {.role = ROLE_WAIT, .countdown = AT(group_wait.timeout_ms)},
    [OPERATION_GROUP_RESIZE]  = {.role = ROLE_CHANGE, .needs_revision = true},
    [OPERATION_GROUP_REMOVE]  = {.role = ROLE_END, .batches = true},

    [OPERATION_USAGE]         = {.role = ROLE_READ},
    [OPERATION_TEAM_SET]      = {.role = ROLE_CHANGE, .needs_revision = true},
    [OPERATION_TEAM_LIST]     = {.role = ROLE_READ},
    [OPERATION_TEAM_REMOVE]   = {.role = ROLE_CHANGE, .needs_revision = true},

    [OPERATION_TOP]           = {.role = ROLE_READ, .page = PAYLOAD_TOP},
    [OPERATION_JOB_SUBMIT]    = {.role = ROLE_CHANGE, .needs_revision = true,
                                 .countdown = AT(job_submit.spec.timeout_ms),
                                 .detached = AT(job_submit.spec.detached)},
    [OPERATION_JOB_RERUN]     = {.role = ROLE_CHANGE, .needs_revision = true,
                                 .detached = AT(job_rerun.detached)},
    [OPERATION_JOB_UPDATE]    = {.role = ROLE_CHANGE, .needs_revision = true},
    [OPERATION_JOB_EXPLAIN]   = {.role = ROLE_READ},
    [OPERATION_JOB_LIST]      = {.role = ROLE_READ, .page = PAYLOAD_JOBS},
    [OPERATION_JOB_SHOW]      = {.role = ROLE_READ},
    [OPERATION_JOB_WAIT]      = {.role = ROLE_WAIT, .countdown = AT(job_wait.timeout_ms)},
    [OPERATION_JOB_CANCEL]    = {.role = ROLE_END},
    [OPERATION_JOBS_CANCEL]   = {.role = ROLE_END},
    [OPERATION_ARRAY_CANCEL]  = {.role = ROLE_END},
    [OPERATION_JOB_DETACH]    = {.role = ROLE_CHANGE},
    [OPERATION_JOB_FORGET]    = {.role = ROLE_CHANGE},
};
/* clang-format on */

const struct operation_traits *traits_of(const struct operation *operation)
{
    return &TRAITS[operation->kind];
}

struct maybe_int *operation_countdown(struct operation *operation)
{
    size_t offset = traits_of(operation)->countdown;
    struct maybe_int *countdown = (void *)((char *)operation + offset);
    return offset && countdown->set ? countdown : NULL;
}

bool operation_makes_owned(const struct operation *operation)
{
    size_t offset = traits_of(operation)->detached;
    return offset && !*(const bool *)((const char *)operation + offset);
}
