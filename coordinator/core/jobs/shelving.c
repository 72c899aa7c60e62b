/* Whether a job is shelved follows from its user's record, and so is not stored. */
#include "coordinator/core/jobs/shelving.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/jobs/jobs.h"

#define REASON "its user was revoked"

void job_put_on_shelf(struct coordinator *core, struct job *job)
{
    assert(job->shelved && !job_has_active_launch(job));
    job_lines_leave(core, job);
    if (job->spec->own_group && group_has_room(job->group))
        group_evict(core, job->group, REASON);
}

static void follow_user(struct coordinator *core, struct job *job)
{
    job->shelved = user_is_revoked(user_of(core, &job->entry));
    if (job_array(job)) {
        RECORD(core, JOB_WITH_TIES_CHANGED, .subject = &job->entry);
    } else if (job_has_active_launch(job)) {
        if (job->shelved && job->progress.state == JOB_PENDING)
            job_stop(core, job, STOP_DISPLACED, EXIT_LOST, REASON);
    } else {
        (job->shelved ? job_put_on_shelf : job_lines_place)(core, job);
        RECORD(core, GROUP_LEASING_CHANGED, .subject = &job->group->entry);
    }
}

void jobs_follow_users(struct coordinator *core)
{
    const struct catalog *catalogs[] = {&core->jobs.catalog, &core->jobs.bare_leases};
    for (size_t i = 0; i < COUNT_OF(catalogs); i++)
        EACH_IN_CHAIN (job, catalogs[i]->live, struct job, entry.in_catalog)
            if (job->shelved != user_is_revoked(user_of(core, &job->entry)))
                follow_user(core, job);
}
