/* All of it comes from the job's spec, but for what a group that it was run in decides. */
#include "coordinator/core/report/requests.h"
#include "coordinator/core/jobs/limits.h"
#include "protocol/checks.h"

const char *view_selectors(const struct coordinator *core, const struct selector_list *selectors)
{
    if (!selectors->count)
        return NULL;
    struct sentence text = {0};
    selectors_describe(selectors, &text);
    return SCRATCH_TEXT(core, "%s", text.text);
}

static struct policy_view *view_policy(const struct coordinator *core, const struct job_spec *spec)
{
    const struct group_spec *group = spec->own_group;
    int64_t bundles = (int64_t)bundle_runs_count(&group->bundles);
    bool spread = group->strategy == STRATEGY_STRICT_SPREAD && bundles;
    struct policy_view *view = ARENA_NEW(&core->work->scratch, struct policy_view, 1);
    *view = (struct policy_view){.strategy = group->strategy,
                                 .ranks_per_node = {spread, spread ? spec->ranks / bundles : 0},
                                 .selector = view_selectors(core, &group->selectors),
                                 .same = group->same,
                                 .preemptible = group->preemptible,
                                 .on_loss = group->on_loss};
    return view;
}

/* Until a job of whole bundles has been given some, it is taken to get its first choices. */
static int64_t gpus_of_bundles(const struct job *job, const struct group *group)
{
    const struct index_list *choices = &job->spec->bundle_indices;
    int64_t gpus = 0;
    for (uint32_t rank = 0; rank < job->spec->ranks; rank++) {
        uint32_t index = job->launch ? job->launch->record->ranks.items[rank].bundle.index
                         : rank < choices->count ? choices->items[rank]
                                                 : rank;
        if (index < group->bundles.count)
            gpus += resources_get(&bundle_run(group, &group->bundles.items[index])->resources,
                                  RESOURCE_GPU);
    }
    return gpus;
}

/* Once its group has left memory, they are counted from the devices that its ranks had. */
static double gpus_of(const struct job *job, const struct group *group)
{
    if (!job->spec->whole_bundles)
        return amount_to_number(RESOURCE_GPU, resources_get(&job->spec->resources, RESOURCE_GPU) *
                                                  job->spec->ranks);
    if (group)
        return amount_to_number(RESOURCE_GPU, gpus_of_bundles(job, group));
    uint32_t count = 0;
    for (uint32_t rank = 0; job->launch && rank < job->spec->ranks; rank++) {
        const struct device_set *gpus =
            devices_find(&job->launch->record->ranks.items[rank].devices, RESOURCE_GPU);
        count += gpus ? gpus->ids.count : 0;
    }
    return count;
}

static void view_roles(const struct coordinator *core, const struct job_spec *spec,
                       struct job_view *view)
{
    view->roles.items = ARENA_NEW(&core->work->scratch, struct role_view, spec->roles.count);
    uint32_t first = 0;
    int64_t gpus = 0;
    EACH (role, spec->roles) {
        const struct bundle_run *run = &spec->own_group->bundles.items[view->roles.count];
        view->roles.items[view->roles.count++] =
            (struct role_view){role->name,
                               first,
                               role->ranks,
                               run->resources,
                               view_selectors(core, &run->selectors),
                               role->service,
                               role->command};
        first += role->ranks;
        gpus += role->ranks * resources_get(&run->resources, RESOURCE_GPU);
    }
    view->gpus = amount_to_number(RESOURCE_GPU, gpus);
}

static struct maybe_int unless_zero(int64_t value)
{
    return (struct maybe_int){value != 0, value};
}

void view_request(const struct coordinator *core, const struct job *job, struct job_view *view)
{
    const struct job_spec *spec = job->spec;
    const struct group *group =
        job->group ?: AS_GROUP(catalog_find(&core->groups.catalog, spec->group));
    view->priority = spec->own_group ? spec->own_group->priority
                     : group         ? group->spec->priority
                                     : 0;
    view->policy = spec->own_group ? view_policy(core, spec) : NULL;
    view->resources = spec->resources;
    if (spec->own_group && spec->roles.count)
        view_roles(core, spec, view);
    else
        view->gpus = gpus_of(job, group);
    view->whole_bundles = spec->whole_bundles;
    view->per_bundle = spec->per_bundle;
    view->bundle_indices = spec->bundle_indices;
    view->memory_limit = unless_zero(spec->launch.memory_limit);
    view->timeout_ms = spec->timeout_ms;
    view->deadline = unless_zero(job_deadline(core, job) / 1000);
    view->time_limit_ms = spec->time_limit_ms;
    view->signal = unless_zero(spec->warning_signal);
    view->signal_before_ms = unless_zero(spec->warning_ms);
    view->requeue = spec->requeue;
    view->hang_timeout_ms = unless_zero(spec->hang_timeout_ms);
    view->no_restart_on = spec->no_restart_on;
    view->grace_ms = spec->launch.grace_ms;
    view->fence_after_ms = unless_zero(spec->launch.fence_after_ms);
    view->cwd = spec->launch.directory;
    view->output = spec->launch.output;
    view->gpu_visibility = spec->launch.gpu_visibility;
    view->pty = spec->launch.pty;
}
