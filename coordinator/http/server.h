/*
 * The dashboard and /metrics: libmicrohttpd on the coordinator's own loop, with no thread. The
 * connections, and the time and memory of each, are bounded, so no browser can hold up the loop or
 * use up its descriptors.
 */
#pragma once

#include "coordinator/http/site.h"
#include "protocol/start_messages.h"
#include "protocol/transport/link.h"

/* Nothing is answered until the loop runs. */
struct http_server *http_open(struct ev_loop *loop, const struct coordinator_settings *settings,
                              struct site_source source, struct error *error);

/* Where it listens, in numbers. */
const struct address *http_address(const struct http_server *server);

/* Accepts NULL. */
void http_close(struct http_server *server);
