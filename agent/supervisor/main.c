/*
 * gangway-supervisor runs one rank, and exits when every process of that rank is gone.
 *
 * It is a child subreaper, so no descendant can leave it. It ends them all when the first process
 * exits, the agent asks, the agent dies, or the fence passes; for the last two it needs nothing
 * from the agent, and failsafe.h has the kernel step in if it is itself killed or stopped. It holds
 * a lock on the rank's file all the while, which tells others that the rank's room is still taken.
 */
#include "agent/supervisor/failsafe.h"
#include "agent/supervisor/files.h"
#include "agent/supervisor/graceful_stop.h"
#include "agent/supervisor/meter.h"
#include "agent/supervisor/private_folder.h"
#include "agent/supervisor/program.h"
#include "agent/supervisor/pump.h"
#include "agent/supervisor/spawner.h"
#include "common/clock.h"
#include "protocol/checks.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* What a rank leaves behind may be a filter that it wrote through, and is about to finish. */
    LEFTOVER_LINGER_MS = 500, /* from the rank's exit, or the latest sign of work */
    FAILED_LINGER_MS = 100,   /* since a failure must be known before those that it causes */
    MAX_LEFTOVER_LINGER_MS = 10000,
    MAX_LEFTOVER_GRACE_MS = 2000,
    FIRST_SWEEP_MS = 2,
    MAX_SWEEP_MS = 1000,
    STUCK_AFTER_MS = 2000,
    /* Or at the first output. They would be a tenth of the cost of a rank that ends sooner. */
    THREADS_AFTER_MS = 20,
};

struct supervisor {
    struct rank_orders orders;
    struct board *board;
    struct command_process first;
    int64_t started_us;
    bool first_reaped;
    struct pump *pump;
    struct meter *meter;
    int64_t threads_us;      /* when those two are started, unless they have been */
    bool awaited[2];         /* output on this stream starts them */
    int64_t linger_until_us; /* zero once anything else has asked for the end */
    int signals;
    int timer;
    int socket; /* -1 once the agent is gone */

    bool ending; /* the board says why */
    struct graceful_stop stop;
    int64_t terminate_us; /* when the graceful stop takes its next step */
    int64_t kill_us;
    int64_t sweep_pause_us; /* zero until SIGKILL has been sent */
    int64_t stuck_us;
};

/* The first cause is the one that is reported. A later one can only bring SIGKILL forward. */
static void begin_end(struct supervisor *supervisor, enum lease_end why, int64_t terminate_us,
                      int64_t grace_ms)
{
    supervisor->linger_until_us = 0;
    if (!supervisor->ending) {
        supervisor->ending = true;
        supervisor->board->end = why;
        supervisor->terminate_us = grace_ms ? terminate_us : NEVER_US;
    }
    if (!supervisor->sweep_pause_us)
        supervisor->kill_us = MIN(supervisor->kill_us, terminate_us + grace_ms * MILLISECOND_US);
}

static int64_t grace_ms(const struct supervisor *supervisor)
{
    return MIN(MAX(supervisor->orders.launch.grace_ms, 0), MAX_DURATION_MS);
}

static int64_t linger_us(const struct supervisor *supervisor)
{
    return (supervisor->board->exit_code ? FAILED_LINGER_MS : LEFTOVER_LINGER_MS) * MILLISECOND_US;
}

static void note_exit(struct supervisor *supervisor, int status, int64_t now_us)
{
    struct board *board = supervisor->board;
    supervisor->first_reaped = true;
    board->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    board->exit_code =
        board->signal ? SIGNAL_EXIT_BASE + board->signal : (uint32_t)WEXITSTATUS(status);
    board->ran_ms = (now_us - supervisor->started_us) / MILLISECOND_US;
    if (supervisor->ending)
        return;
    begin_end(supervisor, END_EXITED, now_us + linger_us(supervisor),
              MIN(grace_ms(supervisor), MAX_LEFTOVER_GRACE_MS));
    supervisor->linger_until_us =
        now_us + MIN(grace_ms(supervisor), MAX_LEFTOVER_LINGER_MS) * MILLISECOND_US;
}

/* After a failure only filters count, since workers may spin while they wait for what is gone. */
static bool leftovers_work_in_silence(const struct supervisor *supervisor)
{
    return tree_is_busy(supervisor->board->exit_code != 0, supervisor->first.input);
}

