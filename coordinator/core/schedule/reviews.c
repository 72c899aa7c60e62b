/*
 * Looks along the queue for a group that should evict or earmark, in a bounded share of the time.
 */
#include "coordinator/core/schedule/reviews.h"
#include "coordinator/core/schedule/dated_earmarks.h"
#include "coordinator/core/schedule/earmarks.h"
#include "coordinator/core/schedule/eviction.h"
#include "coordinator/core/schedule/limit_earmarks.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/state/state.h"

/* A costly review is followed by a rest about twenty times as long. */
#define REST_US_PER_STEP 2

enum {
    CHEAP_REVIEW_STEPS = 5000,
    STEPS_PER_REVIEW = 200000,
    STEPS_PER_LINE = 2,
};

/* The turn that this starts takes the review up again. */
static void rest_passed(struct coordinator *core, struct timer *timer)
{
    (void)core;
    (void)timer;
}

static void rest_if_costly(struct coordinator *core, struct review *review, uint64_t spent)
{
    if (spent > CHEAP_REVIEW_STEPS)
        timer_set(&core->timers, &review->rest,
                  core->now.steady_us + (int64_t)spent * REST_US_PER_STEP, rest_passed);
}

/*
 * Examines the first group of each line in queue order, from where the last call stopped, until one
 * claims room or the steps are spent. If `due` is set meanwhile, the walk starts again at its end.
 */
static bool run_review(struct coordinator *core, struct review *review, const struct line *passer,
                       enum finding (*examine)(struct coordinator *, struct group *))
{
    uint64_t start = core->work->steps;
    enum finding finding = FINDING_NOTHING;
    if (timer_is_set(&review->rest))
        return false;
    while ((review->due || review->under_way) && finding != FINDING_CLAIMED &&
           core->work->steps - start < STEPS_PER_REVIEW) {
        struct line *line = queue_next_line(core, review->under_way ? &review->cursor : NULL);
        /* Those from the passer on have yet to be judged, and may need no date. */
        if (review == &core->claims->dates && passer && line &&
            queue_order_compare(passer->waiter.order, line->waiter.order) <= 0)
            break;
        review->due &= review->under_way;
        review->under_way = line != NULL;
        if (!line)
            continue;
        review->cursor = line->waiter.order;
        core->work->steps += STEPS_PER_LINE;
        struct group *group = line_first(line);
        if (line == passer || group->want == WANT_MOVE)
            continue;
        finding = examine(core, group);
        if (finding == FINDING_LOOK_NO_FURTHER)
            review->under_way = false;
    }
    rest_if_costly(core, review, core->work->steps - start);
    /* The passer was left out, since it fitted. Kept off this room, it may have to evict. */
    core->claims->evictions.due |= passer && finding == FINDING_CLAIMED;
    return finding == FINDING_CLAIMED;
}

/* A group that has entered the queue anew gets its start back before later ones evict for room. */
static bool restore_date(struct coordinator *core)
{
    const struct claims *claims = core->claims;
    if (!claims->date_is_owed || claims->earmark || !core->shares.timed.count ||
        timer_is_set(&claims->evictions.rest))
        return false;
    const struct line *line = queue_next_line(core, NULL);
    return line && line_first(line)->progress.was_dated &&
           dated_earmark_examine(core, line_first(line)) == FINDING_CLAIMED;
}

bool claims_review(struct coordinator *core, const struct line *passer)
{
    struct claims *claims = core->claims;
    if ((core->groups.evictable.count || core->shares.guarantees) &&
        (restore_date(core) || run_review(core, &claims->evictions, passer, eviction_examine)))
        return true;
    if (passer && claims->date_is_owed)
        review_at_once(core, &claims->dates);
    claims->date_is_owed &= timer_is_set(&claims->dates.rest);
    /* It looks only at the front of the queue, so it never has to finish a walk first. */
    claims->dates.under_way &= !claims->dates.due;
    if ((core->shares.timed.count || dated_earmark(core)) &&
        run_review(core, &claims->dates, passer, dated_earmark_examine))
        return true;
    return passer && run_review(core, &claims->earmarks, passer, earmark_examine);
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
    rest_if_costly(core, review, core->work->steps - start);
}
