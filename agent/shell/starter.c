#include "agent/shell/starter.h"

#include "agent/supervisor/board.h"
#include "agent/supervisor/descriptors.h"
#include "common/clock.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define LULL_S 0.5 /* without a start, which ends a burst */

enum {
    STARTS_BEFORE_SPAWNER = 8,
    PATIENCE_MS = 200,
};

static bool has_spawner(const struct starter *starter)
{
    return ev_is_active(&starter->spawner);
}

static void end_burst(struct starter *starter)
{
    starter->starts = 0;
    if (!has_spawner(starter))
        return;
    /* It may be frozen. Once it is reaped, its id may be another's. */
    if (!starter->spawner.rpid)
        kill(starter->spawner.pid, SIGKILL);
    ev_child_stop(starter->loop, &starter->spawner);
    close(starter->socket);
}

static void on_lull(struct ev_loop *loop, ev_timer *lull, int events)
{
    (void)events;
    ev_timer_stop(loop, lull);
    end_burst(CONTAINER_OF(lull, struct starter, lull));
}

static void on_spawner_ended(struct ev_loop *loop, ev_child *spawner, int events)
{
    (void)loop, (void)events;
    end_burst(CONTAINER_OF(spawner, struct starter, spawner));
}

bool starter_init(struct starter *starter, struct ev_loop *loop, struct error *error)
{
    *starter = (struct starter){.loop = loop};
    ev_timer_init(&starter->lull, on_lull, 0, LULL_S);
    return program_find(&starter->program, SUPERVISOR_PROGRAM, error);
}

static void start_spawner(struct starter *starter)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    pid_t pid;
    if (program_start(&starter->program, &ends[1], 1, &pid, NULL)) {
        starter->socket = ends[0];
        ev_child_init(&starter->spawner, on_spawner_ended, pid, 0);
        starter->spawner.rpid = 0;
        ev_child_start(starter->loop, &starter->spawner);
    } else {
        close(ends[0]);
    }
    close(ends[1]);
}

static bool await_answer(int socket)
{
    int64_t until_us = clock_now().steady_us + PATIENCE_MS * MILLISECOND_US;
    for (int64_t left_us; (left_us = until_us - clock_now().steady_us) > 0;)
        if (poll(&(struct pollfd){socket, POLLIN, 0}, 1, (int)(left_us / MILLISECOND_US) + 1) > 0)
            return true;
    return false;
}

/* If this fails, no supervisor has come of it, or will. */
static bool ask_spawner(int socket, const int *handed, int count, pid_t *pid)
{
    if (!descriptors_send(socket, handed, count))
        return false;
    if (!await_answer(socket))
        shutdown(socket, SHUT_RDWR);
    return recv(socket, pid, sizeof(*pid), MSG_DONTWAIT) == sizeof(*pid);
}

void starter_expect(struct starter *starter, uint32_t starts)
{
    if (!ev_is_active(&starter->lull) && starts > STARTS_BEFORE_SPAWNER)
        starter->starts = STARTS_BEFORE_SPAWNER;
}

bool starter_start(struct starter *starter, const int *handed, int count, pid_t *pid,
                   struct error *error)
{
    ev_timer_again(starter->loop, &starter->lull);
    if (!has_spawner(starter) && ++starter->starts > STARTS_BEFORE_SPAWNER)
        start_spawner(starter);
    if (has_spawner(starter)) {
        if (ask_spawner(starter->socket, handed, count, pid))
            return true;
        end_burst(starter);
    }
    return program_start(&starter->program, handed, count, pid, error);
}

bool starter_owns(const struct starter *starter, pid_t child)
{
    return has_spawner(starter) && starter->spawner.pid == child;
}

void starter_end(struct starter *starter)
{
    pid_t spawner = has_spawner(starter) ? starter->spawner.pid : 0;
    end_burst(starter);
    if (spawner)
        waitpid(spawner, NULL, 0);
}
