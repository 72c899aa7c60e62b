/* Preemption, and damaged groups that yield. */
#pragma once

#include "coordinator/core/schedule/claims.h"

enum finding eviction_examine(struct coordinator *core, struct group *group);

/* True while it waits for groups to leave that were evicted for it. */
bool group_has_evicted(const struct coordinator *core, const struct group *group);

/* By its priority or its guarantee, now or after the other's minimum run time. */
bool may_evict(const struct group *waiter, const struct group *other);
void assume_victims_gone(const struct coordinator *core, struct what_if *what_if,
                         const struct group *waiter);
