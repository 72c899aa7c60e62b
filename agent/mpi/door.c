#include "agent/mpi/door.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

int door_open(uint16_t *port, struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int door = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Connections inherit TCP_NODELAY. */
    if (door >= 0 && setsockopt(door, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
        bind(door, (struct sockaddr *)&address, size) == 0 && listen(door, SOMAXCONN) == 0 &&
        getsockname(door, (struct sockaddr *)&address, &size) == 0) {
        *port = ntohs(address.sin_port);
        return door;
    }
    error_set(error, ERROR_FAILED, "cannot open a loopback port for MPI: %m");
    if (door >= 0)
        close(door);
    return -1;
}

/* Looks up the socket at `own` that is connected to `other`. False, with errno, if there is none.
 */
static bool look_up(const struct sockaddr_in *own, const struct sockaddr_in *other,
                    struct inet_diag_msg *found)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{.nlmsg_len = sizeof(request),
                  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                  .nlmsg_flags = NLM_F_REQUEST},
                 {.sdiag_family = AF_INET,
                  .sdiag_protocol = IPPROTO_TCP,
                  .id = {.idiag_sport = own->sin_port,
                         .idiag_dport = other->sin_port,
                         .idiag_src = {own->sin_addr.s_addr},
                         .idiag_dst = {other->sin_addr.s_addr},
                         .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    struct {
        struct nlmsghdr header;
        union {
            struct inet_diag_msg socket;
            struct nlmsgerr refusal;
        };
    } answer;
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;
    bool answered = send(kernel, &request, sizeof(request), 0) > 0 &&
                    recv(kernel, &answer, sizeof(answer), 0) > 0;
    close(kernel);
    if (!answered)
        return false;
    if (answer.header.nlmsg_type == NLMSG_ERROR) {
        errno = -answer.refusal.error;
        return false;
    }
    *found = answer.socket;
    return true;
}

bool door_is_own(int connection)
{
    struct sockaddr_in here = {0}, there = {0};
    getsockname(connection, (struct sockaddr *)&here, &(socklen_t){sizeof(here)});
    getpeername(connection, (struct sockaddr *)&there, &(socklen_t){sizeof(there)});
    /* A socket that has been closed is shown as root's. */
    struct inet_diag_msg found;
    return look_up(&there, &here, &found) && found.idiag_state == TCP_ESTABLISHED &&
           found.idiag_uid == geteuid();
}

bool door_accept(int door, bool anyones, int *connection, struct error *error)
{
    *connection = accept4(door, NULL, NULL, SOCK_CLOEXEC);
    if (*connection < 0)
        return errno == EAGAIN || errno == ECONNABORTED || errno == EINTR ||
               fail(error, ERROR_FAILED, "cannot accept a connection for MPI: %m");
    if (!anyones && door_is_own(*connection))
        return true;
    if (!anyones) {
        close(*connection);
        *connection = -1;
    }
    /* The door itself can be found, unless the kernel answers no such question. */
    struct sockaddr_in here = {0};
    struct inet_diag_msg found;
    getsockname(door, (struct sockaddr *)&here, &(socklen_t){sizeof(here)});
    return look_up(&here, &(struct sockaddr_in){0}, &found) ||
           fail(error, ERROR_FAILED,
                "cannot tell whose a connection for MPI is (%m): the kernel needs tcp_diag");
}
