/*
 * Ends are read only as far as they are needed. Room only grows as groups leave, so the first fit
 * is found by doubling and halving, with few placements.
 */
#include "coordinator/core/schedule/timeline.h"
#include "coordinator/core/schedule/earmarks.h"
#include "coordinator/core/schedule/eviction.h"
#include "coordinator/core/schedule/shares.h"

enum {
    STEPS_PER_END = 4,
};

struct leaver {
    struct timer end; /* in wall milliseconds; it never fires */
    const struct group *group;
    const struct placement_request *request; /* these two if it starts on the timeline */
    const struct spot *spots;
    struct what_if absence;
    bool is_victim; /* its room is free from the start, but its part of a limit only at its end */
};

static bool claim_has_closed_host(const struct claim *claim)
{
    for (uint32_t i = 0; i < claim->request.wanted.count; i++)
        if (!claim->spots[i].host->open)
            return true;
    return false;
}

/* A start that was given outlasts a lost connection, and a restart of the coordinator. */
static void assume_suspects_back(struct timeline *timeline)
{
    const struct coordinator *core = timeline->core;
    const struct group *waiter = timeline->waiter;
    if (!waiter->progress.was_dated || (waiter->claim && !claim_has_closed_host(waiter->claim)))
        return;
    EACH_LIVE_NODE (node, core)
        if (node->state == NODE_SUSPECT && !node->drained && !node->benched &&
            core->now.wall_ms - node->state_since < core->options.node_timeout_ms)
            what_if_set_open(&timeline->given, &node->host, true);
    core->work->steps += core->nodes.catalog.live.count;
}

struct timeline timeline_begin(const struct coordinator *core, const struct group *waiter)
{
    struct timeline timeline = {.core = core, .waiter = waiter, .at_ms = core->now.wall_ms};
    timeline.unread = timed_next(&core->shares.timed, NULL);
    assume_suspects_back(&timeline);
    claims_keep_off_evictors(core, waiter);
    EACH_IN_CHAIN (allocation, core->allocations.releasing, struct allocation, releasing)
        assume_gone(core, allocation->leases ? &timeline.unsure : &timeline.given, allocation);
    assume_victims_gone(core, &timeline.unsure, waiter);
    return timeline;
}

static struct leaver *add_leaver(struct timeline *timeline, const struct group *group,
                                 int64_t end_ms)
{
    struct leaver *leaver = ARENA_NEW(&timeline->arena, struct leaver, 1);
    leaver->group = group;
    if (end_ms != NO_END)
        timer_set(&timeline->later, &leaver->end, MAX(end_ms, timeline->core->now.wall_ms), NULL);
    return leaver;
}

static int64_t end_on(const struct timeline *timeline, const struct group *group)
{
    const struct job *job = timeline->extended ? group_own_job(group) : NULL;
    return job && (job == timeline->extended || job_parent(job) == timeline->extended) &&
                   has_passed(group, timeline->waiter)
               ? group_end_with_limit(timeline->core, group, timeline->extended_limit_ms)
               : group_end(timeline->core, group);
}

/* Reads the index until no holding in it can end before the first in the heap. */
static void read_ends(struct timeline *timeline)
{
    const struct timed *timed = &timeline->core->shares.timed;
    for (const struct holding *holding; (holding = timeline->unread);) {
        int64_t least_ms = timed_filed_under(timed, holding);
        if (least_ms >= timers_next_us(&timeline->later))
            return;
        bool is_victim = may_evict(timeline->waiter, holding->group);
        if (!is_victim || (holding->team && holding->team == timeline->waiter->line->team)) {
            int64_t end_ms = MAX(end_on(timeline, holding->group), least_ms);
            add_leaver(timeline, holding->group, end_ms)->is_victim = is_victim;
        }
        timeline->unread = timed_next(timed, holding);
        timeline->core->work->steps += STEPS_PER_END;
    }
}

/* The one that leaves after `index` others, or NULL. */
static struct leaver *leaver_at(struct timeline *timeline, uint32_t index)
{
    while (timeline->sorted.count <= index) {
        read_ends(timeline);
        if (!timeline->later.heap.count)
            return NULL;
        struct timer *first = timeline->later.heap.items[0];
        timer_cancel(&timeline->later, first);
        VECTOR_PUSH(timeline->sorted, CONTAINER_OF(first, struct leaver, end));
    }
    return timeline->sorted.items[index];
}

