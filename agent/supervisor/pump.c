#include "agent/supervisor/pump.h"

#include "agent/output/copy.h"
#include "agent/output/keeper.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <termios.h>
#include <unistd.h>

enum {
    READ_BYTES = WIDE_PIPE_BYTES,
    FILL_US = 100, /* which a wide pipe gets after a short read */
    /* More than a pipe holds. A process outside the tree may have been handed it, and write on. */
    MAX_DRAINED_BYTES = 4 << 20,
    DRAIN_PATIENCE_S = 12, /* more than a hung copy holds the pump up */
    TICK_MS = 250,
    MAX_LAST_LINES = 10,
    TAIL_BYTES = sizeof(((struct board *)NULL)->last_lines) - 1,
};

struct pump {
    struct board *board;
    uint32_t rank;
    bool started;
    pthread_t thread;
    int finish; /* an eventfd */
    const int *streams;
    int sources[2]; /* the same, but -1 once they have ended */
    uint64_t moved_bytes[2];
    bool widened[2];
    const char *folder;
    struct keeper *keeper;
    const char *copy_path;
    struct copy *copy; /* NULL without --output */
    atomic_flag troubled;
    enum stream errors; /* the stream that has the rank's standard error */
    char tail[TAIL_BYTES];
    size_t tail_size;

    int input; /* -1 unless there is a terminal to type into */
    char typed[1024];
    size_t typed_size;
    bool input_ended;
};

/* Apart from the pump, so that its pages are touched only by output. */
static char buffer[READ_BYTES];

/* Only the first reason is kept. Any thread may call it. */
static void report_trouble(struct pump *pump, const struct error *trouble)
{
    struct board *board = pump->board;
    if (atomic_flag_test_and_set(&pump->troubled))
        return;
    snprintf(board->trouble, sizeof(board->trouble), "%.*s", (int)sizeof(board->trouble) - 1,
             trouble->message);
    board->troubled = true;
    board_nudge(SUPERVISOR_SOCKET_DESCRIPTOR);
}

/* What cannot be written is dropped, so that the rank runs on. */
static void report_loss(struct pump *pump, const char *cause, const char *path)
{
    struct error trouble;
    error_set(&trouble, ERROR_FAILED, "%s: some output of rank %u is missing from %s", cause,
              pump->rank, path);
    report_trouble(pump, &trouble);
}

static void on_copy_trouble(void *context, const char *cause)
{
    struct pump *pump = context;
    report_loss(pump, cause, pump->copy_path);
}

static void keep_tail(struct pump *pump, const char *data, size_t size)
{
    size_t added = MIN(size, (size_t)TAIL_BYTES);
    size_t kept = MIN(pump->tail_size, TAIL_BYTES - added);
    memmove(pump->tail, pump->tail + pump->tail_size - kept, kept);
    memcpy(pump->tail + kept, data + size - added, added);
    pump->tail_size = kept + added;
}

static void post_last_lines(struct pump *pump)
{
    const char *tail = pump->tail;
    size_t end = pump->tail_size;
    while (end && (tail[end - 1] == '\n' || tail[end - 1] == '\r'))
        end--;
    size_t start = end;
    for (int lines = 1; start; start--)
        if (tail[start - 1] == '\n' && lines++ == MAX_LAST_LINES)
            break;
    for (char *out = pump->board->last_lines; start < end; start++)
        *out++ = (char)(tail[start] ? tail[start] : '?');
}

/* Returns how many bytes there were. */
static size_t move_output(struct pump *pump, enum stream stream)
{
    if (pump->sources[stream] < 0)
        return 0;
    ssize_t count = read(pump->sources[stream], buffer, READ_BYTES);
    if (count <= 0) {
        /* It is not closed: that would hang a terminal up. */
        if (count == 0 || errno != EAGAIN)
            pump->sources[stream] = -1;
        return 0;
    }
    size_t size = (size_t)count;
    struct instant now = clock_now();
    pump->board->usage.last_output_us = now.steady_us;
    pump->board->usage.last_output_ms = now.wall_ms;
    if (stream == pump->errors)
        keep_tail(pump, buffer, size);
    if (!keeper_write(pump->keeper, stream, buffer, size))
        report_loss(pump, strerror(errno), pump->folder);
    if (atomic_exchange(&pump->board->output_wanted, false))
        board_nudge(SUPERVISOR_SOCKET_DESCRIPTOR);
    /* Opening the copy makes its folders, and must not make a directory that the node lacks. */
    if (pump->board->copy_wanted)
        copy_add(pump->copy, stream, buffer, size);
    return size;
}

/* Most programs write a few kB at a time, and to wake for each costs more than its bytes do. */
static void move_in_bulk(struct pump *pump, enum stream stream)
{
    size_t size = move_output(pump, stream);
    pump->moved_bytes[stream] += size;
    pump->widened[stream] |=
        pipe_widen_for_flood(pump->sources[stream], size, pump->moved_bytes[stream]);
    if (pump->widened[stream] && size < READ_BYTES / 2)
        usleep(FILL_US);
}

/*
 * A terminal has no end of input, only Ctrl-D. That ends one read, and is lost if the program
 * changes the terminal's mode before reading it, as shells do. So it is typed whenever all is
 * quiet.
 */
