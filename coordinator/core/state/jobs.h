/*
 * A job's life: waiting, a launch of leases (launches.h), and what follows when that is over.
 *
 *     PENDING <-> RUNNING -> SUCCEEDED, FAILED or CANCELLED
 *
 * A job ends, or starts another launch, only when the last one is over; and it starts one only when
 * the ranks of the last are also known to be gone. A lease without a process is a job with no
 * command.
 */
#pragma once

#include "coordinator/core/state/groups.h"

/* The time that a timeout is put off; see api/timeouts.h. */
struct extension {
    int64_t began_us;
    int64_t taking_until_us;
};

/* Where an attempt failed. It goes by the node's name, which a restart of the agent keeps. */
struct failure_site {
    char node[MAX_NAME_BYTES + 1];
    device_mask devices;
    int64_t ran_ms;
};

/* What a job's launches so far mean for its next. Each launch takes it over from the last. */
struct job_setbacks {
    VECTOR(struct failure_site) failed_at; /* the newest few */
    uint32_t quick_failures;               /* in a row */
    uint32_t withdrawals;                  /* launches in a row that never started */
    int64_t pause_us;                      /* before the next launch, which is then: */
    int64_t not_before_us;
    uint32_t excuses; /* failures in a row that were put down to a failed health check */
};

struct job {
    struct entry entry; /* its note says why it is stopping, or stopped last */
    struct job_spec *spec;
    const struct job_spec *common;   /* the parts of its spec that it shares with other jobs */
    struct environment *environment; /* likewise, or NULL */
    struct job_progress progress;
    struct job_history *history;
    struct job_launch *launch; /* the newest, which may be over; or NULL */
    struct group *group;       /* until one of the two ends; an array has none of its own */
    struct job_ties *ties;     /* or NULL */

    uint32_t program; /* see cluster/track_records.h */
    bool long_lived;  /* it outlasted another's earmark, and no other waits for it */
    bool shelved;     /* its user is revoked; see jobs/shelving.h */
    struct timer wake;
    struct timer limit; /* on the wait to start, then on each attempt */
    struct extension extension;
    struct earmark earmark;
    uint32_t expired_earmarks;
    struct job_line *line; /* or NULL */
    struct chain_link in_line;
    struct chain_link of_group;
};

#define AS_JOB(pointer) ((struct job *)(void *)(pointer))

struct jobs {
    struct catalog catalog;
    struct catalog bare_leases; /* apart, so that they do not push jobs out of memory */
    uint32_t counts[JOB_CANCELLED + 1];
    struct chain leasing; /* groups in which a waiting job may be able to start */
    struct chain stuck;   /* the present launches in which a rank has been stuck */
    struct chain arrays;  /* the live ones */
    bool wake_all;
};

struct job *job_find(const struct coordinator *core, struct id id);

/* While the job is in its group, these follow from that and from the node. */
struct device_set_list rank_devices(const struct coordinator *core, const struct job *job,
                                    const struct rank_record *rank);

/* None for an array whose members have groups of their own. */
struct id job_group_id(const struct job *job);

bool job_has_active_launch(const struct job *job);
bool job_has_started(const struct job *job, int64_t attempt);