static void spare_leftovers_at_work(struct supervisor *supervisor, int64_t now_us)
{
    if (!supervisor->linger_until_us || now_us < supervisor->terminate_us)
        return;
    int64_t quiet_us = pump_last_output_us(supervisor->pump, now_us) + linger_us(supervisor);
    if (now_us >= supervisor->linger_until_us) {
        if (quiet_us > now_us)
            pump_report_cut(supervisor->pump);
        return;
    }
    if (quiet_us <= now_us && leftovers_work_in_silence(supervisor))
        quiet_us = now_us + linger_us(supervisor);
    if (quiet_us > now_us) {
        supervisor->kill_us += quiet_us - supervisor->terminate_us;
        supervisor->terminate_us = quiet_us;
    }
}

/* False when no process is left. */
static bool reap(struct supervisor *supervisor, int64_t now_us)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (pid == supervisor->first.pid && !supervisor->first_reaped)
            note_exit(supervisor, status, now_us);
    return pid == 0;
}

/*
 * How long before the fence the rank is asked to stop. It is under half of the time, so that a node
 * which is in touch never gets that near.
 */
static int64_t fence_notice_us(const struct supervisor *supervisor)
{
    int64_t spare_ms =
        MAX(supervisor->orders.launch.fence_after_ms, MIN_FENCE_AFTER_MS) - MIN_FENCE_AFTER_MS;
    return MIN(grace_ms(supervisor), spare_ms / 2) * MILLISECOND_US;
}

static void heed_agent(struct supervisor *supervisor, int64_t now_us)
{
    const struct board *board = supervisor->board;
    if (supervisor->socket >= 0 && !board_take_nudges(supervisor->socket)) {
        supervisor->socket = -1;
        begin_end(supervisor, END_LOST, now_us, 0);
    }
    int64_t fence_us = board->fence_us;
    if (now_us >= fence_us)
        begin_end(supervisor, END_FENCED, now_us, 0);
    else if (!supervisor->ending && now_us >= fence_us - fence_notice_us(supervisor))
        begin_end(supervisor, END_FENCED, now_us, grace_ms(supervisor));
    enum stop_request stop = board->stop;
    if (board->usage.killed)
        begin_end(supervisor, END_EXITED, now_us, 0);
    if (stop != STOP_NOT_ASKED)
        begin_end(supervisor, END_STOPPED, now_us, stop == STOP_AT_ONCE ? 0 : grace_ms(supervisor));
}

static void heed_signals(struct supervisor *supervisor, int64_t now_us)
{
    struct signalfd_siginfo signal;
    while (read(supervisor->signals, &signal, sizeof(signal)) > 0)
        if (signal.ssi_signo == SIGTERM)
            begin_end(supervisor, END_LOST, now_us, grace_ms(supervisor));
}

static void resize_terminal(const struct supervisor *supervisor)
{
    struct winsize size = {.ws_row = supervisor->board->rows, .ws_col = supervisor->board->columns};
    if (supervisor->orders.launch.pty && size.ws_row && size.ws_col)
        ioctl(supervisor->first.streams[STREAM_OUT], TIOCSWINSZ, &size);
}

/* Zero once it has exited, when its id may be another's. */
static pid_t first_process(const struct supervisor *supervisor)
{
    return supervisor->first_reaped ? 0 : supervisor->first.pid;
}

static void pass_signals_on(const struct supervisor *supervisor)
{
    for (int signal; (signal = board_take_signal(supervisor->board));)
        program_signal(first_process(supervisor), signal);
}

static void terminate(struct supervisor *supervisor, int64_t now_us)
{
    supervisor->terminate_us =
        graceful_stop_step(&supervisor->stop, first_process(supervisor),
                           supervisor->orders.launch.pty, supervisor->first.input, now_us);
}

static void look_for_stuck(struct board *board)
{
    struct process stuck;
    if (!tree_find_stuck((struct tree_selection){0}, &stuck))
        return;
    board->stuck_pid = (uint32_t)stuck.pid;
    memcpy(board->stuck_name, stuck.name, sizeof(board->stuck_name));
    board->stuck = true;
    board_nudge(SUPERVISOR_SOCKET_DESCRIPTOR);
}

/* Killing the process group is nearly always enough, and far cheaper than a look at /proc. */
static void sweep(struct supervisor *supervisor, int64_t now_us)
{
    if (!supervisor->sweep_pause_us)
        supervisor->stuck_us = now_us + STUCK_AFTER_MS * MILLISECOND_US;
    else if (now_us >= supervisor->stuck_us && !supervisor->board->stuck)
        look_for_stuck(supervisor->board);
    if (supervisor->sweep_pause_us || supervisor->first_reaped ||
        kill(-supervisor->first.pid, SIGKILL) != 0)
        tree_signal(SIGKILL, (struct tree_selection){.group = supervisor->first.pid});
    supervisor->sweep_pause_us =
        MIN(MAX(2 * supervisor->sweep_pause_us, FIRST_SWEEP_MS * MILLISECOND_US),
            MAX_SWEEP_MS * MILLISECOND_US);
    supervisor->kill_us = now_us + supervisor->sweep_pause_us;
    supervisor->terminate_us = NEVER_US;
}

