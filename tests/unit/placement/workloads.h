/* Large clusters and hard groups, for the tests that count steps and the benchmark that times them.
 */
#pragma once

#include "tests/unit/placement/cluster.h"

/*
 * Racks of 32 hosts. Three in four have 8 GPUs, and every host has another amount of CPU, memory
 * and GPUs in use; none is idle.
 */
void add_busy_hosts(struct cluster *cluster, uint32_t count);

struct usual_group {
    const char *name;
    const char *bundles;
    const char *same;
    enum strategy strategy;
    bool fits; /* on a hundred or more busy hosts */
};
DECLARE_LIST(usual_group);

extern const struct usual_group_list usual_groups;

struct placement_request usual_request(struct cluster *cluster, const struct usual_group *group);

/* No two are equal. They ask for up to 2 CPUs and 2 GiB. */
struct placement_request different_bundles(struct cluster *cluster, enum strategy strategy,
                                           uint32_t count);

/* Adds hosts with odd amounts of memory, and asks for nearly all of it in even amounts. */
struct placement_request hopeless_group(struct cluster *cluster, enum strategy strategy);
