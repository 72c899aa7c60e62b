/* What a head tells its peers of all the heads. */
#pragma once

#include "coordinator/heads/election.h"
#include "protocol/transport/server.h"

/* `serves`: this head, `self`, has a core. */
void roster_publish(struct server *server, const char *self, const struct election_view *view,
                    bool serves);
