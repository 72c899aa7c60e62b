/* A real server and real links on one loop, over loopback. Each test has a process to itself. */
#pragma once

#include "common/memory.h"
#include "protocol/transport/server.h"
#include "tests/unit/test.h"

#include <netinet/in.h>

struct host {
    struct server *server;
    const char *token; /* if not TOKEN */
    bool echoes;
    int handshake_ms;
    int requests;
    uint32_t connection; /* of the newest request */
    struct principal principal;
    char last[64];
    int closed_by_peer;
    int closed_for_silence;
};

struct guest {
    struct link *link;
    int ups;
    int downs; /* begins anew with the first connection, as a slow handshake may fail before it */
    int messages;
    unsigned last_hash;
    size_t last_size;
    char last[64];
    struct link_ends ends;
    struct error why;
    bool closes_in_handler;
};

extern const char TOKEN[];

struct credentials *credentials_of(const char *token);
void host_open(struct host *host, const char *bind, uint16_t port, int sweep_ms);
void guest_open(struct guest *guest, const char *host, uint16_t port, const char *token,
                enum channel channel);

/* Over 127.0.0.1 with the right token; returns when it is up. */
void guest_connect(struct guest *guest, const struct host *host, enum channel channel);

/* Until it is answered. On a busy machine a large one can take long enough to seem silence. */
void guest_exchange(struct guest *guest, struct bytes bytes);

struct sockaddr_in loopback(uint16_t port);

/* A port that refuses connections, and that nobody else is given while the socket is open. */
int hold_port(uint16_t *port);

/* One that does not answer at all, because its backlog is full. */
uint16_t hold_deaf_port(void);

struct bytes bytes_of(const char *text);
int count_descriptors(void);

/* Runs the loop for at most a few milliseconds. */
void turn(void);

/* A condition that never comes ends the test by its timeout. */
#define RUN_UNTIL(condition) \
    while (!(condition))     \
    turn()
