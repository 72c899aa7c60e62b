/*
 * Assumptions under which placement answers: room taken or given back, hosts opened or closed. They
 * change a copy of the host's ledger, made at the first of them, and never the ledger itself.
 * Several what-ifs may be in force at once, and real changes show through them.
 */
#pragma once

#include "coordinator/placement/fleet.h"

/* A zeroed one assumes nothing. End it before one of its hosts leaves the fleet. */
struct what_if {
    struct assumption *newest;
};

/* The resources and picks are borrowed. What is taken need not be free. */
void what_if_take(struct what_if *what_if, struct host *host, const struct resource_list *resources,
                  const struct index_list *picks);
void what_if_give(struct what_if *what_if, struct host *host, const struct resource_list *resources,
                  const struct index_list *picks);

/* Has an open host count as closed, or a closed one as open. */
void what_if_set_open(struct what_if *what_if, struct host *host, bool open);

/* Has these devices count as drained. */
void what_if_close_devices(struct what_if *what_if, struct host *host, device_mask devices);

/* Takes back all that it assumes. It can then be used again. */
void what_if_end(struct what_if *what_if);

/* A host as the what-ifs in force show it. */
const struct ledger *host_shown_ledger(const struct host *host);
bool host_shown_open(const struct host *host);
bool host_is_overdrawn(const struct host *host);

/* For the fleet: the host's real ledger has changed, so its copy is made again. */
void what_ifs_follow(struct host *host);
