/* Passes what the supervisors measure on to the core. It keeps nothing that their boards lack. */
#pragma once

#include "agent/core/agent.h"
#include "agent/supervisor/usage_account.h"
#include "common/chain.h"

#include <ev.h>

struct watch *watch_new(struct ev_loop *loop, struct agent *core);

/* One rank, from when the core knows that it has processes. */
struct watched {
    struct rank_key key;
    struct usage_account *account;
    uint32_t readings; /* that the core has been told of */
    struct chain_link link;
};

void watch_enter(struct watch *watch, struct watched *rank, struct rank_key key,
                 struct usage_account *account);

/* Just before the core hears of the rank's end: tells it the last figures. */
void watch_leave(struct watch *watch, struct watched *rank);
