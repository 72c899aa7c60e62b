/* Questions about allocations that any layer may ask. */
#include "coordinator/core/state/allocations.h"
#include "coordinator/core/state/state.h"

struct allocation *allocation_find(const struct coordinator *core, const struct bundle_key *key)
{
    struct allocation *allocation;
    HASH_FIND(hh, core->allocations.by_key, key, sizeof(*key), allocation);
    return allocation;
}

struct ledger *allocation_ledger(struct allocation *allocation)
{
    if (!allocation->ledger.items)
        allocation->ledger =
            ledger_for_bundle(&allocation->node->host.ledger, &allocation->terms->resources,
                              &allocation->terms->picks);
    return &allocation->ledger;
}

void allocation_count_leases(const struct allocation *allocation, int sign)
{
    struct node *node = allocation->node;
    const struct ledger *books = &node->host.ledger;
    node->leases += (uint32_t)sign * allocation->leases;
    EACH (account, allocation->ledger)
        node->used[ledger_account(books, account->name) - books->items] +=
            sign * (account->total - account->free);
}

bool allocation_is_closed(const struct allocation *allocation, bool whole_node,
                          const struct ledger *ledger)
{
    const struct prepare_command *terms = allocation->terms;
    return (whole_node && terms->resources.count) ||
           (terms->picks.count && ledger_uses_closed(ledger, &terms->resources, &terms->picks));
}

bool allocation_is_drained(const struct allocation *allocation)
{
    return allocation_is_closed(allocation, allocation->node->drained,
                                &allocation->node->host.ledger);
}
