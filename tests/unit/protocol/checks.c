/* Which specs are acceptable. Each case spoils one thing in a good spec. */
#include "protocol/checks.h"
#include "common/clock.h"
#include "tests/unit/test.h"

static struct error error;

static const char *judge_bundles(uint32_t count, struct resource resource)
{
    struct bundle_run runs[] = {
        {2, {&(struct resource){"CPU", AMOUNT_ONE}, 1}, {0}},
        {count, {&resource, resource.name ? 1 : 0}, {0}},
    };
    return group_spec_check(&(struct group_spec){.bundles = {runs, 2}}, &error) ? "accepted"
                                                                                : error.message;
}

TEST(bundles_that_make_no_sense_are_refused)
{
    ck_assert(!group_spec_check(&(struct group_spec){0}, &error));
    ck_assert_int_eq(error.code, ERROR_INVALID);
    assert_contains(error.message, "at least one bundle");
    ck_assert_str_eq(judge_bundles(1, (struct resource){"GPU", 5000}), "accepted");
    assert_contains(judge_bundles(1, (struct resource){0}), "bundle 2 is empty");
    assert_contains(judge_bundles(0, (struct resource){"CPU", 1}), "at least 1");
    assert_contains(judge_bundles(1, (struct resource){"CPU", 0}), "above zero");
    assert_contains(judge_bundles(1, (struct resource){"CPU", -AMOUNT_ONE}), "above zero");
    assert_contains(judge_bundles(1, (struct resource){"GPU", 15000}), "GPU=1.5");
}

TEST(a_group_has_a_limited_number_of_bundles)
{
    struct resource cpu = {"CPU", 1};
    ck_assert_str_eq(judge_bundles(MAX_BUNDLES - 2, cpu), "accepted");
    assert_contains(judge_bundles(MAX_BUNDLES - 1, cpu), "65537 bundles are past the limit");
    assert_contains(judge_bundles(UINT32_MAX, cpu), "4294967297 bundles are past the limit");
}

TEST(a_node_s_label_is_its_name)
{
    struct label label = {NODE_LABEL, "a"};
    struct node_spec spec = {.name = "a", .labels = {&label, 1}};
    ck_assert(node_spec_check(&spec, NULL));
    spec.name = "b";
    ck_assert(!node_spec_check(&spec, &error));
    assert_contains(error.message, NODE_LABEL);
}

static struct job_spec good_job(void)
{
    static const char *command[] = {"true"};
    return (struct job_spec){.group = {{1}}, .ranks = 4, .launch.command = {command, 1}};
}

/* Judges the good job after the given assignments to `job`. */
#define JUDGE_JOB(...)                                             \
    ({                                                             \
        struct job_spec job = good_job();                          \
        __VA_ARGS__;                                               \
        job_spec_check(&job, &error) ? "accepted" : error.message; \
    })

TEST(a_job_needs_a_group_ranks_and_a_command)
{
    assert_contains(JUDGE_JOB(job.group = (struct id){0}), "needs a group");
    assert_contains(JUDGE_JOB(job.ranks = 0), "from 1 rank");
    assert_contains(JUDGE_JOB(job.ranks = MAX_BUNDLES + 1), "limit");
    assert_contains(JUDGE_JOB(job.ranks = 0, job.whole_bundles = true), "accepted");
    assert_contains(JUDGE_JOB(job.launch.command.count = 0), "needs a command");
    assert_contains(JUDGE_JOB(job.launch.command.count = 0, job.ranks = 1), "accepted");
}

TEST(a_job_is_fenced_exactly_when_it_may_restart)
{
    assert_contains(JUDGE_JOB(job.max_restarts = 1), "fence time");
    assert_contains(JUDGE_JOB(job.launch.fence_after_ms = MIN_FENCE_AFTER_MS), "only a job");
    assert_contains(JUDGE_JOB(job.max_restarts = 1, job.launch.fence_after_ms = MIN_FENCE_AFTER_MS),
                    "accepted");
}

TEST(an_output_pattern_has_only_known_marks)
{
    assert_contains(JUDGE_JOB(job.launch.output = "%j/%a.%r.100%%t"), "accepted");
    assert_contains(JUDGE_JOB(job.launch.output = "%j.%t"), "unknown mark '%t'");
    assert_contains(JUDGE_JOB(job.launch.output = "100%"), "unknown mark '%'");
}

TEST(a_job_s_details_are_checked)
{
    uint32_t indices[] = {3, 3, MAX_BUNDLES};
    const char *variable = "=x";
    struct bundle_run run = {3, {&(struct resource){"CPU", 1}, 1}, {0}};
    struct group_spec own = {.bundles = {&run, 1}};
    assert_contains(JUDGE_JOB(job.bundle_indices = (struct index_list){indices, 2}), "twice");
    assert_contains(JUDGE_JOB(job.bundle_indices = (struct index_list){indices + 2, 1}), "limit");
    assert_contains(JUDGE_JOB(job.launch.overrides = (struct text_list){&variable, 1}), "NAME=");
    assert_contains(JUDGE_JOB(job.timeout_ms = (struct maybe_int){true, -1}), "timeout");
    assert_contains(JUDGE_JOB(job.launch.grace_ms = MAX_DURATION_MS + 1), "grace time");
    assert_contains(JUDGE_JOB(job.name = "a\nb"), "job name");
    assert_contains(JUDGE_JOB(job.own_group = &own), "divide evenly");
    assert_contains(JUDGE_JOB(job.own_group = &own, job.ranks = 6), "accepted");
}
