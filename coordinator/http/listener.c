#include "coordinator/http/listener.h"

#include "common/log.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static in_port_t *port_of(union socket_address *address)
{
    return address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port;
}

struct listener listener_of(int descriptor)
{
    union socket_address address = {0};
    socklen_t size = sizeof(address);
    getsockname(descriptor, &address.any, &size);
    struct listener listener = {descriptor, .address.port = ntohs(*port_of(&address))};
    /* In numbers, so that `gangway dashboard` can tell a loopback address however it was named. */
    getnameinfo(&address.any, size, listener.address.host, sizeof(listener.address.host), NULL, 0,
                NI_NUMERICHOST);
    return listener;
}

/* Returns zero or the system's error number. */
static int listen_at(struct listener *listener, const struct addrinfo *found, uint16_t port)
{
    union socket_address address = {0};
    socklen_t size = found->ai_addrlen;
    memcpy(&address, found->ai_addr, size);
    *port_of(&address) = htons(port);

    int descriptor = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return errno;
    if (setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(descriptor, &address.any, size) != 0 || listen(descriptor, SOMAXCONN) != 0) {
        int failure = errno;
        close(descriptor);
        return failure;
    }
    *listener = listener_of(descriptor);
    return 0;
}

bool listener_open(struct listener *listener, const char *host, struct maybe_int port,
                   uint16_t last_port, struct error *error)
{
    struct address wanted = {.port = port.set ? (uint16_t)port.value : DEFAULT_DASHBOARD_PORT};
    snprintf(wanted.host, sizeof(wanted.host), "%s", host);
    struct addrinfo *found;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    int failure = getaddrinfo(wanted.host, NULL, &hints, &found);
    if (failure)
        return fail(error, ERROR_INVALID, "--dashboard-host %s: %s", host, gai_strerror(failure));

    if (port.value || !last_port || listen_at(listener, found, last_port) != 0)
        failure = listen_at(listener, found, wanted.port);
    if (failure == EADDRINUSE && !port.set) {
        log_info("port %u is busy, so the dashboard takes another", wanted.port);
        failure = listen_at(listener, found, 0);
    }
    freeaddrinfo(found);
    return !failure || fail(error, ERROR_FAILED, "cannot serve the dashboard on %s: %s; %s",
                            address_text(&wanted).text, strerror(failure),
                            failure == EADDRINUSE || failure == EACCES
                                ? "choose another --dashboard-port, or 0 for a free one"
                                : "--dashboard-host takes one of this machine's addresses");
}
