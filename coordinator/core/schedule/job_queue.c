/*
 * When a waiting job gets its next launch. Within a group, jobs go in the order they came, as they
 * fit. Once a job has found no room, the rest of its line is not looked at.
 */
#include "coordinator/core/schedule/job_queue.h"
#include "coordinator/core/jobs/launches.h"
#include "coordinator/core/jobs/leases.h"
#include "coordinator/core/schedule/job_earmarks.h"
#include "coordinator/core/state/state.h"

/* A fence is timed on the node's clock and by its supervisors, which may be slow. */
#define FENCE_MARGIN_US SECOND_US
#define FENCE_MARGIN_DIVISOR 10

enum {
    MOST_EXAMINED = 8, /* of a group's waiting jobs, the first of each size */
};

void jobs_wake(struct coordinator *core, struct group *group)
{
    (group->jobs.count ? chain_append : chain_remove)(&core->jobs.leasing, &group->leasing);
}

void jobs_wake_all(struct coordinator *core)
{
    core->jobs.wake_all = true;
}

/* When ranks of the last launch cannot be running any more, on a node that died in silence. */
static int64_t fenced_us(const struct coordinator *core, const struct job *job,
                         const struct site_record *site)
{
    const struct node *node = node_find(core, site->node);
    if (!site->unaccounted || (node && node->progress.vacated))
        return 0;
    int64_t fence_us = job->spec->launch.fence_after_ms * MILLISECOND_US;
    int64_t answered_us = node ? node->answered_us : core->nodes.forgotten_answered_us;
    int64_t answered_before_us = core->started.steady_us + core->options.overlap_us;
    return MAX(answered_us, answered_before_us) + fence_us + fence_us / FENCE_MARGIN_DIVISOR +
           FENCE_MARGIN_US;
}

static const char *time_left(const struct coordinator *core, int64_t until_us)
{
    return SCRATCH_TEXT(core, "%s",
                        duration_text((until_us - core->now.steady_us) / MILLISECOND_US).text);
}

int64_t job_held_until_us(const struct coordinator *core, const struct job *job,
                          struct sentence *why)
{
    int64_t now_us = core->now.steady_us;
    const struct site_record_list *sites =
        job->launch ? &job->launch->record->sites : &(struct site_record_list){0};
    EACH (site, *sites) {
        int64_t until_us = fenced_us(core, job, site);
        if (until_us <= now_us)
            continue;
        if (why)
            sentence_add(why,
                         "its ranks may still run on node %s, and will have been fenced in %s; if "
                         "that machine is off, `gangway node remove` ends the wait",
                         site->name, time_left(core, until_us));
        return until_us;
    }

    /* Any node that is still to come back could prove that the store is an old one. */
    int64_t awaited_us = core->started.steady_us + core->options.node_timeout_ms * MILLISECOND_US;
    if (core->nodes.awaited && job_asked_serial(job) <= core->loaded_serial &&
        awaited_us > now_us) {
        if (why)
            sentence_add(
                why, "the coordinator has restarted, and waits up to %s more for %u node%s",
                time_left(core, awaited_us), core->nodes.awaited, plural(core->nodes.awaited));
        return awaited_us;
    }
    if (!job->launch)
        return 0;
    if (why && job->launch->setbacks.not_before_us > now_us)
        sentence_add(why, "it starts again after a pause of %s",
                     duration_text(job->launch->setbacks.pause_us / MILLISECOND_US).text);
    return job->launch->setbacks.not_before_us;
}

static void wake_passed(struct coordinator *core, struct timer *timer)
{
    struct job *job = CONTAINER_OF(timer, struct job, wake);
    if (job->group)
        jobs_wake(core, job->group);
}

/* What a walk along a group's jobs has met so far. */
struct walk {
    const struct job *earmarker;
    int examined; /* for an earmark */
};

static void note_lack_of_room(struct coordinator *core, struct job *job, struct walk *walk)
{
    if (walk->earmarker || walk->examined++ >= MOST_EXAMINED || !job_earmark(core, job))
        return;
    walk->earmarker = job;
    timer_set(&core->timers, &job->wake, job->earmark.until_us, wake_passed);
}

/* False if no later job of its size can start either. */
static bool serve_job(struct coordinator *core, struct job *job, struct walk *walk)
{
    core->work->steps++;
    if (walk->earmarker && jobs_compete(walk->earmarker->spec, job->spec))
        return false;
    int64_t until_us = job_held_until_us(core, job, NULL);
    if (until_us > core->now.steady_us) {
        timer_set(&core->timers, &job->wake, until_us, wake_passed);
        return true;
    }
    struct arena arena = {0};
    const struct lease *leases = leases_take(job, &arena);
    bool fits = leases != NULL;
    if (fits) {
        job->earmark.until_us = job->expired_earmarks = job->long_lived = 0;
        launch_begin(core, job, leases);
        job_lines_place(core, job);
    } else {
        note_lack_of_room(core, job, walk);
    }
    arena_clear(&arena);
    return fits;
}

static int compare_arrivals(const void *a, const void *b)
{
    return COMPARE(job_place(*(struct job *const *)a), job_place(*(struct job *const *)b));
}

/* Merges the lines. From `at` on, `heads` has the next job of each, in the order they came. */
static void serve_lines(struct coordinator *core, struct job_lines *lines, struct walk *walk)
{
    VECTOR(struct job *) heads = {0};
    for (struct job_line *line = lines->by_size; line; line = line->hh.next)
        VECTOR_PUSH(heads, CHAIN_ITEM(line->jobs.first, struct job, in_line));
    SORT(heads, compare_arrivals);
    for (uint32_t at = 0; at < heads.count;) {
        struct job *next = CHAIN_ITEM(heads.items[at]->in_line.next, struct job, in_line);
        if (!serve_job(core, heads.items[at], walk) || !next) {
            at++;
            continue;
        }
        uint32_t place = at;
        for (; place + 1 < heads.count && compare_arrivals(&heads.items[place + 1], &next) < 0;
             place++)
            heads.items[place] = heads.items[place + 1];
        heads.items[place] = next;
    }
    VECTOR_FREE(heads);
    lines->earmarker = walk->earmarker ? walk->earmarker->entry.id : (struct id){{0}};
}

static void serve_group(struct coordinator *core, struct group *group)
{
    struct walk walk = {0};
    struct job *own = group_own_job(group);
    if (own && job_wants_room(own) && !job_has_active_launch(own))
        serve_job(core, own, &walk);
    if (group->lines)
        serve_lines(core, group->lines, &walk);
}

static void wake_waiting(struct coordinator *core, const struct catalog *catalog)
{
    EACH_IN_CHAIN (job, catalog->live, struct job, entry.in_catalog)
        if (job_wants_room(job) && !job_has_active_launch(job))
            jobs_wake(core, job->group);
}

void jobs_serve(struct coordinator *core)
{
    struct jobs *jobs = &core->jobs;
    if (jobs->wake_all) {
        wake_waiting(core, &jobs->catalog);
        wake_waiting(core, &jobs->bare_leases);
        jobs->wake_all = false;
    }
    EACH_IN_CHAIN (group, jobs->leasing, struct group, leasing) {
        chain_remove(&jobs->leasing, &group->leasing);
        serve_group(core, group);
    }
}
