/* Who has the room that a waiting group could use. */
#pragma once

#include "coordinator/core/groups.h"

/*
 * Fills in `held_by`, `other_holders` and `earmarked_by`, in the scratch arena. It looks at no more
 * than `most_holds` holds.
 */
void holders_find(struct coordinator *core, const struct group *waiter,
                  const struct placement_request *request, uint32_t most_holds,
                  struct explanation *explanation);
