/* Where bundles go, case by case. "n1/0+1" is devices 0 and 1 of host n1. */
#include "tests/unit/placement/fixture.h"

TEST(unequal_bundles_fit_in_any_order)
{
    static const char *const orders[][2] = {
        {"CPU=8 CPU=16 CPU=16", "n0 n1 n2"},
        {"CPU=16 CPU=8 CPU=16", "n1 n0 n2"},
        {"CPU=16 CPU=16 CPU=8", "n1 n2 n0"},
    };
    for (int strategy = 0; strategy <= STRATEGY_STRICT_SPREAD; strategy++) {
        for (size_t i = 0; i < COUNT_OF(orders); i++) {
            struct cluster *cluster = fresh_cluster();
            add_host(cluster, "CPU=8", "");
            add_hosts(cluster, 2, "CPU=16", "");
            ck_assert_str_eq(place(cluster, strategy, orders[i][0]),
                             strategy == STRATEGY_STRICT_PACK ? "none" : orders[i][1]);
        }
    }
}

TEST(largest_first_is_not_the_last_word)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "CPU=6", "");
    add_host(cluster, "CPU=4", "");
    ck_assert_str_eq(place(cluster, STRATEGY_PACK, "CPU=3 CPU=3 CPU=4"), "n0 n0 n1");
}

TEST(strict_spread_moves_a_bundle_aside)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "CPU=8,GPU=2", "");
    add_host(cluster, "CPU=1,GPU=1", "");
    use_host(cluster, cluster->hosts.items[0], "CPU=1");
    ck_assert_str_eq(place(cluster, STRATEGY_STRICT_SPREAD, "GPU=1 CPU=4"), "n1/0 n0");
}

TEST(fractions_are_planned_for_each_device)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 3, "GPU=2", "");
    ck_assert_int_eq(feasibility(cluster, STRATEGY_PACK, "7:GPU=0.6"), PLACEMENT_NONE);
    ck_assert_str_eq(place(cluster, STRATEGY_PACK, "6:GPU=0.6"), "n0/0 n0/1 n1/0 n1/1 n2/0 n2/1");
    ck_assert_int_eq(feasibility(cluster, STRATEGY_PACK, "6:GPU=0.6"), PLACEMENT_FOUND);
}

TEST(neighbouring_ranks_share_a_node_with_rising_devices)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 8, "CPU=64,GPU=8", "");
    struct sentence expected = {0};
    for (int rank = 0; rank < 64; rank++)
        sentence_add(&expected, "%sn%d/%d", rank ? " " : "", rank / 8, rank % 8);
    ck_assert_str_eq(place(cluster, STRATEGY_PACK, "64:CPU=1,GPU=1"), expected.text);
}

TEST(best_fit_keeps_whole_nodes_free)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 2, "GPU=8", "");
    ck_assert_str_eq(place(cluster, STRATEGY_PACK, "4:GPU=1"), "n0/0 n0/1 n0/2 n0/3");
    ck_assert_str_eq(place(cluster, STRATEGY_STRICT_PACK, "2:GPU=2"), "n0/4+5 n0/6+7");
    ck_assert_str_eq(place(cluster, STRATEGY_PACK, "GPU=8"), "n1/0+1+2+3+4+5+6+7");
}

TEST(spread_is_even_whatever_the_sizes)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "CPU=64", "");
    add_host(cluster, "CPU=4", "");
    ck_assert_str_eq(place(cluster, STRATEGY_SPREAD, "6:CPU=1"), "n0 n0 n0 n1 n1 n1");
    ck_assert_str_eq(place(cluster, STRATEGY_SPREAD, "4:CPU=1"), "n0 n0 n0 n1");
}

static struct cluster *two_racks(void)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "GPU=4", "rack=r1");
    add_hosts(cluster, 2, "GPU=4", "rack=r2");
    add_hosts(cluster, 2, "GPU=4", "");
    return cluster;
}

static struct placement_request in_one_rack(struct cluster *cluster, const char *bundles)
{
    struct placement_request request = make_request(cluster, STRATEGY_PACK, bundles);
    request.same = "rack";
    return request;
}

TEST(same_never_uses_a_node_without_the_label)
{
    struct cluster *cluster = two_racks();
    struct placement_request request = in_one_rack(cluster, "2:GPU=4");
    ck_assert_str_eq(place_request(cluster, &request), "n1/0+1+2+3 n2/0+1+2+3");
    ck_assert_str_eq(place_request(cluster, &request), "none");
}

TEST(a_survivor_holds_the_group_in_its_rack)
{
    struct cluster *cluster = two_racks();
    struct placement_request request = in_one_rack(cluster, "GPU=4");
    add_survivor(cluster, &request, cluster->hosts.items[1], "GPU=4");
    fleet_remove(cluster->fleet, cluster->hosts.items[2]);
    ck_assert_str_eq(place_request(cluster, &request), "none");
    add_host(cluster, "GPU=4", "rack=r2");
    ck_assert_str_eq(place_request(cluster, &request), "n5/0+1+2+3");
}

