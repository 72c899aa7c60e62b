/* Keeps each rank's newest figures in its launch's record. */
#include "coordinator/core/jobs/usage.h"

static int64_t within(int64_t value, int64_t most)
{
    return MIN(MAX(value, 0), most);
}

/* Whatever a node says, a sum over a job's ranks must not overflow. */
static struct rank_usage bounded(struct rank_usage usage)
{
    usage.cpu_seconds = MIN(MAX(usage.cpu_seconds, 0), (double)MAX_AMOUNT);
    usage.cpus = MIN(MAX(usage.cpus, 0), (double)MAX_AMOUNT);
    usage.memory = within(usage.memory, MAX_AMOUNT);
    usage.peak_memory = within(usage.peak_memory, MAX_AMOUNT);
    usage.gpu_utilization.value = within(usage.gpu_utilization.value, 100);
    usage.gpu_memory.value = within(usage.gpu_memory.value, MAX_AMOUNT);
    return usage;
}

void usage_take_report(struct coordinator *core, const struct node *node,
                       const struct usage_report *report)
{
    const struct job *job = job_find(core, report->key.job);
    if (!report->pid || !job || !job_has_active_launch(job) ||
        job->progress.rounds != report->key.round || report->rank >= job->spec->ranks)
        return;
    const struct job_launch *launch = job->launch;
    struct rank_record *rank = &launch->record->ranks.items[report->rank];
    if (rank->state != RANK_RUNNING || launch->sites[rank->site].node != node)
        return;
    rank->pid = report->pid;
    rank->usage = bounded(report->usage);
}

void usage_take_lease(struct coordinator *core, const struct node *node,
                      const struct lease_report *report)
{
    usage_take_report(
        core, node, &(struct usage_report){report->key, report->rank, report->pid, report->usage});
}
