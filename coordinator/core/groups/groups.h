/* A group's life: creation, losses, eviction and removal. */
#pragma once

#include "coordinator/core/state/state.h"

void groups_init(struct groups *groups);

/* Everything in the cluster that could refuse group_create for a checked spec. */
bool group_check_new(const struct coordinator *core, const struct group_spec *spec,
                     struct error *error);
struct group *group_create(struct coordinator *core, struct id id, const struct group_spec *spec);

/* With its bundles unplaced. */
struct group *group_restore(struct coordinator *core, int64_t serial,
                            const struct group_record *record);

/* Gives the group a copy of `spec`, whose bundles start with those that it has. */
void group_set_spec(struct coordinator *core, struct group *group, const struct group_spec *spec);

/* Of a live group without jobs; jobs_remove_group takes any. */
void group_remove(struct coordinator *core, struct group *group, const char *reason);

/* Releases it. Its bundle is placed again, and the jobs in it are stopped for `cause`. */
void group_lose_allocation(struct coordinator *core, struct allocation *allocation,
                           enum stop_cause cause, const char *reason);

/* Releases all its allocations to make room for another group. It queues again at its old place. */
void group_evict(struct coordinator *core, struct group *group, const char *reason);

/* The same, but it queues as if it had just come. */
void group_requeue(struct coordinator *core, struct group *group, const char *reason);

/* Works out the state and the want of one touched group, and returns it; or NULL. */
struct group *groups_settle_next(struct coordinator *core);
