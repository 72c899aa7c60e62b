/* STRICT_PACK and PACK: the best host that takes everything, or else as few hosts as can be. */
#include "coordinator/placement/problem.h"

#include <sys/param.h>

enum {
    IMPROVEMENT_PARTS = 4, /* a placement in hand gets a quarter of the search to become better */
};

static enum placement_outcome fit_home(struct problem *problem, struct bin *home)
{
    if (problem->homes.count > 1 || !home_is_usable(problem, home))
        return PLACEMENT_NONE;
    EACH (shape, problem->shapes)
        if (!selectors_match(shape->selectors, &home->entry->host->labels))
            return PLACEMENT_NONE;
    return load_fits(&problem->load, &home->start, &problem->search);
}

enum placement_outcome place_strict_pack(struct problem *problem, struct layout *layout)
{
    struct bin *bin = problem->homes.count ? problem->homes.items[0] : NULL;
    problem->visit++;
    enum placement_outcome outcome =
        bin ? fit_home(problem, bin)
            : find_one_host(problem, &problem->whole, &problem->load, &bin);
    if (outcome != PLACEMENT_FOUND)
        return outcome;
    *layout =
        (struct layout){ARENA_NEW(&problem->scratch, struct portion, problem->whole.count), 0};
    EACH (portion, problem->whole)
        layout->items[layout->count++] = (struct portion){bin, portion->shape, portion->count};
    return outcome;
}

/* How much of the group a host could take. */
static double share_held(struct problem *problem, const struct bin *bin)
{
    if (problem->shapes.count == 1)
        return bin_room(problem, bin, problem->shapes.items);
    double share = 0;
    EACH (account, bin->start) {
        const struct need *need = load_need(&problem->load, account->name);
        int64_t usable = account_usable(account).sum;
        if (need)
            share += (double)MIN(usable, need->total) / (double)need->total;
    }
    return share;
}

static int compare_roomiest(const void *first, const void *second)
{
    const struct bin *a = *(struct bin *const *)first;
    const struct bin *b = *(struct bin *const *)second;
    if ((a->survivors > 0) != (b->survivors > 0))
        return COMPARE(b->survivors, a->survivors);
    if (a->score != b->score && !a->survivors)
        return COMPARE(b->score, a->score);
    return bins_compare_preference(first, second);
}

/* The shortlist starts with the bins in use, so that they are tried before another is opened. */
struct first_fit {
    uint32_t in_use;
    uint32_t latest; /* where the last bundle went */
};

static void note_use(struct problem *problem, struct first_fit *fit, uint32_t position)
{
    struct bin **bins = problem->shortlist.items;
    fit->latest = MIN(position, fit->in_use);
    if (position < fit->in_use)
        return;
    struct bin *bin = bins[position];
    memmove(&bins[fit->in_use + 1], &bins[fit->in_use], (position - fit->in_use) * sizeof(*bins));
    bins[fit->in_use++] = bin;
}

static bool fit_shape(struct problem *problem, struct first_fit *fit, const struct shape *shape,
                      struct layout *layout)
{
    struct bin_list bins = shortlist_for(problem, shape);
    bool on_shortlist = bins.items == problem->shortlist.items;
    uint32_t window = shortlist_window(problem);
    uint32_t start = on_shortlist && fit->latest > window ? fit->latest - window : 0;
    uint32_t left = shape->members.count;
    for (uint32_t i = 0; left > 0 && i < bins.count; i++) {
        uint32_t position = (start + i) % bins.count;
        uint32_t room = bin_room(problem, bins.items[position], shape);
        if (room == 0)
            continue;
        layout_take(problem, layout,
                    (struct portion){bins.items[position], shape, MIN(room, left)});
        left -= MIN(room, left);
        if (on_shortlist)
            note_use(problem, fit, position);
    }
    return left == 0;
}

/* The hardest shapes first, into the roomiest hosts. For one shape, nothing does better. */
static bool fit_first(struct problem *problem, struct layout *layout)
{
    struct first_fit fit = {0};
    *layout = layout_begin(problem);
    EACH (bin, problem->shortlist) {
        (*bin)->score = share_held(problem, *bin);
        fit.in_use += (*bin)->survivors > 0;
    }
    SORT(problem->shortlist, compare_roomiest);
    EACH (shape, problem->shapes)
        if (!fit_shape(problem, &fit, shape, layout) ||
            (problem->shapes.count > 1 && effort_exhausted(&problem->scan)))
            return false;
    return true;
}

enum placement_outcome pack_shortlist(struct problem *problem, struct layout *layout)
{
    if (fit_first(problem, layout))
        return PLACEMENT_FOUND;
    if (problem->shapes.count == 1)
        return PLACEMENT_NONE;
    const struct need *gpus = load_need(&problem->load, RESOURCE_GPU);
    uint64_t limit = problem_ration(problem, 3);
    bool found = gpus && gpus->fractions.count > 1 && arrange_by_gpu(problem, layout);
    problem->search.limit = limit;
    return found ? PLACEMENT_FOUND : arrange(problem, UINT32_MAX, 0, layout);
}

/* The hosts that a layout adds to the group's. They are marked with a new visit. */
struct opened {
    uint32_t hosts;
    bool any_gpus;
};

