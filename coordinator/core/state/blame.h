/* What failures say about nodes. cluster/blame.c has the rules. None of it is stored. */
#pragma once

#include "coordinator/core/state/nodes.h"
#include "coordinator/core/state/users.h"
#include "coordinator/placement/what_if.h"

/* A job's failure on a node. */
struct strike {
    struct id job;
    struct entry_title title;
    const struct user *user; /* NULL if it was an administrator's */
    uint32_t program;
    device_mask devices;
    int64_t submitted_at;
    int64_t started_at;
    int64_t ran_ms;
    char reason[256];
    bool job_did_better; /* elsewhere, afterwards */
};

/* Of a node on which the last jobs have failed. */
struct blame {
    struct node *node;
    VECTOR(struct strike) strikes; /* the newest few, one for each job */
    enum blame_level level;
    const struct user *accuser;    /* if not NULL, that level is for this user's work alone, */
    enum blame_level others_level; /* and this lower one for the rest */
    int64_t since;
    struct timer expiry;

    /* On probation it takes work only while it is open. Otherwise it pauses, or has a trial. */
    device_mask devices; /* if not zero, only these are on probation */
    bool open;
    struct id trial; /* the job */
    uint32_t failed_trials;
    struct timer pause;
    struct what_if closed; /* with an accuser, only while room is sought for their work */
    struct chain_link link;
};

static inline enum blame_level blame_level_for(const struct blame *blame, const struct user *user)
{
    return blame->accuser && blame->accuser != user ? blame->others_level : blame->level;
}

struct blames {
    struct chain all;
    struct track_record *track_records; /* by program, the least recently used first */
};
