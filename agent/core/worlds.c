/* A rank's world is its job, or in a job with roles, its role. */
#include "agent/core/state.h"

static const struct role_start *role_of(const struct start_command *start, uint32_t rank)
{
    EACH (role, start->roles)
        if (rank - role->first_rank < role->role.ranks)
            return role;
    return NULL;
}

static struct start_command *start_for(const struct start_command *job,
                                       const struct role_start *role, struct arena *arena)
{
    struct start_command *start = ARENA_NEW(arena, struct start_command, 1);
    *start = *job;
    struct text_list *overrides = &start->launch.overrides;
    *overrides = (struct text_list){
        ARENA_NEW(arena, const char *, overrides->count + role->role.overrides.count), 0};
    EACH (variable, job->launch.overrides)
        overrides->items[overrides->count++] = *variable;
    EACH (variable, role->role.overrides)
        overrides->items[overrides->count++] = *variable;
    start->launch.command = role->role.command;
    start->launch.gpu_visibility = role->gpu_visibility;
    start->world_size = role->role.ranks;
    start->node_rank = role->node_rank;
    start->node_count = role->node_count;
    start->master_address = role->master_address;
    start->master_port = role->master_port;
    start->one_rank_a_node = role->one_rank_a_node;
    return start;
}

struct rank_world rank_world_of(const struct agent *agent, const struct held_lease *lease,
                                struct arena *arena)
{
    const struct held_round *round = lease->round;
    const struct role_start *role = role_of(round->start, lease->key.rank);
    if (!role)
        return (struct rank_world){.start = round->start,
                                   .rank = lease->key.rank,
                                   .local_rank = lease->local_rank,
                                   .local_size = round->local_size,
                                   .peer_gpus = round->peer_gpus};
    struct rank_world world = {.start = start_for(round->start, role, arena),
                               .role = role->role.name,
                               .rank = lease->key.rank - role->first_rank};
    struct held_lease **peers = ARENA_NEW(arena, struct held_lease *, round->leases.count);
    EACH_IN_CHAIN (peer, round->leases, struct held_lease, in_round) {
        if (role_of(round->start, peer->key.rank) == role) {
            peers[world.local_size++] = peer;
            world.local_rank += peer->key.rank < lease->key.rank;
        }
    }
    qsort(peers, world.local_size, sizeof(struct held_lease *), held_lease_compare_ranks);
    world.peer_gpus = rank_peer_gpus(agent, peers, world.local_size, arena);
    return world;
}
