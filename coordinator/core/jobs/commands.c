/* What agents are told in order to lease and start a launch's ranks. */
#include "coordinator/core/jobs/commands.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/jobs/leases.h"
#include "coordinator/core/jobs/member_launch.h"
#include "coordinator/core/state/state.h"
#include "protocol/checks.h"
#include "protocol/roles.h"

struct round_key round_key(const struct job_launch *launch)
{
    return (struct round_key){launch->job->entry.id, launch->job->progress.rounds};
}

void launch_send_lease(struct coordinator *core, const struct job_launch *launch, uint32_t rank,
                       const struct allocation *allocation)
{
    const struct job *job = launch->job;
    struct lease_command lease = {
        .key = round_key(launch),
        .rank = rank,
        .attempt = job->progress.attempt,
        .bundle = allocation->terms->key,
        .resources = *lease_resources(job->spec, allocation),
        .picks = launch->record->ranks.items[rank].picks,
        .wants_port = rank_is_master(job->spec, rank) && job->spec->launch.command.count > 0,
    };
    session_command(core, allocation->node, &(struct command){COMMAND_LEASE, .lease = lease});
}

/* Unless its driver is recent, CUDA shows a process only the first MIG slice of its list. */
static bool can_share_view(struct coordinator *core, const struct job_spec *spec,
                           const struct rank_record *rank)
{
    const struct allocation *allocation = allocation_find(core, &rank->bundle);
    if (!allocation)
        return true;
    const struct resource_list *resources = lease_resources(spec, allocation);
    if (resources_get(resources, RESOURCE_GPU) != AMOUNT_ONE)
        return false;
    struct device_set_list devices = picked_devices(&allocation->node->spec->devices, resources,
                                                    &rank->picks, &core->work->scratch);
    const struct device_set *gpus = devices_find(&devices, RESOURCE_GPU);
    return !gpus || !text_starts_with(gpus->ids.items[0], "MIG-");
}

static enum gpu_visibility settle_visibility(struct coordinator *core,
                                             const struct job_launch *launch,
                                             struct rank_record_list ranks)
{
    const struct job_spec *spec = launch->job->spec;
    if (spec->launch.gpu_visibility != GPU_VISIBILITY_DEFAULT)
        return spec->launch.gpu_visibility;
    EACH (rank, ranks)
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
    return spec->ranks == 1 || ((spec->whole_bundles || spec->per_bundle) && job->group &&
                                job->group->spec->strategy == STRATEGY_STRICT_SPREAD);
}

static const struct node *site_node(const struct coordinator *core, const struct job_launch *launch,
                                    uint32_t site)
{
    return node_find(core, launch->record->sites.items[site].node);
}

