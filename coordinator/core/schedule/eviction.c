/*
 * Making room for a waiting group at the cost of others, and only when that makes it fit: damaged
 * groups that yield to an earlier damaged one, preemptible groups of a lower priority, and for a
 * guaranteed group the work that other teams have borrowed, newest first.
 *
 * The victims come from the lowest levels that suffice. Among those, as few as possible are taken:
 * first all that are needed once the rest are spared, then any smaller set that a bounded search
 * finds.
 */
#include "coordinator/core/schedule/eviction.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/state/state.h"
#include "coordinator/core/state/titles.h"

#define YIELD_LEVEL INT64_MIN
#define FIRST_BORROWED_LEVEL (INT64_C(1) << 32)

enum {
    STEPS_PER_SEARCH = 200000,
    MOST_SEARCHED_VICTIMS = 16,
    BORROWERS_TRIED_SINGLY = 16, /* after the newest so many, each level adds that share of them */
};

struct candidate {
    struct group *group;
    int64_t level; /* its priority; lower than any if it yields, and higher if it is borrowed */
    bool gone;
    struct what_if absence; /* in force while it is `gone` */
    bool chosen;            /* in the best set so far */
};

struct search {
    struct coordinator *core;
    const struct line *line;
    struct placement_request request;
    VECTOR(struct candidate) candidates;
    bool has_protected; /* a candidate that may go only if the waiter then borrows nothing */
    uint64_t last_step;
    struct spot *spots; /* where the waiter goes if the chosen ones leave */
    struct arena spots_arena;
};

static bool may_preempt(const struct group *group, const struct group *victim)
{
    return victim->spec->preemptible && victim->spec->priority < group->spec->priority &&
           !shares_protect(group, victim);
}

/* Only these are counted on for earmarks and starts. */
static bool may_always_preempt(const struct group *group, const struct group *victim)
{
    return may_preempt(group, victim) && !shares_protect_from_borrower(group, victim);
}

bool may_evict(const struct group *waiter, const struct group *other)
{
    return may_always_preempt(waiter, other) || shares_may_reclaim(waiter, other);
}

void assume_victims_gone(const struct coordinator *core, struct what_if *what_if,
                         const struct group *waiter)
{
    EACH_IN_CHAIN (other, core->groups.evictable, struct group, evictable)
        if (may_always_preempt(waiter, other) && !shares_may_reclaim(waiter, other))
            assume_group_gone(core, what_if, other);
    core->work->steps += core->groups.evictable.count;
    if (waiter->line->access != ACCESS_GUARANTEED)
        return;
    EACH_IN_CHAIN (other, core->groups.placed, struct group, placed)
        if (shares_may_reclaim(waiter, other))
            assume_group_gone(core, what_if, other);
    core->work->steps += core->groups.placed.count;
}

static bool will_yield(const struct group *group, const struct group *other)
{
    if (!group->progress.recovering || group->want != WANT_MISSING ||
        other->state != GROUP_RESCHEDULING || other->spec->on_loss != ON_LOSS_YIELD ||
        shares_protect(group, other) ||
        queue_order_compare(group_order(other), group_order(group)) <= 0)
        return false;
    EACH (bundle, other->bundles)
        if (bundle->allocation && bundle->allocation->leases)
            return false;
    return true;
}

/* The first to go: the lowest level, and in it the one that has run least. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return a->level != b->level
               ? COMPARE(a->level, b->level)
               : COMPARE(b->group->progress.placed_serial, a->group->progress.placed_serial);
}

static bool holds_useful_room(const struct search *search, const struct group *group)
{
    EACH (bundle, group->bundles) {
        search->core->work->steps++;
        if (bundle->allocation && bundle->allocation->node->host.open &&
            placement_could_use(&search->request, &bundle->allocation->node->host))
            return true;
    }
    return false;
}

static void find_borrowers(struct search *search, const struct group *waiter)
{
    struct coordinator *core = search->core;
    int64_t level = FIRST_BORROWED_LEVEL;
    int64_t found = 0;
    for (struct chain_link *link = core->groups.placed.last; link; link = link->previous) {
        struct group *other = CONTAINER_OF(link, struct group, placed);
        if (other->phase != ATTEMPT_NONE || !shares_may_reclaim(waiter, other) ||
            will_yield(waiter, other) || may_preempt(waiter, other) ||
            !holds_useful_room(search, other) || !shares_is_mature(core, other))
            continue;
        if (found - (level - FIRST_BORROWED_LEVEL) > found / BORROWERS_TRIED_SINGLY)
            level = FIRST_BORROWED_LEVEL + found;
        found++;
        VECTOR_PUSH(search->candidates, (struct candidate){.group = other, .level = level});
    }
    core->work->steps += core->groups.placed.count;
}

/* A group with an attempt in flight is looked at again when that has finished. */
static void find_candidates(struct search *search, const struct group *waiter)
{
    EACH_IN_CHAIN (other, search->core->groups.evictable, struct group, evictable) {
        bool yields = will_yield(waiter, other);
        if (other->phase == ATTEMPT_NONE && (yields || may_preempt(waiter, other)) &&
            holds_useful_room(search, other))
            VECTOR_PUSH(search->candidates,
                        (struct candidate){.group = other,
                                           .level = yields ? YIELD_LEVEL : other->spec->priority});
    }
    search->core->work->steps += search->core->groups.evictable.count;
    EACH (candidate, search->candidates)
        search->has_protected |= shares_protect_from_borrower(waiter, candidate->group);
    if (waiter->guaranteed)
        find_borrowers(search, waiter);
    SORT(search->candidates, compare_candidates);
}

