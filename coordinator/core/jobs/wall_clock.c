/* A jump shows as a difference between how far the two clocks have moved. */
#include "coordinator/core/jobs/wall_clock.h"
#include "coordinator/core/state/state.h"

enum {
    LEAST_JUMP_MS = 1000,
};

/* Zero stands for no time at all. */
static void move(int64_t *wall_ms, int64_t jump_ms)
{
    if (*wall_ms)
        *wall_ms = MAX(*wall_ms + jump_ms, 1);
}

static void move_drains(struct coordinator *core, int64_t jump_ms)
{
    for (struct drains *drains = core->drains; drains; drains = drains->hh.next) {
        EACH (drain, drains->record->drains)
            move(&drain->deadline, jump_ms);
        journal_change(core, &drains->stored);
    }
}

static void move_jobs(struct coordinator *core, const struct catalog *catalog, int64_t jump_ms)
{
    EACH_IN_CHAIN (job, catalog->live, struct job, entry.in_catalog) {
        /* One that runs may yet be given a limit. */
        if (!job->spec->timeout_ms.set && !job->spec->time_limit_ms.set &&
            job->progress.state != JOB_RUNNING)
            continue;
        move(&job->progress.created_at, jump_ms);
        move(&job->progress.started_at, jump_ms);
        if (job->launch)
            move(&job->launch->record->started_at, jump_ms);
        journal_change(core, &job->entry.stored);
    }
}

/* So that a jump is neither charged nor counted as use. */
static void move_holdings(struct coordinator *core, int64_t jump_ms)
{
    EACH_IN_CHAIN (group, core->groups.catalog.live, struct group, entry.in_catalog) {
        if (!group->holding)
            continue;
        move(&group->holding->times.began_at, jump_ms);
        move(&group->holding->times.charged_at, jump_ms);
        journal_change(core, &group->entry.stored);
    }
    EACH_LIVE_NODE (node, core) {
        for (struct parting *parting = node->partings; parting; parting = parting->hh.next) {
            move(&parting->record->began_at, jump_ms);
            journal_change(core, &node->entry.stored);
        }
    }
    for (struct tenant *tenant = core->shares.tenants; tenant; tenant = tenant->hh.next) {
        move(&tenant->use_at, jump_ms);
        if (tenant->stored.serial)
            journal_change(core, &tenant->stored);
    }
}

int64_t wall_clock_check_for_jump(struct coordinator *core, struct instant now)
{
    int64_t jump_ms =
        now.wall_ms - core->now.wall_ms - (now.steady_us - core->now.steady_us) / MILLISECOND_US;
    if (llabs(jump_ms) < LEAST_JUMP_MS)
        return 0;
    log_warning("the clock was set %s by %s; deadlines and time limits move with it",
                jump_ms > 0 ? "forward" : "back", duration_text(llabs(jump_ms)).text);
    move_drains(core, jump_ms);
    move_holdings(core, jump_ms);
    move_jobs(core, &core->jobs.catalog, jump_ms);
    move_jobs(core, &core->jobs.bare_leases, jump_ms);
    return jump_ms;
}
