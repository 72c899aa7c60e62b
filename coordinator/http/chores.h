/* Work that would hold up the loop, each piece on a thread of its own. */
#pragma once

#include "common/chain.h"

#include <ev.h>
#include <pthread.h>

/* Set the loop, and zero the rest. */
struct chores {
    struct ev_loop *loop;
    struct chain running;
};

/* Embed it. */
struct chore {
    void (*work)(struct chore *chore);
    void (*done)(struct chore *chore); /* on the loop, afterwards */
    struct chores *all;
    struct chain_link link;
    pthread_t thread;
    ev_async worked;
};

/* With the first two fields set. If no thread can start, `done` is called at once, without `work`.
 */
void chore_start(struct chores *all, struct chore *chore);

/* Waits for all, and calls their `done`. */
void chores_finish(struct chores *all);
