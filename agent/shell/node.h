/* The agent process: the core, with an event loop, a connection, ranks and files around it. */
#pragma once

#include "protocol/start_messages.h"

enum {
    /* How long a node tries to become ALIVE, unless it runs in the foreground. */
    JOIN_PATIENCE_S = 60,
};

/*
 * Returns when no rank is left and goodbye has been said: false if the node could not join. The
 * pipe `lifeline` ends when the sentinel dies.
 */
bool node_run(const struct agent_settings *settings, int lifeline);
