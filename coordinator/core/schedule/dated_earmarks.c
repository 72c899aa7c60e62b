/*
 * The first waiting group for which known ends will make room earmarks that room, with the date at
 * which it will be free. backfill.c lets later groups use it until then. The date is worked out
 * again whenever room is freed, so it comes forward when work ends early. Such an earmark does not
 * expire, but is given up when an end that it waits for is no longer known.
 */
#include "coordinator/core/schedule/dated_earmarks.h"
#include "coordinator/core/schedule/earmarks.h"
#include "coordinator/core/schedule/eviction.h"
#include "coordinator/core/schedule/review_walk.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/schedule/timeline.h"
#include "coordinator/core/state/titles.h"

enum {
    MOST_EXAMINED = 8, /* groups at the front of the queue whose start is unknown */
};

static void look_again(struct coordinator *core, struct timer *timer)
{
    (void)timer;
    claims_reconsider(core);
}

static void set_date(struct coordinator *core, struct claim *claim, int64_t start_ms)
{
    claim->start_ms = start_ms;
    forecast_forget(&core->claims->forecast);
    timer_set(&core->timers, &claim->expiry, core_steady_us(core, start_ms + OVERDUE_MS + 1),
              look_again);
}

static bool could_start(const struct coordinator *core, struct line *line)
{
    const struct group *group = line_first(line);
    return (!line_is_held_by_team(line) ||
            (group->progress.was_dated && line->access == ACCESS_OVER_LIMIT)) &&
           group->want != WANT_MOVE && line_feasible(core, line) != PLACEMENT_NONE;
}

/* Only those that could start count, and no more than are examined. */
static uint32_t lines_ahead(const struct coordinator *core, const struct group *group)
{
    uint32_t count = 0;
    for (struct line *line = queue_next_line(core, NULL);
         line != group->line && count < MOST_EXAMINED;
         line = queue_next_line(core, &line->waiter.order)) {
        count += could_start(core, line);
        core->work->steps++;
    }
    return count;
}

/* Once it is first with a date, no change in users' standings puts another before it. */
static void hold_first_place(struct coordinator *core, struct group *group)
{
    if (!group->progress.was_dated && line_first(group->line) == group &&
        !lines_ahead(core, group)) {
        group->progress.was_dated = true;
        journal_note(core, &group->entry.stored);
        queue_relist(core->queue, group->line, group->line->waiter.awake);
    }
}

void dated_earmark_make(struct coordinator *core, struct group *group, const struct spot *spots,
                        int64_t start_ms)
{
    set_date(core, earmark_new(core, group, spots), start_ms);
    group->earmark.until_us = 0;
    review_at_once(core, &core->claims->limits);
    hold_first_place(core, group);
}

static enum finding keep(struct coordinator *core, struct claim *claim, int64_t start_ms)
{
    int64_t before_ms = MAX(claim->start_ms, core->now.wall_ms);
    set_date(core, claim, start_ms);
    hold_first_place(core, claim->group);
    if (start_ms != before_ms)
        core->claims->limits.due = true;
    if (start_ms > before_ms)
        claim_wake_those_behind(core, claim);
    return start_ms == before_ms ? FINDING_LOOK_NO_FURTHER : FINDING_CLAIMED;
}

static enum finding plan(struct coordinator *core, struct group *group)
{
    struct arena arena = {0};
    struct placement_request request = group_request(group, &arena);
    shares_mark_covered(core);
    struct timeline timeline = timeline_begin(core, group);
    struct placement placement = timeline_find(&timeline, group, &request, &arena);
    struct claim *claim = group->claim;
    bool stays = placement.outcome == PLACEMENT_FOUND && claim && claim->start_ms &&
                 spots_are_free(core, &claim->request, claim->spots);
    int64_t start_ms = timeline.at_ms;
    timeline_end(&timeline);

    enum finding finding = FINDING_NOTHING;
    if (stays) {
        finding = keep(core, claim, start_ms);
    } else if (placement.outcome == PLACEMENT_FOUND) {
        dated_earmark_make(core, group, placement.spots, start_ms);
        finding = FINDING_CLAIMED;
    }
    arena_clear(&arena);
    return finding;
}

static enum finding give_up(struct coordinator *core)
{
    const struct claim *dated = dated_earmark(core);
    if (!dated)
        return FINDING_LOOK_NO_FURTHER;
    claim_drop(core, dated->group);
    return FINDING_CLAIMED;
}

static enum finding replan(struct coordinator *core, struct group *group)
{
    enum finding finding = plan(core, group);
    return finding == FINDING_NOTHING ? give_up(core) : finding;
}

