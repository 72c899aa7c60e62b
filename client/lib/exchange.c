/*
 * Calls into polls, and results back to their calls. A call is repeated if its connection was lost,
 * if it is UNDECIDED, or if it was refused as STALE and cannot have run before. The repeats go
 * first, in their old order.
 */
#include "client/lib/client.h"
#include "common/clock.h"
#include "protocol/message.h"
#include "protocol/outbox.h"

#include <sys/param.h>

enum {
    MAX_BATCH_CALLS = 2048,
    /* Waits may never be answered, so they leave room for the calls that would end them. */
    MAX_WAITS_IN_FLIGHT = MAX_CALLS_IN_FLIGHT - 8 * MAX_BATCH_CALLS,
    /* A timeout is not reduced by a delay this short, so that a refusal quotes what was asked. */
    PROMPT_MS = 250,
};

static int64_t age_ms(const gangway_call *call, int64_t now_us)
{
    return (now_us - call->made_us) / MILLISECOND_US;
}

/* The next call that can be sent now, or NULL. */
static gangway_call *next_to_send(gangway_client *client)
{
    for (;;) {
        struct chain_link *first = client->repeats.first ?: client->queued.first;
        gangway_call *call = CHAIN_ITEM(first, gangway_call, place.link);
        unsigned in_flight = HASH_COUNT(client->in_flight);
        if (!call || client->connection.backs_off ||
            in_flight + MAX_OPEN_POLLS >= MAX_CALLS_IN_FLIGHT ||
            (traits_of(call->operation)->needs_revision && !client->connection.answered))
            return NULL;
        if (call->abandoned && !call->record.chain && !operation_changes(call->operation)) {
            call_finish(call, GANGWAY_OK, "");
        } else if (events_are_caught_up(call)) {
            call_move(&call->place, &client->listening);
        } else if (operation_waits(call->operation) && !call->record.chain &&
                   in_flight >= MAX_WAITS_IN_FLIGHT) {
            struct error error;
            error_set(&error, ERROR_REFUSED, "this wait is past the limit of %d at once a client",
                      MAX_WAITS_IN_FLIGHT);
            call_finish(call, GANGWAY_REFUSED, error.message);
        } else {
            return call;
        }
    }
}

static bool put_in_flight(gangway_call *call, int64_t now_us, struct call *sent)
{
    gangway_client *client = call->client;
    call->number = ++client->connection.newest_call;
    HASH_ADD(hh, client->in_flight, number, sizeof(call->number), call);
    if (!call->hh.tbl) {
        call->number = 0;
        call_run_out_of_memory(call);
        return false;
    }
    call_move(&call->place, NULL);
    call->broadcasts = client->connection.broadcasts;
    if (!call->may_have_run)
        call->since = client->connection.revision;
    *sent =
        (struct call){call->number, call->since, *call->operation, .repeated = call->may_have_run};
    struct maybe_int *countdown = operation_countdown(&sent->operation);
    if (countdown && age_ms(call, now_us) > PROMPT_MS)
        countdown->value = MAX(0, countdown->value - age_ms(call, now_us));
    return true;
}

static void fill_batch(gangway_client *client, uint32_t most, struct call_list *batch)
{
    int64_t now_us = clock_now().steady_us;
    size_t bytes = 0;
    while (batch->count < most && client->withdrawals.first) {
        gangway_call *wait = CHAIN_ITEM(client->withdrawals.first, gangway_call, place.link);
        batch->items[batch->count++] = (struct call){.number = wait->number, .withdrawn = true};
        call_finish(wait, GANGWAY_OK, "");
    }
    for (gangway_call *call; batch->count < most && (call = next_to_send(client));) {
        bytes += schema_clone_size(&operation_schema, call->operation);
        if (batch->count && bytes > BATCH_BYTES)
            return;
        batch->count += put_in_flight(call, now_us, &batch->items[batch->count]);
    }
}

static gangway_call *find_in_flight(const gangway_client *client, int64_t number)
{
    gangway_call *call;
    HASH_FIND(hh, client->in_flight, &number, sizeof(number), call);
    return call;
}

static void deliver(gangway_call *call, const struct result *result)
{
    call_leave_flight(call);
    call->on_result(call, result);
}

static bool send_poll(gangway_client *client, struct call_list batch)
{
    struct connection *connection = &client->connection;
    struct message poll = {MESSAGE_CLIENT_POLL,
                           .client_poll = {connection->newest_poll + 1, batch}};
    struct error error;
    if (message_encode(client->id, &poll, &connection->encoded, &error)) {
        connection->newest_poll++;
        connection->ticked = false;
        EACH (sent, batch)
            if (traits_of(&sent->operation)->batches)
                connection->storing_poll = connection->newest_poll;
        route_send(connection->route, buffer_bytes(&connection->encoded));
        return true;
    }
    EACH (sent, batch) {
        gangway_call *call = find_in_flight(client, sent->number);
        if (call)
            deliver(call, &(struct result){.refusal = {error.code, error.message}});
    }
    return false;
}

