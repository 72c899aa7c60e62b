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

/* GANGWAY_PENDING, with `why`, once the coordinator has stayed away for long. */
static enum gangway_code await_patiently(gangway_call *call, struct gangway_error *why)
{
    static int away_ms; /* the patience is the command's, not each call's */
    for (;;) {
        enum gangway_code code =
            gangway_call_wait(call, away_ms < OUTAGE_PATIENCE_MS ? LOOK_EVERY_MS : 0);
        bool away = !gangway_connected(client, why) && why->code != GANGWAY_PENDING;
        away_ms = away ? away_ms : 0;
        if (code != GANGWAY_PENDING || away_ms >= OUTAGE_PATIENCE_MS)
            return code;
        away_ms += away ? LOOK_EVERY_MS : 0;
    }
}

enum gangway_code await_answer(gangway_call *call)
{
    struct gangway_error why;
    enum gangway_code code = await_patiently(call, &why);
    if (code == GANGWAY_PENDING)
        quit_with(EXIT_UNREACHABLE, "%s: once it is back, check whether this command took effect",
                  why.message);
    return code;
}

const void *await_view_of_change(gangway_call *show, const struct schema *schema)
{
    struct gangway_error why;
    enum gangway_code code = await_patiently(show, &why);
    const void *view = call_result(show, schema);
    if (!view)
        complain("that was done, but the result cannot be shown: %s",
                 code == GANGWAY_PENDING ? why.message : gangway_call_message(show));
    return view;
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

const void *await_result(gangway_call *call, const struct schema *schema)
{
    const void *result = await_answer(call) == GANGWAY_OK ? call_result(call, schema) : NULL;
    if (!result)
        quit_without_result(call);
    return result;
}

const void *fetch(gangway_call *call, const struct schema *schema, struct arena *arena)
{
    const void *result = await_result(call, schema);
    void *copy = arena_allocate(arena, 1, schema_clone_size(schema, result));
    schema_clone_into(schema, result, copy);
    gangway_call_free(call);
    return copy;
}
