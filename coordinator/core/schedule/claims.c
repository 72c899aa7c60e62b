/* Making and dropping claims, and showing them to placement. */
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/state/state.h"

enum {

    STEPS_PER_ALLOCATION = 4,
};

void claims_reconsider(struct coordinator *core)
{
    core->claims->evictions.due = core->claims->earmarks.due = true;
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
    review_after(&core->claims->evictions, order);
    review_after(&core->claims->earmarks, order);
}

void claim_apply(const struct coordinator *core, struct claim *claim, bool applied)
{
    if ((claim->taken.newest != NULL) == applied)
        return;
    what_if_end(&claim->taken);
    for (uint32_t i = 0; applied && i < claim->request.wanted.count; i++)
        what_if_take(&claim->taken, claim->spots[i].host, claim->request.wanted.items[i].resources,
                     &claim->spots[i].picks);
    core->work->steps += claim->request.wanted.count;
}

void claims_keep_off(const struct coordinator *core, const struct group *group)
{
    EACH_IN_CHAIN (claim, core->claims->all, struct claim, link)
        claim_apply(core, claim,
                    queue_order_compare(group_order(claim->group), group_order(group)) < 0);
}

void claims_lift(const struct coordinator *core)
{
    EACH_IN_CHAIN (claim, core->claims->all, struct claim, link)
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
    chain_append(&core->claims->all, &claim->link);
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
    if (claim->promised)
        shares_promise(core, group->line, -1);
    if (core->claims->earmark == claim)
        core->claims->earmark = NULL;
    /* The room is open to all now, so whoever should have it must be found before anyone passes. */
    claims_reconsider(core);
    core->claims->earmarks.under_way = false;
    timer_cancel(&core->timers, &core->claims->earmarks.rest);

    timer_cancel(&core->timers, &claim->expiry);
    chain_remove(&core->claims->all, &claim->link);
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
    EACH_IN_CHAIN (claim, core->claims->all, struct claim, link)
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

struct spot *claim_ready_spots(const struct coordinator *core, const struct group *group,
                               struct arena *arena)
{
    struct claim *claim = group->claim;
    if (!claim)
        return NULL;
    bool ready = true;
    claim_apply(core, claim, true);
    for (uint32_t i = 0; i < claim->request.wanted.count; i++)
        ready &= !host_is_overdrawn(claim->spots[i].host);
    claim_apply(core, claim, false);
    return ready ? copy_spots(claim->spots, claim->request.wanted.count, arena) : NULL;
}

static void assume_gone(const struct coordinator *core, struct what_if *what_if,
                        const struct allocation *allocation)
{
    if (allocation && allocation->booked)
        what_if_give(what_if, &allocation->node->host, &allocation->terms->resources,
                     &allocation->terms->picks);
    core->work->steps += allocation ? STEPS_PER_ALLOCATION : 0;
}

void assume_releases_done(const struct coordinator *core, struct what_if *what_if)
{
    EACH_IN_CHAIN (allocation, core->allocations.releasing, struct allocation, releasing)
        assume_gone(core, what_if, allocation);
}

void assume_group_gone(const struct coordinator *core, struct what_if *what_if,
                       const struct group *group)
{
    EACH (bundle, group->bundles) {
        assume_gone(core, what_if, bundle->allocation);
        assume_gone(core, what_if, bundle->next);
    }
}
