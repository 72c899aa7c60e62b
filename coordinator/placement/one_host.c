/*
 * The host for some bundles that go together. The fullest that takes them is the first choice, and
 * a few more are drawn from further on in the order, so that their number does not grow with the
 * cluster. worth.c decides among them.
 */
#include "coordinator/placement/problem.h"

#include <sys/param.h>

enum {
    MOST_CHOICES = 8,
    CHOICES_WITH_EQUAL_GPUS = 2, /* since the fullest hosts of a large cluster are much alike */
    MOST_FURTHER_LOOKS = 512,    /* for the choices after the first */
    /* Gangs need idle hosts. One is a further choice only if this many, as large, would be left
     * for each choice before it. */
    SPARE_IDLE_HOSTS = 32,
};

struct choice {
    struct bin *bin;
    uint32_t spares; /* if it is idle: the hosts after it, which are idle and no smaller */
};
DECLARE_LIST(choice);

struct one_host_walk {
    struct walk walk;
    struct problem *problem;
    const struct layout *contents;
    const struct load *load;
    struct choice_list choices;
    bool in_doubt;

    /* Of the pool at hand: */
    struct pool *pool;
    uint32_t found;
    uint32_t with_equal_gpus;
    struct standing skipped;
};

static int64_t free_gpus(const struct bin *bin)
{
    return bin->standing->offer.sum.slots[FOOTPRINT_GPU];
}

static bool may_be_choice(const struct choice *choice, uint32_t earlier)
{
    return earlier < MOST_CHOICES &&
           (!choice->bin->standing->idle || choice->spares >= earlier * SPARE_IDLE_HOSTS);
}

/* Passes over the hosts that equal this one up to that slot. */
static void skip_equals(struct one_host_walk *query, const struct bin *bin, int slot)
{
    query->skipped = *bin->standing;
    query->skipped.offer.sum.slots[slot + 1] = INT64_MAX;
    query->walk.after = &query->skipped;
}

/* False if the pool has no further choice to give. */
static bool add_choice(struct one_host_walk *query, struct bin *bin)
{
    struct problem *problem = query->problem;
    struct choice choice = {bin, 0};
    /* No host costs less than one without free GPUs. */
    bool looks_on = problem_heeds_mix(problem) && free_gpus(bin) > 0;
    if (looks_on && bin->standing->idle)
        choice.spares = pool_count_after(query->pool, problem->view, bin->standing);
    if (!may_be_choice(&choice, query->found))
        return false;

    if (query->found == 0)
        query->walk.most_looks = query->walk.looked_at + MOST_FURTHER_LOOKS;
    if (query->found == 0 ||
        free_gpus(query->choices.items[query->choices.count - 1].bin) != free_gpus(bin))
        query->with_equal_gpus = 0;
    query->choices.items[query->choices.count++] = choice;
    if (bin->standing->idle)
        skip_equals(query, bin, FOOTPRINT_CPU);
    else if (++query->with_equal_gpus == CHOICES_WITH_EQUAL_GPUS)
        skip_equals(query, bin, FOOTPRINT_GPU);
    return ++query->found < MOST_CHOICES && looks_on;
}

static bool visit_one_host(struct walk *walk, struct host_entry *entry)
{
    struct one_host_walk *query = CONTAINER_OF(walk, struct one_host_walk, walk);
    struct problem *problem = query->problem;
    bool in_use = entry->bin && entry->bin->visit == problem->visit;
    struct bin *bin = in_use ? NULL : candidate_bin(problem, entry);
    if (!bin)
        return true;
    problem->scan.spent += query->contents->count;
    if (query->contents->count > 1 && effort_exhausted(&problem->scan)) {
        query->in_doubt = true;
        return false;
    }
    /* Shapes with selectors come first. */
    EACH (portion, *query->contents) {
        if (portion->shape->selectors->count == 0)
            break;
        if (!problem_matches(problem, portion->shape->selectors, entry->host))
            return true;
    }
    enum placement_outcome outcome = load_fits(query->load, &bin->start, &problem->search);
    query->in_doubt |= outcome == PLACEMENT_GAVE_UP;
    return outcome != PLACEMENT_FOUND || add_choice(query, bin);
}

static int compare_choices(const void *a, const void *b)
{
    return standing_compare(((const struct choice *)a)->bin->standing,
                            ((const struct choice *)b)->bin->standing);
}

static struct bin *decide(struct one_host_walk *query)
{
    struct bin *items[MOST_CHOICES];
    struct bin_list bins = {.items = items};
    EACH (choice, query->choices)
        if (bins.count == 0 ||
            (problem_heeds_mix(query->problem) && may_be_choice(choice, bins.count)))
            items[bins.count++] = choice->bin;
    return cheapest_bin(query->problem, &bins, query->contents, query->load);
}

/* In the order of preference. */
static struct one_host_walk find_choices(struct problem *problem, const struct layout *contents,
                                         const struct load *load)
{
    struct pool_list pools = pools_for(problem, contents->items[0].shape);
    struct one_host_walk query = {
        .problem = problem,
        .contents = contents,
        .load = load,
        .choices.items = ARENA_NEW(&problem->scratch, struct choice,
                                   MIN(pools.hosts, pools.count * MOST_CHOICES)),
    };
    struct offer least = load_offer(load);
    EACH (pool, pools) {
        query.walk = (struct walk){.least = least, .visit = visit_one_host};
        query.pool = *pool;
        query.found = 0;
        walk_pool(problem, *pool, &query.walk);
    }
    if (pools.count > 1)
        SORT(query.choices, compare_choices);
    return query;
}

enum placement_outcome find_one_host(struct problem *problem, const struct layout *contents,
                                     const struct load *load, struct bin **found)
{
    struct one_host_walk query = find_choices(problem, contents, load);
    if (query.choices.count == 0)
        return query.in_doubt ? PLACEMENT_GAVE_UP : PLACEMENT_NONE;
    *found = decide(&query);
    return PLACEMENT_FOUND;
}

static void refit(struct problem *problem, struct layout *layout, struct bin *bin)
{
    struct layout contents = {ARENA_NEW(&problem->scratch, struct portion, problem->shapes.count),
                              0};
    EACH (portion, *layout)
        if (portion->bin == bin)
            contents.items[contents.count++] = *portion;
    struct load load = load_of(&contents, &problem->scratch);
    bin->visit = 0;
    struct one_host_walk query = find_choices(problem, &contents, &load);
    /* A search that gave up may have missed the host itself, and found only emptier ones. */
    bool is_sound =
        query.choices.count && bins_compare_preference(&query.choices.items->bin, &bin) <= 0;
    struct bin *best = is_sound ? decide(&query) : bin;
    best->visit = problem->visit;
    EACH (portion, *layout)
        if (portion->bin == bin)
            portion->bin = best;
}

void refit_hosts(struct problem *problem, struct layout *layout, uint32_t count)
{
    struct bin_list opened = {0};
    problem->visit++;
    EACH (portion, *layout) {
        if (!portion->bin->survivors && portion->bin->visit != problem->visit)
            bins_append(problem, &opened, portion->bin);
        portion->bin->visit = problem->visit;
    }
    count = MIN(opened.count, count);
    if (count == 0)
        return;
    /* The fullest move first, so that the hosts they leave are there for the others. */
    struct bin_list last = {.items = &opened.items[opened.count - count], .count = count};
    SORT(last, bins_compare_preference);
    EACH (bin, last)
        refit(problem, layout, *bin);
}
