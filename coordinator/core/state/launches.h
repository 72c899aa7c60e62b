/*
 * One launch of a job's ranks. All leases are taken on the agents first, and only then, with the
 * start on disk, is any rank started. The launch is over when each rank has ended or its node has
 * died.
 *
 * An agent keeps an ended lease until the launch is forgotten, which waits for the store. So after
 * any crash an inventory tells a rank that never began from one that has finished.
 */
#pragma once

#include "coordinator/core/state/jobs.h"

/* One node's part in a launch. */
struct launch_node {
    struct job_launch *launch;
    struct node *node;   /* NULL once it has died or the launch is over */
    bool doubted;        /* it was SUSPECT when a rank elsewhere failed */
    int64_t listened_us; /* what its ranks wrote before this is known */
    struct chain_link of_node;
};

struct rank_flags {
    bool held;          /* by the agent */
    bool booked;        /* in its allocation's ledger, if that allocation is still there */
    bool listed;        /* in the node's newest inventory */
    uint32_t stuck_pid; /* a process that SIGKILL does not end, or zero */
    char stuck_name[16];
    bool has_written; /* these two as of the last look for a hang */
    int64_t active_us;
};

struct job_launch {
    struct job *job;
    struct timer proof; /* until its attempt has outlasted the failures that it is compared with */
    struct timer hang;
    struct job_setbacks setbacks;
    struct chain_link among_stuck;
    struct launch_record *record;
    struct launch_record *named; /* a copy that holds the names of its ranks' devices, or NULL */
    struct launch_node *sites;   /* these two go with the record's lists */
    struct rank_flags *ranks;
    bool start_is_held; /* from some of its nodes, until all have joined */
    uint32_t unheld;
    uint32_t unended;
    uint32_t working;         /* ranks that are no service's, and have not succeeded */
    int64_t active_us;        /* the latest that is known of a rank's start, output or end */
    bool warned;              /* the signal before its time limit is due, or was */
    int64_t ran_ms;           /* from its start until it was stopped */
    struct maybe_int culprit; /* the rank whose node or devices may have caused its failure */
    int64_t failed_after_ms;  /* for how long the rank that is blamed had run */

    bool heard_late;                 /* some end was, so the ends may have come in any order */
    int64_t work_ms;                 /* until the last rank that is no service's had succeeded */
    struct maybe_int service_ran_ms; /* of the first service to exit by itself */
};
