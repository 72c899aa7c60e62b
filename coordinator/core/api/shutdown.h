/* Stopping the whole cluster. */
#pragma once

#include "coordinator/core/state/state.h"

/* Tells the agents to leave; coordinator_finished follows. */
bool core_shut_down(struct coordinator *core, bool force, struct error *error);

/* Brings the exit forward once every agent has left. */
void shutdown_check_agents(struct coordinator *core);
