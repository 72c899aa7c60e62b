/* What the two ends of a channel must agree on. Results are nng's. */
#pragma once

#include "protocol/transport/link.h"

#include <nng/nng.h>
#include <nng/supplemental/tls/tls.h>

enum {
    CHANNEL_COUNT = CHANNEL_EVENTS + 1,
    /*
     * Raw REP silently drops replies beyond 64 queued for a connection. So a request's id counts
     * up, a reply confirms every request up to the id that it carries, and a link keeps at most
     * this many unconfirmed. A server that has answered none of the last RECEIPT_REQUESTS sends an
     * empty reply, which only confirms.
     */
    MAX_REQUESTS_IN_FLIGHT = 64,
    RECEIPT_REQUESTS = MAX_REQUESTS_IN_FLIGHT / 2,
    MAX_QUEUED_MESSAGES = 8192, /* the most that nng allows */
};

#define REQUEST_ID_MARK UINT32_C(0x80000000)

int channel_open_listening(enum channel channel, nng_socket *socket);
int channel_open_dialling(enum channel channel, nng_socket *socket);

struct channel_url {
    char text[320];
};
struct channel_url channel_url(enum channel channel, const struct address *address);

/* Demands a certificate from the cluster's authority. The caller frees `config` on success. */
int channel_tls(const struct credentials *credentials, nng_tls_mode mode, nng_tls_config **config);

/*
 * Before its bytes, every message from the server has four more: the milliseconds that it would
 * take to shake hands with all of its peers again. Links spread their redials over that time.
 */
nng_msg *channel_server_message(uint32_t spread_ms, struct bytes bytes);
nng_msg *channel_request(struct bytes bytes); /* both are NULL when memory runs out */
struct bytes channel_message_bytes(nng_msg *message);

/* As nng_sendmsg, but if nng's threads sleep, this one sees the message off instead. */
int channel_send_at_once(nng_socket socket, nng_msg *message, int flags);
