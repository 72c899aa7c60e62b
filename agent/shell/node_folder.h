/*
 * The node's folder, as the sentinel keeps it. If it is deleted under a running node it is made
 * again, so that `gangway stop` finds the node, no second one starts, and ranks find their token.
 */
#pragma once

#include "protocol/start_messages.h"

/* Locks the folder and opens the log. The path in `settings` becomes the real one. */
bool node_folder_take(struct agent_settings *settings, struct arena *arena, struct error *error);

/* Writes what the agent needs there. Only once no earlier agent has anything left running. */
bool node_folder_fill(const struct agent_settings *settings, struct error *error);

void node_folder_restore_if_deleted(const struct agent_settings *settings, int agent_pid);
