/* What a reason calls a job or group: "job train of alice", "group pool of bob". */
#pragma once

#include "coordinator/core/state/jobs.h"

struct description {
    char text[2 * MAX_NAME_BYTES + 16];
};

struct description job_describe(const struct job *job);

/* One that was made for a job goes by that job. */
struct description group_describe(const struct coordinator *core, const struct group *group);
