/* What large clusters and large or hopeless groups cost, in steps; the benchmark has the times. */
#include "tests/unit/placement/fixture.h"
#include "tests/unit/placement/workloads.h"

enum {
    STEP_BOUND = 1000000,
};

static struct placement find(struct cluster *cluster, const struct placement_request *request)
{
    return placement_find(cluster->fleet, request, &cluster->arena);
}

/* Returns the number of hosts used. */
static uint32_t must_place(struct cluster *cluster, const struct placement_request *request)
{
    struct placement placement = find(cluster, request);
    ck_assert_int_eq(placement.outcome, PLACEMENT_FOUND);
    ck_assert_uint_lt(placement.steps, 2 * STEP_BOUND);
    ck_assert(take_spots(cluster, request, placement.spots));
    give_spots(cluster, request, placement.spots);
    return count_hosts(cluster, request, placement.spots);
}

TEST(a_usual_group_looks_at_few_hosts_of_many)
{
    /* A look at a host is at least 0.4 steps. */
    struct cluster *cluster = fresh_cluster();
    add_busy_hosts(cluster, 10000);
    EACH (group, usual_groups) {
        struct placement_request request = usual_request(cluster, group);
        struct placement placement = find(cluster, &request);
        ck_assert_int_eq(placement.outcome, group->fits ? PLACEMENT_FOUND : PLACEMENT_NONE);
        ck_assert_msg(placement.steps < 400, "%s: %lu steps", group->name, placement.steps);
    }
}

TEST(a_hopeless_group_costs_a_bounded_number_of_steps)
{
    for (int strategy = STRATEGY_PACK; strategy <= STRATEGY_SPREAD; strategy++) {
        struct cluster *cluster = fresh_cluster();
        struct placement_request request = hopeless_group(cluster, strategy);
        struct placement placement = find(cluster, &request);
        ck_assert_int_eq(placement.outcome, PLACEMENT_GAVE_UP);
        ck_assert_uint_lt(placement.steps, STEP_BOUND);
        ck_assert_int_eq(placement_feasible(cluster->fleet, &request, &cluster->arena).outcome,
                         PLACEMENT_GAVE_UP);
    }
}

TEST(a_hopeless_rack_leaves_steps_for_the_next)
{
    struct cluster *cluster = fresh_cluster();
    struct placement_request request = hopeless_group(cluster, STRATEGY_PACK);
    struct label rack = {"rack", "hopeless"};
    EACH (host, cluster->hosts) {
        fleet_remove(cluster->fleet, *host);
        (*host)->labels = (struct label_list){&rack, 1};
        fleet_add(cluster->fleet, *host);
    }
    add_hosts(cluster, 2, "memory=1.5e11", "rack=roomy");
    request.same = "rack";
    ck_assert_uint_eq(must_place(cluster, &request), 2);
}

TEST(equal_bundles_and_equal_hosts_are_classes)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 200, "CPU=10", "");
    ck_assert_int_eq(feasibility(cluster, STRATEGY_PACK, "150:CPU=7 101:CPU=4"), PLACEMENT_NONE);
    struct placement_request request = make_request(cluster, STRATEGY_PACK, "200:CPU=4 400:CPU=3");
    ck_assert_uint_eq(must_place(cluster, &request), 200);
}

TEST(shapes_that_complement_each_other_are_mixed)
{
    static const uint32_t sizes[][2] = {{10, 20}, {100, 200}, {1000, 1000}, {4000, 4000}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint32_t needed = sizes[i][0];
        struct cluster *cluster = fresh_cluster();
        add_hosts(cluster, sizes[i][1], "CPU=64,disk=64", "");
        const char *bundles = arena_format(&cluster->arena, "%u:CPU=8,disk=1 %u:CPU=1,disk=8",
                                           7 * needed, 7 * needed);
        struct placement_request request = make_request(cluster, STRATEGY_PACK, bundles);
        ck_assert_uint_eq(must_place(cluster, &request), needed);
    }
}

TEST(thousands_of_equal_bundles_fill_the_cluster)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 1000, "CPU=128,GPU=8", "");
    struct placement_request gpus = make_request(cluster, STRATEGY_PACK, "8000:CPU=1,GPU=1");
    ck_assert_uint_eq(must_place(cluster, &gpus), 1000);
    struct placement_request most = make_request(cluster, STRATEGY_PACK, "65536:CPU=1");
    ck_assert_uint_eq(must_place(cluster, &most), 512);
    most.strategy = STRATEGY_SPREAD;
    ck_assert_uint_eq(must_place(cluster, &most), 1000);
}

TEST(the_most_bundles_all_different_are_placed_when_that_is_easy)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 1000, "CPU=96,memory=1e11", "");
    struct placement_request request = different_bundles(cluster, STRATEGY_PACK, MAX_BUNDLES);
    ck_assert_uint_lt(must_place(cluster, &request), 800);
    request.strategy = STRATEGY_SPREAD;
    ck_assert_uint_eq(must_place(cluster, &request), 1000);
    request = different_bundles(cluster, STRATEGY_STRICT_SPREAD, 1000);
    ck_assert_uint_eq(must_place(cluster, &request), 1000);
}

TEST(very_many_different_bundles_that_do_not_fit_are_bounded_too)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 6000, "CPU=2,memory=3e9", "");
    for (int strategy = 0; strategy <= STRATEGY_STRICT_SPREAD; strategy++) {
        struct placement_request request = different_bundles(cluster, strategy, 5000);
        /* The last few all need the same node. */
        for (uint32_t i = 4990; i < 5000; i++)
            request.wanted.items[i].selectors = parse_selectors(cluster, NODE_LABEL "=n1");
        struct placement placement = find(cluster, &request);
        ck_assert_int_ne(placement.outcome, PLACEMENT_FOUND);
        ck_assert_uint_lt(placement.steps, STEP_BOUND);
    }
}

TEST(thousands_of_bundles_each_pinned_to_its_node)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 5000, "CPU=1", "");
    struct placement_request request = make_request(cluster, STRATEGY_PACK, "5000:CPU=1");
    EACH (bundle, request.wanted)
        bundle->selectors = parse_selectors(
            cluster, arena_format(&cluster->arena, NODE_LABEL "=n%u", bundle->index * 1237 % 5000));
    ck_assert_uint_eq(must_place(cluster, &request), 5000);
    request.strategy = STRATEGY_SPREAD;
    ck_assert_uint_eq(must_place(cluster, &request), 5000);
    request.strategy = STRATEGY_STRICT_SPREAD;
    ck_assert_uint_eq(must_place(cluster, &request), 5000);
}

TEST(the_largest_sums_do_not_overflow)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, MAX_NODES, "memory=70368744177664", "");
    ck_assert_int_eq(feasibility(cluster, STRATEGY_PACK, "65536:memory=70368744177664"),
                     PLACEMENT_NONE);
    struct placement_request request =
        make_request(cluster, STRATEGY_PACK, "19999:memory=70368744177664 40000:memory=1");
    ck_assert_uint_eq(must_place(cluster, &request), MAX_NODES);
}
