/* Questions about jobs that any layer may ask. */
#include "coordinator/core/state/jobs.h"
#include "coordinator/core/state/state.h"

struct job *job_find(const struct coordinator *core, struct id id)
{
    struct entry *entry = catalog_find(&core->jobs.catalog, id);
    return AS_JOB(entry ? entry : catalog_find(&core->jobs.bare_leases, id));
}

/* What a rank took, or NULL if that was a whole bundle of a group that has left memory. */
static const struct resource_list *rank_resources(const struct coordinator *core,
                                                  const struct job *job,
                                                  const struct rank_record *rank)
{
    if (!job->spec->whole_bundles)
        return &job->spec->resources;
    const struct group *group = AS_GROUP(catalog_find(&core->groups.catalog, job->spec->group));
    if (!group || rank->bundle.index >= group->bundles.count)
        return NULL;
    return &bundle_run(group, &group->bundles.items[rank->bundle.index])->resources;
}

struct device_set_list rank_devices(const struct coordinator *core, const struct job *job,
                                    const struct rank_record *rank)
{
    const struct node *node = node_find(core, job->launch->record->sites.items[rank->site].node);
    const struct resource_list *resources = rank_resources(core, job, rank);
    if (rank->devices.count || !node || !resources)
        return rank->devices;
    return picked_devices(&node->spec->devices, resources, &rank->picks, &core->work->scratch);
}

struct id job_group_id(const struct job *job)
{
    return spec_is_array(job->spec) && job->spec->own_group ? (struct id){{0}} : job->spec->group;
}

bool job_has_active_launch(const struct job *job)
{
    return job->launch && !job->launch->record->over;
}

bool job_has_started(const struct job *job, int64_t attempt)
{
    const struct attempt_view_list *attempts = &job->history->attempts;
    return attempts->count && attempts->items[attempts->count - 1].attempt >= attempt;
}
