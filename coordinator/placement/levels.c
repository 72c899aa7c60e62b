/* What a search knows before it starts: the order of bins and kinds, and what later bins hold. */
#include "coordinator/placement/levels.h"

#include "common/memory.h"
#include "common/random.h"

#include <string.h>

enum {
    MAX_TABLE_CELLS = 1 << 19,
    GREATEST_STRESS = 8,
    ORDER_TICKS = 30, /* for each bin or kind */
};

/* More than any sum of squares of loads, so that using one more bin beats any evenness. */
#define SHARING_COST (INT64_C(1) << 36)
#define UNREACHABLE_COST (INT64_C(1) << 60)

bool puzzle_init(struct puzzle *puzzle, uint32_t kinds, uint32_t bins, uint32_t dimensions,
                 struct arena *arena)
{
    if (((uint64_t)kinds + dimensions) * bins > MAX_TABLE_CELLS ||
        (uint64_t)kinds * dimensions > MAX_TABLE_CELLS)
        return false;
    *puzzle = (struct puzzle){
        .kind_count = kinds,
        .bin_count = bins,
        .dimension_count = dimensions,
        .sizes = ARENA_NEW(arena, int64_t, (size_t)kinds * dimensions),
        .counts = ARENA_NEW(arena, uint32_t, kinds),
        .bins = ARENA_NEW(arena, struct puzzle_bin, bins),
        .open_limit = bins,
    };
    for (uint32_t i = 0; i < bins; i++) {
        puzzle->bins[i].capacity = ARENA_NEW(arena, int64_t, dimensions);
        puzzle->bins[i].room = ARENA_NEW(arena, uint32_t, kinds);
        puzzle->bins[i].taken = ARENA_NEW(arena, uint32_t, kinds);
    }
    return true;
}

int64_t spread_cost(uint32_t residents, uint32_t added)
{
    int64_t load = (int64_t)residents + added;
    int64_t sharing = residents == 0 && added > 0 ? added - 1 : added;
    return sharing * SHARING_COST + load * load - (int64_t)residents * residents;
}

/* Zero for equal bins. */
static int compare_bins(const struct level *a, const struct level *b)
{
    const struct puzzle *puzzle = a->puzzle;
    if (a->bin->residents != b->bin->residents)
        return COMPARE(b->bin->residents, a->bin->residents);
    if (a->weight != b->weight)
        return COMPARE(a->weight, b->weight);
    if (a->bin->flavor != b->bin->flavor)
        return COMPARE(a->bin->flavor, b->bin->flavor);
    int order =
        memcmp(a->bin->capacity, b->bin->capacity, puzzle->dimension_count * sizeof(int64_t));
    return order ? order
                 : memcmp(a->bin->room, b->bin->room, puzzle->kind_count * sizeof(uint32_t));
}

static int compare_levels(const void *first, const void *second)
{
    const struct level *a = first;
    const struct level *b = second;
    int order = compare_bins(a, b);
    return order ? order : COMPARE(a->bin, b->bin);
}

struct weighed_kind {
    uint32_t kind;
    double weight;
};

static int compare_kinds(const void *first, const void *second)
{
    const struct weighed_kind *a = first;
    const struct weighed_kind *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->kind, b->kind);
}

/*
 * Large kinds go first. So do small bins, which have few fillings, unless only a few bins may be
 * chosen. The variants stress the dimensions at random, and every third turns the bins round.
 */
static void put_in_order(struct search *search, uint32_t variant)
{
    const struct puzzle *puzzle = search->puzzle;
    bool largest_first = (puzzle->open_limit < puzzle->bin_count) != (variant % 3 == 2);
    struct weighed_kind *kinds = ARENA_NEW(&search->arena, struct weighed_kind, puzzle->kind_count);
    for (uint32_t kind = 0; kind < puzzle->kind_count; kind++)
        kinds[kind].kind = kind;
    for (uint32_t i = 0; i < puzzle->bin_count; i++)
        search->levels[i] = (struct level){.puzzle = puzzle, .bin = &puzzle->bins[i]};

    uint64_t random = variant;
    for (uint32_t d = 0; d < puzzle->dimension_count; d++) {
        int64_t wanted = waiting_size(search, d);
        double stress = variant > 1 ? (double)random_between(&random, 1, GREATEST_STRESS) : 1;
        double scale = stress / (double)wanted;
        for (uint32_t kind = 0; kind < puzzle->kind_count; kind++)
            kinds[kind].weight += scale * (double)size_of(puzzle, kind)[d];
        for (uint32_t i = 0; i < puzzle->bin_count; i++)
            search->levels[i].weight +=
                (largest_first ? -scale : scale) * (double)MIN(puzzle->bins[i].capacity[d], wanted);
    }
    qsort(search->levels, puzzle->bin_count, sizeof(*search->levels), compare_levels);
    qsort(kinds, puzzle->kind_count, sizeof(*kinds), compare_kinds);
    for (uint32_t i = 0; i < puzzle->kind_count; i++)
        search->kinds[i] = kinds[i].kind;
}

