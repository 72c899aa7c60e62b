/* A large job gets its turn among the small ones of its group. */
#include "tests/unit/coordinator/fixture.h"

static void finish(const char *name)
{
    process_exit(rank(name, 0), 0, NULL);
    settle();
}

/* Only `passer` is in the way of `big`, and `next` would fit. */
static void reach_an_earmark(void)
{
    begin_with((struct coordinator_options){.earmark_limit_ms = MINUTE_MS});
    add_node("n1", "CPU=3,x=1");
    create("sweep", "CPU=2,x=1 CPU=1");
    submit("first", "CPU=1", .group = "sweep", .indices = "0");
    submit("big", "CPU=2", .group = "sweep", .indices = "0");
    submit("passer", "CPU=1", .group = "sweep", .indices = "0");
    submit("next", "CPU=1", .group = "sweep", .indices = "0");
    expect_job("passer", "RUNNING");
    finish("first");
    expect_job("next", "PENDING");
}

TEST(a_large_job_runs_when_those_that_passed_it_have_ended)
{
    reach_an_earmark();
    assert_contains(job("next")->reason, "big came first");
    finish("passer");
    expect_job("big", "RUNNING");
    finish("big");
    expect_job("next", "RUNNING");
    expect_books_agree();
}

TEST(jobs_that_want_other_room_pass_an_earmark)
{
    reach_an_earmark();
    submit("shell", "CPU=0", .group = "sweep");
    submit("licensed", "x=1", .group = "sweep");
    submit("elsewhere", "CPU=1", .group = "sweep", .indices = "1");
    expect_job("shell", "RUNNING");
    expect_job("licensed", "RUNNING");
    expect_job("elsewhere", "RUNNING");
}

TEST(an_earmark_goes_with_its_job)
{
    reach_an_earmark();
    cancel_job("big");
    expect_job("next", "RUNNING");
}

TEST(a_jobs_earmark_expires_and_its_next_lasts_twice_as_long)
{
    reach_an_earmark();
    pass(MINUTE_MS - 1);
    expect_job("next", "PENDING");
    pass(1);
    expect_job("next", "RUNNING");

    submit("last", "CPU=1", .group = "sweep", .indices = "0");
    finish("passer");
    pass(2 * MINUTE_MS - 1);
    expect_job("last", "PENDING");
    pass(1);
    expect_job("last", "RUNNING");
}
