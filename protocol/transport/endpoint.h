/* One end of a TCP connection, in one form whether nng or the kernel tells of it. */
#pragma once

#include <nng/nng.h>
#include <stdbool.h>
#include <sys/socket.h>

/* An IPv4 address is in its mapped form. There is no padding, and all zeros is no endpoint. */
struct endpoint {
    uint8_t ip[16];
    uint16_t port; /* in network order */
};

struct endpoint endpoint_of_name(const struct sockaddr *name);

/* The near end, or the peer's. None if it is no TCP socket, or was reset. */
struct endpoint endpoint_of_socket(int descriptor, bool peer);

/* The peer's, even while it has not answered. */
struct endpoint endpoint_dialled_by(int descriptor);

/* `option` is NNG_OPT_LOCADDR or NNG_OPT_REMADDR. False if the connection has ended. */
bool endpoint_of_pipe(nng_pipe pipe, const char *option, struct endpoint *endpoint);

void endpoint_ip_text(const struct endpoint *endpoint, char *text, socklen_t size);
