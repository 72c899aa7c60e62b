/*
 * One round of a job's ranks. All leases are taken on the agents first, and only then, with the
 * start on disk, is any rank started. The round is over when each rank has ended or its node has
 * died.
 *
 * An agent keeps an ended lease until the round is forgotten, which waits for the store. So after
 * any crash an inventory tells a rank that never began from one that has finished.
 */
#pragma once

#include "coordinator/core/jobs.h"

struct lease;

/* One node's part in a round. */
struct site {
    struct round *round;
    struct node *node; /* NULL once it has died or the round is over */
    bool doubted;      /* it was SUSPECT when a rank elsewhere failed */
    struct chain_link of_node;
};

struct rank_flags {
    bool held;          /* by the agent */
    bool booked;        /* in its hold's ledger, if that hold is still there */
    bool listed;        /* in the node's newest inventory */
    uint32_t stuck_pid; /* a process that SIGKILL does not end, or zero */
    char stuck_name[16];
};

struct round {
    struct job *job;
    struct round_record *record;
    struct site *sites; /* these two go with the record's lists */
    struct rank_flags *ranks;
    uint32_t unheld;
    uint32_t unended;
    int64_t failed_after_ms; /* for how long the rank that is blamed had run */
};

/* With a booked lease for each rank. */
void round_begin(struct coordinator *core, struct job *job, const struct lease *leases);
void round_restore(struct coordinator *core, struct job *job, const struct round_record *record);
void round_free(struct round *round);

void round_stop(struct coordinator *core, struct round *round);

/* False if the lease is of no active round. */
bool round_take_report(struct coordinator *core, struct node *node,
                       const struct lease_report *report);

bool round_uses(const struct round *round, const struct hold *hold);
/* True if some rank has yet to end, and each such is on a live node. */
bool round_can_end(const struct round *round);
/* True if some rank has yet to end on a node that is in touch. */
bool round_is_seen_running(const struct round *round);
bool round_succeeded(const struct round *round);

/* For asking "what if it were gone?": frees its leases' room in the books, or takes it back. */
void round_suppose_gone(struct coordinator *core, const struct round *round, bool gone);

void rounds_expect_inventory(struct node *node);
void rounds_reconcile(struct coordinator *core, struct node *node);
void rounds_lose_node(struct coordinator *core, struct node *node);

/* round_commands.c */

struct round_key round_key(const struct round *round);
void round_send_lease(struct coordinator *core, const struct round *round, uint32_t rank,
                      const struct hold *hold);

/* To one site, or to all if that is NULL. */
void round_send_start(struct coordinator *core, const struct round *round, const struct site *only);
