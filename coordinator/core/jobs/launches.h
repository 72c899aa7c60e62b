/* Beginning and stopping a launch, and what agents report of it. */
#pragma once

#include "coordinator/core/jobs/leases.h"

/* With a booked lease for each rank. */
void round_begin(struct coordinator *core, struct job *job, const struct lease *leases);
void round_restore(struct coordinator *core, struct job *job, const struct round_record *record);
void round_free(struct round *round);
void round_stop(struct coordinator *core, struct round *round);

/* False if the lease is of no active round. */
bool round_take_report(struct coordinator *core, struct node *node,
                       const struct lease_report *report);
bool round_uses(const struct round *round, const struct bundle_key *bundle);

/* True if some rank has yet to end, and each such is on a live node. */
bool round_can_end(const struct round *round);

/* True if some rank has yet to end on a node that is in touch. */
bool round_is_seen_running(const struct round *round);
bool round_succeeded(const struct round *round);

/* Gives its leases back to copies of the bundles' ledgers, by index, which are made as needed. */
void round_assume_gone(const struct coordinator *core, const struct round *round,
                       struct ledger *copies, struct arena *arena);
void rounds_expect_inventory(struct node *node);
void rounds_reconcile(struct coordinator *core, struct node *node);
void rounds_lose_node(struct coordinator *core, struct node *node);
