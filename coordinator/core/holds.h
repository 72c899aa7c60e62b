/*
 * A hold is one bundle's room on one node. It is in the node's books from before the prepare is
 * sent until the agent confirms that it is gone, or the node dies.
 *
 *     PREPARING -> PREPARED -> COMMITTING -> COMMITTED;   any -> RELEASING -> gone
 */
#pragma once

#include "coordinator/core/nodes.h"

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

/* Deducts the room, as PREPARING. NULL if it is not free. */
struct hold *hold_new(struct coordinator *core, struct node *node, struct group *group,
                      const struct prepare_command *terms);

/* A bundle that an agent has and no group wants. It keeps its room until it is released. */
struct hold *hold_adopt_orphan(struct coordinator *core, struct node *node,
                               const struct bundle_report *report);

void hold_send_prepare(struct coordinator *core, struct hold *hold);
void hold_send_commit(struct coordinator *core, struct hold *hold);

/* Parts it from its group, which no longer points to it, and sends the abort or release. */
void hold_release(struct coordinator *core, struct hold *hold);

/* Of one that is RELEASING, the agent has given back all but the room of ranks that are stuck. */
void hold_shrink(struct coordinator *core, struct hold *hold, const struct bundle_report *left);
void hold_gone(struct coordinator *core, struct hold *hold);

struct ledger *hold_ledger(struct hold *hold);

/* True if its node, or one of its devices, is being drained. */
bool hold_is_drained(const struct hold *hold);

/* For asking "what if it were gone?": frees its room in the books, or takes it back. */
void hold_suppose_gone(struct coordinator *core, struct hold *hold, bool gone);

void holds_free(struct coordinator *core);
