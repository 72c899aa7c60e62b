/*
 * Fills one bin after another, with as many of the first kinds as it can, and backs up. It tries
 * fillings in falling lexical order, and each rule below spares the lexically greatest answer:
 *
 * 1. A bin must take what the bins after it cannot hold, in each dimension and of each kind.
 * 2. Unless spreading, a bin is not left while a waiting item would still fit into it.
 * 3. Of equal bins, the first takes the most of the first waiting kind.
 * 4. A state that has been seen, by whatever path, has failed.
 */
#include "coordinator/placement/levels.h"

#include "common/random.h"

#include <math.h>

enum {
    MAX_DEPTH = 6000,
    SMALLEST_MEMO = 1 << 8,
    LARGEST_MEMO = 1 << 16,
    THRIFTY_PARTS = 2,
    PROBES = 16,
    PROBE_TICKS = 50000,
    PROBE_TICKS_PER_CELL = 20,
};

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
    for (uint32_t i = 0; i < search->puzzle->kind_count; i++) {
        uint32_t kind = search->kinds[i];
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

static int64_t allowed_waste(const struct search *search, const struct level *level,
                             uint32_t dimension)
{
    int64_t here = level->bin->capacity[dimension];
    int64_t all = here + supply_within(&level[1].capacity[dimension], level->opens);
    int64_t slack = all - waiting_size(search, dimension);
    if (!search->thrifty || all == 0)
        return slack;
    return MIN(slack, (int64_t)ceil(THRIFTY_PARTS * (double)slack * (double)here / (double)all));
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
        level->waste[d] = allowed_waste(search, level, d);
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

static enum placement_outcome solve_variant(const struct puzzle *puzzle, struct effort *effort,
                                            uint32_t variant)
{
    if (effort_exhausted(effort))
        return PLACEMENT_GAVE_UP;
    bool thrifty = variant % 2 == 1;
    struct search search = {
        .puzzle = puzzle, .effort = effort, .thrifty = thrifty, .in_doubt = thrifty};
    enum placement_outcome outcome = PLACEMENT_GAVE_UP;
    if (levels_prepare(&search, variant)) {
        if (solve_from(&search, search.levels, puzzle->open_limit, 0))
            outcome = PLACEMENT_FOUND;
        else if (!search.in_doubt)
            outcome = PLACEMENT_NONE;
    }
    arena_clear(&search.arena);
    return outcome;
}

/*
 * An early mistake can cost a search all its time where another order succeeds at once, so short
 * probes in several orders come before the long search.
 */
enum placement_outcome puzzle_solve(struct puzzle *puzzle, struct effort *effort)
{
    uint64_t limit = effort->limit;
    uint64_t probe_ticks =
        PROBE_TICKS + (uint64_t)puzzle->bin_count * (puzzle->kind_count + 4) * PROBE_TICKS_PER_CELL;
    for (uint32_t variant = 0; !puzzle->spread_below && variant < PROBES; variant++) {
        effort->limit = MIN(limit, effort->spent + probe_ticks);
        enum placement_outcome outcome = solve_variant(puzzle, effort, variant);
        effort->limit = limit;
        if (outcome != PLACEMENT_GAVE_UP)
            return outcome;
    }
    return solve_variant(puzzle, effort, 0);
}