static void set_gone(struct search *search, struct candidate *candidate, bool gone)
{
    if (candidate->gone == gone)
        return;
    candidate->gone = gone;
    what_if_end(&candidate->absence);
    if (gone)
        assume_group_gone(search->core, &candidate->absence, candidate->group);
}

/* A team at its limit may still preempt its own work, and so may one at its guarantee. */
static bool is_within_terms(const struct search *search)
{
    const struct line *line = search->line;
    if (line->access != ACCESS_OVER_LIMIT && !search->has_protected)
        return true;
    bool must_not_borrow = false;
    struct arena arena = {0};
    struct resource_list freed = {0};
    EACH (candidate, search->candidates) {
        const struct holding *holding = candidate->group->holding;
        if (!candidate->gone || !holding || holding->team != line->team)
            continue;
        freed = resources_plus(&freed, &holding->amounts->list, 1, &arena);
        must_not_borrow |= shares_protect_from_borrower(line_first(line), candidate->group);
    }
    search->core->work->steps += search->candidates.count;
    bool is_within = !shares_limit_passed(line, &freed) &&
                     !(must_not_borrow && shares_would_borrow(line, &freed));
    arena_clear(&arena);
    return is_within;
}

/* If the waiter fits with those gone that are, they become the best set. */
static bool try_set(struct search *search)
{
    if (!is_within_terms(search))
        return false;
    struct arena arena = {0};
    struct placement placement = queue_place(search->core, &search->request, &arena);
    if (placement.outcome != PLACEMENT_FOUND) {
        arena_clear(&arena);
        return false;
    }
    arena_clear(&search->spots_arena);
    search->spots_arena = arena;
    search->spots = placement.spots;
    EACH (candidate, search->candidates)
        candidate->chosen = candidate->gone;
    search->core->work->steps += search->candidates.count;
    return true;
}

/* Adds level after level until the waiter fits, and forgets the candidates above that one. */
static bool find_lowest_levels(struct search *search)
{
    uint32_t count = search->candidates.count;
    struct candidate *candidates = search->candidates.items;
    for (uint32_t i = 0; i < count; i++) {
        set_gone(search, &candidates[i], true);
        if ((i + 1 == count || candidates[i + 1].level != candidates[i].level) && try_set(search)) {
            search->candidates.count = i + 1;
            return true;
        }
    }
    return false;
}

static bool is_in_the_way(const struct group *group)
{
    EACH (bundle, group->bundles)
        if (bundle->allocation && host_is_overdrawn(&bundle->allocation->node->host))
            return true;
    return false;
}

static bool has_steps_left(const struct search *search)
{
    return search->core->work->steps < search->last_step;
}

/* Spares, from the last to go, each that the spots do not need, then each that others would not. */
static uint32_t spare_the_unneeded(struct search *search)
{
    uint32_t count = search->candidates.count;
    struct what_if placed = {0};
    assume_placed(search->core, &placed, &search->request, search->spots);
    for (uint32_t i = count; i-- > 0;) {
        struct candidate *candidate = &search->candidates.items[i];
        set_gone(search, candidate, false);
        candidate->chosen = is_in_the_way(candidate->group) || !is_within_terms(search);
        set_gone(search, candidate, candidate->chosen);
    }
    what_if_end(&placed);

    uint32_t needed = 0;
    search->last_step = search->core->work->steps + STEPS_PER_SEARCH;
    for (uint32_t i = count; i-- > 0;) {
        struct candidate *candidate = &search->candidates.items[i];
        if (candidate->chosen && has_steps_left(search)) {
            set_gone(search, candidate, false);
            set_gone(search, candidate, !try_set(search));
        }
        needed += candidate->chosen;
    }
    return needed;
}

