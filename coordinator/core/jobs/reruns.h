/* Submitting a job again, from what is kept of it. */
#pragma once

#include "coordinator/core/state/state.h"

/* For a job that ends. Its --env may hold secrets, so NAME=VALUE becomes NAME=. */
void rerun_withhold_values(struct job_spec *spec, struct arena *arena);

/* The submission that a rerun stands for. It borrows from both, and from `arena`. */
bool rerun_prepare(const struct coordinator *core, const struct job *original,
                   const struct rerun_job *rerun, struct arena *arena, struct submit_job *submit,
                   struct error *error);
