/* Changing the priority or time limit of a job that waits or runs. */
#pragma once

#include "coordinator/core/state/state.h"

bool job_update(struct coordinator *core, struct job *job, const struct update_job *update,
                struct error *error);

/* True if the job stands as this update would leave it. */
bool job_update_is_done(const struct job *job, const struct update_job *update);
