#include "protocol/transport/server.h"

#include "common/log.h"
#include "common/memory.h"
#include "protocol/transport/channel.h"
#include "protocol/transport/heads_notice.h"
#include "protocol/transport/inbox.h"
#include "protocol/transport/local.h"
#include "protocol/transport/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <netdb.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uthash.h>

enum {
    HANDSHAKE_MS = 2, /* of processor time at this end, with room to spare */
    SENT_AT_ONCE = 8,
};

/* nng numbers its pipes below this. */
#define LOCAL_ID_MARK UINT32_C(0x80000000)

struct connection {
    struct server *server;
    uint32_t id; /* nng's, for the pipe, unless it is local */
    struct local *local;
    struct principal principal; /* only the cluster's token opens the local socket */
    struct chain_link among_personal;
    bool subscriber;
    bool watcher;    /* a subscriber to the events */
    bool announced;  /* the handlers know of it */
    bool has_spoken; /* so it can be sent notices */
    bool turned_away;
    uint32_t request_id;
    uint32_t unanswered; /* requests since the last reply */
    /* Time is counted in sweeps, so that a pause of this process is not held against a peer. */
    int silent_sweeps;
    UT_hash_handle by_id;
};

struct server {
    const struct server_handlers *handlers;
    void *context;
    uint16_t port;
    uint32_t processors; /* that can work on handshakes */
    nng_socket sockets[CHANNEL_COUNT];
    struct inbox inbox;
    unsigned iteration; /* of the loop, in which so many answers were: */
    uint32_t sent;
    ev_async wake;
    ev_timer sweep;
    struct connection *by_id;
    struct chain personal_subscribers;
    uint32_t on_port; /* how many of those are not local */
    uint32_t watchers;
    struct local_key local_key;
    ev_io local_listener;
    uint32_t local_ids;
    struct buffer notice; /* of the heads */
    bool has_standbys;
    bool stands_by;
    bool starved; /* no descriptor was free at the last sweep */
};

static struct connection *find(const struct server *server, uint32_t id)
{
    struct connection *connection;
    HASH_FIND(by_id, server->by_id, &id, sizeof(id), connection);
    return connection;
}

static struct connection *add(struct server *server, uint32_t id)
{
    struct connection *connection = NEW(struct connection);
    *connection = (struct connection){.server = server, .id = id};
    HASH_ADD(by_id, server->by_id, id, sizeof(connection->id), connection);
    return connection;
}

static void admit(struct server *server, nng_pipe pipe, struct principal principal)
{
    struct connection *connection = add(server, pipe.id);
    connection->principal = principal;
    connection->subscriber = nng_pipe_socket(pipe).id != server->sockets[CHANNEL_REQUESTS].id;
    if (connection->subscriber && principal.kind != PRINCIPAL_CLUSTER)
        chain_append(&server->personal_subscribers, &connection->among_personal);
    connection->watcher = nng_pipe_socket(pipe).id == server->sockets[CHANNEL_EVENTS].id;
    server->watchers += connection->watcher;
    server->on_port++;
}

static void forget(struct server *server, struct connection *connection)
{
    if (connection->id & LOCAL_ID_MARK) {
        local_close(connection->local);
    } else {
        nng_pipe_close((nng_pipe){connection->id});
        server->on_port--;
        server->watchers -= connection->watcher;
    }
    chain_remove(&server->personal_subscribers, &connection->among_personal);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a table that holds it is not empty */
    HASH_DELETE(by_id, server->by_id, connection);
    free(connection);
}

static void end(struct server *server, struct connection *connection, bool by_peer)
{
    uint32_t id = connection->id;
    bool announced = connection->announced;
    forget(server, connection);
    if (announced)
        server->handlers->closed(server->context, id, by_peer);
}

void server_disconnect(struct server *server, uint32_t connection)
{
    struct connection *found = find(server, connection);
    if (found)
        forget(server, found);
}

void server_disconnect_all(struct server *server)
{
    while (server->by_id)
        forget(server, server->by_id);
}

uint32_t server_watchers(const struct server *server)
{
    return server->watchers;
}

void server_review_subscribers(struct server *server,
                               bool (*admits)(void *context, struct principal principal))
{
    EACH_IN_CHAIN (connection, server->personal_subscribers, struct connection, among_personal)
        if (!admits(server->context, connection->principal))
            forget(server, connection);
}

