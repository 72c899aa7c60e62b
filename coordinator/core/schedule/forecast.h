/* When waiting groups will start. It is worked out when somebody asks, and changes nothing. */
#pragma once

#include "coordinator/core/state/state.h"

/* A wall time, or zero if time limits do not tell. */
int64_t group_estimated_start(const struct coordinator *core, const struct group *group);
int64_t job_estimated_start(const struct coordinator *core, const struct job *job);
