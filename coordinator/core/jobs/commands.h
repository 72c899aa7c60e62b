/* The commands that lease and start ranks. */
#pragma once

#include "coordinator/core/state/state.h"

struct round_key round_key(const struct round *round);
void round_send_lease(struct coordinator *core, const struct round *round, uint32_t rank,
                      const struct hold *hold);

/* To one site, or to all if that is NULL. */
void round_send_start(struct coordinator *core, const struct round *round, const struct site *only);
