/*
 * A link is waiting, dialling or up; in the last two it has either a `dial` or a `local`. One timer
 * serves the wait and the watchdog.
 */
#include "protocol/transport/link.h"

#include "common/id.h"
#include "common/random.h"
#include "protocol/transport/dial.h"
#include "protocol/transport/heads_notice.h"
#include "protocol/transport/local.h"
#include "protocol/transport/runtime.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* Counted in ticks, so that a pause of this process is not taken for the peer's silence. */
    SILENCE_TICKS = 10,
    TICK_MS = 1000,
    FIRST_REDIAL_MS = 20,
    MAX_REDIAL_MS = 400,
    MAX_STRANGER_REDIAL_MS = 8000,
    MAX_SPREAD_MS = 60000,
    MAX_DOUBLED_SPREAD_MS = 25000, /* within the usual node timeout */
};

struct request {
    struct chain_link link;
    nng_msg *message;
};

struct link {
    struct ev_loop *loop;
    struct address address;
    struct credentials *credentials;
    enum channel channel;
    const struct link_handlers *handlers;
    void (*on_heads)(void *context, const struct heads *heads);
    void *context;
    ev_async wake;
    ev_timer timer;
    uint64_t random;
    int64_t redial_ms;
    bool known; /* the coordinator has been heard, and has said: */
    uint32_t spread_ms;
    bool refused;
    bool prefers_local;
    bool in_handler;
    bool closed;

    struct dial *dial;
    struct local *local;
    bool up;
    const char *fault; /* why the connection must be dropped */
    int silent_ticks;
    uint32_t sent_id;
    uint32_t confirmed_id;
    struct chain waiting;
};

static void hang_up(struct link *link)
{
    ev_timer_stop(link->loop, &link->timer);
    dial_close(link->dial);
    link->dial = NULL;
    local_close(link->local);
    link->local = NULL;
    link->up = false;
    link->fault = NULL;
    link->silent_ticks = 0;
    link->sent_id = link->confirmed_id = 0;
    EACH_IN_CHAIN (request, link->waiting, struct request, link) {
        nng_msg_free(request->message);
        free(request);
    }
    link->waiting = (struct chain){0};
}

static void start_timer(struct link *link, int64_t after_ms, int64_t repeat_ms)
{
    ev_timer_set(&link->timer, (double)after_ms / 1000, (double)repeat_ms / 1000);
    ev_timer_start(link->loop, &link->timer);
}

/*
 * A member must be back before it is missed, so its wait stays short unless the whole cluster may
 * be dialling. One that the coordinator does not know has nothing to lose, and backs off further.
 */
static int64_t longest_wait_ms(struct link *link, enum error_code code, enum dial_failure failure)
{
    bool stranger = failure == DIAL_HANDSHAKE_FAILED && (!link->known || code == ERROR_TOKEN);
    link->redial_ms = MIN(link->redial_ms * 2, stranger ? MAX_STRANGER_REDIAL_MS : MAX_REDIAL_MS);
    if (failure == DIAL_UNANSWERED)
        return link->redial_ms;
    int64_t spread_ms = link->spread_ms;
    /* When too many shake hands at once, all of them time out, and would again at the same pace. */
    if (failure == DIAL_HANDSHAKE_FAILED)
        spread_ms = MAX(spread_ms, MIN(2 * spread_ms, MAX_DOUBLED_SPREAD_MS));
    return MAX(link->redial_ms, spread_ms);
}

static void go_down(struct link *link, struct error why, enum dial_failure failure)
{
    hang_up(link);
    link->refused = failure == DIAL_REFUSED;
    int64_t longest_ms = longest_wait_ms(link, why.code, failure);
    start_timer(link, random_between(&link->random, FIRST_REDIAL_MS / 4, longest_ms), 0);
    link->handlers->down(link->context, &why);
}

static void drop(struct link *link, const char *cause)
{
    struct error why;
    error_set(&why, ERROR_UNREACHABLE, "lost the connection to the coordinator at %s (%s)",
              address_text(&link->address).text, cause);
    go_down(link, why, DIAL_UNANSWERED);
}

