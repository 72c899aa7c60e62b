/*
 * A hold is one bundle's room on one node. It is in the node's books from before the prepare is
 * sent until the agent confirms that it is gone, or the node dies.
 *
 *     PREPARING -> PREPARED -> COMMITTING -> COMMITTED;   any -> RELEASING -> gone
 */
#pragma once

#include "coordinator/core/state/nodes.h"

enum hold_state {
    HOLD_PREPARING,
    HOLD_PREPARED,
    HOLD_COMMITTING,
    HOLD_COMMITTED,
    HOLD_RELEASING,
};

struct hold {
    struct prepare_command *terms;
    struct node *node;
    struct group *group; /* NULL once it is RELEASING */
    enum hold_state state;
    enum bundle_status listed; /* in the node's newest inventory */
    bool booked;               /* false for an orphan that did not fit the books */
    uint32_t leases;
    struct ledger ledger; /* what its leases leave; made when first needed */

    UT_hash_handle hh;
    struct chain_link of_node;
    struct chain_link leased;
    struct chain_link releasing;
};

struct holds {
    struct hold *by_key;
    struct chain releasing; /* but not those that are stuck */
};

struct hold *hold_find(const struct coordinator *core, const struct bundle_key *key);

struct ledger *hold_ledger(struct hold *hold);

/* True if its node, or one of its devices, is being drained. */
bool hold_is_drained(const struct hold *hold);

/* The same, by a ledger of its node that drains_close has prepared. */
bool hold_is_closed(const struct hold *hold, bool whole_node, const struct ledger *ledger);
