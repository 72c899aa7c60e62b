/*
 * The last lines of a rank, for a personal link. They are asked of the core as any client would
 * ask, on a connection that exists only in this process, so the table of operations decides who
 * gets them.
 */
#pragma once

#include "common/chain.h"
#include "common/list.h"
#include "protocol/credentials/principal.h"

#include <ev.h>

enum {
    SHOWN_OUTPUT_LINES = 1000,
};

/* The owner sets all but the last two, and zeroes those. No callback comes in a turn of the core.
 */
struct output_readers {
    struct ev_loop *loop;
    void *context;
    void (*request)(void *context, uint32_t connection, struct principal principal,
                    struct bytes bytes);
    void (*closed)(void *context, uint32_t connection, bool by_peer);
    struct chain all;
    uint32_t opened;
};

/* With an HTTP status, and a text that is valid during the call. */
typedef void output_done(void *context, unsigned status, const char *text);

/* `done` comes once, from the loop, within some seconds. */
void output_read(struct output_readers *readers, struct principal principal, const char *job,
                 uint32_t rank, output_done *done, void *context);

/* For each answer of the core's. False if the connection is none of these. */
bool output_take_answer(struct output_readers *readers, uint32_t connection, struct bytes bytes);

/* Ends all that are under way. */
void output_give_up(struct output_readers *readers);
