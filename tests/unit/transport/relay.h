/* A relay between links and a server, which passes only so many of the server's TLS records. */
#pragma once

#include "tests/unit/transport/rig.h"

enum {
    TLS_HANDSHAKE_RECORDS = 6, /* the next is the answer to the websocket's upgrade */
};

#define RELAY_HOST "127.0.0.2"

struct relay {
    int records;   /* for each connection */
    bool hangs_up; /* after those, or else it reads the server no more */
    uint16_t port;
    int listener;
    uint16_t server_port;
};

/* It serves one connection at a time, on a thread of its own, for as long as the test runs. */
void relay_start(struct relay *relay, const struct host *host);
