/*
 * Waiting for events. A call first reads what the coordinator remembers, unless it follows on from
 * the last broadcast; if that is nothing, it listens for the next. Broadcasts may be dropped, so
 * one that does not follow on from what the call has seen only sends it back to read again.
 */
#include "client/lib/client.h"
#include "protocol/message.h"

static int64_t seen_by(const gangway_call *call)
{
    return call->operation->events.after.value;
}

static void finish_with_events(gangway_call *call, struct event_page page)
{
    if (page.items.count)
        page.newest = page.items.items[page.items.count - 1].seq;
    call_finish_with(call, &event_page_schema, &page);
}

static void offer(gangway_call *call, struct event_page page)
{
    for (; page.items.count && page.items.items[0].seq <= seen_by(call); page.items.count--)
        page.items.items++;
    if (page.items.count && page.items.items[0].seq == seen_by(call) + 1)
        finish_with_events(call, page);
    else if (page.newest != seen_by(call))
        call_queue(call);
}

static void on_broadcast(void *context, struct bytes bytes)
{
    gangway_client *client = context;
    struct arena arena = {.fallible = true};
    struct envelope envelope;
    if (message_decode(bytes, &arena, &envelope, NULL) && envelope.body.kind == MESSAGE_EVENTS) {
        pthread_mutex_lock(&client->lock);
        client->connection.broadcasts++;
        client->connection.newest_event = envelope.body.events.newest;
        EACH_IN_CHAIN (call, client->listening, gangway_call, place.link)
            offer(call, envelope.body.events);
        client_unlock(client);
    }
    arena_clear(&arena);
}

static void read_again(gangway_client *client)
{
    pthread_mutex_lock(&client->lock);
    client->connection.newest_event = GANGWAY_NEWEST;
    EACH_IN_CHAIN (call, client->listening, gangway_call, place.link)
        call_queue(call);
    client_unlock(client);
}

/* Events from before the subscription was up were missed. */
static void on_subscribed(void *context, const struct link_ends *ends)
{
    (void)ends;
    read_again(context);
}

/* A firewall may close the port while the local socket works. Each failed dial is then a poll. */
static void on_unsubscribed(void *context, const struct error *why)
{
    (void)why;
    read_again(context);
}

bool events_are_caught_up(const gangway_call *call)
{
    const struct connection *connection = &call->client->connection;
    return call->operation->kind == OPERATION_EVENTS && call->operation->events.after.set &&
           connection->subscription && connection->newest_event == seen_by(call);
}

static void listen_for_events(gangway_call *call)
{
    static const struct link_handlers handlers = {on_subscribed, on_unsubscribed, on_broadcast};
    gangway_client *client = call->client;
    struct connection *connection = &client->connection;
    if (!connection->subscription)
        connection->subscription =
            route_subscribe(connection->route, CHANNEL_EVENTS, &handlers, client);
    if (!connection->subscription)
        call_run_out_of_memory(call);
    else if (connection->broadcasts != call->broadcasts && connection->newest_event > seen_by(call))
        call_queue(call);
    else
        call_move(&call->place, &client->listening);
}

static void on_events(gangway_call *call, const struct result *result)
{
    const struct payload *payload = call_expect(call, result, PAYLOAD_EVENTS);
    if (!payload)
        return;
    struct maybe_int *after = &call->operation->events.after;
    if (!after->set || payload->events.items.count) {
        finish_with_events(call, payload->events);
        return;
    }
    /* The numbers leap at a restart, and start again with a new store. */
    after->value = payload->events.newest;
    listen_for_events(call);
}

gangway_call *gangway_events(gangway_client *client, int64_t after)
{
    struct operation operation = {OPERATION_EVENTS, .events.after = {after >= 0, after}};
    return call_start(client, &operation, on_events, NULL);
}
