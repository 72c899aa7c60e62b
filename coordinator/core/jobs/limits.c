/*
 * A job's timeout, which bounds its wait to start, and its time limit, which bounds each attempt.
 * The signal before that limit is not stored: a new coordinator sends it again, and agents know it.
 */
#include "coordinator/core/jobs/limits.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/jobs/commands.h"
#include "coordinator/core/jobs/hangs.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/jobs/launches.h"
#include "coordinator/core/state/state.h"

#define NEWS_US (500 * MILLISECOND_US)

static void timeout_passed(struct coordinator *core, struct timer *timer)
{
    RECORD(core, JOB_TIMEOUT_PASSED, .subject = &CONTAINER_OF(timer, struct job, limit)->entry);
}

void job_reach_limit(struct coordinator *core, struct job *job, const char *reason)
{
    job_stop(core, job, job->spec->requeue ? STOP_DISPLACED : STOP_FAILED, EXIT_TIMED_OUT, reason);
}

bool job_is_being_requeued(const struct job *job)
{
    return job->progress.cause == STOP_DISPLACED && job->progress.exit_code.value == EXIT_TIMED_OUT;
}

/* Ranks may have finished in time while the coordinator was away, or could not hear of it. */
static void time_limit_passed(struct coordinator *core, struct timer *timer)
{
    struct job *job = CONTAINER_OF(timer, struct job, limit);
    int64_t now_us = core->now.steady_us;
    if (now_us < core->liveness->counting_from_us + NEWS_US || !launch_is_seen_running(job->launch))
        timer_set(&core->timers, timer, now_us + NEWS_US, time_limit_passed);
    else
        job_reach_limit(core, job,
                        SCRATCH_TEXT(core, "it reached its time limit of %s",
                                     duration_text(job->spec->time_limit_ms.value).text));
}

/* A signal that is late, as after an outage, still leaves the ranks the time that was promised. */
static void warning_due(struct coordinator *core, struct timer *timer)
{
    struct job *job = CONTAINER_OF(timer, struct job, limit);
    job->launch->warned = true;
    for (uint32_t i = 0; i < job->launch->record->sites.count; i++)
        launch_send_warning(core, &job->launch->sites[i]);
    timer_set(&core->timers, timer, core->now.steady_us + job->spec->warning_ms * MILLISECOND_US,
              time_limit_passed);
}

void job_set_limit(struct coordinator *core, struct job *job)
{
    const struct job_progress *progress = &job->progress;
    const struct job_spec *spec = job->spec;
    hang_watch(core, job);
    if (!progress->started_at && spec->timeout_ms.set)
        timer_set(&core->timers, &job->limit,
                  core_steady_us(core, progress->created_at + spec->timeout_ms.value),
                  timeout_passed);
    else if (job->launch && spec->time_limit_ms.set && progress->state == JOB_RUNNING &&
             progress->cause == STOP_NONE)
        timer_set(&core->timers, &job->limit,
                  core_steady_us(core, launch_deadline(job->launch) - spec->warning_ms),
                  spec->warning_signal ? warning_due : time_limit_passed);
    else
        timer_cancel(&core->timers, &job->limit);
}

int64_t job_deadline(const struct coordinator *core, const struct job *job)
{
    if (job->progress.state != JOB_RUNNING || !job_has_active_launch(job))
        return 0;
    int64_t deadline = launch_deadline(job->launch);
    if (!job->launch->warned || !timer_is_set(&job->limit))
        return deadline;
    /* Its signal may have been late. */
    int64_t left_ms = (job->limit.when_us - core->now.steady_us) / MILLISECOND_US;
    return MAX(deadline, core->now.wall_ms + left_ms);
}
