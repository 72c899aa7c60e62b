#include "agent/shell/ranks.h"

#include "agent/shell/identity_file.h"
#include "agent/shell/job_token.h"
#include "agent/shell/leftovers.h"
#include "agent/shell/rank_locks.h"
#include "agent/shell/ranks_state.h"
#include "agent/shell/survivors.h"
#include "agent/supervisor/process_tree.h"
#include "common/log.h"

#include <assert.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_SWEEP_S 0.005
#define MAX_SWEEP_S 1.0

static struct rank *find_supervised(const struct ranks *ranks, pid_t supervisor)
{
    struct rank *rank;
    HASH_FIND(by_supervisor, ranks->by_supervisor, &supervisor, sizeof(supervisor), rank);
    return rank;
}

static void note_trouble(const struct rank *rank)
{
    if (rank->board->troubled)
        output_note_trouble(rank->ranks->output, &rank->name, rank->board->trouble);
}

/* A supervisor makes the job's folder anew if that was deleted, or the disk was full at first. */
static void keep_output_marked(struct rank *rank)
{
    uint32_t files = rank->board->output.asked;
    if (*rank->account && files != rank->marked_files)
        output_mark(rank->ranks->output, &rank->name, rank->account);
    rank->marked_files = files;
}

/* The other side of make_board, whose failure it accepts. */
static void leave_board(struct rank *rank)
{
    struct output_store *output = rank->ranks->output;
    struct arena arena = {0};
    room_leave(&output->room, &rank->tenant, rank->name.job,
               output_folder(output, &rank->name, &arena), rank->key.rank);
    arena_clear(&arena);
    mpi_leave(&rank->mpi);
    if (!rank->board)
        return;
    board_close(rank->board);
    close(rank->board_file);
}

static void note_end(struct rank *rank)
{
    rank->has_ended = true;
    keep_output_marked(rank);
    note_trouble(rank);
    watch_leave(rank->ranks->watch, &rank->watched);
    ev_io_stop(rank->ranks->loop, &rank->socket);
}

static void finish(struct rank *rank, const struct rank_outcome *outcome)
{
    struct ranks *ranks = rank->ranks;
    ranks->handlers.ended(ranks->handlers.context, rank->key, outcome);
    if (rank->input.pipe >= 0)
        ranks->handlers.streams_moved(ranks->handlers.context, rank->name.job);
    close(rank->socket.fd);
    input_close(&rank->input, ranks->loop);
    leave_board(rank);
    HASH_DELETE(by_key, ranks->by_key, rank);
    free(rank);
}

static void finish_as_reported(struct rank *rank)
{
    struct board *board = rank->board;
    struct arena arena = {0};
    text_make_valid(board->last_lines);
    struct rank_outcome outcome = {board->end, board->exit_code, board->signal, board->last_lines,
                                   board->ran_ms};
    mpi_judge(&rank->mpi, &outcome, &arena);
    if (!outcome.exit_code)
        outcome.detail = NULL;
    finish(rank, &outcome);
    arena_clear(&arena);
}

static void end_as_reported(struct rank *rank)
{
    note_end(rank);
    if (rank->board->end != END_EXITED || !mpi_await(&rank->mpi))
        finish_as_reported(rank);
}

static void finish_as_lost(struct rank *rank)
{
    struct arena arena = {0};
    int status = rank->lost_status;
    const char *detail =
        WIFSIGNALED(status)
            ? arena_format(&arena, "its supervisor was killed by signal %d", WTERMSIG(status))
            : arena_format(&arena, "its supervisor failed with code %d", WEXITSTATUS(status));
    log_warning("rank %u of job %s is lost: %s", rank->key.rank, id_short_text(rank->name.job).text,
                detail);
    unlink(rank_lock_path(rank->ranks->output->folder, rank->name.job, rank->name.attempt,
                          rank->key.rank, &arena));
    leftover_remove(rank->private_folder);
    chain_remove(&rank->ranks->lost, &rank->in_lost);
    int64_t deadline_us = rank->board->deadline_us;
    enum lease_end end =
        deadline_us && clock_now().steady_us >= deadline_us ? END_FENCED : END_LOST;
    note_end(rank);
    finish(rank, &(struct rank_outcome){end, SIGNAL_EXIT_BASE + SIGKILL, SIGKILL, detail, 0});
    arena_clear(&arena);
}