/* Returns when to look at the fence again. */
static int64_t watch_fence(const struct supervisor *supervisor, int64_t now_us)
{
    int64_t fence_us = supervisor->board->fence_us;
    if (fence_us == NEVER_US)
        return NEVER_US;
    /* What two sweeps have not ended is stuck, and we must live to say so. */
    if (supervisor->sweep_pause_us > FIRST_SWEEP_MS * MILLISECOND_US)
        failsafe_drop_fence(supervisor->board);
    if (supervisor->sweep_pause_us)
        return NEVER_US;
    int64_t notice_us = supervisor->ending ? 0 : fence_notice_us(supervisor);
    int64_t due_us = failsafe_follow_fence(supervisor->board, supervisor->started_us, now_us);
    return MIN(due_us, fence_us - notice_us);
}

/* The timer counts time spent suspended, as the timeout of poll does not. */
static void sleep_until(struct supervisor *supervisor, int64_t due_us)
{
    struct itimerspec when = {0};
    if (due_us != NEVER_US)
        when.it_value = (struct timespec){due_us / SECOND_US, due_us % SECOND_US * 1000};
    timerfd_settime(supervisor->timer, TFD_TIMER_ABSTIME, &when, NULL);
    const int *streams = supervisor->first.streams;
    struct pollfd waits[] = {
        {supervisor->awaited[STREAM_OUT] ? streams[STREAM_OUT] : -1, POLLIN, 0},
        {supervisor->awaited[STREAM_ERR] ? streams[STREAM_ERR] : -1, POLLIN, 0},
        {supervisor->socket, POLLIN, 0},
        {supervisor->signals, POLLIN, 0},
        {supervisor->timer, POLLIN, 0}};
    poll(waits, COUNT_OF(waits), -1);
    for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
        supervisor->awaited[stream] &= !waits[stream].revents;
        if (waits[stream].revents & POLLIN)
            supervisor->threads_us = 0;
    }
}

static bool start_threads(struct supervisor *supervisor, int64_t now_us, struct error *error)
{
    supervisor->threads_us = NEVER_US;
    supervisor->awaited[STREAM_OUT] = supervisor->awaited[STREAM_ERR] = false;
    if (pump_start(supervisor->pump, error) && meter_start(supervisor->meter, error))
        return true;
    begin_end(supervisor, END_EXITED, now_us, 0);
    return false;
}

/* Returns when no process is left: false if they were killed for want of a thread. */
static bool supervise(struct supervisor *supervisor, struct error *error)
{
    for (bool equipped = true;;) {
        int64_t now_us = clock_now().steady_us;
        heed_signals(supervisor, now_us);
        heed_agent(supervisor, now_us);
        if (!reap(supervisor, now_us))
            return equipped;
        if (now_us >= supervisor->threads_us)
            equipped = start_threads(supervisor, now_us, error);
        resize_terminal(supervisor);
        pass_signals_on(supervisor);
        spare_leftovers_at_work(supervisor, now_us);
        if (now_us >= supervisor->kill_us)
            sweep(supervisor, now_us);
        if (now_us >= supervisor->terminate_us)
            terminate(supervisor, now_us);
        int64_t due_us = watch_fence(supervisor, now_us);
        due_us = MIN(due_us, supervisor->threads_us);
        sleep_until(supervisor, MIN(due_us, MIN(supervisor->terminate_us, supervisor->kill_us)));
    }
}

/* A full disk stops no rank. The lock then matters only if the sentinel dies with the agent. */
static bool take_lock(const struct supervisor *supervisor, struct error *error)
{
    const char *path = supervisor->orders.lock_file;
    int lock = files_open_to_append(path, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX) == 0)
        return true;
    return files_disk_is_full() || fail(error, ERROR_FAILED, "cannot lock %s: %m", path);
}

/* Every signal was blocked before this program began, so none but SIGKILL can end it early. */
static bool prepare(struct supervisor *supervisor, struct error *error)
{
    sigset_t heeded;
    sigemptyset(&heeded);
    sigaddset(&heeded, SIGCHLD);
    sigaddset(&heeded, SIGTERM);
    supervisor->signals = signalfd(-1, &heeded, SFD_CLOEXEC | SFD_NONBLOCK);
    supervisor->timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    if (supervisor->signals < 0 || supervisor->timer < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return fail(error, ERROR_FAILED, "cannot set a supervisor up: %m");
    return take_lock(supervisor, error);
}

/* A disk that fails stops no rank. */
static void sync_file(const char *path)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return;
    fdatasync(file);
    close(file);
}

