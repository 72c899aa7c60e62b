#include "agent/shell/head_call.h"

#include "protocol/transport/route.h"

enum {
    PATIENCE_S = 3,
};

struct head_call {
    struct ev_loop *loop;
    struct route *route;
    struct buffer message;
    struct arena *arena;
    struct envelope *answer;
    bool answered;
    struct error *error;
};

static void on_up(void *context, const struct link_ends *ends)
{
    (void)ends;
    struct head_call *call = context;
    route_send(call->route, buffer_bytes(&call->message));
}

static void on_down(void *context, const struct error *why)
{
    struct head_call *call = context;
    *call->error = *why;
    if (why->code == ERROR_TOKEN)
        ev_break(call->loop, EVBREAK_ALL);
}

static void on_message(void *context, struct bytes bytes)
{
    struct head_call *call = context;
    call->answered = message_decode(bytes, call->arena, call->answer, call->error);
    ev_break(call->loop, EVBREAK_ALL);
}

static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    ev_break(loop, EVBREAK_ALL);
}

static bool deliver(struct head_call *call, const struct agent_settings *settings,
                    struct credentials *credentials)
{
    static const struct link_handlers handlers = {on_up, on_down, on_message};
    call->loop = ev_default_loop(0);
    if (!call->loop)
        return fail(call->error, ERROR_FAILED, "cannot make an event loop");
    struct address_list stated;
    if (!address_list_parse(settings->address, &stated, call->error))
        return false;
    call->route = route_open(
        call->loop,
        &(struct route_options){&stated, credentials, &handlers, call, .memory = settings->folder},
        call->error);
    if (!call->route)
        return false;
    error_set(call->error, ERROR_UNREACHABLE, "the coordinator at %s did not answer",
              settings->address);
    ev_timer timeout;
    ev_timer_init(&timeout, on_timeout, PATIENCE_S, 0);
    ev_timer_start(call->loop, &timeout);
    ev_run(call->loop, 0);
    ev_timer_stop(call->loop, &timeout);
    route_close(call->route);
    return call->answered;
}

bool head_call(const struct agent_settings *settings, struct id sender,
               const struct message *message, struct arena *arena, struct envelope *answer,
               struct error *error)
{
    struct head_call call = {.arena = arena, .answer = answer, .error = error};
    struct credentials *credentials = credentials_derive(settings->token, error);
    if (!credentials)
        return false;
    bool answered = message_encode(sender, message, &call.message, error) &&
                    deliver(&call, settings, credentials);
    buffer_free(&call.message);
    credentials_free(credentials);
    return answered;
}
