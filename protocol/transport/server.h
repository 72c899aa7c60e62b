/*
 * The coordinator's end of all connections: one port with mutual TLS, serving the three channels,
 * and the local socket, serving requests.
 * Everything here, handlers included, runs on the loop's thread, and never inside a call to one of
 * these functions. A server lasts as long as its process.
 */
#pragma once

#include "protocol/heads.h"
#include "protocol/transport/link.h"

enum {
    DEFAULT_SWEEP_MS = 5000,
    DEFAULT_HANDSHAKE_MS = 10000,
    SILENT_SWEEPS = 12, /* ends a connection without requests; twice as many, a stuck subscriber */
};

struct server_options {
    struct address address; /* an empty host is every interface, and port zero any free one */
    struct credentials *credentials;
    int sweep_ms;
    int handshake_ms; /* for a connection to finish its handshakes; zero is the default */
};

struct server_handlers {
    /* The bytes are valid during the call. */
    void (*request)(void *context, uint32_t connection, struct principal principal,
                    struct bytes bytes);
    /* For a connection that has made a request. `by_peer` is false if it was closed for silence. */
    void (*closed)(void *context, uint32_t connection, bool by_peer);
};

/* Raises the process's limit on descriptors. `handlers` must outlive the server. */
struct server *server_open(struct ev_loop *loop, const struct server_options *options,
                           const struct server_handlers *handlers, void *context,
                           struct error *error);

uint16_t server_port(const struct server *server);

/* Answers the connection's newest request, unless that has been answered. Bytes are not empty. */
void server_answer(struct server *server, uint32_t connection, struct bytes bytes);

/* To every subscriber of the channel. One that is too far behind loses the oldest. */
void server_publish(struct server *server, enum channel channel, struct bytes bytes);

/* How many subscribe to the events. */
uint32_t server_watchers(const struct server *server);

/* Closes the subscriptions of personal tokens for which `admits` is false. */
void server_review_subscribers(struct server *server,
                               bool (*admits)(void *context, struct principal principal));

/*
 * For one of several heads: what peers are told from now on. Their routes (route.h) leave a head
 * that does not lead, and come to one that does.
 */
void server_set_heads(struct server *server, const struct heads *heads);

/*
 * For a request that only the leader serves. No later one of that connection reaches the handler,
 * since it would pass this one.
 */
void server_turn_away(struct server *server, uint32_t connection);

/* No handler hears of them again. */
void server_disconnect(struct server *server, uint32_t connection);
void server_disconnect_all(struct server *server);