static bool is_ours(void *context, pid_t child)
{
    const struct ranks *ranks = context;
    EACH (pid, ranks->exiting)
        if (*pid == child)
            return true;
    return find_supervised(ranks, child) || mpi_is_server(ranks->mpi, child) ||
           starter_owns(&ranks->starter, child) ||
           ranks->handlers.owns(ranks->handlers.context, child);
}

/* Orphans do not say whose they were, so the lost ranks all end when there is none. */
static void on_sweep(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct ranks *ranks = CONTAINER_OF(timer, struct ranks, sweep);
    struct tree_selection orphans = {.spare = is_ours, .context = ranks};
    if (tree_signal(SIGKILL, orphans)) {
        struct process stuck;
        if (timer->repeat >= MAX_SWEEP_S && tree_find_stuck(orphans, &stuck)) {
            EACH_IN_CHAIN (rank, ranks->lost, struct rank, in_lost)
                ranks->handlers.stuck(ranks->handlers.context, rank->key, (uint32_t)stuck.pid,
                                      stuck.name);
        }
        timer->repeat = 2 * timer->repeat < MAX_SWEEP_S ? 2 * timer->repeat : MAX_SWEEP_S;
        ev_timer_again(loop, timer);
        return;
    }
    ev_timer_stop(loop, timer);
    EACH_IN_CHAIN (rank, ranks->lost, struct rank, in_lost)
        finish_as_lost(rank);
}

static void lose(struct rank *rank, int status)
{
    struct ranks *ranks = rank->ranks;
    rank->lost_status = status;
    chain_append(&ranks->lost, &rank->in_lost);
    ev_timer_stop(ranks->loop, &ranks->sweep);
    ev_timer_set(&ranks->sweep, 0, FIRST_SWEEP_S);
    ev_timer_start(ranks->loop, &ranks->sweep);
}

static void on_child(struct ev_loop *loop, ev_child *child, int events)
{
    (void)loop, (void)events;
    struct ranks *ranks = CONTAINER_OF(child, struct ranks, children);
    EACH (pid, ranks->exiting)
        if (*pid == child->rpid)
            *pid = ranks->exiting.items[--ranks->exiting.count];
    struct rank *rank = find_supervised(ranks, child->rpid);
    if (!rank)
        return;
    HASH_DELETE(by_supervisor, ranks->by_supervisor, rank);
    if (rank->board->ended)
        end_as_reported(rank);
    else
        lose(rank, child->rstatus);
}

static void on_nudge(struct ev_loop *loop, ev_io *socket, int events)
{
    (void)events;
    struct rank *rank = CONTAINER_OF(socket, struct rank, socket);
    if (!board_take_nudges(socket->fd)) {
        ev_io_stop(loop, socket);
        return;
    }
    const struct board *board = rank->board;
    /* A supervisor with a thread that hangs on an --output file cannot exit. */
    if (board->ended) {
        HASH_DELETE(by_supervisor, rank->ranks->by_supervisor, rank);
        VECTOR_PUSH(rank->ranks->exiting, rank->supervisor);
        end_as_reported(rank);
        return;
    }
    keep_output_marked(rank);
    room_heed(&rank->ranks->output->room, &rank->tenant);
    if (board->stuck)
        rank->ranks->handlers.stuck(rank->ranks->handlers.context, rank->key, board->stuck_pid,
                                    board->stuck_name);
    note_trouble(rank);
    rank->ranks->handlers.streams_moved(rank->ranks->handlers.context, rank->name.job);
}

static void on_input_room(struct ev_loop *loop, ev_io *room, int events)
{
    (void)events;
    const struct rank *rank = CONTAINER_OF(room, struct rank, input.room);
    ev_io_stop(loop, room);
    rank->ranks->handlers.streams_moved(rank->ranks->handlers.context, rank->name.job);
}

static void stop(struct rank *rank, bool at_once)
{
    if (rank->board->stop != STOP_AT_ONCE)
        rank->board->stop = at_once ? STOP_AT_ONCE : STOP_WITH_GRACE;
    board_nudge(rank->socket.fd);
    /* Someone may have frozen the supervisor along with its rank. */
    if (find_supervised(rank->ranks, rank->supervisor) == rank)
        kill(rank->supervisor, SIGCONT);
}

static void on_mpi_failure(struct mpi_member *member)
{
    stop(CONTAINER_OF(member, struct rank, mpi), false);
}

static void on_mpi_heard(struct mpi_member *member)
{
    finish_as_reported(CONTAINER_OF(member, struct rank, mpi));
}

static void on_excess(struct watched *watched)
{
    stop(CONTAINER_OF(watched, struct rank, watched), true);
}