static bool follow_command(struct supervisor *supervisor, const char *copy_path,
                           struct error *error)
{
    const struct rank_orders *orders = &supervisor->orders;
    supervisor->started_us = clock_now().steady_us;
    supervisor->meter = meter_new(orders, supervisor->board, &supervisor->first);
    supervisor->pump = pump_new(orders, supervisor->board, copy_path, &supervisor->first, error);
    bool equipped = supervisor->pump != NULL;
    if (!equipped) {
        begin_end(supervisor, END_EXITED, supervisor->started_us, 0);
    } else if (orders->launch.pty) { /* a terminal may hold output that it does not count yet */
        equipped = start_threads(supervisor, supervisor->started_us, error);
    } else {
        supervisor->threads_us = supervisor->started_us + THREADS_AFTER_MS * MILLISECOND_US;
        supervisor->awaited[STREAM_OUT] = supervisor->awaited[STREAM_ERR] = true;
    }

    equipped &= supervise(supervisor, error);
    failsafe_drop_fence(supervisor->board);
    if (supervisor->pump)
        equipped &= pump_finish(supervisor->pump, error);
    meter_finish(supervisor->meter);
    return equipped;
}

static bool run_command(struct supervisor *supervisor, const struct login *login,
                        struct arena *arena, struct error *error)
{
    /* Asked with the lock held: if the agent is alive now, its successor will find the lock. */
    heed_agent(supervisor, clock_now().steady_us);
    if (supervisor->ending)
        return true;

    /* For the --output file, which may have to be made again. Our own files must stay writable. */
    if (supervisor->orders.launch.umask.set)
        umask((mode_t)supervisor->orders.launch.umask.value & (S_IRWXG | S_IRWXO));
    const char *copy_path = files_copy_path(&supervisor->orders, arena);
    if (!command_start(&supervisor->orders, login, supervisor->board, copy_path, &supervisor->first,
                       error))
        return false;
    return follow_command(supervisor, copy_path, error);
}

static bool run_rank(struct supervisor *supervisor, struct arena *arena, struct error *error)
{
    if (!prepare(supervisor, error))
        return false;
    sync_file(supervisor->orders.identity_file);
    const char *account = supervisor->orders.launch.account;
    if (!*account)
        return run_command(supervisor, NULL, arena, error);
    const struct login *login = login_find(account, arena, error);
    if (!login)
        return false;
    failsafe_set_account(login->uid);
    const struct private_folder *folder = &supervisor->orders.private_folder;
    bool ran =
        private_folder_make(folder, login, error) && run_command(supervisor, login, arena, error);
    private_folder_remove(folder, login);
    return ran;
}

int main(void)
{
    spawner_serve();
    struct supervisor supervisor = {.socket = SUPERVISOR_SOCKET_DESCRIPTOR,
                                    .threads_us = NEVER_US,
                                    .terminate_us = NEVER_US,
                                    .kill_us = NEVER_US};
    struct arena arena = {0};
    struct error error;
    struct board *board =
        board_attach(SUPERVISOR_BOARD_DESCRIPTOR, &arena, &supervisor.orders, &error);
    if (!board) {
        fprintf(stderr, SUPERVISOR_PROGRAM ": %s\n", error.message);
        _exit(EXIT_FAILURE);
    }
    supervisor.board = board;
    /* It was started by way of a descriptor, whose number `ps` would show. */
    prctl(PR_SET_NAME, SUPERVISOR_PROGRAM);
    for (int i = SUPERVISOR_SOCKET_DESCRIPTOR; i < SUPERVISOR_DESCRIPTORS_END; i++)
        fcntl(i, F_SETFD, FD_CLOEXEC);

    if (!run_rank(&supervisor, &arena, &error)) {
        board->end = END_EXITED;
        board->exit_code = EXIT_CANNOT_START;
        board->signal = 0;
        snprintf(board->last_lines, sizeof(board->last_lines), "gangway: %s", error.message);
    }
    if (board->end == END_LOST)
        snprintf(board->last_lines, sizeof(board->last_lines), "its supervisor was sent SIGTERM");
    board->ended = true;
    unlink(supervisor.orders.lock_file);
    /* The pump's thread may be stuck in a write, and then the agent never sees this process exit.
     */
    if (board->troubled)
        board_nudge(SUPERVISOR_SOCKET_DESCRIPTOR);
    _exit(EXIT_SUCCESS);
}
