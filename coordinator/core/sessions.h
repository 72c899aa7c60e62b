/* The conversation with an agent: joins, polls and goodbyes in, commands out. */
#pragma once

#include "coordinator/core/nodes.h"
#include "coordinator/core/peers.h"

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

bool session_has_only_prepares(const struct node *node);

/* Answers the parked poll, if there is something to say or it is due. */
void session_answer(struct coordinator *core, struct node *node, bool with_commands);
