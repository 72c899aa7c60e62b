/* What a waiting group is told. */
#include "tests/unit/placement/fixture.h"

struct told {
    const char *reason;
    struct shape_explanation_list shapes;
};

static struct told explain(struct cluster *cluster, const struct placement_request *request)
{
    ck_assert_str_eq(place_request(cluster, request), "none");
    enum placement_outcome feasible =
        placement_feasible(cluster->fleet, request, &cluster->arena).outcome;
    struct sentence reason = {0};
    struct shape_explanation_list shapes =
        placement_explain(cluster->fleet, request, feasible, &reason, &cluster->arena);
    return (struct told){arena_copy(&cluster->arena, reason.text, reason.length), shapes};
}

static const char *why(struct cluster *cluster, enum strategy strategy, const char *bundles)
{
    struct placement_request request = make_request(cluster, strategy, bundles);
    return explain(cluster, &request).reason;
}

TEST(a_bundle_too_large_for_any_node)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 2, "CPU=1", "");
    ck_assert_str_eq(why(cluster, STRATEGY_PACK, "CPU=2"),
                     "bundle 0 needs 2 CPU on one node and the largest has 1");
}

TEST(a_resource_that_is_nearly_spelt_right)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "CPU=1,GPU_A100=1,licence=1", "");
    ck_assert_str_eq(
        why(cluster, STRATEGY_PACK, "CPU=1 gpu_a100=1"),
        "bundle 1 needs 1 gpu_a100 and no node has any, but there is GPU_A100: check the spelling");
    assert_contains(why(cluster, STRATEGY_PACK, "license=1"), "there is licence");
    assert_contains(why(cluster, STRATEGY_PACK, "licences=1"), "there is licence");
    ck_assert_str_eq(why(cluster, STRATEGY_PACK, "GPU=1"),
                     "bundle 0 needs 1 GPU and no node has any");
}

TEST(memory_that_rounds_to_the_same_text_is_told_apart)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "memory=1073741824", "");
    ck_assert_str_eq(why(cluster, STRATEGY_PACK, "memory=1073741924"),
                     "bundle 0 needs 1G memory on one node and the largest has 100 bytes less");
}

TEST(a_cluster_without_nodes)
{
    ck_assert_str_eq(why(fresh_cluster(), STRATEGY_SPREAD, "CPU=1"),
                     "the cluster has no live nodes");
}

TEST(every_node_is_accounted_for)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 2, "CPU=8", "zone=b");
    add_host(cluster, "CPU=2", "zone=a");
    add_host(cluster, "CPU=8", "zone=a")->open = false;
    use_host(cluster, add_host(cluster, "CPU=8", "zone=a"), "CPU=8");
    use_host(cluster, add_host(cluster, "CPU=8", "zone=a"), "CPU=5.5");
    struct placement_request request = make_request(cluster, STRATEGY_PACK, "2:CPU=4@zone=a");
    struct told told = explain(cluster, &request);
    ck_assert_str_eq(told.reason,
                     "bundle 0 needs CPU=4 and no node has that free (of 6 nodes, 2 have the wrong "
                     "labels, 1 is too small, 1 is suspect or draining, 2 are in use; the nearest "
                     "miss, n5, lacks CPU=1.5)");
    ck_assert_uint_eq(told.shapes.count, 1);
    ck_assert_uint_eq(told.shapes.items->count, 2);
    ck_assert_str_eq(told.shapes.items->nearest_node, "n5");
}

TEST(labels_that_no_node_has)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 2, "CPU=8", "zone=b");
    ck_assert_str_eq(why(cluster, STRATEGY_PACK, "CPU=1@zone=a"),
                     "bundle 0 needs a node with zone=a, and none of the 2 nodes matches");
    ck_assert_str_eq(why(cluster, STRATEGY_PACK, "CPU=1@zon=b"),
                     "bundle 0 needs a node with zon=b, and no node has the label zon");
    struct placement_request request = make_request(cluster, STRATEGY_PACK, "CPU=1");
    request.same = "rack";
    assert_contains(explain(cluster, &request).reason, "a node with the label rack, and none");
}

