/*
 * The dashboard and /metrics: libmicrohttpd on the coordinator's own loop, with no thread. The
 * connections, and the time and memory of each, are bounded, so no browser can hold up the loop or
 * use up its descriptors.
 */
#pragma once

#include "coordinator/http/listener.h"
#include "coordinator/http/raw.h"
#include "coordinator/http/site.h"
#include "protocol/start_messages.h"

/* Nothing is answered until the loop runs. */
struct http_server *http_open(struct ev_loop *loop, const struct coordinator_settings *settings,
                              struct listener listener, struct site_source source,
                              struct error *error);

/* Where it listens, in numbers. */
const struct address *http_address(const struct http_server *server);

/* For one of several heads, which may have no core. */
struct http_relay {
    void *context;
    bool (*has_core)(void *context);
    /* Takes all requests while there is none, and those for /metrics. `done` comes from the loop.
     */
    void (*ask)(void *context, const char *target, raw_done *done, void *asker);
};
void http_set_relay(struct http_server *server, struct http_relay relay);

/* What the site itself answers for a path with its query. False if it cannot be asked. */
bool http_fetch(struct http_server *server, const char *target, raw_done *done, void *context);

/* Accepts NULL. */
void http_close(struct http_server *server);
