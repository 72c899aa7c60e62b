/* A client as the protocol describes it: it polls, and repeats its calls on each new connection. */
#include "tests/sim/sim.h"

/* A real connection loses nothing without ending; this one must be ended to mend a loss. */
#define RESULT_PATIENCE_US SECONDS(4)

static void poll(struct client *client, struct call_list calls)
{
    dialer_send_message(
        &client->dialer, client->id,
        &(struct message){MESSAGE_CLIENT_POLL, .client_poll = {++client->polls, calls}});
}

static void send_call(struct client *client, struct pending_call *pending)
{
    if (!client->dialer.connection || !client->knows_revision)
        return;
    if (!pending->sent_us)
        pending->call->since = client->revision;
    pending->call->repeated = pending->sent_us != 0;
    pending->sent_us = world.now_us;
    poll(client, (struct call_list){pending->call, 1});
}

void client_call(struct client *client, struct item *item, const struct operation *operation)
{
    struct call call = {.number = ++client->calls, .operation = *operation};
    VECTOR_PUSH(client->pending,
                (struct pending_call){schema_must_clone(&call_schema, &call), item,
                                      item && item->acknowledged,
                                      item ? bulletin_taken(&item->bulletin) : 0, 0, false});
    people_note_call(client, &client->pending.items[client->pending.count - 1]);
    client->leaving |= operation->kind == OPERATION_GOODBYE;
    send_call(client, &client->pending.items[client->pending.count - 1]);
}

void client_drop_calls(struct client *client)
{
    EACH (pending, client->pending)
        free(pending->call);
    VECTOR_FREE(client->pending);
}

static void take_result(struct client *client, const struct result *result)
{
    EACH (pending, client->pending) {
        if (pending->call->number != result->number)
            continue;
        if (result->refusal.code == ERROR_UNDECIDED)
            return;
        people_check_result(client, pending, result);
        told_result(pending, result);
        free(pending->call);
        uint32_t later = --client->pending.count - (uint32_t)(pending - client->pending.items);
        memmove(pending, pending + 1, later * sizeof(*pending));
        return;
    }
}

static void receive(struct dialer *dialer, struct bytes bytes)
{
    struct client *client = CONTAINER_OF(dialer, struct client, dialer);
    struct arena arena = {0};
    struct envelope envelope;
    require(message_decode(bytes, &arena, &envelope, NULL) && envelope.body.kind == MESSAGE_RESULTS,
            "a client got something other than results");
    const struct results *results = &envelope.body.results;
    if (results->shut_out) {
        require(client->dialer.principal.kind == PRINCIPAL_USER, "an administrator was shut out");
        coverage.shut_outs++;
        client_vanish(client, true);
        arena_clear(&arena);
        return;
    }
    client->revision =
        client->knows_revision ? MAX(client->revision, results->revision) : results->revision;
    EACH (result, results->items)
        take_result(client, result);
    if (!client->knows_revision) {
        client->knows_revision = true;
        EACH (pending, client->pending)
            send_call(client, pending);
    }
    if (client->leaving && !client->pending.count)
        client_vanish(client, true);
    else if (results->poll == client->polls)
        poll(client, (struct call_list){0});
    arena_clear(&arena);
}

static void up(struct dialer *dialer)
{
    poll(CONTAINER_OF(dialer, struct client, dialer), (struct call_list){0});
}

static void down(struct dialer *dialer)
{
    CONTAINER_OF(dialer, struct client, dialer)->knows_revision = false;
}

static void beat(void *subject, int64_t detail)
{
    struct client *client = subject;
    after(SECONDS(1), &client->place, beat, client, detail);
    if (!client->alive) {
        client_start(client);
        return;
    }
    EACH (pending, client->pending) {
        if (client->knows_revision && world.now_us - pending->sent_us > RESULT_PATIENCE_US) {
            dialer_reset(&client->dialer);
            return;
        }
    }
    poll(client, (struct call_list){0});
}

void client_start(struct client *client)
{
    client->id = new_id();
    people_equip(client);
    client->alive = true;
    client->leaving = client->knows_revision = false;
    dialer_start(&client->dialer);
}

void client_vanish(struct client *client, bool says_so)
{
    if (!client->alive)
        return;
    trace(&client->place, "%s", says_so ? "exits" : "VANISHES");
    client->alive = false;
    client_drop_calls(client);
    dialer_stop(&client->dialer, says_so);
    EACH (item, world.items) {
        if (item->owner == client) {
            item->owner = NULL;
            item->abandoned = true;
        }
    }
}

void client_init(struct client *client, uint32_t number)
{
    place_init(&client->place, "client", number);
    client->dialer = (struct dialer){&client->place, up, down, receive, .wanted = false};
    client->dialer.principal = shares_principal((uint32_t)(client - world.clients.items));
    client_start(client);
    after(between(1, SECONDS(1)), &client->place, beat, client, 0);
}
