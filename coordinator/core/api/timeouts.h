/*
 * A timeout that would undo a request lets it take room that it has already found: so a timeout of
 * zero means "if there is room", and nothing is preempted in vain.
 */
#pragma once

#include "coordinator/core/state/state.h"

/* What is happening to the leases that a job needs. */
struct room_in_motion {
    bool taken;
    bool freed;
};

/*
 * When the timeout has passed: the time at which to ask again, or zero to time out now. `group` is
 * the one that would be removed, or NULL.
 */
int64_t extension_until_us(const struct coordinator *core, struct extension *extension,
                           const struct group *group, struct room_in_motion room);

/* The job's timeout has passed: fails it with the reason why it waits, or gives it more time. */
void job_time_out(struct coordinator *core, struct job *job);
