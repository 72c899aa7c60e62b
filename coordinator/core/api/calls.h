/* Accepting a client's poll. */
#pragma once

#include "coordinator/core/state/state.h"

/* True if the poll's calls are to be served. `is_newest` says that no later poll overtook it. */
bool calls_accept_poll(struct coordinator *core, struct peer *peer, struct id client,
                       const struct client_poll *poll, bool *is_newest);
