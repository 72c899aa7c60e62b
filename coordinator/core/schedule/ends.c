/*
 * An end is the latest that the job's terms allow: each attempt may run to the limit and then take
 * its grace time, and each restart that is left may begin another. A job that is requeued gives up
 * its room. Nothing bounds a group that was not made for a job, or one that waits to be whole.
 */
#include "coordinator/core/schedule/ends.h"
#include "coordinator/core/jobs/limits.h"
#include "coordinator/core/schedule/job_queue.h"

static int64_t further_attempts(const struct job *job)
{
    const struct job_progress *progress = &job->progress;
    bool is_displaced = progress->state == JOB_RUNNING && progress->cause == STOP_DISPLACED &&
                        !job_is_being_requeued(job);
    return (int64_t)job->spec->max_restarts - progress->restarts + is_displaced;
}

static int64_t attempt_began(const struct coordinator *core, const struct job *job)
{
    if (job->progress.state == JOB_RUNNING && job->launch)
        return job->launch->record->started_at;
    int64_t held_us = job_held_until_us(core, job, NULL) - core->now.steady_us;
    return core->now.wall_ms + MAX(held_us, 0) / MILLISECOND_US;
}

static int64_t job_end_with_limit(const struct coordinator *core, const struct job *job,
                                  struct maybe_int limit_ms)
{
    int64_t each_ms = limit_ms.value + job->spec->launch.grace_ms;
    int64_t attempts = 1 + MAX(further_attempts(job), 0);
    if (!limit_ms.set || each_ms > MAX_DURATION_MS / attempts)
        return NO_END;
    int64_t began_ms = attempt_began(core, job);
    /* An attempt that is overdue says nothing of those after it either. */
    if (began_ms + each_ms + OVERDUE_MS <= core->now.wall_ms)
        return NO_END;
    return began_ms + attempts * each_ms;
}

int64_t group_end_with_limit(const struct coordinator *core, const struct group *group,
                             struct maybe_int limit_ms)
{
    const struct job *job = group_own_job(group);
    bool is_damaged =
        group_is_shelved(group) || (group->want == WANT_MISSING && group->phase == ATTEMPT_NONE);
    return job && !is_damaged && job_wants_room(job) ? job_end_with_limit(core, job, limit_ms)
                                                     : NO_END;
}

int64_t group_end(const struct coordinator *core, const struct group *group)
{
    const struct job *job = group_own_job(group);
    return job ? group_end_with_limit(core, group, job->spec->time_limit_ms) : NO_END;
}

int64_t group_end_if_placed(const struct coordinator *core, const struct group *group)
{
    const struct job *job = group_own_job(group);
    return job ? job_end_with_limit(core, job, job->spec->time_limit_ms) : NO_END;
}

void ends_follow(struct coordinator *core, struct entry *entry)
{
    struct group *group =
        entry->stored.kind == RECORD_GROUP ? AS_GROUP(entry) : AS_JOB(entry)->group;
    if (!group || !group->holding)
        return;
    int64_t end_ms = group_end(core, group);
    if (end_ms == NO_END) {
        timed_remove(&core->shares.timed, group->holding);
        return;
    }
    /* Only the end of a job that simply runs cannot come forward unannounced. */
    const struct job_progress *progress = &group_own_job(group)->progress;
    bool is_firm = progress->state == JOB_RUNNING && progress->cause == STOP_NONE;
    group->holding->group = group;
    timed_file(&core->shares.timed, group->holding,
               is_firm ? end_ms : MIN(end_ms, core->now.wall_ms));
}
