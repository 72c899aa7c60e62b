/* Connections, and the one message that each is sent in a turn. */
#pragma once

#include "coordinator/core/state/changes.h"
#include "coordinator/core/state/timers.h"
#include "protocol/credentials/principal.h"
#include "protocol/message.h"
#include "protocol/outbox.h"

#include <uthash.h>

SCHEMA_STRUCT(held_call, (STRUCT, call, call), (BOOL, in_newest_poll, ));

struct peer {
    uint32_t connection;
    struct principal principal;
    bool parked;            /* its newest request has not been answered */
    bool due;               /* and is to be answered even if there is nothing to say */
    struct timer beat;      /* until it is due */
    struct message *notice; /* an answer that is all ready: a welcome or a dismissal */
    struct gate notice_gate;

    struct node *node;      /* whose session this carries */
    struct id incompatible; /* the sender, if it speaks another protocol version */

    struct owner *owner;   /* the client, if it is one */
    int64_t poll;          /* the client's newest */
    uint64_t polls_served; /* bit n: the one that is n before it */
    int64_t opened_revision;
    int64_t opened_us;
    struct outbox results;
    struct gate results_gate;
    struct chain waits;
    struct outbox held; /* calls, in order, of which the first waits for: */
    struct history_search *search;

    UT_hash_handle hh;
    struct chain_link active;
    struct chain_link asking;
};

struct peers {
    struct peer *by_connection;
    struct chain active; /* those that may have something to be sent */
    VECTOR(uint32_t) closing;
};

/* Where the result of a client's call goes. */
struct caller {
    struct peer *peer;
    int64_t number;
};

struct peer *peer_find(const struct coordinator *core, uint32_t connection);
struct peer *peer_get(struct coordinator *core, uint32_t connection);

/* Parks a request, to be answered within the time given. */
void peer_park(struct coordinator *core, struct peer *peer, int64_t within_us);

/* It has something to be sent. */
void peer_wake(struct coordinator *core, struct peer *peer);

/* Answers its request with this, once what has changed is stored. */
void peer_notify(struct coordinator *core, struct peer *peer, const struct message *notice);

/* Sends now. False if the message is too large. */
bool peer_answer(struct coordinator *core, struct peer *peer, const struct message *message);
