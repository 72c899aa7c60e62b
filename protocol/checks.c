/* The checks of specs and calls that client and coordinator share. */
#include "protocol/checks.h"

#include "common/clock.h"
#include "protocol/roles.h"

#include <string.h>

static bool optional_name_check(const char *name, const char *what, struct error *error)
{
    return !name || !*name || name_check(name, what, error);
}

bool duration_check(int64_t duration_ms, const char *what, struct error *error)
{
    if (duration_ms < 0 || duration_ms > MAX_DURATION_MS)
        return fail(error, ERROR_INVALID, "the %s must be from zero to the limit of %d days", what,
                    MAX_DURATION_DAYS);
    return true;
}

bool node_spec_check(const struct node_spec *spec, struct error *error)
{
    if (!node_name_check(spec->name, error) || !labels_check(&spec->labels, error) ||
        !optional_name_check(spec->address, "node address", error) ||
        !optional_name_check(spec->head_address, "head address", error))
        return false;
    const char *named = labels_get(&spec->labels, NODE_LABEL);
    if (!named || strcmp(named, spec->name) != 0)
        return fail(error, ERROR_INVALID, "the label %s is always the node's name", NODE_LABEL);
    const struct device_set *gpus = devices_find(&spec->devices, RESOURCE_GPU);
    if (spec->gpu_uuids.count && (!gpus || gpus->ids.count != spec->gpu_uuids.count))
        return fail(error, ERROR_INVALID, "a node must give a UUID for each GPU, or for none");
    return resources_check_capacity(&spec->capacity, &spec->devices, error);
}

uint64_t bundle_runs_count(const struct bundle_run_list *runs)
{
    uint64_t count = 0;
    EACH (run, *runs)
        count += run->count;
    return count;
}

/* About what one bundle takes in a message that lists it. */
static uint64_t listed_bytes(const struct resource_list *resources)
{
    uint64_t bytes = 100;
    EACH (resource, *resources)
        bytes += strlen(resource->name) + 8;
    return bytes;
}

static bool runs_check(const struct bundle_run_list *runs, bool may_be_empty, struct error *error)
{
    uint64_t count = bundle_runs_count(runs);
    if (count == 0)
        return fail(error, ERROR_INVALID, "a group needs at least one bundle");
    if (count > MAX_BUNDLES)
        return fail(error, ERROR_INVALID, "%llu bundles are past the limit of %d a group",
                    (unsigned long long)count, MAX_BUNDLES);

    uint32_t index = 0;
    uint64_t bytes = 0;
    EACH (run, *runs) {
        if (run->count == 0)
            return fail(error, ERROR_INVALID, "a count of bundles must be at least 1");
        if (run->resources.count == 0 && !may_be_empty)
            return fail(error, ERROR_INVALID,
                        "bundle %u is empty or all zero: ask for some resource, as in CPU=1",
                        index);
        if (!resources_check_request(&run->resources, error) ||
            !selectors_check(&run->selectors, error))
            return false;
        index += run->count;
        bytes += run->count * listed_bytes(&run->resources);
    }
    if (bytes > MAX_LISTED_BYTES)
        return fail(error, ERROR_INVALID,
                    "so many bundles with so many resource names are past the limit of %d MiB for "
                    "a group's listing",
                    MAX_LISTED_BYTES >> 20);
    return true;
}

bool bundle_runs_check(const struct bundle_run_list *runs, struct error *error)
{
    return runs_check(runs, false, error);
}

static bool priority_check(int64_t priority, struct error *error)
{
    return (priority >= INT32_MIN && priority <= INT32_MAX) ||
           fail(error, ERROR_INVALID, "a priority must be from %d to %d", INT32_MIN, INT32_MAX);
}

static bool group_check(const struct group_spec *spec, bool may_be_empty, struct error *error)
{
    return priority_check(spec->priority, error) &&
           optional_name_check(spec->name, "group name", error) &&
           optional_name_check(spec->user, "user name", error) &&
           optional_name_check(spec->same, "label key", error) &&
           selectors_check(&spec->selectors, error) &&
           runs_check(&spec->bundles, may_be_empty, error);
}

bool group_spec_check(const struct group_spec *spec, struct error *error)
{
    return group_check(spec, false, error);
}

bool job_group_check(const struct group_spec *spec, struct error *error)
{
    return group_check(spec, true, error);
}

