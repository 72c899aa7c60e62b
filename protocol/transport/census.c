#include "protocol/transport/census.h"

#include <dirent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

/* Steps to the next TCP socket on the port. Returns its descriptor, or -1 at the end. */
static int next_socket(DIR *descriptors, uint16_t port, int *state)
{
    for (struct dirent *entry; (entry = readdir(descriptors));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        struct tcp_info info;
        socklen_t size = sizeof(info);
        if (entry->d_name[0] != '.' && endpoint_of_socket(descriptor, false).port == htons(port) &&
            getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) == 0) {
            *state = info.tcpi_state;
            return descriptor;
        }
    }
    return -1;
}

static uint64_t inode_of(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

/* Kept open, for it is needed most when descriptors have run out. */
static DIR *list_descriptors(void)
{
    static DIR *descriptors;
    if (descriptors)
        rewinddir(descriptors);
    else
        descriptors = opendir("/proc/self/fd");
    return descriptors;
}

bool census_take(uint16_t port, struct census *census)
{
    DIR *descriptors = list_descriptors();
    if (!descriptors)
        return false;
    for (int descriptor, state; (descriptor = next_socket(descriptors, port, &state)) >= 0;) {
        struct accepted socket = {.descriptor = descriptor, .inode = inode_of(descriptor)};
        if (state == TCP_ESTABLISHED)
            socket.peer = endpoint_of_socket(descriptor, true);
        if (state != TCP_LISTEN)
            VECTOR_PUSH(census->sockets, socket);
    }
    return true;
}

/*
 * nng could close the descriptor and accept another under its number between the two calls. That
 * peer would dial again, which is a lesser evil than needing a free descriptor for a duplicate.
 */
void census_shut_down(const struct accepted *socket)
{
    if (inode_of(socket->descriptor) == socket->inode)
        shutdown(socket->descriptor, SHUT_RDWR);
}

void census_tune_listener(uint16_t port, int stall_ms)
{
    DIR *descriptors = list_descriptors();
    if (!descriptors)
        return;
    for (int descriptor, state; (descriptor = next_socket(descriptors, port, &state)) >= 0;) {
        if (state != TCP_LISTEN)
            continue;
        listen(descriptor, SOMAXCONN); /* nng's backlog of 128 is short for a cluster's agents */
        setsockopt(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &stall_ms, sizeof(stall_ms));
    }
}
