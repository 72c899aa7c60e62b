/* Who has the room that a waiting group could use. */
#pragma once

#include "coordinator/core/state/state.h"

/*
 * Fills in `held_by`, `other_holders` and `earmarked_by`, in the scratch arena. False if it stopped
 * after groups of `most_bundles` in all: each holder's figures are right, but there may be larger
 * ones.
 */
bool holders_find(const struct coordinator *core, const struct group *waiter,
                  const struct placement_request *request, uint32_t most_bundles,
                  struct explanation *explanation);
