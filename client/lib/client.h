/*
 * A client's state. Callers' threads queue calls; one background thread owns the connection, sends
 * them and takes their results. `lock` guards everything but the parts marked otherwise.
 *
 * Each file calls only those after it: open.c, connection.c, exchange.c, call.c, client.c.
 */
#pragma once

#include "client/home.h"
#include "client/lib/call.h"
#include "protocol/codec.h"
#include "protocol/transport/route.h"

#include <pthread.h>

enum {
    MAX_OPEN_POLLS = 4, /* while this many are unanswered, calls gather for the next one */
    BATCHED_CALLS = 16, /* are worth a poll of their own: the head serves them while it syncs */
};

/* Only the background thread changes this. */
struct connection {
    struct credentials *credentials;
    struct route *route;
    struct link *subscription; /* opened by a wait for events, and closed with the route */
    ev_timer tick;
    ev_timer gathering;
    struct buffer encoded;
    bool up;
    bool ticked;    /* since the newest poll */
    bool backs_off; /* no call is sent before the next tick */
    bool answered;  /* on this connection, so `revision` is this coordinator's */
    int64_t newest_poll;
    int64_t answered_poll;
    int64_t storing_poll; /* the newest whose answer waits for the store */
    struct id cluster;    /* unset until the first answer ever */
    int64_t revision;
    int64_t newest_call;
    int64_t
        reordered_until; /* calls up to this one may have passed one that was refused as STALE */
    int64_t broadcasts;  /* how many have arrived, and the newest event that they told of */
    int64_t newest_event;
};

struct gangway_client {
    /* Fixed once it is open. */
    struct id id;
    struct address_list addresses;
    struct address_list_text address_text;
    struct path home; /* empty if there is none */
    struct token token;
    char user[MAX_NAME_BYTES + 1];
    int64_t opened_us;
    int64_t connect_timeout_ms;
    int descriptor;
    struct ev_loop *loop;
    ev_async wake;
    pthread_t thread;

    atomic_int references;   /* the caller, and each call and streams */
    pthread_mutex_t leaving; /* held through gangway_disconnect */
    bool left;               /* guarded by that */
    struct connection connection;

    pthread_mutex_t lock;
    pthread_cond_t progress;
    bool wakes_thread; /* these two are for client_unlock */
    bool wakes_callers;
    struct gangway_error failure; /* once set, every new call fails with it */
    int64_t calls_made;
    bool stopping;
    bool owns;
    uint32_t gathers; /* so many changes are held until a caller waits, or for a moment */
    bool heard;
    bool ever_heard;
    int silent_ticks;
    bool undecided;      /* a change waits for a store that cannot be written */
    struct error outage; /* why that is, or why it is not heard */

    struct chain unfinished; /* every such call; each is also in one of these places: */
    struct chain queued;
    struct chain repeats;     /* sent ahead of the queued ones */
    struct chain delayed;     /* queued again at the next tick */
    struct chain withdrawals; /* waits in flight that were freed, and are to be withdrawn */
    struct chain listening;   /* for events */
    gangway_call *in_flight;  /* by number, in the order they were sent */

    struct chain finished; /* watched calls that have not been handed out */
};

void watch_for_forks(void);

/* True in a child forked after that, where no lock may be taken and nng aborts. */
bool in_forked_child(void);
#define FORKED_MESSAGE                                                                          \
    "this process was forked after Gangway was opened, and cannot use it: start a new program " \
    "instead (in Python, the 'spawn' start method)"

/* Drops a reference, and frees the client with the last. */
void client_release(gangway_client *client);

/* Unlocks, and then wakes the threads that have work, so that they do not block on the lock. */
void client_unlock(gangway_client *client);

/* Whether queued calls are held, so that they share the next poll. */
bool client_batches(const gangway_client *client);

void client_refuse_new_calls(gangway_client *client, enum gangway_code code, const char *message);

/* connection.c: the background thread, and its handler for `wake`. */
void *connection_run(void *context);
void connection_wake(struct ev_loop *loop, ev_async *wake, int events);

/* Fails every unfinished call and every later one, and lets the background thread end. */
void client_stop(gangway_client *client, enum gangway_code code, const char *message);

/* exchange.c, with the lock held. */
void exchange_send(gangway_client *client);
void exchange_take(gangway_client *client, struct id cluster, const struct results *results);
void exchange_hang_up(gangway_client *client);
void exchange_expire_waits(gangway_client *client);

/* Whether this is a wait for events that has seen all that were broadcast, and need not ask. */
bool events_are_caught_up(const gangway_call *call);
