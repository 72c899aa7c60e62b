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

/* The same, but it waits to share a message with the next command or heartbeat. False if dropped.
 */
bool session_command_later(struct node *node, const struct command *command);

/*
 * Answers a parked poll that is due or has news. Only prepares go before the store has what they
 * tell. False if the next turn must look again.
 */
bool session_send(struct coordinator *core, struct node *node);

/* Answers the peer's request by sending it away. */
void session_dismiss(struct coordinator *core, struct peer *peer, struct dismissal dismissal);
struct dismissal session_death_notice(const struct node *node, int64_t session);
