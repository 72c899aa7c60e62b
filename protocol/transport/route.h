/*
 * The way of an agent or a client to whichever head leads. To its user it is one link of
 * CHANNEL_REQUESTS, which goes down and comes up again when the leader changes; the promises of
 * link.h hold. With one head it is just that link, and sends nothing of its own.
 */
#pragma once

#include "protocol/transport/address_list.h"

struct route_options {
    const struct address_list *stated;
    struct credentials *credentials; /* these two must outlive the route */
    const struct link_handlers *handlers;
    void *context;
    const char *memory; /* a folder in which to remember the heads, or NULL */
    bool is_client;     /* it may use the local socket, and dials ahead of the crowd of agents */
};

struct route *route_open(struct ev_loop *loop, const struct route_options *options,
                         struct error *error);

/* As link_send. */
void route_send(struct route *route, struct bytes bytes);

/* While it is up: a link to the same head, for broadcasts. Close it when the route goes down. */
struct link *route_subscribe(struct route *route, enum channel channel,
                             const struct link_handlers *handlers, void *context);

/* These three are NULL while it is down; and the heads also if there is only one. */
const struct link *route_link(const struct route *route);
const struct address *route_address(const struct route *route);
const struct heads *route_heads(const struct route *route);

/* The stated addresses, and then those that were learnt. The text changes in place. */
const char *route_addresses(const struct route *route);

/* Whether a head answers, but says that nothing can be served. If so, `why` gets its reason. */
bool route_is_leaderless(const struct route *route, struct error *why);

/* Whether at each of its addresses nothing listens, or a head that has long been without etcd. */
bool route_is_refused(const struct route *route);

/* No handler is called after this, and it may be called from one. Accepts NULL. */
void route_close(struct route *route);
