/* Entering and leaving the queue, and what wakes it. pass.c serves it. */
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/state/state.h"

enum {
    STEPS_PER_JUDGEMENT = 50,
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

bool line_is_held_by_team(const struct line *line)
{
    return line->access == ACCESS_OVER_LIMIT || line->access == ACCESS_BEHIND_TEAMMATE;
}

static struct line *line_of(struct waiter *waiter)
{
    return waiter ? CONTAINER_OF(waiter, struct line, waiter) : NULL;
}

struct line *queue_next_line(const struct coordinator *core, const struct queue_order *after)
{
    struct footprint any = boundless();
    return line_of(waitlist_next(&core->queue->lines, after, &any));
}

/* Puts a line that is in no waitlist at the place of its first group. */
static void list_line(struct queue *queue, struct line *line, bool awake)
{
    bool resting = timer_is_set(&line->rest);
    struct group *first = line_first(line);
    first->guaranteed = line->access == ACCESS_GUARANTEED;
    line->waiter.order = group_order(first);
    bool is_barred = line->access == ACCESS_OVER_LIMIT && !group_wants(first, WANT_MOVE);
    line->waiter.need = resting || is_barred ? boundless() : line->need;
    line->waiter.awake = awake && !resting;
    waitlist_insert(&queue->lines, &line->waiter);
    if (line->waiter.awake && queue_order_compare(line->waiter.order, queue->cursor) <= 0)
        queue->passing = false;
}

void queue_relist(struct queue *queue, struct line *line, bool awake)
{
    bool was_to_come = queue_order_compare(line->waiter.order, queue->cursor) > 0;
    waitlist_remove(&queue->lines, &line->waiter);
    list_line(queue, line, awake);
    /* Where the pass has been already, it would miss the room that was freed. */
    if (queue->freed.count && was_to_come &&
        queue_order_compare(line->waiter.order, queue->cursor) <= 0)
        queue->passing = false;
}

void queue_seek_stand_ins(struct coordinator *core, struct line *line, int64_t until_ms)
{
    struct waitlist *stand_ins = &core->queue->stand_ins;
    if (line->stand_in)
        waitlist_remove(stand_ins, &line->stand_in->waiter);
    free(line->stand_in);
    line->stand_in = NULL;
    line->until_ms = until_ms;
    if (line->groups.count < 2 || until_ms <= core->now.wall_ms || timer_is_set(&line->rest))
        return;
    line->stand_in = NEW(struct stand_in);
    *line->stand_in = (struct stand_in){{.order = line->waiter.order, .awake = true}, line};
    waitlist_insert(stand_ins, &line->stand_in->waiter);
}

bool line_may_be_split(const struct coordinator *core, const struct line *line)
{
    if (line->groups.count < 2)
        return false;
    EACH_IN_CHAIN (claim, core->claims->all, struct claim, link)
        if (claim->group->line != line && !claim_binds(claim, line_first(line)))
            return true;
    return false;
}

/* What decides where a group can go, or nothing if bundles that it already has do so too. */
static struct bytes shape_of(struct coordinator *core, const struct group *group)
{
    if (group->progress.recovering || group->progress.was_dated)
        return (struct bytes){0};
    EACH (bundle, group->bundles)
        if (!bundle_is_wanted(bundle, WANT_MISSING))
            return (struct bytes){0};
    const struct group_spec *spec = group->spec;
    struct group_spec shape = {.user = group->tenant->name,
                               .strategy = spec->strategy,
                               .bundles = spec->bundles,
                               .selectors = spec->selectors,
                               .same = spec->same,
                               .account = spec->account,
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
    shares_join(line, group);
    line->shape_size = shape.size;
    if (shape.size) {
        memcpy(line->shape, shape.data, shape.size);
        HASH_ADD_KEYPTR(hh, queue->by_shape, line->shape, shape.size, line);
    }
    return line;
}

static int64_t serial_in_line(struct chain_link *link)
{
    return group_order(CONTAINER_OF(link, struct group, in_line)).serial;
}

/* From the last to come, since groups that are let in together belong next to each other. */
static struct chain_link *place_in_line(struct coordinator *core, const struct line *line,
                                        int64_t serial)
{
    if (!line->groups.last || serial_in_line(line->groups.last) < serial)
        return line->groups.last;
    if (serial_in_line(line->groups.first) > serial)
        return NULL;
    struct chain_link *at = line->newest ?: line->groups.first;
    for (; serial_in_line(at) < serial; at = at->next)
        core->work->steps++;
    for (; at && serial_in_line(at) >= serial; at = at->previous)
        core->work->steps++;
    return at;
}

static void join_line(struct coordinator *core, struct group *group, bool alone)
{
    struct queue *queue = core->queue;
    assert(!group->line && group->phase == ATTEMPT_NONE && !timer_is_set(&group->retry));
    struct bytes shape = alone ? (struct bytes){0} : shape_of(core, group);
    struct line *line = NULL;
    if (shape.size)
        HASH_FIND(hh, queue->by_shape, shape.data, shape.size, line);
    if (!line)
        line = line_new(queue, group, shape);

    group->line = line;
    group->guaranteed = line->access == ACCESS_GUARANTEED;
    queue->length++;
    chain_insert(&line->groups, place_in_line(core, line, group_order(group).serial),
                 &group->in_line);
    line->newest = &group->in_line;
    forecast_forget(&core->claims->forecast);
    if (group->in_line.next)
        line->searched = NULL;
    if (line_first(line) != group) {
        queue_seek_stand_ins(core, line, line->until_ms);
        if (group->in_line.next && line_may_be_split(core, line))
            queue_relist(queue, line, true);
        return;
    }
    if (line->groups.count > 1)
        waitlist_remove(&queue->lines, &line->waiter);
    list_line(queue, line, true);
    claims_reconsider(core);
}

void queue_enter(struct coordinator *core, struct group *group, bool alone)
{
    join_line(core, group, alone);
    /* One that has a date must stay the first of its line. */
    struct group *next = CHAIN_ITEM(group->in_line.next, struct group, in_line);
    if (next && (next->progress.was_dated || (next->claim && next->claim->start_ms))) {
        queue_leave(core, next);
        join_line(core, next, false);
    }
}

void queue_admit(struct coordinator *core, struct group *group)
{
    if (group->phase == ATTEMPT_NONE && group->want != WANT_NOTHING && !timer_is_set(&group->retry))
        queue_enter(core, group, false);
}

void queue_leave(struct coordinator *core, struct group *group)
{
    struct queue *queue = core->queue;
    struct line *line = group->line;
    if (!line)
        return;
    claim_drop(core, group);
    shares_note_leaving(core, group);
    forecast_forget(&core->claims->forecast);
    if (line->searched == &group->in_line)
        line->searched = group->in_line.previous;
    bool was_first = line_first(line) == group;
    if (line->newest == &group->in_line)
        line->newest = group->in_line.previous;
    chain_remove(&line->groups, &group->in_line);
    group->line = NULL;
    queue->length--;
    if (!was_first)
        return;

    /* A group that has a date may now be the first. */
    const struct claim *earmark = core->claims->earmark;
    core->claims->dates.due |= earmark && earmark->start_ms && !earmark->group->progress.was_dated;
    waitlist_remove(&queue->lines, &line->waiter);
    if (line->groups.count) {
        claims_reconsider_after(core, line->waiter.order);
        list_line(queue, line, line->waiter.awake);
        return;
    }
    if (line->shape_size)
        HASH_DELETE(hh, queue->by_shape, line);
    timer_cancel(&core->timers, &line->rest);
    queue_seek_stand_ins(core, line, 0);
    shares_leave(line);
    free(line);
}

void queue_room_freed(struct coordinator *core, struct node *node)
{
    if (!node_is_reachable(node))
        return;
    chain_append(&core->queue->freed, &node->freed);
    core->queue->releases++;
    core->queue->passing = false;
    claims_reconsider(core);
}

void queue_forget_node(struct coordinator *core, struct node *node)
{
    chain_remove(&core->queue->freed, &node->freed);
}

struct placement queue_place(const struct coordinator *core,
                             const struct placement_request *request, struct arena *arena)
{
    struct placement placement = placement_find(core->nodes.fleet, request, arena);
    core->work->steps += placement.steps + STEPS_PER_JUDGEMENT;
    return placement;
}

enum placement_outcome line_feasible(const struct coordinator *core, struct line *line)
{
    if (line->feasible_generation != core->nodes.generation) {
        struct arena arena = {0};
        struct placement_request request = group_request(line_first(line), &arena);
        struct placement placement = placement_feasible(core->nodes.fleet, &request, &arena);
        arena_clear(&arena);
        core->work->steps += placement.steps + STEPS_PER_JUDGEMENT;
        line->feasible = placement.outcome;
        line->feasible_generation = core->nodes.generation;
    }
    return line->feasible;
}

void queue_free(struct coordinator *core)
{
    for (struct line *line; (line = queue_next_line(core, NULL));)
        queue_leave(core, CONTAINER_OF(line->groups.last, struct group, in_line));
}
