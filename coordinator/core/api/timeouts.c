/*
 * A timeout is put off once for room that is being freed, for some seconds while room is being
 * taken, which needs the nodes and the disk, and for as long as evicted groups are leaving.
 */
#include "coordinator/core/api/timeouts.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/schedule/eviction.h"
#include "coordinator/core/state/state.h"

#define STEP_US (500 * MILLISECOND_US)
#define MAX_TAKING_US (5 * SECOND_US)

int64_t extension_until_us(const struct coordinator *core, struct extension *extension,
                           const struct group *group, struct room_in_motion room)
{
    int64_t now_us = core->now.steady_us;
    extension->began_us = extension->began_us ?: now_us;
    if (group && group_has_evicted(core, group) &&
        now_us - extension->began_us < core->options.earmark_limit_ms * MILLISECOND_US)
        return now_us + STEP_US;
    room.taken |= group && group->phase != ATTEMPT_NONE;
    room.freed |= group && core->allocations.releasing.count;
    if (!extension->taking_until_us && (room.taken || room.freed))
        extension->taking_until_us = now_us + MAX_TAKING_US;
    else if (!room.taken || now_us >= extension->taking_until_us)
        return 0;
    return now_us + STEP_US;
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
    struct room_in_motion room = {.taken = job_has_active_launch(job),
                                  .freed = job->group && is_making_room(job->group)};
    int64_t until_us =
        extension_until_us(core, &job->extension, job->spec->own_group ? job->group : NULL, room);
    if (until_us)
        timer_set(&core->timers, &job->limit, until_us, job->limit.fire);
    else
        job_stop(core, job, STOP_FAILED, EXIT_TIMED_OUT,
                 SCRATCH_TEXT(core, "it did not start within %s: %s",
                              duration_text(job->spec->timeout_ms.value).text,
                              view_job_reason(core, job)));
}
