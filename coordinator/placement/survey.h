/* The figures behind an explanation. They take a pass over all hosts, so only a question pays. */
#pragma once

#include "coordinator/placement/problem.h"

/* How many of the shape the host could be given in the problem's view. */
uint32_t survey_room(struct problem *problem, const struct shape *shape, struct host_entry *entry);

/* What became of each host, for one shape. The figures are of now, whatever the view. */
struct shape_explanation survey_shape(const struct problem *problem, const struct shape *shape,
                                      struct arena *arena);

/* Of one resource, in the problem's view, on the hosts that are admitted for `shape`. */
struct stock {
    uint32_t hosts;   /* that have any */
    uint32_t divided; /* of those, the ones that have it as instances */
    int64_t sum;
    int64_t greatest_sum;
    int64_t greatest_piece;
};

struct stock survey_stock(struct problem *problem, struct pool *pool, const struct shape *shape,
                          const char *resource);

/* In the problem's view, for a shape or, if that is NULL, for any bundle of the group. */
struct vacancy {
    uint32_t hosts;
    uint64_t room; /* only for a shape */
};

struct vacancy survey_vacancy(struct problem *problem, struct pool *pool,
                              const struct shape *shape);

/* A resource of some host that differs from `name` in case, punctuation or one letter, or NULL. */
const char *survey_similar_resource(const struct fleet *fleet, const char *name);