/* Handlers are not called from link_send, so the loop is woken to do it. */
static void note_fault(struct link *link, const char *fault)
{
    link->fault = fault;
    ev_async_send(link->loop, &link->wake);
}

static void send_waiting(struct link *link)
{
    EACH_IN_CHAIN (request, link->waiting, struct request, link) {
        uint32_t in_flight = (link->sent_id - link->confirmed_id) & ~REQUEST_ID_MARK;
        if (link->fault || in_flight >= MAX_REQUESTS_IN_FLIGHT)
            return;
        if (nng_msg_header_append_u32(request->message, ++link->sent_id | REQUEST_ID_MARK) ||
            channel_send_at_once(dial_inbox(link->dial)->socket, request->message,
                                 NNG_FLAG_NONBLOCK)) {
            note_fault(link, "a request could not be sent");
            return;
        }
        chain_remove(&link->waiting, &request->link);
        free(request);
    }
}

void link_send(struct link *link, struct bytes bytes)
{
    if (!link->up || link->fault)
        return;
    if (link->local) {
        local_send(link->local, bytes);
        return;
    }
    if (link->waiting.count >= MAX_QUEUED_MESSAGES) {
        note_fault(link, "it does not take requests");
        return;
    }
    struct request *request = calloc(1, sizeof(*request));
    if (!request || !(request->message = channel_request(bytes))) {
        free(request);
        note_fault(link, "out of memory");
        return;
    }
    chain_append(&link->waiting, &request->link);
    send_waiting(link);
}

static void note_arrival(struct link *link)
{
    link->silent_ticks = 0;
    link->redial_ms = FIRST_REDIAL_MS / 2;
}

static void hand_on(struct link *link, struct bytes bytes)
{
    if (!is_about_heads(bytes)) {
        link->handlers->message(link->context, bytes);
        return;
    }
    struct arena arena = {.fallible = true};
    struct heads heads;
    if (link->on_heads &&
        codec_decode(&heads_schema, (struct bytes){bytes.data + 1, bytes.size - 1}, &arena, &heads,
                     NULL))
        link->on_heads(link->context, &heads);
    arena_clear(&arena);
}

static void deliver(struct link *link, nng_msg *message)
{
    note_arrival(link);
    uint32_t spread_ms = 0;
    link->known = nng_msg_trim_u32(message, &spread_ms) == 0;
    /* It falls slowly, since a coordinator that has just restarted has few of its peers back. */
    link->spread_ms = MAX(MIN(spread_ms, MAX_SPREAD_MS), link->spread_ms - link->spread_ms / 16);
    if (link->channel == CHANNEL_REQUESTS) {
        nng_msg_header_chop_u32(message, &link->confirmed_id);
        send_waiting(link);
    }
    if (nng_msg_len(message) > 0)
        hand_on(link, channel_message_bytes(message));
}

static void deliver_arrivals(struct link *link)
{
    struct chain arrivals;
    if (!inbox_take(dial_inbox(link->dial), &arrivals)) {
        arrivals_free(&arrivals);
        link->fault = "out of memory";
    }
    EACH_IN_CHAIN (arrival, arrivals, struct inbox_item, link) {
        if (arrival->kind == INBOX_CLOSED)
            link->fault = "it was closed";
        else if (!link->closed)
            deliver(link, arrival->message);
    }
    arrivals_free(&arrivals);
    if (link->fault && !link->closed)
        drop(link, link->fault);
}

static void advance(struct link *link)
{
    const struct dial_outcome *outcome = link->dial ? dial_outcome(link->dial) : NULL;
    if (!outcome)
        return;
    if (!outcome->connected) {
        go_down(link, outcome->why, outcome->failure);
        return;
    }
    if (!link->up) {
        link->up = true;
        start_timer(link, TICK_MS, TICK_MS);
        struct link_ends ends = outcome->ends;
        link->handlers->up(link->context, &ends);
    }
    if (!link->closed)
        deliver_arrivals(link);
}

static void dial_port(struct link *link)
{
    struct error why = {ERROR_FAILED, "cannot dial: out of threads or memory"};
    if (runtime_start(&why) && credentials_certify(link->credentials, &why))
        link->dial =
            dial_start(link->loop, &link->wake, &link->address, link->credentials, link->channel);
    if (!link->dial)
        go_down(link, why, DIAL_UNANSWERED);
}

