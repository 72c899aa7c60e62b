/* Sending commands to an agent, and ending its session. */
#pragma once

#include "coordinator/core/state/state.h"

/* For which a release that nobody waits for stays back. */
#define LINGER_US MILLISECOND_US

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

/* Answers the peer's request by sending it away. */
void session_dismiss(struct coordinator *core, struct peer *peer, struct dismissal dismissal);
struct dismissal session_death_notice(const struct node *node, int64_t session);
