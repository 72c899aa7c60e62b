/* People know jobs and each other by name, and seldom know an id. */
#include "coordinator/core/state/titles.h"

#include <stdio.h>

static struct description describe(const char *noun, const struct entry *entry, const char *user)
{
    struct description out;
    snprintf(out.text, sizeof(out.text), "%s %s%s%s", noun, entry_title(entry).text,
             *user ? " of " : "", user);
    return out;
}

struct description job_describe(const struct job *job)
{
    return describe(job->spec->launch.command.count ? "job" : "lease", &job->entry,
                    job->spec->user);
}

struct description group_describe(const struct coordinator *core, const struct group *group)
{
    const struct job *job = job_find(core, group->progress.job);
    return job ? job_describe(job) : describe("group", &group->entry, group->spec->user);
}
