#include "agent/shell/mpi.h"

#include "agent/mpi/contract.h"
#include "agent/mpi/door.h"
#include "agent/shell/job_token.h"
#include "agent/shell/leftovers.h"
#include "agent/shell/mpi_variables.h"
#include "agent/shell/program.h"
#include "agent/shell/purger.h"
#include "agent/shell/survivors.h"
#include "common/log.h"
#include "protocol/codec.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SERVER_PATIENCE_S = 10,
};

/* The ranks of one attempt, or of one of its roles, on this node. It lasts while it has a member or
 * a server. */
struct mpi_world {
    struct mpi *mpi;
    struct chain_link link;
    struct mpi_place place;
    struct chain members;
    uint32_t unrecognised; /* greetings that no JOINED has followed */
    ev_io door;
    int first_connection; /* held, so that its rank sees no end of it if the server cannot start */
    ev_io news;           /* its descriptor is -1 until there is a server */
    ev_child server;      /* active while that runs */
};

struct mpi {
    struct ev_loop *loop;
    const struct agent_settings *settings;
    struct mpi_handlers handlers;
    struct program program;
    struct error missing; /* why there is no program, which fails only the jobs that need it */
    char folder_prefix[40];
    struct chain worlds;
};

static struct mpi_world *world_in(const struct mpi *mpi, const char *folder)
{
    EACH_IN_CHAIN (world, mpi->worlds, struct mpi_world, link)
        if (strcmp(world->place.folder, folder) == 0)
            return world;
    return NULL;
}

static bool is_used(const void *mpi, const char *folder)
{
    return world_in(mpi, folder);
}

/* A server that was killed together with its agent had nobody to clear up after it. */
static void purge_earlier_folders(int events, void *context)
{
    (void)events;
    const struct mpi *mpi = context;
    leftovers_sweep(mpi->folder_prefix, is_used, mpi);
}

struct mpi *mpi_new(struct ev_loop *loop, const struct agent_settings *settings,
                    struct mpi_handlers handlers)
{
    struct mpi *mpi = NEW(struct mpi);
    *mpi = (struct mpi){loop, settings, .handlers = handlers};
    program_find(&mpi->program, MPI_PROGRAM, &mpi->missing);
    snprintf(mpi->folder_prefix, sizeof(mpi->folder_prefix), "/dev/shm/" MPI_PROGRAM ".%llx.",
             survivors_mark_of(settings->folder));
    /* From the loop, by when any worlds have been taken over. */
    ev_once(loop, -1, 0, 0, purge_earlier_folders, mpi);
    return mpi;
}

static bool is_heard_out(const struct mpi_member *member)
{
    return !member->connections || member->exit_code;
}

static void end_wait_if_heard_out(struct mpi_member *member)
{
    if (ev_is_active(&member->wait) && is_heard_out(member))
        ev_feed_event(member->world->mpi->loop, &member->wait, EV_TIMER);
}

static void fail_member(struct mpi_member *member, uint32_t exit_code, const char *reason)
{
    if (member->exit_code)
        return;
    member->exit_code = exit_code;
    member->reason = must_copy_text(reason);
    text_make_printable(member->reason);
    member->world->mpi->handlers.stop(member);
    end_wait_if_heard_out(member);
}

static void fail_world(struct mpi_world *world, const char *reason)
{
    if (world->members.count)
        log_warning("job %s: %s", id_short_text(world->place.job).text, reason);
    EACH_IN_CHAIN (member, world->members, struct mpi_member, link)
        fail_member(member, EXIT_FAILURE, reason);
}

static void take_news_of(struct mpi_member *member, const struct mpi_news *news)
{
    struct error reason;
    if (news->kind == MPI_NEWS_JOINED) {
        member->joined = member->unfinalized = true;
        member->connections++;
    } else if (news->kind == MPI_NEWS_ABORTED) {
        error_set(&reason, ERROR_FAILED, "rank %u called MPI_Abort with code %d", member->rank,
                  news->code);
        fail_member(member, (uint8_t)news->code ?: EXIT_FAILURE, reason.message);
    } else {
        member->unfinalized &= news->kind != MPI_NEWS_FINALIZED;
        member->connections -= member->connections > 0;
        end_wait_if_heard_out(member);
    }
}

