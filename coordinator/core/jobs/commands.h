/* The commands that lease and start ranks. */
#pragma once

#include "coordinator/core/state/state.h"

struct round_key round_key(const struct job_launch *launch);
void launch_send_lease(struct coordinator *core, const struct job_launch *launch, uint32_t rank,
                       const struct allocation *allocation);

/* To one site, or to all if that is NULL. */
void launch_send_start(struct coordinator *core, const struct job_launch *launch,
                       const struct launch_node *only);
