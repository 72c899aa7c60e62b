/*
 * The TCP connections that this process has accepted on a port, as the kernel sees them. nng shows
 * none before its handshakes are done, never times one out, and misses the end of some.
 */
#pragma once

#include "common/memory.h"
#include "protocol/transport/endpoint.h"

struct accepted {
    int descriptor;
    uint64_t inode;
    struct endpoint peer; /* zero once the peer has hung up */
};

struct census {
    VECTOR(struct accepted) sockets;
};

/* False if the descriptors cannot be listed now. */
bool census_take(uint16_t port, struct census *census);

/* Ends the connection, if the descriptor is still that one. Its owner then closes it. */
void census_shut_down(const struct accepted *socket);

/* Sets on the listening socket what nng has no option for. Accepted sockets inherit it. */
void census_tune_listener(uint16_t port, int stall_ms);
