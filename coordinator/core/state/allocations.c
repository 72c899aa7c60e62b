/* Questions about allocations that any layer may ask. */
#include "coordinator/core/state/allocations.h"
#include "coordinator/core/state/state.h"

struct hold *hold_find(const struct coordinator *core, const struct bundle_key *key)
{
    struct hold *hold;
    HASH_FIND(hh, core->holds.by_key, key, sizeof(*key), hold);
    return hold;
}

struct ledger *hold_ledger(struct hold *hold)
{
    if (!hold->ledger.items)
        hold->ledger = ledger_for_bundle(&hold->node->host.ledger, &hold->terms->resources,
                                         &hold->terms->picks);
    return &hold->ledger;
}

bool hold_is_closed(const struct hold *hold, bool whole_node, const struct ledger *ledger)
{
    const struct prepare_command *terms = hold->terms;
    return (whole_node && terms->resources.count) ||
           (terms->picks.count && ledger_uses_closed(ledger, &terms->resources, &terms->picks));
}

bool hold_is_drained(const struct hold *hold)
{
    return hold_is_closed(hold, hold->node->drained, &hold->node->host.ledger);
}
