/*
 * Carries what nng's threads see to the loop's thread, in order. While it holds too much it stops
 * receiving, so that TCP pushes back on the senders.
 */
#pragma once

#include "common/chain.h"
#include "protocol/credentials/principal.h"

#include <ev.h>
#include <nng/nng.h>
#include <pthread.h>

enum inbox_item_kind {
    INBOX_OPENED,
    INBOX_MESSAGE,
    INBOX_CLOSED,
};

struct inbox_item {
    struct chain_link link;
    enum inbox_item_kind kind;
    nng_pipe pipe;
    nng_msg *message;
    struct principal principal; /* of a connection that a server has accepted */
};

struct inbox {
    nng_socket socket;
    nng_aio *receive;
    pthread_mutex_t loop_mutex; /* its own, so that a woken loop does not wait for its waker */
    struct ev_loop *loop;
    ev_async *wake;
    pthread_mutex_t mutex; /* guards the rest */
    struct chain arrivals;
    size_t size;
    bool paused;
    bool incomplete; /* memory ran out, and an arrival was lost */
};

void inbox_init(struct inbox *inbox, struct ev_loop *loop, ev_async *wake);

/* Starts receiving from `socket`, which the owner has opened by now. The result is nng's. */
int inbox_receive(struct inbox *inbox);

/* These three are for any thread. */
void inbox_post(struct inbox *inbox, enum inbox_item_kind kind, nng_pipe pipe);
void inbox_post_accepted(struct inbox *inbox, nng_pipe pipe, struct principal principal);
void inbox_wake(struct inbox *inbox);

/* Moves all that has arrived to `arrivals`. False if something was lost. */
bool inbox_take(struct inbox *inbox, struct chain *arrivals);
void arrivals_free(struct chain *arrivals);

/* After this the loop is left alone. */
void inbox_detach(struct inbox *inbox);

/* Closes the socket too. */
void inbox_close(struct inbox *inbox);
