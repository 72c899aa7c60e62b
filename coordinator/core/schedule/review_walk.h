/* Walking along the queue for a review, in a bounded share of the time. */
#pragma once

#include "coordinator/core/schedule/claims.h"

struct walk {
    enum finding (*examine)(struct coordinator *core, struct group *group);
    const struct line *passer; /* about to be placed, and so left out; or NULL */
    const struct line *end;    /* it pauses before this place in the queue; or NULL */
};

/*
 * Examines the first group of each line in queue order, from where the last call stopped, until one
 * claims room or the steps are spent. If `due` is set meanwhile, the walk starts again at its end.
 * True if one claimed room.
 */
bool review_walk(struct coordinator *core, struct review *review, struct walk walk);

void review_rest_if_costly(struct coordinator *core, struct review *review, uint64_t spent);
