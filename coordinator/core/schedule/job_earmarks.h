/* Earmarks among the jobs of one group. */
#pragma once

#include "coordinator/core/state/state.h"

/* For a waiting job that lacks room. True if later ones must now wait for it. */
bool job_earmark(struct coordinator *core, struct job *job);
bool jobs_compete(const struct job_spec *first, const struct job_spec *second);

/* The job whose earmark keeps this one waiting, or NULL. */
const struct job *job_behind(const struct coordinator *core, const struct job *job);
