/*
 * Later groups may pass one that does not fit, but not for ever. The first group that would fit
 * were it not for those that passed it earmarks the room it needs. If they do not leave in time
 * they are long-lived, and no earmark waits for them again, so that they cannot idle the cluster.
 * The waiter's next earmark lasts twice as long, so in the end it outlasts any work that ends.
 */
#include "coordinator/core/schedule/earmarks.h"
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/schedule/earmark_terms.h"
#include "coordinator/core/schedule/eviction.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/state/state.h"

static bool has_passed(const struct group *other, const struct group *waiter)
{
    return other->progress.placed_serial > waiter->progress.queued_serial &&
           !other->progress.long_lived &&
           queue_order_compare(group_order(waiter), group_order(other)) < 0;
}

static void mark_those_in_the_way(struct coordinator *core, const struct group *waiter,
                                  struct node *node)
{
    EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node) {
        if (allocation->group && has_passed(allocation->group, waiter)) {
            allocation->group->progress.long_lived = true;
            journal_note(core, &allocation->group->entry.stored);
        }
    }
}

static void expire(struct coordinator *core, struct timer *timer)
{
    struct claim *claim = CONTAINER_OF(timer, struct claim, expiry);
    struct group *group = claim->group;
    log_info("group %s gives up its earmark: those in its way did not leave",
             entry_title(&group->entry).text);
    claim_apply(core, claim, true);
    for (uint32_t i = 0; i < claim->request.wanted.count; i++) {
        struct host *host = claim->spots[i].host;
        if ((i == 0 || host != claim->spots[i - 1].host) && host_is_overdrawn(host))
            mark_those_in_the_way(core, group, NODE_OF_HOST(host));
    }
    group->progress.expired_earmarks++;
    journal_note(core, &group->entry.stored);
    claim_drop(core, group);
}

static void earmark(struct coordinator *core, struct group *group, const struct spot *spots)
{
    if (core->claims->earmark) {
        core->claims->earmark->group->earmark.until_us = 0;
        claim_drop(core, core->claims->earmark->group);
    }
    core->claims->earmark = claim_new(core, group, spots);
    earmark_keep(core, &group->earmark, group->progress.expired_earmarks);
    timer_set(&core->timers, &group->claim->expiry, group->earmark.until_us, expire);
}

static void assume_passers_gone(const struct coordinator *core, struct what_if *what_if,
                                const struct group *waiter)
{
    for (struct chain_link *link = core->groups.placed.last; link; link = link->previous) {
        const struct group *other = CONTAINER_OF(link, struct group, placed);
        if (other->progress.placed_serial <= waiter->progress.queued_serial)
            break;
        core->work->steps++;
        if (has_passed(other, waiter) && !may_preempt(waiter, other) &&
            !shares_may_reclaim(waiter, other))
            assume_group_gone(core, what_if, other);
    }
}

enum finding earmark_examine(struct coordinator *core, struct group *group)
{
    const struct claim *current = core->claims->earmark;
    if (current && queue_order_compare(group_order(current->group), group_order(group)) <= 0)
        return FINDING_LOOK_NO_FURTHER;
    if (group->claim || group->line->access == ACCESS_OVER_LIMIT ||
        line_feasible(core, group->line) == PLACEMENT_NONE)
        return FINDING_NOTHING;

    struct what_if what_if = {0};
    if (group->guaranteed || core->groups.evictable.count)
        shares_mark_covered(core);
    claims_keep_off(core, group);
    assume_releases_done(core, &what_if);
    assume_passers_gone(core, &what_if, group);
    /* Those that it may evict stay until the passers have left, and then go at once. */
    EACH_IN_CHAIN (other, core->groups.evictable, struct group, evictable)
        if (may_preempt(group, other) && !shares_may_reclaim(group, other))
            assume_group_gone(core, &what_if, other);
    core->work->steps += core->groups.evictable.count;
    if (group->guaranteed) {
        EACH_IN_CHAIN (other, core->groups.placed, struct group, placed)
            if (shares_may_reclaim(group, other))
                assume_group_gone(core, &what_if, other);
        core->work->steps += core->groups.placed.count;
    }

    struct arena arena = {0};
    struct placement placement = {.outcome = PLACEMENT_NONE};
    if (what_if.newest || timer_is_set(&group->line->rest)) {
        struct placement_request request = group_request(group, &arena);
        placement = queue_place(core, &request, &arena);
    }
    what_if_end(&what_if);
    if (placement.outcome == PLACEMENT_FOUND)
        earmark(core, group, placement.spots);
    arena_clear(&arena);
    return placement.outcome == PLACEMENT_FOUND ? FINDING_CLAIMED : FINDING_NOTHING;
}
