/*
 * Closes connections in a child that the program forks. The child could not use them, and they
 * would hide its parent's death from the coordinator.
 */
#pragma once

#include "common/chain.h"

#include <sys/types.h>

/* Embedded by the socket's owner. A zeroed one is not in force. */
struct fork_guard {
    struct chain_link link;
    int descriptor;
    ino_t inode; /* nng may close the socket first, and another file take its number */
};

/* Both are for any thread. */
void fork_guard_begin(struct fork_guard *guard, int descriptor);
void fork_guard_end(struct fork_guard *guard);
