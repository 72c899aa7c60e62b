/* What agents are told in order to lease and start a round's ranks. */
#include "coordinator/core/core.h"
#include "coordinator/core/leases.h"
#include "coordinator/core/sessions.h"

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

static enum gpu_visibility settle_visibility(const struct coordinator *core,
                                             const struct round *round)
{
    const struct job_spec *spec = round->job->spec;
    if (spec->launch.gpu_visibility != GPU_VISIBILITY_DEFAULT)
        return spec->launch.gpu_visibility;
    EACH (rank, round->record->ranks) {
        const struct hold *hold = hold_find(core, &rank->bundle);
        if (hold && resources_get(lease_resources(spec, hold), RESOURCE_GPU) != AMOUNT_ONE)
            return GPU_VISIBILITY_OWN;
    }
    return GPU_VISIBILITY_PEERS;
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
                                  .master_port = round->record->port};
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
