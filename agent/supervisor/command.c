#include "agent/supervisor/command.h"

#include "agent/supervisor/files.h"
#include "agent/supervisor/kernel_file.h"
#include "agent/supervisor/rank_cgroup.h"
#include "common/log.h"
#include "common/memory.h"
#include "protocol/process_limits.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    OOM_SCORE_LEAD = 200, /* thousandths of the machine's memory */
    MAX_OOM_SCORE = 1000,
};

/* The rank's standard input, output and error, and our ends of the last two. */
struct wiring {
    int theirs[3];
    int ours[2];
};

static bool wire_terminal(const struct launch *launch, struct wiring *wiring, struct error *error)
{
    struct winsize size = {.ws_row = (uint16_t)launch->rows, .ws_col = (uint16_t)launch->columns};
    int master, terminal;
    if (openpty(&master, &terminal, NULL, NULL, &size) != 0)
        return fail(error, ERROR_FAILED, "cannot open a terminal: %m");
    fcntl(master, F_SETFD, FD_CLOEXEC);
    fcntl(terminal, F_SETFD, FD_CLOEXEC);
    *wiring = (struct wiring){{terminal, terminal, terminal}, {master, -1}};
    return true;
}

static bool wire_pipes(const struct launch *launch, struct wiring *wiring, struct error *error)
{
    int out[2], err[2];
    if (pipe2(out, O_CLOEXEC) != 0 || pipe2(err, O_CLOEXEC) != 0)
        return fail(error, ERROR_FAILED, "cannot make a pipe: %m");
    /* Our own standard input is /dev/null. */
    int in = launch->input ? SUPERVISOR_INPUT_DESCRIPTOR : STDIN_FILENO;
    *wiring = (struct wiring){{in, out[1], err[1]}, {out[0], err[0]}};
    return true;
}

/* By system call: libc will not touch its two private signals, which its posix_spawn ignores. */
static void reset_signals(void)
{
    static const uint64_t default_action[8];
    for (int signal = 1; signal < NSIG; signal++)
        syscall(SYS_rt_sigaction, signal, default_action, NULL, (size_t)NSIG / 8);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void set_soft_limit(int resource, rlim_t wanted, bool only_raise)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || (only_raise && wanted < limit.rlim_cur))
        return;
    limit.rlim_cur = MIN(wanted, limit.rlim_max);
    setrlimit(resource, &limit);
}

static void set_limits(const struct rank_orders *orders)
{
    /* The agent has raised its own, which programs that use select() do not expect. */
    set_soft_limit(RLIMIT_NOFILE, (rlim_t)orders->open_files, false);
    EACH (limit, orders->launch.limits)
        for (size_t i = 0; i < COUNT_OF(limit_kinds); i++)
            if (strcmp(limit->name, limit_kinds[i].name) == 0)
                set_soft_limit(limit_kinds[i].resource,
                               limit->value < 0 ? RLIM_INFINITY : (rlim_t)limit->value,
                               limit_kinds[i].rule == LIMIT_IF_HIGHER);
}

/* Should the kernel have to kill for memory, it takes a rank's process before any daemon. */
static void precede_daemons(void)
{
    int64_t inherited = kernel_file_number("/proc/self", "oom_score_adj");
    kernel_file_write("/proc/self", "oom_score_adj", "%d",
                      (int)MIN(MAX(inherited, 0) + OOM_SCORE_LEAD, MAX_OOM_SCORE));
}

static char **null_terminated(const struct text_list *texts)
{
    char **array = must_allocate(texts->count + 1, sizeof(char *));
    for (uint32_t i = 0; i < texts->count; i++)
        array[i] = (char *)texts->items[i];
    return array;
}

static _Noreturn void give_up(int exit_code, const char *what, const char *name, const char *why)
{
    const char *node = getenv("GANGWAY_NODE");
    struct error error;
    error_set(&error, ERROR_FAILED, "gangway: %s '%.512s' on node %s: %s", what, name,
              node ? node : "?", why);
    dprintf(STDERR_FILENO, "%s\n", error.message);
    _exit(exit_code);
}

static _Noreturn void explain_exec_failure(const char *program)
{
    if (errno != ENOENT)
        give_up(EXIT_CANNOT_START, "cannot run", program, strerror(errno));
    const char *why = "no such file";
    if (strchr(program, '/') && access(program, F_OK) == 0)
        why = "its interpreter was not found; check its #! line, and for Windows line endings";
    else if (strchr(program, ' '))
        why = "command not found; no shell splits it, so give each word apart, or use sh -c";
    else if (!strchr(program, '/'))
        why = "command not found on the rank's PATH";
    give_up(EXIT_NOT_FOUND, "cannot run", program, why);
}

static _Noreturn void become_rank(const struct rank_orders *orders, struct board *board,
                                  const char *copy_path, const struct wiring *wiring,
                                  pid_t supervisor)
{
    const struct launch *launch = &orders->launch;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor)
        _exit(EXIT_CANNOT_START);
    setsid();
    for (int i = STDIN_FILENO; i <= STDERR_FILENO; i++)
        dup2(wiring->theirs[i], i);
    if (launch->pty)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    reset_signals();
    precede_daemons();
    if (launch->umask.set)
        umask((mode_t)launch->umask.value & ACCESSPERMS);
    /* execvp looks the command up on the PATH that it finds here. */
    environ = null_terminated(&launch->environment);

    if (*launch->directory && chdir(launch->directory) != 0)
        give_up(EXIT_CANNOT_START, "cannot enter the directory", launch->directory,
                errno == ENOENT
                    ? "there is no such directory; make it there, or choose one with --cwd"
                    : strerror(errno));
    if (copy_path && files_open_to_append(copy_path, 0666) < 0 && !files_disk_is_full())
        give_up(EXIT_CANNOT_START, "cannot write the --output file", copy_path, strerror(errno));
    board->copy_wanted = copy_path != NULL;
    char **arguments = null_terminated(&launch->command);
    set_limits(orders);
    execvp(launch->command.items[0], arguments);
    explain_exec_failure(arguments[0]);
}

bool command_start(const struct rank_orders *orders, struct board *board, const char *copy_path,
                   struct command_process *process, struct error *error)
{
    struct wiring wiring;
    if (!(orders->launch.pty ? wire_terminal : wire_pipes)(&orders->launch, &wiring, error))
        return false;
    pid_t supervisor = getpid();
    const char *cgroup = orders->confinement.cgroup;
    pid_t pid = *cgroup ? rank_cgroup_fork(orders) : -1;
    if (*cgroup && pid < 0)
        log_warning("a rank is only watched, as it cannot have the cgroup %s: %m", cgroup);
    if (pid < 0) {
        cgroup = NULL;
        pid = fork();
    }
    if (pid < 0)
        return fail(error, ERROR_FAILED, "cannot start a process: %m");
    if (pid == 0)
        become_rank(orders, board, copy_path, &wiring, supervisor);

    close(wiring.theirs[STDOUT_FILENO]);
    if (!orders->launch.pty) {
        close(wiring.theirs[STDERR_FILENO]);
        close(wiring.theirs[STDIN_FILENO]);
    }
    *process = (struct command_process){pid, {wiring.ours[0], wiring.ours[1]}, cgroup};
    return true;
}
