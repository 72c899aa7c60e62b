/* What agents are told in order to lease and start a round's ranks. */
#include "coordinator/core/jobs/commands.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/jobs/leases.h"
#include "coordinator/core/state/state.h"
#include "protocol/checks.h"

struct round_key round_key(const struct round *round)
{
    return (struct round_key){round->job->entry.id, round->job->progress.rounds};
}

void round_send_lease(struct coordinator *core, const struct round *round, uint32_t rank,
                      const struct hold *hold)
{
    const struct job *job = round->job;
    struct lease_command lease = {
        .key = round_key(round),
        .rank = rank,
        .attempt = job->progress.attempt,
        .bundle = hold->terms->key,
        .resources = *lease_resources(job->spec, hold),
        .picks = round->record->ranks.items[rank].picks,
        .wants_port = rank == 0 && job->spec->launch.command.count > 0,
    };
    session_command(core, hold->node, &(struct command){COMMAND_LEASE, .lease = lease});
}

/* Unless its driver is recent, CUDA shows a process only the first MIG slice of its list. */
static bool can_share_view(struct coordinator *core, const struct job_spec *spec,
                           const struct rank_record *rank)
{
    const struct hold *hold = hold_find(core, &rank->bundle);
    if (!hold)
        return true;
    const struct resource_list *resources = lease_resources(spec, hold);
    if (resources_get(resources, RESOURCE_GPU) != AMOUNT_ONE)
        return false;
    struct device_set_list devices =
        picked_devices(&hold->node->spec->devices, resources, &rank->picks, &core->work->scratch);
    const struct device_set *gpus = devices_find(&devices, RESOURCE_GPU);
    return !gpus || !text_starts_with(gpus->ids.items[0], "MIG-");
}

static enum gpu_visibility settle_visibility(struct coordinator *core, const struct round *round)
{
    const struct job_spec *spec = round->job->spec;
    if (spec->launch.gpu_visibility != GPU_VISIBILITY_DEFAULT)
        return spec->launch.gpu_visibility;
    EACH (rank, round->record->ranks)
        if (!can_share_view(core, spec, rank))
            return GPU_VISIBILITY_OWN;
    return GPU_VISIBILITY_PEERS;
}

/* Whether every attempt must have one rank a node, so that a program can be written for that. */
static bool has_one_rank_a_node(const struct job *job)
{
    const struct job_spec *spec = job->spec;
    if (spec->own_group && spec->own_group->strategy == STRATEGY_STRICT_SPREAD)
        return bundle_runs_count(&spec->own_group->bundles) == spec->ranks;
    return spec->ranks == 1 || (spec->whole_bundles && job->group &&
                                job->group->spec->strategy == STRATEGY_STRICT_SPREAD);
}

static const struct node *site_node(const struct coordinator *core, const struct round *round,
                                    uint32_t site)
{
    return node_find(core, round->record->sites.items[site].node);
}

static const struct node *first_remote_node(const struct coordinator *core,
                                            const struct round *round)
{
    for (uint32_t i = 0; i < round->record->sites.count; i++) {
        const struct node *node = site_node(core, round, i);
        if (node && !node->spec->local)
            return node;
    }
    return NULL;
}

/* A node on the head's machine knows only its loopback address; others know where they dialled. */
static const char *address_seen_from(const struct node *node, const struct node *remote)
{
    return node->spec->beside_head && remote ? remote->head_address : node->address;
}

void round_send_start(struct coordinator *core, const struct round *round, const struct site *only)
{
    const struct job_spec *spec = round->job->spec;
    const struct node *master = site_node(core, round, 0);
    if (!spec->launch.command.count)
        return;
    const struct node *remote = first_remote_node(core, round);
    struct start_command start = {.key = round_key(round),
                                  .launch = spec->launch,
                                  .world_size = spec->ranks,
                                  .node_count = round->record->sites.count,
                                  .master_port = round->record->port,
                                  .restarts = round->job->progress.restarts,
                                  .max_restarts = spec->max_restarts,
                                  .one_rank_a_node = has_one_rank_a_node(round->job)};
    start.sees_bundle = !spec->whole_bundles && !spec->resources.count &&
                        spec->launch.gpu_visibility == GPU_VISIBILITY_DEFAULT;
    start.launch.gpu_visibility = settle_visibility(core, round);
    for (; start.node_rank < start.node_count; start.node_rank++) {
        const struct site *site = &round->sites[start.node_rank];
        if (!site->node || (only && site != only))
            continue;
        start.node_address = address_seen_from(site->node, remote);
        if (master)
            start.master_address =
                address_seen_from(master, site->node->spec->local ? remote : site->node);
        session_command(core, site->node, &(struct command){COMMAND_START, .start = start});
    }
}
