/*
 * The real cores in one thread, on a clock and a network that cost nothing, with a store that keeps
 * nothing. A process has one such cluster at a time.
 */
#pragma once

#include "common/chain.h"
#include "coordinator/core/coordinator.h"
#include "protocol/message.h"
#include "tests/bench/bare_agent.h"

enum {
    MOST_BARE_NODES = 10000,
};

/* Nodes are numbered from 1. The context of an agent's callbacks is the address of its node. */
struct bare_node {
    struct agent *agent; /* NULL while its machine is off */
    uint32_t connection;
};

extern struct bare_cluster {
    struct instant now;
    struct coordinator *coordinator;
    int64_t due_us;
    double spent_us; /* processor time, by the coordinator */
    bool storing;
    bool searching;
    struct bare_node nodes[MOST_BARE_NODES + 1];
    struct chain packets;
    struct id client;
    int64_t calls;
    int64_t results;
    int64_t revision;
} cluster;

/* With default settings and no node. `power_off` may be NULL. */
void cluster_begin(void (*power_off)(void *context, struct id node, const char *name));
void cluster_end(void);

/* For the agent of that node, which does nothing unless callbacks are replaced. */
struct agent_io cluster_machine(uint32_t number);

/* Gives the node's agent a new connection. Its old one, if any, just goes silent. */
void cluster_connect(uint32_t number);

/* Until nothing is left to do at this moment. */
void cluster_settle(void);
void cluster_pass(int64_t span_us);

/* It must be answered at once, and not refused. */
void cluster_call(struct operation operation);
