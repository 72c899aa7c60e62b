/* The agent process: the core, with an event loop, a connection, ranks and files around it. */
#pragma once

#include "agent/shell/restart.h"

enum {
    /* How long a node tries to become ALIVE, unless it runs in the foreground. */
    JOIN_PATIENCE_S = 60,
};

/*
 * Returns when no rank is left and goodbye has been said: false if the node could not join. The
 * socket `lifeline` ends when the sentinel dies. The last two are NULL, except after a restart.
 */
bool node_run(const struct agent_settings *settings, int lifeline, const struct arrival *arrival,
              const struct handed_agent *handed);
