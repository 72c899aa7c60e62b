/* Beginning and stopping a launch, and what agents report of it. */
#pragma once

#include "coordinator/core/jobs/leases.h"

/* With a booked lease for each rank. */
void launch_begin(struct coordinator *core, struct job *job, const struct lease *leases);
void launch_restore(struct coordinator *core, struct job *job, const struct launch_record *record);
void launch_free(struct job_launch *launch);
void launch_stop(struct coordinator *core, struct job_launch *launch);

/* False if the lease is of no active launch. */
bool launch_take_report(struct coordinator *core, struct node *node,
                        const struct lease_report *report);
bool launch_uses(const struct job_launch *launch, const struct bundle_key *bundle);

/* True if some rank has yet to end, and each such is on a live node. */
bool launch_can_end(const struct job_launch *launch);

/* True if some rank has yet to end on a node that is in touch. */
bool launch_is_seen_running(const struct job_launch *launch);
bool launch_succeeded(const struct job_launch *launch);

/* Gives its leases back to copies of the bundles' ledgers, by index, which are made as needed. */
void launch_assume_gone(const struct coordinator *core, const struct job_launch *launch,
                        struct ledger *copies, struct arena *arena);
void launches_expect_inventory(struct node *node);
void launches_reconcile(struct coordinator *core, struct node *node);
void launches_lose_node(struct coordinator *core, struct node *node);
