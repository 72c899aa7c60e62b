#include "coordinator/core/core.h"

/* A rest is about fifty times as long as the search, and doubles while searches stay in vain. */
#define REST_US_PER_STEP 5
#define LONGEST_REST_US (60 * SECOND_US)

enum {
    STEPS_PER_TURN = 500000,
    STEPS_PER_JUDGEMENT = 50,
    COSTLY_STEPS = 100000,
    MOST_REST_DOUBLINGS = 8,
    MOST_SINGLE_MOVES = 8,
    /* With more freed nodes than this, the summary of their room is not narrowed as they fill. */
    FEW_FREED_NODES = 32,
};

static struct footprint boundless(void)
{
    struct footprint footprint;
    for (size_t i = 0; i < FOOTPRINT_SLOTS; i++)
        footprint.slots[i] = INT64_MAX;
    return footprint;
}

struct group *line_first(const struct line *line)
{
    return CHAIN_ITEM(line->groups.first, struct group, in_line);
}

static struct line *line_of(struct waiter *waiter)
{
    return waiter ? CONTAINER_OF(waiter, struct line, waiter) : NULL;
}

struct line *queue_next_line(const struct coordinator *core, const struct queue_order *after)
{
    struct footprint any = boundless();
    return line_of(waitlist_next(&core->queue.lines, after, &any));
}

/* Puts a line that is in no waitlist at the place of its first group. */
static void list_line(struct queue *queue, struct line *line, bool awake)
{
    bool resting = timer_is_set(&line->rest);
    line->waiter.order = group_order(line_first(line));
    line->waiter.need = resting ? boundless() : line->need;
    line->waiter.awake = awake && !resting;
    waitlist_insert(&queue->lines, &line->waiter);
    if (line->waiter.awake && queue_order_compare(line->waiter.order, queue->cursor) <= 0)
        queue->passing = false;
}

static void relist_line(struct queue *queue, struct line *line, bool awake)
{
    waitlist_remove(&queue->lines, &line->waiter);
    list_line(queue, line, awake);
}

/* What decides where a group can go, or nothing if bundles that it already has do so too. */
static struct bytes shape_of(struct coordinator *core, const struct group *group)
{
    if (group->progress.recovering)
        return (struct bytes){0};
    EACH (bundle, group->bundles)
        if (!bundle_is_wanted(bundle, WANT_MISSING))
            return (struct bytes){0};
    const struct group_spec *spec = group->spec;
    struct group_spec shape = {.strategy = spec->strategy,
                               .bundles = spec->bundles,
                               .selectors = spec->selectors,
                               .same = spec->same,
                               .priority = spec->priority};
    return core_encode(core, &group_spec_schema, &shape);
}

static struct line *line_new(struct queue *queue, const struct group *group, struct bytes shape)
{
    struct line *line = must_allocate(1, sizeof(*line) + shape.size);
    struct arena arena = {0};
    struct placement_request request = group_request(group, &arena);
    /* Any one idle bundle on a drained node may move, whatever else the group waits for. */
    if (!group_wants(group, WANT_MOVE))
        line->need = footprint_of_request(&request);
    arena_clear(&arena);
    line->feasible_generation = -1;
    line->shape_size = shape.size;
    if (shape.size) {
        memcpy(line->shape, shape.data, shape.size);
        HASH_ADD_KEYPTR(hh, queue->by_shape, line->shape, shape.size, line);
    }
    return line;
}

static int64_t serial_in_line(struct chain_link *link)
{
    return CONTAINER_OF(link, struct group, in_line)->entry.stored.serial;
}

/* New groups belong last, and those that come back belong near the front. */
static struct chain_link *place_in_line(const struct line *line, int64_t serial)
{
    if (!line->groups.last || serial_in_line(line->groups.last) < serial)
        return line->groups.last;
    struct chain_link *later = line->groups.first;
    while (serial_in_line(later) < serial)
        later = later->next;
    return later->previous;
}

