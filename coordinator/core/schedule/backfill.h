/* Using room, or a part of a team's limit, that is earmarked from a known date on. */
#pragma once

#include "coordinator/core/schedule/room.h"

/*
 * Finds room for a waiting group: off the claims that bind it, or where it delays no dated earmark.
 * If only its length stands in the way, `until_ms` becomes the time by which it would have to end.
 */
struct placement backfill_find_room(struct coordinator *core, const struct group *group,
                                    const struct placement_request *request, int64_t *until_ms,
                                    struct arena *arena);
