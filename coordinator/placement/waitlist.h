/*
 * Waiters in queue order, indexed by the least that each needs of one node, so that a release finds
 * the next one that could use the freed room without looking at the others.
 */
#pragma once

#include "coordinator/placement/footprint.h"
#include "coordinator/placement/placement.h"
#include "coordinator/placement/tree.h"

/* What a host must have free to take any one of the wanted bundles. */
struct footprint footprint_of_request(const struct placement_request *request);

/* Raises `room`, which starts zeroed, so that it covers what the host has free. */
void footprint_cover_host(struct footprint *room, const struct host *host);

/* A place in the queue: guaranteed, higher priority, recovering, lower standing, lower serial. */
struct queue_order {
    int32_t priority;
    bool recovering;
    bool guaranteed;
    int32_t standing;
    int64_t serial;
};

int queue_order_compare(struct queue_order a, struct queue_order b);

/* Embedded by the caller, who changes the first three fields only while it is in no waitlist. */
struct waiter {
    struct queue_order order; /* unique */
    struct footprint need;
    bool awake; /* to be looked at whatever the room */

    bool any_awake; /* in its subtree */
    struct tree_node node;
    struct footprint least; /* over its subtree */
};

/* A zeroed one is empty. */
struct waitlist {
    struct tree_node *root;
};

void waitlist_insert(struct waitlist *waitlist, struct waiter *waiter);
void waitlist_remove(struct waitlist *waitlist, struct waiter *waiter);

/*
 * The first waiter after `after` (NULL: from the start) that is awake or whose need fits `room`
 * (NULL: nothing was freed). NULL if there is none.
 */
struct waiter *waitlist_next(const struct waitlist *waitlist, const struct queue_order *after,
                             const struct footprint *room);
