/*
 * The judge of starts and backfill. It works out for itself, one end after another, when time
 * limits let the first waiting group start. No later group may put that off, an estimate must agree
 * with it, and no group that would end before it may wait for room that is free.
 */
#include "coordinator/core/schedule/eviction.h"
#include "coordinator/core/schedule/forecast.h"
#include "coordinator/core/schedule/job_queue.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/schedule/timeline.h"
#include "tests/sim/sim.h"

#include <stdio.h>

enum {
    MOST_UNFINISHED_TURNS = 20,
    MOST_KEPT = 256,
};

/* A node on which room is kept for a group that has evicted others. */
struct kept {
    struct id group;
    struct id node;
};

/* As of the end of the last turn. */
static struct {
    struct id first;
    bool was_over_limit;
    bool was_guaranteed;
    int64_t dated_at_ms;       /* when its date was last changed */
    int64_t date_ms;           /* of its earmark, or zero */
    bool was_open_to_evictors; /* the first had no date yet, and others could claim room */
    struct id cluster;
    int64_t epoch;
    int64_t serial;
    int64_t updated_revision;
    bool has_resumed;    /* a node, since then */
    bool has_lost_node;  /* likewise */
    bool has_drained;    /* likewise */
    uint32_t unfinished; /* turns in a row that ran out of steps */
    struct {
        struct kept items[MOST_KEPT];
        uint32_t count;
    } kept;
    struct {
        struct id items[MOST_ITEMS];
        uint32_t count;
    } dated; /* the waiting groups that had been first with a start */
} last;

static int64_t latest_end(const struct coordinator *core, const struct group *group)
{
    const struct job *job = job_find(core, group->progress.job);
    if (!job || !job->spec->time_limit_ms.set)
        return NO_END;
    const struct job_progress *progress = &job->progress;
    int64_t attempt_ms = job->spec->time_limit_ms.value + job->spec->launch.grace_ms;
    int64_t held_us = MAX(job_held_until_us(core, job, NULL) - core->now.steady_us, 0);
    bool runs = progress->state == JOB_RUNNING;
    int64_t end_ms = attempt_ms + (runs ? job->launch->record->started_at
                                        : core->now.wall_ms + held_us / MILLISECOND_US);
    if (end_ms + OVERDUE_MS <= core->now.wall_ms)
        return NO_END;
    bool is_displaced =
        progress->cause == STOP_DISPLACED && progress->exit_code.value != EXIT_TIMED_OUT;
    return end_ms +
           attempt_ms * (job->spec->max_restarts - progress->restarts + (runs && is_displaced));
}

static bool was_just_placed(const struct group *group)
{
    return group->progress.placed_serial > last.serial;
}

static bool was_kept_for(const struct group *group, const struct node *node)
{
    EACH (kept, last.kept)
        if (id_equal(kept->group, group->entry.id) && id_equal(kept->node, node->entry.id))
            return true;
    return false;
}

/* The room that a group has evicted others from was its own before it was placed there. */
static bool took_new_room(const struct group *group)
{
    if (!was_just_placed(group))
        return false;
    EACH (bundle, group->bundles)
        if (bundle->next && !was_kept_for(group, bundle->next->node))
            return true;
    return false;
}

static bool has_placed_an_evictor(const struct coordinator *core)
{
    EACH_IN_CHAIN (group, core->groups.placed, struct group, placed)
        EACH (kept, last.kept)
            if (id_equal(kept->group, group->entry.id) && was_just_placed(group))
                return true;
    return false;
}

static void note_kept_room(const struct coordinator *core)
{
    last.kept.count = 0;
    EACH_IN_CHAIN (claim, core->claims->all, struct claim, link) {
        uint32_t count = claim->promised ? claim->request.wanted.count : 0;
        for (uint32_t i = 0; i < count && last.kept.count < MOST_KEPT; i++)
            last.kept.items[last.kept.count++] =
                (struct kept){claim->group->entry.id, NODE_OF_HOST(claim->spots[i].host)->entry.id};
    }
}

