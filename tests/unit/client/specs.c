#include "client/lib/specs.h"
#include "tests/unit/test.h"

static struct arena arena;
static struct error error;
static const char *const command[] = {"true", NULL};

static const struct {
    double gpus;
    uint32_t ranks_per_node;
    int64_t bundle_gpus;
} shares[] = {{1, 8, 80000}, {0.25, 2, 5000}, {0.25, 4, 10000}, {0.25, 5, 20000}, {0.6, 3, 30000}};

TEST_REPEATED(a_nodes_bundle_holds_its_ranks_fractions_device_by_device, COUNT_OF(shares))
{
    struct gangway_job_spec spec = {.command = command,
                                    .ranks = 2 * shares[_i].ranks_per_node,
                                    .ranks_per_node = shares[_i].ranks_per_node,
                                    .resources =
                                        GANGWAY_RESOURCES({"gpu", shares[_i].gpus}, {"CPU", 1.5})};
    struct job_spec job;
    ck_assert(convert_job(&spec, "ada", NULL, &arena, &job, &error));
    const struct bundle_run *run = job.own_group->bundles.items;
    ck_assert_uint_eq(run->count, 2);
    ck_assert_int_eq(resources_get(&run->resources, "GPU"), shares[_i].bundle_gpus);
    ck_assert_int_eq(resources_get(&run->resources, "CPU"), 15000 * shares[_i].ranks_per_node);
    ck_assert_int_eq(job.own_group->strategy, STRATEGY_STRICT_SPREAD);
}

TEST(a_plain_job_yields_has_a_grace_time_and_is_fenced_only_if_it_may_restart)
{
    struct gangway_job_spec spec = {.command = command};
    struct job_spec job;
    ck_assert(convert_job(&spec, "ada", NULL, &arena, &job, &error));
    ck_assert_int_eq(job.own_group->on_loss, ON_LOSS_YIELD);
    ck_assert_int_eq(job.launch.grace_ms, 10000);
    ck_assert_int_eq(job.launch.fence_after_ms, 0);
    spec.max_restarts = 1;
    ck_assert(convert_job(&spec, "ada", NULL, &arena, &job, &error));
    ck_assert_int_eq(job.launch.fence_after_ms, 300000);
}

TEST(the_token_stays_behind)
{
    const char *environment[] = {"GANGWAY_TOKEN=another", "COPY=x secret y", "A=1", "broken", NULL};
    struct gangway_job_spec spec = {.command = command, .environment = environment};
    struct job_spec job;
    ck_assert(convert_job(&spec, "ada", "secret", &arena, &job, &error));
    ck_assert_uint_eq(job.launch.environment.count, 1);
    ck_assert_str_eq(job.launch.environment.items[0], "A=1");
}

TEST(equal_neighbouring_bundles_travel_as_one_run)
{
    const char *rack[] = {"rack=r1", NULL};
    struct gangway_bundles bundles[] = {{1, GANGWAY_RESOURCES({"CPU", 1}), NULL},
                                        {2, GANGWAY_RESOURCES({"cpu", 1}, {"GPU", 0}), NULL},
                                        {1, GANGWAY_RESOURCES({"CPU", 1}), rack}};
    struct bundle_run_list runs;
    ck_assert(convert_bundles(bundles, COUNT_OF(bundles), &arena, &runs, &error));
    ck_assert_uint_eq(runs.count, 2);
    ck_assert_uint_eq(runs.items[0].count, 3);
    ck_assert_uint_eq(runs.items[1].selectors.count, 1);
}
