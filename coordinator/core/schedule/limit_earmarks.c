/*
 * A team's limit is room too, which its small groups could take for ever. So the team's first
 * waiting group that others could keep over the limit earmarks its part of it: with a date if known
 * ends let it start, and otherwise on the terms of earmarks.c. This keeps no node from anybody.
 */
#include "coordinator/core/schedule/limit_earmarks.h"
#include "coordinator/core/schedule/earmark_terms.h"
#include "coordinator/core/schedule/earmarks.h"
#include "coordinator/core/schedule/eviction.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/schedule/timeline.h"

enum {
    MOST_EXAMINED = 8, /* of a team's lines */
};

static void look_again(struct coordinator *core, struct timer *timer)
{
    (void)timer;
    claims_reconsider(core);
}

static void expire(struct coordinator *core, struct timer *timer)
{
    struct group *group = CONTAINER_OF(timer, struct limit_earmark, expiry)->group;
    struct team *team = group->line->team;
    EACH_IN_CHAIN (other, core->groups.placed, struct group, placed)
        if (other->tenant->team == team || group->line->access != ACCESS_OVER_LIMIT)
            earmark_outlasted_by(core, group, other);
    earmark_expire(core, group);
    shares_end_earmark(core, team);
}

/* Zero if it is unknown. */
static int64_t known_start(struct coordinator *core, const struct group *group)
{
    if (group->claim && group->claim->start_ms)
        return group->claim->start_ms;
    struct arena arena = {0};
    struct placement_request request = group_request(group, &arena);
    shares_mark_covered(core);
    struct timeline timeline = timeline_begin(core, group);
    bool found = timeline_find(&timeline, group, &request, &arena).outcome == PLACEMENT_FOUND;
    int64_t start_ms = found ? timeline.at_ms : 0;
    timeline_end(&timeline);
    arena_clear(&arena);
    return start_ms;
}

static bool try_earmark(struct coordinator *core, struct group *group)
{
    int64_t start_ms = known_start(core, group);
    if (!start_ms && !fits_without_passers(core, group))
        return false;
    struct timer *expiry = &shares_earmark(core, group, start_ms)->expiry;
    if (start_ms) {
        int64_t due_ms = MAX(start_ms, core->now.wall_ms) + OVERDUE_MS + 1;
        timer_set(&core->timers, expiry, core_steady_us(core, due_ms), look_again);
    } else {
        earmark_keep(core, &group->earmark, group->progress.expired_earmarks);
        timer_set(&core->timers, expiry, group->earmark.until_us, expire);
    }
    return true;
}

static int compare_lines(const void *left, const void *right)
{
    return shares_compare(line_first(*(struct line *const *)left),
                          line_first(*(struct line *const *)right));
}

/* The most that any line wants of each limit, as an amount that is freed: below zero. */
static struct resource_list largest_rival(const struct team *team, struct arena *arena)
{
    struct resource_list rival = shares_tally(team, arena);
    EACH_IN_CHAIN (line, team->lines, struct line, of_team)
        EACH (most, rival)
            most->amount = MIN(most->amount, -resources_get(&line->wanted->list, most->name));
    return rival;
}

static void review_team(struct coordinator *core, struct team *team)
{
    struct arena arena = {0};
    VECTOR(struct line *) lines = {0};
    if (team->terms->limit.count && team->lines.count > 1) {
        struct resource_list rival = largest_rival(team, &arena);
        EACH_IN_CHAIN (line, team->lines, struct line, of_team)
            if (shares_limit_passed(line, &rival) &&
                !shares_limit_passed(line, &team->held->list) &&
                !group_has_evicted(core, line_first(line)) &&
                line_feasible(core, line) != PLACEMENT_NONE)
                VECTOR_PUSH(lines, line);
        core->work->steps += 2 * (uint64_t)team->lines.count;
    }
    SORT(lines, compare_lines);
    bool made = false;
    for (uint32_t i = 0; i < MIN(lines.count, (uint32_t)MOST_EXAMINED) && !made; i++)
        made = try_earmark(core, line_first(lines.items[i]));
    if (!made)
        shares_end_earmark(core, team);
    VECTOR_FREE(lines);
    arena_clear(&arena);
}

void limit_earmarks_review(struct coordinator *core)
{
    for (struct team *team = core->shares.teams; team; team = team->hh.next)
        review_team(core, team);
}