static struct opened count_opened(struct problem *problem, const struct layout *layout)
{
    struct opened opened = {0};
    problem->visit++;
    EACH (portion, *layout) {
        struct bin *bin = portion->bin;
        if (bin->survivors || bin->visit == problem->visit)
            continue;
        bin->visit = problem->visit;
        opened.hosts++;
        opened.any_gpus |= bin->standing->has_gpus;
    }
    return opened;
}

/* The largest hosts usually do, which spares looking at all that might. */
static bool pack_within(struct problem *problem, uint32_t opens, struct layout *layout)
{
    uint64_t limit = problem_ration(problem, IMPROVEMENT_PARTS);
    shortlist_begin(problem);
    shortlist_add_largest(problem, opens);
    enum placement_outcome outcome = arrange(problem, opens, 0, layout);
    problem->search.limit = limit;
    if (outcome == PLACEMENT_FOUND)
        return true;
    shortlist_add_large(problem, opens);
    return arrange(problem, opens, 0, layout) == PLACEMENT_FOUND;
}

static void use_fewer_hosts(struct problem *problem, struct layout *layout)
{
    uint32_t fewest = problem->homes.count ? 0 : 2;
    uint32_t hosts = count_opened(problem, layout).hosts;
    uint64_t limit = problem_ration(problem, IMPROVEMENT_PARTS);
    /* First fit is usually right, which one try shows. If it is not, it may be far off. */
    for (uint32_t aim = hosts - 1; hosts > fewest; aim = (fewest + hosts - 1) / 2) {
        uint64_t whole = problem_ration(problem, aim == hosts - 1 ? 1 : 2);
        if (pack_within(problem, aim, layout))
            hosts = count_opened(problem, layout).hosts;
        else
            fewest = aim + 1;
        problem->search.limit = whole;
    }
    problem->search.limit = limit;
}

static enum placement_outcome pack_several(struct problem *problem, struct layout *layout)
{
    shortlist_begin(problem);
    if (!shortlist_add_roomiest(problem))
        return PLACEMENT_NONE;
    if (problem->shapes.count == 1)
        return pack_shortlist(problem, layout);
    shortlist_add_fullest(problem);
    enum placement_outcome outcome = pack_shortlist(problem, layout);
    /* Shapes that complement each other fit when each is dealt out over all hosts. */
    if (outcome == PLACEMENT_GAVE_UP && spread_shortlist(problem, layout))
        outcome = PLACEMENT_FOUND;
    if (outcome == PLACEMENT_FOUND && problem_wants_best(problem))
        use_fewer_hosts(problem, layout);
    return outcome;
}

/* GPU hosts are often the roomiest, but others may do in the same number. */
static void try_without_gpus(struct problem *problem, struct layout *layout)
{
    struct opened opened = count_opened(problem, layout);
    if (!opened.any_gpus || load_need(&problem->load, RESOURCE_GPU))
        return;
    struct layout other;
    uint64_t limit = problem_ration(problem, IMPROVEMENT_PARTS);
    problem->without_gpus = true;
    if (pack_several(problem, &other) == PLACEMENT_FOUND &&
        count_opened(problem, &other).hosts <= opened.hosts)
        *layout = other;
    problem->without_gpus = false;
    problem->search.limit = limit;
}

/* Frameworks expect as many ranks on each node, so equal bundles get that if it costs no host. */
static bool share_equally(struct problem *problem, struct layout *layout)
{
    const struct shape *shape = problem->shapes.items;
    struct opened opened = count_opened(problem, layout);
    if (problem->shapes.count > 1 || problem->homes.count || opened.hosts < 2 ||
        shape->members.count % opened.hosts)
        return false;
    uint32_t each = shape->members.count / opened.hosts;
    bool is_equal = true;
    EACH (portion, *layout)
        is_equal &= portion->count == each;
    if (is_equal)
        return false;
    shortlist_begin(problem);
    problem->without_gpus = !opened.any_gpus;
    bool found = shortlist_add_with_room(problem, shape, each, opened.hosts);
    problem->without_gpus = false;
    if (!found)
        return false;
    SORT(problem->shortlist, bins_compare_preference);
    for (uint32_t i = 0; i < opened.hosts; i++)
        layout->items[i] = (struct portion){problem->shortlist.items[i], shape, each};
    return true;
}

enum placement_outcome place_pack(struct problem *problem, struct layout *layout)
{
    if (problem->homes.count == 0) {
        uint64_t limit = problem_ration(problem, 2);
        enum placement_outcome outcome = place_strict_pack(problem, layout);
        problem->search.limit = limit;
        if (outcome == PLACEMENT_FOUND || problem->request->wanted.count == 1)
            return outcome;
    }
    enum placement_outcome outcome = pack_several(problem, layout);
    if (outcome == PLACEMENT_FOUND && problem_wants_best(problem)) {
        try_without_gpus(problem, layout);
        bool is_shared = share_equally(problem, layout);
        /* The hosts that were opened last hold the remainders, which a fuller one may take too. */
        if (problem->shapes.count > 1 || problem_heeds_mix(problem))
            refit_hosts(problem, layout, REFITTED_BINS);
        else if (!is_shared)
            refit_hosts(problem, layout, 1);
    }
    return outcome;
}
