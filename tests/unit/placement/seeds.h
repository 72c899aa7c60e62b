/* How many seeds a property test runs: PLACEMENT_SEED_FACTOR=100 asks for a hundred times more. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

static inline uint64_t seed_count(uint64_t usual)
{
    const char *factor = getenv("PLACEMENT_SEED_FACTOR");
    return factor ? usual * strtoull(factor, NULL, 10) : usual;
}