static void note_dated_groups(const struct coordinator *core)
{
    last.dated.count = 0;
    for (const struct line *line = queue_next_line(core, NULL); line;
         line = queue_next_line(core, &line->waiter.order))
        if (line_first(line)->progress.was_dated)
            last.dated.items[last.dated.count++] = line_first(line)->entry.id;
}

static bool had_precedence(const struct group *group)
{
    EACH (id, last.dated)
        if (id_equal(*id, group->entry.id))
            return true;
    return false;
}

/* Placing a group ends the precedence that it had from a start. */
static struct queue_order order_before_placing(const struct group *group)
{
    struct queue_order order = group_order(group);
    if (had_precedence(group))
        order.standing = -1;
    return order;
}

/* A start that this turn gave puts it before no group that the turn may have placed already. */
static struct queue_order order_before_dating(const struct group *group)
{
    struct queue_order order = group_order(group);
    if (!had_precedence(group))
        order.standing = group->tenant->standing;
    return order;
}

/* When the waiter starts, with or without the groups that this turn placed. */
static int64_t start_of(struct coordinator *core, const struct group *waiter, bool with_newest)
{
    struct arena arena = {0};
    struct placement_request request = group_request(waiter, &arena);
    shares_mark_covered(core);
    claims_keep_off_evictors(core, waiter);
    int64_t at_ms = core->now.wall_ms;
    for (bool fits = false; !fits && at_ms != NO_END;) {
        struct what_if what_if = {0};
        int64_t next_ms = NO_END;
        int64_t freed_gpus = 0;
        assume_releases_done(core, &what_if);
        EACH_IN_CHAIN (group, core->groups.placed, struct group, placed) {
            bool is_whole = group->want != WANT_MISSING || group->phase != ATTEMPT_NONE;
            int64_t end_ms = is_whole && !group_is_held(group) ? latest_end(core, group) : NO_END;
            bool is_victim = may_evict(waiter, group);
            bool has_left = end_ms <= at_ms || (!with_newest && took_new_room(group));
            if (has_left || is_victim)
                assume_group_gone(core, &what_if, group);
            if (!has_left)
                next_ms = MIN(next_ms, end_ms);
            if (has_left && group->holding && group->holding->team == waiter->line->team)
                freed_gpus += resources_get(&group->holding->amounts->list, RESOURCE_GPU);
        }
        fits = !shares_would_pass_limit(waiter, freed_gpus) &&
               placement_find(core->nodes.fleet, &request, &arena).outcome == PLACEMENT_FOUND;
        what_if_end(&what_if);
        at_ms = fits ? at_ms : next_ms;
    }
    claims_lift(core);
    arena_clear(&arena);
    return at_ms;
}

/* Groups that move or are mended had room before, and keep the rest of it. */
static bool only_later_groups_were_placed(const struct coordinator *core, const struct group *first)
{
    bool any = false;
    EACH_IN_CHAIN (group, core->groups.placed, struct group, placed) {
        if (!was_just_placed(group))
            continue;
        EACH (bundle, group->bundles)
            if (bundle->allocation)
                return false;
        if (queue_order_compare(order_before_placing(group), order_before_dating(first)) < 0)
            return false;
        any = true;
    }
    return any;
}

/* The end of a group that holds nothing frees no room, and so gives nobody a start. */
static bool had_a_known_end(const struct coordinator *core)
{
    EACH_IN_CHAIN (group, core->groups.placed, struct group, placed)
        if (!was_just_placed(group) && !group_asks_nothing(group) &&
            latest_end(core, group) != NO_END)
            return true;
    return false;
}

/* Whether it was guaranteed until this turn placed a teammate. */
static bool has_just_lost_guarantee(const struct coordinator *core, const struct line *line)
{
    bool has_lost = false;
    EACH (guarantee, line->team->terms->guarantee) {
        int64_t wanted = resources_get(&line->wanted->list, guarantee->name);
        if (!wanted)
            continue;
        int64_t amount = wanted + resources_get(&line->team->held->list, guarantee->name);
        has_lost |= amount > guarantee->amount;
        EACH_IN_CHAIN (group, core->groups.placed, struct group, placed)
            if (was_just_placed(group) && group->holding && group->holding->team == line->team)
                amount -= resources_get(&group->holding->amounts->list, guarantee->name);
        if (amount > guarantee->amount)
            return false;
    }
    return has_lost;
}

