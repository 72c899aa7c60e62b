/*
 * Asking the core as any client would, on a connection that exists only in this process. So the
 * table of operations decides who gets what, and the history is searched where need be.
 */
#pragma once

#include "common/chain.h"
#include "protocol/client_messages.h"
#include "protocol/codec.h"
#include "protocol/credentials/principal.h"

#include <ev.h>

/* The owner sets the first four, and zeroes the rest. No callback comes in a turn of the core. */
struct askers {
    struct ev_loop *loop;
    void *context;
    void (*request)(void *context, uint32_t connection, struct principal principal,
                    struct bytes bytes);
    void (*closed)(void *context, uint32_t connection, bool by_peer);
    struct chain all;
    uint32_t opened;
};

struct asker;

/*
 * Comes from the loop, within some seconds of the opening. The payload is NULL if there is a
 * refusal, and then it must close the asker. Otherwise it must do that, or ask again.
 */
typedef void asker_told(struct asker *asker, const struct refusal *refusal,
                        const struct payload *payload);

/* Embed it. */
struct asker {
    struct askers *all;
    struct chain_link link;
    uint32_t connection;
    struct principal principal;
    struct id client;
    int64_t polls;
    struct buffer answer;
    ev_timer answered;
    ev_timer deadline;
    asker_told *told;
};

void asker_open(struct asker *asker, struct askers *all, struct principal principal,
                asker_told *told);

/* One whose result has a payload. */
void asker_ask(struct asker *asker, const struct operation *operation);
void asker_close(struct asker *asker);

/* For each answer of the core's. False if the connection is none of these. */
bool askers_take_answer(struct askers *all, uint32_t connection, struct bytes bytes);

/* Refuses all that are under way. */
void askers_give_up(struct askers *all);
