/* What ranks need of this machine's network: a port to meet on, and an interface's name. */
#pragma once

#include "protocol/restart/handover.h"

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

/* clang-format off */
SCHEMA_STRUCT(handed_port, (COUNT, port, UINT16_MAX), (COUNT, lock, INT32_MAX));
/* clang-format on */
struct handed_port_list ports_hand_over(const struct ports *ports, struct parcel *parcel);
void ports_take_over(struct ports *ports, const struct handed_port_list *handed);

/* The interface that has this IP address, or NULL. */
const char *network_interface(const char *address, struct arena *arena);
