/*
 * Partings are stored with their node, since the group may be in the history before they end. Each
 * begins and ends in one transaction with the charge beside it.
 */
#include "coordinator/core/groups/partings.h"
#include "coordinator/core/groups/holdings.h"

void parting_begin(struct coordinator *core, const struct allocation *allocation)
{
    const struct holding *holding = allocation->group->holding;
    if (!allocation->leases || !allocation->terms->resources.count || !holding || !holding->amounts)
        return;
    struct charge whose = holding_charge(core, allocation->group);
    node_add_parting(allocation->node,
                     &(struct parting_record){allocation->terms->key, core->now.wall_ms, whose.id,
                                              whose.name, whose.user, whose.team,
                                              allocation->terms->resources});
    journal_note(core, &allocation->node->entry.stored);
}

struct charge parting_charge(const struct coordinator *core, const struct parting_record *parting)
{
    return (struct charge){parting->began_at, core->now.wall_ms, parting->id,     parting->name,
                           parting->user,     parting->team,     parting->amounts};
}

static void end(struct coordinator *core, struct node *node, struct parting *parting)
{
    charge_record(core, parting_charge(core, parting->record));
    node_drop_parting(node, parting);
    journal_note(core, &node->entry.stored);
}

void parting_end(struct coordinator *core, const struct allocation *allocation)
{
    struct node *node = allocation->node;
    struct parting *parting;
    HASH_FIND(hh, node->partings, &allocation->terms->key, sizeof(struct bundle_key), parting);
    if (parting)
        end(core, node, parting);
}

void partings_end_of_gone(struct coordinator *core, struct node *node)
{
    for (struct parting *parting = node->partings, *next; parting; parting = next) {
        next = parting->hh.next;
        const struct allocation *allocation = allocation_find(core, &parting->record->bundle);
        if (!allocation || allocation->node != node)
            end(core, node, parting);
    }
}
