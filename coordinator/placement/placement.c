/* The way in: chooses the domain for `same`, and hands the request to its strategy. */
#include "coordinator/placement/problem.h"

enum {
    TICKS_PER_STEP = 10,
    STEPS_PER_BUNDLE = 2,
    STEPS_PER_SHAPE = 10,
    UNSORTED_TRIES = 4,
};

static enum placement_outcome place_in_domain(struct problem *problem, struct layout *layout)
{
    if (!domain_could_hold(problem))
        return PLACEMENT_NONE;
    enum strategy strategy = problem->request->strategy;
    if (strategy == STRATEGY_STRICT_PACK)
        return place_strict_pack(problem, layout);
    if (strategy == STRATEGY_PACK)
        return place_pack(problem, layout);
    enum placement_outcome outcome = strategy == STRATEGY_SPREAD
                                         ? place_spread(problem, layout)
                                         : place_strict_spread(problem, layout);
    if (outcome == PLACEMENT_FOUND && problem_heeds_mix(problem))
        refit_hosts(problem, layout, REFITTED_BINS);
    return outcome;
}

struct domain {
    struct pool *pool;
    bool wastes_gpus;
    struct footprint free; /* of what the group asks for */
};

static int compare_tightness(const void *first, const void *second)
{
    const struct domain *a = first;
    const struct domain *b = second;
    if (a->wastes_gpus != b->wastes_gpus)
        return COMPARE(a->wastes_gpus, b->wastes_gpus);
    for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++)
        if (a->free.slots[slot] != b->free.slots[slot])
            return COMPARE(a->free.slots[slot], b->free.slots[slot]);
    return strcmp(a->pool->value, b->pool->value);
}

DECLARE_LIST(domain);

/* The domains whose free amounts add up to the group's. */
static struct domain_list list_domains(struct problem *problem)
{
    struct pool *pools = fleet_pools(problem->fleet, problem->request->same);
    struct footprint wanted = load_offer(&problem->load).sum;
    struct domain_list domains = {ARENA_NEW(&problem->scratch, struct domain, HASH_COUNT(pools)),
                                  0};
    for (struct pool *pool = pools; pool; pool = pool->hh.next) {
        const struct pool_view *figures = pool_view(pool, problem->view);
        problem->scan.spent++;
        if (!footprint_fits(&wanted, &figures->sum))
            continue;
        struct domain *domain = &domains.items[domains.count++];
        domain->pool = pool;
        domain->wastes_gpus = figures->gpu_hosts > 0 && wanted.slots[FOOTPRINT_GPU] == 0;
        for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++)
            domain->free.slots[slot] = wanted.slots[slot] ? figures->sum.slots[slot] : 0;
    }
    return domains;
}

/* Brings the tightest from `position` on to that position. One of the first few usually fits. */
static void order_domains(struct domain_list *domains, uint32_t position)
{
    struct domain_list rest = {&domains->items[position], domains->count - position};
    if (position == UNSORTED_TRIES)
        SORT(rest, compare_tightness);
    if (position >= UNSORTED_TRIES)
        return;
    struct domain *tightest = rest.items;
    EACH (domain, rest)
        if (compare_tightness(domain, tightest) < 0)
            tightest = domain;
    struct domain first = *tightest;
    *tightest = *rest.items;
    *rest.items = first;
}

static enum placement_outcome place_in_tightest(struct problem *problem, struct layout *layout)
{
    struct domain_list domains = list_domains(problem);
    enum placement_outcome verdict = PLACEMENT_NONE;
    for (uint32_t i = 0; i < domains.count; i++) {
        if (problem->shapes.count > 1 && effort_exhausted(&problem->scan))
            return PLACEMENT_GAVE_UP;
        /* One hard domain must not use up the search that the next could succeed with. */
        uint64_t limit = problem_ration(problem, i + 1 < domains.count ? 2 : 1);
        order_domains(&domains, i);
        problem->domain = domains.items[i].pool;
        enum placement_outcome outcome = place_in_domain(problem, layout);
        problem->search.limit = limit;
        if (outcome == PLACEMENT_FOUND)
            return outcome;
        if (outcome == PLACEMENT_GAVE_UP)
            verdict = outcome;
    }
    return verdict;
}

static enum placement_outcome place(struct problem *problem, struct layout *layout)
{
    const char *same = problem->request->same;
    if (*same && problem->homes.count == 0)
        return place_in_tightest(problem, layout);
    if (*same) {
        const char *value = request_domain(problem->request);
        if (!value)
            return PLACEMENT_NONE;
        problem->domain = fleet_pool(problem->fleet, same, value);
    }
    return place_in_domain(problem, layout);
}

static struct placement solve(struct fleet *fleet, const struct placement_request *request,
                              enum view view, struct arena *arena)
{
    struct problem problem;
    struct layout layout;
    problem_init(&problem, fleet, request, view);
    struct placement placement = {.outcome = place(&problem, &layout)};
    if (placement.outcome == PLACEMENT_FOUND && problem_wants_best(&problem)) {
        placement.spots = seat_layout(&problem, &layout, arena);
        placement.steps = (uint64_t)STEPS_PER_BUNDLE * request->wanted.count;
    }
    placement.steps += (problem.scan.spent + problem.search.spent) / TICKS_PER_STEP +
                       (uint64_t)STEPS_PER_SHAPE * problem.shapes.count;
    problem_clear(&problem);
    return placement;
}

struct placement placement_find(struct fleet *fleet, const struct placement_request *request,
                                struct arena *arena)
{
    return solve(fleet, request, VIEW_NOW, arena);
}

struct placement placement_feasible(struct fleet *fleet, const struct placement_request *request,
                                    struct arena *arena)
{
    return solve(fleet, request, VIEW_EMPTY, arena);
}

bool placement_could_use(const struct placement_request *request, const struct host *host)
{
    if (!request_admits(request, host))
        return false;
    const struct wanted_bundle *previous = NULL;
    EACH (bundle, request->wanted) {
        bool repeats = previous && previous->resources == bundle->resources &&
                       previous->selectors == bundle->selectors;
        if (!repeats && selectors_match(bundle->selectors, &host->labels) &&
            ledger_room_when_empty(&host->ledger, bundle->resources) > 0)
            return true;
        previous = bundle;
    }
    return false;
}
