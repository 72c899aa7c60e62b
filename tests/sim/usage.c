/*
 * What ranks use: their supervisors' readings, the kills for memory, and the judge of those and of
 * what the coordinator shows.
 */
#include "agent/core/memory_rule.h"
#include "tests/sim/sim.h"

/* Whole seconds while a rank runs, so that its last figure can be told from all others. */
#define LAST_CPU_SECONDS 0.5

static uint32_t pid_of(struct id job, uint32_t attempt, uint32_t rank)
{
    return (uint32_t)job.bytes[0] << 16 | attempt << 8 | (rank + 1);
}

static void tell(const struct machine *machine, const struct process *process)
{
    agent_rank_measured(machine->agent, process->key,
                        pid_of(process->key.round.job, process->attempt, process->key.rank),
                        &process->usage);
}

static int64_t excess_of(const struct process *process)
{
    return process->usage.memory - process->reserved_memory;
}

/* By the process table: the most that a rank is over, if one has to go. Otherwise zero. */
static int64_t fatal_excess(const struct machine *machine)
{
    int64_t used = 0;
    int64_t most = 0;
    EACH_IN_CHAIN (process, machine->processes, struct process, link) {
        used += process->usage.memory;
        if (process->killed && !process->known_stuck)
            return 0;
        if (!process->known_stuck)
            most = MAX(most, excess_of(process));
    }
    return used > resources_get(&machine->spec->capacity, RESOURCE_MEMORY) ? most : 0;
}

static void keep_memory_rule(struct machine *machine)
{
    struct victim victim;
    bool found = agent_find_victim(machine->agent, &(struct machine_memory){.ceiling = INT64_MAX},
                                   0, &victim);
    int64_t excess = fatal_excess(machine);
    require(found == (excess > 0), found
                                       ? "a rank is killed though there is memory for it"
                                       : "the ranks have more than the node offers, and all live");
    EACH_IN_CHAIN (process, machine->processes, struct process, link) {
        if (!found || memcmp(&process->key, &victim.key, sizeof(victim.key)) != 0)
            continue;
        require(excess_of(process) == excess, "another rank is further over its reservation");
        trace(&machine->place, "KILLS rank %u of job %s for memory", process->key.rank,
              NAME(process->key.round.job));
        coverage.memory_kills++;
        item_find(process->key.round.job)->killed_for_memory = true;
        agent_rank_killed(machine->agent, victim.key, &victim.kill);
        machine_kill_rank(machine, process);
    }
}

static void measure(void *subject, int64_t number)
{
    struct machine *machine = subject;
    struct process *process = machine_find_process(machine, number);
    if (!process || process->gone || process->orphaned)
        return;
    process->usage.cpu_seconds++;
    process->usage.memory = chance(93) ? between(0, process->reserved_memory + 1) : between(0, 16);
    tell(machine, process);
    keep_memory_rule(machine);
    /* The first figure after the faults makes up for any that was lost. */
    if (world.chaos)
        after(between(0, SECONDS(2)), &machine->place, measure, machine, number);
}

void usage_begin(struct machine *machine, const struct process *process)
{
    after(between(0, SECONDS(0.2)), &machine->place, measure, machine, process->number);
}

void usage_end(const struct machine *machine, struct process *process)
{
    process->usage.cpu_seconds += LAST_CPU_SECONDS;
    tell(machine, process);
}

void usage_check_shown(const struct job_view *job)
{
    require(!strstr(job->reason, "killed for memory") || job->array ||
                item_find(job->id)->killed_for_memory,
            "%s is said to have been killed for memory", NAME(job->id));
    EACH (rank, job->ranks) {
        if (!rank->usage)
            continue;
        coverage.usage_shown++;
        uint32_t attempt = job->attempts.items[job->attempts.count - 1].attempt;
        double seconds = rank->usage->cpu_seconds;
        require(rank->pid.value == pid_of(job->id, attempt, rank->rank),
                "rank %u of %s is shown with another's figures", rank->rank, NAME(job->id));
        require(rank->state != RANK_SUCCEEDED ||
                    seconds - (double)(int64_t)seconds == LAST_CPU_SECONDS,
                "rank %u of %s has ended, and its last figures are not shown", rank->rank,
                NAME(job->id));
    }
}

const char *usage_unsettled(const struct machine *machine)
{
    EACH_IN_CHAIN (process, machine->processes, struct process, link) {
        const struct job *job = job_find(world.head.core, process->key.round.job);
        if (job && job_has_active_launch(job) && job->progress.rounds == process->key.round.round &&
            job->launch->record->ranks.items[process->key.rank].usage.cpu_seconds !=
                process->usage.cpu_seconds)
            return "a rank's newest figures have not reached the coordinator";
    }
    return NULL;
}
