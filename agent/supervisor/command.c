#include "agent/supervisor/command.h"

#include "agent/supervisor/descriptors.h"
#include "agent/supervisor/failsafe.h"
#include "agent/supervisor/files.h"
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
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The rank's standard input, output and error, and our ends of the last two. */
struct wiring {
    int theirs[3];
    int ours[2];
    int copy_sockets[2]; /* theirs and ours, or -1 */
};

static bool wire_terminal(const struct launch *launch, struct wiring *wiring, struct error *error)
{
    struct winsize size = {.ws_row = (uint16_t)launch->rows, .ws_col = (uint16_t)launch->columns};
    int master, terminal;
    if (openpty(&master, &terminal, NULL, NULL, &size) != 0)
        return fail(error, ERROR_FAILED, "cannot open a terminal: %m");
    fcntl(master, F_SETFD, FD_CLOEXEC);
    fcntl(terminal, F_SETFD, FD_CLOEXEC);
    *wiring = (struct wiring){{terminal, terminal, terminal}, {master, -1}, {-1, -1}};
    return true;
}

static bool wire_pipes(const struct launch *launch, struct wiring *wiring, struct error *error)
{
    int out[2], err[2];
    if (pipe2(out, O_CLOEXEC) != 0 || pipe2(err, O_CLOEXEC) != 0)
        return fail(error, ERROR_FAILED, "cannot make a pipe: %m");
    /* Our own standard input is /dev/null. */
    int in = launch->input ? SUPERVISOR_INPUT_DESCRIPTOR : STDIN_FILENO;
    *wiring = (struct wiring){{in, out[1], err[1]}, {out[0], err[0]}, {-1, -1}};
    return true;
}

/* A program may open its streams again by name, as /dev/stdout, if they are its own. */
static bool wire_for_user(const struct launch *launch, const struct login *login, bool has_copy,
                          struct wiring *wiring, struct error *error)
{
    for (int i = launch->input ? STDIN_FILENO : STDOUT_FILENO; i <= STDERR_FILENO; i++)
        if (fchown(wiring->theirs[i], login->uid, (gid_t)-1) != 0)
            return fail(error, ERROR_FAILED, "cannot give the account %s its streams: %m",
                        login->name);
    return !has_copy ||
           socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, wiring->copy_sockets) == 0 ||
           fail(error, ERROR_FAILED, "cannot make a socket: %m");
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

/* Leaves no descriptor of the supervisor's, which a path under /proc/self could reach. */
static int keep_only(int socket)
{
    int kept = STDERR_FILENO + 1;
    if (socket >= 0)
        dup3(socket, kept, O_CLOEXEC);
    closefrom(kept + (socket >= 0));
    return socket >= 0 ? kept : -1;
}

static void settle_in(const struct private_folder *folder, const struct login *login)
{
    char token_file[MAX_PATH_BYTES + sizeof("/" PRIVATE_TOKEN_FILE)];
    snprintf(token_file, sizeof(token_file), "%s/" PRIVATE_TOKEN_FILE, folder->path);
    /* They are there already only if --env has set them. */
    setenv("GANGWAY_TOKEN_FILE", token_file, false);
    setenv("HOME", login->home, false);
    setenv("USER", login->name, false);
    setenv("LOGNAME", login->name, false);
}

static _Noreturn void become_rank(const struct rank_orders *orders, const struct login *login,
                                  struct board *board, const char *copy_path,
                                  const struct wiring *wiring, pid_t supervisor)
{
    const struct launch *launch = &orders->launch;
    setsid();
    for (int i = STDIN_FILENO; i <= STDERR_FILENO; i++)
        dup2(wiring->theirs[i], i);
    if (launch->pty)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    reset_signals();
    login_precede_daemons();
    failsafe_cover_first(getpid()); /* after that, as it gives our files in /proc to root */
    int copy_socket = login ? keep_only(wiring->copy_sockets[0]) : -1;
    struct error error;
    bool became = login_become(login, &error);
    /* A change of account would clear it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor)
        _exit(EXIT_CANNOT_START);
    if (!became)
        give_up(EXIT_CANNOT_START, "cannot become the account", launch->account, error.message);

    /* execvp looks the command up on the PATH that it finds here. */
    environ = null_terminated(&launch->environment);
    if (login)
        settle_in(&orders->private_folder, login);
    if (launch->umask.set)
        umask((mode_t)launch->umask.value & ACCESSPERMS);

    if (*orders->needed_file && access(orders->needed_file, R_OK) != 0)
        give_up(EXIT_CANNOT_START, "cannot read", orders->needed_file,
                errno == EACCES ? "Gangway must be installed where every user can read it"
                                : "install Gangway again");
    const char *directory = *launch->directory || !login ? launch->directory : login->home;
    if (*directory && chdir(directory) != 0)
        give_up(EXIT_CANNOT_START, "cannot enter the directory", directory,
                errno == ENOENT
                    ? "there is no such directory; make it there, or choose one with --cwd"
                    : strerror(errno));
    int copy = copy_path ? files_open_to_append(copy_path, 0666) : -1;
    if (copy_path && copy < 0 && !files_disk_is_full())
        give_up(EXIT_CANNOT_START, "cannot write the --output file", copy_path, strerror(errno));
    if (copy >= 0 && copy_socket >= 0)
        descriptors_send(copy_socket, &copy, 1);
    board->copy_wanted = copy_path != NULL;
    char **arguments = null_terminated(&launch->command);
    set_limits(orders);
    execvp(launch->command.items[0], arguments);
    explain_exec_failure(arguments[0]);
}

bool command_start(const struct rank_orders *orders, const struct login *login, struct board *board,
                   const char *copy_path, struct command_process *process, struct error *error)
{
    struct wiring wiring;
    if (!(orders->launch.pty ? wire_terminal : wire_pipes)(&orders->launch, &wiring, error) ||
        (login && !wire_for_user(&orders->launch, login, copy_path, &wiring, error)) ||
        !failsafe_prepare(error))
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
        become_rank(orders, login, board, copy_path, &wiring, supervisor);

    failsafe_cover_first(pid);
    struct stat input = {0};
    fstat(wiring.theirs[STDIN_FILENO], &input);
    close(wiring.theirs[STDOUT_FILENO]);
    if (!orders->launch.pty) {
        close(wiring.theirs[STDERR_FILENO]);
        close(wiring.theirs[STDIN_FILENO]);
    }
    if (wiring.copy_sockets[0] >= 0)
        close(wiring.copy_sockets[0]);
    *process = (struct command_process){
        pid, {wiring.ours[0], wiring.ours[1]}, cgroup, wiring.copy_sockets[1], input.st_ino};
    return true;
}
