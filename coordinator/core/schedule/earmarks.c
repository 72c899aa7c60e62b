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

bool has_passed(const struct group *other, const struct group *waiter)
{
    return other->progress.placed_serial > waiter->progress.queued_serial &&
           !other->progress.long_lived && shares_compare(waiter, other) < 0;
}

void earmark_outlasted_by(struct coordinator *core, const struct group *waiter, struct group *other)
{
    if (other && has_passed(other, waiter)) {
        other->progress.long_lived = true;
        journal_note(core, &other->entry.stored);
    }
}

void earmark_expire(struct coordinator *core, struct group *waiter)
{
    /* Its earmarks on room and on its team's limit run out together. */
    if (!waiter->earmark.until_us)
        return;
    log_info("group %s gives up its earmark: those in its way did not leave",
             entry_title(&waiter->entry).text);
    waiter->earmark.until_us = 0;
    waiter->progress.expired_earmarks++;
    journal_note(core, &waiter->entry.stored);
}

static void expire(struct coordinator *core, struct timer *timer)
{
    struct claim *claim = CONTAINER_OF(timer, struct claim, expiry);
    struct group *group = claim->group;
    claim_apply(core, claim, true);
    for (uint32_t i = 0; i < claim->request.wanted.count; i++) {
        struct host *host = claim->spots[i].host;
        if ((i == 0 || host != claim->spots[i - 1].host) && host_is_overdrawn(host))
            EACH_IN_CHAIN (allocation, NODE_OF_HOST(host)->allocations, struct allocation, of_node)
                earmark_outlasted_by(core, group, allocation->group);
    }
    earmark_expire(core, group);
    claim_drop(core, group);
}

struct claim *earmark_new(struct coordinator *core, struct group *group, const struct spot *spots)
{
    if (core->claims->earmark) {
        core->claims->earmark->group->earmark.until_us = 0;
        claim_drop(core, core->claims->earmark->group);
    }
    return core->claims->earmark = claim_new(core, group, spots);
}

/* False if the waiter would be over its team's limit even so. */
static bool assume_passers_gone(const struct coordinator *core, struct what_if *what_if,
                                const struct group *waiter, struct arena *arena)
{
    const struct team *team = waiter->line->team;
    struct resource_list freed = team ? shares_tally(team, arena) : (struct resource_list){0};
    for (struct chain_link *link = core->groups.placed.last; link; link = link->previous) {
        const struct group *other = CONTAINER_OF(link, struct group, placed);
        if (other->progress.placed_serial <= waiter->progress.queued_serial)
            break;
        core->work->steps++;
        if (!has_passed(other, waiter))
            continue;
        if (!may_evict(waiter, other))
            assume_group_gone(core, what_if, other);
        if (other->holding && other->holding->team == team)
            shares_count(&freed, other->holding->amounts, 1);
    }
    return !team || !shares_limit_passed(waiter->line, &freed);
}

static struct placement place_without_passers(struct coordinator *core, const struct group *group,
                                              struct arena *arena)
{
    struct what_if what_if = {0};
    if (group->guaranteed || core->groups.evictable.count)
        shares_mark_covered(core);
    claims_keep_off_evictors(core, group);
    assume_releases_done(core, &what_if);
    bool is_within_limit = assume_passers_gone(core, &what_if, group, arena);
    /* Those that it may evict stay until the passers have left, and then go at once. */
    assume_victims_gone(core, &what_if, group);

    struct placement placement = {.outcome = PLACEMENT_NONE};
    if (is_within_limit && (what_if.newest || timer_is_set(&group->line->rest))) {
        struct placement_request request = group_request(group, arena);
        placement = queue_place(core, &request, arena);
    }
    what_if_end(&what_if);
    return placement;
}

bool fits_without_passers(struct coordinator *core, const struct group *group)
{
    struct arena arena = {0};
    bool fits = place_without_passers(core, group, &arena).outcome == PLACEMENT_FOUND;
    arena_clear(&arena);
    return fits;
}

enum finding earmark_examine(struct coordinator *core, struct group *group)
{
    const struct claim *current = core->claims->earmark;
    if (current && queue_order_compare(group_order(current->group), group_order(group)) <= 0)
        return FINDING_LOOK_NO_FURTHER;
    if (group->claim || line_is_held_by_team(group->line) ||
        line_feasible(core, group->line) == PLACEMENT_NONE)
        return FINDING_NOTHING;

    struct arena arena = {0};
    struct placement placement = place_without_passers(core, group, &arena);
    if (placement.outcome == PLACEMENT_FOUND) {
        struct claim *claim = earmark_new(core, group, placement.spots);
        earmark_keep(core, &group->earmark, group->progress.expired_earmarks);
        timer_set(&core->timers, &claim->expiry, group->earmark.until_us, expire);
    }
    arena_clear(&arena);
    return placement.outcome == PLACEMENT_FOUND ? FINDING_CLAIMED : FINDING_NOTHING;
}
