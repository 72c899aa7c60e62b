/* Giving clients the results of their calls. */
#pragma once

#include "coordinator/core/state/state.h"

/* Either of `error` and `payload` may be NULL. */
void peer_reply(struct coordinator *core, struct caller caller, const struct error *error,
                const struct payload *payload);

/* Answers a parked client, if it is due or has results. False if some wait for the store. */
bool peer_send_results(struct coordinator *core, struct peer *peer);
