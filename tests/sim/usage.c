/* What ranks use: their supervisors' readings, and the judge of what the coordinator shows of them.
 */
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

static void measure(void *subject, int64_t number)
{
    struct machine *machine = subject;
    struct process *process = machine_find_process(machine, number);
    if (!process || process->gone || process->orphaned)
        return;
    process->usage.cpu_seconds++;
    tell(machine, process);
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
            job->launch->ranks[process->key.rank].usage.cpu_seconds != process->usage.cpu_seconds)
            return "a rank's newest figures have not reached the coordinator";
    }
    return NULL;
}
