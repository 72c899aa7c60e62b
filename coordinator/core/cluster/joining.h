/* An agent's joins, polls and goodbyes. */
#pragma once

#include "coordinator/core/state/state.h"

/* Returns the node if a new session has opened, whose inventory comes next. */
struct node *session_join(struct coordinator *core, struct peer *peer, struct id id,
                          const struct join *join);

/* Returns the node if the poll is of its present session. Take its reports, then park it. */
struct node *session_poll(struct coordinator *core, struct peer *peer, struct id id,
                          const struct agent_poll *poll);
void session_goodbye(struct coordinator *core, struct peer *peer, struct id id,
                     const struct goodbye *goodbye);
void session_park(struct coordinator *core, struct node *node, const struct agent_poll *poll,
                  bool at_once);
