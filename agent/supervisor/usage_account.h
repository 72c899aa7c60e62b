/*
 * What one rank uses, as its supervisor tells the agent. The supervisor raises `readings` after it
 * has written the figures. The agent may raise `asked` for a count of the memory that is exact and
 * new, and `answered` follows when that has been written.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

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

    /* From the agent. */
    _Atomic uint32_t asked; /* a futex */
};
