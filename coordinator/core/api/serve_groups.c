/* Operations on groups. */
#include "coordinator/core/api/handlers.h"
#include "coordinator/core/api/waits.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/groups/resize.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/report/views.h"
#include "protocol/checks.h"

bool serve_group_create(struct serving *call)
{
    struct coordinator *core = call->core;
    const struct create_group *create = &call->operation->group_create;
    if (!catalog_find(&core->groups.catalog, create->id) &&
        !call_recall_named(call, create->id, (struct id){{0}}, NULL))
        return false;
    if (catalog_find(&core->groups.catalog, create->id))
        return true;
    struct group_spec spec = create->spec;
    if (!call_check_new_id(call, create->id) || !group_spec_check(&spec, call->error) ||
        !access_claim_group(&call->identity, &spec, call->error) ||
        !group_check_new(core, &spec, call->error))
        return false;
    struct group *group = group_create(core, create->id, &spec);
    if (!create->spec.detached)
        owner_adopt(call->caller.peer->owner, &group->entry);
    return true;
}

bool serve_group_list(struct serving *call)
{
    return call_list(call, &call->core->groups.catalog, &call->operation->group_list);
}

/*
 * A job's name or id stands for its group, unless a group that has not ended has that name. A call
 * has only one search of the history, so libgangway looks for other jobs itself.
 */
static struct group *resolve_group(struct serving *call, const struct by_reference *by)
{
    const struct catalog *groups = &call->core->groups.catalog;
    const struct catalog *jobs = &call->core->jobs.catalog;
    struct id id;
    const struct entry *named = catalog_find_name(groups, by->reference);
    const struct entry *job = id_parse(by->reference, &id) ? catalog_find(jobs, id)
                                                           : catalog_find_name(jobs, by->reference);
    if (!job || (named && (entry_is_live(named) || !entry_is_live(job))))
        return AS_GROUP(call_resolve(call, groups, by->reference));
    id = job_group_id(AS_JOB(job));
    if (id_is_set(id))
        return AS_GROUP(call_get(call, groups, id));
    error_set(call->error, ERROR_NOT_FOUND,
              "array %s has no group, since each of its jobs has its own: name one, as in %s.%u",
              entry_title(job).text, entry_title(job).text,
              AS_JOB(job)->spec->array->ranges.items[0]);
    return NULL;
}

static struct group *get_group(struct serving *call, struct id id)
{
    return AS_GROUP(call_get(call, &call->core->groups.catalog, id));
}

bool serve_group_show(struct serving *call)
{
    struct group *group = resolve_group(call, &call->operation->group_show);
    if (group)
        call->payload = (struct payload){PAYLOAD_GROUP, .group = view_group(call->core, group)};
    return group;
}

bool serve_group_explain(struct serving *call)
{
    struct group *group = resolve_group(call, &call->operation->group_explain);
    if (group)
        call->payload = (struct payload){PAYLOAD_EXPLANATION,
                                         .explanation = view_explanation(call->core, group)};
    return group;
}

bool serve_group_wait(struct serving *call)
{
    const struct wait_group *terms = &call->operation->group_wait;
    if (terms->remove_on_timeout)
        call->rule = RULE_OWNER;
    struct group *group = get_group(call, terms->id);
    call->deferred = group && duration_check(terms->timeout_ms.value, "timeout", call->error);
    if (call->deferred)
        wait_for_group(call->core, call->caller, &group->entry, terms);
    return call->deferred;
}

bool serve_group_resize(struct serving *call)
{
    const struct resize_group *resize = &call->operation->group_resize;
    struct group *group = get_group(call, resize->id);
    if (!group)
        return false;
    bool repeat =
        id_is_set(resize->change) && id_equal(resize->change, group->progress.last_resize);
    if (!repeat && !(call_is_recent(call, group->progress.resized_revision) &&
                     (!resize->add.count ||
                      access_check_priority(&call->identity, group->spec->priority, call->error)) &&
                     (!resize->add.count || call_has_room(call)) &&
                     group_resize(call->core, group, resize, call->error)))
        return false;
    call->payload = (struct payload){PAYLOAD_RESIZED, .resized = {group->progress.first_added}};
    return true;
}

bool serve_group_remove(struct serving *call)
{
    struct group *group = get_group(call, call->operation->group_remove.id);
    if (group)
        jobs_remove_group(call->core, group, NULL);
    return group;
}
