/* When and where a job that has failed starts again. */
#pragma once

#include "coordinator/core/state/state.h"

/* True if the job was given this code as one of `--no-restart-on`. */
bool restart_is_pointless(const struct job *job, int64_t exit_code);

/* The rank that the failure of the job's launch may say something about, or NULL. */
const struct rank_record *launch_culprit(const struct job_launch *launch);

/* The devices of a rank whose bundle is still on a live node; otherwise none. */
device_mask launch_rank_devices(const struct coordinator *core, const struct job_launch *launch,
                                const struct rank_record *rank);

/* For a launch that failed and is over. Has the next keep off that place, and gives its pause. */
int64_t restart_prepare(struct coordinator *core, struct job *job);

/* The pause after a launch that never started. */
int64_t restart_after_withdrawal(struct job *job);
