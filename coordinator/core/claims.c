#include "coordinator/core/core.h"

/* A costly review is followed by a rest about twenty times as long. */
#define REST_US_PER_STEP 2

enum {
    CHEAP_REVIEW_STEPS = 5000,
    STEPS_PER_REVIEW = 200000,
    STEPS_PER_LINE = 2,
    STEPS_PER_HOLD = 4,
};

void claims_reconsider(struct coordinator *core)
{
    core->claims.evictions.due = core->claims.earmarks.due = true;
}

static void review_after(struct review *review, struct queue_order order)
{
    if (review->due || (review->under_way && queue_order_compare(review->cursor, order) <= 0))
        return;
    review->cursor = order;
    review->under_way = true;
}

void claims_reconsider_after(struct coordinator *core, struct queue_order order)
{
    review_after(&core->claims.evictions, order);
    review_after(&core->claims.earmarks, order);
}

void claim_apply(struct coordinator *core, struct claim *claim, bool applied)
{
    if (claim->applied == applied)
        return;
    claim->applied = applied;
    for (uint32_t i = 0; i < claim->request.wanted.count; i++) {
        struct spot *spot = &claim->spots[i];
        (applied ? ledger_overdraw : ledger_give)(
            &spot->host->ledger, claim->request.wanted.items[i].resources, &spot->picks);
        fleet_touch(core->nodes.fleet, spot->host);
    }
    core->queue.steps += claim->request.wanted.count;
}

void claims_keep_off(struct coordinator *core, const struct group *group)
{
    EACH_IN_CHAIN (claim, core->claims.all, struct claim, link)
        claim_apply(core, claim,
                    queue_order_compare(group_order(claim->group), group_order(group)) < 0);
}

void claims_lift(struct coordinator *core)
{
    EACH_IN_CHAIN (claim, core->claims.all, struct claim, link)
        claim_apply(core, claim, false);
}

static struct spot *copy_spots(const struct spot *spots, uint32_t count, struct arena *arena)
{
    struct spot *copy = ARENA_NEW(arena, struct spot, count);
    for (uint32_t i = 0; i < count; i++) {
        copy[i] = spots[i];
        copy[i].picks.items = (void *)arena_copy(arena, spots[i].picks.items,
                                                 spots[i].picks.count * sizeof(uint32_t));
    }
    return copy;
}

struct claim *claim_new(struct coordinator *core, struct group *group, const struct spot *spots)
{
    claim_drop(core, group);
    struct claim *claim = NEW(struct claim);
    claim->group = group;
    claim->request = group_request(group, &claim->arena);
    uint32_t count = claim->request.wanted.count;
    claim->spots = copy_spots(spots, count, &claim->arena);
    claims_make_way(core, group, spots, count);
    for (uint32_t i = 0; i < count; i++)
        NODE_OF_HOST(spots[i].host)->claimed++;
    chain_append(&core->claims.all, &claim->link);
    group->claim = claim;
    return claim;
}

void claim_drop(struct coordinator *core, struct group *group)
{
    struct claim *claim = group->claim;
    if (!claim)
        return;
    claim_apply(core, claim, false);
    for (uint32_t i = 0; i < claim->request.wanted.count; i++) {
        struct node *node = NODE_OF_HOST(claim->spots[i].host);
        node->claimed--;
        queue_room_freed(core, node);
    }
    if (core->claims.earmark == claim)
        core->claims.earmark = NULL;
    /* The room is open to all now, so whoever should have it must be found before anyone passes. */
    claims_reconsider(core);
    core->claims.earmarks.under_way = false;
    timer_cancel(&core->timers, &core->claims.earmarks.rest);

    timer_cancel(&core->timers, &claim->expiry);
    chain_remove(&core->claims.all, &claim->link);
    arena_clear(&claim->arena);
    free(claim);
    group->claim = NULL;
}

static bool claim_is_on(const struct claim *claim, const struct node *node)
{
    for (uint32_t i = 0; i < claim->request.wanted.count; i++)
        if (claim->spots[i].host == &node->host)
            return true;
    return false;
}

