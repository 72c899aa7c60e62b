/* How each program has lately done on each node: what a failure is compared with. */
#pragma once

#include "coordinator/core/state/state.h"

enum {
    ANY_PROGRAM = 0, /* has the record of all jobs */
};

/* The same for jobs of one user and folder whose commands differ only in numbers, as in a sweep. */
uint32_t program_of(const struct job_spec *spec);

enum run_news {
    RUN_STARTED,
    RUN_DID_WELL,
    RUN_FAILED,
};

/* Enters the news in the records of the job's program and of ANY_PROGRAM. */
void track_record_add(struct coordinator *core, const struct job *job, const struct node *node,
                      enum run_news news);

/* The attempt has not succeeded, so it speaks for none of its nodes. */
void track_record_withdraw(struct coordinator *core, const struct job *job);

/* Counts of nodes, by the latest that is known of the program on each. */
struct comparison {
    uint32_t good;
    uint32_t failed;
};

/* On at least as many nodes as it fails on, the one in question included. */
static inline bool does_well(struct comparison elsewhere)
{
    return elsewhere.good > elsewhere.failed;
}

/* On nodes other than this, in jobs that were submitted no more than a little before that time. */
struct comparison track_record_elsewhere(const struct coordinator *core, uint32_t program,
                                         const struct node *node, int64_t submitted_at);
void track_records_free(struct coordinator *core);