TEST(amounts_that_no_one_node_has_together)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "CPU=8", "");
    add_host(cluster, "CPU=6,TPU=2", "");
    ck_assert_str_eq(why(cluster, STRATEGY_PACK, "CPU=8,TPU=1"),
                     "bundle 0 needs CPU=8,TPU=1 on one node and no node has all of that (of 2 "
                     "nodes, 2 are too small; the nearest miss, n1, lacks CPU=2)");
    assert_contains(why(cluster, STRATEGY_PACK, "TPU=1.5"), "ask for whole ones");
}

TEST(what_a_strict_strategy_adds)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 3, "CPU=8", "");
    ck_assert_str_eq(why(cluster, STRATEGY_STRICT_SPREAD, "4:CPU=1"),
                     "STRICT_SPREAD needs 4 nodes and only 3 could take a bundle");
    ck_assert_str_eq(why(cluster, STRATEGY_STRICT_PACK, "3:CPU=3"),
                     "STRICT_PACK needs 9 CPU on one node and the largest has 8");
    struct placement_request request = make_request(cluster, STRATEGY_STRICT_PACK, "CPU=2");
    add_survivor(cluster, &request, cluster->hosts.items[1], "CPU=7");
    ck_assert_str_eq(explain(cluster, &request).reason,
                     "STRICT_PACK keeps the group on n1, which has 1 to spare of the 2 CPU that it "
                     "needs");
}

TEST(too_little_room_for_all_bundles)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 3, "CPU=4,GPU=2", "");
    ck_assert_str_eq(why(cluster, STRATEGY_PACK, "7:GPU=0.6"),
                     "the group needs 7 bundles of GPU=0.6 and there is room for 6 even with "
                     "nothing else running");
    ck_assert_str_eq(why(cluster, STRATEGY_PACK, "3:CPU=3 2:CPU=2"),
                     "the group needs 13 CPU in all and the 3 nodes that it can use have 12");
    assert_contains(why(cluster, STRATEGY_PACK, "3:CPU=3 CPU=2"), "no way was found");
    use_host(cluster, cluster->hosts.items[0], "GPU=2");
    assert_contains(why(cluster, STRATEGY_PACK, "5:GPU=1"),
                    "room for 4 now (of 3 nodes, 1 is in use, 2 have room");
}

TEST(gpus_that_are_free_only_in_fragments)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "GPU=4", "");
    ck_assert_str_eq(place(cluster, STRATEGY_PACK, "4:GPU=0.6"), "n0/0 n0/1 n0/2 n0/3");
    assert_contains(why(cluster, STRATEGY_PACK, "GPU=1"),
                    "the free 1.6 GPU is in fragments of at most 0.4");
}

TEST(no_rack_holds_them_all)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "GPU=4", "rack=r1");
    add_hosts(cluster, 2, "GPU=4", "rack=r2");
    struct placement_request request = make_request(cluster, STRATEGY_PACK, "3:GPU=4");
    request.same = "rack";
    ck_assert_str_eq(
        explain(cluster, &request).reason,
        "the group needs 3 bundles of GPU=4 in one rack and the best, r2, has room for 2");
}

TEST(the_bundle_to_blame_is_shown_among_many_shapes)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 50, "CPU=30", "");
    struct sentence bundles = {0};
    for (int cpus = 1; cpus <= 31; cpus++)
        sentence_add(&bundles, "CPU=%d ", cpus);
    struct placement_request request = make_request(cluster, STRATEGY_PACK, bundles.text);
    struct told told = explain(cluster, &request);
    assert_contains(told.reason, "bundle 30 needs 31 CPU");
    ck_assert_uint_lt(told.shapes.count, 31);
    ck_assert_uint_eq(told.shapes.items[told.shapes.count - 1].first_index, 30);
}
