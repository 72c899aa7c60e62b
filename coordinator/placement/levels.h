/* The state of one search: levels.c puts the bins in order and sums them up, search.c fills them.
 */
#pragma once

#include "coordinator/placement/search.h"

#include <sys/param.h>

/* The sum and the greatest of one figure, over a bin and all bins after it. */
struct supply {
    int64_t inhabited; /* bins with residents, which the open limit does not count */
    int64_t vacant;
    int64_t greatest_vacant;
};

/* A kind that is waiting and that the bin at hand could take. */
struct option {
    uint32_t kind;
    uint32_t least;
};

/* A bin at its place in the order of the search. One more stands after the last. */
struct level {
    const struct puzzle *puzzle; /* for qsort */
    struct puzzle_bin *bin;
    double weight;
    struct level *next_class; /* the first after it that is not its equal */
    uint32_t vacant_bins;     /* from here on */
    struct supply *capacity;  /* for each dimension */
    struct supply *room;      /* for each kind */
    int64_t *spread_floor;    /* for each number of items: the least that they cost from here on */

    /* While it is being filled: */
    uint32_t opens; /* left for the bins after it */
    int64_t cost;   /* of the bins before it */
    uint32_t load;
    int64_t *free;
    int64_t *waste; /* the most that may stay free */
    struct option *options;
    uint32_t option_count;
    int64_t *reach; /* for each option, each dimension: the size of it and all later options */
};

struct search {
    const struct puzzle *puzzle;
    struct effort *effort;
    struct arena arena;
    struct level *levels;
    uint32_t *kinds;   /* in the order in which they are tried */
    bool thrifty;      /* a bin may waste little more than its part of what all may waste */
    uint32_t *waiting; /* for each kind */
    uint32_t waiting_count;
    uint64_t *memo;
    uint32_t memo_size;
    uint32_t memo_writes;
    uint32_t depth;
    bool in_doubt; /* some branch was cut short, so failure proves nothing */
};

/* Each `variant` gives other orders of bins and kinds. False if the tables would be too large. */
bool levels_prepare(struct search *search, uint32_t variant);

static inline const int64_t *size_of(const struct puzzle *puzzle, uint32_t kind)
{
    return &puzzle->sizes[(size_t)kind * puzzle->dimension_count];
}

static inline int64_t waiting_size(const struct search *search, uint32_t dimension)
{
    int64_t sum = 0;
    for (uint32_t kind = 0; kind < search->puzzle->kind_count; kind++)
        sum += search->waiting[kind] * size_of(search->puzzle, kind)[dimension];
    return sum;
}

static inline int64_t supply_within(const struct supply *supply, uint32_t opens)
{
    return supply->inhabited + MIN(supply->vacant, supply->greatest_vacant * opens);
}
