#include "coordinator/http/server.h"

#include "common/chain.h"
#include "common/memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    REST_SECONDS = 1, /* while the process is out of descriptors */
    /* One more ends the oldest, so that idle connections keep nobody out. */
    MOST_CONNECTIONS = 64,
    ENDING_CONNECTIONS = 16, /* may be open besides, until libmicrohttpd has seen their end */
    CONNECTION_SECONDS = 30, /* in all: libmicrohttpd's own timeout starts again with every byte */
    CONNECTION_BYTES =
        32 << 10, /* for the request's head, cookies of other local servers included */
};

struct http_server {
    struct ev_loop *loop;
    struct listener listener;
    struct MHD_Daemon *daemon;
    struct site site;
    struct http_relay relay;
    ev_io ready;  /* libmicrohttpd's epoll descriptor */
    ev_timer due; /* when it has work that this does not show */
    struct chain visits;
    bool visit_ended; /* in this run */
};

struct visit {
    struct http_server *server;
    int descriptor;
    char *target; /* as it came, if there is a relay */
    ev_timer deadline;
    struct chain_link link;
};

/* libmicrohttpd then finds the connection ended, and closes it. */
static void cut_off(struct visit *visit)
{
    shutdown(visit->descriptor, SHUT_RDWR);
    chain_remove(&visit->server->visits, &visit->link);
}

static void on_deadline(struct ev_loop *loop, ev_timer *deadline, int events)
{
    (void)loop, (void)events;
    cut_off(CONTAINER_OF(deadline, struct visit, deadline));
}

static struct visit *begin_visit(struct http_server *server, struct MHD_Connection *connection)
{
    if (server->visits.count == MOST_CONNECTIONS)
        cut_off(CONTAINER_OF(server->visits.first, struct visit, link));
    struct visit *visit = NEW(struct visit);
    visit->server = server;
    visit->descriptor =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    ev_timer_init(&visit->deadline, on_deadline, CONNECTION_SECONDS, 0);
    ev_timer_start(server->loop, &visit->deadline);
    chain_append(&server->visits, &visit->link);
    return visit;
}

static void end_visit(struct visit *visit)
{
    ev_timer_stop(visit->server->loop, &visit->deadline);
    chain_remove(&visit->server->visits, &visit->link);
    visit->server->visit_ended = true;
    free(visit->target);
    free(visit);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **visit,
                          enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *visit = begin_visit(context, connection);
    else
        end_visit(*visit);
}

static struct visit *visit_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void serve_after(struct http_server *server, double seconds)
{
    ev_timer_stop(server->loop, &server->due);
    ev_timer_set(&server->due, seconds, 0);
    ev_timer_start(server->loop, &server->due);
}

static void serve(struct http_server *server)
{
    server->visit_ended = false;
    MHD_run(server->daemon);
    MHD_UNSIGNED_LONG_LONG wait_ms;
    /* After it met a limit, libmicrohttpd listens again only in the run after one has ended. */
    if (server->visit_ended)
        serve_after(server, 0);
    else if (MHD_get_timeout(server->daemon, &wait_ms))
        serve_after(server, (double)wait_ms / 1000);
}

/* Without a thread of its own, libmicrohttpd does not wake for a connection that is resumed. */
static void wake(struct MHD_Connection *connection)
{
    MHD_resume_connection(connection);
    serve_after(visit_of(connection)->server, 0);
}

static void resume_relayed(void *connection, struct bytes response)
{
    raw_queue(connection, response);
    wake(connection);
}

static void *on_target(void *context, const char *target, struct MHD_Connection *connection)
{
    struct visit *visit = visit_of(connection);
    if (((struct http_server *)context)->relay.ask) {
        free(visit->target);
        visit->target = must_copy_text(target ?: "");
    }
    return NULL;
}

/* Whether it came by http_fetch. */
static bool is_inside(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
               ->client_addr->sa_family == AF_UNIX;
}

/* It is answered as soon as its head has arrived, so no body is ever read. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *body, size_t *body_size, void **request)
{
    (void)version, (void)body, (void)body_size, (void)request;
    struct http_server *server = context;
    const struct http_relay *relay = &server->relay;
    bool has_core = !relay->ask || relay->has_core(relay->context);
    bool reads = !strcmp(method, MHD_HTTP_METHOD_GET) || !strcmp(method, MHD_HTTP_METHOD_HEAD);
    if (!relay->ask || !reads ||
        (has_core && (is_inside(connection) || strcmp(path, "/metrics") != 0)))
        return site_answer(&server->site, connection, method, path);
    if (is_inside(connection))
        return MHD_NO;
    MHD_suspend_connection(connection);
    relay->ask(relay->context, visit_of(connection)->target, resume_relayed, connection);
    return MHD_YES;
}

static bool has_spare_descriptor(const struct http_server *server)
{
    int spare = fcntl(server->listener.descriptor, F_DUPFD_CLOEXEC, 0);
    return spare >= 0 && close(spare) == 0;
}

static void on_ready(struct ev_loop *loop, ev_io *ready, int events)
{
    (void)events;
    struct http_server *server = CONTAINER_OF(ready, struct http_server, ready);
    serve(server);
    /* A connection that cannot be accepted stays ready, and would keep the loop spinning. */
    if (!server->visits.count && !has_spare_descriptor(server)) {
        ev_io_stop(loop, ready);
        serve_after(server, REST_SECONDS);
    }
}

static void on_due(struct ev_loop *loop, ev_timer *due, int events)
{
    (void)events;
    struct http_server *server = CONTAINER_OF(due, struct http_server, due);
    ev_io_start(loop, &server->ready);
    serve(server);
}

static bool start_daemon(struct http_server *server, struct error *error)
{
    /* clang-format off */
    server->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
        on_request, server,
        MHD_OPTION_LISTEN_SOCKET, server->listener.descriptor,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)(MOST_CONNECTIONS + ENDING_CONNECTIONS),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, on_target, server,
        MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon)
        return fail(error, ERROR_FAILED, "libmicrohttpd cannot serve the dashboard: %m");
    int descriptor = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    ev_io_init(&server->ready, on_ready, descriptor, EV_READ);
    ev_io_start(server->loop, &server->ready);
    ev_init(&server->due, on_due);
    return true;
}

struct http_server *http_open(struct ev_loop *loop, const struct coordinator_settings *settings,
                              struct listener listener, struct site_source source,
                              struct error *error)
{
    struct http_server *server = NEW(struct http_server);
    server->loop = loop;
    server->listener = listener;
    server->site.source = source;
    server->site.wake = wake;
    server->site.key = dashboard_key_derive(settings->token);
    if (start_daemon(server, error)) {
        site_open(&server->site, settings->folder);
        return server;
    }
    free(server);
    return NULL;
}

const struct address *http_address(const struct http_server *server)
{
    return &server->listener.address;
}

void http_set_relay(struct http_server *server, struct http_relay relay)
{
    server->relay = relay;
}

bool http_fetch(struct http_server *server, const char *target, raw_done *done, void *context)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    /* If it is refused it is closed, which the other end then finds. */
    struct sockaddr inside = {.sa_family = AF_UNIX};
    MHD_add_connection(server->daemon, ends[0], &inside, sizeof(inside));
    raw_fetch(server->loop, ends[1], target, done, context);
    serve_after(server, 0);
    return true;
}

void http_close(struct http_server *server)
{
    if (!server)
        return;
    site_close(&server->site);
    ev_io_stop(server->loop, &server->ready);
    ev_timer_stop(server->loop, &server->due);
    MHD_stop_daemon(server->daemon);
    free(server);
}
