/* Calls that were held up by a search of the history. */
#pragma once

#include "coordinator/core/state/state.h"

/* Serves the peer's first. False if that needs a search, which has then been asked for. */
bool receive_held_call(struct coordinator *core, struct peer *peer);

/* Serves them in order, up to one that needs a search. */
void receive_held_calls(struct coordinator *core, struct peer *peer);
