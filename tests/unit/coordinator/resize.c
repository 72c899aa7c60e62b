/* Groups that grow and shrink while they are in use. */
#include "tests/unit/coordinator/fixture.h"

TEST(a_group_in_use_grows_all_or_nothing_and_drops_a_bundle)
{
    begin();
    add_nodes(3, "CPU=1");
    create("pool", "2:CPU=1");
    submit("kept", NULL, .group = "pool", .indices = "1");
    submit("dropped", NULL, .group = "pool", .indices = "0");

    ck_assert_uint_eq(fetch(resize_call("pool", "2:CPU=1", NULL))->resized.first_added, 2);
    struct ticket growing = wait_for("pool", (struct wait_group){.grown = true});
    settle();
    expect_group("pool", "CREATED n1 n2 - -");
    expect_free("n3", "CPU=1");
    assert_contains(group("pool")->reason, "its added bundles wait");
    ck_assert_ptr_null(result_of(growing));

    add_node("n4", "CPU=1");
    expect_ok(result_of(growing));
    change(resize_call("pool", NULL, "0"));
    expect_group("pool", "CREATED n2 n3 n4");
    ck_assert_uint_eq(group("pool")->bundles.items[0].index, 1);
    expect_job("dropped", "CANCELLED 125");
    ck_assert(!rank("kept", 0)->signalled_us);
    expect_free("n1", "CPU=1");
    expect_books_agree();
}

TEST(an_index_is_never_used_again)
{
    begin();
    add_node("n1", "CPU=4");
    create("pool", "2:CPU=1");
    change(resize_call("pool", NULL, "1"));
    restart_head();
    change(resize_call("pool", "CPU=1", NULL));
    ck_assert_uint_eq(group("pool")->bundles.items[1].index, 2);
    expect_refusal(call(submission("work", NULL, .group = "pool", .indices = "1")), REFUSED,
                   "has no bundle 1");
}

TEST(added_bundles_follow_the_groups_strategy)
{
    begin();
    add_nodes(2, "CPU=3");
    create("together", "CPU=1", .strategy = STRATEGY_STRICT_PACK);
    create("apart", "CPU=1", .strategy = STRATEGY_STRICT_SPREAD);
    change(resize_call("apart", "CPU=1", NULL));
    expect_group("apart", "CREATED n1 n2");
    change(resize_call("together", "CPU=2", NULL));
    expect_group("together", "CREATED n1 -");
    remove_group("apart");
    expect_group("together", "CREATED n1 n1");
}

TEST(a_group_stays_usable_and_recovers_while_its_growth_waits)
{
    begin();
    add_nodes(2, "CPU=1");
    create("pool", "CPU=1");
    change(resize_call("pool", "GPU=1", NULL));
    machine_crash(machine("n1"));
    submit("work", NULL, .group = "pool");
    expect_group("pool", "CREATED n2 -");
    expect_job("work", "RUNNING");

    change(resize_call("pool", NULL, "1"));
    expect_scheduling("pool", "FINISHED");
}

TEST(a_group_that_still_waits_is_placed_whole_with_its_new_bundles)
{
    begin();
    create("pool", "CPU=1");
    change(resize_call("pool", "CPU=1", NULL));
    add_node("n1", "CPU=1");
    expect_group("pool", "PENDING - -");
    add_node("n2", "CPU=1");
    expect_group("pool", "CREATED n1 n2");
}

TEST(a_bundle_can_be_dropped_at_any_step_of_the_creation)
{
    for (int steps = 0, more = true; more; steps++) {
        begin();
        add_nodes(3, "CPU=1");
        fixture.stepping = true;
        create("pool", "2:CPU=1");
        more = take_steps(steps);
        change(resize_call("pool", "CPU=1", "0"));
        pass(LINGER_MS);
        expect_state("pool", "CREATED");
        ck_assert_uint_eq(group("pool")->bundles.count, 2);
        ck_assert(status()->resources.items[0].reserved == 2);
        expect_books_agree();
    }
}

TEST(a_growth_whose_result_is_lost_in_a_restart_happens_once)
{
    for (int steps = 0, more = true; more; steps++) {
        begin();
        add_nodes(4, "CPU=1");
        create("pool", "CPU=1");
        fixture.user->deaf = true;
        struct ticket growing = ask(resize_call("pool", "2:CPU=1", NULL));
        more = take_steps(steps);
        fixture.user->deaf = false;
        restart_head();
        ck_assert_uint_eq(result_of(growing)->payload->resized.first_added, 1);
        expect_group("pool", "CREATED n1 n2 n3");
        expect_books_agree();
    }
}

TEST(a_waiting_job_that_can_no_longer_fit_fails)
{
    begin();
    add_node("n1", "CPU=2");
    create("pool", "2:CPU=1");
    submit("first", NULL, .group = "pool", .indices = "0");
    submit("wide", NULL, .group = "pool");
    change(resize_call("pool", NULL, "1"));
    expect_job("wide", "FAILED 125");
    assert_contains(job("wide")->reason, "can never fit");
}

TEST(a_resize_that_is_refused_changes_nothing)
{
    begin();
    add_node("n1", "CPU=4,GPU=2");
    create("pool", "2:CPU=1");
    create("gone", "CPU=1");
    remove_group("gone");
    submit("train", "CPU=1");
    expect_refusal(call(resize_call("pool", "CPU=1", "2")), REFUSED, "has no bundle 2");
    expect_refusal(call(resize_call("pool", NULL, "0-1")), INVALID, "without bundles");
    expect_refusal(call(resize_call("pool", NULL, NULL)), INVALID, "needs bundles");
    expect_refusal(call(resize_call("pool", "65535:CPU=1", "0")), INVALID, "limit of 65536");
    expect_refusal(call(resize_call("gone", "CPU=1", NULL)), GONE, "was removed");
    expect_refusal(call(resize_call("train", "CPU=1", NULL)), REFUSED, "was made for job");
    expect_group("pool", "CREATED n1 n1");
}

TEST(selectors_cannot_pile_up_through_resizes)
{
    enum {
        RUNS = 80
    }; /* of 120 kB */
    begin();
    create("pool", "CPU=1");
    const char *values[MAX_SELECTOR_VALUES];
    for (int i = 0; i < MAX_SELECTOR_VALUES; i++)
        values[i] = text("%0110d", i);
    struct selector selector = {.key = "rack", .values = {values, MAX_SELECTOR_VALUES}};
    struct bundle_run runs[RUNS];
    for (int round = 0; round < 2; round++) {
        struct operation resize = resize_call("pool", "CPU=1", NULL);
        for (int i = 0; i < RUNS; i++) {
            runs[i] = resize.group_resize.add.items[0];
            runs[i].selectors = (struct selector_list){&selector, 1};
        }
        resize.group_resize.add = (struct bundle_run_list){runs, RUNS};
        if (round == 0)
            change(resize);
        else
            expect_refusal(call(resize), INVALID, "past the limit of 16 MiB");
    }
}
