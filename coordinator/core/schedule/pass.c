/*
 * A pass walks the queue in order. It judges only what is awake or could use freed room, and starts
 * again from the front when more is freed. A search that was costly is not repeated soon.
 */
#include "coordinator/core/schedule/pass.h"
#include "coordinator/core/groups/two_phase_commit.h"
#include "coordinator/core/jobs/evidence.h"
#include "coordinator/core/schedule/backfill.h"
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/schedule/dated_earmarks.h"
#include "coordinator/core/schedule/departures.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/schedule/reviews.h"
#include "coordinator/core/schedule/room.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/schedule/stand_ins.h"
#include "coordinator/core/state/state.h"

/* A rest is about fifty times as long as the search, and doubles while searches stay in vain. */
#define REST_US_PER_STEP 5
#define LONGEST_REST_US (60 * SECOND_US)

enum {
    STEPS_PER_TURN = 500000,
    COSTLY_STEPS = 100000,
    MOST_REST_DOUBLINGS = 8,
    MOST_SINGLE_MOVES = 8,
    /* With more freed nodes than this, the summary of their room is not narrowed as they fill. */
    FEW_FREED_NODES = 32,
};

static struct placement find_room(struct coordinator *core, const struct group *group,
                                  const struct placement_request *request, struct arena *arena)
{
    struct room_search search = room_search_for(core, group, request);
    return room_find(core, &search, arena);
}

/* When not all that the group wants fits, one idle bundle of some shape may still get off its node.
 */
static bool find_single_move(struct coordinator *core, const struct group *group,
                             struct placement_request *request, struct placement *placement,
                             struct arena *arena)
{
    uint32_t tries = 0;
    uint32_t tried_run = UINT32_MAX;
    EACH (bundle, group->bundles) {
        if (bundle->run == tried_run || !bundle_is_wanted(bundle, WANT_MOVE))
            continue;
        tried_run = bundle->run;
        *request = group_request_move(group, bundle, arena);
        struct placement move = find_room(core, group, request, arena);
        if (move.outcome == PLACEMENT_FOUND) {
            *placement = move;
            return true;
        }
        if (++tries == MOST_SINGLE_MOVES)
            break;
    }
    return false;
}

static void rest_passed(struct coordinator *core, struct timer *timer)
{
    struct line *line = CONTAINER_OF(timer, struct line, rest);
    queue_relist(core->queue, line, line->releases_seen != core->queue->releases);
}

static void put_to_sleep(struct coordinator *core, struct line *line, struct placement placement)
{
    line->outcome = placement.outcome;
    if (placement.steps >= COSTLY_STEPS || placement.outcome == PLACEMENT_GAVE_UP) {
        int64_t rest_us = (int64_t)placement.steps * REST_US_PER_STEP << line->rests;
        if (placement.outcome == PLACEMENT_GAVE_UP && line->rests < MOST_REST_DOUBLINGS)
            line->rests++;
        line->releases_seen = core->queue->releases;
        timer_set(&core->timers, &line->rest, core->now.steady_us + MIN(rest_us, LONGEST_REST_US),
                  rest_passed);
    }
    queue_relist(core->queue, line, false);
}

/* At once, so that a node on probation is closed before the next group is judged. */
static void note_trials(struct coordinator *core, const struct group *group,
                        const struct placement_request *request, const struct spot *spots)
{
    const struct job *job = core->blames.all.count ? job_find(core, group->progress.job) : NULL;
    for (uint32_t i = 0; job && i < request->wanted.count; i++)
        evidence_room_taken(core, job, NODE_OF_HOST(spots[i].host),
                            request->wanted.items[i].resources, &spots[i].picks);
}

/* False if the group would pass one that has now claimed room. */
static bool clear_the_way(struct coordinator *core, const struct group *group,
                          const struct spot *spots, uint32_t count)
{
    bool passes = queue_next_line(core, NULL) != group->line;
    if (passes && claims_review(core, group->line))
        return false;
    claims_make_way(core, group, spots, count);
    /* A claim that has just ended may be all that kept the first group from its start. */
    return !passes || !dated_earmark_restore(core);
}

