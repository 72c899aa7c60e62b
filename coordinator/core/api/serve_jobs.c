/* Operations on jobs and arrays. */
#include "coordinator/core/api/handlers.h"
#include "coordinator/core/api/waits.h"
#include "coordinator/core/groups/teams.h"
#include "coordinator/core/jobs/arrays.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/jobs/reruns.h"
#include "coordinator/core/jobs/retention.h"
#include "coordinator/core/jobs/submissions.h"
#include "coordinator/core/jobs/updates.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/report/ties.h"
#include "coordinator/core/report/views.h"
#include "coordinator/core/schedule/dated_earmarks.h"
#include "protocol/checks.h"

static bool claim_job(struct serving *call, struct job_spec *spec)
{
    struct entry *group = catalog_find(&call->core->groups.catalog, spec->group);
    return (!group || call_guard(call, group)) &&
           access_claim_job(&call->identity, spec, &call->core->work->scratch, call->error);
}

bool serve_job_submit(struct serving *call)
{
    struct submit_job claimed = call->operation->job_submit;
    const struct submit_job *submit = &claimed;
    bool is_new = submit->spec.own_group && call->identity.admin;
    struct id group = is_new ? (struct id){{0}} : submit->spec.group;
    if (!job_find(call->core, submit->id) &&
        !call_recall_named(call, submit->id, group, submit->spec.after))
        return false;
    return job_find(call->core, submit->id) ||
           (call_check_new_id(call, submit->id) && claim_job(call, &claimed.spec) &&
            job_submit(call->core, call->caller.peer->owner, submit, call->error));
}

bool serve_job_list(struct serving *call)
{
    return call_list(call, &call->core->jobs.catalog, &call->operation->job_list);
}

/* After call_get_job has found none: the array in which that id is a member's that was never made.
 */
static struct job *get_unmade(struct serving *call, struct id id)
{
    if (call->held || call->error->code != ERROR_NOT_FOUND)
        return NULL;
    struct job *array = array_of_unmade(call->core, id);
    return array && call_guard(call, &array->entry) ? array : NULL;
}

static bool show_unmade(struct serving *call, struct id id)
{
    const struct job *array = get_unmade(call, id);
    if (array)
        call->payload = (struct payload){PAYLOAD_JOB, .job = view_unmade(call->core, array, id)};
    return array;
}

/* A member that was never made is not found, and `*id` is then its id. */
static struct job *resolve_job(struct serving *call, const struct by_reference *by, struct id *id)
{
    const struct catalog *catalog = &call->core->jobs.catalog;
    bool is_id = id_parse(by->reference, id);
    if (is_id && (job_find(call->core, *id) || id_is_a_members(*id)))
        return call_get_job(call, *id);
    *id = (struct id){{0}};
    return AS_JOB(call_resolve(call, catalog, by->reference));
}

/* A member that still waits for its turn is made. */
static struct job *get_or_make_job(struct serving *call, struct id id)
{
    return call_get_job(call, id)
               ?: get_unmade(call, id) ? array_make_early(call->core, id, call->error)
                                       : NULL;
}

bool serve_job_show(struct serving *call)
{
    struct id id;
    struct job *job = resolve_job(call, &call->operation->job_show, &id);
    if (job)
        call->payload = (struct payload){PAYLOAD_JOB, .job = view_job(call->core, job)};
    return job || show_unmade(call, id);
}

bool serve_job_explain(struct serving *call)
{
    struct id id;
    struct job *job = resolve_job(call, &call->operation->job_explain, &id);
    if (!job && !show_unmade(call, id))
        return false;
    const struct job_view *unmade = &call->payload.job;
    struct job_explanation explanation =
        job ? view_job_explanation(call->core, job)
            : (struct job_explanation){
                  .id = id, .name = unmade->name, .state = unmade->state, .reason = unmade->reason};
    call->payload = (struct payload){PAYLOAD_JOB_EXPLANATION, .job_explanation = explanation};
    return true;
}

/* Not even an administrator may, for a user's command would run with the administrator's rights. */
static bool may_rerun(struct serving *call, const struct job *job)
{
    const struct user *user = user_of(call->core, &job->entry);
    return !user || user == call->identity.user ||
           fail(call->error, ERROR_REFUSED, "job %s belongs to %s, and a rerun would run as you",
                entry_title(&job->entry).text, user->record->name);
}

