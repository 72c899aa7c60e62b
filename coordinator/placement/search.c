/*
 * Fills one bin after another, with as many of the first kinds as it can, and backs up. It tries
 * fillings in falling lexical order, and each rule below spares the lexically greatest answer:
 *
 * 1. A bin must take what the bins after it cannot hold, in each dimension and of each kind.
 * 2. Unless spreading, a bin is not left while a waiting item would still fit into it.
 * 3. Of equal bins, the first takes the most of the first waiting kind.
 * 4. A state that has been seen, by whatever path, has failed.
 */
#include "coordinator/placement/search.h"

#include "common/memory.h"
#include "common/random.h"

#include <string.h>
#include <sys/param.h>

enum {
    MAX_TABLE_CELLS = 1 << 19,
    MAX_DEPTH = 6000,
    SMALLEST_MEMO = 1 << 8,
    LARGEST_MEMO = 1 << 16,
};

/* More than any sum of squares of loads, so that using one more bin beats any evenness. */
#define SHARING_COST (INT64_C(1) << 36)
#define UNREACHABLE_COST (INT64_C(1) << 60)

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
    const struct puzzle *puzzle;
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
    uint32_t *waiting; /* for each kind */
    uint32_t waiting_count;
    uint64_t *memo;
    uint32_t memo_size;
    uint32_t memo_writes;
    uint32_t depth;
    bool in_doubt; /* some branch was cut short, so failure proves nothing */
};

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

static const int64_t *size_of(const struct puzzle *puzzle, uint32_t kind)
{
    return &puzzle->sizes[(size_t)kind * puzzle->dimension_count];
}

