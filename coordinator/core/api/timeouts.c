/*
 * A timeout is put off once for an attempt in flight, and for as long as evicted groups are
 * leaving.
 */
#include "coordinator/core/api/timeouts.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/schedule/eviction.h"
#include "coordinator/core/state/state.h"

#define RESERVING_US (500 * MILLISECOND_US)

int64_t extension_until_us(const struct coordinator *core, struct extension *extension,
                           const struct group *group, bool reserving)
{
    int64_t now_us = core->now.steady_us;
    extension->began_us = extension->began_us ?: now_us;
    if (group && group_has_evicted(core, group) &&
        now_us - extension->began_us < core->options.earmark_limit_ms * MILLISECOND_US)
        return now_us + RESERVING_US;
    reserving |= group && (group->phase != ATTEMPT_NONE || core->allocations.releasing.count);
    if (!reserving || extension->used_up)
        return 0;
    extension->used_up = true;
    return now_us + RESERVING_US;
}

static bool is_making_room(const struct group *group)
{
    EACH_IN_CHAIN (other, *group_launched_jobs(group), struct job, in_line)
        if (other->progress.cause != STOP_NONE)
            return true;
    const struct job *own = group_own_job(group);
    return (own && own->progress.cause != STOP_NONE) || group->phase != ATTEMPT_NONE;
}

void job_time_out(struct coordinator *core, struct job *job)
{
    bool reserving = job_has_active_launch(job) || (job->group && is_making_room(job->group));
    int64_t until_us = extension_until_us(core, &job->extension,
                                          job->spec->own_group ? job->group : NULL, reserving);
    if (until_us)
        timer_set(&core->timers, &job->limit, until_us, job->limit.fire);
    else
        job_stop(core, job, STOP_FAILED, EXIT_TIMED_OUT,
                 SCRATCH_TEXT(core, "it did not start within %s: %s",
                              duration_text(job->spec->timeout_ms.value).text,
                              view_job_reason(core, job)));
}
