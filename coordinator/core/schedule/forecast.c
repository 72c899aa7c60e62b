/*
 * The queue is played forward on a timeline, from the group with the dated earmark, for as long as
 * it is sure to be served in order. That ends where a group could pass another and stay, where fair
 * order or an eviction would decide, and where an end is unknown. One forecast serves a whole
 * listing.
 */
#include "coordinator/core/schedule/forecast.h"
#include "coordinator/core/schedule/job_queue.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/schedule/timeline.h"

enum {
    MOST_LINES = 64, /* with more, only the group that has the dated earmark gets an estimate */
    MOST_STEPS = 100000,
    LASTS_MS = 100, /* if the queue stays as it is */
};

struct play {
    const struct coordinator *core;
    struct timeline timeline;
    struct arena arena;
    struct {
        struct group *items[MOST_LINES]; /* the next of each line, or NULL at its end */
        uint32_t count;
    } next;
    int64_t gaps_ms[MOST_LINES]; /* a group of that line that is so short may backfill before */
    bool has_all_lines;
};

/* The place of a group that need not be the first of its line. */
static struct queue_order order_of(const struct group *group)
{
    struct queue_order order = group_order(group);
    order.guaranteed = group->line->waiter.order.guaranteed;
    return order;
}

static struct group **next_in_order(struct play *play)
{
    struct group **first = NULL;
    EACH (next, play->next)
        if (*next && (!first || queue_order_compare(order_of(*next), order_of(*first)) < 0))
            first = next;
    return first;
}

static bool could_use(const struct group *group, const struct placement_request *taken,
                      const struct spot *spots)
{
    struct arena arena = {0};
    struct placement_request request = group_request(group, &arena);
    bool could = false;
    for (uint32_t i = 0; i < taken->wanted.count && !could; i++)
        could = (i == 0 || spots[i].host != spots[i - 1].host) &&
                placement_could_use(&request, spots[i].host);
    arena_clear(&arena);
    return could;
}

/* A group that is ahead of it, and whose start is unknown, may take its room at any time. */
static bool may_lose_room(const struct coordinator *core, const struct claim *dated)
{
    uint32_t seen = 0;
    for (struct line *line = queue_next_line(core, NULL); line != dated->group->line;
         line = queue_next_line(core, &line->waiter.order))
        if (++seen > MOST_LINES || (line_feasible(core, line) != PLACEMENT_NONE &&
                                    could_use(line_first(line), &dated->request, dated->spots)))
            return true;
    return false;
}

/* A group that is to start at the timeline's present, and has waited for that. */
struct start {
    const struct group *group;
    const struct placement_request *request;
    const struct spot *spots;
    int64_t waited_ms;
    bool is_dated; /* or will be, when its turn comes */
};

static bool fits_beside(struct timeline *timeline, const struct start *first,
                        const struct start *second, struct arena *arena)
{
    struct what_if placed = {0};
    assume_placed(timeline->core, &placed, first->request, first->spots);
    struct placement placement = timeline_try(timeline, second->group, second->request, arena);
    what_if_end(&placed);
    return placement.outcome != PLACEMENT_NONE;
}

/* Whether a group of another line could start meanwhile, and still be there afterwards. */
static bool could_be_passed(struct play *play, const struct start *start)
{
    struct timeline *timeline = &play->timeline;
    int64_t start_ms = timeline->at_ms;
    bool could = false;
    for (uint32_t i = 0; i < play->next.count && !could; i++) {
        const struct group *other = play->next.items[i];
        if (!other || other->line == start->group->line)
            continue;
        struct arena arena = {0};
        struct placement_request request = group_request(other, &arena);
        timeline_move_to(timeline, start_ms - 1);
        struct placement early = timeline_try(timeline, other, &request, &arena);
        timeline_move_to(timeline, start_ms);
        if (early.outcome != PLACEMENT_NONE) {
            struct start passer = {other, &request, .spots = early.spots};
            play->gaps_ms[i] = MAX(play->gaps_ms[i], start->waited_ms);
            could = !start->is_dated || early.outcome != PLACEMENT_FOUND ||
                    fits_beside(timeline, &passer, start, &arena) ||
                    fits_beside(timeline, start, &passer, &arena);
        }
        arena_clear(&arena);
    }
    return could;
}

static bool has_other_user(const struct play *play, const struct group *group)
{
    EACH (next, play->next)
        if (*next && (*next)->tenant != group->tenant &&
            (play->core->shares.guarantees || (*next)->spec->priority == group->spec->priority))
            return true;
    return false;
}

