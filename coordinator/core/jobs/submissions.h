/* Checking what a client submits, and making a job of it. */
#pragma once

#include "coordinator/core/state/state.h"

bool job_submit(struct coordinator *core, struct owner *owner, const struct submit_job *submit,
                struct error *error);
