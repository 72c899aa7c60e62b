/* What ranks need of this machine's network: a port to meet on, and an interface's name. */
#pragma once

#include "common/arena.h"
#include "common/memory.h"

struct held_port {
    uint16_t port;
    int lock;
};

/* A zeroed one is ready. */
struct ports {
    uint32_t cursor;
    VECTOR(struct held_port) held;
};

/* A port that nothing uses and that no agent on this host will give out meanwhile; or zero. */
uint16_t ports_take(struct ports *ports);
void ports_give(struct ports *ports, uint16_t port);

/* The interface that has this IP address, or NULL. */
const char *network_interface(const char *address, struct arena *arena);