static struct supply add_supply(struct supply supply, const struct puzzle_bin *bin, int64_t amount)
{
    if (bin->residents) {
        supply.inhabited += amount;
    } else {
        supply.vacant += amount;
        supply.greatest_vacant = MAX(supply.greatest_vacant, amount);
    }
    return supply;
}

static void sum_supplies(struct search *search)
{
    const struct puzzle *puzzle = search->puzzle;
    struct level *end = &search->levels[puzzle->bin_count];
    for (uint32_t i = puzzle->bin_count + 1; i-- > 0;) {
        struct level *level = &search->levels[i];
        level->capacity = ARENA_NEW(&search->arena, struct supply, puzzle->dimension_count);
        level->room = ARENA_NEW(&search->arena, struct supply, puzzle->kind_count);
        if (level == end)
            continue;
        struct level *next = level + 1;
        const struct puzzle_bin *bin = level->bin;
        level->next_class = next != end && compare_bins(level, next) == 0 ? next->next_class : next;
        level->vacant_bins = next->vacant_bins + (bin->residents == 0);
        for (uint32_t d = 0; d < puzzle->dimension_count; d++)
            level->capacity[d] = add_supply(next->capacity[d], bin, bin->capacity[d]);
        for (uint32_t kind = 0; kind < puzzle->kind_count; kind++)
            level->room[kind] = add_supply(next->room[kind], bin, bin->room[kind]);
    }
}

/* No fewer than the items that a bin can hold at once. */
static uint32_t most_items(const struct puzzle *puzzle, const struct puzzle_bin *bin)
{
    int64_t most = 0;
    for (uint32_t kind = 0; kind < puzzle->kind_count; kind++)
        most += MIN(bin->room[kind], puzzle->counts[kind]);
    for (uint32_t d = 0; d < puzzle->dimension_count; d++) {
        int64_t smallest = INT64_MAX;
        int64_t weightless = 0;
        for (uint32_t kind = 0; kind < puzzle->kind_count; kind++) {
            int64_t size = size_of(puzzle, kind)[d];
            if (size == 0)
                weightless += MIN(bin->room[kind], puzzle->counts[kind]);
            else if (bin->room[kind])
                smallest = MIN(smallest, size);
        }
        most = MIN(most, weightless + bin->capacity[d] / smallest);
    }
    return (uint32_t)most;
}

/* Each further item costs a bin more than the last, so the cheapest next item is always right. */
static bool find_spread_floors(struct search *search)
{
    const struct puzzle *puzzle = search->puzzle;
    uint32_t items = search->waiting_count;
    if ((uint64_t)items * puzzle->bin_count > MAX_TABLE_CELLS)
        return false;
    search->effort->spent += (uint64_t)items * puzzle->bin_count;
    int64_t *later = ARENA_NEW(&search->arena, int64_t, items + 1);
    for (uint32_t count = 1; count <= items; count++)
        later[count] = UNREACHABLE_COST;
    search->levels[puzzle->bin_count].spread_floor = later;

    for (uint32_t i = puzzle->bin_count; i-- > 0;) {
        const struct puzzle_bin *bin = search->levels[i].bin;
        int64_t *floor = ARENA_NEW(&search->arena, int64_t, items + 1);
        uint32_t most = most_items(puzzle, bin);
        for (uint32_t count = 1, here = 0; count <= items; count++) {
            int64_t as_is = spread_cost(bin->residents, here) + later[count - here];
            int64_t one_more = spread_cost(bin->residents, here + 1) + later[count - here - 1];
            bool adds = here < most && one_more < as_is;
            here += adds;
            floor[count] = MIN(adds ? one_more : as_is, UNREACHABLE_COST);
        }
        search->levels[i].spread_floor = later = floor;
    }
    return true;
}

bool levels_prepare(struct search *search, uint32_t variant)
{
    const struct puzzle *puzzle = search->puzzle;
    search->levels = ARENA_NEW(&search->arena, struct level, puzzle->bin_count + 1);
    search->kinds = ARENA_NEW(&search->arena, uint32_t, puzzle->kind_count);
    search->waiting = ARENA_NEW(&search->arena, uint32_t, puzzle->kind_count);
    for (uint32_t kind = 0; kind < puzzle->kind_count; kind++) {
        search->waiting[kind] = puzzle->counts[kind];
        search->waiting_count += puzzle->counts[kind];
    }
    search->effort->spent += (uint64_t)(puzzle->bin_count + puzzle->kind_count) *
                                 (ORDER_TICKS + puzzle->dimension_count) +
                             (uint64_t)puzzle->bin_count * puzzle->kind_count;
    put_in_order(search, variant);
    sum_supplies(search);
    return !puzzle->spread_below || find_spread_floors(search);
}
