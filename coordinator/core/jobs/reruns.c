/*
 * An ended job keeps the names that its --env set, but not their values. A rerun has to be given
 * those again: without them it would be another job, and nobody would know.
 */
#include "coordinator/core/jobs/reruns.h"

static struct text_list without_values(const struct text_list *overrides, struct arena *arena)
{
    struct text_list names = {ARENA_NEW(arena, const char *, overrides->count), 0};
    EACH (variable, *overrides) {
        size_t length = strcspn(*variable, "=");
        names.items[names.count++] = arena_copy(arena, *variable, length + !!(*variable)[length]);
    }
    return names;
}

void rerun_withhold_values(struct job_spec *spec, struct arena *arena)
{
    spec->launch.overrides = without_values(&spec->launch.overrides, arena);
    if (spec->roles.count)
        spec->roles.items =
            (void *)arena_copy(arena, spec->roles.items, spec->roles.count * sizeof(struct role));
    EACH (role, spec->roles)
        role->overrides = without_values(&role->overrides, arena);
}

/* Of overrides that are sorted by name. */
static int compare_names(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    size_t length = strcspn(a, "=");
    return length == strcspn(b, "=") ? memcmp(a, b, length) : COMPARE(length, strcspn(b, "="));
}

/* The original's overrides that the caller does not give anew, and then the caller's. */
static bool merge_overrides(const struct job *original, const struct text_list *given,
                            struct arena *arena, struct text_list *merged, struct error *error)
{
    const struct text_list *kept = &original->spec->launch.overrides;
    struct text_list sorted = {ARENA_NEW(arena, const char *, given->count + 1), 0};
    EACH (variable, *given)
        sorted.items[sorted.count++] = *variable;
    SORT(sorted, compare_names);

    *merged = (struct text_list){ARENA_NEW(arena, const char *, kept->count + given->count), 0};
    struct sentence missing = {0};
    EACH (variable, *kept) {
        if (bsearch(variable, sorted.items, sorted.count, sizeof(*variable), compare_names))
            continue;
        if (!entry_is_live(&original->entry) && strchr(*variable, '='))
            sentence_add(&missing, " --env %.100sVALUE", *variable);
        merged->items[merged->count++] = *variable;
    }
    EACH (variable, *given)
        merged->items[merged->count++] = *variable;
    return !missing.length ||
           fail(error, ERROR_REFUSED,
                "the values of job %s's --env were deleted when it ended, since they may be "
                "secrets: give them again, with%s",
                entry_title(&original->entry).text, missing.text);
}

static bool roles_are_whole(const struct job *original, struct error *error)
{
    EACH (role, original->spec->roles)
        EACH (variable, role->overrides)
            if (!entry_is_live(&original->entry) && strchr(*variable, '='))
                return fail(
                    error, ERROR_REFUSED,
                    "the values of role %s's env were deleted when job %s ended, since they "
                    "may be secrets: submit its file again",
                    role->name, entry_title(&original->entry).text);
    return true;
}

bool rerun_prepare(const struct job *original, const struct rerun_job *rerun, struct arena *arena,
                   struct submit_job *submit, struct error *error)
{
    *submit = (struct submit_job){
        .id = rerun->id, .spec = *original->spec, .outlives_silence = rerun->outlives_silence};
    struct job_spec *spec = &submit->spec;
    if (!spec->launch.command.count)
        return fail(error, ERROR_REFUSED, "a lease has no command to run again");
    if (spec->launch.pty && rerun->detached)
        return fail(error, ERROR_REFUSED, "job %s had a terminal, so it cannot run detached",
                    entry_title(&original->entry).text);
    spec->user = rerun->user;
    spec->detached = rerun->detached;
    spec->launch.environment = rerun->environment;
    spec->launch.input = spec->launch.pty;
    if (spec->own_group) {
        spec->group = rerun->own_group;
        spec->own_group = (void *)arena_copy(arena, spec->own_group, sizeof(*spec->own_group));
        spec->own_group->user = rerun->user;
    }
    return roles_are_whole(original, error) &&
           merge_overrides(original, &rerun->overrides, arena, &spec->launch.overrides, error);
}
