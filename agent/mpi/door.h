/*
 * The loopback port through which ranks reach their MPI server. PMIx and PMI speak only TCP, and
 * believe what a client says of itself, so the kernel is asked whose each connection is.
 */
#pragma once

#include "common/error.h"

#include <stdint.h>

/* A listening socket that never blocks, or -1. */
int door_open(uint16_t *port, struct error *error);

/*
 * Accepts one connection. `connection` is -1 if there was none, or it was another user's and
 * not `anyones` will do. False if connections cannot be accepted or judged.
 */
bool door_accept(int door, bool anyones, int *connection, struct error *error);

/* Whether the other end of an accepted connection is open, and this user's. */
bool door_is_own(int connection);