void exchange_send(gangway_client *client)
{
    struct connection *connection = &client->connection;
    connection->backs_off &= !connection->ticked;
    while (connection->up && !client_batches(client)) {
        int64_t open_polls = connection->newest_poll - connection->answered_poll;
        /* With no result to come, an empty poll is only a heartbeat, which can wait for a tick. */
        bool listens =
            !open_polls && (client->in_flight || connection->ticked || !connection->answered);
        if (!listens && !client->withdrawals.count && !next_to_send(client))
            return;
        uint32_t most =
            MIN(client->withdrawals.count + client->repeats.count + client->queued.count,
                MAX_BATCH_CALLS);
        struct call_list batch = {.items = malloc((most + 1) * sizeof(struct call))};
        if (!batch.items)
            return;
        fill_batch(client, most, &batch);
        /*
         * No poll can follow this one until it is answered. With only waits in it that would take a
         * heartbeat, so it gets a call that is answered at once.
         */
        if (open_polls == MAX_OPEN_POLLS - 1)
            batch.items[batch.count++] = (struct call){.number = ++connection->newest_call,
                                                       .operation.kind = OPERATION_EVENTS};
        bool sent = send_poll(client, batch);
        free(batch.items);
        if (!sent)
            return;
    }
}

static void repeat(gangway_call *call)
{
    struct chain *repeats = &call->client->repeats;
    call_move(&call->place, NULL);
    struct chain_link *previous = repeats->last;
    while (previous && CHAIN_ITEM(previous, gangway_call, place.link)->serial > call->serial)
        previous = previous->previous;
    call_leave_flight(call);
    call->place.chain = repeats;
    chain_insert(repeats, previous, &call->place.link);
}

/*
 * Whether the call was served ahead of an earlier one that has to be repeated, and could have had
 * another result in the right order. It is then repeated too.
 */
static bool may_be_reordered(const gangway_call *call, const struct result *result)
{
    enum operation_role role = traits_of(call->operation)->role;
    if (result->refusal.code == ERROR_UNAVAILABLE ||
        (call->client->undecided && call->operation->kind == OPERATION_STATUS))
        return false;
    return call->number <= call->client->connection.reordered_until &&
           (result->refusal.code == ERROR_NOT_FOUND || role == ROLE_READ || role == ROLE_END);
}

/* A wait that is answered UNAVAILABLE, as on a full disk, is sent again until its time is up. */
static bool should_wait_on(gangway_call *call, const struct result *result)
{
    const struct maybe_int *countdown = operation_countdown(call->operation);
    return result->refusal.code == ERROR_UNAVAILABLE && operation_waits(call->operation) &&
           (!countdown || operation_changes(call->operation) ||
            age_ms(call, clock_now().steady_us) < countdown->value);
}

static void take_result(gangway_call *call, const struct result *result)
{
    gangway_client *client = call->client;
    bool undecided = result->refusal.code == ERROR_UNDECIDED;
    bool must_repeat = undecided || (result->refusal.code == ERROR_STALE && !call->may_have_run);
    if (must_repeat)
        client->connection.reordered_until = client->connection.newest_call;
    if (call->may_have_run && operation_changes(call->operation))
        client->undecided = undecided;
    if (undecided) {
        error_set(&client->outage, ERROR_UNAVAILABLE, "%s", result->refusal.message);
        client->connection.backs_off = true;
        client->connection.ticked = false;
    }
    if (must_repeat || may_be_reordered(call, result)) {
        call->may_have_run |= !result->refusal.code;
        repeat(call);
    } else if (should_wait_on(call, result)) {
        call_leave_flight(call);
        call_move(&call->place, &client->delayed);
    } else if (result->refusal.code == ERROR_STALE) {
        call_give_up(call, GANGWAY_STALE, result->refusal.message);
    } else {
        deliver(call, result);
    }
}

/* A coordinator with a new store cannot recognise a repeat, and would run it again. */
static void refuse_repeats(gangway_client *client)
{
    EACH_IN_CHAIN (call, client->repeats, gangway_call, place.link)
        if (call->may_have_run && traits_of(call->operation)->needs_revision)
            call_give_up(call, GANGWAY_STALE, "the coordinator came back with a new store");
}

void exchange_take(gangway_client *client, struct id cluster, const struct results *results)
{
    struct connection *connection = &client->connection;
    if (!id_equal(cluster, connection->cluster))
        refuse_repeats(client);
    connection->cluster = cluster;
    connection->answered = true;
    connection->revision = results->revision;
    connection->answered_poll =
        MIN(MAX(connection->answered_poll, results->poll), connection->newest_poll);
    EACH (result, results->items) {
        gangway_call *call = find_in_flight(client, result->number);
        if (call)
            take_result(call, result);
    }
}

void exchange_hang_up(gangway_client *client)
{
    struct connection *connection = &client->connection;
    connection->up = connection->answered = client->undecided = false;
    connection->answered_poll = connection->newest_poll;
    while (client->in_flight) {
        client->in_flight->may_have_run = true;
        repeat(client->in_flight);
    }
}

void exchange_expire_waits(gangway_client *client)
{
    int64_t now_us = clock_now().steady_us;
    struct error error;
    error_set(&error, ERROR_TIMEOUT, "the time ran out during an outage: %s",
              client->outage.message);
    EACH_IN_CHAIN (call, client->unfinished, gangway_call, unfinished) {
        /* One that removes its group when the time is up has to reach the coordinator. */
        if (!call->operation || operation_changes(call->operation))
            continue;
        const struct maybe_int *countdown = operation_countdown(call->operation);
        if (countdown && age_ms(call, now_us) > countdown->value)
            call_finish(call, GANGWAY_TIMEOUT, error.message);
    }
}