static void leave(const struct coordinator *core, struct leaver *leaver)
{
    if (leaver->is_victim)
        return;
    if (!leaver->request) {
        assume_group_gone(core, &leaver->absence, leaver->group);
        return;
    }
    for (uint32_t i = 0; i < leaver->request->wanted.count; i++)
        what_if_give(&leaver->absence, leaver->spots[i].host,
                     leaver->request->wanted.items[i].resources, &leaver->spots[i].picks);
    core->work->steps += leaver->request->wanted.count;
}

static void set_gone(struct timeline *timeline, uint32_t count)
{
    while (timeline->gone < count)
        leave(timeline->core, timeline->sorted.items[timeline->gone++]);
    while (timeline->gone > count)
        what_if_end(&timeline->sorted.items[--timeline->gone]->absence);
}

void timeline_move_to(struct timeline *timeline, int64_t at_ms)
{
    uint32_t count = timeline->gone;
    while (count && timeline->sorted.items[count - 1]->end.when_us > at_ms)
        count--;
    for (struct leaver *next; (next = leaver_at(timeline, count)) && next->end.when_us <= at_ms;)
        count++;
    set_gone(timeline, count);
    timeline->at_ms = at_ms;
}

static bool is_within_limit(const struct timeline *timeline, const struct line *line)
{
    if (!line->team || !line->team->terms->limit.count)
        return true;
    struct arena arena = {0};
    struct resource_list freed = shares_tally(line->team, &arena);
    for (uint32_t i = 0; i < timeline->gone; i++) {
        const struct leaver *leaver = timeline->sorted.items[i];
        const struct group *group = leaver->group;
        if (group->tenant->team == line->team)
            shares_count(&freed, leaver->request ? group->line->wanted : group->holding->amounts,
                         1);
    }
    EACH (leaver, timeline->started)
        if ((*leaver)->group->line->team == line->team)
            shares_count(&freed, (*leaver)->group->line->wanted, -1);
    timeline->core->work->steps += timeline->gone + timeline->started.count;
    bool is_within = !shares_limit_passed(line, &freed);
    arena_clear(&arena);
    return is_within;
}

struct placement timeline_try(struct timeline *timeline, const struct group *group,
                              const struct placement_request *request, struct arena *arena)
{
    return is_within_limit(timeline, group->line) ? queue_place(timeline->core, request, arena)
                                                  : (struct placement){.outcome = PLACEMENT_NONE};
}

struct placement timeline_find(struct timeline *timeline, const struct group *group,
                               const struct placement_request *request, struct arena *arena)
{
    struct placement placement = timeline_try(timeline, group, request, arena);
    if (placement.outcome != PLACEMENT_NONE)
        return placement;
    uint32_t before = timeline->gone;
    uint32_t too_few = before;
    for (uint32_t more = 1; placement.outcome == PLACEMENT_NONE; more *= 2) {
        too_few = timeline->gone;
        if (!leaver_at(timeline, too_few))
            break;
        leaver_at(timeline, too_few + more - 1);
        set_gone(timeline, MIN(too_few + more, timeline->sorted.count));
        placement = timeline_try(timeline, group, request, arena);
    }
    if (placement.outcome != PLACEMENT_FOUND) {
        set_gone(timeline, before);
        return placement;
    }
    uint32_t enough = timeline->gone;
    while (enough - too_few > 1) {
        set_gone(timeline, too_few + (enough - too_few) / 2);
        bool fits = timeline_try(timeline, group, request, arena).outcome == PLACEMENT_FOUND;
        *(fits ? &enough : &too_few) = timeline->gone;
    }
    timeline_move_to(timeline, timeline->sorted.items[enough - 1]->end.when_us);
    return timeline_try(timeline, group, request, arena);
}

void timeline_start(struct timeline *timeline, const struct group *group,
                    const struct placement_request *request, const struct spot *spots)
{
    const struct coordinator *core = timeline->core;
    assume_placed(core, &timeline->given, request, spots);
    while (timeline->sorted.count > timeline->gone) {
        struct timer *end = &timeline->sorted.items[--timeline->sorted.count]->end;
        timer_set(&timeline->later, end, end->when_us, NULL);
    }
    int64_t end_ms = group_end_if_placed(core, group);
    struct leaver *leaver = add_leaver(
        timeline, group, end_ms == NO_END ? NO_END : end_ms - core->now.wall_ms + timeline->at_ms);
    leaver->request = request;
    leaver->spots = spots;
    VECTOR_PUSH(timeline->started, leaver);
}

void timeline_end(struct timeline *timeline)
{
    set_gone(timeline, 0);
    what_if_end(&timeline->unsure);
    what_if_end(&timeline->given);
    VECTOR_FREE(timeline->sorted);
    VECTOR_FREE(timeline->later.heap);
    VECTOR_FREE(timeline->started);
    arena_clear(&timeline->arena);
}