static enum finding examine(struct coordinator *core, struct group *group)
{
    const struct claim *current = core->claims->earmark;
    bool has_it = current && current->group == group;
    if (current && claim_binds(current, group))
        return FINDING_LOOK_NO_FURTHER;
    if (!has_it && (group->claim || !could_start(core, group->line)))
        return FINDING_NOTHING;

    /*
     * One that has a date keeps it however many go ahead. The date itself may have let them, by
     * ending an earmark on their team's limit, and would then come and go for ever.
     */
    const struct claim *dated = dated_earmark(core);
    if (lines_ahead(core, group) == MOST_EXAMINED)
        return dated ? replan(core, dated->group) : FINDING_LOOK_NO_FURTHER;

    enum finding finding = plan(core, group);
    if (finding != FINDING_NOTHING)
        return finding;
    if (!has_it && !fits_without_passers(core, group))
        return FINDING_NOTHING;
    /*
     * No later group may have the earmark that this one has a right to when it is passed. It takes
     * it at once, or the room that opened could end that right, and the date come back, for ever.
     */
    if (!has_it && dated && earmark_examine(core, group) == FINDING_CLAIMED)
        return FINDING_CLAIMED;
    return give_up(core);
}

bool dated_earmark_review(struct coordinator *core, const struct line *passer)
{
    struct claims *claims = core->claims;
    struct review *review = &claims->dates;
    /* The last job with a limit may have ended, and its room not be free yet. */
    if (!core->shares.timed.count && dated_earmark_restore(core))
        return true;
    if (passer && claims->date_is_owed)
        review_at_once(core, review);
    claims->date_is_owed &= timer_is_set(&review->rest);
    /* It looks only at the front of the queue, so it never has to finish a walk first. */
    review->under_way &= !review->due;
    /* Those from the passer on have yet to be judged, and may need no date. */
    return (core->shares.timed.count || dated_earmark(core)) &&
           review_walk(core, review, (struct walk){examine, .passer = passer, .end = passer});
}

bool dated_earmark_restore(struct coordinator *core)
{
    if (!core->claims->date_is_owed || core->claims->earmark)
        return false;
    const struct line *line = queue_next_line(core, NULL);
    return line && line_first(line)->progress.was_dated &&
           examine(core, line_first(line)) == FINDING_CLAIMED;
}

bool dated_earmark_refresh(struct coordinator *core)
{
    const struct claim *dated = dated_earmark(core);
    const struct review *review = &core->claims->dates;
    return dated && review->due && !timer_is_set(&review->rest) &&
           plan(core, dated->group) == FINDING_CLAIMED;
}

/* When the waiter would start with the update made, or with none. */
static int64_t start_with(const struct coordinator *core, const struct group *waiter,
                          const struct job *job, struct maybe_int limit_ms)
{
    struct arena arena = {0};
    struct placement_request request = group_request(waiter, &arena);
    struct timeline timeline = timeline_begin(core, waiter);
    timeline.extended = job;
    timeline.extended_limit_ms = limit_ms;
    bool found = timeline_find(&timeline, waiter, &request, &arena).outcome == PLACEMENT_FOUND;
    int64_t start_ms = found ? timeline.at_ms : NO_END;
    timeline_end(&timeline);
    claims_lift(core);
    arena_clear(&arena);
    return start_ms;
}

bool dated_earmark_allows(struct coordinator *core, const struct job *job,
                          const struct update_job *update, struct error *error)
{
    const struct claim *dated = dated_earmark(core);
    if (!dated || !update->time_limit_ms.set || !job->spec->own_group ||
        (update->priority.set && update->priority.value > dated->group->spec->priority))
        return true;
    shares_mark_covered(core);
    int64_t start_ms = start_with(core, dated->group, NULL, (struct maybe_int){0});
    if (start_with(core, dated->group, job, update->time_limit_ms) <= start_ms)
        return true;
    return fail(error, ERROR_REFUSED,
                "job %s has passed %s, which is to start in %s, and with that time limit would "
                "delay it; only a priority above %lld allows that",
                job_title(job).text, group_describe(core, dated->group).text,
                duration_text(start_ms - core->now.wall_ms).text,
                (long long)dated->group->spec->priority);
}

void dates_move(struct coordinator *core, int64_t jump_ms)
{
    core->shares.timed.moved_ms += jump_ms;
    if (dated_earmark(core))
        core->claims->earmark->start_ms += jump_ms;
    for (struct team *team = core->shares.teams; team; team = team->hh.next)
        if (team->earmark && team->earmark->start_ms)
            team->earmark->start_ms += jump_ms;
    claims_reconsider(core);
}