static void take_news(struct mpi_world *world)
{
    struct mpi_news news;
    ssize_t size = -1;
    while (ev_is_active(&world->news) &&
           (size = recv(world->news.fd, &news, sizeof(news), MSG_DONTWAIT)) == sizeof(news)) {
        world->unrecognised += (news.kind == MPI_NEWS_GREETED) - (news.kind == MPI_NEWS_JOINED);
        if (news.kind == MPI_NEWS_GREETED)
            continue;
        if (news.kind == MPI_NEWS_FAILED) {
            /* A user's server is not trusted to end its text. */
            news.text[sizeof(news.text) - 1] = '\0';
            text_make_printable(news.text);
            fail_world(world, news.text);
            continue;
        }
        EACH_IN_CHAIN (member, world->members, struct mpi_member, link)
            if (member->rank - world->place.first_rank == news.rank)
                take_news_of(member, &news);
    }
    if (size == 0)
        ev_io_stop(world->mpi->loop, &world->news);
}

static void on_news(struct ev_loop *loop, ev_io *news, int events)
{
    (void)loop, (void)events;
    take_news(CONTAINER_OF(news, struct mpi_world, news));
}

static void free_if_over(struct mpi_world *world)
{
    if (world->members.count || ev_is_active(&world->server))
        return;
    /* The server has removed it, unless it crashed. */
    if (world->server.pid && (*world->place.account || is_own_folder(world->place.folder)))
        leftover_remove(world->place.folder);
    chain_remove(&world->mpi->worlds, &world->link);
    free(world);
}

static void on_server_exit(struct ev_loop *loop, ev_child *server, int events)
{
    (void)events;
    struct mpi_world *world = CONTAINER_OF(server, struct mpi_world, server);
    ev_child_stop(loop, server);
    take_news(world);
    bool killed = WIFSIGNALED(server->rstatus);
    struct error reason;
    error_set(&reason, ERROR_FAILED, MPI_PROGRAM " %s %d on node %s%s",
              killed ? "was killed by signal" : "failed with code",
              killed ? WTERMSIG(server->rstatus) : WEXITSTATUS(server->rstatus),
              world->mpi->settings->name,
              *world->place.account ? "" : "; its agent.log may say why");
    fail_world(world, reason.message);
    free_if_over(world);
}

static bool send_orders(const struct mpi_world *world, int socket, struct error *error)
{
    const struct agent_settings *settings = world->mpi->settings;
    const struct mpi_place *place = &world->place;
    struct arena arena = {0};
    const char *token =
        *place->account ? job_token(settings->token, place->job, &arena, error) : settings->token;
    if (!token)
        return false;
    struct mpi_orders orders = {place->job,     place->attempt,    settings->name,
                                place->folder,  settings->address, token,
                                place->account, place->first_rank};
    struct buffer encoded = {0};
    codec_must_encode(&mpi_orders_schema, &orders, &encoded);
    struct bytes bytes = buffer_bytes(&encoded);
    bool sent = send(socket, bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL) > 0 ||
                fail(error, ERROR_FAILED, "cannot give " MPI_PROGRAM " its orders: %m");
    buffer_free(&encoded);
    arena_clear(&arena);
    return sent;
}

static bool start_server(struct mpi_world *world, int connection, struct error *error)
{
    const struct mpi *mpi = world->mpi;
    if (mpi->missing.code)
        return fail(error, ERROR_FAILED, "%s", mpi->missing.message);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, ERROR_FAILED, "cannot make a socket for " MPI_PROGRAM ": %m");
    int handed[] = {ends[1], world->door.fd, connection};
    pid_t pid;
    bool started = send_orders(world, ends[0], error) &&
                   program_start(&mpi->program, handed, COUNT_OF(handed), &pid, error);
    close(ends[1]);
    if (!started) {
        close(ends[0]);
        return false;
    }
    ev_io_set(&world->news, ends[0], EV_READ);
    ev_io_start(mpi->loop, &world->news);
    ev_child_init(&world->server, on_server_exit, pid, 0);
    ev_child_start(mpi->loop, &world->server);
    return true;
}

