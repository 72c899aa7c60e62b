/* Goes through a node's allocations, and does to each group what the node's trouble demands. */
#include "coordinator/core/groups/losses.h"
#include "coordinator/core/cluster/drains.h"
#include "coordinator/core/groups/allocations.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/groups/two_phase_commit.h"
#include "coordinator/core/state/state.h"

void groups_avoid_node(struct coordinator *core, struct node *node)
{
    EACH_IN_CHAIN (hold, node->holds, struct hold, of_node)
        if (hold->state == HOLD_PREPARING || hold->state == HOLD_PREPARED)
            attempt_abort(core, hold->group, node,
                          SCRATCH_TEXT(core, "became %s", node_state_names.items[node->state]));
}

void groups_lose_node(struct coordinator *core, struct node *node)
{
    const char *note = SCRATCH_TEXT(core, "node %s died (%s)", node->entry.name, node->entry.note);
    while (node->holds.first) {
        struct hold *hold = CONTAINER_OF(node->holds.first, struct hold, of_node);
        if (hold->group)
            group_lose_hold(core, hold, STOP_FAILURE, note);
        hold_gone(core, hold);
    }
}

void groups_touch_on(struct coordinator *core, const struct node *node)
{
    EACH_IN_CHAIN (hold, node->holds, struct hold, of_node)
        if (hold->group)
            group_touch(core, hold->group);
}

static void enforce_deadlines(struct coordinator *core, struct node *node, struct drain_list drains)
{
    VECTOR(struct hold *) overdue = {0};
    struct ledger closed = ledger_copy(&node->host.ledger, &core->work->scratch);
    bool whole = drains_close(node, drains, core->now.wall_ms, &closed);
    EACH_IN_CHAIN (hold, node->holds, struct hold, of_node) {
        if (!hold->group || !hold_is_closed(hold, whole, &closed))
            continue;
        /* One that is moving away is about to go, and one that is just arriving is next. */
        if (!hold->group->bundles.items[hold->terms->key.index].next)
            VECTOR_PUSH(overdue, hold);
    }

    EACH (hold, overdue)
        group_lose_hold(
            core, *hold, STOP_DISPLACED,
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
