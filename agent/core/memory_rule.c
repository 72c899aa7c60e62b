#include "agent/core/memory_rule.h"

#include "agent/core/state.h"
#include "common/log.h"

#include <assert.h>

struct survey {
    int64_t used; /* by all ranks */
    const struct held_lease *furthest;
    int64_t excess; /* of that one, over its reservation */
    bool is_freeing;
};

/* One that is stuck in the kernel can free nothing. */
static struct survey survey_ranks(const struct agent *agent)
{
    struct survey survey = {0};
    EACH_IN_CHAIN (lease, agent->with_processes, struct held_lease, among_running) {
        const struct lease_report *report = &lease->report;
        survey.used += report->usage.memory;
        if (report->stuck_pid)
            continue;
        survey.is_freeing |= report->kill.cause != KILLED_FOR_NOTHING;
        int64_t excess =
            report->usage.memory - resources_get(&lease->terms->resources, RESOURCE_MEMORY);
        if (!survey.furthest || excess > survey.excess) {
            survey.furthest = lease;
            survey.excess = excess;
        }
    }
    return survey;
}

bool agent_find_victim(const struct agent *agent, const struct machine_memory *machine,
                       int64_t unseen, struct victim *victim)
{
    struct survey survey = survey_ranks(agent);
    int64_t used = survey.used + unseen;
    int64_t excess = survey.excess + unseen;
    if (!survey.furthest || excess <= 0 || survey.is_freeing)
        return false;
    int64_t offer = resources_get(&agent->spec->capacity, RESOURCE_MEMORY);
    *victim = (struct victim){survey.furthest->key,
                              {KILLED_FOR_NODE, survey.furthest->report.usage.memory, offer}};
    if (offer && used > offer)
        return true;
    /* Where other programs hold more than this rank is over, its end would be no cure. */
    victim->kill = (struct rank_kill){KILLED_FOR_MACHINE, victim->kill.used, 0};
    return used > machine->ceiling || (machine->is_short && excess > machine->taken - used);
}

void agent_rank_killed(struct agent *agent, struct rank_key key, const struct rank_kill *kill)
{
    struct held_lease *lease = held_lease_find(agent, key);
    assert(lease && lease->has_process);
    if (lease->report.kill.cause != KILLED_FOR_NOTHING)
        return;
    lease->report.kill = *kill;
    log_warning("rank %u of job %s is killed (%s), at %lld", key.rank,
                id_short_text(key.round.job).text, kill_cause_names.items[kill->cause],
                (long long)kill->used);
}

void agent_set_enforcement(struct agent *agent, enum enforcement how, const char *reason)
{
    agent->enforcement = how;
    agent->enforcement_reason = reason;
}
