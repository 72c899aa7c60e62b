/* Which groups placement leaves room for: the live ones, and no others. */
#include "tests/unit/coordinator/fixture.h"

/* No node has a disk, so these wait. */
#define FOURS "9:GPU=4,disk=1"

/* n1 has 4 GPUs free and n2 has 5, so one more goes to n1 unless there are bundles of 4. */
static void begin_two_nodes(void)
{
    begin();
    add_nodes(2, "GPU=8");
    create("first", "4:GPU=1");
    create("filler", "4:GPU=1");
    create("second", "3:GPU=1");
    remove_group("filler");
    pass(LINGER_MS);
}

static void expect_one_gpu_on(const char *name)
{
    create("probe", "GPU=1");
    expect_group("probe", text("CREATED %s", name));
    remove_group("probe");
    pass(LINGER_MS);
}

TEST(a_group_counts_until_it_is_removed_and_a_restart_changes_nothing)
{
    begin_two_nodes();
    expect_one_gpu_on("n1");
    create("fours", FOURS);
    expect_one_gpu_on("n2");
    restart_head();
    expect_one_gpu_on("n2");

    explain("fours");
    remove_group("fours");
    expect_one_gpu_on("n1");
    restart_head();
    expect_one_gpu_on("n1");
}

TEST(added_bundles_count_too)
{
    begin_two_nodes();
    change(resize_call("second", FOURS, NULL));
    expect_one_gpu_on("n2");
    restart_head();
    expect_one_gpu_on("n2");
}
