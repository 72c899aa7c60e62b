/* Where a group's bundles go. These functions leave every ledger as they found it. */
#pragma once

#include "coordinator/placement/fleet.h"
#include "protocol/views.h"

/* A bundle to place. Bundles that share these pointers are equal; others may be equal too. */
struct wanted_bundle {
    uint32_t index;
    const struct resource_list *resources;
    const struct selector_list *selectors;
};

/* A bundle of the group that stays where it is, and is in its host's ledger. */
struct survivor {
    struct host *host;
    const struct resource_list *resources;
    struct index_list picks;
};

struct placement_request {
    enum strategy strategy;
    const struct selector_list *selectors; /* for every bundle */
    const char *same;                      /* a label key, or "" */
    const char *account;                   /* NULL if any host's will do */
    struct {
        struct wanted_bundle *items; /* by rising index; at least one */
        uint32_t count;
    } wanted;
    struct {
        struct survivor *items;
        uint32_t count;
    } survivors;
};

struct spot {
    struct host *host;
    struct index_list picks;
};

enum placement_outcome {
    PLACEMENT_FOUND,
    PLACEMENT_NONE,    /* proven */
    PLACEMENT_GAVE_UP, /* the search hit its bound */
};

struct placement {
    enum placement_outcome outcome;
    struct spot *spots; /* if found by placement_find: one for each wanted bundle */
    uint64_t steps;     /* the work done, in units of very roughly 0.1 microsecond */
};

/* On the open hosts as they are now. The spots are in `arena`. */
struct placement placement_find(struct fleet *fleet, const struct placement_request *request,
                                struct arena *arena);

/* On all hosts, were they open and empty but for the survivors. PLACEMENT_NONE is INFEASIBLE. */
struct placement placement_feasible(struct fleet *fleet, const struct placement_request *request,
                                    struct arena *arena);

/*
 * Why a request that placement_find does not place has to wait, given what placement_feasible
 * said. Adds one clause in numbers, in lower case and without a full stop, and returns the figures
 * for each shape (for the first few, if there are many). Takes one pass over the hosts for each.
 */
struct shape_explanation_list placement_explain(struct fleet *fleet,
                                                const struct placement_request *request,
                                                enum placement_outcome feasible,
                                                struct sentence *reason, struct arena *arena);

/* True if the host's labels and size would let it take one of the wanted bundles, were it empty. */
bool placement_could_use(const struct placement_request *request, const struct host *host);

bool request_suits_account(const struct placement_request *request, const struct host *host);
