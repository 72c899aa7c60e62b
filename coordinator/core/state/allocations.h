/*
 * An allocation is one bundle's room on one node. It is in the node's books from before the prepare
 * is sent until the agent confirms that it is gone, or the node dies.
 *
 *     PREPARING -> PREPARED -> COMMITTING -> COMMITTED;   any -> RELEASING -> gone
 */
#pragma once

#include "coordinator/core/state/nodes.h"

enum allocation_state {
    ALLOCATION_PREPARING,
    ALLOCATION_PREPARED,
    ALLOCATION_COMMITTING,
    ALLOCATION_COMMITTED,
    ALLOCATION_RELEASING,
};

struct allocation {
    struct prepare_command *terms;
    struct node *node;
    struct group *group; /* NULL once it is RELEASING */
    enum allocation_state state;
    enum bundle_status listed; /* in the node's newest inventory */
    bool booked;               /* false for an orphan that did not fit the books */
    bool leaving;              /* idle, and to move if it can, since a job failed on its node */
    uint32_t leases;
    struct ledger ledger; /* what its leases leave; made when first needed */

    UT_hash_handle hh;
    struct chain_link of_node;
    struct chain_link releasing;
};

struct allocations {
    struct allocation *by_key;
    struct chain releasing; /* but not those that are stuck */
};

struct allocation *allocation_find(const struct coordinator *core, const struct bundle_key *key);

struct ledger *allocation_ledger(struct allocation *allocation);

/* Adds its leases to its node's counts, or with a sign of -1 takes them out. */
void allocation_count_leases(const struct allocation *allocation, int sign);

/* True if its node, or one of its devices, is being drained. */
bool allocation_is_drained(const struct allocation *allocation);

/* The same, by a ledger of its node that drains_close has prepared. */
bool allocation_is_closed(const struct allocation *allocation, bool whole_node,
                          const struct ledger *ledger);
