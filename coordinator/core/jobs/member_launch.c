/* A member has its array's spec, and gets its index only as its ranks are started. */
#include "coordinator/core/jobs/member_launch.h"

static const char *with_index(struct coordinator *core, const char *pattern, const char *index)
{
    char *text = arena_allocate(&core->work->scratch, strlen(pattern) + 1, strlen(index));
    for (char *end = text; *pattern; pattern++) {
        if (*pattern == '%' && pattern[1] == 'i') {
            end = stpcpy(end, index);
            pattern++;
        } else {
            if (*pattern == '%')
                *end++ = *pattern++;
            *end++ = *pattern;
        }
    }
    /* A path so long cannot be opened, but the command must still be one that the agent can read.
     */
    return SCRATCH_TEXT(core, "%.*s", MAX_PATH_BYTES, text);
}

void array_complete_launch(struct coordinator *core, const struct job *job, struct launch *launch)
{
    if (!spec_is_member(job->spec))
        return;
    const char *index = SCRATCH_TEXT(core, "%u", member_index(job->entry.id));
    struct text_list overrides = {
        ARENA_NEW(&core->work->scratch, const char *, launch->overrides.count + 2), 0};
    overrides.items[overrides.count++] = SCRATCH_TEXT(core, "GANGWAY_ARRAY_INDEX=%s", index);
    overrides.items[overrides.count++] =
        SCRATCH_TEXT(core, "GANGWAY_ARRAY_ID=%s", id_text(member_array_id(job->entry.id)).text);
    EACH (variable, launch->overrides)
        overrides.items[overrides.count++] = *variable;
    launch->overrides = overrides;
    launch->output = with_index(core, launch->output, index);
}