/* Starts an attempt for the first group of a line or for its stand-in, or puts the line to sleep.
 */
static void judge(struct coordinator *core, struct group *group)
{
    struct line *line = group->line;
    bool is_first = group == line_first(line);
    int64_t until_ms = 0;
    struct arena arena = {0};
    struct placement_request request = group_request(group, &arena);
    bool leaving = group_is_leaving(group);
    struct placement placement = {.outcome = PLACEMENT_NONE};
    if (leaving && group->want == WANT_MOVE)
        placement = departure_find_room(core, group, &request, &arena);
    else if (line->access != ACCESS_OVER_LIMIT)
        placement = backfill_find_room(core, group, &request, &until_ms, &arena);
    if (placement.outcome == PLACEMENT_GAVE_UP &&
        (placement.spots = claim_ready_spots(core, group, &arena)))
        placement.outcome = PLACEMENT_FOUND;
    bool moves = placement.outcome != PLACEMENT_FOUND && !leaving &&
                 find_single_move(core, group, &request, &placement, &arena);

    if (placement.outcome != PLACEMENT_FOUND && leaving) {
        departure_give_up(core, group);
    } else if (placement.outcome != PLACEMENT_FOUND) {
        if (is_first)
            put_to_sleep(core, line, placement);
        queue_seek_stand_ins(core, line, until_ms);
    } else if (!clear_the_way(core, group, placement.spots, request.wanted.count)) {
        core->queue->passing = false;
    } else {
        line->waiter.awake |= is_first;
        line->rests = 0;
        if (moves)
            group->want = WANT_MOVE;
        group->progress.was_dated = false;
        attempt_start(core, group, &request, placement.spots);
        note_trials(core, group, &request, placement.spots);
    }
    arena_clear(&arena);
}

/* Room that is freed elsewhere may let a dated earmark move, and so open its nodes to others. */
static void cover_earmark(struct coordinator *core, struct footprint *room)
{
    const struct claim *dated = dated_earmark(core);
    if (!dated)
        return;
    for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++)
        if (dated->group->line->need.slots[slot] && !room->slots[slot])
            return;
    for (uint32_t i = 0; i < dated->request.wanted.count; i++)
        footprint_cover_host(room, dated->spots[i].host);
    core->work->steps += dated->request.wanted.count;
}

static struct footprint freed_room(struct coordinator *core)
{
    struct footprint room = {0};

    EACH_IN_CHAIN (node, core->queue->freed, struct node, freed)
        footprint_cover_host(&room, &node->host);
    core->work->steps += core->queue->freed.count;
    cover_earmark(core, &room);
    return room;
}

struct pass pass_begin(const struct coordinator *core)
{
    return (struct pass){.last_step = core->work->steps + STEPS_PER_TURN};
}

bool pass_step(struct coordinator *core, struct pass *pass)
{
    struct queue *queue = core->queue;
    if (core->work->steps >= pass->last_step) {
        claims_lift(core);
        return false;
    }
    shares_refresh(core);
    limits_review(core);
    bool narrow = queue->freed.count <= FEW_FREED_NODES && !core->claims->all.count;
    if (queue->freed.count && (!pass->room_known || !queue->passing || narrow))
        pass->room = freed_room(core);
    pass->room_known = true;
    struct waiter *next = waitlist_next(&queue->lines, queue->passing ? &queue->cursor : NULL,
                                        queue->freed.count ? &pass->room : NULL);
    struct group *stand_in = stand_in_next(core, next);
    if (stand_in) {
        judge(core, stand_in);
        return true;
    }
    queue->passing = next != NULL;
    if (next) {
        queue->cursor = next->order;
        judge(core, line_first(CONTAINER_OF(next, struct line, waiter)));
        return true;
    }
    /* All that fit are placed, so the freed room is no news now. The rest may still evict. */
    while (queue->freed.first)
        chain_remove(&queue->freed, queue->freed.first);
    pass->finished = !claims_review(core, NULL);
    if (pass->finished)
        claims_lift(core);
    return !pass->finished;
}
