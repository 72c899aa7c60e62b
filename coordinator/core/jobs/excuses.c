/* A job can itself make every check fail, as by filling a disk, and must not go round for ever. */
#include "coordinator/core/jobs/excuses.h"
#include "coordinator/core/cluster/drains.h"

enum {
    MOST_EXCUSES_IN_A_ROW = 3,
    LONG_ATTEMPT_MS = 60 * 60 * 1000, /* which begins a new row */
};

const char *job_take_excuse(struct coordinator *core, struct job *job, const struct node *node)
{
    const struct drain *drain = drain_find(core, node, DRAIN_BY_CHECK, "");
    if (!drain || job->progress.cause != STOP_FAILURE)
        return NULL;
    if (core->now.wall_ms - job->launch->record->started_at >= LONG_ATTEMPT_MS)
        job->launch->setbacks.excuses = 0;
    if (job->launch->setbacks.excuses == MOST_EXCUSES_IN_A_ROW)
        return NULL;
    job->launch->setbacks.excuses++;
    return SCRATCH_TEXT(core, "%.1000s, and then node %s failed its health check: %.600s",
                        job->entry.note, node->entry.name, drain->reason);
}
