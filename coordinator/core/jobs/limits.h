/* The timer of a job's timeout or time limit. */
#pragma once

#include "coordinator/core/state/state.h"

/* After any change of its state or cause. */
void job_set_limit(struct coordinator *core, struct job *job);
