/* A job's --env, and the report of a detached one. */
#include "client/cli/submitting.h"

#include "client/cli/job_view.h"
#include "client/cli/leftover.h"

const struct flag environment_flags[] = {
    FLAG("env", "NAME=VALUE", "set this in each rank's environment", .repeats = true),
    FLAG("unset-env", "NAME", "take this out of each rank's environment", .repeats = true),
    {0},
};

/* The names to unset come last, and so win. */
const char *const *overrides_from_flags(struct invocation *invocation)
{
    struct text_list set = flag_texts(invocation, "env");
    struct text_list unset = flag_texts(invocation, "unset-env");
    const char **all = ARENA_NEW(&invocation->arena, const char *, set.count + unset.count + 1);
    const char **end = all;
    EACH (variable, set) {
        if (!strchr(*variable, '='))
            quit_with(EXIT_INVALID, "--env takes NAME=VALUE, not '%.60s'", *variable);
        *end++ = *variable;
    }
    EACH (name, unset) {
        if (strpbrk(*name, "=*, "))
            quit_with(EXIT_INVALID, "--unset-env takes one variable's name, not '%.60s'", *name);
        *end++ = *name;
    }
    return all;
}

int report_detached(struct invocation *invocation, gangway_call *submit)
{
    leftover_expect(LEFTOVER_JOB, submit);
    const char *id = arena_format(&invocation->arena, "%s", gangway_call_id(submit));
    confirm(submit);
    if (flag_given(invocation, "json"))
        return show_changed(invocation, &JOB, id, print_job);
    print_line("%s", id);
    return EXIT_DONE;
}
