/*
 * The exact search: items of a few kinds into bins, in several dimensions. It packs bundles into
 * hosts, and fractions into devices, and knows of neither.
 */
#pragma once

#include "coordinator/placement/placement.h"

/* Work done and allowed, in ticks of very roughly 10 ns. Counted, so that results repeat. */
struct effort {
    uint64_t spent;
    uint64_t limit;
};

static inline bool effort_exhausted(const struct effort *effort)
{
    return effort->spent > effort->limit;
}

struct puzzle_bin {
    int64_t *capacity;  /* for each dimension */
    uint32_t *room;     /* for each kind: the most that it takes of that kind alone */
    uint32_t *taken;    /* for each kind: the answer */
    uint32_t residents; /* items that are there already, and outside `capacity` */
    uint64_t flavor;    /* tells apart bins that look equal, but not to `admits` */
};

struct puzzle {
    uint32_t kind_count;
    uint32_t bin_count;
    uint32_t dimension_count;
    int64_t *sizes;   /* for each kind, each dimension */
    uint32_t *counts; /* for each kind */
    struct puzzle_bin *bins;

    uint32_t open_limit;  /* how many bins without residents may be used */
    int64_t spread_below; /* if not zero, the sum of spread_cost must be lower than this */

    /* If not NULL, has the last word on a bin's `taken`. What it admits, it admits less of. */
    enum placement_outcome (*admits)(const struct puzzle *puzzle, uint32_t bin);
    void *context;
};

/* Makes the tables, zeroed, and sets no limit. False if they would be too large to search. */
bool puzzle_init(struct puzzle *puzzle, uint32_t kinds, uint32_t bins, uint32_t dimensions,
                 struct arena *arena);

enum placement_outcome puzzle_solve(struct puzzle *puzzle, struct effort *effort);

/* What adding items to a bin costs a spread. The sum is least for the most bins, most evenly. */
int64_t spread_cost(uint32_t residents, uint32_t added);
