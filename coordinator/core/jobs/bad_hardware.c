/* A displacement outweighs a failure, so it does not matter which of them is heard of first. */
#include "coordinator/core/jobs/bad_hardware.h"
#include "coordinator/core/cluster/drains.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/jobs/launches.h"
#include "coordinator/core/jobs/leases.h"
#include "coordinator/core/state/state.h"

static bool has_gpu(const struct coordinator *core, const struct node *node,
                    const struct resource_list *resources, const struct index_list *picks,
                    const char *id)
{
    struct device_set_list devices =
        picked_devices(&node->spec->devices, resources, picks, &core->work->scratch);
    const struct device_set *gpus = devices_find(&devices, RESOURCE_GPU);
    return gpus && texts_hold(&gpus->ids, id);
}

/* A rank that reserves nothing sees all of its bundle's GPUs. */
static bool uses_gpu(const struct coordinator *core, const struct job *job,
                     const struct allocation *allocation, const char *id)
{
    const struct resource_list *resources = lease_resources(job->spec, allocation);
    EACH (rank, job->launch->record->ranks)
        if (rank->state != RANK_SUCCEEDED &&
            memcmp(&rank->bundle, &allocation->terms->key, sizeof(rank->bundle)) == 0 &&
            (!resources->count || has_gpu(core, allocation->node, resources, &rank->picks, id)))
            return true;
    return false;
}

/* Other jobs in the bundle may finish first, as after any drain. */
static void leave_bundle(struct coordinator *core, struct allocation *allocation,
                         const struct drain *drain)
{
    const char *reason = SCRATCH_TEXT(core, "GPU %s of node %s failed: %.600s", drain->device,
                                      allocation->node->entry.name, drain->reason);
    struct group *group = allocation->group;
    bool has_bystander = false;
    EACH_IN_CHAIN (job, group->jobs, struct job, of_group) {
        if (!job_has_active_launch(job))
            continue;
        if (uses_gpu(core, job, allocation, drain->device))
            job_stop(core, job, STOP_DISPLACED, EXIT_LOST, reason);
        has_bystander |=
            job->progress.cause == STOP_NONE && launch_uses(job->launch, &allocation->terms->key);
    }
    if (!has_bystander)
        group_lose_allocation(core, allocation, STOP_DISPLACED, reason);
}

static void leave_gpu(struct coordinator *core, struct node *node, const struct drain *drain)
{
    EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node) {
        const struct prepare_command *terms = allocation->terms;
        /* One that is moving away is about to go, and one that is just arriving is next. */
        if (allocation->group && !allocation->group->bundles.items[terms->key.index].next &&
            has_gpu(core, node, &terms->resources, &terms->picks, drain->device))
            leave_bundle(core, allocation, drain);
    }
}

void jobs_leave_faulty_gpus(struct coordinator *core, struct node *node)
{
    struct drain_list drains = drains_of(core, node);
    EACH (drain, drains)
        if (drain->source == DRAIN_BY_GPU && entry_is_live(&node->entry))
            leave_gpu(core, node, drain);
}

void jobs_leave_all_faulty_gpus(struct coordinator *core)
{
    for (const struct drains *drains = core->drains; drains; drains = drains->hh.next) {
        struct entry *node = catalog_find_live_name(&core->nodes.catalog, drains->record->node);
        if (node)
            jobs_leave_faulty_gpus(core, AS_NODE(node));
    }
}
