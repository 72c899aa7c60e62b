/* What users ask for: nodes, groups and jobs, as they are sent. checks.h judges them. */
#pragma once

#include "common/labels.h"
#include "common/resources.h"
#include "protocol/schema.h"

/* A job's exit code, where it is not a rank's own. */
enum {
    EXIT_TIMED_OUT = 124,
    EXIT_LOST = 125,
    EXIT_CANNOT_START = 126,
    EXIT_NOT_FOUND = 127,
    SIGNAL_EXIT_BASE = 128, /* plus the number of the signal that killed it */
};

enum {
    MAX_ROLES = 32,
    MAX_ROLE_NAME_BYTES = 32,
};

/* clang-format off */
#define ERROR_NAME(constant, name) name,
SCHEMA_NAMES(error_code, ERROR_CODES(ERROR_NAME));

SCHEMA_DESCRIBE(resource, (TEXT, name, MAX_NAME_BYTES), (AMOUNT, amount, ));
SCHEMA_DESCRIBE(device_set, (TEXT, name, MAX_NAME_BYTES), (TEXTS, ids, MAX_NAME_BYTES));
SCHEMA_DESCRIBE(label, (TEXT, key, MAX_NAME_BYTES), (TEXT, value, MAX_NAME_BYTES));
SCHEMA_DESCRIBE(selector,
    (TEXT, key, MAX_NAME_BYTES),
    (TEXTS, values, MAX_NAME_BYTES),
    (BOOL, negated, ));

/* An error as it travels. */
SCHEMA_STRUCT(refusal, (ENUM, code, error_code), (TEXT, message, MAX_SENTENCE_BYTES));

SCHEMA_STRUCT(by_id, (ID, id, ));

SCHEMA_STRUCT(node_spec,
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, address, MAX_NAME_BYTES),      /* stated, or the agent's end of its connection */
    (TEXT, head_address, MAX_NAME_BYTES), /* the other end: the head, as this node reaches it */
    (BOOL, local, ),                      /* on the coordinator's machine */
    (BOOL, beside_head, ),                /* local, with no address stated: it has the head's */
    (BOOL, head, ),                       /* started with the coordinator */
    (MAP, labels, label),                 /* NODE_LABEL among them */
    (MAP, capacity, resource),
    (MAP, devices, device_set),
    /* None, or one for each GPU of `devices`: its UUID, which outlasts its id, or "" if unknown. */
    (TEXTS, gpu_uuids, MAX_NAME_BYTES),
    (TEXT, account, MAX_NAME_BYTES),      /* the agent's own, unless that is root */
    (BOOL, switches_accounts, ));

SCHEMA_ENUM(strategy,
    (STRATEGY_PACK, "PACK"),
    (STRATEGY_SPREAD, "SPREAD"),
    (STRATEGY_STRICT_PACK, "STRICT_PACK"),
    (STRATEGY_STRICT_SPREAD, "STRICT_SPREAD"));

SCHEMA_ENUM(on_loss, (ON_LOSS_KEEP, "keep"), (ON_LOSS_YIELD, "yield"));

/* `count` equal bundles with consecutive indices. */
SCHEMA_STRUCT(bundle_run,
    (COUNT, count, MAX_BUNDLES),
    (MAP, resources, resource),
    (LIST, selectors, selector));

SCHEMA_STRUCT(group_spec,
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, user, MAX_NAME_BYTES),
    (TEXT, account, MAX_NAME_BYTES), /* as in a launch */
    (BOOL, detached, ),
    (ENUM, strategy, strategy),
    (LIST, bundles, bundle_run),
    (LIST, selectors, selector),  /* for every bundle */
    (TEXT, same, MAX_NAME_BYTES), /* a label whose value all its nodes share */
    (INT, priority, ),
    (BOOL, preemptible, ),
    (ENUM, on_loss, on_loss));

SCHEMA_ENUM(gpu_visibility,
    (GPU_VISIBILITY_DEFAULT, "default"), /* the coordinator settles it before a start */
    (GPU_VISIBILITY_OWN, "own"),
    (GPU_VISIBILITY_PEERS, "peers"));