TEST(a_group_without_survivors_may_move_whole)
{
    struct cluster *cluster = two_racks();
    fleet_remove(cluster->fleet, cluster->hosts.items[1]);
    fleet_remove(cluster->fleet, cluster->hosts.items[2]);
    add_host(cluster, "GPU=4", "rack=r1");
    struct placement_request request = in_one_rack(cluster, "2:GPU=4");
    ck_assert_str_eq(place_request(cluster, &request), "n0/0+1+2+3 n5/0+1+2+3");
}

TEST(same_picks_the_tightest_rack_that_fits)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 3, "CPU=4", "rack=large");
    add_hosts(cluster, 2, "CPU=4", "rack=tight");
    add_hosts(cluster, 3, "CPU=2", "rack=tighter-but-in-pieces");
    struct placement_request request = in_one_rack(cluster, "2:CPU=3");
    ck_assert_str_eq(place_request(cluster, &request), "n3 n4");
}

TEST(same_keeps_to_that_order_however_many_racks_fail)
{
    for (int failing = 0; failing < 8; failing++) {
        struct cluster *cluster = fresh_cluster();
        add_host(cluster, "CPU=9", "rack=large");
        add_host(cluster, "CPU=7", "rack=tight");
        add_host(cluster, "CPU=8", "rack=middling");
        for (int i = 0; i < failing; i++)
            add_hosts(cluster, 3, "CPU=2", arena_format(&cluster->arena, "rack=pieces%d", i));
        struct placement_request request = in_one_rack(cluster, "2:CPU=3");
        ck_assert_str_eq(place_request(cluster, &request), "n1 n1");
    }
}

TEST(a_fraction_goes_to_the_fullest_device_with_room)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "GPU=3", "");
    ck_assert_str_eq(place(cluster, STRATEGY_PACK, "GPU=0.5 GPU=0.7"), "n0/0 n0/1");
    ck_assert_str_eq(place(cluster, STRATEGY_PACK, "GPU=0.25"), "n0/1");
}

TEST(fractions_go_elsewhere_when_only_that_fits)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "GPU=3,TPU=2", "");
    ck_assert_str_eq(place(cluster, STRATEGY_STRICT_PACK, "2:GPU=0.4,TPU=1 4:GPU=0.3 GPU=1"),
                     "n0/1+0 n0/2+1 n0/1 n0/1 n0/2 n0/2 n0/0");
}

TEST(pack_gives_the_remainder_to_the_fullest_node_that_takes_it)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 4, "CPU=4", "");
    use_host(cluster, cluster->hosts.items[2], "CPU=2");
    use_host(cluster, cluster->hosts.items[3], "CPU=3");
    ck_assert_str_eq(place(cluster, STRATEGY_PACK, "5:CPU=1"), "n0 n0 n0 n0 n3");
}

TEST(pack_prefers_equal_counts_on_equally_many_nodes)
{
    static const char *const cases[][4] = {
        {"GPU=3", "GPU=2", "GPU=2", "n1/0 n1/1 n2/0 n2/1"},
        {"GPU=3", "GPU=3", "GPU=1", "n0/0 n0/1 n1/0 n1/1"},
        {"GPU=3", "GPU=1", "GPU=1", "n0/0 n0/1 n0/2 n1/0"},
        {"GPU=2", "GPU=2", "GPU=4", "n2/0 n2/1 n2/2 n2/3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cluster *cluster = fresh_cluster();
        for (int host = 0; host < 3; host++)
            add_host(cluster, cases[i][host], "");
        ck_assert_str_eq(place(cluster, STRATEGY_PACK, "4:GPU=1"), cases[i][3]);
    }
}

TEST(the_neighbours_of_a_pinned_bundle_share_its_node)
{
    static const char *const cases[][2] = {
        {"CPU=1@gangway/node=n3 3:CPU=1", "n3 n3 n0 n0"},
        {"CPU=1 CPU=1@gangway/node=n3 2:CPU=1", "n3 n3 n0 n0"},
        {"2:CPU=1 CPU=1@gangway/node=n0 3:CPU=1", "n1 n1 n0 n0 n2 n2"},
        {"3:CPU=1 CPU=1@gangway/node=n0", "n1 n1 n0 n0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cluster *cluster = fresh_cluster();
        add_hosts(cluster, 4, "CPU=2", "");
        ck_assert_str_eq(place(cluster, STRATEGY_PACK, cases[i][0]), cases[i][1]);
    }
}

TEST(a_node_in_use_is_fuller_than_a_smaller_idle_one)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "CPU=4", "");
    use_host(cluster, add_host(cluster, "CPU=8", ""), "CPU=3");
    ck_assert_str_eq(place(cluster, STRATEGY_PACK, "CPU=2"), "n1");
}

