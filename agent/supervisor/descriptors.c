#include "agent/supervisor/descriptors.h"

#include <assert.h>
#include <string.h>
#include <sys/socket.h>

struct passage {
    struct msghdr header;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(MAX_PASSED_DESCRIPTORS * sizeof(int))];
};

static struct cmsghdr *prepare(struct passage *passage, size_t size)
{
    *passage = (struct passage){.header = {.msg_iov = &passage->data,
                                           .msg_iovlen = 1,
                                           .msg_control = passage->control,
                                           .msg_controllen = CMSG_LEN(size)},
                                .data = {&passage->byte, 1}};
    return (struct cmsghdr *)(void *)passage->control;
}

bool descriptors_send(int socket, const int *descriptors, int count)
{
    assert(count > 0 && count <= MAX_PASSED_DESCRIPTORS);
    size_t size = (size_t)count * sizeof(int);
    struct passage passage;
    struct cmsghdr *rights = prepare(&passage, size);
    *rights = (struct cmsghdr){CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), descriptors, size);
    return sendmsg(socket, &passage.header, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

int descriptors_receive(int socket, int descriptors[static MAX_PASSED_DESCRIPTORS], int flags)
{
    struct passage passage;
    const struct cmsghdr *rights = prepare(&passage, MAX_PASSED_DESCRIPTORS * sizeof(int));
    if (recvmsg(socket, &passage.header, MSG_CMSG_CLOEXEC | flags) <= 0 ||
        passage.header.msg_flags & MSG_CTRUNC || rights->cmsg_type != SCM_RIGHTS)
        return 0;
    size_t size = rights->cmsg_len - CMSG_LEN(0);
    memcpy(descriptors, CMSG_DATA(rights), size);
    return (int)(size / sizeof(int));
}
