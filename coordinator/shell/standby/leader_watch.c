/*
 * A leader counts as gone when its connection has ended and its port then refuses the next. Either
 * alone could be a firewall's doing, and two heads would then depose each other for ever.
 */
#include "coordinator/shell/standby/leader_watch.h"

#include "common/memory.h"
#include "coordinator/shell/standby/messages.h"

#include <stdio.h>
#include <string.h>

enum {
    PACE_S = 2, /* well within the silence after which a link dials again */
};

static void ask(struct leader_watch *watch)
{
    head_message_send(watch->link, &(struct head_message){.kind = HEAD_MESSAGE_WATCH});
    head_message_send(watch->link,
                      &(struct head_message){HEAD_MESSAGE_WATCH, .watch.parked = true});
}

static void on_pace(struct ev_loop *loop, ev_timer *pace, int events)
{
    (void)loop, (void)events;
    ask(CONTAINER_OF(pace, struct leader_watch, pace));
}

static void on_up(void *context, const struct link_ends *ends)
{
    (void)ends;
    struct leader_watch *watch = context;
    watch->was_up = true;
    ask(watch);
}

static void on_down(void *context, const struct error *why)
{
    struct leader_watch *watch = context;
    if (why->code == ERROR_TOKEN) {
        watch->refused(watch, why);
    } else if (watch->was_up && link_is_refused(watch->link)) {
        watch->was_up = false;
        watch->lost(watch);
    }
}

static void on_message(void *context, struct bytes bytes)
{
    struct leader_watch *watch = context;
    struct arena arena = {0};
    struct head_message message;
    if (codec_decode(&head_message_schema, bytes, &arena, &message, NULL) &&
        message.kind == HEAD_MESSAGE_NEWS && message.news.shutdown)
        watch->shut_down(watch);
    arena_clear(&arena);
}

void leader_watch_follow(struct leader_watch *watch, const char *leader)
{
    static const struct link_handlers HANDLERS = {on_up, on_down, .message = on_message};
    if (strcmp(leader, watch->leader.text) == 0)
        return;
    snprintf(watch->leader.text, sizeof(watch->leader.text), "%s", leader);
    ev_timer_stop(watch->loop, &watch->pace);
    link_close(watch->link);
    watch->link = NULL;
    watch->was_up = false;
    struct address address;
    if (!address_parse(leader, &address, NULL))
        return;
    watch->link = link_open(watch->loop, &address, watch->credentials, CHANNEL_REQUESTS, &HANDLERS,
                            watch, NULL);
    if (!watch->link)
        out_of_memory();
    ev_timer_init(&watch->pace, on_pace, PACE_S, PACE_S);
    ev_timer_start(watch->loop, &watch->pace);
}
