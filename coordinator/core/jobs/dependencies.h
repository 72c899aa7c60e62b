/* Jobs that wait for others. */
#pragma once

#include "coordinator/core/state/state.h"

/* Whether each job that the spec waits for is known. Ended ones must have been recalled. */
bool dependencies_check(const struct coordinator *core, const struct job_spec *spec,
                        struct error *error);

/* Has a new held job wait. It may be released, or cancelled, at once. */
void dependencies_attach(struct coordinator *core, struct job *job);

/* The same for all, once the store is loaded. */
void dependencies_begin(struct coordinator *core);

void dependencies_job_ended(struct coordinator *core, struct job *job);
