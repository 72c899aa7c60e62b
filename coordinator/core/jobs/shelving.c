/* Whether a job is shelved follows from its user's record, and so is not stored. */
#include "coordinator/core/jobs/shelving.h"
#include "coordinator/core/jobs/jobs.h"

static void follow_user(struct coordinator *core, struct job *job)
{
    job->shelved = user_is_revoked(user_of(core, &job->entry));
    if (job_array(job)) {
        RECORD(core, JOB_WITH_TIES_CHANGED, .subject = &job->entry);
    } else if (job_has_active_launch(job)) {
        if (job->shelved && job->progress.state == JOB_PENDING)
            job_stop(core, job, STOP_DISPLACED, EXIT_LOST, SHELVED_REASON);
    } else {
        job_resume_waiting(core, job);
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
