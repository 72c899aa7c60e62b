/* The commands that lease and start ranks. */
#pragma once

#include "coordinator/core/state/state.h"

struct round_key round_key(const struct job_launch *launch);
void launch_send_lease(struct coordinator *core, const struct job_launch *launch, uint32_t rank,
                       const struct allocation *allocation);

/* To one site, or to all if that is NULL. */
void launch_send_start(struct coordinator *core, struct job_launch *launch,
                       const struct launch_node *only);

/* The wall time of a started launch's time limit, or zero. */
int64_t launch_deadline(const struct job_launch *launch);

/* The signal before that limit, if it is due. A rank gets it once, however often it is sent. */
void launch_send_warning(struct coordinator *core, const struct launch_node *site);
