/*
 * Requests to etcd's JSON gateway, on the loop and over kept connections. They go to one member
 * until it fails, and then to the next. A request that could not be sent is tried on the others;
 * one that may have been sent fails, and may still take effect.
 */
#pragma once

#include "common/error.h"
#include "protocol/etcd_settings.h"

#include <ev.h>

/* With an HTTP status and a body that is valid during the call, or else with a failure. */
typedef void gateway_done(void *context, const char *url, long status, struct bytes body,
                          const struct error *failure);

/* `settings` must outlive it. */
struct gateway *gateway_open(struct ev_loop *loop, const struct etcd_settings *settings,
                             struct error *error);

/* Takes `body`, and frees it. `done` comes once, from the loop, within about `timeout_ms`. */
void gateway_post(struct gateway *gateway, const char *path, char *body, int64_t timeout_ms,
                  gateway_done *done, void *context);
