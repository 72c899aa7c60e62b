/* Opens the one client, and waits for its answers for as long as an outage is short. */
#include "client/cli/cluster.h"

#include "client/cli/leftover.h"

enum {
    LOOK_EVERY_MS = 250,
    OUTAGE_PATIENCE_MS = 6000, /* after the three seconds in which the library notices it */
};

static gangway_client *client;

gangway_client *cluster_open(const struct gangway_options *options)
{
    struct gangway_error error;
    if (!client && !(client = gangway_open(options, &error)))
        quit_with(status_for(error.code), "%s", error.message);
    disconnect_on_leaving(client);
    return client;
}

gangway_client *cluster_client(const struct invocation *invocation)
{
    return cluster_open(
        &(struct gangway_options){.address = flag_text(invocation, "address"),
                                  .token_file = flag_text(invocation, "token-file")});
}

enum gangway_code await_answer(gangway_call *call)
{
    enum gangway_code code;
    for (int away_ms = 0; (code = gangway_call_wait(call, LOOK_EVERY_MS)) == GANGWAY_PENDING;) {
        struct gangway_error why;
        bool away = !gangway_connected(client, &why) && why.code != GANGWAY_PENDING;
        away_ms = away ? away_ms + LOOK_EVERY_MS : 0;
        if (away_ms >= OUTAGE_PATIENCE_MS)
            quit_with(EXIT_UNREACHABLE,
                      "%s: once it is back, check whether this command took effect", why.message);
    }
    return code;
}

void require_success(gangway_call *call)
{
    enum gangway_code code = gangway_call_wait(call, 0);
    leftover_take_result(call);
    if (code != GANGWAY_OK)
        quit_with(status_for(code), "%s", gangway_call_message(call));
}

void quit_without_result(gangway_call *call)
{
    require_success(call);
    quit_with(EXIT_REFUSED, "the coordinator answered another question");
}

void confirm(gangway_call *call)
{
    await_answer(call);
    require_success(call);
    gangway_call_free(call);
}

const void *fetch(gangway_call *call, const struct schema *schema, struct arena *arena)
{
    const void *result = await_answer(call) == GANGWAY_OK ? call_result(call, schema) : NULL;
    if (!result)
        quit_without_result(call);
    void *copy = arena_allocate(arena, 1, schema_clone_size(schema, result));
    schema_clone_into(schema, result, copy);
    gangway_call_free(call);
    return copy;
}