/* The door stays open even if no server can start, so that no rank concludes that it is alone. */
static void on_knock(struct ev_loop *loop, ev_io *door, int events)
{
    (void)events;
    struct mpi_world *world = CONTAINER_OF(door, struct mpi_world, door);
    struct error error;
    /* To look an account up could block, so a user's server judges its first connection itself. */
    bool judged = door_accept(door->fd, *world->place.account, &world->first_connection, &error);
    if (judged && world->first_connection < 0)
        return;
    ev_io_stop(loop, door);
    if (!judged || !start_server(world, world->first_connection, &error))
        fail_world(world, error.message);
}

static struct mpi_world *add_world(struct mpi *mpi, const struct mpi_place *place, int door)
{
    struct mpi_world *world = NEW(struct mpi_world);
    *world = (struct mpi_world){mpi, .place = *place, .first_connection = -1};
    ev_io_init(&world->news, on_news, -1, EV_READ);
    ev_io_init(&world->door, on_knock, door, EV_READ);
    chain_append(&mpi->worlds, &world->link);
    return world;
}

static struct mpi_world *world_for(struct mpi *mpi, const struct rank_start *start,
                                   struct error *error)
{
    EACH_IN_CHAIN (world, mpi->worlds, struct mpi_world, link)
        if (world->members.count && world->place.attempt == start->attempt &&
            world->place.first_rank == start->first_rank &&
            id_equal(world->place.job, start->key.round.job))
            return world;
    struct mpi_place place = {start->key.round.job, start->attempt, .first_rank = start->first_rank,
                              .node = mpi->settings->name};
    snprintf(place.folder, sizeof(place.folder), "%s%.24s", mpi->folder_prefix,
             id_text(id_random()).text);
    snprintf(place.account, sizeof(place.account), "%s", start->launch->account);
    int door = door_open(&place.port, error);
    if (door < 0)
        return NULL;
    struct mpi_world *world = add_world(mpi, &place, door);
    ev_io_start(mpi->loop, &world->door);
    return world;
}

bool mpi_enter(struct mpi *mpi, struct mpi_member *member, const struct rank_start *start,
               struct rank_orders *orders, struct arena *arena, struct error *error)
{
    if (!mpi_is_wanted(start))
        return true;
    struct mpi_world *world = world_for(mpi, start, error);
    if (!world)
        return false;
    *member = (struct mpi_member){world, .rank = start->key.rank};
    chain_append(&world->members, &member->link);
    return mpi_add_variables(&world->place, start, orders, arena, error);
}

static void on_wait_over(struct ev_loop *loop, ev_timer *wait, int events)
{
    (void)events;
    struct mpi_member *member = CONTAINER_OF(wait, struct mpi_member, wait);
    ev_timer_stop(loop, wait);
    member->world->mpi->handlers.heard(member);
}

bool mpi_await(struct mpi_member *member)
{
    if (!member->world)
        return false;
    take_news(member->world);
    if (is_heard_out(member))
        return false;
    ev_timer_init(&member->wait, on_wait_over, SERVER_PATIENCE_S, 0);
    ev_timer_start(member->world->mpi->loop, &member->wait);
    return true;
}

void mpi_judge(struct mpi_member *member, struct rank_outcome *outcome, struct arena *arena)
{
    if (!member->world || outcome->end == END_FENCED || outcome->end == END_LOST)
        return;
    take_news(member->world);
    const char *reason = member->reason;
    bool succeeds = !reason && outcome->end == END_EXITED && !outcome->exit_code;
    if (succeeds && !member->joined && member->world->unrecognised)
        reason = arena_format(arena, "rank %u ended without calling MPI_Init, or " MPI_REFUSAL,
                              member->rank);
    if (succeeds && member->unfinalized)
        reason = arena_format(arena, "rank %u exited%s MPI_Finalize", member->rank,
                              member->connections ? ", and " MPI_PROGRAM
                                                    " has not said whether it called"
                                                  : " without calling");
    if (!reason)
        return;
    const char *lines = outcome->detail ?: "";
    outcome->end = END_EXITED;
    outcome->exit_code = member->exit_code ?: EXIT_FAILURE;
    outcome->signal = 0;
    outcome->detail = arena_format(arena, "%s%sgangway: %s", lines, *lines ? "\n" : "", reason);
}

