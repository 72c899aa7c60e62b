/* The conversation with an agent: joins, polls and goodbyes in, commands out. */
#pragma once

#include "coordinator/core/nodes.h"
#include "coordinator/core/peers.h"

/* For which a release that nobody waits for stays back. */
#define LINGER_US MILLISECOND_US

void session_join(struct coordinator *core, struct peer *peer, struct id id,
                  const struct join *join);
void session_poll(struct coordinator *core, struct peer *peer, struct id id,
                  const struct agent_poll *poll);
void session_goodbye(struct coordinator *core, struct peer *peer, struct id id,
                     const struct goodbye *goodbye);

/* The node is SUSPECT until it has joined again. */
void session_end(struct coordinator *core, struct node *node);

/* Ends the session of a node that has just been declared dead, and tells its agent so. */
void session_dismiss_dead(struct coordinator *core, struct node *node);

/* Dropped if reconciliation is still to come, for that works out what the node needs. */
void session_command(struct coordinator *core, struct node *node, const struct command *command);

/* Before the store: answers a parked poll, if none of its commands has to wait for that. */
void session_send_early(struct coordinator *core, struct node *node);

/* After it: answers one that is due or has news. False if the next turn must look again. */
bool session_send(struct coordinator *core, struct node *node, bool stored);