static bool is_used(const void *context, const char *folder)
{
    const struct ranks *ranks = context;
    for (const struct rank *rank = ranks->by_key; rank; rank = rank->by_key.next)
        if (strcmp(rank->private_folder, folder) == 0)
            return true;
    return false;
}

/* A supervisor that was killed together with its agent had nobody to clear up after it. */
static void purge_earlier_folders(int events, void *context)
{
    (void)events;
    const struct ranks *ranks = context;
    leftovers_sweep(ranks->folder_prefix, is_used, ranks);
}

struct ranks *ranks_new(struct ev_loop *loop, const struct agent_settings *settings,
                        struct output_store *output, struct watch *watch,
                        const struct rank_handlers *handlers, struct error *error)
{
    struct ranks *ranks = NEW(struct ranks);
    *ranks = (struct ranks){.loop = loop,
                            .settings = settings,
                            .output = output,
                            .watch = watch,
                            .handlers = *handlers};
    if (!starter_init(&ranks->starter, loop, error)) {
        free(ranks);
        return NULL;
    }
    ranks->mpi = mpi_new(loop, settings, (struct mpi_handlers){on_mpi_failure, on_mpi_heard});
    snprintf(ranks->folder_prefix, sizeof(ranks->folder_prefix), PRIVATE_FOLDER_PREFIX "%llx.",
             survivors_mark_of(settings->folder));
    /* From the loop, by when any ranks have been taken over. */
    ev_once(loop, -1, 0, 0, purge_earlier_folders, ranks);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    ranks->open_files = (int64_t)limit.rlim_cur;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    ev_child_init(&ranks->children, on_child, 0, 0);
    ev_child_start(loop, &ranks->children);
    ev_init(&ranks->sweep, on_sweep);
    return ranks;
}

void ranks_end(struct ranks *ranks)
{
    starter_end(&ranks->starter);
}

static bool plan_private_folder(struct rank *rank, struct rank_orders *orders, struct arena *arena,
                                struct error *error)
{
    if (!*orders->launch.account)
        return true;
    const struct ranks *ranks = rank->ranks;
    const char *token = job_token(ranks->settings->token, orders->job, arena, error);
    snprintf(rank->private_folder, sizeof(rank->private_folder), "%s%.32s", ranks->folder_prefix,
             id_text(id_random()).text);
    orders->private_folder = (struct private_folder){rank->private_folder, token};
    return token;
}

static bool make_board(struct rank *rank, const struct rank_start *start, struct error *error)
{
    struct arena arena = {0};
    const struct ranks *ranks = rank->ranks;
    struct rank_orders orders = {
        .launch = *start->launch,
        .job = rank->name.job,
        .attempt = start->attempt,
        .rank = start->key.rank,
        .lock_file = rank_lock_path(ranks->output->folder, rank->name.job, start->attempt,
                                    start->key.rank, &arena),
        .identity_file = arena_format(&arena, "%s/" IDENTITY_FILE, ranks->output->folder),
        .output_folder = output_folder(ranks->output, &rank->name, &arena),
        .confinement = watch_confinement(ranks->watch, start, &arena),
        .open_files = ranks->open_files,
    };
    orders.launch.overrides = (struct text_list){0};
    orders.launch.input &= start->key.rank == 0;
    orders.launch.environment = start->environment;
    orders.launch.pty &= start->key.rank == 0;
    if (output_claim(ranks->output, &rank->name, start->launch->account, &arena, error) &&
        plan_private_folder(rank, &orders, &arena, error) &&
        mpi_enter(ranks->mpi, &rank->mpi, start, &orders, &arena, error))
        rank->board = board_create(&orders, &rank->board_file, error);
    arena_clear(&arena);
    if (!rank->board)
        return false;
    rank->board->fence_us = start->fence_us;
    room_enter(&ranks->output->room, &rank->tenant, &rank->board->output);
    /* A reader may be waiting already. */
    rank->board->output_wanted = true;
    return true;
}

static void end_again(int events, void *rank)
{
    (void)events;
    end_as_reported(rank);
}

