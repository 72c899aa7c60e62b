/* The order in which waiting groups may claim room: by eviction, for a date, and without one. */
#include "coordinator/core/schedule/reviews.h"
#include "coordinator/core/schedule/dated_earmarks.h"
#include "coordinator/core/schedule/earmarks.h"
#include "coordinator/core/schedule/eviction.h"
#include "coordinator/core/schedule/limit_earmarks.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/schedule/review_walk.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/state/state.h"

static bool review_evictions(struct coordinator *core, const struct line *passer)
{
    struct review *review = &core->claims->evictions;
    if ((!core->groups.evictable.count && !core->shares.guarantees) || timer_is_set(&review->rest))
        return false;
    /* An evictor keeps the room that it claims, so a group with a start chooses before it. */
    return dated_earmark_restore(core) || dated_earmark_refresh(core) ||
           review_walk(core, review, (struct walk){eviction_examine, .passer = passer});
}

bool claims_review(struct coordinator *core, const struct line *passer)
{
    return review_evictions(core, passer) || dated_earmark_review(core, passer) ||
           (passer && review_walk(core, &core->claims->earmarks,
                                  (struct walk){earmark_examine, .passer = passer}));
}

void limits_review(struct coordinator *core)
{
    struct review *review = &core->claims->limits;
    if (!core->shares.teams || !review->due || timer_is_set(&review->rest))
        return;
    uint64_t start = core->work->steps;
    limit_earmarks_review(core);
    shares_refresh(core);
    review->due = false;
    review_rest_if_costly(core, review, core->work->steps - start);
}
