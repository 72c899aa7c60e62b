/* What commands do differently for arrays, and the flags that tie a job to others. */
#pragma once

#include "client/cli/relay.h"
#include "protocol/arrays.h"
#include "protocol/queries.h"

extern const struct flag tie_flags[]; /* --array, --after, --after-any */

/* Looks up the jobs that those name. */
void dependencies_from_flags(struct invocation *invocation, struct gangway_job_extras *extras);

void print_ties(const struct job_view *job);

/* As the parameters of gangway_streams_open_tail. */
struct reading {
    int32_t rank;
    int32_t attempt;
    unsigned flags;
    int64_t tail;
};

/* As relay_output for each of the array's jobs in turn, of which `relay` sums up what happened. */
void relay_array(struct relay *relay, struct reading reading);

/* Signals each of its running jobs. Gives how many ranks got it; `status` says if any did not. */
uint32_t signal_array(gangway_client *client, const struct job_view *job, int signal, int32_t rank,
                      int *status);

/* `job cancel` of the operands, among which may be parts of arrays, such as sweep.10-19. */
int cancel_jobs_and_parts(struct invocation *invocation);
