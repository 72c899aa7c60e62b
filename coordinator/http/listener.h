/* The dashboard's listening socket. */
#pragma once

#include "protocol/schema.h"
#include "protocol/transport/link.h"

enum {
    DEFAULT_DASHBOARD_PORT = 8479,
};

struct listener {
    int descriptor;
    struct address address;
};

/* For a socket that listens already. */
struct listener listener_of(int descriptor);

/* No port means the default, or any if that is busy. With none or 0, the last is tried first. */
bool listener_open(struct listener *listener, const char *host, struct maybe_int port,
                   uint16_t last_port, struct error *error);
