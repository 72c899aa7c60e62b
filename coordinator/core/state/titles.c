/* People know jobs and each other by name, and seldom know an id. */
#include "coordinator/core/state/titles.h"
#include "coordinator/core/state/ties.h"

#include <stdio.h>

static struct description describe(const char *noun, struct entry_title title, const char *user)
{
    struct description out;
    snprintf(out.text, sizeof(out.text), "%s %s%s%s", noun, title.text, *user ? " of " : "", user);
    return out;
}

struct description job_describe(const struct job *job)
{
    return describe(job->spec->launch.command.count ? "job" : "lease", job_title(job),
                    job->spec->user);
}

struct description group_describe(const struct coordinator *core, const struct group *group)
{
    const struct job *job = job_find(core, group->progress.job);
    return job ? job_describe(job)
               : describe("group", entry_title(&group->entry), group->spec->user);
}
