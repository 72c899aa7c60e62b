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

/* Those that failed; and the cancelled ones, unless those were picked out beside failures. */
static bool choose_indices(const struct job *original, struct arena *arena,
                           struct array_spec *array, struct error *error)
{
    const struct array_record *record = &job_array(original)->record;
    struct index_list chosen = ranges_copy(&record->failed);
    if (!chosen.count || original->progress.cause != STOP_NONE) {
        struct index_list cancelled = ranges_copy(&record->cancelled);
        ranges_move(&cancelled, &record->cancelled, &chosen);
        free(cancelled.items);
    }
    array->ranges = (struct index_list){
        (void *)arena_copy(arena, chosen.items, chosen.count * sizeof(uint32_t)), chosen.count};
    free(chosen.items);
    return chosen.count ||
           fail(error, ERROR_REFUSED, "no job of array %s has failed or been cancelled",
                job_title(original).text);
}

/* An array's rerun is an array of some of its indices, and a member's an array of one. */
static bool prepare_array(const struct job *original, struct arena *arena, struct job_spec *spec,
                          struct error *error)
{
    if (!spec->array)
        return true;
    spec->array = (void *)arena_copy(arena, spec->array, sizeof(*spec->array));
    spec->array->is_member = false;
    return !job_array(original) || choose_indices(original, arena, spec->array, error);
}

/* It waits for what the original still waited for, and never starts without what that lacked. */
static bool prepare_dependencies(const struct coordinator *core, const struct job *original,
                                 struct arena *arena, struct job_spec *spec, struct error *error)
{
    const struct dependencies *after = spec->after;
    spec->after = NULL;
    if (!after || !original->progress.held)
        return true;
    spec->after = ARENA_NEW(arena, struct dependencies, 1);
    spec->after->succeeded = after->succeeded;
    EACH (wanted, after->succeeded) {
        const struct job *target = job_find(core, wanted->id);
        if (!target || target->progress.state > JOB_SUCCEEDED)
            return fail(error, ERROR_REFUSED,
                        "job %s was to start after job %s, which %s: submit it anew, with --after",
                        job_title(original).text,
                        target ? job_title(target).text : id_short_text(wanted->id).text,
                        target ? "did not succeed" : "ended long ago");
    }
    struct by_id_list *ended = &spec->after->ended;
    ended->items = ARENA_NEW(arena, struct by_id, after->ended.count);
    EACH (wanted, after->ended)
        if (job_find(core, wanted->id))
            ended->items[ended->count++] = *wanted;
    return true;
}

bool rerun_prepare(const struct coordinator *core, const struct job *original,
                   const struct rerun_job *rerun, struct arena *arena, struct submit_job *submit,
                   struct error *error)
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
    return roles_are_whole(original, error) && prepare_array(original, arena, spec, error) &&
           prepare_dependencies(core, original, arena, spec, error) &&
           merge_overrides(original, &rerun->overrides, arena, &spec->launch.overrides, error);
}
