/*
 * One call of placement: the request's bundles as shapes, the hosts looked at as bins, and the
 * steps from the one to the other, which are declared here under their files.
 */
#pragma once

#include "common/memory.h"
#include "coordinator/placement/index.h"
#include "coordinator/placement/search.h"

/* A class of equal bundles. */
struct shape {
    const struct resource_list *resources;
    const struct selector_list *selectors;
    struct index_list members; /* positions in the request, rising */
    bool wants_gpus;
    double weight; /* its share of all that the group asks for */
};
DECLARE_LIST(shape);

/* A host, with what the placement under way has put on it. */
struct bin {
    struct host_entry *entry;
    const struct standing *standing;
    struct ledger start; /* never changed */
    struct ledger work;  /* the same as `start` until something is taken */
    uint32_t survivors;
    uint32_t load;    /* bundles taken from `work` */
    uint32_t listing; /* the shortlist that it is on */
    uint32_t visit;   /* marks of one step */
    uint32_t order;   /* among the hosts, when indices are given out */
    double score;

    /* What worth.c last worked out: the cost of that many bundles of that shape, on `start`. */
    const struct shape *costed_shape;
    uint32_t costed_count;
    double cost;
};

struct bin_list {
    struct bin **items;
    uint32_t count;
    uint32_t capacity;
};

/* Some bundles of one shape on one host. */
struct portion {
    struct bin *bin;
    const struct shape *shape;
    uint32_t count;
};

/* Which bundles go where, before devices and indices are settled. */
struct layout {
    struct portion *items;
    uint32_t count;
};

struct fraction {
    int64_t amount;
    uint32_t count;
};

/* What some bundles together ask of one resource, and how that divides if it has instances. */
struct need {
    const char *name;
    int64_t total;
    int64_t wholes;
    bool uneven; /* a bundle asks for more than one and not for a whole number */
    struct {
        struct fraction *items; /* largest first */
        uint32_t count;
    } fractions;
};

/* Sorted by name. */
struct load {
    struct need *items;
    uint32_t count;
};

struct problem {
    struct fleet *fleet;
    const struct placement_request *request;
    enum view view;
    const struct common_kinds *mix;
    struct arena scratch;

    struct shape_list shapes; /* hardest to place first */
    struct layout whole;      /* every bundle, on no bin */
    struct load load;         /* of that */

    struct pool *domain; /* the hosts to choose from */
    bool without_gpus;   /* and of those, only the ones without GPUs */

    struct bin_list bins;      /* all that were made */
    struct bin_list homes;     /* those with survivors */
    struct bin_list shortlist; /* those that a layout is made on */
    uint32_t listing;
    uint32_t visit;

    struct effort scan;   /* for walks and first fits */
    struct effort search; /* for backing up */
};

/* problem.c */

/* The value of `same` that the survivors have settled, or NULL. */
const char *request_domain(const struct placement_request *request);

/* Whether the host's labels suit the group: its selectors, and `same`. */
bool request_admits(const struct placement_request *request, const struct host *host);

void problem_init(struct problem *problem, struct fleet *fleet,
                  const struct placement_request *request, enum view view);
void problem_clear(struct problem *problem);

/* Only the placements of now are used; for feasibility, any layout will do. */
static inline bool problem_wants_best(const struct problem *problem)
{
    return problem->view == VIEW_NOW;
}

/*
 * Whether the mix has a say among hosts and devices that serve the strategy equally. If all GPU
 * bundles are of the group's own kind it has none: as many more will fit, wherever these go.
 */
static inline bool problem_heeds_mix(const struct problem *problem)
{
    uint32_t own_kinds = problem->shapes.count == 1 && problem->shapes.items->wants_gpus;
    return problem_wants_best(problem) && problem->mix->count > own_kinds;
}

/* Lets the search spend one in `parts` of what it has left. Returns the limit to put back. */
uint64_t problem_ration(struct problem *problem, uint32_t parts);

/* selectors_match, with its cost counted. */
bool problem_matches(struct problem *problem, const struct selector_list *selectors,
                     const struct host *host);

struct bin *problem_bin(struct problem *problem, struct host_entry *entry);
void bins_append(struct problem *problem, struct bin_list *bins, struct bin *bin);
int bins_compare_preference(const void *a, const void *b);

/* How many bundles of the shape fit `bin->work`; none if the shape's own selectors refuse it. */
uint32_t bin_room(struct problem *problem, const struct bin *bin, const struct shape *shape);
void bin_reset(struct bin *bin);

/* Makes `bin->work` a copy of its own, to take from. */
struct ledger *bin_ledger(struct problem *problem, struct bin *bin);

/* An empty layout with room for any answer. The shortlist's bins are reset. */
struct layout layout_begin(struct problem *problem);
void layout_take(struct problem *problem, struct layout *layout, struct portion portion);

/* Sorts by host, and within a host in the order of the shapes. */
void layout_sort(struct layout *layout);

