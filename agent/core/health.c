/*
 * Runs the health check, and examines the node after a failure.
 *
 * The first failure of a launch is reported at once, like any end. But the end of the launch's last
 * rank on this node counts only when the GPUs have been sampled since, and a check has run since.
 * So the coordinator knows of bad hardware before it decides what the failure costs the job.
 */
#include "agent/core/state.h"

#include "common/log.h"
#include "common/memory.h"

#include <assert.h>
#include <sys/param.h>

void health_init(struct agent *agent, const struct health_options *options)
{
    struct health *health = &agent->health;
    *health = (struct health){
        .io = options->io,
        .gpus.items = must_allocate(options->gpus.count, sizeof(struct watched_gpu)),
        .check_interval_us = options->check_interval_ms * MILLISECOND_US,
        .check_due_us = INT64_MIN,
        .check = options->check_interval_ms ? CHECK_UNKNOWN : CHECK_NONE,
    };
    EACH (position, options->gpus)
        health->gpus.items[health->gpus.count++].position = *position;
}

void health_free(struct agent *agent)
{
    free(agent->health.gpus.items);
}

void agent_check_ended(struct agent *agent, const char *failure)
{
    struct health *health = &agent->health;
    assert(health->checks_ended < health->checks_begun);
    enum check_result earlier = health->check;
    health->checks_ended++;
    health->check_due_us = 0;
    health->check = failure ? CHECK_FAILED : CHECK_PASSED;
    finding_set(health->check_failure, failure ?: "");
    if (failure && earlier != CHECK_FAILED)
        log_warning("the health check fails: %s", failure);
    if (!failure && earlier == CHECK_FAILED)
        log_info("the health check passes again");
    /* Each failure is news: an operator may have resumed the node since the last. */
    if (failure || earlier != CHECK_PASSED)
        findings_report(agent);
}

static bool is_examined(const struct agent *agent, const struct held_lease *lease)
{
    return agent->leaving || (agent->health.checks_ended >= lease->awaited_check &&
                              gpus_have_answered(agent, lease->awaited_question));
}

static bool is_last_of_its_round(const struct held_lease *lease)
{
    EACH_IN_CHAIN (other, lease->round->leases, struct held_lease, in_round)
        if (other != lease && other->report.status != LEASE_ENDED)
            return false;
    return true;
}

static void await(const struct health *health, struct held_lease *lease, int64_t question)
{
    lease->awaited_question = question;
    lease->awaited_check = health->check == CHECK_NONE ? 0 : health->checks_begun + 1;
}

/* The first turn asks each GPU once. */
void health_examine_again(struct agent *agent, struct held_lease *lease)
{
    await(&agent->health, lease, agent->health.gpus.count);
    chain_append(&agent->health.examined, &lease->in_examined);
}

void health_examine(struct agent *agent, struct held_lease *lease)
{
    struct health *health = &agent->health;
    if (!health->gpus.count && health->check == CHECK_NONE)
        return;
    lease->round->failed |= !lease->stopping && lease->report.exit_code;
    if (!lease->round->failed || lease->forgotten || !is_last_of_its_round(lease))
        return;
    await(health, lease, health->questions);
    if (!is_examined(agent, lease)) {
        lease->report.examination = EXAMINATION_PENDING;
        chain_append(&health->examined, &lease->in_examined);
    }
}

/* True if one of those that go on needs a check that has not begun. */
static bool finish_examinations(struct agent *agent)
{
    struct health *health = &agent->health;
    bool wants_check = false;
    EACH_IN_CHAIN (lease, health->examined, struct held_lease, in_examined) {
        if (!is_examined(agent, lease)) {
            wants_check |= lease->awaited_check > health->checks_begun;
            continue;
        }
        chain_remove(&health->examined, &lease->in_examined);
        lease->report.examination =
            health->check == CHECK_FAILED ? EXAMINATION_FAILED : EXAMINATION_NONE;
        agent_report(agent, &(struct report){REPORT_LEASE, .lease = lease->report});
    }
    return wants_check;
}

static int64_t check_turn(struct agent *agent, struct instant now, bool at_once)
{
    struct health *health = &agent->health;
    if (health->check == CHECK_NONE || health->checks_ended < health->checks_begun ||
        agent->leaving)
        return NEVER_US;
    health->check_due_us = health->check_due_us ?: now.steady_us + health->check_interval_us;
    if (!at_once && now.steady_us < health->check_due_us)
        return health->check_due_us;
    health->checks_begun++;
    health->io.check(health->io.context);
    return NEVER_US;
}

int64_t health_turn(struct agent *agent, struct instant now)
{
    int64_t gpus_due_us = gpus_turn(agent, now);
    int64_t check_due_us = check_turn(agent, now, finish_examinations(agent));
    return MIN(gpus_due_us, check_due_us);
}
