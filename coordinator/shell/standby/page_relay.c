/* Each request has a connection of its own, so that a slow one holds up no other. */
#include "coordinator/shell/standby/page_relay.h"

#include "common/memory.h"
#include "coordinator/shell/standby/messages.h"

#include <string.h>

enum {
    MOST_AT_ONCE = 16, /* each costs the leader a handshake */
    PATIENCE_S = 14,
};

#define OWN_HEAD(status, type)                                         \
    "HTTP/1.0 " status "\r\nContent-Type: " type "; charset=utf-8\r\n" \
    "X-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n"

struct errand {
    struct page_relay *relay;
    struct chain_link among_all;
    char *target;
    struct sentence excuse; /* the response if there is no other */
    struct link *link;
    ev_timer due;
    raw_done *done;
    void *asker;
};

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static bool is_for_metrics(const char *target)
{
    return strcmp(target, "/metrics") == 0 || text_starts_with(target, "/metrics?");
}

/* Every head has metrics to give, if only that it does not lead. */
static const char *with_own_metrics(const struct shell *shell, struct bytes response,
                                    struct arena *arena)
{
    if (raw_status(response) != MHD_HTTP_OK)
        response = bytes_of(OWN_HEAD("200 OK", "text/plain; version=0.0.4"));
    return arena_format(arena,
                        "%.*s# HELP gangway_head_leads Whether this head is the leader.\n"
                        "# TYPE gangway_head_leads gauge\ngangway_head_leads %d\n",
                        (int)response.size, (const char *)response.data, shell->core != NULL);
}

static void finish(void *context, struct bytes response)
{
    struct errand *errand = context;
    struct shell *shell = errand->relay->shell;
    struct arena arena = {0};
    if (is_for_metrics(errand->target))
        response = bytes_of(with_own_metrics(shell, response, &arena));
    errand->done(errand->asker, raw_status(response) ? response : bytes_of(errand->excuse.text));
    arena_clear(&arena);
    ev_timer_stop(shell->loop, &errand->due);
    link_close(errand->link);
    chain_remove(&errand->relay->errands, &errand->among_all);
    free(errand->target);
    free(errand);
}

static void give_up(struct errand *errand)
{
    finish(errand, (struct bytes){0});
}

static void on_up(void *context, const struct link_ends *ends)
{
    (void)ends;
    struct errand *errand = context;
    head_message_send(errand->link, &(struct head_message){HEAD_MESSAGE_PAGE_REQUEST,
                                                           .page_request = {errand->target}});
}

static void on_down(void *context, const struct error *why)
{
    (void)why;
    give_up(context);
}

static void on_message(void *context, struct bytes bytes)
{
    struct arena arena = {0};
    struct head_message message;
    if (codec_decode(&head_message_schema, bytes, &arena, &message, NULL) &&
        message.kind == HEAD_MESSAGE_PAGE)
        finish(context, message.page.response);
    else
        give_up(context);
    arena_clear(&arena);
}

static void on_due(struct ev_loop *loop, ev_timer *due, int events)
{
    (void)loop, (void)events;
    struct errand *errand = CONTAINER_OF(due, struct errand, due);
    struct shell *shell = errand->relay->shell;
    link_close(errand->link);
    errand->link = NULL;
    if (!shell->core || !http_fetch(shell->http, errand->target, finish, errand))
        give_up(errand);
}

void page_relay_ask(struct page_relay *relay, const char *leader, const char *target,
                    raw_done *done, void *asker)
{
    static const struct link_handlers HANDLERS = {on_up, on_down, .message = on_message};
    struct shell *shell = relay->shell;
    struct errand *errand = NEW(struct errand);
    *errand =
        (struct errand){relay, .target = must_copy_text(target), .done = done, .asker = asker};
    sentence_add(&errand->excuse, OWN_HEAD("503 Service Unavailable", "text/plain") "%s\n",
                 *leader ? "The leading head gave no answer."
                         : "No head leads just now: 'gangway status' says why.");
    struct address address;
    if (!shell->core && relay->errands.count < MOST_AT_ONCE &&
        address_parse(leader, &address, NULL))
        errand->link = link_open(shell->loop, &address, shell->credentials, CHANNEL_REQUESTS,
                                 &HANDLERS, errand, NULL);
    chain_append(&relay->errands, &errand->among_all);
    ev_timer_init(&errand->due, on_due, errand->link ? PATIENCE_S : 0, 0);
    ev_timer_start(shell->loop, &errand->due);
}

void page_relay_give_up(struct page_relay *relay)
{
    EACH_IN_CHAIN (errand, relay->errands, struct errand, among_all)
        give_up(errand);
}

struct relayed {
    struct server *server;
    uint32_t connection;
};

static void answer(void *context, struct bytes response)
{
    struct relayed *asker = context;
    head_message_answer(asker->server, asker->connection,
                        &(struct head_message){HEAD_MESSAGE_PAGE, .page = {response}});
    free(asker);
}

void page_relay_serve(struct shell *shell, uint32_t connection, const char *target)
{
    struct relayed *asker = NEW(struct relayed);
    *asker = (struct relayed){shell->server, connection};
    if (!http_fetch(shell->http, target, answer, asker))
        answer(asker, (struct bytes){0});
}
