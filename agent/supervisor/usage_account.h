/*
 * What one rank uses, as its supervisor tells the agent. The supervisor raises `readings` after it
 * has written the figures. The agent may raise `asked` for a count of the memory that is exact and
 * new, and `answered` follows when that has been written.
 */
#pragma once

#include "protocol/usage.h"

#include <assert.h>
#include <stdatomic.h>

struct usage_account {
    /* From the supervisor. */
    _Atomic uint32_t readings;
    _Atomic uint32_t answered;
    _Atomic uint32_t pid; /* of the rank's first process */
    _Atomic int64_t cpu_us;
    _Atomic int64_t busy_cpus; /* an amount */
    _Atomic int64_t memory;
    _Atomic int64_t peak_memory;
    _Atomic int64_t last_output_ms; /* wall time, or zero; it is written with each output */
    _Atomic int64_t last_output_us; /* the same as a steady time, by which hangs are judged */

    /* From the agent. */
    _Atomic uint32_t asked; /* a futex */

    /* From either, by usage_account_kill. */
    atomic_bool kill_claimed;
    atomic_bool killed; /* set after: */
    struct rank_kill kill;
};

static_assert(sizeof(struct rank_kill) == 24, "it is part of the board, which has a version");

/* Says why the rank must die, unless the other side has. The supervisor kills it when it next
 * looks. */
static inline void usage_account_kill(struct usage_account *account, struct rank_kill kill)
{
    if (atomic_exchange(&account->kill_claimed, true))
        return;
    account->kill = kill;
    account->killed = true;
}
