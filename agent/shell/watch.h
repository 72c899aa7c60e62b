/*
 * Keeps the ranks from hurting each other. It passes what their supervisors measure on to the core,
 * and kills the rank that the core's memory rule names. It keeps nothing that their boards lack.
 */
#pragma once

#include "agent/core/agent.h"
#include "agent/supervisor/board.h"
#include "common/chain.h"

#include <ev.h>

/* Takes the agent's cgroup subtree, if it has one. */
struct watch *watch_new(struct ev_loop *loop, struct agent *core, const char *node_folder);

/* Once no rank is left: removes their cgroup. */
void watch_end(const struct watch *watch);

/* For a rank's orders. */
struct confinement watch_confinement(const struct watch *watch, const struct rank_start *start,
                                     struct arena *arena);

/* One rank, from when the core knows that it has processes. */
struct watched {
    struct rank_key key;
    struct usage_account *account;
    void (*kill)(struct watched *rank); /* has its supervisor look at the board */
    uint32_t readings;                  /* that the core has been told of */
    struct chain_link link;
};

void watch_enter(struct watch *watch, struct watched *rank, struct rank_key key,
                 struct usage_account *account, void (*kill)(struct watched *rank));

/* Just before the core hears of the rank's end: tells it the last figures. */
void watch_leave(struct watch *watch, struct watched *rank);
