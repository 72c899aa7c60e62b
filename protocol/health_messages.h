/*
 * What an agent has found out about its machine, and what the coordinator makes of it. Each side
 * sends all that it knows whenever some of it changes, and again as a session begins. A GPU goes by
 * its position in the node's device set.
 */
#pragma once

#include "protocol/model.h"

enum {
    MAX_FINDING_BYTES = 512,
};

/* clang-format off */
SCHEMA_ENUM(check_result,
    (CHECK_NONE, "none"),       /* the node has no --health-check */
    (CHECK_UNKNOWN, "unknown"), /* it has yet to finish once */
    (CHECK_PASSED, "passed"),
    (CHECK_FAILED, "failed"));

SCHEMA_STRUCT(gpu_finding,
    (COUNT, gpu, MAX_NODE_INSTANCES),
    (TEXT, fault, MAX_FINDING_BYTES), /* until the agent is told that the GPU is drained for it */
    (TEXT, stall, MAX_FINDING_BYTES), /* why NVML says nothing of it at present */
    (BOOL, outsider, ),               /* something that is no rank uses it, such as these processes: */
    (INDEXES, pids, ));

/* From an agent that has a health check or watches GPUs. GPUs without a finding are left out. */
SCHEMA_STRUCT(health_report,
    (ENUM, check, check_result),
    (TEXT, check_failure, MAX_FINDING_BYTES),
    (LIST, gpus, gpu_finding));

/* A fault that has been in one of the first two lists, and is now in neither, was cleared. */
SCHEMA_STRUCT(gpu_verdicts,
    (INDEXES, faulty, ),  /* drained for a fault */
    (INDEXES, spared, ),  /* in service in spite of a fault, since too much is drained already */
    (INDEXES, closed, )); /* drained by an operator or the health check */

/* After a failure, a node examines itself. The last of the launch's ranks to end there tells how. */
SCHEMA_ENUM(examination,
    (EXAMINATION_NONE, "none"),
    (EXAMINATION_PENDING, "pending"), /* the same end will be reported again, with the result */
    (EXAMINATION_FAILED, "failed"));  /* the health check did */
/* clang-format on */