static const struct node *first_remote_node(const struct coordinator *core,
                                            const struct job_launch *launch)
{
    for (uint32_t i = 0; i < launch->record->sites.count; i++) {
        const struct node *node = site_node(core, launch, i);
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

int64_t launch_deadline(const struct job_launch *launch)
{
    struct maybe_int limit_ms = launch->job->spec->time_limit_ms;
    return limit_ms.set ? MIN(launch->record->started_at + limit_ms.value, MAX_TIME_MS) : 0;
}

void launch_send_warning(struct coordinator *core, const struct launch_node *site)
{
    if (!site->node || !site->launch->warned)
        return;
    const struct job *job = site->launch->job;
    struct send_signal signal = {.job = job->entry.id,
                                 .attempt = job->progress.attempt,
                                 .id = job->entry.id,
                                 .signal = job->spec->warning_signal};
    session_command(core, site->node, &(struct command){COMMAND_SIGNAL, .signal = signal});
}

/* What the roles are told, and for each, every site's number among its own, from 1. */
struct role_sites {
    struct role_start_list starts;
    uint32_t **numbers;
};

static struct role_sites prepare_roles(struct coordinator *core, const struct job_launch *launch)
{
    const struct job_spec *spec = launch->job->spec;
    struct arena *arena = &core->work->scratch;
    struct role_sites roles = {{ARENA_NEW(arena, struct role_start, spec->roles.count), 0},
                               ARENA_NEW(arena, uint32_t *, spec->roles.count)};
    uint32_t first = 0;
    EACH (role, spec->roles) {
        assert(role->ranks && launch->record->ranks.items);
        struct rank_record_list ranks = {launch->record->ranks.items + first, role->ranks};
        uint32_t *numbers = ARENA_NEW(arena, uint32_t, launch->record->sites.count);
        uint32_t node_count = 0;
        EACH (rank, ranks)
            numbers[rank->site] = numbers[rank->site] ?: ++node_count;
        roles.numbers[roles.starts.count] = numbers;
        roles.starts.items[roles.starts.count++] = (struct role_start){
            .role = *role,
            .first_rank = first,
            .node_count = node_count,
            .master_port = ranks.items[0].port,
            .gpu_visibility = settle_visibility(core, launch, ranks),
            .one_rank_a_node = role->ranks == 1 || has_one_rank_a_node(launch->job)};
        first += role->ranks;
    }
    return roles;
}

/* Fills in what differs from site to site. */
static void address_roles(const struct coordinator *core, const struct job_launch *launch,
                          struct role_sites roles, uint32_t site, const struct node *viewer)
{
    for (uint32_t i = 0; i < roles.starts.count; i++) {
        struct role_start *start = &roles.starts.items[i];
        const struct node *master =
            site_node(core, launch, launch->record->ranks.items[start->first_rank].site);
        start->node_rank = MAX(roles.numbers[i][site], 1U) - 1;
        start->master_address = master ? address_seen_from(master, viewer) : NULL;
    }
}

/*
 * A node beside the head is reached wherever the head is. The last head may have been another
 * machine, so those addresses hold only once each of the launch's nodes has joined this one.
 */
static bool has_stale_addresses(const struct job_launch *launch)
{
    bool any_awaited = false;
    bool any_beside_head = false;
    for (uint32_t i = 0; i < launch->record->sites.count; i++) {
        const struct node *node = launch->sites[i].node;
        any_awaited |= node && node->awaited;
        any_beside_head |= node && node->spec->beside_head;
    }
    return any_awaited && any_beside_head;
}

void launch_send_start(struct coordinator *core, struct job_launch *launch,
                       const struct launch_node *only)
{
    const struct job_spec *spec = launch->job->spec;
    const struct node *master = site_node(core, launch, 0);
    if (!spec->launch.command.count)
        return;
    only = launch->start_is_held ? NULL : only;
    launch->start_is_held = has_stale_addresses(launch);
    if (launch->start_is_held)
        return;
    const struct node *remote = first_remote_node(core, launch);
    struct start_command start = {.key = round_key(launch),
                                  .launch = spec->launch,
                                  .world_size = spec->ranks,
                                  .node_count = launch->record->sites.count,
                                  .master_port = launch->record->port,
                                  .restarts = launch->job->progress.restarts,
                                  .max_restarts = spec->max_restarts,
                                  .deadline = launch_deadline(launch),
                                  .one_rank_a_node = has_one_rank_a_node(launch->job)};
    start.sees_bundle = !spec->whole_bundles && !spec->resources.count &&
                        spec->launch.gpu_visibility == GPU_VISIBILITY_DEFAULT;
    array_complete_launch(core, launch->job, &start.launch);
    start.launch.gpu_visibility = settle_visibility(core, launch, launch->record->ranks);
    struct role_sites roles = prepare_roles(core, launch);
    start.roles = roles.starts;
    for (; start.node_rank < start.node_count; start.node_rank++) {
        const struct launch_node *site = &launch->sites[start.node_rank];
        if (!site->node || (only && site != only))
            continue;
        start.node_address = address_seen_from(site->node, remote);
        const struct node *viewer = site->node->spec->local ? remote : site->node;
        if (master)
            start.master_address = address_seen_from(master, viewer);
        address_roles(core, launch, roles, start.node_rank, viewer);
        session_command(core, site->node, &(struct command){COMMAND_START, .start = start});
        launch_send_warning(core, site);
    }
}
