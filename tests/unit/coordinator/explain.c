/* Whatever waits says why, in numbers. */
#include "tests/unit/coordinator/fixture.h"

TEST(a_bundle_that_is_too_large_is_told_of_the_largest_node)
{
    begin();
    add_nodes(2, "CPU=1");
    create("big", "CPU=2");
    assert_contains(group("big")->reason, "needs 2 CPU on one node and the largest has 1");
}

TEST(a_resource_in_the_wrong_case_is_pointed_out)
{
    begin();
    add_node("n1", "GPU_A100=1");
    create("slip", "gpu_a100=1");
    assert_contains(group("slip")->reason, "gpu_a100 and no node has any, but there is GPU_A100");
}

TEST(an_explanation_counts_what_became_of_each_node)
{
    begin();
    add_labelled_node("elsewhere", "GPU=8", "zone=b");
    add_labelled_node("tiny", "GPU=2", "zone=a");
    add_labelled_node("busy", "GPU=8", "zone=a");
    add_labelled_node("near", "GPU=8", "zone=a");
    add_labelled_node("drained", "GPU=8", "zone=a");
    drain_node("drained", (struct drain_node){0});
    create("whale", "GPU=8", .selector = NODE_LABEL "=busy", .user = "ops");
    create("shark", "GPU=5", .selector = NODE_LABEL "=near");
    create("unrelated", "GPU=8", .selector = "zone=b");
    create("train", "GPU=4", .selector = "zone=a");

    const struct explanation *why = explain("train");
    ck_assert_uint_eq(why->shapes.count, 1);
    const struct shape_explanation *shape = &why->shapes.items[0];
    ck_assert_uint_eq(shape->nodes, 5);
    ck_assert_uint_eq(shape->excluded_by_selector, 1);
    ck_assert_uint_eq(shape->too_small, 1);
    ck_assert_uint_eq(shape->unavailable, 1);
    ck_assert_uint_eq(shape->in_use, 2);
    ck_assert_uint_eq(shape->with_room, 0);
    ck_assert_str_eq(shape->nearest_node, "near");
    ck_assert_str_eq(resources_text(&shape->nearest_lacks), "GPU=1");

    ck_assert_uint_eq(why->held_by.count, 2);
    ck_assert_str_eq(why->held_by.items[0].user, "ops");
    assert_contains(why->reason, "held by group whale of ops (GPU=8), group shark (GPU=5)");
}

TEST(only_the_largest_holders_are_named)
{
    begin();
    add_node("n1", "CPU=100");
    for (int i = 1; i <= 13; i++)
        create(text("holder%d", i), text("CPU=%d", i));
    create("big", "CPU=100");
    const struct explanation *why = explain("big");
    ck_assert_uint_eq(why->held_by.count + why->other_holders, 13);
    assert_contains(why->reason, "group holder12 (CPU=12), group holder11 (CPU=11) and 10 more");
}

TEST(the_place_in_the_queue_counts_groups_of_every_shape)
{
    begin();
    add_node("n1", "CPU=4");
    create("holder", "CPU=4");
    for (int i = 1; i <= 6; i++)
        create(text("g%d", i), i % 2 ? "CPU=1" : "CPU=2");
    for (int i = 1; i <= 6; i++)
        ck_assert_int_eq(explain(text("g%d", i))->queue_position.value, i);
    ck_assert_uint_eq(explain("g1")->queue_length, 6);
    ck_assert(!explain("holder")->queue_position.set);
    ck_assert_str_eq(explain("holder")->reason, "");
}

TEST(status_gives_totals_and_gathers_what_waits_by_shape)
{
    begin();
    add_nodes(2, "CPU=4");
    create("holder", "2:CPU=3");
    submit("work", "CPU=0.5", .group = "holder");
    for (int i = 0; i < 3; i++)
        create(text("g%d", i), "2:CPU=2");
    create("odd", "CPU=1 GPU=1");

    const struct status_view *seen = status();
    const struct resource_usage *cpus = &seen->resources.items[0];
    ck_assert(cpus->total == 8 && cpus->reserved == 6 && cpus->used == 0.5);
    ck_assert_int_eq(seen->nodes.items[NODE_ALIVE].count, 2);
    ck_assert_int_eq(seen->groups.items[GROUP_PENDING].count, 4);
    ck_assert_int_eq(seen->jobs.items[JOB_RUNNING].count, 1);
    ck_assert_uint_eq(seen->demands.count, 2);
    ck_assert_str_eq(seen->demands.items[0].shape, "2:CPU=2");
    ck_assert_uint_eq(seen->demands.items[0].count, 3);
    assert_contains(seen->demands.items[0].reason, "holder (CPU=6)");
    ck_assert_str_eq(seen->demands.items[1].shape, "1:CPU=1 1:GPU=1");
    ck_assert_int_eq(seen->demands.items[1].scheduling_state, SCHEDULING_INFEASIBLE);
}

TEST_REPEATED(the_longest_reason_for_a_timeout_can_be_shown_and_loaded, 2)
{
    begin();
    add_node("n1", "CPU=1");
    const char *nodes = "gpu-node-0";
    for (int i = 1; i < 400; i++)
        nodes = text("%s,gpu-node-%d", nodes, i);
    const char *selector = text(NODE_LABEL "=in(%s)", nodes);
    if (_i) {
        create("picky", "CPU=1", .selector = selector);
        wait_for("picky",
                 (struct wait_group){.timeout_ms = {true, SECOND_MS}, .remove_on_timeout = true});
    } else {
        submit("picky", "CPU=1", .selector = selector, .timeout_ms = SECOND_MS);
    }
    pass(2 * SECOND_MS);
    restart_head();
    const char *reason = _i ? group("picky")->reason : job("picky")->reason;
    assert_contains(text("%.100s", reason), "bundle 0 needs a node with");
    ck_assert_str_eq(reason + strlen(reason) - strlen("..."), "...");
}
