#include "client/cli/cluster.h"

#include "client/cli/leftover.h"
#include "client/cli/print.h"
#include "client/cli/view.h"

#include <string.h>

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
    return client;
}

gangway_client *cluster_client(const struct invocation *invocation)
{
    return cluster_open(
        &(struct gangway_options){.address = flag_text(invocation, "address"),
                                  .token_file = flag_text(invocation, "token-file")});
}

void cluster_disconnect(void)
{
    if (client)
        gangway_disconnect(client);
}

int status_for(enum gangway_code code)
{
    switch (code) {
    case GANGWAY_OK:
        return EXIT_DONE;
    case GANGWAY_INVALID:
        return EXIT_INVALID;
    case GANGWAY_UNREACHABLE:
    case GANGWAY_TOKEN:
        return EXIT_UNREACHABLE;
    case GANGWAY_TIMEOUT:
        return EXIT_TIMED_OUT;
    default:
        return EXIT_REFUSED;
    }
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

json_t *result_of(gangway_call *call)
{
    json_t *result = json_loads(gangway_call_json(call), JSON_DECODE_ANY, NULL);
    if (!result)
        out_of_memory();
    return result;
}

void confirm(gangway_call *call)
{
    await_answer(call);
    require_success(call);
    gangway_call_free(call);
}

json_t *fetch(gangway_call *call)
{
    await_answer(call);
    require_success(call);
    json_t *result = result_of(call);
    gangway_call_free(call);
    return result;
}

void fetch_each(gangway_call *call, void (*visit)(json_t *item, void *context), void *context)
{
    await_answer(call);
    require_success(call);
    const char *text = gangway_call_json(call);
    if (!text)
        out_of_memory();
    for (text = strchr(text, '{'); text; text = strchr(text, '{')) {
        json_error_t reached;
        json_t *item = json_loads(text, JSON_DISABLE_EOF_CHECK, &reached);
        if (!item)
            out_of_memory();
        visit(item, context);
        json_decref(item);
        text += reached.position;
    }
    gangway_call_free(call);
}

static const char *kept_text(struct invocation *invocation, const json_t *view, const char *key)
{
    return arena_format(&invocation->arena, "%s", text_at(view, key));
}

const char *resolve(struct invocation *invocation, operation_on *show, const char *reference)
{
    json_t *view = fetch(show(cluster_client(invocation), reference));
    const char *id = kept_text(invocation, view, "id");
    json_decref(view);
    return id;
}

/* One call for each target, so that they share round trips. */
static gangway_call **start_each(struct invocation *invocation, operation_on *operation,
                                 const struct text_list *targets)
{
    gangway_call **calls = ARENA_NEW(&invocation->arena, gangway_call *, targets->count);
    for (uint32_t i = 0; i < targets->count; i++)
        calls[i] = operation(cluster_client(invocation), targets->items[i]);
    return calls;
}

/* `endings`, unless it is NULL, gets the state of each job that has ended. */
static struct text_list look_up_operands(struct invocation *invocation, operation_on *show,
                                         const char **endings)
{
    uint32_t count = invocation->operands.count;
    gangway_call **shows = start_each(invocation, show, &invocation->operands);
    struct text_list ids = {ARENA_NEW(&invocation->arena, const char *, count), count};
    for (uint32_t i = 0; i < count; i++) {
        json_t *view = fetch(shows[i]);
        ids.items[i] = kept_text(invocation, view, "id");
        if (endings && *text_at(view, "ended_at"))
            endings[i] = kept_text(invocation, view, "state");
        json_decref(view);
    }
    return ids;
}

struct text_list resolve_operands(struct invocation *invocation, operation_on *show)
{
    return look_up_operands(invocation, show, NULL);
}

void print_results(json_t *results)
{
    print_json(json_array_size(results) == 1 ? json_array_get(results, 0) : results);
    json_decref(results);
}

int change_operands(struct invocation *invocation, operation_on *show, operation_on *change,
                    const char *done)
{
    const char **endings = ARENA_NEW(&invocation->arena, const char *, invocation->operands.count);
    struct text_list ids = look_up_operands(invocation, show, endings);
    gangway_call **changes = start_each(invocation, change, &ids);
    gangway_call **shows =
        flag_given(invocation, "json") ? start_each(invocation, show, &ids) : NULL;
    json_t *results = json_array();
    int status = EXIT_DONE;
    for (uint32_t i = 0; i < ids.count; i++) {
        enum gangway_code code = await_answer(changes[i]);
        if (code != GANGWAY_OK) {
            complain("%s", gangway_call_message(changes[i]));
            status = (int)status_for(code);
        } else if (!shows && endings[i]) {
            print_line("Job %s had already ended: %s", invocation->operands.items[i], endings[i]);
        } else if (!shows) {
            print_line("%s %s", done, invocation->operands.items[i]);
        }
        gangway_call_free(changes[i]);
        if (shows)
            json_array_append_new(results, fetch(shows[i]));
    }
    if (shows)
        print_results(results);
    else
        json_decref(results);
    return status;
}
