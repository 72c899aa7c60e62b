/* Where the world's ranks run, from the coordinator's view of the job. */
#include "agent/mpi/server.h"
#include "common/memory.h"

#include <string.h>

struct layout layout;

/* The count of nodes if it is none of them. */
static uint32_t number_of(const char *node)
{
    uint32_t number = 0;
    while (number < layout.nodes.count && strcmp(layout.nodes.items[number], node) != 0)
        number++;
    return number;
}

static struct index_list new_indices(uint32_t count)
{
    return (struct index_list){must_allocate(count, sizeof(uint32_t)), count};
}

static uint32_t world_size(const struct job_view *job)
{
    EACH (role, job->roles)
        if (role->first_rank == orders.first_rank)
            return role->ranks;
    return job->ranks.count;
}

bool layout_learn(const struct job_view *job)
{
    uint32_t size = world_size(job);
    if (job->attempt != orders.attempt || job->state != JOB_RUNNING || !size ||
        orders.first_rank + size > job->ranks.count)
        return false;
    layout.nodes.items = must_allocate(size, sizeof(const char *));
    layout.ranks_on = must_allocate(size, sizeof(struct index_list));
    layout.node_of = new_indices(size);
    layout.local_number = new_indices(size);
    for (uint32_t rank = 0; rank < size; rank++) {
        const char *name = job->ranks.items[orders.first_rank + rank].node;
        uint32_t node = number_of(name);
        if (node == layout.nodes.count)
            layout.nodes.items[layout.nodes.count++] = must_copy_text(name);
        struct index_list *peers = &layout.ranks_on[node];
        layout.node_of.items[rank] = node;
        layout.local_number.items[rank] = peers->count;
        peers->items = must_resize(peers->items, peers->count + 1, sizeof(uint32_t));
        peers->items[peers->count++] = rank;
    }
    layout.here = number_of(orders.node);
    return layout.here < layout.nodes.count;
}

bool is_local(uint32_t rank)
{
    return rank < layout.node_of.count && layout.node_of.items[rank] == layout.here;
}
