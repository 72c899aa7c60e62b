/*
 * Whether this store is the one that an agent knew. A wiped store has another cluster id; one that
 * was restored from a backup lacks a revision that the agent has seen.
 */
#pragma once

#include "coordinator/core/state/state.h"
#include "protocol/agent_messages.h"

/* Starts an epoch, on the loaded store or on an empty one. */
void epoch_begin(struct coordinator *core);

/*
 * False if the agent knew another store. The first proof that this one is behind writes off the
 * nodes and unfinished jobs that it was loaded with, since they have long since moved on.
 */
bool epoch_accepts(struct coordinator *core, const struct store_mark *seen, struct error *error);
