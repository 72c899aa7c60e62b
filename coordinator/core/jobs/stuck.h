/*
 * Ranks that SIGKILL does not end, as on a hung mount. Their job cannot end or start again until
 * they are gone, but one that is over in all else gives back the room of its other ranks.
 */
#pragma once

#include "coordinator/core/state/state.h"

void stuck_note(struct coordinator *core, struct job_launch *launch,
                const struct lease_report *report);

/* Names the processes and their nodes, or is NULL if the job has none. */
const char *stuck_describe(const struct coordinator *core, const struct job *job);