void claims_drop_on(struct coordinator *core, const struct node *node, const struct group *after)
{
    if (!node->claimed)
        return;
    EACH_IN_CHAIN (claim, core->claims.all, struct claim, link)
        if ((!after || queue_order_compare(group_order(after), group_order(claim->group)) < 0) &&
            claim_is_on(claim, node))
            claim_drop(core, claim->group);
}

void claims_make_way(struct coordinator *core, const struct group *group, const struct spot *spots,
                     uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        claims_drop_on(core, NODE_OF_HOST(spots[i].host), group);
}

struct spot *claim_ready_spots(const struct group *group, struct arena *arena)
{
    const struct claim *claim = group->claim;
    if (!claim)
        return NULL;
    const struct wanted_bundle *wanted = claim->request.wanted.items;
    const struct spot *spots = claim->spots;
    uint32_t taken = 0;
    while (taken < claim->request.wanted.count &&
           ledger_take(&spots[taken].host->ledger, wanted[taken].resources, &spots[taken].picks))
        taken++;
    for (uint32_t i = 0; i < taken; i++)
        ledger_give(&spots[i].host->ledger, wanted[i].resources, &spots[i].picks);
    return taken == claim->request.wanted.count ? copy_spots(spots, taken, arena) : NULL;
}

bool host_is_overdrawn(const struct host *host)
{
    EACH (account, host->ledger) {
        if (account->free < 0)
            return true;
        EACH (instance, account->instances)
            if (instance->free < 0)
                return true;
    }
    return false;
}

static void suppose_gone(struct coordinator *core, struct supposition *supposition,
                         struct hold *hold)
{
    if (!hold)
        return;
    hold_suppose_gone(core, hold, true);
    VECTOR_PUSH(supposition->holds, hold);
    core->queue.steps += STEPS_PER_HOLD;
}

void suppose_releases_done(struct coordinator *core, struct supposition *supposition)
{
    EACH_IN_CHAIN (hold, core->holds.releasing, struct hold, releasing)
        suppose_gone(core, supposition, hold);
}

void suppose_group_gone(struct coordinator *core, struct supposition *supposition,
                        const struct group *group)
{
    EACH (bundle, group->bundles) {
        suppose_gone(core, supposition, bundle->hold);
        suppose_gone(core, supposition, bundle->next);
    }
}

void supposition_undo(struct coordinator *core, struct supposition *supposition)
{
    EACH (hold, supposition->holds)
        hold_suppose_gone(core, *hold, false);
    VECTOR_FREE(supposition->holds);
}

/* The turn that this starts takes the review up again. */
static void rest_passed(struct coordinator *core, struct timer *timer)
{
    (void)core;
    (void)timer;
}

static bool run_review(struct coordinator *core, struct review *review, const struct line *passer,
                       enum finding (*examine)(struct coordinator *, struct group *))
{
    uint64_t start = core->queue.steps;
    enum finding finding = FINDING_NOTHING;
    if (timer_is_set(&review->rest))
        return false;
    while ((review->due || review->under_way) && finding != FINDING_CLAIMED &&
           core->queue.steps - start < STEPS_PER_REVIEW) {
        struct line *line = queue_next_line(core, review->under_way ? &review->cursor : NULL);
        review->due &= review->under_way;
        review->under_way = line != NULL;
        if (!line)
            continue;
        review->cursor = line->waiter.order;
        core->queue.steps += STEPS_PER_LINE;
        struct group *group = line_first(line);
        if (line == passer || group->want == WANT_MOVE)
            continue;
        finding = examine(core, group);
        if (finding == FINDING_LOOK_NO_FURTHER)
            review->under_way = false;
    }
    uint64_t spent = core->queue.steps - start;
    if (spent > CHEAP_REVIEW_STEPS)
        timer_set(&core->timers, &review->rest,
                  core->now.steady_us + (int64_t)spent * REST_US_PER_STEP, rest_passed);
    return finding == FINDING_CLAIMED;
}

bool claims_review(struct coordinator *core, const struct line *passer)
{
    struct claims *claims = &core->claims;
    if (core->groups.evictable.count &&
        run_review(core, &claims->evictions, passer, eviction_examine))
        return true;
    return passer && run_review(core, &claims->earmarks, passer, earmark_examine);
}