static uint32_t spread_ms(const struct server *server)
{
    return server->on_port * HANDSHAKE_MS / server->processors;
}

/*
 * This waits only for nng to sort its queue by pipe, never for a peer. Past the first few answers
 * of a turn of the loop, nng's threads are worth waking.
 */
static void send_message(struct server *server, enum channel channel, nng_msg *message)
{
    if (server->iteration != ev_iteration(server->inbox.loop))
        server->sent = 0;
    server->iteration = ev_iteration(server->inbox.loop);
    bool at_once = channel == CHANNEL_REQUESTS && server->sent++ < SENT_AT_ONCE;
    if (!message ||
        (at_once ? channel_send_at_once : nng_sendmsg)(server->sockets[channel], message, 0) != 0)
        out_of_memory();
}

static void transmit(struct server *server, struct connection *connection, struct bytes bytes)
{
    if (connection->local) {
        local_send(connection->local, bytes);
        return;
    }
    nng_msg *message = channel_server_message(spread_ms(server), bytes);
    if (!message || nng_msg_header_append_u32(message, connection->id) ||
        nng_msg_header_append_u32(message, connection->request_id))
        out_of_memory();
    send_message(server, CHANNEL_REQUESTS, message);
}

static void reply(struct server *server, struct connection *connection, struct bytes bytes)
{
    connection->unanswered = 0;
    transmit(server, connection, bytes);
}

void server_set_heads(struct server *server, const struct heads *heads)
{
    struct buffer notice = {0};
    msgpack_packer packer = codec_begin(&notice);
    buffer_append(&notice, (struct bytes){&(uint8_t){HEADS_MARK}, 1});
    codec_pack(&packer, &heads_schema, heads);
    if (notice.failed)
        out_of_memory();
    struct bytes before = buffer_bytes(&server->notice);
    struct bytes now = buffer_bytes(&notice);
    bool is_news = now.size != before.size || memcmp(now.data, before.data, now.size) != 0;
    buffer_free(&server->notice);
    server->notice = notice;
    server->has_standbys = heads->items.count > 0;
    server->stands_by = !heads_sender_leads(heads);
    for (struct connection *each = server->by_id; each && is_news; each = each->by_id.next)
        if (each->has_spoken)
            transmit(server, each, now);
}

/* A peer that has been told that this head does not lead leaves by itself. */
void server_turn_away(struct server *server, uint32_t connection)
{
    struct connection *found = find(server, connection);
    if (found && server->stands_by)
        found->turned_away = true;
    else if (found)
        forget(server, found);
}

void server_answer(struct server *server, uint32_t connection, struct bytes bytes)
{
    struct connection *found = find(server, connection);
    if (found && found->unanswered > 0)
        reply(server, found, bytes);
}

void server_publish(struct server *server, enum channel channel, struct bytes bytes)
{
    send_message(server, channel, channel_server_message(spread_ms(server), bytes));
}

static void on_request(void *context, struct bytes bytes)
{
    struct connection *connection = context;
    struct server *server = connection->server;
    bool asks_who_leads = is_about_heads(bytes);
    if (asks_who_leads || (server->has_standbys && !connection->has_spoken))
        transmit(server, connection, buffer_bytes(&server->notice));
    connection->has_spoken = true;
    connection->silent_sweeps = 0;
    if (asks_who_leads || connection->turned_away)
        return;
    connection->unanswered++;
    connection->announced = true;
    server->handlers->request(server->context, connection->id, connection->principal, bytes);
}

static void take_request(struct server *server, struct connection *connection, nng_msg *message)
{
    if (connection->unanswered >= RECEIPT_REQUESTS)
        reply(server, connection, (struct bytes){0});
    nng_msg_header_chop_u32(message, &connection->request_id);
    on_request(connection, channel_message_bytes(message));
}

static void on_local_proven(void *context)
{
    ((struct connection *)context)->silent_sweeps = 0;
}

static void on_local_ended(void *context)
{
    struct connection *connection = context;
    end(connection->server, connection, true);
}