static int64_t waiting_size(const struct search *search, uint32_t dimension)
{
    int64_t sum = 0;
    for (uint32_t kind = 0; kind < search->puzzle->kind_count; kind++)
        sum += search->waiting[kind] * size_of(search->puzzle, kind)[dimension];
    return sum;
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

static void order_levels(struct search *search, bool largest_first)
{
    const struct puzzle *puzzle = search->puzzle;
    for (uint32_t i = 0; i < puzzle->bin_count; i++)
        search->levels[i] = (struct level){.puzzle = puzzle, .bin = &puzzle->bins[i]};
    for (uint32_t d = 0; d < puzzle->dimension_count; d++) {
        int64_t wanted = waiting_size(search, d);
        for (uint32_t i = 0; wanted && i < puzzle->bin_count; i++) {
            double share = (double)MIN(puzzle->bins[i].capacity[d], wanted) / (double)wanted;
            search->levels[i].weight += largest_first ? -share : share;
        }
    }
    qsort(search->levels, puzzle->bin_count, sizeof(struct level), compare_levels);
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

static int64_t supply_within(const struct supply *supply, uint32_t opens)
{
    return supply->inhabited + MIN(supply->vacant, supply->greatest_vacant * opens);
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

/* Rule 4. The table forgets, which costs only time; it grows once a search proves long. */
static bool seen_before(struct search *search, const struct level *level, uint32_t opens,
                        int64_t cost)
{
    if (search->memo_writes++ == search->memo_size && search->memo_size < LARGEST_MEMO) {
        search->memo_size = search->memo_size ? search->memo_size * 16 : SMALLEST_MEMO;
        search->memo = ARENA_NEW(&search->arena, uint64_t, search->memo_size);
    }
    uint64_t state = (uint64_t)(level - search->levels) << 32 | MIN(opens, level->vacant_bins);
    state = random_next(&state) + (uint64_t)cost;
    for (uint32_t kind = 0; kind < search->puzzle->kind_count; kind++)
        state = random_next(&state) + search->waiting[kind];
    uint64_t hash = random_next(&state);
    uint64_t *cell = &search->memo[hash & (search->memo_size - 1)];
    bool seen = *cell == hash;
    *cell = hash;
    return seen;
}

/* Whether the bins from this one on could hold all that waits, by the sums alone. */
static bool could_hold(const struct search *search, const struct level *level, uint32_t opens,
                       int64_t cost)
{
    const struct puzzle *puzzle = search->puzzle;
    if (puzzle->spread_below &&
        cost + level->spread_floor[search->waiting_count] >= puzzle->spread_below)
        return false;
    for (uint32_t kind = 0; kind < puzzle->kind_count; kind++)
        if (search->waiting[kind] > supply_within(&level->room[kind], opens))
            return false;
    for (uint32_t d = 0; d < puzzle->dimension_count; d++)
        if (waiting_size(search, d) > supply_within(&level->capacity[d], opens))
            return false;
    return true;
}

/* Rules 1 and 3, for the kinds. */
static void list_options(const struct search *search, struct level *level)
{
    level->option_count = 0;
    for (uint32_t kind = 0; kind < search->puzzle->kind_count; kind++) {
        int64_t waiting = search->waiting[kind];
        if (waiting == 0 || level->bin->room[kind] == 0)
            continue;
        int64_t least = waiting - supply_within(&level[1].room[kind], level->opens);
        if (level->option_count == 0) {
            int64_t ours = waiting - supply_within(&level->next_class->room[kind], level->opens);
            least = MAX(least, howmany(ours, level->next_class - level));
        }
        level->options[level->option_count++] = (struct option){kind, (uint32_t)MAX(least, 0)};
    }
}

static void begin_level(struct search *search, struct level *level)
{
    const struct puzzle *puzzle = search->puzzle;
    size_t dimensions = puzzle->dimension_count;
    if (!level->options) {
        level->options = ARENA_NEW(&search->arena, struct option, puzzle->kind_count);
        level->free = ARENA_NEW(&search->arena, int64_t, dimensions);
        level->waste = ARENA_NEW(&search->arena, int64_t, dimensions);
        level->reach = ARENA_NEW(&search->arena, int64_t, (puzzle->kind_count + 1) * dimensions);
    }
    list_options(search, level);
    for (uint32_t d = 0; d < dimensions; d++) {
        level->free[d] = level->bin->capacity[d];
        level->waste[d] = level->free[d] + supply_within(&level[1].capacity[d], level->opens) -
                          waiting_size(search, d);
        int64_t reach = level->reach[level->option_count * dimensions + d] = 0;
        for (uint32_t i = level->option_count; i-- > 0;) {
            uint32_t kind = level->options[i].kind;
            reach += MIN(search->waiting[kind], level->bin->room[kind]) * size_of(puzzle, kind)[d];
            level->reach[i * dimensions + d] = reach;
        }
    }
}

/* How many more of a kind the bin takes, by the numbers. */
static inline uint32_t still_fit(const struct search *search, const struct level *level,
                                 uint32_t kind)
{
    const int64_t *size = size_of(search->puzzle, kind);
    uint32_t most = MIN(search->waiting[kind], level->bin->room[kind] - level->bin->taken[kind]);
    for (uint32_t d = 0; d < search->puzzle->dimension_count; d++) {
        if (size[d] > level->free[d])
            return 0;
        if (most > 1 && size[d] * most > level->free[d])
            most = (uint32_t)(level->free[d] / size[d]);
    }
    return most;
}

/* A negative count puts items back. */
static inline void take(struct search *search, struct level *level, uint32_t kind, int32_t count)
{
    const int64_t *size = size_of(search->puzzle, kind);
    for (uint32_t d = 0; d < search->puzzle->dimension_count; d++)
        level->free[d] -= size[d] * count;
    level->bin->taken[kind] += count;
    level->load += count;
    search->waiting[kind] -= count;
    search->waiting_count -= count;
}

static bool is_admitted(struct search *search, const struct level *level)
{
    const struct puzzle *puzzle = search->puzzle;
    if (!puzzle->admits)
        return true;
    enum placement_outcome outcome = puzzle->admits(puzzle, (uint32_t)(level->bin - puzzle->bins));
    search->in_doubt |= outcome == PLACEMENT_GAVE_UP;
    return outcome == PLACEMENT_FOUND;
}

/* Rule 2. */
static bool takes_another(struct search *search, struct level *level)
{
    for (uint32_t i = level->option_count; i-- > 0;) {
        uint32_t kind = level->options[i].kind;
        search->effort->spent++;
        if (!still_fit(search, level, kind))
            continue;
        take(search, level, kind, 1);
        bool admitted = is_admitted(search, level);
        take(search, level, kind, -1);
        if (admitted)
            return true;
    }
    return false;
}

static bool solve_from(struct search *search, struct level *level, uint32_t opens, int64_t cost);

static bool leave_level(struct search *search, struct level *level)
{
    bool spreading = search->puzzle->spread_below != 0;
    if (level->load == 0 || (!spreading && takes_another(search, level)) ||
        !is_admitted(search, level))
        return false;
    int64_t cost = spreading ? level->cost + spread_cost(level->bin->residents, level->load) : 0;
    return solve_from(search, level + 1, level->opens, cost);
}

/* Rule 1, for the dimensions: whether the options from `first` on can fill the bin far enough. */
static inline bool within_reach(const struct search *search, const struct level *level,
                                uint32_t first)
{
    size_t dimensions = search->puzzle->dimension_count;
    for (uint32_t d = 0; d < dimensions; d++)
        if (level->free[d] - level->reach[first * dimensions + d] > level->waste[d])
            return false;
    return true;
}

/* Tries every way to go on filling the bin with the options from `first` on. */
static bool fill(struct search *search, struct level *level, uint32_t first)
{
    if (effort_exhausted(search->effort) || search->depth == MAX_DEPTH) {
        search->in_doubt = true;
        return false;
    }
    for (uint32_t i = first; within_reach(search, level, i); i++) {
        if (i == level->option_count)
            return leave_level(search, level);
        struct option option = level->options[i];
        search->effort->spent += 1 + search->puzzle->dimension_count / 4;
        for (uint32_t count = still_fit(search, level, option.kind); count >= MAX(option.least, 1);
             count--) {
            take(search, level, option.kind, (int32_t)count);
            search->depth++;
            if (fill(search, level, i + 1))
                return true;
            search->depth--;
            take(search, level, option.kind, -(int32_t)count);
            search->effort->spent++;
            if (effort_exhausted(search->effort)) {
                search->in_doubt = true;
                return false;
            }
        }
        if (option.least > 0)
            break;
    }
    return false;
}

static bool solve_from(struct search *search, struct level *level, uint32_t opens, int64_t cost)
{
    const struct puzzle *puzzle = search->puzzle;
    if (search->waiting_count == 0)
        return !puzzle->spread_below || cost < puzzle->spread_below;
    for (; level->bin; level = level->next_class) {
        search->effort->spent += 4 + puzzle->kind_count * (2 + puzzle->dimension_count) / 3;
        if (!could_hold(search, level, opens, cost) || seen_before(search, level, opens, cost))
            return false;
        bool vacant = level->bin->residents == 0;
        if (vacant && opens == 0)
            return false;
        level->opens = opens - vacant;
        level->cost = cost;
        begin_level(search, level);
        if (fill(search, level, 0))
            return true;
        bool worth_skipping = level->option_count == 0 || puzzle->spread_below ||
                              (vacant && opens < level->vacant_bins);
        if (!worth_skipping || effort_exhausted(search->effort))
            break;
    }
    search->in_doubt |= effort_exhausted(search->effort);
    return false;
}

enum placement_outcome puzzle_solve(struct puzzle *puzzle, struct effort *effort)
{
    if (effort_exhausted(effort))
        return PLACEMENT_GAVE_UP;
    struct search search = {.puzzle = puzzle, .effort = effort};
    search.levels = ARENA_NEW(&search.arena, struct level, puzzle->bin_count + 1);
    search.waiting = ARENA_NEW(&search.arena, uint32_t, puzzle->kind_count);
    for (uint32_t kind = 0; kind < puzzle->kind_count; kind++) {
        search.waiting[kind] = puzzle->counts[kind];
        search.waiting_count += puzzle->counts[kind];
    }
    effort->spent += puzzle->bin_count * (30 + puzzle->kind_count + puzzle->dimension_count);
    /* Small bins have few fillings, so they go first, unless only a few bins may be chosen. */
    order_levels(&search, puzzle->open_limit < puzzle->bin_count);
    sum_supplies(&search);

    enum placement_outcome outcome = PLACEMENT_GAVE_UP;
    if (!puzzle->spread_below || find_spread_floors(&search)) {
        if (solve_from(&search, search.levels, puzzle->open_limit, 0))
            outcome = PLACEMENT_FOUND;
        else if (!search.in_doubt)
            outcome = PLACEMENT_NONE;
    }
    arena_clear(&search.arena);
    return outcome;
}