static void close_watched(struct ev_loop *loop, ev_io *watcher)
{
    ev_io_stop(loop, watcher);
    if (watcher->fd >= 0)
        close(watcher->fd);
    ev_io_set(watcher, -1, EV_READ);
}

void mpi_leave(struct mpi_member *member)
{
    struct mpi_world *world = member->world;
    if (!world)
        return;
    chain_remove(&world->members, &member->link);
    free(member->reason);
    *member = (struct mpi_member){0};
    if (world->members.count)
        return;
    close_watched(world->mpi->loop, &world->door);
    close_watched(world->mpi->loop, &world->news);
    if (world->first_connection >= 0)
        close(world->first_connection);
    world->first_connection = -1;
    free_if_over(world);
}

bool mpi_is_server(const struct mpi *mpi, pid_t child)
{
    EACH_IN_CHAIN (world, mpi->worlds, struct mpi_world, link)
        if (ev_is_active(&world->server) && world->server.pid == child)
            return true;
    return false;
}

struct handed_world_list mpi_hand_over(const struct mpi *mpi, struct parcel *parcel)
{
    struct handed_world_list worlds = {
        ARENA_NEW(&parcel->arena, struct handed_world, mpi->worlds.count), 0};
    EACH_IN_CHAIN (world, mpi->worlds, struct mpi_world, link) {
        worlds.items[worlds.count++] = (struct handed_world){
            .job = world->place.job,
            .attempt = world->place.attempt,
            .folder = world->place.folder,
            .account = world->place.account,
            .port = world->place.port,
            .unrecognised = world->unrecognised,
            .door = parcel_keep(parcel, world->door.fd),
            .door_is_watched = ev_is_active(&world->door),
            .first_connection = parcel_keep(parcel, world->first_connection),
            .news = parcel_keep(parcel, world->news.fd),
            .server = (uint32_t)world->server.pid,
            .server_runs = ev_is_active(&world->server),
            .first_rank = world->place.first_rank,
        };
    }
    return worlds;
}

struct handed_member mpi_member_hand_over(const struct mpi_member *member)
{
    return (struct handed_member){member->world ? member->world->place.folder : NULL,
                                  member->joined,
                                  member->unfinalized,
                                  member->exit_code,
                                  member->reason,
                                  member->connections};
}

static void renew_orders(int events, void *context)
{
    (void)events;
    const struct mpi *mpi = context;
    EACH_IN_CHAIN (world, mpi->worlds, struct mpi_world, link)
        if (world->news.fd >= 0)
            send_orders(world, world->news.fd, NULL);
}

void mpi_take_over(struct mpi *mpi, const struct handed_world_list *worlds)
{
    EACH (handed, *worlds) {
        struct mpi_place place = {handed->job, handed->attempt, .first_rank = handed->first_rank,
                                  .port = (uint16_t)handed->port, .node = mpi->settings->name};
        snprintf(place.folder, sizeof(place.folder), "%s", handed->folder);
        snprintf(place.account, sizeof(place.account), "%s", handed->account);
        struct mpi_world *world = add_world(mpi, &place, (int)handed->door);
        world->unrecognised = handed->unrecognised;
        world->first_connection = (int)handed->first_connection;
        ev_io_set(&world->news, (int)handed->news, EV_READ);
        ev_child_init(&world->server, on_server_exit, (pid_t)handed->server, 0);
        if (handed->door_is_watched)
            ev_io_start(mpi->loop, &world->door);
        if (handed->news >= 0)
            ev_io_start(mpi->loop, &world->news);
        if (handed->server_runs)
            ev_child_start(mpi->loop, &world->server);
    }
    /* From the loop, by when there is no going back to the earlier address. */
    ev_once(mpi->loop, -1, 0, 0, renew_orders, mpi);
}

void mpi_member_take_over(struct mpi *mpi, struct mpi_member *member, uint32_t rank,
                          const struct handed_member *handed)
{
    struct mpi_world *world = world_in(mpi, handed->world);
    if (!world)
        return;
    *member = (struct mpi_member){
        .world = world,
        .rank = rank,
        .joined = handed->joined,
        .unfinalized = handed->unfinalized,
        .connections = handed->connections,
        .exit_code = handed->exit_code,
        .reason = handed->exit_code ? must_copy_text(handed->reason) : NULL,
    };
    chain_append(&world->members, &member->link);
}