/* A guarantee may have put another first for a part of the turn. */
static bool may_have_been_second(const struct coordinator *core, const struct group *first)
{
    for (const struct line *line = first->line;
         (line = queue_next_line(core, &line->waiter.order));)
        if (line->team && line->team->terms->guarantee.count &&
            (line_first(line)->progress.was_dated || has_just_lost_guarantee(core, line)))
            return true;
    return false;
}

static void check_first(struct coordinator *core, const struct group *first)
{
    EACH_LIVE_NODE (node, core)
        if (node->state == NODE_SUSPECT)
            return;
    if (first->want != WANT_MISSING || group_has_evicted(core, first))
        return;
    bool was_passed = id_equal(first->entry.id, last.first) && last.epoch == core->cluster->epoch &&
                      id_equal(last.cluster, core->cluster->id) &&
                      only_later_groups_were_placed(core, first) &&
                      !may_have_been_second(core, first);
    forecast_forget(&core->claims->forecast);
    int64_t estimate_ms = group_estimated_start(core, first);
    int64_t start_ms = was_passed || estimate_ms ? start_of(core, first, true) : 0;
    require(!estimate_ms || estimate_ms == start_ms,
            "%s is said to start %lld ms before time limits let it", NAME(first->entry.id),
            (long long)(start_ms - estimate_ms));
    /* One that waits for its team's limit keeps no room, unless it had a start before. */
    if (!was_passed || last.was_open_to_evictors || (!last.date_ms && !had_a_known_end(core)) ||
        (last.was_over_limit && !first->progress.was_dated))
        return;
    /* Without a date, a group may have passed before an update or a resume in this turn gave one.
     */
    if (!last.date_ms &&
        (last.updated_revision != core->counters.updated_revision || last.has_resumed))
        return;
    /* Its date may have counted on evictions to which it has no right now, but had in this turn. */
    if (first->line->access != ACCESS_GUARANTEED &&
        (last.was_guaranteed || (first->line->team && has_just_lost_guarantee(core, first->line))))
        return;
    /* The start that is left after a node's death must do without the room kept for an evictor,
     * which the books no longer show if that was placed elsewhere. */
    if (last.has_lost_node && has_placed_an_evictor(core))
        return;
    /* The end of a job that has yet to start moves with the time. */
    int64_t date_ms =
        last.date_ms ? last.date_ms + MAX(core->now.wall_ms - last.dated_at_ms, 0) : 0;
    int64_t before_ms = start_of(core, first, false);
    coverage.backfills += before_ms != NO_END;
    require(start_ms <= MAX(before_ms, date_ms),
            "rule 13: a later group has put off the start of %s", NAME(first->entry.id));
}

/* A job that is past its end, or was cancelled, has no use for room. */
static bool is_only_being_stopped(const struct coordinator *core, const struct group *group)
{
    const struct job *job = job_find(core, group->progress.job);
    return job &&
           (latest_end(core, group) <= core->now.wall_ms || job->progress.cause == STOP_CANCELLED);
}

static void check_short_groups_run(struct coordinator *core, const struct claim *dated)
{
    struct arena arena = {0};
    for (struct line *line = queue_next_line(core, NULL); line;
         line = queue_next_line(core, &line->waiter.order)) {
        EACH_IN_CHAIN (group, line->groups, struct group, in_line) {
            if (group->want != WANT_MISSING || timer_is_set(&line->rest) ||
                latest_end(core, group) > dated->start_ms || is_only_being_stopped(core, group) ||
                shares_limit_holds_back(group))
                continue;
            struct placement_request request = group_request(group, &arena);
            /* At its own place, it may be behind an evictor that the first of its line is before.
             * Only the first is kept up to date on the guarantee. */
            struct group in_its_place = *group;
            in_its_place.guaranteed = line_first(line)->guaranteed;
            claims_keep_off(core, &in_its_place);
            claim_apply(core, core->claims->earmark, false);
            require(placement_find(core->nodes.fleet, &request, &arena).outcome != PLACEMENT_FOUND,
                    "rule 9: %s would end before the earmark's date, and still waits",
                    NAME(group->entry.id));
        }
    }
    claims_lift(core);
    arena_clear(&arena);
}

