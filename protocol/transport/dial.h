/*
 * One attempt to connect, and the connection if it succeeds. It has a socket to itself, so nothing
 * that was queued for one connection can leave on the next. nng tells why a dial failed only when
 * it blocks, so the dialling is done on a thread of its own.
 */
#pragma once

#include "protocol/transport/channel.h"
#include "protocol/transport/inbox.h"

enum dial_failure {
    DIAL_UNANSWERED,       /* perhaps only this machine is cut off */
    DIAL_UNRESOLVED,       /* the name gave no address, as perhaps for every other member */
    DIAL_REFUSED,          /* nothing listens at the address */
    DIAL_HANDSHAKE_FAILED, /* at a cost to the coordinator, which may be overloaded */
};

struct dial_outcome {
    bool connected;
    struct link_ends ends;
    struct error why;
    enum dial_failure failure;
};

/* `wake` is sent when the outcome is known, and after that for arrivals. NULL without resources. */
struct dial *dial_start(struct ev_loop *loop, ev_async *wake, const struct address *address,
                        const struct credentials *credentials, enum channel channel);

/* NULL while it is dialling. */
const struct dial_outcome *dial_outcome(struct dial *dial);

/* Once connected: messages, and INBOX_CLOSED at the end. It names the socket to send on. */
struct inbox *dial_inbox(struct dial *dial);

/* Never waits. A dial in progress ends by itself within seconds. Accepts NULL. */
void dial_close(struct dial *dial);
