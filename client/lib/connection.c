/* The background thread: its loop, its link to the coordinator, and how it notices an outage. */
#include "client/lib/client.h"
#include "common/clock.h"
#include "protocol/message.h"

enum {
    TICK_MS = 200,
    /* In ticks, so that a pause of this process is not taken for the coordinator's. */
    SILENCE_TICKS = 3 * CLIENT_HEARTBEAT_MS / TICK_MS,
    CONNECT_TIMEOUT_MS = 9000,
    /* Long enough for a coordinator to restart; short enough for someone who forgot to start it. */
    REFUSED_TIMEOUT_MS = 1000,
    GATHERING_MS = 4,
    GATHERED_CALLS = 48, /* past this, one head had better work on them while more are made */
};

void client_stop(gangway_client *client, enum gangway_code code, const char *message)
{
    client_refuse_new_calls(client, code, message);
    EACH_IN_CHAIN (call, client->unfinished, gangway_call, unfinished)
        call_give_up(call, code, message);
    client->stopping = true;
    client->wakes_thread = true;
}

static void give_up(gangway_client *client, const struct error *error)
{
    client_stop(client, public_code(error->code), error->message);
}

/* Every handler ends with this, so whatever it queued leaves in one message. */
static void send_and_unlock(gangway_client *client)
{
    if (client->stopping)
        ev_break(client->loop, EVBREAK_ALL);
    else
        exchange_send(client);
    client_unlock(client);
}

static void note_no_answer(gangway_client *client)
{
    client->heard = false;
    if (!route_is_leaderless(client->connection.route, &client->outage))
        error_set(&client->outage, ERROR_UNREACHABLE, "the coordinator at %.900s does not answer",
                  client->address_text.text);
}

static void time_out_first_connection(gangway_client *client)
{
    int64_t timeout_ms = client->connect_timeout_ms;
    if (timeout_ms == 0)
        timeout_ms =
            route_is_refused(client->connection.route) ? REFUSED_TIMEOUT_MS : CONNECT_TIMEOUT_MS;
    int64_t waited_ms = (clock_now().steady_us - client->opened_us) / MILLISECOND_US;
    if (timeout_ms < 0 || waited_ms < timeout_ms)
        return;
    struct error error;
    if (route_is_leaderless(client->connection.route, &error)) {
        give_up(client, &error);
        return;
    }
    /* A dial that failed has left its cause. Otherwise the coordinator is there, but silent. */
    bool silent = client->connection.up || !client->outage.code;
    if (silent)
        note_no_answer(client);
    error_set(&error, ERROR_UNREACHABLE, "%s: %s", client->outage.message,
              silent ? "it may be frozen, overloaded or out of file descriptors, which its log "
                       "would say"
                     : "check the address, and that 'gangway start --head' has been run there");
    give_up(client, &error);
}

static void on_tick(struct ev_loop *loop, ev_timer *tick, int events)
{
    (void)events;
    gangway_client *client = CONTAINER_OF(tick, gangway_client, connection.tick);
    ev_timer_again(loop, tick);
    pthread_mutex_lock(&client->lock);
    client->connection.ticked = true;
    EACH_IN_CHAIN (call, client->delayed, gangway_call, place.link)
        call_move(&call->place, &client->queued);
    if (client->heard && ++client->silent_ticks > SILENCE_TICKS)
        note_no_answer(client);
    if (!client->heard)
        route_is_leaderless(client->connection.route, &client->outage);
    if (!client->ever_heard)
        time_out_first_connection(client);
    else if (!client->heard)
        exchange_expire_waits(client);
    send_and_unlock(client);
}

void connection_wake(struct ev_loop *loop, ev_async *wake, int events)
{
    (void)loop, (void)events;
    gangway_client *client = CONTAINER_OF(wake, gangway_client, wake);
    pthread_mutex_lock(&client->lock);
    send_and_unlock(client);
}

