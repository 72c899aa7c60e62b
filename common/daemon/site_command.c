/* The command has a session of its own, and one pipe for both its streams. */
#include "common/daemon/site_command.h"

#include "common/clock.h"
#include "common/daemon/start.h"
#include "common/memory.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LAST_READS = 64, /* enough to empty a pipe, and no more for a child that writes on */
};

static bool is_replaced(const char *own, const struct text_list *variables)
{
    EACH (variable, *variables)
        if (strncmp(own, *variable, strcspn(*variable, "=") + 1) == 0)
            return true;
    return false;
}

static int spawn(const char *text, const struct text_list *variables, int output, pid_t *pid)
{
    VECTOR(const char *) environment = {0};
    for (char **own = environ; *own; own++)
        if (!is_replaced(*own, variables))
            VECTOR_PUSH(environment, *own);
    EACH (variable, *variables)
        VECTOR_PUSH(environment, *variable);
    VECTOR_PUSH(environment, NULL);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    int result = daemon_spawn_afresh(pid, (const char *[]){"/bin/sh", "-c", text, NULL},
                                     environment.items, &actions, true);
    posix_spawn_file_actions_destroy(&actions);
    VECTOR_FREE(environment);
    return result;
}

/* False if there was nothing. */
static bool read_some(struct site_command *command)
{
    const size_t half = SITE_COMMAND_TAIL_BYTES / 2;
    if (command->tail_size > half) {
        memmove(command->tail, command->tail + command->tail_size - half, half);
        command->tail_size = half;
    }
    ssize_t count = read(command->output.fd, command->tail + command->tail_size, half);
    if (count == 0)
        ev_io_stop(command->loop, &command->output);
    command->tail_size += count > 0 ? (size_t)count : 0;
    return count > 0;
}

/* The last that is not blank, or "". */
static const char *last_line(struct site_command *command)
{
    for (int i = 0; i < LAST_READS && read_some(command); i++)
        continue;
    char *end = command->tail + command->tail_size;
    while (end > command->tail && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    char *line = memrchr(command->tail, '\n', (size_t)(end - command->tail));
    line = line ? line + 1 : command->tail;
    text_make_printable(line);
    return line;
}

static void stop(struct site_command *command)
{
    if (!command->ended)
        return;
    command->ended = NULL;
    ev_timer_stop(command->loop, &command->limit);
    if (command->start_error)
        return;
    kill(-command->child.pid, SIGKILL);
    ev_io_stop(command->loop, &command->output);
    close(command->output.fd);
}

void site_command_forget(struct site_command *command)
{
    stop(command);
    if (command->pid)
        ev_child_stop(command->loop, &command->child);
}

static void finish(struct site_command *command, const struct sentence *failure)
{
    site_command_ended *ended = command->ended;
    stop(command);
    ended(command, failure->length ? failure->text : NULL);
}

static void on_output(struct ev_loop *loop, ev_io *output, int events)
{
    (void)loop, (void)events;
    read_some(CONTAINER_OF(output, struct site_command, output));
}

static void on_child(struct ev_loop *loop, ev_child *child, int events)
{
    (void)events;
    struct site_command *command = CONTAINER_OF(child, struct site_command, child);
    ev_child_stop(loop, child);
    command->pid = 0;
    if (!command->ended)
        return;
    struct sentence failure = {0};
    int status = child->rstatus;
    const char *line = last_line(command);
    if (status && *line)
        sentence_add(&failure, "%s", line);
    else if (WIFSIGNALED(status))
        sentence_add(&failure, "it was killed by signal %d", WTERMSIG(status));
    else if (status)
        sentence_add(&failure, "it exited with code %d", WEXITSTATUS(status));
    finish(command, &failure);
}

static void on_limit(struct ev_loop *loop, ev_timer *limit, int events)
{
    (void)loop, (void)events;
    struct site_command *command = CONTAINER_OF(limit, struct site_command, limit);
    struct sentence failure = {0};
    if (command->start_error == EBUSY) {
        sentence_add(&failure, "its last run is stuck in the kernel, as process %d", command->pid);
    } else if (command->start_error) {
        sentence_add(&failure, "it could not be started: %s", strerror(command->start_error));
    } else {
        const char *line = last_line(command);
        sentence_add(&failure, "it did not finish within %s%s%s",
                     duration_text(command->limit_ms).text, *line ? ": " : "", line);
    }
    finish(command, &failure);
}

static int start(struct site_command *command, const char *text, const struct text_list *variables)
{
    int ends[2];
    pid_t pid;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    int result = spawn(text, variables, ends[1], &pid);
    close(ends[1]);
    if (result != 0) {
        close(ends[0]);
        return result;
    }
    command->pid = pid;
    command->tail_size = 0;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    ev_io_init(&command->output, on_output, ends[0], EV_READ);
    ev_io_start(command->loop, &command->output);
    ev_child_init(&command->child, on_child, pid, 0);
    ev_child_start(command->loop, &command->child);
    return 0;
}

void site_command_run(struct site_command *command, struct ev_loop *loop, const char *text,
                      const struct text_list *variables, int64_t limit_ms,
                      site_command_ended *ended)
{
    command->loop = loop;
    command->ended = ended;
    command->limit_ms = limit_ms;
    command->start_error = command->pid ? EBUSY : start(command, text, variables);
    ev_now_update(loop);
    ev_timer_init(&command->limit, on_limit, command->start_error ? 0 : (double)limit_ms / 1000, 0);
    ev_timer_start(loop, &command->limit);
}