TEST(bundles_without_gpus_stay_off_gpu_nodes_unless_the_strategy_gains)
{
    static const struct {
        enum strategy strategy;
        const char *bundles;
        const char *expected;
    } cases[] = {
        {STRATEGY_STRICT_PACK, "CPU=1", "n2"},
        {STRATEGY_STRICT_SPREAD, "2:CPU=1", "n2 n3"},
        {STRATEGY_SPREAD, "5:CPU=1", "n2 n2 n0 n1 n3"},
        {STRATEGY_PACK, "4:CPU=3", "n2 n2 n3 n3"},
        {STRATEGY_PACK, "3:CPU=3", "n0 n0 n0"},
        {STRATEGY_PACK, "CPU=1 GPU=1", "n0 n0/0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cluster *cluster = fresh_cluster();
        add_hosts(cluster, 2, "CPU=9,GPU=1", "");
        add_hosts(cluster, 2, "CPU=6", "");
        ck_assert_str_eq(place(cluster, cases[i].strategy, cases[i].bundles), cases[i].expected);
    }
}

TEST(selectors_hold_for_the_group_and_for_each_bundle)
{
    struct cluster *cluster = fresh_cluster();
    add_host(cluster, "CPU=8", "zone=a,disk=ssd");
    add_host(cluster, "CPU=8", "zone=b,disk=ssd");
    add_host(cluster, "CPU=8", "zone=c");
    struct placement_request request =
        make_request(cluster, STRATEGY_PACK, "CPU=1@disk=ssd CPU=1@disk=!ssd");
    request.selectors = parse_selectors(cluster, "zone=c|b|b");
    ck_assert_str_eq(place_request(cluster, &request), "n1 n2");
    ck_assert_str_eq(place(cluster, STRATEGY_PACK, "CPU=1@gangway/node=n0"), "n0");
    ck_assert_str_eq(place(cluster, STRATEGY_PACK, "CPU=1@gangway/node=n9"), "none");
}

TEST(each_strategy_takes_survivors_into_account)
{
    static const char *const expected[][2] = {
        /* The survivor's host is open, and closed. */
        [STRATEGY_PACK] = {"n2 n2", "n0 n0"},
        [STRATEGY_SPREAD] = {"n0 n1", "n0 n1"},
        [STRATEGY_STRICT_PACK] = {"n2 n2", "none"},
        [STRATEGY_STRICT_SPREAD] = {"n0 n1", "n0 n1"},
    };
    for (int strategy = 0; strategy <= STRATEGY_STRICT_SPREAD; strategy++) {
        for (int closed = 0; closed < 2; closed++) {
            struct cluster *cluster = fresh_cluster();
            add_hosts(cluster, 3, "CPU=8", "");
            use_host(cluster, cluster->hosts.items[0], "CPU=6");
            struct placement_request request = make_request(cluster, strategy, "2:CPU=1");
            cluster->hosts.items[2]->open = !closed;
            add_survivor(cluster, &request, cluster->hosts.items[2], "CPU=1");
            ck_assert_str_eq(place_request(cluster, &request), expected[strategy][closed]);
        }
    }
}

TEST(could_use_goes_by_labels_and_size_alone)
{
    struct cluster *cluster = fresh_cluster();
    struct host *full = add_host(cluster, "CPU=4", "rack=r1");
    use_host(cluster, full, "CPU=4");
    struct host *small = add_host(cluster, "CPU=1", "rack=r1");
    struct host *elsewhere = add_host(cluster, "CPU=4", "rack=r2");
    struct placement_request request = in_one_rack(cluster, "CPU=9 CPU=2");
    ck_assert(placement_could_use(&request, full));
    ck_assert(placement_could_use(&request, elsewhere));
    ck_assert(!placement_could_use(&request, small));
    ck_assert(!placement_could_use(&request, add_host(cluster, "CPU=4", "")));
    add_survivor(cluster, &request, small, "CPU=1");
    ck_assert(!placement_could_use(&request, elsewhere));
}

TEST(a_resource_has_devices_while_some_host_has_them)
{
    struct cluster *cluster = fresh_cluster();
    add_hosts(cluster, 2, "CPU=2,TPU=2", "");
    ck_assert(!fleet_has_devices(cluster->fleet, "CPU"));
    EACH (host, cluster->hosts) {
        ck_assert(fleet_has_devices(cluster->fleet, "TPU"));
        fleet_remove(cluster->fleet, *host);
    }
    ck_assert(!fleet_has_devices(cluster->fleet, "TPU"));
}
