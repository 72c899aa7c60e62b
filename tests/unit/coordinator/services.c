/* A trainer and its service that both end while the coordinator is away. */
#include "tests/unit/coordinator/fixture.h"

static void submit_trainer_and_service(void)
{
    struct operation submit = submission("rl", "CPU=1", .ranks = 2);
    struct job_spec *spec = &submit.job_submit.spec;
    struct bundle_run run = spec->own_group->bundles.items[0];
    run.count = 1;
    spec->own_group->bundles = (struct bundle_run_list){(struct bundle_run[]){run, run}, 2};
    struct role roles[] = {
        {.name = "trainer", .ranks = 1, .command = spec->launch.command},
        {.name = "server", .ranks = 1, .service = true, .command = spec->launch.command}};
    spec->roles = (struct role_list){roles, 2};
    spec->whole_bundles = true;
    spec->resources.count = 0;
    change(submit);
}

TEST_REPEATED(which_ended_first_decides_and_not_which_is_heard_of_first, 8)
{
    uint32_t first_to_end = _i & 1;
    uint32_t last_heard = _i >> 1 & 1;
    bool is_same_node = _i & 4;
    begin();
    add_nodes(is_same_node ? 1 : 2, is_same_node ? "CPU=2" : "CPU=1");
    submit_trainer_and_service();
    head_kill();
    for (uint32_t i = 0; i < 2; i++) {
        pass(5 * SECOND_MS);
        process_exit(rank("rl", first_to_end ^ i), first_to_end ^ i ? 3 : 0, "");
    }
    struct machine *slow = rank("rl", last_heard)->machine;
    slow->frozen = true;
    start_head();
    pass(2 * SECOND_MS);
    slow->frozen = false;
    pass(2 * SECOND_MS);
    expect_job("rl", first_to_end ? "FAILED 3" : "SUCCEEDED 0");
    ck_assert_int_eq(job("rl")->failure != NULL, first_to_end);
}