static bool variables_check(const struct text_list *variables, bool may_unset, struct error *error)
{
    EACH (variable, *variables)
        if (strcspn(*variable, "=") == 0 || (!may_unset && !strchr(*variable, '=')))
            return fail(error, ERROR_INVALID,
                        "an environment variable must be given as NAME=VALUE");
    return true;
}

/* A mark that was left as it is, such as Slurm's %t, would send every rank to one file. */
bool output_pattern_check(const char *pattern, struct error *error)
{
    for (const char *mark = pattern; mark && (mark = strchr(mark, '%')); mark += 2)
        if (!mark[1] || !strchr("jari%", mark[1]))
            return fail(error, ERROR_INVALID,
                        "the output pattern has an unknown mark '%.2s': use %%j for the job, %%a "
                        "for the attempt, %%r for the rank, %%i for an array's index, or %%%% for "
                        "a percent sign",
                        mark);
    return true;
}

static bool launch_check(const struct launch *launch, struct error *error)
{
    if (schema_clone_size(&launch_schema, launch) > MAX_LAUNCH_BYTES)
        return fail(error, ERROR_INVALID,
                    "the command and its environment are past the limit of %d MiB",
                    MAX_LAUNCH_BYTES >> 20);
    if ((launch->directory && strlen(launch->directory) > MAX_PATH_BYTES) ||
        (launch->output && strlen(launch->output) > MAX_PATH_BYTES))
        return fail(error, ERROR_INVALID, "a path is past the limit of %d bytes", MAX_PATH_BYTES);
    if (launch->command.count && !*launch->command.items[0])
        return fail(error, ERROR_INVALID, "the command's name is empty");
    if (launch->memory_limit < 0 || launch->memory_limit > MAX_AMOUNT)
        return fail(error, ERROR_INVALID, "the memory limit must be above zero and at most %s",
                    amount_text(RESOURCE_MEMORY, MAX_AMOUNT).text);
    return output_pattern_check(launch->output, error) &&
           variables_check(&launch->environment, false, error) &&
           variables_check(&launch->overrides, true, error) &&
           duration_check(launch->grace_ms, "grace time", error) &&
           duration_check(launch->fence_after_ms, "fence time", error);
}

static bool roles_check(const struct job_spec *spec, struct error *error)
{
    if (!spec->roles.count)
        return true;
    if (!spec->own_group || !spec->whole_bundles || !spec->launch.command.count ||
        spec->own_group->bundles.count != spec->roles.count ||
        bundle_runs_count(&spec->own_group->bundles) != spec->ranks)
        return fail(error, ERROR_INVALID, "a job with roles needs its own bundle for each rank");
    size_t bytes = 0;
    for (uint32_t i = 0; i < spec->roles.count; i++) {
        const struct role *role = &spec->roles.items[i];
        if (!variables_check(&role->overrides, true, error))
            return false;
        if (role->ranks != spec->own_group->bundles.items[i].count)
            return fail(error, ERROR_INVALID, "a role needs its own bundle for each rank");
        bytes += schema_clone_size(&role_schema, role);
    }
    if (bytes > MAX_LAUNCH_BYTES)
        return fail(error, ERROR_INVALID, "the roles' commands are past the limit of %d MiB",
                    MAX_LAUNCH_BYTES >> 20);
    return role_list_check(&spec->roles, error);
}

static bool bundle_indices_check(const struct index_list *indices, struct error *error)
{
    uint8_t seen[MAX_BUNDLES / 8] = {0};
    EACH (index, *indices) {
        if (*index >= MAX_BUNDLES)
            return fail(error, ERROR_INVALID, "bundle %u is past the limit of %d a group", *index,
                        MAX_BUNDLES);
        if (seen[*index / 8] >> (*index % 8) & 1)
            return fail(error, ERROR_INVALID, "bundle %u is given twice", *index);
        seen[*index / 8] |= (uint8_t)(1U << (*index % 8));
    }
    return true;
}

static bool own_group_check(const struct job_spec *spec, struct error *error)
{
    if (!job_group_check(spec->own_group, error))
        return false;
    if ((spec->whole_bundles && !spec->roles.count) || spec->bundle_indices.count ||
        spec->ranks % bundle_runs_count(&spec->own_group->bundles) != 0)
        return fail(error, ERROR_INVALID, "a job's ranks must divide evenly among its own bundles");
    return true;
}

