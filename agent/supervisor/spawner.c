#include "agent/supervisor/spawner.h"

#include "agent/supervisor/board.h"
#include "agent/supervisor/descriptors.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Out of the way, since descriptors that arrive take the lowest free numbers. */
    REQUESTS = SUPERVISOR_DESCRIPTORS_END,
};

static bool is_spawner(void)
{
    int type = 0;
    getsockopt(SUPERVISOR_SOCKET_DESCRIPTOR, SOL_SOCKET, SO_TYPE, &type,
               &(socklen_t){sizeof(type)});
    return type == SOCK_SEQPACKET;
}

static void become_supervisor(void)
{
    pid_t pid = setsid();
    if (pid < 0 || send(REQUESTS, &pid, sizeof(pid), MSG_NOSIGNAL) < 0)
        _exit(EXIT_FAILURE);
    close(REQUESTS);
}

/* After any failure it exits, and the agent starts that supervisor by itself. */
void spawner_serve(void)
{
    if (!is_spawner())
        return;
    prctl(PR_SET_NAME, SPAWNER_NAME);
    dup2(SUPERVISOR_SOCKET_DESCRIPTOR, REQUESTS);
    for (;;) {
        close_range(SUPERVISOR_SOCKET_DESCRIPTOR, REQUESTS - 1, 0);
        int handed[MAX_PASSED_DESCRIPTORS];
        if (!descriptors_receive(REQUESTS, handed, 0) || handed[0] != SUPERVISOR_SOCKET_DESCRIPTOR)
            _exit(EXIT_SUCCESS);
        /* libc has no fork that takes flags. */
        long pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, NULL, NULL, NULL, NULL);
        if (pid < 0)
            _exit(EXIT_FAILURE);
        if (pid == 0)
            break;
    }
    become_supervisor();
}
