/* The timers of a job's timeout, time limit and hang timeout. */
#pragma once

#include "coordinator/core/state/state.h"

/* After any change of its state or cause. */
void job_set_limit(struct coordinator *core, struct job *job);

/* Stops the attempt, for good or to be requeued. */
void job_reach_limit(struct coordinator *core, struct job *job, const char *reason);
bool job_is_being_requeued(const struct job *job);

/* When the running attempt will be stopped for its time limit; otherwise zero. */
int64_t job_deadline(const struct coordinator *core, const struct job *job);