/* Gives the next group its start. False if nothing is known of those after it. */
static bool play_next(struct play *play, struct forecast *forecast)
{
    const struct coordinator *core = play->core;
    struct timeline *timeline = &play->timeline;
    struct group **next = next_in_order(play);
    struct group *group = next ? *next : NULL;
    if (!group || group->want == WANT_MOVE)
        return false;
    const struct team *team = group->line->team;
    if (group->line->access == ACCESS_BEHIND_TEAMMATE && team->earmark &&
        queue_order_compare(order_of(group), order_of(team->earmark->group)) < 0)
        return false;
    const struct claim *dated = group->claim && group->claim->start_ms ? group->claim : NULL;
    if (!dated && (!play->has_all_lines || has_other_user(play, group) ||
                   group_end_if_placed(core, group) - core->now.wall_ms <=
                       play->gaps_ms[next - play->next.items]))
        return false;

    struct placement_request *request = ARENA_NEW(&play->arena, struct placement_request, 1);
    *request = group_request(group, &play->arena);
    int64_t from_ms = timeline->at_ms;
    struct placement placement = timeline_find(timeline, group, request, &play->arena);
    if (placement.outcome != PLACEMENT_FOUND)
        return false;
    struct start start = {group, request, dated ? dated->spots : placement.spots,
                          timeline->at_ms - from_ms,
                          dated || (forecast->starts.count && !(team && team->terms->limit.count))};
    bool had_victims = timeline->unsure.newest != NULL;
    what_if_end(&timeline->unsure);
    if (had_victims && !spots_are_free(core, request, start.spots))
        return false;
    /* Only a dated earmark keeps those that pass from delaying it. */
    bool passed = start.waited_ms && could_be_passed(play, &start);
    if (passed && !start.is_dated)
        return false;

    forecast->starts.items[forecast->starts.count++] = (struct estimate){group, timeline->at_ms};
    timeline_start(timeline, group, request, placement.spots);
    *next = CHAIN_ITEM(group->in_line.next, struct group, in_line);
    return !passed && !had_victims;
}

static void list_lines(struct play *play, const struct claim *dated)
{
    const struct coordinator *core = play->core;
    struct line *line = queue_next_line(core, NULL);
    for (uint32_t seen = 0; line && seen < MOST_LINES; seen++) {
        if (line_feasible(core, line) != PLACEMENT_NONE)
            play->next.items[play->next.count++] = line_first(line);
        line = queue_next_line(core, &line->waiter.order);
    }
    play->has_all_lines = !line && !core->groups.backing_off.count;
    if (dated && (!play->next.count || play->next.items[0] != dated->group)) {
        play->next.items[0] = dated->group;
        play->next.count = 1;
        play->has_all_lines = false;
    }
}

static void make_forecast(const struct coordinator *core, struct forecast *forecast)
{
    forecast->starts.count = 0;
    forecast->made_ms = core->now.wall_ms;
    const struct claim *dated = dated_earmark(core);
    if (dated ? may_lose_room(core, dated) : !core->shares.timed.count)
        return;
    struct play play = {.core = core};
    list_lines(&play, dated);
    if (!play.next.count)
        return;
    uint64_t steps = core->work->steps;
    play.timeline = timeline_begin(core, play.next.items[0]);
    while (play_next(&play, forecast) && forecast->starts.count < MOST_ESTIMATES &&
           core->work->steps - steps < MOST_STEPS)
        continue;
    timeline_end(&play.timeline);
    claims_lift(core);
    arena_clear(&play.arena);
}

int64_t group_estimated_start(const struct coordinator *core, const struct group *group)
{
    if (!group->line || group->want != WANT_MISSING)
        return 0;
    struct forecast *forecast = &core->claims->forecast;
    if (!forecast->made_ms || core->now.wall_ms - forecast->made_ms > LASTS_MS)
        make_forecast(core, forecast);
    EACH (estimate, forecast->starts)
        if (estimate->group == group)
            return MAX(estimate->start_ms, core->now.wall_ms);
    return 0;
}

int64_t job_estimated_start(const struct coordinator *core, const struct job *job)
{
    if (job->progress.state != JOB_PENDING || !job->spec->own_group)
        return 0;
    const struct array *array = job_array(job);
    if (array && array->queued.count)
        job = CHAIN_ITEM(array->queued.first, struct job_ties, queued)->job;
    int64_t start_ms = job->group ? group_estimated_start(core, job->group) : 0;
    int64_t held_us = start_ms ? job_held_until_us(core, job, NULL) - core->now.steady_us : 0;
    return held_us > 0 ? MAX(start_ms, core->now.wall_ms + held_us / MILLISECOND_US) : start_ms;
}
