/*
 * The local socket, by which a client on the head reaches the coordinator without TLS. It is an
 * abstract Unix socket, so it is seen exactly where the port's loopback is. Each end demands that
 * the other runs as the same user, and proves that it has the token.
 */
#pragma once

#include "protocol/credentials/credentials.h"
#include "protocol/transport/link.h"

/* From the token and where the coordinator listens. It names the socket, and signs the proofs. */
struct local_key {
    struct digest secret;
};

/* `address` is in numbers, as the coordinator has bound it. */
struct local_key local_key_of(const struct credentials *credentials, const struct address *address);

/* As those of a stream. Messages flow only after `proven`. */
struct local_handlers {
    void (*proven)(void *context);
    void (*message)(void *context, struct bytes bytes);
    void (*ended)(void *context);
};

/* A descriptor that does not block, or -1 and errno. */
int local_listen(const struct local_key *key);

/* Takes over a descriptor that was accepted there. NULL if the peer is another user. */
struct local *local_admit(struct ev_loop *loop, int descriptor, const struct local_key *key,
                          const struct local_handlers *handlers, void *context);

/* Never waits. NULL unless `address` plainly is this machine, and this user listens for it. */
struct local *local_dial(struct ev_loop *loop, const struct address *address,
                         const struct credentials *credentials,
                         const struct local_handlers *handlers, void *context);

void local_send(struct local *local, struct bytes bytes);

/* No handler is called after this, and it may be called from one. Accepts NULL. */
void local_close(struct local *local);
