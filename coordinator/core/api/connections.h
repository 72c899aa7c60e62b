/* Closing connections, and sending each peer its one message of a turn. */
#pragma once

#include "coordinator/core/state/state.h"

/* Forgets a connection that has ended, or ends one. */
void peer_forget(struct coordinator *core, struct peer *peer, bool closed_by_peer);
void peer_close(struct coordinator *core, struct peer *peer);

/* True if it was closed in this turn, so that what still arrives on it is too late. */
bool peer_is_closing(const struct coordinator *core, uint32_t connection);

/* Answers each parked peer that is due or has news. What waits for the store stays behind. */
void peers_send(struct coordinator *core);

/* Results that were waiting for a transaction that failed are not to be given. */
void peers_drop_results(struct coordinator *core);
void peers_free(struct coordinator *core);
