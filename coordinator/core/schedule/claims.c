/* Making and dropping claims, and showing them to placement. */
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/cluster/probation.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/state/state.h"

enum {
    STEPS_PER_ALLOCATION = 4,
};

void claims_reconsider(struct coordinator *core)
{
    struct claims *claims = core->claims;
    claims->evictions.due = claims->dates.due = claims->earmarks.due = claims->limits.due = true;
    forecast_forget(&claims->forecast);
}

void review_at_once(struct coordinator *core, struct review *review)
{
    review->due = true;
    review->under_way = false;
    timer_cancel(&core->timers, &review->rest);
}

const struct claim *dated_earmark(const struct coordinator *core)
{
    const struct claim *earmark = core->claims->earmark;
    return earmark && earmark->start_ms ? earmark : NULL;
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
    review_after(&core->claims->dates, order);
    review_after(&core->claims->earmarks, order);
}

void assume_placed(const struct coordinator *core, struct what_if *what_if,
                   const struct placement_request *request, const struct spot *spots)
{
    for (uint32_t i = 0; i < request->wanted.count; i++)
        what_if_take(what_if, spots[i].host, request->wanted.items[i].resources, &spots[i].picks);
    core->work->steps += request->wanted.count;
}

void claim_apply(const struct coordinator *core, struct claim *claim, bool applied)
{
    if ((claim->taken.newest != NULL) == applied)
        return;
    what_if_end(&claim->taken);
    if (applied)
        assume_placed(core, &claim->taken, &claim->request, claim->spots);
}

bool claim_binds(const struct claim *claim, const struct group *group)
{
    return queue_order_compare(group_order(claim->group), group_order(group)) < 0;
}

void claims_keep_off(const struct coordinator *core, const struct group *group)
{
    probations_keep_off(core, group);
    EACH_IN_CHAIN (claim, core->claims->all, struct claim, link)
        claim_apply(core, claim, claim_binds(claim, group));
}

void claims_keep_off_evictors(const struct coordinator *core, const struct group *group)
{
    claims_keep_off(core, group);
    EACH_IN_CHAIN (claim, core->claims->all, struct claim, link)
        if (claim->promised && claim->group != group)
            claim_apply(core, claim, true);
}

void claims_lift(const struct coordinator *core)
{
    probations_lift(core);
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
    for (uint32_t i = 0; i < count; i++)
        NODE_OF_HOST(spots[i].host)->claimed++;
    chain_append(&core->claims->all, &claim->link);
    group->claim = claim;
    return claim;
}

void claim_wake_those_behind(struct coordinator *core, const struct claim *claim)
{
    for (uint32_t i = 0; i < claim->request.wanted.count; i++)
        queue_room_freed(core, NODE_OF_HOST(claim->spots[i].host));
}

void claim_drop(struct coordinator *core, struct group *group)
{
    struct claim *claim = group->claim;
    if (!claim)
        return;
    claim_apply(core, claim, false);
    for (uint32_t i = 0; i < claim->request.wanted.count; i++)
        NODE_OF_HOST(claim->spots[i].host)->claimed--;
    claim_wake_those_behind(core, claim);
    if (claim->promised)
        shares_promise(core, group->line, -1);
    if (core->claims->earmark == claim)
        core->claims->earmark = NULL;
    /* The room is open to all now, so whoever should have it must be found before anyone passes. */
    claims_reconsider(core);
    core->claims->date_is_owed = true;
    review_at_once(core, &core->claims->earmarks);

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

/* Of a bundle that is shown as taken. What else the host lacks is no matter. */
static bool lacks_room(const struct spot *spot, const struct resource_list *resources)
{
    const struct ledger *ledger = host_shown_ledger(spot->host);
    bool lacks = false;
    EACH (resource, *resources) {
        const struct account *account = ledger_account(ledger, resource->name);
        struct index_list picks = ledger_picks_of(ledger, resources, &spot->picks, resource->name);
        lacks |= !picks.count && account->free < 0;
        EACH (pick, picks)
            lacks |= account->instances.items[*pick].free < 0;
    }
    return lacks;
}

bool spots_are_free(const struct coordinator *core, const struct placement_request *request,
                    const struct spot *spots)
{
    struct what_if placed = {0};
    assume_placed(core, &placed, request, spots);
    bool are_free = true;
    for (uint32_t i = 0; i < request->wanted.count; i++)
        are_free &= host_shown_open(spots[i].host) &&
                    !lacks_room(&spots[i], request->wanted.items[i].resources);
    what_if_end(&placed);
    return are_free;
}

struct spot *claim_ready_spots(const struct coordinator *core, const struct group *group,
                               struct arena *arena)
{
    struct claim *claim = group->claim;
    if (!claim)
        return NULL;
    claim_apply(core, claim, false);
    return spots_are_free(core, &claim->request, claim->spots)
               ? copy_spots(claim->spots, claim->request.wanted.count, arena)
               : NULL;
}

void assume_gone(const struct coordinator *core, struct what_if *what_if,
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
