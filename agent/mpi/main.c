/*
 * gangway-mpi serves MPI_Init and MPI_Finalize for the ranks of one world on one node: PMIx for
 * Open MPI, and PMI-1 for MPICH. It holds the door, and tells the two apart by their first bytes.
 */
#include "agent/mpi/door.h"
#include "agent/mpi/server.h"
#include "agent/shell/purger.h"
#include "agent/supervisor/login.h"
#include "common/memory.h"
#include "protocol/codec.h"

#include <ev.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FINISH_PATIENCE_S = 3,
};

static ev_io door;

static void on_first_bytes(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    int connection = watcher->fd;
    ev_io_stop(loop, watcher);
    free(watcher);
    char first[4] = "";
    recv(connection, first, sizeof(first), MSG_PEEK);
    bool is_pmi = memcmp(first, "cmd=", sizeof(first)) == 0;
    if (!is_pmi && memcmp(first, "\xff\xff\xff\xff", sizeof(first)) != 0) {
        close(connection);
        return;
    }
    exchange_greet();
    (is_pmi ? pmi_server_admit : pmix_server_admit)(connection);
}

static void await_first_bytes(int connection)
{
    ev_io *watcher = NEW(ev_io);
    ev_io_init(watcher, on_first_bytes, connection, EV_READ);
    ev_io_start(EV_DEFAULT, watcher);
}

static void on_knock(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct error error;
    int connection;
    if (!door_accept(watcher->fd, false, &connection, &error)) {
        give_up("%s", error.message);
        ev_io_stop(loop, watcher);
    } else if (connection >= 0) {
        await_first_bytes(connection);
    }
}

/* No rank can be served until the coordinator has said where the others are. */
static void on_job(const struct payload *payload)
{
    if (!layout_learn(&payload->job)) {
        give_up("the attempt is over");
        return;
    }
    exchange_start(pmix_server_look_up);
    if (door_is_own(MPI_FIRST_CONNECTION_DESCRIPTOR))
        await_first_bytes(MPI_FIRST_CONNECTION_DESCRIPTOR);
    else
        shutdown(MPI_FIRST_CONNECTION_DESCRIPTOR, SHUT_RDWR);
    ev_io_init(&door, on_knock, MPI_DOOR_DESCRIPTOR, EV_READ);
    ev_io_start(EV_DEFAULT, &door);
}

static bool read_orders(struct mpi_orders *read)
{
    static struct arena arena;
    uint8_t data[MAX_MPI_ORDERS_BYTES];
    ssize_t size = recv(MPI_SOCKET_DESCRIPTOR, data, sizeof(data), 0);
    return size > 0 && codec_decode(&mpi_orders_schema, (struct bytes){data, (size_t)size}, &arena,
                                    read, &(struct error){0});
}

static void on_agent(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)watcher, (void)events;
    struct mpi_orders renewed;
    struct error error;
    if (!read_orders(&renewed)) {
        ev_break(loop, EVBREAK_ALL);
    } else if (strcmp(renewed.address, orders.address) != 0) {
        orders.address = renewed.address;
        if (!errands_start(&error))
            give_up("%s", error.message);
    }
}

static void before_sleep(struct ev_loop *loop)
{
    (void)loop;
    server_unlock();
}

static void after_sleep(struct ev_loop *loop)
{
    (void)loop;
    server_lock();
}

/* libpmix can hang, as version 4.2 does once it has refused a rank, and hold the loop up too. */
static void *end_soon_after_ranks(void *unused)
{
    (void)unused;
    while (poll(&(struct pollfd){.fd = MPI_SOCKET_DESCRIPTOR}, 1, -1) < 0)
        continue;
    sleep(FINISH_PATIENCE_S);
    _exit(EXIT_FAILURE);
}

/* Its standard output and error are the agent's log, which a user's process must not hold. */
static bool leave_log(struct error *error)
{
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere < 0)
        return fail(error, ERROR_FAILED, "cannot open /dev/null: %m");
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    close(nowhere);
    return true;
}

static bool become_user(struct error *error)
{
    static struct arena arena;
    login_precede_daemons();
    const struct login *login = *orders.account ? login_find(orders.account, &arena, error) : NULL;
    return (!*orders.account || (login && leave_log(error))) && login_become(login, error);
}

int main(void)
{
    if (!read_orders(&orders)) {
        fputs(MPI_PROGRAM ": an agent starts this program: use `gangway run`\n", stderr);
        return EXIT_FAILURE;
    }
    /* It was started by way of a descriptor, whose number `ps` would show. */
    prctl(PR_SET_NAME, MPI_PROGRAM);
    struct error error;
    if (!become_user(&error)) {
        give_up(MPI_PROGRAM " cannot become the account %s: %s", orders.account, error.message);
        return EXIT_FAILURE;
    }
    pmix_server_prepare();
    pthread_t watchdog;
    if (pthread_create(&watchdog, NULL, end_soon_after_ranks, NULL) != 0)
        out_of_memory();

    struct ev_loop *loop = ev_default_loop(EVFLAG_NOENV | EVFLAG_NOSIGMASK);
    ev_set_loop_release_cb(loop, before_sleep, after_sleep);
    ev_io agent;
    ev_io_init(&agent, on_agent, MPI_SOCKET_DESCRIPTOR, EV_READ);
    ev_io_start(loop, &agent);
    server_lock();
    bool made = mkdir(orders.folder, 0700) == 0 ||
                fail(&error, ERROR_FAILED, "cannot make %s: %m", orders.folder);
    if (made && errands_start(&error))
        errand_show_job(on_job);
    else
        give_up("%s", error.message);
    ev_run(loop, 0);
    server_unlock();

    if (made && is_own_folder(orders.folder))
        remove_tree(orders.folder);
    pmi_server_finish();
    pmix_server_finish();
    /* Other threads are still at work, so nothing is torn down under them. */
    _exit(EXIT_SUCCESS);
}
