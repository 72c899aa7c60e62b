/*
 * The dialling end of a connection to the coordinator, at one address; route.h finds the
 * leader among several. It keeps dialling, with jitter, until it is closed. Everything here,
 * handlers included, runs on the loop's thread, and never inside a call to one of these functions.
 * It neither aborts nor prints.
 */
#pragma once

#include "common/error.h"
#include "common/list.h"
#include "protocol/credentials/credentials.h"

#include <ev.h>

enum {
    DEFAULT_PORT = 6479,
};

struct address {
    char host[256];
    uint16_t port;
};

/* HOST, HOST:PORT, [IPV6] or [IPV6]:PORT. */
bool address_parse(const char *text, struct address *address, struct error *error);

struct address_text {
    char text[272];
};
struct address_text address_text(const struct address *address);

/* Gives `ip` the host's first IP address. Returns zero or getaddrinfo's error, and can block. */
int resolve_host(const char *host, struct address *ip);

enum channel {
    CHANNEL_REQUESTS, /* req/rep */
    CHANNEL_BEACON,   /* pub/sub, for agents */
    CHANNEL_EVENTS,   /* pub/sub, for watchers */
};

/* The IP addresses of a connection's two ends. */
struct link_ends {
    char local[64];
    char remote[64];
};

struct link_handlers {
    void (*up)(void *context, const struct link_ends *ends);
    /* A dial failed, or the connection ended: ERROR_TOKEN or ERROR_UNREACHABLE. */
    void (*down)(void *context, const struct error *why);
    /* The bytes are valid during the call. */
    void (*message)(void *context, struct bytes bytes);
};

/*
 * A connection on which nothing has arrived for some seconds is closed and dialled again, so the
 * user of CHANNEL_REQUESTS must keep polling. `credentials` and `handlers` must outlive the link.
 */
struct link *link_open(struct ev_loop *loop, const struct address *address,
                       struct credentials *credentials, enum channel channel,
                       const struct link_handlers *handlers, void *context, struct error *error);

/*
 * For a new link of CHANNEL_REQUESTS: each dial first tries the local socket (local.h). A
 * connection over that has empty `ends`.
 */
void link_prefer_local(struct link *link);

/* For a new link that is in no hurry: it waits until all others like `leader` have had their turn.
 */
void link_follow(struct link *link, const struct link *leader);

/* For a new link: its first dial waits that long. */
void link_postpone(struct link *link, int64_t ms);

/* If it is waiting to dial, it waits no longer than that. */
void link_hurry(struct link *link, int64_t ms);

/* How long the coordinator would take to shake hands with all of its peers again. */
uint32_t link_spread_ms(const struct link *link);

/* For a new link that takes another's place: its peers will be the same, and dial at the same time.
 */
void link_expect_crowd(struct link *link, uint32_t spread_ms);

/* One of several heads tells of them all after the first request, and whenever that changes. */
struct heads;
void link_hear_of_heads(struct link *link, void (*handler)(void *context, const struct heads *));

/* Copies and queues a request. It goes out on the present connection, in order, or not at all. */
void link_send(struct link *link, struct bytes bytes);

/* Whether it is down because its last dial found nothing listening at the address. */
bool link_is_refused(const struct link *link);

/* No handler is called after this, and it may be called from one. Accepts NULL. */
void link_close(struct link *link);
