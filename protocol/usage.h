/* What ranks really use, as their nodes measure it. Nothing is placed by these figures. */
#pragma once

#include "protocol/model.h"

/* clang-format off */
/* Of all of a rank's processes. Once it has ended, the last that was measured. */
SCHEMA_STRUCT(rank_usage,
    (REAL, cpu_seconds, ),
    (REAL, cpus, ),                         /* that it has kept busy of late */
    (INT, memory, ),                        /* bytes, without the cache of files */
    (INT, peak_memory, ),
    (MAYBE_INT, gpu_utilization, ),         /* percent, the mean of its GPUs */
    (MAYBE_INT, gpu_memory, ),              /* bytes, on all of them */
    (COUNT, idle_gpus, MAX_NODE_INSTANCES), /* those that are known to do nothing */
    (TIME, last_output_at, ));              /* by its node's clock */

SCHEMA_ENUM(kill_cause,
    (KILLED_FOR_NOTHING, "none"),
    (KILLED_FOR_NODE, "node_memory"),       /* the node's ranks passed what it offers */
    (KILLED_FOR_MACHINE, "machine_memory"), /* the machine ran out before that */
    (KILLED_AT_LIMIT, "memory_limit"),
    (KILLED_FOR_THREADS, "threads"));

/* Why a rank was killed for what it took. The figures are bytes, or threads. */
SCHEMA_STRUCT(rank_kill, (ENUM, cause, kill_cause), (INT, used, ), (INT, limit, ));

/* How a node keeps its ranks to the memory rule. */
SCHEMA_ENUM(enforcement, (ENFORCEMENT_WATCH, "watch"), (ENFORCEMENT_CGROUP, "cgroup"));

/* A running job; or, with `kind` "group", the GPUs of a group that no rank or lease takes. */
SCHEMA_STRUCT(top_row,
    (TEXT, kind, MAX_NAME_BYTES),
    (ID, id, ),
    (TEXT, name, MAX_NAME_BYTES),
    (TEXT, user, MAX_NAME_BYTES),
    (COUNT, ranks, MAX_BUNDLES), /* that run */
    (MAP, reserved, resource),   /* by those: CPU, GPU and memory */
    (REAL, idle_gpus, ),         /* of that */
    (MAYBE, usage, rank_usage)); /* their sum; the mean utilisation; the latest output */
/* clang-format on */