static void on_local_caller(struct ev_loop *loop, ev_io *listener, int events)
{
    (void)events;
    static const struct local_handlers HANDLERS = {on_local_proven, on_request, on_local_ended};
    struct server *server = CONTAINER_OF(listener, struct server, local_listener);
    int descriptor = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (descriptor < 0) {
        if (errno != EAGAIN)
            ev_io_stop(loop, listener); /* out of descriptors: the next sweep tries again */
        return;
    }
    struct connection *connection = add(server, ++server->local_ids | LOCAL_ID_MARK);
    connection->silent_sweeps = SILENT_SWEEPS - 1; /* two sweeps for the greeting */
    connection->local = local_admit(loop, descriptor, &server->local_key, &HANDLERS, connection);
    if (!connection->local)
        forget(server, connection);
}

static void on_wake(struct ev_loop *loop, ev_async *wake, int events)
{
    (void)loop, (void)events;
    struct server *server = CONTAINER_OF(wake, struct server, wake);
    struct chain arrivals;
    if (!inbox_take(&server->inbox, &arrivals))
        out_of_memory();
    EACH_IN_CHAIN (arrival, arrivals, struct inbox_item, link) {
        struct connection *connection = find(server, arrival->pipe.id);
        if (arrival->kind == INBOX_OPENED)
            admit(server, arrival->pipe, arrival->principal);
        else if (connection && arrival->kind == INBOX_MESSAGE)
            take_request(server, connection, arrival->message);
        else if (connection)
            end(server, connection, true);
    }
    arrivals_free(&arrivals);
}

static void on_pipe_event(nng_pipe pipe, nng_pipe_ev event, void *context)
{
    if (event != NNG_PIPE_EV_ADD_PRE) {
        inbox_post(context, INBOX_CLOSED, pipe);
        return;
    }
    char *name = NULL;
    struct principal principal;
    nng_pipe_get_string(pipe, NNG_OPT_TLS_PEER_CN, &name);
    if (name && principal_from_name(name, &principal))
        inbox_post_accepted(context, pipe, principal);
    else
        nng_pipe_close(pipe);
    nng_strfree(name);
}

