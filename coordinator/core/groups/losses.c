/* Goes through a node's allocations, and does to each group what the node's trouble demands. */
#include "coordinator/core/groups/losses.h"
#include "coordinator/core/cluster/drains.h"
#include "coordinator/core/groups/allocations.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/groups/partings.h"
#include "coordinator/core/groups/two_phase_commit.h"
#include "coordinator/core/state/state.h"

void groups_avoid_node(struct coordinator *core, struct node *node)
{
    EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node)
        if (allocation->state == ALLOCATION_PREPARING || allocation->state == ALLOCATION_PREPARED)
            attempt_abort(core, allocation->group, node,
                          SCRATCH_TEXT(core, "became %s", node_state_names.items[node->state]));
}

void groups_lose_node(struct coordinator *core, struct node *node)
{
    const char *note = SCRATCH_TEXT(core, "node %s died (%s)", node->entry.name, node->entry.note);
    while (node->allocations.first) {
        struct allocation *allocation =
            CONTAINER_OF(node->allocations.first, struct allocation, of_node);
        if (allocation->group)
            group_lose_allocation(core, allocation, STOP_FAILURE, note);
        allocation_gone(core, allocation);
    }
    partings_end_of_gone(core, node);
}

void groups_touch_on(struct coordinator *core, const struct node *node)
{
    EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node)
        if (allocation->group)
            group_touch(core, allocation->group);
}

static void enforce_deadlines(struct coordinator *core, struct node *node, struct drain_list drains)
{
    VECTOR(struct allocation *) overdue = {0};
    struct ledger closed = ledger_copy(&node->host.ledger, &core->work->scratch);
    bool whole = drains_close(node, drains, core->now.wall_ms, &closed);
    EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node) {
        if (!allocation->group || !allocation_is_closed(allocation, whole, &closed))
            continue;
        /* One that is moving away is about to go, and one that is just arriving is next. */
        if (!allocation->group->bundles.items[allocation->terms->key.index].next)
            VECTOR_PUSH(overdue, allocation);
    }

    EACH (allocation, overdue)
        group_lose_allocation(
            core, *allocation, STOP_DISPLACED,
            SCRATCH_TEXT(core, "the deadline for draining node %s passed", node->entry.name));
    VECTOR_FREE(overdue);
}

void drains_enforce_deadlines(struct coordinator *core)
{
    for (const struct drains *drains = core->drains; drains; drains = drains->hh.next) {
        bool overdue = false;
        EACH (drain, drains->record->drains)
            overdue |= drain->deadline && drain->deadline <= core->now.wall_ms;
        struct entry *node = catalog_find_live_name(&core->nodes.catalog, drains->record->node);
        if (overdue && node)
            enforce_deadlines(core, AS_NODE(node), drains->record->drains);
    }
}
