/* Seeded pseudo-random numbers (SplitMix64), so that jitter in a core can be replayed. */
#pragma once

#include <assert.h>
#include <stdint.h>

static inline uint64_t random_next(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15U;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9U;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebU;
    return value ^ (value >> 31);
}

/* From `low` to `high`, both included. */
static inline int64_t random_between(uint64_t *state, int64_t low, int64_t high)
{
    assert(low <= high);
    return low + (int64_t)(random_next(state) % (uint64_t)(high - low + 1));
}
