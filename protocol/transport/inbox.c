#include "protocol/transport/inbox.h"

#include <stdlib.h>

enum {
    MAX_INBOX_BYTES = 8 << 20,
    MAX_INBOX_ARRIVALS = 4096,
};

void inbox_init(struct inbox *inbox, struct ev_loop *loop, ev_async *wake)
{
    *inbox = (struct inbox){.loop_mutex = PTHREAD_MUTEX_INITIALIZER,
                            .loop = loop,
                            .wake = wake,
                            .mutex = PTHREAD_MUTEX_INITIALIZER};
}

void inbox_wake(struct inbox *inbox)
{
    pthread_mutex_lock(&inbox->loop_mutex);
    if (inbox->loop)
        ev_async_send(inbox->loop, inbox->wake);
    pthread_mutex_unlock(&inbox->loop_mutex);
}

/* Returns whether there is room for more. Only a message pauses the receiving. */
static bool add(struct inbox *inbox, struct inbox_item news)
{
    nng_msg *message = news.message;
    struct inbox_item *arrival = malloc(sizeof(*arrival));
    pthread_mutex_lock(&inbox->mutex);
    if (arrival) {
        *arrival = news;
        chain_append(&inbox->arrivals, &arrival->link);
    } else {
        inbox->incomplete = true;
    }
    if (message) {
        inbox->size += nng_msg_len(message);
        inbox->paused = inbox->size > MAX_INBOX_BYTES || inbox->arrivals.count > MAX_INBOX_ARRIVALS;
    }
    bool has_room = !inbox->paused;
    pthread_mutex_unlock(&inbox->mutex);
    if (!arrival)
        nng_msg_free(message);
    inbox_wake(inbox);
    return has_room;
}

void inbox_post(struct inbox *inbox, enum inbox_item_kind kind, nng_pipe pipe)
{
    add(inbox, (struct inbox_item){.kind = kind, .pipe = pipe});
}

void inbox_post_accepted(struct inbox *inbox, nng_pipe pipe, struct principal principal)
{
    add(inbox, (struct inbox_item){.kind = INBOX_OPENED, .pipe = pipe, .principal = principal});
}

static void on_received(void *context)
{
    struct inbox *inbox = context;
    if (nng_aio_result(inbox->receive) != 0)
        return; /* the socket is closing */
    nng_msg *message = nng_aio_get_msg(inbox->receive);
    if (add(inbox, (struct inbox_item){.kind = INBOX_MESSAGE,
                                       .pipe = nng_msg_get_pipe(message),
                                       .message = message}))
        nng_recv_aio(inbox->socket, inbox->receive);
}

int inbox_receive(struct inbox *inbox)
{
    int result = nng_aio_alloc(&inbox->receive, on_received, inbox);
    if (result == 0)
        nng_recv_aio(inbox->socket, inbox->receive);
    return result;
}

bool inbox_take(struct inbox *inbox, struct chain *arrivals)
{
    pthread_mutex_lock(&inbox->mutex);
    bool was_paused = inbox->paused;
    bool complete = !inbox->incomplete;
    *arrivals = inbox->arrivals;
    inbox->arrivals = (struct chain){0};
    inbox->size = 0;
    inbox->paused = false;
    pthread_mutex_unlock(&inbox->mutex);
    if (was_paused)
        nng_recv_aio(inbox->socket, inbox->receive);
    return complete;
}

void arrivals_free(struct chain *arrivals)
{
    EACH_IN_CHAIN (arrival, *arrivals, struct inbox_item, link) {
        nng_msg_free(arrival->message);
        free(arrival);
    }
    *arrivals = (struct chain){0};
}

void inbox_detach(struct inbox *inbox)
{
    pthread_mutex_lock(&inbox->loop_mutex);
    inbox->loop = NULL;
    pthread_mutex_unlock(&inbox->loop_mutex);
}

void inbox_close(struct inbox *inbox)
{
    /* In this order: nng lets a receive queue on a closing socket, and then frees the queue. */
    nng_aio_stop(inbox->receive);
    nng_close(inbox->socket);
    nng_aio_free(inbox->receive);
    arrivals_free(&inbox->arrivals);
    pthread_mutex_destroy(&inbox->mutex);
    pthread_mutex_destroy(&inbox->loop_mutex);
}
