/* Which bundles a job's ranks get, and when. */
#include "common/random.h"
#include "tests/unit/coordinator/fixture.h"

static int64_t bundle_of(const char *name)
{
    return job(name)->ranks.items[0].bundle_index.value;
}

/* Small ones first, and then shuffled. */
TEST_REPEATED(small_leases_strand_no_big_ones, 10)
{
    enum {
        SMALL = 36,
        LEASES = 42
    };
    static const char *const small = "CPU=1,memory=400M,worker=1";
    static const char *const big = "CPU=1,memory=1200M,worker=1";
    const char *shapes[LEASES] = {"CPU=1"};
    uint64_t seed = (uint64_t)_i;
    for (int i = 1; i < LEASES; i++) {
        int64_t place = _i ? random_between(&seed, 0, i) : i;
        shapes[i] = shapes[place];
        shapes[place] = i <= SMALL ? small : big;
    }
    begin();
    add_nodes(2, "CPU=36,memory=64G,worker=1000");
    create("pool", text("CPU=1 36:%s 5:%s", small, big));
    for (int i = 0; i < LEASES; i++) {
        submit(text("job%d", i), shapes[i], .group = "pool");
        expect_job(text("job%d", i), "RUNNING");
    }
    expect_books_agree();
}

TEST(a_lease_of_nothing_runs_in_a_full_bundle_on_that_bundles_node)
{
    begin();
    add_nodes(2, "CPU=1");
    create("pool", "2:CPU=1");
    submit("fill", NULL, .group = "pool");
    submit("nothing", "", .group = "pool", .indices = "1");
    ck_assert_ptr_eq(rank("nothing", 0)->machine, machine("n2"));
    expect_ok(result_of(wait_for("pool", (struct wait_group){0})));
}

TEST(a_lease_that_only_half_fits_takes_nothing)
{
    begin();
    add_node("n1", "a=1,b=1");
    create("pool", "a=1,b=1");
    submit("only_b", "b=1", .group = "pool");
    submit("both", "a=1,b=1", .group = "pool");
    submit("only_a", "a=1", .group = "pool");
    expect_job("both", "PENDING");
    expect_job("only_a", "RUNNING");
}

TEST(a_lease_that_can_never_fit_is_refused_at_once)
{
    begin();
    add_node("n1", "CPU=4,GPU=2");
    create("pool", "CPU=1 CPU=2");
    create("gpus", "GPU=2");
    expect_refusal(call(submission("a", "CPU=3", .group = "pool")), REFUSED, "can never fit");
    expect_refusal(call(submission("b", "CPU=2", .group = "pool", .indices = "0")), REFUSED,
                   "bundle 0 is CPU=1");
    expect_refusal(call(submission("c", "CPU=1", .ranks = 4, .group = "pool")), REFUSED,
                   "has room for 3");
    expect_refusal(call(submission("d", "GPU=0.6", .ranks = 3, .group = "gpus")), REFUSED,
                   "has room for 2");
    submit("e", "CPU=2", .group = "pool");
    ck_assert_int_eq(bundle_of("e"), 1);
}

TEST(a_lease_goes_to_the_bundle_that_fits_it_most_tightly)
{
    begin();
    add_nodes(2, "CPU=6");
    create("pool", "CPU=4 CPU=2 CPU=3");
    submit("first", "CPU=1", .group = "pool");
    submit("second", "CPU=2", .group = "pool");
    ck_assert_int_eq(bundle_of("first"), 1);
    ck_assert_int_eq(bundle_of("second"), 2);
}

TEST(all_ranks_get_their_leases_or_none_does)
{
    begin();
    add_nodes(2, "CPU=1");
    create("pool", "2:CPU=1");
    submit("first", NULL, .group = "pool", .indices = "1");
    submit("wide", NULL, .group = "pool");
    ck_assert_uint_eq(node("n1")->leases, 0);
    assert_contains(job("wide")->reason, "needs 2 whole bundles");
    assert_contains(job("wide")->reason, "group pool has room for 1");

    process_exit(rank("first", 0), 0, NULL);
    settle();
    ck_assert_int_eq(running("wide"), 2);
}

TEST(no_rank_starts_until_every_node_has_granted_its_lease)
{
    begin();
    add_nodes(2, "CPU=1");
    create("pool", "2:CPU=1");
    machine("n2")->cable = CABLE_HOLDS;
    submit("train", NULL, .group = "pool");
    pass(SECOND_MS);
    ck_assert_int_eq(started("train"), 0);
    assert_contains(job("train")->reason, "yet to confirm 1 lease");

    machine("n2")->cable = CABLE_WORKS;
    settle();
    ck_assert_int_eq(running("train"), 2);
}

TEST(a_lease_that_an_agent_refuses_is_no_attempt_and_is_retried_ever_more_slowly)
{
    begin();
    add_nodes(2, "CPU=1");
    machine("n1")->out_of_ports = true;
    submit("train", "CPU=1", .ranks = 2);
    uint64_t before = world.disk.transactions;
    pass(10 * SECOND_MS);
    ck_assert_uint_lt(world.disk.transactions - before, 50);
    assert_contains(job("train")->reason, "no free port");
    ck_assert_int_eq(started("train"), 0);

    machine("n1")->out_of_ports = false;
    pass(10 * SECOND_MS);
    expect_job("train", "RUNNING");
    ck_assert_uint_eq(job("train")->attempt, 0);
}

TEST(a_job_that_gets_no_port_fails_in_the_end_and_says_so)
{
    begin();
    add_node("n1", "CPU=1")->out_of_ports = true;
    submit("train", "CPU=1");
    pass(MINUTE_MS);
    expect_job("train", "FAILED 125");
    assert_contains(job("train")->reason,
                    "node n1 could not take rank 0: the node has no free port");
    expect_free("n1", "CPU=1");
}

TEST(room_is_given_out_again_only_when_its_processes_are_gone)
{
    begin();
    add_node("n1", "GPU=1")->stubborn = true;
    submit("old", "GPU=1");
    remove_group("old");
    submit("new", "GPU=1");
    pass(GRACE_MS - 1);
    expect_state("new", "PENDING");
    pass(1);
    expect_job("old", "CANCELLED 125");
    expect_job("new", "RUNNING");
}

TEST(a_bare_lease_holds_room_without_a_process_across_a_restart)
{
    begin();
    add_node("n1", "GPU=1");
    create("pool", "GPU=1");
    submit("lease", "GPU=0.6", .group = "pool", .bare = true);
    restart_head();
    submit("work", "GPU=0.6", .group = "pool");
    expect_job("lease", "RUNNING");
    ck_assert_int_eq(started("lease"), 0);
    expect_job("work", "PENDING");

    cancel_job("lease");
    expect_job("work", "RUNNING");
}
