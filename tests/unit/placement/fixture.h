/* One cluster at a time for the tests that are written case by case. */
#pragma once

#include "tests/unit/placement/cluster.h"
#include "tests/unit/test.h"

/* Empty. It lasts until the next call. */
struct cluster *fresh_cluster(void);

enum placement_outcome feasibility(struct cluster *cluster, enum strategy strategy,
                                   const char *bundles);
