/* The settings and the answer travel over one socket pair, each after its length. */
#define SCHEMA_TABLES
#include "protocol/transport/daemon.h"

#include "common/memory.h"
#include "protocol/codec.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_POOLED_BLOCK_BYTES = 4 << 20,
    MALLOC_POOLS = 4,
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
static void send_value(int descriptor, const struct schema *schema, const void *value)
{
    struct buffer buffer = {0};
    if (!codec_encode(schema, value, &buffer, NULL))
        out_of_memory();
    struct bytes bytes = buffer_bytes(&buffer);
    if (send_all(descriptor, &bytes.size, sizeof(bytes.size)))
        send_all(descriptor, bytes.data, bytes.size);
    buffer_free(&buffer);
}

static bool receive_value(int descriptor, const struct schema *schema, struct arena *arena,
                          void *value)
{
    size_t size;
    if (!receive_all(descriptor, &size, sizeof(size)) || size > MAX_MESSAGE_BYTES)
        return false;
    uint8_t *data = must_allocate(size, 1);
    bool received = receive_all(descriptor, data, size) &&
                    codec_decode(schema, (struct bytes){data, size}, arena, value, NULL);
    free(data);
    return received;
}

bool daemon_read_settings(const struct schema *schema, struct arena *arena, void *settings,
                          struct error *error)
{
    if (!receive_value(STARTER_DESCRIPTOR, schema, arena, settings))
        return fail(error, ERROR_INVALID, "%s is not run by hand: use `gangway start`",
                    program_invocation_short_name);
    fcntl(STARTER_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
    owes_answer = true;
    return true;
}

void daemon_report(const struct readiness *readiness)
{
    if (!owes_answer)
        return;
    owes_answer = false;
    send_value(STARTER_DESCRIPTOR, &readiness_schema, readiness);
    close(STARTER_DESCRIPTOR);
}

void daemon_report_failure(const struct error *error)
{
    daemon_report(&(struct readiness){.refusal = {error->code, error->message}});
}

static int spawn(const char *program, const char *const *arguments, bool detached, int channel,
                 pid_t *pid)
{
    VECTOR(const char *) words = {0};
    VECTOR_PUSH(words, program);
    for (; arguments && *arguments; arguments++)
        VECTOR_PUSH(words, *arguments);
    VECTOR_PUSH(words, NULL);
    VECTOR(char *) environment = {0};
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "GANGWAY_TOKEN=", strlen("GANGWAY_TOKEN=")) != 0)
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
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (detached ? POSIX_SPAWN_SETSID : 0));

    int result = posix_spawn(pid, program, &actions, &attributes, (char *const *)words.items,
                             environment.items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    VECTOR_FREE(environment);
    VECTOR_FREE(words);
    return result;
}

bool daemon_spawn(const char *program, const char *const *arguments, const struct schema *schema,
                  const void *settings, bool detached, struct daemon_child *child,
                  struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, ERROR_FAILED, "cannot start %s: %m", program);
    pid_t pid;
    int result = spawn(program, arguments, detached, ends[1], &pid);
    close(ends[1]);
    if (result != 0) {
        close(ends[0]);
        return fail(error, ERROR_FAILED, "cannot start %s: %s", program, strerror(result));
    }
    send_value(ends[0], schema, settings);
    *child = (struct daemon_child){.pid = pid, .answer = ends[0]};
    return true;
}

bool daemon_await(struct daemon_child *child, struct readiness *readiness, struct error *error)
{
    struct arena arena = {0};
    struct readiness answer;
    bool ready = receive_value(child->answer, &readiness_schema, &arena, &answer);
    close(child->answer);
    child->answer = -1;
    if (!ready)
        error_set(error, ERROR_GONE, "process %d ended before it was ready", child->pid);
    else if (answer.refusal.code != ERROR_NONE)
        ready = fail(error, answer.refusal.code, "%s", answer.refusal.message);
    if (ready) {
        *readiness = answer;
        readiness->refusal.message = "";
    }
    arena_clear(&arena);
    return ready;
}

void daemon_tune_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, MAX_POOLED_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, MAX_POOLED_BLOCK_BYTES);
    mallopt(M_ARENA_MAX, MALLOC_POOLS);
}
