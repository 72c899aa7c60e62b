/* Passing open files over a Unix socket. */
#pragma once

#include <stdbool.h>

enum {
    MAX_PASSED_DESCRIPTORS = 3,
};

/* Never waits. */
bool descriptors_send(int socket, const int *descriptors, int count);

/* Returns how many came, each close-on-exec; or zero. `flags` are those of recvmsg. */
int descriptors_receive(int socket, int descriptors[static MAX_PASSED_DESCRIPTORS], int flags);