static void queue_end_of_input(struct pump *pump)
{
    pump->input = -1;
    pump->input_ended = true;
    pump->typed[0] = CEOF;
    pump->typed_size = 1;
}

static void read_input(struct pump *pump)
{
    ssize_t count = read(pump->input, pump->typed, sizeof(pump->typed));
    if (count > 0)
        pump->typed_size = (size_t)count;
    else
        queue_end_of_input(pump);
}

static void type_input(struct pump *pump)
{
    ssize_t count = write(pump->sources[STREAM_OUT], pump->typed, pump->typed_size);
    if (count > 0) {
        pump->typed_size -= (size_t)count;
        memmove(pump->typed, pump->typed + count, pump->typed_size);
    }
}

/* False once it is told to finish. */
static bool pump_once(struct pump *pump)
{
    struct pollfd waits[] = {
        {pump->sources[STREAM_OUT], pump->typed_size ? POLLIN | POLLOUT : POLLIN, 0},
        {pump->sources[STREAM_ERR], POLLIN, 0},
        {pump->typed_size ? -1 : pump->input, POLLIN, 0},
        {pump->finish, POLLIN, 0},
    };
    bool ticks = keeper_trim(pump->keeper) || pump->input_ended;
    if (poll(waits, COUNT_OF(waits), ticks ? TICK_MS : -1) == 0 && pump->input_ended)
        queue_end_of_input(pump);
    if (waits[0].revents & POLLOUT)
        type_input(pump);
    if (waits[0].revents & ~POLLOUT)
        move_in_bulk(pump, STREAM_OUT);
    if (waits[1].revents)
        move_in_bulk(pump, STREAM_ERR);
    if (waits[2].revents)
        read_input(pump);
    return !waits[3].revents;
}

static void *run(void *context)
{
    struct pump *pump = context;
    while (pump_once(pump))
        continue;
    for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++)
        for (size_t total = 0, size = 1; size && total < MAX_DRAINED_BYTES; total += size)
            size = move_output(pump, stream);
    post_last_lines(pump);
    return NULL;
}

struct pump *pump_new(const struct rank_orders *orders, struct board *board, const char *copy_path,
                      const struct command_process *process, struct error *error)
{
    struct pump *pump = NEW(struct pump);
    pump->board = board;
    pump->rank = orders->rank;
    pump->folder = orders->output_folder;
    pump->copy_path = copy_path;
    pump->streams = process->streams;
    if (copy_path && !(pump->copy = copy_start(orders, copy_path, process->copy_socket,
                                               on_copy_trouble, pump, error))) {
        free(pump);
        return NULL;
    }
    pump->keeper = keeper_new(orders, &board->output);
    pump->errors = orders->launch.pty ? STREAM_OUT : STREAM_ERR;
    pump->input = orders->launch.pty && orders->launch.input ? SUPERVISOR_INPUT_DESCRIPTOR : -1;
    for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
        pump->sources[stream] = process->streams[stream];
        if (pump->sources[stream] >= 0)
            fcntl(pump->sources[stream], F_SETFL, O_NONBLOCK);
    }
    return pump;
}

bool pump_start(struct pump *pump, struct error *error)
{
    pump->finish = eventfd(0, EFD_CLOEXEC);
    int result = pump->finish < 0 ? errno : pthread_create(&pump->thread, NULL, run, pump);
    pump->started = result == 0;
    return pump->started ||
           fail(error, ERROR_FAILED, "cannot start a thread for the output: %s", strerror(result));
}

static bool drain(struct pump *pump)
{
    eventfd_write(pump->finish, 1);
    for (int64_t moved_us = -1; moved_us != pump->board->usage.last_output_us;) {
        moved_us = pump->board->usage.last_output_us;
        struct timespec deadline;
        clock_gettime(CLOCK_MONOTONIC, &deadline);
        deadline.tv_sec += DRAIN_PATIENCE_S;
        if (pthread_clockjoin_np(pump->thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
            return true;
    }
    return false;
}

static bool has_unread_output(const struct pump *pump)
{
    for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
        int unread;
        if (ioctl(pump->streams[stream], FIONREAD, &unread) == 0 && unread)
            return true;
    }
    return false;
}

bool pump_finish(struct pump *pump, struct error *error)
{
    bool equipped = pump->started || !has_unread_output(pump) || pump_start(pump, error);
    if (pump->started && !drain(pump)) {
        struct error trouble;
        error_set(&trouble, ERROR_TIMEOUT, "the last output of rank %u was not written within %d s",
                  pump->rank, DRAIN_PATIENCE_S);
        report_trouble(pump, &trouble);
    } else if (pump->copy) {
        copy_finish(pump->copy);
    }
    return equipped;
}

int64_t pump_last_output_us(const struct pump *pump, int64_t now_us)
{
    return has_unread_output(pump) ? now_us : pump->board->usage.last_output_us;
}

void pump_report_cut(struct pump *pump)
{
    struct error trouble;
    error_set(&trouble, ERROR_TIMEOUT, "what rank %u left behind went on writing, and was stopped",
              pump->rank);
    report_trouble(pump, &trouble);
}
