#include "tests/unit/coordinator/world/world.h"

#include <assert.h>

struct client *client_new(void)
{
    return client_new_as(CLUSTER_PRINCIPAL);
}

struct client *client_new_as(struct principal principal)
{
    struct client *client = NEW(struct client);
    client->id = world_new_id();
    client->principal = principal;
    client->first_number = 1;
    VECTOR_PUSH(world.clients, client);
    client_step(client);
    return client;
}

void client_forget_calls(struct client *client)
{
    EACH (exchange, client->exchanges) {
        free(exchange->call);
        free(exchange->result);
    }
    client->first_number += client->exchanges.count;
    VECTOR_FREE(client->exchanges);
}

void client_free(struct client *client)
{
    client_forget_calls(client);
    free(client);
}

int64_t client_ask(struct client *client, struct operation operation)
{
    struct call call = {client->first_number + client->exchanges.count, client->revision,
                        .operation = operation};
    VECTOR_PUSH(client->exchanges,
                (struct exchange){.call = schema_must_clone(&call_schema, &call)});
    client->has_unsent = true;
    return call.number;
}

const struct result *client_result(const struct client *client, int64_t number)
{
    return client->exchanges.items[number - client->first_number].result;
}

void client_close(struct client *client)
{
    uint32_t connection = client->connection;
    client->connection = 0;
    head_lose_connection(connection);
}

static void dial(struct client *client)
{
    client->connection = ++world.connections;
    client->has_unsent = true;
    EACH (exchange, client->exchanges) {
        exchange->call->repeated |= exchange->sent;
        exchange->sent = exchange->result != NULL;
    }
}

bool client_step(struct client *client)
{
    if (client->silent || !head_is_running())
        return false;
    if (!client->connection)
        dial(client);
    if (!client->answered && !client->has_unsent)
        return false;

    VECTOR(struct call) calls = {0};
    EACH (exchange, client->exchanges) {
        if (!exchange->sent)
            VECTOR_PUSH(calls, *exchange->call);
        exchange->sent = true;
    }
    struct message poll = {MESSAGE_CLIENT_POLL,
                           .client_poll = {++client->poll, {calls.items, calls.count}}};
    struct buffer encoded = {0};
    client->answered = client->has_unsent = false;
    bool fits = message_encode(client->id, &poll, &encoded, NULL);
    assert(fits);
    head_receive_from(client->principal, client->connection, buffer_bytes(&encoded));
    buffer_free(&encoded);
    VECTOR_FREE(calls);
    return true;
}

void client_receive(struct client *client, struct bytes bytes)
{
    if (client->deaf)
        return;
    struct arena arena = {0};
    struct envelope envelope;
    bool decoded = message_decode(bytes, &arena, &envelope, NULL);
    assert(decoded && envelope.body.kind == MESSAGE_RESULTS);
    const struct results *results = &envelope.body.results;
    if (results->shut_out) {
        client->shut_out = results->shut_out->code;
        client->silent = true;
    }
    client->answered = results->poll == client->poll;
    client->revision = results->revision;
    EACH (result, results->items) {
        if (result->number < client->first_number)
            continue;
        assert(!client_result(client, result->number));
        client->exchanges.items[result->number - client->first_number].result =
            schema_must_clone(&result_schema, result);
    }
    arena_clear(&arena);
}