static bool warning_check(const struct job_spec *spec, struct error *error)
{
    if (!spec->warning_signal && !spec->warning_ms)
        return true;
    if (!spec->warning_signal || spec->warning_signal > MAX_SIGNAL)
        return fail(error, ERROR_INVALID, "a signal's number must be from 1 to %d", MAX_SIGNAL);
    if (!spec->time_limit_ms.set)
        return fail(error, ERROR_INVALID, "a signal before the time limit needs a time limit");
    if (spec->warning_ms <= 0 || spec->warning_ms >= spec->time_limit_ms.value)
        return fail(error, ERROR_INVALID,
                    "the time from the signal to the time limit must be above zero, and less than "
                    "the limit of %s",
                    duration_text(spec->time_limit_ms.value).text);
    return true;
}

static bool endings_check(const struct job_spec *spec, struct error *error)
{
    if (spec->requeue && !spec->time_limit_ms.set)
        return fail(error, ERROR_INVALID, "a job is requeued at its time limit, and this has none");
    if (spec->no_restart_on.count > MAX_EXIT_CODE)
        return fail(error, ERROR_INVALID, "there are only %d exit codes of a failure",
                    MAX_EXIT_CODE);
    EACH (code, spec->no_restart_on)
        if (*code == 0 || *code > MAX_EXIT_CODE)
            return fail(error, ERROR_INVALID, "the exit code of a failure is from 1 to %d, not %u",
                        MAX_EXIT_CODE, *code);
    return duration_check(spec->hang_timeout_ms, "hang timeout", error) &&
           warning_check(spec, error);
}

bool job_spec_check(const struct job_spec *spec, struct error *error)
{
    if (!id_is_set(spec->group))
        return fail(error, ERROR_INVALID, "a job needs a group");
    if (spec->ranks > MAX_BUNDLES ||
        (spec->ranks == 0 && !spec->whole_bundles && !spec->per_bundle))
        return fail(error, ERROR_INVALID, "a job has from 1 rank to the limit of %d", MAX_BUNDLES);
    if (spec->per_bundle && spec->own_group)
        return fail(error, ERROR_INVALID, "one rank in each bundle needs a group to run in");
    if (spec->whole_bundles && spec->resources.count)
        return fail(error, ERROR_INVALID, "a rank takes a whole bundle or some amounts, not both");
    if (spec->max_restarts && spec->launch.fence_after_ms < MIN_FENCE_AFTER_MS)
        return fail(error, ERROR_INVALID, "a job that may restart needs a fence time of %s or more",
                    duration_text(MIN_FENCE_AFTER_MS).text);
    if (!spec->max_restarts && spec->launch.fence_after_ms)
        return fail(error, ERROR_INVALID, "only a job that may restart is fenced");
    if (spec->launch.command.count == 0 &&
        (spec->ranks != 1 || spec->max_restarts || spec->hang_timeout_ms || spec->warning_signal ||
         spec->requeue))
        return fail(error, ERROR_INVALID, "a job needs a command");
    return optional_name_check(spec->name, "job name", error) &&
           optional_name_check(spec->user, "user name", error) &&
           resources_check_request(&spec->resources, error) &&
           bundle_indices_check(&spec->bundle_indices, error) &&
           duration_check(spec->timeout_ms.value, "timeout", error) &&
           duration_check(spec->time_limit_ms.value, "time limit", error) &&
           endings_check(spec, error) && launch_check(&spec->launch, error) &&
           roles_check(spec, error) && (!spec->own_group || own_group_check(spec, error));
}

bool job_update_check(const struct update_job *update, struct error *error)
{
    if (!update->priority.set && !update->time_limit_ms.set)
        return fail(error, ERROR_INVALID, "say what to change: the priority or the time limit");
    if (update->time_limit_ms.set && update->time_limit_ms.value == 0)
        return fail(error, ERROR_INVALID, "a time limit must be above zero");
    return priority_check(update->priority.value, error) &&
           duration_check(update->time_limit_ms.value, "time limit", error);
}

bool call_check(const struct call *call, struct error *error)
{
    if (*call->unknown)
        return fail(error, ERROR_VERSION,
                    "the coordinator does not know %s, so it did nothing: upgrade Gangway on the "
                    "head",
                    call->unknown);
    return call->operation.kind != OPERATION_NONE ||
           fail(error, ERROR_INVALID, "the call has no operation");
}
