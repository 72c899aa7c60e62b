/* SPREAD: a host for each bundle if there are enough, or else as many and as evenly as can be. */
#include "coordinator/placement/problem.h"

#include <sys/param.h>

enum {
    IMPROVEMENT_PARTS = 8,
};

/* A bin that has room for the shape at hand. */
struct opening {
    struct bin *bin;
    uint32_t position;
    uint32_t room;
};
DECLARE_LIST(opening);

/* How many bundles bring the opening's bin up to `level`, as far as its room goes. */
static uint32_t up_to(const struct opening *opening, uint32_t level)
{
    uint32_t held = opening->bin->survivors + opening->bin->load;
    return level > held ? MIN(level - held, opening->room) : 0;
}

static uint64_t all_up_to(const struct opening_list *openings, uint32_t level)
{
    uint64_t sum = 0;
    EACH (opening, *openings)
        sum += up_to(opening, level);
    return sum;
}

/* The lowest level at which the openings hold `count` bundles, which they have room for. */
static uint32_t find_level(const struct opening_list *openings, uint32_t count)
{
    uint32_t low = 1;
    uint32_t high = 1;
    while (all_up_to(openings, high) < count) {
        low = high + 1;
        high *= 2;
    }
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (all_up_to(openings, middle) < count)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* All bins with room for the shape or, with very many shapes, the next few from `start`. */
static bool find_openings(struct problem *problem, const struct shape *shape, uint32_t start,
                          struct opening_list *openings)
{
    struct bin_list bins = shortlist_for(problem, shape);
    uint32_t enough = MAX(shortlist_window(problem), shape->members.count);
    if (bins.count <= enough)
        start = 0;
    uint64_t all_room = 0;
    openings->count = 0;
    for (uint32_t i = 0; i < bins.count && openings->count < enough; i++) {
        uint32_t position = (start + i) % bins.count;
        uint32_t room = bin_room(problem, bins.items[position], shape);
        if (room)
            openings->items[openings->count++] =
                (struct opening){bins.items[position], position, room};
        all_room += room;
    }
    return all_room >= shape->members.count;
}

bool spread_shortlist(struct problem *problem, struct layout *layout)
{
    SORT(problem->shortlist, bins_compare_preference);
    *layout = layout_begin(problem);
    struct opening_list openings = {
        ARENA_NEW(&problem->scratch, struct opening, problem->shortlist.count), 0};
    uint32_t start = 0;
    EACH (shape, problem->shapes) {
        if ((shape > problem->shapes.items && effort_exhausted(&problem->scan)) ||
            !find_openings(problem, shape, start, &openings))
            return false;
        uint32_t level = find_level(&openings, shape->members.count);
        uint64_t on_top = shape->members.count - all_up_to(&openings, level - 1);
        EACH (opening, openings) {
            uint32_t count = up_to(opening, level - 1);
            if (on_top > 0 && up_to(opening, level) > count) {
                on_top--;
                count++;
                start = opening->position + 1;
            }
            layout_take(problem, layout, (struct portion){opening->bin, shape, count});
        }
    }
    return true;
}

static int64_t cost_of(struct problem *problem, const struct layout *layout)
{
    EACH (bin, problem->shortlist)
        bin_reset(*bin);
    EACH (portion, *layout)
        portion->bin->load += portion->count;
    int64_t cost = 0;
    EACH (bin, problem->shortlist)
        cost += spread_cost((*bin)->survivors, (*bin)->load);
    return cost;
}

static void spread_further(struct problem *problem, struct layout *layout)
{
    uint64_t limit = problem_ration(problem, IMPROVEMENT_PARTS);
    while (arrange(problem, UINT32_MAX, cost_of(problem, layout), layout) == PLACEMENT_FOUND)
        continue;
    problem->search.limit = limit;
}

enum placement_outcome place_spread(struct problem *problem, struct layout *layout)
{
    if (!problem_wants_best(problem))
        return place_pack(problem, layout);
    shortlist_begin(problem);
    shortlist_add_fullest(problem);
    if (problem->shapes.count == 1)
        return spread_shortlist(problem, layout) ? PLACEMENT_FOUND : PLACEMENT_NONE;

    uint64_t limit = problem_ration(problem, IMPROVEMENT_PARTS);
    enum placement_outcome outcome = match_shortlist(problem, layout);
    problem->search.limit = limit;
    if (outcome == PLACEMENT_FOUND)
        return outcome;
    outcome = spread_shortlist(problem, layout) ? PLACEMENT_FOUND : pack_shortlist(problem, layout);
    if (outcome == PLACEMENT_FOUND)
        spread_further(problem, layout);
    return outcome;
}