void rank_follow(struct rank *rank, int socket, struct maybe_int lost_status)
{
    struct ranks *ranks = rank->ranks;
    watch_enter(ranks->watch, &rank->watched, rank->key, &rank->board->usage, on_excess);
    ev_io_init(&rank->socket, on_nudge, socket, EV_READ);
    if (!rank->has_ended)
        ev_io_start(ranks->loop, &rank->socket);
    HASH_ADD(by_key, ranks->by_key, key, sizeof(rank->key), rank);
    if (lost_status.set)
        lose(rank, (int)lost_status.value);
    else if (rank->has_ended)
        ev_once(ranks->loop, -1, 0, 0, end_again, rank);
    else
        HASH_ADD(by_supervisor, ranks->by_supervisor, supervisor, sizeof(rank->supervisor), rank);
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

static bool launch(struct rank *rank, const struct rank_start *start, struct error *error)
{
    enum {
        SOCKET,
        BOARD,
        INPUT,
    };
    int handed[] = {-1, -1, -1};
    int ends[2] = {-1, -1};
    if (!make_board(rank, start, error))
        return false;
    handed[BOARD] = rank->board_file;
    bool launched = (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ||
                     fail(error, ERROR_FAILED, "cannot make a socket for a supervisor: %m")) &&
                    (!start->launch->input || start->key.rank != 0 ||
                     input_open(&rank->input, &handed[INPUT], error));
    handed[SOCKET] = ends[1];
    launched = launched && starter_start(&rank->ranks->starter, handed, handed[INPUT] < 0 ? 2 : 3,
                                         &rank->supervisor, error);
    close_if_open(handed[SOCKET]);
    close_if_open(handed[INPUT]);
    if (launched) {
        rank_follow(rank, ends[0], (struct maybe_int){0});
        return true;
    }
    close_if_open(ends[0]);
    input_close(&rank->input, rank->ranks->loop);
    return false;
}

struct rank *rank_new(struct ranks *ranks, struct rank_key key, struct id cluster, uint32_t attempt)
{
    struct rank *rank = NEW(struct rank);
    rank->ranks = ranks;
    rank->key = key;
    rank->name = (struct attempt_name){cluster, key.round.job, attempt};
    rank->input.pipe = -1;
    ev_init(&rank->input.room, on_input_room);
    return rank;
}

bool ranks_start(struct ranks *ranks, const struct rank_start *start, struct error *error)
{
    struct rank *rank = rank_new(ranks, start->key, start->cluster, start->attempt);
    snprintf(rank->account, sizeof(rank->account), "%s", start->launch->account);
    if (start->fence_us != NEVER_US)
        rank->fence_after_us = start->launch->fence_after_ms * MILLISECOND_US;
    starter_expect(&ranks->starter, start->world_size / MAX(start->node_count, 1));
    if (launch(rank, start, error))
        return true;
    leave_board(rank);
    free(rank);
    return false;
}

static struct rank *rank_with(const struct ranks *ranks, struct rank_key key)
{
    struct rank *rank;
    HASH_FIND(by_key, ranks->by_key, &key, sizeof(key), rank);
    assert(rank);
    return rank;
}

void ranks_stop(struct ranks *ranks, struct rank_key key, bool at_once)
{
    stop(rank_with(ranks, key), at_once);
}

int64_t ranks_last_output_us(const struct ranks *ranks, struct rank_key key)
{
    return rank_with(ranks, key)->board->usage.last_output_us;
}

void ranks_signal(struct ranks *ranks, struct rank_key key, int number)
{
    const struct rank *rank = rank_with(ranks, key);
    board_ask_signal(rank->board, number);
    board_nudge(rank->socket.fd);
}

void ranks_move_fences(struct ranks *ranks, int64_t contact_us)
{
    for (struct rank *rank = ranks->by_key; rank; rank = rank->by_key.next)
        if (rank->fence_after_us)
            rank->board->fence_us = contact_us + rank->fence_after_us;
}

void ranks_want_output(struct ranks *ranks, struct id job)
{
    for (struct rank *rank = ranks->by_key; rank; rank = rank->by_key.next)
        if (id_equal(rank->name.job, job))
            rank->board->output_wanted = true;
}

struct input_taken ranks_write_input(struct ranks *ranks, const struct write_input *request)
{
    struct rank *rank = ranks->by_key;
    while (rank && (rank->key.rank != 0 || rank->name.attempt != request->attempt ||
                    !id_equal(rank->name.job, request->job)))
        rank = rank->by_key.next;
    /* Either it has yet to start, and has taken nothing; or it took something, and has ended. */
    if (!rank)
        return (struct input_taken){request->offset, request->offset > 0};
    if (request->rows && request->columns) {
        rank->board->rows = (uint16_t)request->rows;
        rank->board->columns = (uint16_t)request->columns;
        board_nudge(rank->socket.fd);
    }
    return input_write(&rank->input, ranks->loop, request);
}
