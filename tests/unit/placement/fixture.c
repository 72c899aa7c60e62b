#include "tests/unit/placement/fixture.h"

struct cluster *fresh_cluster(void)
{
    static struct cluster cluster;
    cluster_close(&cluster);
    cluster_open(&cluster);
    return &cluster;
}

enum placement_outcome feasibility(struct cluster *cluster, enum strategy strategy,
                                   const char *bundles)
{
    struct placement_request request = make_request(cluster, strategy, bundles);
    return placement_feasible(cluster->fleet, &request, &cluster->arena).outcome;
}
