/* Asks the index for the few hosts that matter to a request, so that the rest are never seen. */
#include "coordinator/placement/problem.h"

#include <sys/param.h>

enum {
    MANY_SHAPES = 32, /* past this, one walk over all hosts is cheaper than one for each shape */
    FEW_HOSTS = 16,
    FIRST_FIT_LOOKS = 1 << 18,
    VISIT_TICKS = 4,
};

struct pool_list pools_for(struct problem *problem, const struct shape *shape)
{
    struct pool_list pools = {&problem->domain, 1, problem->domain->members.count};
    fleet_narrow(problem->fleet, problem->request->selectors, &pools, &problem->scratch);
    if (shape)
        fleet_narrow(problem->fleet, shape->selectors, &pools, &problem->scratch);
    return pools;
}

static bool serves_group(struct problem *problem, const struct host *host)
{
    const struct pool *domain = problem->domain;
    if (domain->key) {
        const char *value = labels_get(&host->labels, domain->key->name);
        if (!value || strcmp(value, domain->value) != 0)
            return false;
    }
    return request_suits_account(problem->request, host) &&
           problem_matches(problem, problem->request->selectors, host);
}

bool home_is_usable(struct problem *problem, const struct bin *home)
{
    return home->standing->listed && serves_group(problem, home->entry->host);
}

struct bin *candidate_bin(struct problem *problem, struct host_entry *entry)
{
    problem->scan.spent += VISIT_TICKS;
    if ((entry->bin && entry->bin->survivors) || !serves_group(problem, entry->host))
        return NULL;
    struct bin *bin = problem_bin(problem, entry);
    bin_reset(bin);
    return bin;
}

void walk_pool(struct problem *problem, struct pool *pool, struct walk *walk)
{
    walk->without_gpus = problem->without_gpus;
    walk->looked_at = 0;
    pool_walk(pool, problem->view, walk);
    problem->scan.spent += walk->looked_at;
}

static struct offer greatest_offer(const struct problem *problem, const struct pool_list *pools)
{
    struct offer most = {0};
    EACH (pool, *pools)
        pool_cover(*pool, problem->view, &most);
    return most;
}

bool domain_could_hold(struct problem *problem)
{
    struct pool_list pools = pools_for(problem, NULL);
    struct footprint wanted = load_offer(&problem->load).sum;
    struct footprint sum = {0};
    EACH (pool, pools) {
        const struct pool_view *figures = pool_view(*pool, problem->view);
        for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++)
            sum.slots[slot] += figures->sum.slots[slot];
    }
    problem->scan.spent += VISIT_TICKS * pools.count;
    return footprint_fits(&wanted, &sum);
}

static void enlist(struct problem *problem, struct bin *bin)
{
    if (bin->listing == problem->listing)
        return;
    bin->listing = problem->listing;
    bins_append(problem, &problem->shortlist, bin);
}

void shortlist_begin(struct problem *problem)
{
    problem->listing++;
    problem->shortlist.count = 0;
    EACH (home, problem->homes) {
        bin_reset(*home);
        if (home_is_usable(problem, *home))
            enlist(problem, *home);
    }
}

/* A walk over the hosts with room for `least_room` of a shape, until it has seen `enough`. */
struct room_walk {
    struct walk walk;
    struct problem *problem;
    const struct shape *shape; /* NULL: every host has room for one */
    uint32_t least_room;
    uint64_t enough;
    bool counts_hosts; /* rather than their room */
    bool enlists;
    uint64_t seen;
};

static bool visit_room(struct walk *walk, struct host_entry *entry)
{
    struct room_walk *query = CONTAINER_OF(walk, struct room_walk, walk);
    struct bin *bin = candidate_bin(query->problem, entry);
    if (!bin)
        return true;
    uint32_t room = query->shape ? bin_room(query->problem, bin, query->shape) : 1;
    if (room < query->least_room)
        return true;
    if (query->enlists)
        enlist(query->problem, bin);
    query->seen += query->counts_hosts ? 1 : room;
    return query->seen < query->enough;
}

static struct offer offer_for(const struct shape *shape, uint32_t copies)
{
    struct offer offer = {.sum = footprint_of_resources(shape->resources)};
    int64_t gpus = offer.sum.slots[FOOTPRINT_GPU];
    offer.gpu_piece = gpus < AMOUNT_ONE ? gpus : gpus * copies;
    for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++)
        offer.sum.slots[slot] *= copies;
    return offer;
}

/* Each pool is walked as if it were alone, since any of them may hold the best hosts. */
static bool walk_rooms(struct room_walk query, const struct pool_list *pools)
{
    query.walk.visit = visit_room;
    if (query.shape)
        query.walk.least = offer_for(query.shape, query.least_room);
    uint64_t seen = 0;
    EACH (pool, *pools) {
        query.seen = 0;
        walk_pool(query.problem, *pool, &query.walk);
        seen += query.seen;
    }
    return seen >= query.enough;
}

/* Adds all hosts that have `least` free and might take some bundle. */
static void add_all(struct problem *problem, struct footprint least)
{
    struct footprint smallest = footprint_of_resources(problem->shapes.items[0].resources);
    EACH (shape, problem->shapes) {
        struct footprint footprint = footprint_of_resources(shape->resources);
        footprint_lower_to(&smallest, &footprint);
    }
    problem->scan.spent += VISIT_TICKS * problem->shapes.count;
    struct room_walk query = {.problem = problem, .enough = UINT64_MAX, .enlists = true};
    for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++)
        query.walk.least.sum.slots[slot] = MAX(least.slots[slot], smallest.slots[slot]);
    struct pool_list pools = pools_for(problem, NULL);
    walk_rooms(query, &pools);
}

