/* Who is killed for memory when the machine, not the node's offer, runs out. The simulator has the
 * rest. */
#include "agent/core/memory_rule.h"
#include "tests/unit/agent/rig.h"

static const struct machine_memory ROOMY = {.ceiling = INT64_MAX};

static struct rank_key run_rank_using(int64_t memory)
{
    rig_start();
    rig_run_rank(0);
    struct rank_key key = {the_round(), 0};
    agent_rank_measured(rig.agent, key, 4711, &(struct rank_usage){.memory = memory});
    return key;
}

static enum kill_cause verdict(struct machine_memory machine, int64_t unseen)
{
    struct victim victim;
    return agent_find_victim(rig.agent, &machine, unseen, &victim) ? victim.kill.cause
                                                                   : KILLED_FOR_NOTHING;
}

TEST(a_node_that_offers_no_memory_kills_only_for_its_machine)
{
    run_rank_using(1000);
    ck_assert_int_eq(verdict(ROOMY, 0), KILLED_FOR_NOTHING);
    ck_assert_int_eq(verdict((struct machine_memory){.ceiling = 1000}, 0), KILLED_FOR_NOTHING);
    ck_assert_int_eq(verdict((struct machine_memory){.ceiling = 1000}, 1), KILLED_FOR_MACHINE);
    ck_assert_int_eq(verdict((struct machine_memory){.ceiling = 999}, 0), KILLED_FOR_MACHINE);
}

TEST(no_rank_dies_for_a_machine_that_other_programs_have_filled)
{
    run_rank_using(1000);
    ck_assert_int_eq(verdict((struct machine_memory){INT64_MAX, true, 5000}, 0),
                     KILLED_FOR_NOTHING);
    ck_assert_int_eq(verdict((struct machine_memory){INT64_MAX, true, 1500}, 0),
                     KILLED_FOR_MACHINE);
}

TEST(the_end_of_a_killed_rank_says_why_and_has_its_last_figures)
{
    struct rank_key key = run_rank_using(1000);
    agent_rank_killed(rig.agent, key, &(struct rank_kill){KILLED_AT_LIMIT, 1000, 900});
    agent_rank_killed(rig.agent, key, &(struct rank_kill){KILLED_FOR_NODE, 1, 1});
    ck_assert_int_eq(verdict((struct machine_memory){.ceiling = 1}, 0), KILLED_FOR_NOTHING);
    ck_assert_str_eq(rig_end(0, (struct rank_outcome){.exit_code = 137}), "r0:exited");
    const struct lease_report *report = &rig.poll.reports.items[0].lease;
    ck_assert_int_eq(report->kill.cause, KILLED_AT_LIMIT);
    ck_assert_int_eq(report->usage.memory, 1000);
    ck_assert_uint_eq(rig.poll.usage.count, 0);
}
