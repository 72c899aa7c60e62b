/*
 * What the ranks are measured to use. It is kept in each lease's report, and so is in an inventory
 * and in the report of the rank's end. In between it rides on heartbeats, and causes no message.
 */
#include "agent/core/state.h"

#include <assert.h>
#include <sys/param.h>

enum {
    /* Between two reports of one rank. The pause doubles from the first to the last. */
    FIRST_PAUSE_MS = 250,
    LAST_PAUSE_MS = 4000,
    MAX_REPORTS_PER_POLL = 2048,
};

void agent_rank_measured(struct agent *agent, struct rank_key key, uint32_t pid,
                         const struct rank_usage *usage)
{
    struct held_lease *lease = held_lease_find(agent, key);
    assert(lease && lease->has_process);
    lease->report.pid = pid;
    lease->report.usage = *usage;
    chain_append(&agent->with_processes, &lease->among_running);
    gpus_measure(agent, lease, &lease->report.usage);
    chain_append(&agent->measured, &lease->in_measured);
}

struct usage_report_list usage_take_due(struct agent *agent, struct instant now,
                                        struct arena *arena)
{
    uint32_t most = MIN(agent->measured.count, (uint32_t)MAX_REPORTS_PER_POLL);
    struct usage_report_list due = {ARENA_NEW(arena, struct usage_report, most), 0};
    EACH_IN_CHAIN (lease, agent->measured, struct held_lease, in_measured) {
        if (due.count == most || now.steady_us < lease->usage_due_us)
            continue;
        chain_remove(&agent->measured, &lease->in_measured);
        lease->usage_pause_ms = MIN(MAX(2 * lease->usage_pause_ms, FIRST_PAUSE_MS), LAST_PAUSE_MS);
        lease->usage_due_us = now.steady_us + lease->usage_pause_ms * MILLISECOND_US;
        due.items[due.count++] = (struct usage_report){lease->key.round, lease->key.rank,
                                                       lease->report.pid, lease->report.usage};
    }
    return due;
}
