/*
 * A job with dependencies is held until the last is met, and cancelled when one never can be.
 *
 * What follows from a job's end is stored in one transaction with that end. So after a restart a
 * held job waits for just those that are still live, and the others need not be in memory.
 */
#include "coordinator/core/jobs/dependencies.h"
#include "coordinator/core/jobs/arrays.h"
#include "coordinator/core/jobs/jobs.h"

static bool are_known(const struct coordinator *core, const struct by_id_list *targets,
                      uint32_t *unmade, struct error *error)
{
    EACH (target, *targets) {
        if (array_of_unmade(core, target->id))
            ++*unmade;
        else if (!catalog_get(&core->jobs.catalog, target->id, error))
            return false;
    }
    return true;
}

bool dependencies_check(const struct coordinator *core, const struct job_spec *spec,
                        struct error *error)
{
    uint32_t unmade = 0;
    return !spec->after || (are_known(core, &spec->after->succeeded, &unmade, error) &&
                            are_known(core, &spec->after->ended, &unmade, error) &&
                            (!unmade || arrays_check_room(core, 1 + unmade, error)));
}

static void give_up(struct coordinator *core, struct job *job, const char *target,
                    enum job_state state)
{
    job_stop(core, job, STOP_CANCELLED, EXIT_LOST,
             SCRATCH_TEXT(core, "it was to start after job %s had succeeded, and that %s", target,
                          state == JOB_FAILED ? "FAILED" : "was CANCELLED"));
}

static void await(struct job *job, struct job *target, bool needs_success)
{
    struct job_ties *ties = job->ties;
    struct dependency *dependency = &ties->dependencies.items[ties->dependencies.count++];
    *dependency = (struct dependency){job, target, .needs_success = needs_success};
    chain_append(&job_ties(target)->dependents, &dependency->of_target);
    ties->unmet++;
}

/* For a job that is new, `judges` those that have ended already. */
static void await_each(struct coordinator *core, struct job *job, struct by_id_list targets,
                       bool needs_success, bool judges)
{
    EACH (wanted, targets) {
        struct job *target = job_find(core, wanted->id);
        if (!target && judges)
            target = array_make_early(core, wanted->id, NULL);
        if (target && entry_is_live(&target->entry))
            await(job, target, needs_success);
        else if (judges && needs_success && !target)
            give_up(core, job, id_short_text(wanted->id).text, JOB_CANCELLED);
        else if (judges && needs_success && target->progress.state != JOB_SUCCEEDED)
            give_up(core, job, job_title(target).text, target->progress.state);
    }
}

static void release_if_free(struct coordinator *core, struct job *job)
{
    if (!job->ties->unmet && job->progress.cause == STOP_NONE)
        job_release(core, job);
}

static void attach(struct coordinator *core, struct job *job, bool is_new)
{
    /* A copy, since a job that is given up gets another spec. */
    struct dependencies *after = schema_must_clone(&dependencies_schema, job->spec->after);
    job_ties(job)->dependencies.items =
        must_allocate(after->succeeded.count + after->ended.count, sizeof(struct dependency));
    await_each(core, job, after->succeeded, true, is_new);
    await_each(core, job, after->ended, false, is_new);
    free(after);
    release_if_free(core, job);
}

void dependencies_attach(struct coordinator *core, struct job *job)
{
    attach(core, job, true);
}

void dependencies_begin(struct coordinator *core)
{
    EACH_IN_CHAIN (job, core->jobs.catalog.live, struct job, entry.in_catalog)
        if (job->progress.held && job->spec->after)
            attach(core, job, false);
}

static void detach(struct dependency *dependency)
{
    chain_remove(&dependency->target->ties->dependents, &dependency->of_target);
    dependency->target = NULL;
    dependency->dependent->ties->unmet--;
}

void dependencies_job_ended(struct coordinator *core, struct job *job)
{
    EACH (dependency, job->ties->dependencies)
        if (dependency->target)
            detach(dependency);
    EACH_IN_CHAIN (dependency, job->ties->dependents, struct dependency, of_target) {
        detach(dependency);
        if (dependency->needs_success && job->progress.state != JOB_SUCCEEDED)
            give_up(core, dependency->dependent, job_title(job).text, job->progress.state);
        else
            release_if_free(core, dependency->dependent);
    }
}