/* Of a sorted layout: the portions on the bin of the one at `first`. */
struct layout layout_of_bin(const struct layout *layout, uint32_t first);

/* load.c */

struct load load_of(const struct layout *layout, struct arena *arena);
const struct need *load_need(const struct load *load, const char *name);
struct offer load_offer(const struct load *load);
enum placement_outcome load_fits(const struct load *load, const struct ledger *ledger,
                                 struct effort *effort);

/* If `picks` is not NULL it gets the whole instances, then one for each fraction in order. */
enum placement_outcome need_fits(const struct need *need, const struct account *account,
                                 struct effort *effort, uint32_t *picks);

/* shortlist.c */

/* The domain, or fewer pools that hold all hosts that pass the group's and the shape's selectors.
 */
struct pool_list pools_for(struct problem *problem, const struct shape *shape);

/* pool_walk, with its cost counted. */
void walk_pool(struct problem *problem, struct pool *pool, struct walk *walk);

/* The host's bin, with nothing on it; NULL if it is a home or is not for this group. */
struct bin *candidate_bin(struct problem *problem, struct host_entry *entry);

/* Whether the domain's free amounts add up to the group's. */
bool domain_could_hold(struct problem *problem);

/* Whether a survivor's host may be given more. */
bool home_is_usable(struct problem *problem, const struct bin *home);

/* Starts a shortlist, with the usable homes. */
void shortlist_begin(struct problem *problem);

/* Adds enough hosts that there is a layout on them if there is one at all, and the widest spread.
 */
void shortlist_add_fullest(struct problem *problem);

/* Adds the `count` fullest hosts that have room for `room` bundles of the shape, if there are. */
bool shortlist_add_with_room(struct problem *problem, const struct shape *shape, uint32_t room,
                             uint32_t count);

/* Adds the fewest hosts that hold each shape, taken alone. False if a shape cannot be held. */
bool shortlist_add_roomiest(struct problem *problem);

/* Adds about `opens` hosts that are nearly the largest in all that the group asks for. */
void shortlist_add_largest(struct problem *problem, uint32_t opens);

/* Adds every host that could be one of at most `opens` new hosts that hold the group. */
void shortlist_add_large(struct problem *problem, uint32_t opens);

/* The bins to try for a shape: the shortlist, or the few of it that the shape's selectors name. */
struct bin_list shortlist_for(struct problem *problem, const struct shape *shape);

/* How many bins a first fit may look back at, so that very many shapes stay affordable. */
uint32_t shortlist_window(const struct problem *problem);

/* one_host.c */

/* The best host that takes all of `contents`, other than homes and bins of the present visit. */
enum placement_outcome find_one_host(struct problem *problem, const struct layout *contents,
                                     const struct load *load, struct bin **found);

enum {
    REFITTED_BINS = 8,
};

/*
 * Moves all that each of the last `count` new hosts was given to the best unused host that takes
 * it. The layout serves any strategy as well as before.
 */
void refit_hosts(struct problem *problem, struct layout *layout, uint32_t count);

/* worth.c */

/* Of bins that all take the load: where it costs the mix least, or the first of such. */
struct bin *cheapest_bin(struct problem *problem, const struct bin_list *bins,
                         const struct layout *contents, const struct load *load);

/* In a plan of `bin->work`, moves a fraction of a GPU to the device where it costs the least. */
void choose_device(struct problem *problem, const struct bin *bin, const struct shape *shape,
                   struct index_list *picks);

/* arrange.c: the exact search on the shortlist. The limits are those of a puzzle. */
enum placement_outcome arrange(struct problem *problem, uint32_t open_limit, int64_t spread_below,
                               struct layout *layout);

/*
 * The search with each GPU as a bin of its own. It finds tight packings of fractions, on which the
 * search by hosts spends its time in vain; but failing proves nothing.
 */
bool arrange_by_gpu(struct problem *problem, struct layout *layout);

/* pack.c */
enum placement_outcome place_strict_pack(struct problem *problem, struct layout *layout);
enum placement_outcome place_pack(struct problem *problem, struct layout *layout);

/* Any layout on the shortlist: by first fit, or else by search. */
enum placement_outcome pack_shortlist(struct problem *problem, struct layout *layout);

/* spread.c */
enum placement_outcome place_spread(struct problem *problem, struct layout *layout);

/* Pours each shape into the bins that hold the fewest. For one shape, nothing does better. */
bool spread_shortlist(struct problem *problem, struct layout *layout);

/* matching.c */
enum placement_outcome place_strict_spread(struct problem *problem, struct layout *layout);

/* A host of the shortlist for each bundle, none of them a home. */
enum placement_outcome match_shortlist(struct problem *problem, struct layout *layout);

/* seating.c: devices and rank order. One spot for each wanted bundle, in `arena`. */
struct spot *seat_layout(struct problem *problem, struct layout *layout, struct arena *arena);