void queue_enter(struct coordinator *core, struct group *group, bool alone)
{
    struct queue *queue = &core->queue;
    assert(!group->line && group->phase == ATTEMPT_NONE && !timer_is_set(&group->retry));
    struct bytes shape = alone ? (struct bytes){0} : shape_of(core, group);
    struct line *line = NULL;
    if (shape.size)
        HASH_FIND(hh, queue->by_shape, shape.data, shape.size, line);
    if (!line)
        line = line_new(queue, group, shape);

    group->line = line;
    queue->length++;
    chain_insert(&line->groups, place_in_line(line, group->entry.stored.serial), &group->in_line);
    if (line_first(line) != group)
        return;
    if (line->groups.count > 1)
        waitlist_remove(&queue->lines, &line->waiter);
    list_line(queue, line, true);
    claims_reconsider(core);
}

void queue_leave(struct coordinator *core, struct group *group)
{
    struct queue *queue = &core->queue;
    struct line *line = group->line;
    if (!line)
        return;
    claim_drop(core, group);
    bool was_first = line_first(line) == group;
    chain_remove(&line->groups, &group->in_line);
    group->line = NULL;
    queue->length--;
    if (!was_first)
        return;

    waitlist_remove(&queue->lines, &line->waiter);
    if (line->groups.count) {
        claims_reconsider_after(core, line->waiter.order);
        list_line(queue, line, line->waiter.awake);
        return;
    }
    if (line->shape_size)
        HASH_DELETE(hh, queue->by_shape, line);
    timer_cancel(&core->timers, &line->rest);
    free(line);
}

static void back_off_passed(struct coordinator *core, struct timer *timer)
{
    struct group *group = CONTAINER_OF(timer, struct group, retry);
    chain_remove(&core->queue.backing_off, &group->in_line);
    group_touch(core, group);
}

void queue_back_off(struct coordinator *core, struct group *group, int64_t delay_us)
{
    assert(!group->line);
    chain_append(&core->queue.backing_off, &group->in_line);
    timer_set(&core->timers, &group->retry, core->now.steady_us + delay_us, back_off_passed);
}

void queue_end_back_off(struct coordinator *core, struct group *group)
{
    assert(!group->line);
    chain_remove(&core->queue.backing_off, &group->in_line);
    timer_cancel(&core->timers, &group->retry);
    group->retry_delay_ms = 0;
}

void queue_room_freed(struct coordinator *core, struct node *node)
{
    if (!node_is_reachable(node))
        return;
    chain_append(&core->queue.freed, &node->freed);
    core->queue.releases++;
    core->queue.passing = false;
    claims_reconsider(core);
}

void queue_forget_node(struct coordinator *core, struct node *node)
{
    chain_remove(&core->queue.freed, &node->freed);
}

struct placement queue_place(struct coordinator *core, const struct placement_request *request,
                             struct arena *arena)
{
    struct placement placement = placement_find(core->nodes.fleet, request, arena);
    core->queue.steps += placement.steps + STEPS_PER_JUDGEMENT;
    return placement;
}

enum placement_outcome line_feasible(struct coordinator *core, struct line *line)
{
    if (line->feasible_generation != core->nodes.generation) {
        struct arena arena = {0};
        struct placement_request request = group_request(line_first(line), &arena);
        struct placement placement = placement_feasible(core->nodes.fleet, &request, &arena);
        arena_clear(&arena);
        core->queue.steps += placement.steps + STEPS_PER_JUDGEMENT;
        line->feasible = placement.outcome;
        line->feasible_generation = core->nodes.generation;
    }
    return line->feasible;
}

static void shun_refusers(struct coordinator *core, const struct group *group, bool shun)
{
    EACH (id, group->refusers) {
        struct node *node = node_find(core, *id);
        if (node && node->state == NODE_ALIVE) {
            node->host.open = !shun;
            fleet_touch(core->nodes.fleet, &node->host);
        }
    }
}

static void open_drained_nodes(struct coordinator *core, bool open)
{
    EACH_LIVE_NODE (node, core) {
        if (node->state == NODE_DRAINING) {
            node->host.open = open;
            fleet_touch(core->nodes.fleet, &node->host);
        }
    }
}

