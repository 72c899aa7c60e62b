/* Moving the bundles of a job that is about to restart off the place where it failed. */
#pragma once

#include "coordinator/core/state/state.h"

/* For a group that is leaving and wants only that. It may narrow which allocations leave. */
struct placement departure_find_room(struct coordinator *core, struct group *group,
                                     struct placement_request *request, struct arena *arena);

/* Its bundles stay where they are, and can be used again. */
void departure_give_up(struct coordinator *core, struct group *group);