static void on_up(void *context, const struct link_ends *ends)
{
    (void)ends;
    gangway_client *client = context;
    pthread_mutex_lock(&client->lock);
    client->connection.up = true;
    note_no_answer(client);
    send_and_unlock(client);
}

static void on_down(void *context, const struct error *why)
{
    gangway_client *client = context;
    pthread_mutex_lock(&client->lock);
    client->heard = false;
    client->outage = *why;
    exchange_hang_up(client);
    /* The next leader may be another, and a wait that reads again subscribes there. */
    link_close(client->connection.subscription);
    client->connection.subscription = NULL;
    EACH_IN_CHAIN (call, client->listening, gangway_call, place.link)
        call_queue(call);
    if (why->code != ERROR_UNREACHABLE && !client->ever_heard)
        give_up(client, why);
    send_and_unlock(client);
}

static void on_gathered(struct ev_loop *loop, ev_timer *gathering, int events)
{
    (void)events;
    gangway_client *client = CONTAINER_OF(gathering, gangway_client, connection.gathering);
    ev_timer_stop(loop, gathering);
    pthread_mutex_lock(&client->lock);
    client->gathers = 0;
    send_and_unlock(client);
}

/*
 * A sync, and even more a write to etcd, costs about as much for one change as for many. A caller
 * who is given many results at once is likely to make many calls, and the first should not have a
 * write of its own.
 */
static void expect_burst(gangway_client *client, const struct results *results)
{
    if (results->items.count < BATCHED_CALLS || client->queued.count)
        return;
    client->gathers = route_heads(client->connection.route) ? UINT32_MAX : GATHERED_CALLS;
    ev_timer_again(client->loop, &client->connection.gathering);
}

static void on_message(void *context, struct bytes bytes)
{
    gangway_client *client = context;
    struct arena arena = {.fallible = true};
    struct envelope envelope;
    struct error error;
    bool understood = message_decode(bytes, &arena, &envelope, &error) &&
                      (envelope.body.kind == MESSAGE_RESULTS ||
                       fail(&error, ERROR_FAILED, "the coordinator sent no results"));
    const struct refusal *shut_out = understood ? envelope.body.results.shut_out : NULL;
    if (shut_out)
        understood = fail(&error, ERROR_TOKEN, "%s", shut_out->message);
    pthread_mutex_lock(&client->lock);
    if (understood) {
        client->heard = client->ever_heard = true;
        client->silent_ticks = 0;
        exchange_take(client, envelope.sender, &envelope.body.results);
        expect_burst(client, &envelope.body.results);
    } else {
        /* Results were lost with it, and asking again would bring the same. */
        if (error.code == ERROR_INVALID)
            error_set(&error, ERROR_FAILED, "the answer from %s cannot be read: %s",
                      client->address_text.text, error.message);
        give_up(client, &error);
    }
    send_and_unlock(client);
    arena_clear(&arena);
}

void *connection_run(void *context)
{
    static const struct link_handlers handlers = {on_up, on_down, on_message};
    gangway_client *client = context;
    struct connection *connection = &client->connection;
    struct error error;
    connection->credentials = credentials_derive(client->token.text, &error);
    if (connection->credentials)
        connection->route = route_open(
            client->loop,
            &(struct route_options){&client->addresses, connection->credentials, &handlers, client,
                                    .memory = *client->home.text ? client->home.text : NULL,
                                    .is_client = true},
            &error);
    if (!connection->route) {
        pthread_mutex_lock(&client->lock);
        give_up(client, &error);
        client_unlock(client);
    } else {
        ev_timer_init(&connection->gathering, on_gathered, 0, GATHERING_MS / 1000.0);
        ev_timer_init(&connection->tick, on_tick, 0, TICK_MS / 1000.0);
        ev_timer_again(client->loop, &connection->tick);
        ev_run(client->loop, 0);
    }
    link_close(connection->subscription);
    route_close(connection->route);
    credentials_free(connection->credentials);
    buffer_free(&connection->encoded);
    return NULL;
}
