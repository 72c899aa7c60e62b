/* The settings and the answer travel over one socket pair, each after its length. */
#include "common/daemon/start.h"

#include "common/bounds.h"
#include "common/memory.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    STARTER_DESCRIPTOR = 3,
};

static bool owes_answer;

static bool send_all(int descriptor, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = send(descriptor, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

static bool receive_all(int descriptor, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = recv(descriptor, (char *)data + done, size - done, 0);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

/* A reader that has gone is no error: the one who waits for it finds out. */
static void send_bytes(int descriptor, struct bytes bytes)
{
    if (send_all(descriptor, &bytes.size, sizeof(bytes.size)))
        send_all(descriptor, bytes.data, bytes.size);
}

static bool receive_bytes(int descriptor, struct arena *arena, struct bytes *bytes)
{
    size_t size;
    if (!receive_all(descriptor, &size, sizeof(size)) || size > MAX_MESSAGE_BYTES)
        return false;
    uint8_t *data = ARENA_NEW(arena, uint8_t, size);
    *bytes = (struct bytes){data, size};
    return receive_all(descriptor, data, size);
}

bool daemon_take_settings(struct arena *arena, struct bytes *settings)
{
    owes_answer = receive_bytes(STARTER_DESCRIPTOR, arena, settings);
    if (owes_answer)
        fcntl(STARTER_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
    return owes_answer;
}

void daemon_answer(struct bytes answer)
{
    if (!owes_answer)
        return;
    owes_answer = false;
    send_bytes(STARTER_DESCRIPTOR, answer);
    close(STARTER_DESCRIPTOR);
}

int daemon_spawn_afresh(pid_t *pid, const char **arguments, const char **environment,
                        const posix_spawn_file_actions_t *actions, bool own_session)
{
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (own_session ? POSIX_SPAWN_SETSID : 0));

    int result = posix_spawn(pid, arguments[0], actions, &attributes, (char **)arguments,
                             (char **)environment);
    posix_spawnattr_destroy(&attributes);
    return result;
}

static int spawn(const char *program, bool detached, int channel, pid_t *pid)
{
    VECTOR(const char *) environment = {0};
    for (char **entry = environ; *entry; entry++)
        if (!text_starts_with(*entry, "GANGWAY_TOKEN="))
            VECTOR_PUSH(environment, *entry);
    VECTOR_PUSH(environment, NULL);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, STARTER_DESCRIPTOR);
    posix_spawn_file_actions_addclosefrom_np(&actions, STARTER_DESCRIPTOR + 1);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (detached) {
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
        posix_spawn_file_actions_addchdir_np(&actions, "/");
    }
    int result = daemon_spawn_afresh(pid, (const char *[]){program, NULL}, environment.items,
                                     &actions, detached);
    posix_spawn_file_actions_destroy(&actions);
    VECTOR_FREE(environment);
    return result;
}

bool daemon_start(const char *program, struct bytes settings, bool detached,
                  struct daemon_child *child, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, ERROR_FAILED, "cannot start %s: %m", program);
    pid_t pid;
    int result = spawn(program, detached, ends[1], &pid);
    close(ends[1]);
    if (result != 0) {
        close(ends[0]);
        return fail(error, ERROR_FAILED, "cannot start %s: %s", program, strerror(result));
    }
    send_bytes(ends[0], settings);
    *child = (struct daemon_child){.pid = pid, .answer = ends[0]};
    return true;
}

bool daemon_take_answer(struct daemon_child *child, struct arena *arena, struct bytes *answer)
{
    bool received = receive_bytes(child->answer, arena, answer);
    close(child->answer);
    child->answer = -1;
    return received;
}

void daemon_ignore_stray_signals(void)
{
    static const int numbers[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGIO, SIGPWR};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        signal(numbers[i], SIG_IGN);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        signal(number, SIG_IGN);
}
