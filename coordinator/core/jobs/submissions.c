/* A submission that is refused changes nothing. */
#include "coordinator/core/jobs/submissions.h"
#include "coordinator/core/groups/teams.h"
#include "coordinator/core/jobs/dependencies.h"
#include "coordinator/core/jobs/jobs.h"
#include "protocol/checks.h"

bool job_submit(struct coordinator *core, struct owner *owner, const struct submit_job *submit,
                struct error *error)
{
    const struct job_spec *spec = &submit->spec;
    if (spec_is_member(spec) || (spec->own_group && id_is_a_members(spec->group)))
        return fail(error, ERROR_INVALID, "only an array makes its jobs, and their groups");
    if (!job_spec_check(spec, error) || !job_ties_check(submit->id, spec, error) ||
        !dependencies_check(core, spec, error))
        return false;
    struct job_spec bounded = *spec;
    const struct user *user = *spec->launch.account ? user_find(core, spec->user) : NULL;
    if (spec->launch.command.count &&
        !team_bound_time_limit(core, user, &bounded.time_limit_ms, error))
        return false;
    struct job *job = job_make(core, submit->id, bounded, spec->after, error);
    if (!job)
        return false;
    /* A terminal's program is of no use without the person at it. */
    job->progress.outlives_silence = submit->outlives_silence && !spec->launch.pty;
    if (!spec->detached)
        owner_adopt(owner, &job->entry);
    if (spec->after)
        dependencies_attach(core, job);
    journal_submitted(core);
    return true;
}
