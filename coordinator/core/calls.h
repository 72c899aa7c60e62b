/* Serving clients' calls. */
#pragma once

#include "coordinator/core/peers.h"

void calls_serve(struct coordinator *core, struct peer *peer, struct id client,
                 const struct client_poll *poll);