/* Tries each way to add `more` victims from the candidates at `from` and after. */
static bool try_sets(struct search *search, uint32_t from, uint32_t more)
{
    if (more == 0)
        return try_set(search);
    bool found = false;
    for (uint32_t i = from;
         i + more <= search->candidates.count && !found && has_steps_left(search); i++) {
        set_gone(search, &search->candidates.items[i], true);
        found = try_sets(search, i + 1, more - 1);
        set_gone(search, &search->candidates.items[i], false);
    }
    return found;
}

static void bring_all_back(struct search *search)
{
    EACH (candidate, search->candidates)
        set_gone(search, candidate, false);
}

static void choose_victims(struct search *search)
{
    if (try_set(search) || !find_lowest_levels(search))
        return;
    uint32_t needed = spare_the_unneeded(search);
    if (search->candidates.items[search->candidates.count - 1].level >= FIRST_BORROWED_LEVEL)
        return;
    bring_all_back(search);
    search->last_step = search->core->work->steps + STEPS_PER_SEARCH;
    for (uint32_t size = 1; size < needed && size <= MOST_SEARCHED_VICTIMS; size++)
        if (try_sets(search, 0, size))
            return;
}

/* A waiter that cannot get within the guarantee may still fit at the cost of the others alone. */
static void choose_unprotected_victims(struct search *search, const struct group *waiter)
{
    bring_all_back(search);
    uint32_t kept = 0;
    EACH (candidate, search->candidates)
        if (!shares_protect_from_borrower(waiter, candidate->group))
            search->candidates.items[kept++] = *candidate;
    search->candidates.count = kept;
    search->has_protected = false;
    choose_victims(search);
}

static const char *describe_eviction(struct coordinator *core, const struct group *waiter,
                                     int64_t level)
{
    struct description title = group_describe(core, waiter);
    if (level == YIELD_LEVEL)
        return SCRATCH_TEXT(core, "it yielded its bundles to %s", title.text);
    if (level >= FIRST_BORROWED_LEVEL)
        return SCRATCH_TEXT(core,
                            "it was preempted by %s: its room was borrowed, and team %s is "
                            "under its guarantee",
                            title.text, waiter->line->team->name);
    return SCRATCH_TEXT(core, "it was preempted by %s (priority %lld)", title.text,
                        (long long)waiter->spec->priority);
}

static void evict_chosen(struct search *search, struct group *waiter)
{
    struct coordinator *core = search->core;
    /* Out of the line of its shape, so that the next group in that can evict too. */
    queue_leave(core, waiter);
    queue_enter(core, waiter, true);
    claims_make_way(core, waiter, search->spots, search->request.wanted.count);
    struct claim *claim = claim_new(core, waiter, search->spots);
    const struct team *team = waiter->line->team;
    claim->promised = true;
    claim->guaranteed = waiter->guaranteed;
    shares_promise(core, waiter->line, 1);

    EACH (candidate, search->candidates) {
        if (!candidate->chosen)
            continue;
        /* A victim of its own team may be guaranteed once it is out, and would take the room back.
         */
        claim->guaranteed |=
            team && team->terms->guarantee.count && candidate->group->tenant->team == team;
        group_evict(core, candidate->group, describe_eviction(core, waiter, candidate->level));
    }
}

bool group_has_evicted(const struct coordinator *core, const struct group *group)
{
    return group->claim && group->claim != core->claims->earmark;
}

enum finding eviction_examine(struct coordinator *core, struct group *group)
{
    if (!group->guaranteed && !core->groups.evictable.count)
        return FINDING_LOOK_NO_FURTHER;
    if (group_has_evicted(core, group) || group->line->access == ACCESS_BEHIND_TEAMMATE ||
        line_feasible(core, group->line) == PLACEMENT_NONE)
        return FINDING_NOTHING;
    if (group->line->access == ACCESS_OVER_LIMIT && shares_is_behind_teammate(group->line, group))
        return FINDING_NOTHING;

    struct arena arena = {0};
    struct search search = {
        .core = core, .line = group->line, .request = group_request(group, &arena)};
    shares_mark_covered(core);
    find_candidates(&search, group);
    if (search.candidates.count) {
        struct what_if what_if = {0};
        claims_keep_off(core, group);
        assume_releases_done(core, &what_if);
        choose_victims(&search);
        if (!search.spots && search.has_protected)
            choose_unprotected_victims(&search, group);
        bring_all_back(&search);
        what_if_end(&what_if);
    }
    if (search.spots)
        evict_chosen(&search, group);
    VECTOR_FREE(search.candidates);
    arena_clear(&search.spots_arena);
    arena_clear(&arena);
    return search.spots ? FINDING_CLAIMED : FINDING_NOTHING;
}