static bool has_placed_any(const struct coordinator *core)
{
    EACH_IN_CHAIN (group, core->groups.placed, struct group, placed)
        if (was_just_placed(group))
            return true;
    return false;
}

static bool names_a_higher_waiter(const struct coordinator *core, const char *line)
{
    char text[ID_DIGITS + 1];
    struct id id;
    if (sscanf(line, "group %32s", text) != 1 || !id_parse(text, &id))
        return false;
    struct entry *named = catalog_find(&core->groups.catalog, id);
    struct entry *first = catalog_find(&core->groups.catalog, last.first);
    return named && first && (AS_GROUP(named)->line || was_just_placed(AS_GROUP(named))) &&
           AS_GROUP(named)->spec->priority > AS_GROUP(first)->spec->priority;
}

/* Whether the line tells of a change that those who passed the first earlier could not know of. */
static bool moves_the_start(const struct coordinator *core, const char *line)
{
    /* A removal may give it a start, or hide that one of a higher priority had put it off. */
    if (text_starts_with(line, "group ") && strstr(line, " is REMOVED"))
        return !last.date_ms || names_a_higher_waiter(core, line);
    return text_starts_with(line, "node_drain of ") || text_starts_with(line, "team_set ");
}

static bool tells_of_node(const char *line, const char *words)
{
    return text_starts_with(line, "node ") && strstr(line, words);
}

void starts_take_log_line(const char *line)
{
    const struct coordinator *core = world.head.core;
    last.has_resumed |= text_starts_with(line, "node_resume of ");
    last.has_lost_node |= tells_of_node(line, " is DEAD");
    last.has_drained |= tells_of_node(line, " is DRAINING");
    /* A drain may end a start, and let others pass, even if it is over within the turn. */
    bool drain_has_passed = last.has_drained && tells_of_node(line, " is ALIVE");
    bool is_resized =
        text_starts_with(line, "group_resize of ") && strstr(line, id_text(last.first).text);
    if (drain_has_passed || is_resized ||
        (core && moves_the_start(core, line) && has_placed_any(core)))
        last.first = (struct id){0};
}

void starts_check_turn(bool is_served)
{
    struct coordinator *core = world.head.core;
    const struct line *line = is_served ? queue_next_line(core, NULL) : NULL;
    if (line)
        check_first(core, line_first(line));
    if (line && dated_earmark(core))
        check_short_groups_run(core, dated_earmark(core));
    last.first = line ? line_first(line)->entry.id : (struct id){0};
    last.was_over_limit = line && shares_limit_holds_back(line_first(line));
    last.unfinished = world.head.resumes_at_once ? last.unfinished + 1 : 0;
    require(last.unfinished < MOST_UNFINISHED_TURNS, "rule 9: the queue never comes to rest");
    const struct claim *claim = line ? line_first(line)->claim : NULL;
    if (claim && claim->start_ms != last.date_ms)
        last.dated_at_ms = core->now.wall_ms;
    last.date_ms = claim ? claim->start_ms : 0;
    last.was_open_to_evictors =
        !last.date_ms && (core->groups.evictable.count || core->shares.guarantees ||
                          core->claims->all.count > (core->claims->earmark != NULL));
    last.was_guaranteed = line && line->access == ACCESS_GUARANTEED;
    note_kept_room(core);
    note_dated_groups(core);
    last.cluster = core->cluster->id;
    last.epoch = core->cluster->epoch;
    last.has_resumed = last.has_lost_node = last.has_drained = false;
    last.serial = core->counters.serial;
    last.updated_revision = core->counters.updated_revision;
}