/* A soft resource limit, named as in limits.conf: "nofile". A negative value is no limit. */
SCHEMA_STRUCT(process_limit, (TEXT, name, MAX_NAME_BYTES), (INT, value, ));

/* How an agent starts and stops a job's ranks. */
SCHEMA_STRUCT(launch,
    (TEXTS, command, MAX_MESSAGE_BYTES),     /* none: a lease without a process */
    (TEXTS, environment, MAX_MESSAGE_BYTES), /* the caller's, as K=V, less the token */
    (TEXTS, overrides, MAX_MESSAGE_BYTES),   /* run --env as K=V, and --unset-env as K */
    (TEXT, directory, MAX_PATH_BYTES),
    /*
     * The Unix account of a user with a personal token. The coordinator fills it in, and the name
     * with it. Without one the work is the administrator's, and the name is only a label.
     */
    (TEXT, account, MAX_NAME_BYTES),
    (MAYBE_INT, umask, ),                    /* these two are the caller's; else the agent's hold */
    (MAP, limits, process_limit),
    (TEXT, output, MAX_PATH_BYTES),          /* run --output */
    (ENUM, gpu_visibility, gpu_visibility),
    (BOOL, input, ),                         /* rank 0 reads what write_input sends, not /dev/null */
    (BOOL, pty, ),                           /* rank 0 gets a terminal, of this size: */
    (COUNT, rows, UINT16_MAX),
    (COUNT, columns, UINT16_MAX),
    (INT, memory_limit, ),                   /* bytes for each rank, or zero */
    (INT, grace_ms, ),
    (INT, fence_after_ms, ));                /* zero unless the job is fenced */

/* Consecutive ranks of a job, with a command and a world of their own. */
SCHEMA_STRUCT(role,
    (TEXT, name, MAX_NAME_BYTES),
    (COUNT, ranks, MAX_BUNDLES),
    (BOOL, service, ), /* it runs until the other roles have succeeded */
    (TEXTS, command, MAX_MESSAGE_BYTES),
    (TEXTS, overrides, MAX_MESSAGE_BYTES)); /* after the job's */
/* The jobs and arrays that must have succeeded, or only have ended, before a job starts. */
SCHEMA_STRUCT(dependencies, (LIST, succeeded, by_id), (LIST, ended, by_id));

/* Makes a job an array, which runs nothing itself but has a member for each index: see arrays.h. */
SCHEMA_STRUCT(array_spec,
    (INDEXES, ranges, ),
    (COUNT, limit, MAX_ARRAY_JOBS), /* on members that wait for room or run; or zero */
    (BOOL, is_member, ));           /* not the array, but its job of the one index in `ranges` */

SCHEMA_STRUCT(job_spec,
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, user, MAX_NAME_BYTES),
    (BOOL, detached, ),
    (BOOL, requeue, ),            /* at the time limit it waits again, instead of failing */
    (ID, group, ),
    (COUNT, max_restarts, INT32_MAX),
    /* Made under the id `group` and removed with the job. Its bundles share the ranks evenly. */
    (MAYBE, own_group, group_spec),
    (COUNT, ranks, MAX_BUNDLES),  /* with either of the next two, zero means one for each bundle */
    (BOOL, whole_bundles, ),      /* each rank takes a bundle, rather than `resources` */
    (BOOL, per_bundle, ),         /* no bundle has more than one rank */
    (MAP, resources, resource),
    (INDEXES, bundle_indices, ),  /* none means any; ranks follow their order */
    /* Each has one run of the own group's bundles, whole. The job's command is the first's. */
    (LIST, roles, role),
    (MAYBE_INT, timeout_ms, ),
    (MAYBE_INT, time_limit_ms, ),
    (COUNT, warning_signal, MAX_SIGNAL), /* if not zero, it is sent this long before that limit: */
    (INT, warning_ms, ),
    (INT, hang_timeout_ms, ),     /* zero for none */
    (INDEXES, no_restart_on, ),   /* exit codes */
    (MAYBE, after, dependencies),
    (MAYBE, array, array_spec),
    (STRUCT, launch, launch));
/* clang-format on */