bool serve_job_rerun(struct serving *call)
{
    struct coordinator *core = call->core;
    const struct rerun_job *rerun = &call->operation->job_rerun;
    struct by_id named[] = {{rerun->id}, {rerun->original}, {rerun->own_group}};
    if (!job_find(core, rerun->id) && core->counters.filed_revision &&
        !call_recall_ids(call, (struct by_id_list){named, COUNT_OF(named)}))
        return false;
    if (job_find(core, rerun->id))
        return true;
    const struct job *original =
        call_check_new_id(call, rerun->id) ? call_get_job(call, rerun->original) : NULL;
    struct submit_job submit;
    return original && may_rerun(call, original) &&
           rerun_prepare(core, original, rerun, &core->work->scratch, &submit, call->error) &&
           claim_job(call, &submit.spec) &&
           job_submit(core, call->caller.peer->owner, &submit, call->error);
}

/* Anybody may lower their job's priority, even from one that an administrator gave it. */
static bool may_have_priority(struct serving *call, const struct job *job,
                              struct maybe_int priority)
{
    const struct group_spec *group = job->spec->own_group;
    return !priority.set || !group || priority.value <= group->priority ||
           access_check_priority(&call->identity, priority.value, call->error);
}

bool serve_job_update(struct serving *call)
{
    const struct update_job *update = &call->operation->job_update;
    struct job *job = get_or_make_job(call, update->id);
    if (!job)
        return false;
    if (!call_is_recent(call, call->core->counters.updated_revision))
        return job_update_is_done(job, update);
    struct maybe_int limit_ms = update->time_limit_ms;
    return may_have_priority(call, job, update->priority) &&
           (call->identity.admin || !limit_ms.set ||
            team_bound_time_limit(call->core, call->identity.user, &limit_ms, call->error)) &&
           dated_earmark_allows(call->core, job, update, call->error) &&
           job_update(call->core, job, update, call->error);
}

bool serve_job_wait(struct serving *call)
{
    const struct wait_job *terms = &call->operation->job_wait;
    if (!duration_check(terms->timeout_ms.value, "timeout", call->error))
        return false;
    struct job *job = get_or_make_job(call, terms->id);
    if (!job)
        return show_unmade(call, terms->id);
    call->deferred = true;
    wait_for_job(call->core, call->caller, &job->entry, terms);
    return true;
}

bool serve_job_cancel(struct serving *call)
{
    struct id id = call->operation->job_cancel.id;
    struct job *job = call_get_job(call, id);
    struct job *array = job ? NULL : get_unmade(call, id);
    if (job)
        job_stop(call->core, job, STOP_CANCELLED, EXIT_LOST, "it was cancelled");
    else if (array)
        array_cancel(call->core, array,
                     &(struct index_list){(uint32_t[]){member_index(id), member_index(id)}, 2});
    return job || array;
}

/* One that is not in memory has ended. */
bool serve_jobs_cancel(struct serving *call)
{
    const struct by_id_list *ids = &call->operation->jobs_cancel.jobs;
    EACH (each, *ids) {
        struct job *job = job_find(call->core, each->id);
        if (job && !call_guard(call, &job->entry))
            return false;
    }
    EACH (each, *ids) {
        struct job *job = job_find(call->core, each->id);
        if (job)
            job_stop(call->core, job, STOP_CANCELLED, EXIT_LOST, "it was cancelled");
    }
    return true;
}

bool serve_array_cancel(struct serving *call)
{
    const struct array_part *part = &call->operation->array_cancel;
    struct job *job = call_get_job(call, part->id);
    if (!job)
        return false;
    if (!job_array(job))
        return fail(call->error, ERROR_REFUSED, "job %s is not an array", job_title(job).text);
    if (!ranges_are_sound(&part->ranges))
        return fail(call->error, ERROR_INVALID, "the indices are not rising ranges");
    bool has_any = false;
    EACH_RANGE (range, part->ranges) {
        const struct index_list *all = &job->spec->array->ranges;
        uint32_t place = ranges_seek(all, range[0]);
        has_any |= place < all->count && all->items[place] <= range[1];
    }
    if (has_any)
        array_cancel(call->core, job, &part->ranges);
    return has_any || fail(call->error, ERROR_NOT_FOUND, "array %s has none of those indices",
                           job_title(job).text);
}

bool serve_job_detach(struct serving *call)
{
    struct id id = call->operation->job_detach.id;
    struct job *job = call_get_job(call, id) ?: get_unmade(call, id);
    if (job)
        array_detach(call->core, job);
    return job;
}

bool serve_job_forget(struct serving *call)
{
    struct job *job = call_get_job(call, call->operation->job_forget.id);
    if (job)
        retention_forget_members(call->core, job);
    return job ? job_forget(call->core, job, call->error)
               : !call->held && call->repeated && call->error->code == ERROR_NOT_FOUND;
}
