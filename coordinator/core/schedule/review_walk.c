/* A review keeps its place in the queue between turns, and rests after a costly stretch. */
#include "coordinator/core/schedule/review_walk.h"
#include "coordinator/core/state/state.h"

/* A costly review is followed by a rest about twenty times as long. */
#define REST_US_PER_STEP 2

enum {
    CHEAP_REVIEW_STEPS = 5000,
    STEPS_PER_REVIEW = 200000,
    STEPS_PER_LINE = 2,
};

void review_rest_if_costly(struct coordinator *core, struct review *review, uint64_t spent)
{
    if (spent > CHEAP_REVIEW_STEPS)
        timer_set(&core->timers, &review->rest,
                  core->now.steady_us + (int64_t)spent * REST_US_PER_STEP, NULL);
}

bool review_walk(struct coordinator *core, struct review *review, struct walk walk)
{
    uint64_t start = core->work->steps;
    enum finding finding = FINDING_NOTHING;
    if (timer_is_set(&review->rest))
        return false;
    while ((review->due || review->under_way) && finding != FINDING_CLAIMED &&
           core->work->steps - start < STEPS_PER_REVIEW) {
        struct line *line = queue_next_line(core, review->under_way ? &review->cursor : NULL);
        if (walk.end && line &&
            queue_order_compare(walk.end->waiter.order, line->waiter.order) <= 0)
            break;
        review->due &= review->under_way;
        review->under_way = line != NULL;
        if (!line)
            continue;
        review->cursor = line->waiter.order;
        core->work->steps += STEPS_PER_LINE;
        struct group *group = line_first(line);
        if (line == walk.passer || group->want == WANT_MOVE)
            continue;
        finding = walk.examine(core, group);
        if (finding == FINDING_LOOK_NO_FURTHER)
            review->under_way = false;
    }
    review_rest_if_costly(core, review, core->work->steps - start);
    /* The passer was left out, since it fitted. Kept off this room, it may have to evict. */
    core->claims->evictions.due |= walk.passer && finding == FINDING_CLAIMED;
    return finding == FINDING_CLAIMED;
}
