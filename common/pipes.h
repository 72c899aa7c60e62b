/* A pipe holds 64 kB, so a flood through it wakes both of its ends all the time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WIDE_PIPE_BYTES = 256 << 10,
};

/*
 * Call it after `size` bytes have passed, and `total` in all. When that first makes a flood, the
 * pipe gets WIDE_PIPE_BYTES and this returns true. Not sooner, as a user's pipes share an
 * allowance. A descriptor that is no pipe is left alone.
 */
bool pipe_widen_for_flood(int descriptor, size_t size, uint64_t total);
