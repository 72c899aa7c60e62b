/* Questions about jobs that any layer may ask. */
#include "coordinator/core/state/jobs.h"
#include "coordinator/core/state/state.h"

struct job *job_find(const struct coordinator *core, struct id id)
{
    struct entry *entry = catalog_find(&core->jobs.catalog, id);
    return AS_JOB(entry ? entry : catalog_find(&core->jobs.bare_leases, id));
}

bool job_has_active_launch(const struct job *job)
{
    return job->launch && !job->launch->record->over;
}

bool job_has_started(const struct job *job, int64_t attempt)
{
    const struct attempt_view_list *attempts = &job->history->attempts;
    return attempts->count && attempts->items[attempts->count - 1].attempt >= attempt;
}
