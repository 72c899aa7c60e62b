/* Takes a core apart for a restart, and puts it together again. */
#define SCHEMA_TABLES
#include "agent/core/handover.h"

#include "agent/core/attempt_memory.h"
#include "agent/core/state.h"

bool agent_may_hand_over(const struct agent *agent, struct error *error)
{
    if (agent->leaving)
        return fail(error, ERROR_REFUSED, "it is leaving the cluster: %s", agent->leaving);
    return agent->status.was_alive || fail(error, ERROR_REFUSED, "it has yet to join");
}

static struct handed_start_list hand_starts_over(const struct agent *agent, struct arena *arena)
{
    struct handed_start_list starts = {ARENA_NEW(arena, struct handed_start, agent->starts.count),
                                       0};
    for (const struct held_round *round = agent->rounds; round; round = round->hh.next)
        if (round->start)
            starts.items[starts.count++] = (struct handed_start){
                *round->start, round->local_size, round->peer_gpus, round->interface};
    return starts;
}

struct handed_core agent_hand_over(struct agent *agent, struct arena *arena)
{
    struct remembered *identity = &agent->identity;
    struct handed_core handed = {
        .node = agent->status.node,
        .spec = *agent->spec,
        .identity = {{identity->nodes, identity->count}, identity->seen},
        .seen_is_saved = identity->seen_is_saved,
        .session = agent->uplink.session,
        .contact_us = agent->contact_us,
        .may_be_known = agent->uplink.may_be_known,
        .declared_dead = agent->uplink.declared_dead,
        .health = health_hand_over(agent, arena),
        .bundles.items = ARENA_NEW(arena, struct handed_bundle, HASH_COUNT(agent->bundles)),
        .leases.items = ARENA_NEW(arena, struct handed_lease, HASH_COUNT(agent->leases)),
        .starts = hand_starts_over(agent, arena),
        .attempts = attempt_memories_hand_over(agent, arena),
    };
    for (const struct held_bundle *bundle = agent->bundles; bundle; bundle = bundle->hh.next)
        handed.bundles.items[handed.bundles.count++] =
            (struct handed_bundle){*bundle->terms, bundle->status};
    for (const struct held_lease *lease = agent->leases; lease; lease = lease->hh.next) {
        bool waits = chain_holds(&agent->starts, &lease->in_starts);
        handed.leases.items[handed.leases.count++] = (struct handed_lease){
            .terms = *lease->terms,
            .report = lease->report,
            .started_us = lease->started_us,
            .has_process = lease->has_process,
            .stopping = lease->stopping,
            .forgotten = lease->forgotten,
            .round_failed = lease->round->failed,
            .unstarted_local_rank = {waits, waits ? lease->local_rank : 0},
        };
    }
    return handed;
}

static bool take_holdings_over(struct agent *agent, const struct handed_core *handed)
{
    EACH (bundle, handed->bundles)
        if (!held_bundle_take_over(agent, bundle))
            return false;
    EACH (lease, handed->leases)
        if (!held_lease_take_over(agent, lease))
            return false;
    EACH (start, handed->starts)
        held_start_take_over(agent, start);
    EACH_IN_CHAIN (lease, agent->starts, struct held_lease, in_starts)
        if (!lease->round->start)
            return false;
    EACH (attempt, handed->attempts)
        attempt_memory_take_over(agent, attempt);
    return true;
}

struct agent *agent_take_over(const struct handed_core *handed, const struct agent_options *options,
                              const struct agent_io *io, struct error *error)
{
    struct agent_options same_node = *options;
    same_node.spec = handed->spec;
    same_node.identity = handed->identity;
    struct agent *agent = agent_make(&same_node, io, handed->node);
    health_take_over(agent, &handed->health);
    agent->status.was_alive = true;
    agent->identity.seen_is_saved = handed->seen_is_saved;
    agent->uplink.session = handed->session;
    agent->contact_us = handed->contact_us;
    agent->uplink.may_be_known = handed->may_be_known;
    agent->uplink.declared_dead = handed->declared_dead;
    if (take_holdings_over(agent, handed))
        return agent;
    agent_free(agent);
    error_set(error, ERROR_INVALID,
              "the bundles and leases that it was handed do not fit the node");
    return NULL;
}