bool shortlist_add_with_room(struct problem *problem, const struct shape *shape, uint32_t room,
                             uint32_t count)
{
    struct pool_list pools = pools_for(problem, shape);
    return walk_rooms((struct room_walk){.problem = problem,
                                         .shape = shape,
                                         .least_room = room,
                                         .enough = count,
                                         .counts_hosts = true,
                                         .enlists = true},
                      &pools);
}

/* With as many hosts for each shape as there are bundles, a bundle can always have one to itself.
 */
void shortlist_add_fullest(struct problem *problem)
{
    if (problem->shapes.count > MANY_SHAPES) {
        add_all(problem, (struct footprint){0});
        return;
    }
    EACH (shape, problem->shapes)
        shortlist_add_with_room(problem, shape, 1, problem->request->wanted.count);
}

/* No host of the pools has room for more of the shape than this. */
static uint32_t room_ceiling(const struct problem *problem, const struct pool_list *pools,
                             const struct shape *shape)
{
    struct footprint most = greatest_offer(problem, pools).sum;
    struct footprint one = footprint_of_resources(shape->resources);
    int64_t ceiling = shape->members.count;
    for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++)
        if (one.slots[slot])
            ceiling = MIN(ceiling, most.slots[slot] / one.slots[slot]);
    return (uint32_t)ceiling;
}

/* Finds the greatest room such that the hosts with at least that much hold the shape's bundles. */
static bool add_roomiest_for(struct problem *problem, const struct shape *shape)
{
    int64_t homeless = shape->members.count;
    EACH (home, problem->homes)
        if ((*home)->listing == problem->listing)
            homeless -= bin_room(problem, *home, shape);
    if (homeless <= 0)
        return true;

    struct pool_list pools = pools_for(problem, shape);
    struct room_walk query = {.problem = problem, .shape = shape, .enough = (uint64_t)homeless};
    uint32_t ceiling = room_ceiling(problem, &pools, shape);
    uint32_t low = 0;
    uint32_t high = MIN(ceiling, (uint32_t)homeless);
    /* The usual answers come first: hosts as roomy as can be, or too little room in all. */
    for (uint32_t round = 0; low < high; round++) {
        query.least_room = round == 0 ? high : round == 1 ? 1 : (low + high + 1) / 2;
        if (walk_rooms(query, &pools))
            low = query.least_room;
        else
            high = query.least_room - 1;
    }
    if (low == 0)
        return false;
    query.enlists = true;
    for (query.least_room = low; query.least_room <= MIN(low + 1, ceiling); query.least_room++)
        walk_rooms(query, &pools);
    return true;
}

bool shortlist_add_roomiest(struct problem *problem)
{
    for (uint32_t i = 0; i < MIN(problem->shapes.count, MANY_SHAPES); i++)
        if (!add_roomiest_for(problem, &problem->shapes.items[i]))
            return false;
    return true;
}

/* What each of `opens` hosts must have free if all the others are as large as any. */
static struct footprint least_share(const struct problem *problem, const struct footprint *most,
                                    uint32_t opens)
{
    struct footprint least = load_offer(&problem->load).sum;
    for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++) {
        least.slots[slot] -= most->slots[slot] * (opens - 1);
        EACH (home, problem->homes)
            least.slots[slot] -= (*home)->standing->offer.sum.slots[slot];
    }
    return least;
}

void shortlist_add_largest(struct problem *problem, uint32_t opens)
{
    if (opens == 0)
        return;
    struct pool_list pools = pools_for(problem, NULL);
    struct footprint most = greatest_offer(problem, &pools).sum;
    struct footprint least = least_share(problem, &most, opens);
    struct footprint wanted = load_offer(&problem->load).sum;
    footprint_lower_to(&most, &wanted);
    struct room_walk query = {.problem = problem, .enough = opens, .enlists = true};
    for (int eighths = 8; eighths >= 4; eighths--) {
        for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++)
            query.walk.least.sum.slots[slot] =
                MAX(least.slots[slot], most.slots[slot] * eighths / 8);
        if (walk_rooms(query, &pools))
            return;
    }
}

void shortlist_add_large(struct problem *problem, uint32_t opens)
{
    struct pool_list pools = pools_for(problem, NULL);
    struct footprint most = greatest_offer(problem, &pools).sum;
    if (opens > 0)
        add_all(problem, least_share(problem, &most, opens));
}

struct bin_list shortlist_for(struct problem *problem, const struct shape *shape)
{
    if (problem->shapes.count <= MANY_SHAPES || shape->selectors->count == 0)
        return problem->shortlist;
    struct pool_list pools = {.hosts = UINT32_MAX};
    fleet_narrow(problem->fleet, shape->selectors, &pools, &problem->scratch);
    if (pools.hosts > FEW_HOSTS || pools.hosts >= problem->shortlist.count)
        return problem->shortlist;
    struct bin_list bins = {0};
    EACH (pool, pools) {
        EACH_IN_CHAIN (member, (*pool)->members, struct member, link) {
            struct bin *bin = member->entry->bin;
            if (bin && bin->listing == problem->listing)
                bins_append(problem, &bins, bin);
        }
    }
    SORT(bins, bins_compare_preference);
    return bins;
}

uint32_t shortlist_window(const struct problem *problem)
{
    return FIRST_FIT_LOOKS / problem->shapes.count;
}