/* nng keeps trying to accept, and tells nobody why it cannot. */
static void check_descriptors(struct server *server)
{
    int spare = open("/", O_PATH | O_CLOEXEC);
    struct rlimit limit;
    if (spare < 0 && !server->starved && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        log_error(
            "no new connection can be taken (%m): the coordinator is out of file descriptors, "
            "with %u connections and a limit of %llu. Each node needs two: raise "
            "`ulimit -Hn`, or LimitNOFILE in its unit",
            HASH_CNT(by_id, server->by_id), (unsigned long long)limit.rlim_cur);
    server->starved = spare < 0;
    if (spare >= 0)
        close(spare);
}

static void on_sweep(struct ev_loop *loop, ev_timer *sweep, int events)
{
    (void)events;
    struct server *server = CONTAINER_OF(sweep, struct server, sweep);
    ev_timer_again(loop, sweep); /* sweeps missed in a pause are not made up */
    if (server->local_listener.fd >= 0)
        ev_io_start(loop, &server->local_listener);
    check_descriptors(server);
    malloc_trim(0); /* or it would keep what a crowd of connections or a burst of messages took */
    /* A handler may disconnect others, so the table is not walked while they are called. */
    VECTOR(uint32_t) ended = {0};
    for (struct connection *each = server->by_id; each; each = each->by_id.next)
        if (!each->subscriber && ++each->silent_sweeps > SILENT_SWEEPS)
            VECTOR_PUSH(ended, each->id);
    EACH (id, ended) {
        struct connection *connection = find(server, *id);
        if (connection)
            end(server, connection, false);
    }
    VECTOR_FREE(ended);
}

/* Whether a socket bound to :: would serve IPv4 too. */
static bool has_dual_stack(void)
{
    int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    int only_ipv6 = 1;
    getsockopt(probe, IPPROTO_IPV6, IPV6_V6ONLY, &only_ipv6, &(socklen_t){sizeof(only_ipv6)});
    close(probe);
    return !only_ipv6;
}

/* The local socket is named after the numbers. */
static bool make_numeric(struct address *address, struct error *error)
{
    const char *host = address->host[0] ? address->host : has_dual_stack() ? "::" : "0.0.0.0";
    int result = resolve_host(host, address);
    return result == 0 || fail(error, ERROR_FAILED, "cannot listen on %s (%s): check --bind", host,
                               gai_strerror(result));
}

static int open_channel(struct server *server, enum channel channel, const struct address *address,
                        nng_listener *listener)
{
    nng_socket *socket = &server->sockets[channel];
    return channel_open_listening(channel, socket)
               ?: nng_pipe_notify(*socket, NNG_PIPE_EV_ADD_PRE, on_pipe_event, &server->inbox)
               ?: nng_pipe_notify(*socket, NNG_PIPE_EV_REM_POST, on_pipe_event, &server->inbox)
               ?: nng_listener_create(listener, *socket, channel_url(channel, address).text);
}

/* Listeners of one host and port share one TLS server, which the first of them sets up. */
static int listen_first(struct server *server, const struct server_options *options,
                        struct address *address)
{
    nng_listener listener;
    nng_tls_config *tls;
    int result = open_channel(server, CHANNEL_REQUESTS, address, &listener)
                     ?: channel_tls(options->credentials, NNG_TLS_MODE_SERVER, &tls);
    if (result != 0)
        return result;
    int port = address->port;
    /* For subscribers. It comes well after a verdict of silence, or it would look like a close. */
    int stall_ms = 2 * SILENT_SWEEPS * options->sweep_ms;
    result = nng_listener_set_ptr(listener, NNG_OPT_TLS_CONFIG, tls)
                 ?: nng_listener_set_bool(listener, NNG_OPT_TCP_NODELAY, true)
                 ?: nng_listener_set_ms(listener, NNG_OPT_HTTP_REQUEST_TIMEOUT, options->handshake_ms ?: DEFAULT_HANDSHAKE_MS)
                 ?: nng_listener_set_ms(listener, NNG_OPT_TCP_USER_TIMEOUT, stall_ms)
                 ?: nng_listener_start(listener, 0)
                 ?: nng_listener_get_int(listener, NNG_OPT_TCP_BOUND_PORT, &port);
    nng_tls_config_free(tls);
    server->inbox.socket = server->sockets[CHANNEL_REQUESTS];
    server->port = address->port = (uint16_t)port;
    return result;
}

static int listen_also(struct server *server, enum channel channel, const struct address *address)
{
    nng_listener listener;
    return open_channel(server, channel, address, &listener) ?: nng_listener_start(listener, 0);
}

static void listen_locally(struct server *server, struct ev_loop *loop,
                           const struct credentials *credentials, const struct address *address)
{
    server->local_key = local_key_of(credentials, address);
    ev_io_init(&server->local_listener, on_local_caller, local_listen(&server->local_key), EV_READ);
    if (server->local_listener.fd >= 0)
        ev_io_start(loop, &server->local_listener);
    else
        log_warning("cannot open the local socket, so commands on this machine use the port: %m");
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

struct server *server_open(struct ev_loop *loop, const struct server_options *options,
                           const struct server_handlers *handlers, void *context,
                           struct error *error)
{
    struct address address = options->address;
    if (!runtime_start(error) || !make_numeric(&address, error) ||
        !credentials_certify(options->credentials, error))
        return NULL;
    raise_descriptor_limit();
    struct server *server = NEW(struct server);
    server->handlers = handlers;
    server->context = context;
    server->processors = (uint32_t)runtime_task_threads();
    server_set_heads(server, &(struct heads){0});
    ev_async_init(&server->wake, on_wake);
    ev_async_start(loop, &server->wake);
    inbox_init(&server->inbox, loop, &server->wake);

    int result = listen_first(server, options, &address)
                     ?: listen_also(server, CHANNEL_BEACON, &address)
                     ?: listen_also(server, CHANNEL_EVENTS, &address)
                     ?: inbox_receive(&server->inbox);
    if (result != 0) {
        /* nng's sockets keep pointing at the server, which is therefore left as it is. */
        inbox_detach(&server->inbox);
        ev_async_stop(loop, &server->wake);
        error_set(error, ERROR_FAILED, "cannot listen on %s (%s): %s", address_text(&address).text,
                  nng_strerror(result),
                  result == NNG_EADDRINUSE
                      ? "stop what uses the port, or choose another with --port (0 picks one)"
                      : "check --bind and --port");
        return NULL;
    }
    listen_locally(server, loop, options->credentials, &address);
    double sweep_seconds = options->sweep_ms / 1000.0;
    ev_timer_init(&server->sweep, on_sweep, sweep_seconds, sweep_seconds);
    ev_timer_start(loop, &server->sweep);
    return server;
}

uint16_t server_port(const struct server *server)
{
    return server->port;
}
