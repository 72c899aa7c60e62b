/* Starting an attempt for every waiting group that fits, within a turn's share of work. */
#pragma once

#include "coordinator/core/state/state.h"

struct pass {
    uint64_t last_step;
    struct footprint room; /* the most that any freed node has */
    bool room_known;
    bool finished; /* or else it ran out of steps, and goes on in the next turn */
};

struct pass pass_begin(const struct coordinator *core);

/* Judges one line, or evicts for one. Settle the groups after each. False when the pass is over. */
bool pass_step(struct coordinator *core, struct pass *pass);