static struct placement find_room(struct coordinator *core, const struct group *group,
                                  const struct placement_request *request, struct arena *arena)
{
    claims_keep_off(core, group);
    if (group_asks_nothing(group)) {
        open_drained_nodes(core, true);
        struct placement placement = queue_place(core, request, arena);
        open_drained_nodes(core, false);
        return placement;
    }
    if (group->refusers.count) {
        shun_refusers(core, group, true);
        struct placement placement = queue_place(core, request, arena);
        shun_refusers(core, group, false);
        if (placement.outcome == PLACEMENT_FOUND)
            return placement;
    }
    return queue_place(core, request, arena);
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
    relist_line(&core->queue, line, line->releases_seen != core->queue.releases);
}

static void put_to_sleep(struct coordinator *core, struct line *line, struct placement placement)
{
    line->outcome = placement.outcome;
    if (placement.steps >= COSTLY_STEPS || placement.outcome == PLACEMENT_GAVE_UP) {
        int64_t rest_us = (int64_t)placement.steps * REST_US_PER_STEP << line->rests;
        if (placement.outcome == PLACEMENT_GAVE_UP && line->rests < MOST_REST_DOUBLINGS)
            line->rests++;
        line->releases_seen = core->queue.releases;
        timer_set(&core->timers, &line->rest, core->now.steady_us + MIN(rest_us, LONGEST_REST_US),
                  rest_passed);
    }
    relist_line(&core->queue, line, false);
}

static void judge(struct coordinator *core, struct line *line)
{
    struct group *group = line_first(line);
    struct arena arena = {0};
    struct placement_request request = group_request(group, &arena);
    struct placement placement = find_room(core, group, &request, &arena);
    if (placement.outcome == PLACEMENT_GAVE_UP &&
        (placement.spots = claim_ready_spots(group, &arena)))
        placement.outcome = PLACEMENT_FOUND;
    bool moves = placement.outcome != PLACEMENT_FOUND &&
                 find_single_move(core, group, &request, &placement, &arena);

    if (placement.outcome != PLACEMENT_FOUND) {
        put_to_sleep(core, line, placement);
    } else if (queue_next_line(core, NULL) != line && claims_review(core, line)) {
        /* It would have passed a group that has now claimed room. */
        core->queue.passing = false;
    } else {
        line->waiter.awake = true;
        line->rests = 0;
        if (moves)
            group->want = WANT_MOVE;
        claims_make_way(core, group, placement.spots, request.wanted.count);
        attempt_start(core, group, &request, placement.spots);
    }
    arena_clear(&arena);
}

static struct footprint freed_room(struct coordinator *core)
{
    struct footprint room = {0};
    claims_lift(core);
    EACH_IN_CHAIN (node, core->queue.freed, struct node, freed)
        footprint_cover_host(&room, &node->host);
    core->queue.steps += core->queue.freed.count;
    return room;
}

static bool run_pass(struct coordinator *core)
{
    struct queue *queue = &core->queue;
    struct footprint room = {0};
    bool room_known = false;
    for (uint64_t stop = queue->steps + STEPS_PER_TURN; queue->steps < stop;) {
        bool narrow = queue->freed.count <= FEW_FREED_NODES && !core->claims.all.count;
        if (queue->freed.count && (!room_known || !queue->passing || narrow))
            room = freed_room(core);
        room_known = true;
        struct line *line =
            line_of(waitlist_next(&queue->lines, queue->passing ? &queue->cursor : NULL,
                                  queue->freed.count ? &room : NULL));
        queue->passing = line != NULL;
        if (line) {
            queue->cursor = line->waiter.order;
            judge(core, line);
        } else {
            while (queue->freed.first)
                chain_remove(&queue->freed, queue->freed.first);
            if (!claims_review(core, NULL))
                return true;
        }
        groups_settle(core);
    }
    return false;
}

bool queue_serve(struct coordinator *core)
{
    bool finished = run_pass(core);
    claims_lift(core);
    return finished;
}

void queue_free(struct coordinator *core)
{
    for (struct line *line; (line = queue_next_line(core, NULL));)
        queue_leave(core, CONTAINER_OF(line->groups.last, struct group, in_line));
}
