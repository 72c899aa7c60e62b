/* A job's priority is that of its own group, which keeps its serial and so its place among equals.
 */
#include "coordinator/core/jobs/updates.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/jobs/limits.h"
#include "protocol/checks.h"

bool job_update_is_done(const struct job *job, const struct update_job *update)
{
    const struct job_spec *spec = job->spec;
    return (!update->priority.set ||
            (spec->own_group && spec->own_group->priority == update->priority.value)) &&
           (!update->time_limit_ms.set ||
            (spec->time_limit_ms.set && spec->time_limit_ms.value == update->time_limit_ms.value));
}

static void set_priority(struct coordinator *core, struct group *group, int64_t priority)
{
    struct group_spec spec = *group->spec;
    spec.priority = priority;
    group_touch(core, group);
    group_set_spec(core, group, &spec);
    journal_change(core, &group->entry.stored);
    RECORD(core, GROUP_MAY_HAVE_PASSED, .subject = &group->entry);
}

bool job_update(struct coordinator *core, struct job *job, const struct update_job *update,
                struct error *error)
{
    struct entry_title title = entry_title(&job->entry);
    if (!job_update_check(update, error))
        return false;
    if (!entry_is_live(&job->entry) || job->progress.cause >= STOP_FAILED)
        return fail(error, ERROR_REFUSED, "job %s %s, so it cannot be changed", title.text,
                    entry_is_live(&job->entry) ? "is ending" : "has ended");
    if (update->priority.set && !job->spec->own_group)
        return fail(error, ERROR_REFUSED,
                    "job %s has no priority of its own: it runs in a group that was not made for "
                    "it, where jobs start in the order they came",
                    title.text);

    struct job_spec spec = *job->spec;
    struct group_spec own_group;
    if (update->time_limit_ms.set)
        spec.time_limit_ms = update->time_limit_ms;
    bool moves_limit = spec.time_limit_ms.value != job->spec->time_limit_ms.value &&
                       job->progress.state == JOB_RUNNING;
    /* Its ranks are winding up, and would get no second signal. */
    if (moves_limit && job->launch && job->launch->warned)
        return fail(
            error, ERROR_REFUSED,
            "job %s has had the signal that its time is nearly up, so this attempt's limit stands",
            title.text);
    if (!job_spec_check(&spec, error))
        return false;
    if (update->priority.set) {
        own_group = *spec.own_group;
        own_group.priority = update->priority.value;
        spec.own_group = &own_group;
        if (job->group && job->group->spec->priority != own_group.priority)
            set_priority(core, job->group, own_group.priority);
    }
    job_change_spec(core, job, &spec);
    if (moves_limit)
        job_set_limit(core, job);
    /* Its end decides where it may backfill, and when others start. */
    if (update->time_limit_ms.set && job->spec->own_group && job->group) {
        group_touch(core, job->group);
        RECORD(core, GROUP_MAY_HAVE_PASSED, .subject = &job->group->entry);
    }
    if (job_array(job))
        EACH_IN_CHAIN (ties, job_array(job)->members, struct job_ties, of_array)
            job_update(core, ties->job, update, &(struct error){0});
    core->counters.updated_revision = journal_next_revision(core);
    return true;
}