static void on_local_proven(void *context)
{
    struct link *link = context;
    link->up = true;
    link->handlers->up(link->context, &(struct link_ends){0});
}

static void on_local_message(void *context, struct bytes bytes)
{
    struct link *link = context;
    note_arrival(link);
    link->known = true;
    hand_on(link, bytes);
}

/* If the greeting failed, the port tells why, or serves instead. */
static void on_local_ended(void *context)
{
    struct link *link = context;
    if (link->up) {
        drop(link, "it was closed");
    } else {
        hang_up(link);
        dial_port(link);
    }
}

static void begin_dialling(struct link *link)
{
    static const struct local_handlers HANDLERS = {on_local_proven, on_local_message,
                                                   on_local_ended};
    if (link->prefers_local)
        link->local = local_dial(link->loop, &link->address, link->credentials, &HANDLERS, link);
    if (link->local)
        start_timer(link, TICK_MS, TICK_MS);
    else
        dial_port(link);
}

static void tick(struct link *link)
{
    if (link->up || link->local) {
        ev_timer_again(link->loop, &link->timer); /* ticks missed in a pause are not made up */
        if (++link->silent_ticks > SILENCE_TICKS)
            drop(link, "it fell silent");
    } else {
        begin_dialling(link);
    }
}

/* A handler may close the link, which is then freed here. */
static void run_step(struct link *link, void (*step)(struct link *))
{
    link->in_handler = true;
    step(link);
    link->in_handler = false;
    if (link->closed)
        free(link);
}

static void on_wake(struct ev_loop *loop, ev_async *wake, int events)
{
    (void)loop, (void)events;
    run_step(CONTAINER_OF(wake, struct link, wake), advance);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    run_step(CONTAINER_OF(timer, struct link, timer), tick);
}

struct link *link_open(struct ev_loop *loop, const struct address *address,
                       struct credentials *credentials, enum channel channel,
                       const struct link_handlers *handlers, void *context, struct error *error)
{
    struct link *link = malloc(sizeof(*link));
    if (!link) {
        error_set(error, ERROR_NO_MEMORY, "out of memory");
        return NULL;
    }
    *link = (struct link){.loop = loop,
                          .address = *address,
                          .credentials = credentials,
                          .channel = channel,
                          .handlers = handlers,
                          .context = context,
                          .redial_ms = FIRST_REDIAL_MS / 2};
    memcpy(&link->random, id_random().bytes, sizeof(link->random));
    ev_async_init(&link->wake, on_wake);
    ev_async_start(loop, &link->wake);
    ev_init(&link->timer, on_timer);
    start_timer(link, 0, 0);
    return link;
}

void link_prefer_local(struct link *link)
{
    link->prefers_local = true;
}

void link_follow(struct link *link, const struct link *leader)
{
    link->known = leader->known;
    link->spread_ms = leader->spread_ms;
    link_postpone(link, link->spread_ms + random_between(&link->random, 0, 2 * link->spread_ms));
}

void link_postpone(struct link *link, int64_t ms)
{
    ev_timer_stop(link->loop, &link->timer);
    start_timer(link, ms, 0);
}

void link_hurry(struct link *link, int64_t ms)
{
    if (!link->dial && !link->local &&
        ev_timer_remaining(link->loop, &link->timer) * 1000 > (double)ms)
        link_postpone(link, ms);
}

uint32_t link_spread_ms(const struct link *link)
{
    return link->spread_ms;
}

void link_expect_crowd(struct link *link, uint32_t spread_ms)
{
    link->known = true;
    link->spread_ms = spread_ms;
}

void link_hear_of_heads(struct link *link, void (*handler)(void *context, const struct heads *))
{
    link->on_heads = handler;
}

bool link_is_refused(const struct link *link)
{
    return link->refused && !link->up;
}

void link_close(struct link *link)
{
    if (!link)
        return;
    hang_up(link);
    ev_async_stop(link->loop, &link->wake);
    link->closed = true;
    if (!link->in_handler)
        free(link);
}
