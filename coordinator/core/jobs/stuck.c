/* Keeps the agents' word of stuck processes, for reasons and warnings. */
#include "coordinator/core/jobs/stuck.h"
#include "coordinator/core/state/state.h"

#include <stdio.h>

void stuck_note(struct coordinator *core, struct job_launch *launch,
                const struct lease_report *report)
{
    struct rank_flags *flags = &launch->ranks[report->rank];
    flags->stuck_pid = report->stuck_pid;
    snprintf(flags->stuck_name, sizeof(flags->stuck_name), "%s", report->stuck_name);
    text_make_printable(flags->stuck_name);
    chain_append(&core->jobs.stuck, &launch->among_stuck);
}

const char *stuck_describe(const struct coordinator *core, const struct job *job)
{
    if (!job_has_active_launch(job))
        return NULL;
    const struct launch_record *record = job->launch->record;
    struct sentence text = {0};
    for (uint32_t number = 0; number < record->ranks.count; number++) {
        const struct rank_record *rank = &record->ranks.items[number];
        const struct rank_flags *flags = &job->launch->ranks[number];
        if (flags->stuck_pid && rank->state == RANK_RUNNING)
            sentence_add(&text, "%sprocess %u (%s) of rank %u on node %s",
                         text.length ? ", " : "SIGKILL does not end ", flags->stuck_pid,
                         flags->stuck_name, number, record->sites.items[rank->site].name);
    }
    return text.length ? SCRATCH_TEXT(core, "%s", text.text) : NULL;
}
