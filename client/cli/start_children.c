/* Spawns daemons, waits until they are ready, and under --block supervises them. */
#include "client/cli/start_children.h"

#include "client/cli/command.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    QUIET_WAIT_MS = 5000,
};

static const struct {
    const char *program;
    const char *log;
    const struct schema *settings;
} KINDS[CHILD_COUNT] = {
    [CHILD_AGENT] = {"gangway-agent", "agent.log", &agent_settings_schema},
    [CHILD_COORDINATOR] = {"gangway-coordinator", "coordinator.log", &coordinator_settings_schema},
};

struct children children_begin(bool foreground)
{
    daemon_ignore_stray_signals();
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* otherwise it runs under nohup */
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    int descriptor = signalfd(-1, &signals, SFD_CLOEXEC);
    if (descriptor < 0)
        quit_with(EXIT_REFUSED, "cannot watch for signals: %m");
    return (struct children){.foreground = foreground, .signals = descriptor};
}

static int next_signal(const struct children *children)
{
    struct signalfd_siginfo info;
    return read(children->signals, &info, sizeof(info)) > 0 ? (int)info.ssi_signo : SIGCHLD;
}

void children_stop(struct children *children)
{
    for (int child = 0; child < CHILD_COUNT; child++) {
        if (children->pids[child] == 0)
            continue;
        kill(children->pids[child], SIGTERM);
        waitpid(children->pids[child], NULL, 0);
        children->pids[child] = 0;
    }
}

bool child_program(enum child child, char path[static PATH_MAX], struct error *error)
{
    const char *name = KINDS[child].program;
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - strlen(name) - 1);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash)
        return fail(error, ERROR_FAILED, "cannot find %s: /proc must be mounted", name);
    memcpy(slash + 1, name, strlen(name) + 1);
    return true;
}

/* False if the time ran out, which it never does if negative. */
static bool await_answer(struct children *children, const struct daemon_child *child,
                         int timeout_ms)
{
    struct pollfd watched[] = {{.fd = child->answer, .events = POLLIN},
                               {.fd = children->signals, .events = POLLIN}};
    while (!watched[0].revents) {
        if (poll(watched, COUNT_OF(watched), timeout_ms) == 0)
            return false;
        int number = watched[1].revents ? next_signal(children) : SIGCHLD;
        if (number != SIGCHLD) {
            children_stop(children);
            leave(children->foreground ? EXIT_DONE : SIGNAL_EXIT_BASE + number);
        }
    }
    return true;
}

/* For a service manager that cannot tell which process is the node's sentinel. */
static void write_pid_file(pid_t sentinel)
{
    const char *path = getenv("GANGWAY_PID_FILE");
    FILE *file = path ? fopen(path, "we") : NULL;
    if (file)
        fprintf(file, "%d\n", sentinel);
    if (path && (!file || fclose(file) != 0))
        complain("cannot write %s: %m", path);
}

bool children_start(struct children *children, enum child child, const void *settings,
                    const char *folder, struct readiness *readiness, struct error *error)
{
    char program[PATH_MAX];
    struct daemon_child spawned;
    if (!child_program(child, program, error) ||
        !daemon_spawn(program, KINDS[child].settings, settings, !children->foreground, &spawned,
                      error))
        return false;
    children->pids[child] = spawned.pid;
    if (!await_answer(children, &spawned, children->foreground ? -1 : QUIET_WAIT_MS)) {
        complain("still waiting for %s: %s/%s says why",
                 child == CHILD_AGENT ? "the node to join" : "the coordinator", folder,
                 KINDS[child].log);
        await_answer(children, &spawned, -1);
    }
    if (daemon_await(&spawned, readiness, error)) {
        if (child == CHILD_AGENT)
            write_pid_file(spawned.pid);
        return true;
    }
    if (error->code == ERROR_GONE)
        error_set(error, ERROR_FAILED, "%s: see %s/%s", error->message, folder, KINDS[child].log);
    return false;
}

/* True if it has ended, and badly. */
static bool reap_failure(struct children *children, enum child child)
{
    int status;
    if (children->pids[child] == 0 || waitpid(children->pids[child], &status, WNOHANG) <= 0)
        return false;
    children->pids[child] = 0;
    if (WIFSIGNALED(status))
        complain("%s was killed by signal %d", KINDS[child].program, WTERMSIG(status));
    else if (status != 0)
        complain("%s exited with status %d", KINDS[child].program, WEXITSTATUS(status));
    return status != 0;
}

int children_supervise(struct children *children)
{
    bool failed = false;
    for (;;) {
        failed |= reap_failure(children, CHILD_AGENT);
        /* Whoever restarts this command must learn of it, yet an outage stops no rank. */
        if (reap_failure(children, CHILD_COORDINATOR)) {
            if (children->pids[CHILD_AGENT])
                complain("the agent and its ranks run on: start the head again, or 'gangway stop'");
            return EXIT_REFUSED;
        }
        if (!children->pids[CHILD_AGENT] && !children->pids[CHILD_COORDINATOR])
            return failed ? EXIT_REFUSED : EXIT_DONE;
        if (next_signal(children) != SIGCHLD) {
            children_stop(children);
            return EXIT_DONE;
        }
    }
}
