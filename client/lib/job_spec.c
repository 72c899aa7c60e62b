/* From a caller's job to the protocol's: its defaults, its environment, and its own group. */
#include "client/lib/specs.h"

#include "protocol/process_limits.h"

#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static_assert((int)GANGWAY_GPUS_OWN == GPU_VISIBILITY_OWN &&
                  (int)GANGWAY_GPUS_PEERS == GPU_VISIBILITY_PEERS,
              "visibilities are converted by a cast");

enum {
    DEFAULT_GRACE_MS = 10 * 1000,
    DEFAULT_FENCE_AFTER_MS = 5 * 60 * 1000,
    DEFAULT_ROWS = 24,
    DEFAULT_COLUMNS = 80,
};

/* The token never travels in a job. Which of the rest reach a rank is for its agent to say. */
static bool stays_behind(const char *variable, const char *token)
{
    const char *value = strchr(variable, '=');
    return !value || value == variable || (token && strstr(value, token)) ||
           text_starts_with(variable, "GANGWAY_TOKEN=");
}

bool convert_environment(const char *const *environment, const char *token, struct arena *arena,
                         struct text_list *out, struct error *error)
{
    struct text_list all = convert_texts(environment ? environment : (const char *const *)environ);
    *out = (struct text_list){.items = ARENA_NEW(arena, const char *, all.count)};
    if (!out->items)
        return fail_no_memory(error);
    EACH (variable, all)
        if (!stays_behind(*variable, token))
            out->items[out->count++] = *variable;
    return true;
}

static bool find_directory(const char *stated, struct arena *arena, const char **out,
                           struct error *error)
{
    *out = stated;
    if (stated && stated[0] == '/')
        return true;
    /* $PWD, with its links unresolved: those may lead to other places on other machines. */
    char *current = get_current_dir_name();
    if (!current)
        return fail(error, ERROR_FAILED, "cannot tell the current directory (%m): name another");
    *out = stated && *stated ? arena_format(arena, "%s/%s", current, stated)
                             : arena_copy(arena, current, strlen(current));
    free(current);
    return *out || fail_no_memory(error);
}

/* umask() cannot read the mask without changing it under the caller's other threads. */
static struct maybe_int own_umask(void)
{
    static const char field[] = "\nUmask:";
    char status[256] = "";
    int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return (struct maybe_int){0};
    const char *line = read(file, status, sizeof(status) - 1) > 0 ? strstr(status, field) : NULL;
    close(file);
    return (struct maybe_int){line != NULL, line ? strtol(line + strlen(field), NULL, 8) : 0};
}

static bool own_limits(struct arena *arena, struct process_limit_list *out, struct error *error)
{
    *out = (struct process_limit_list){
        .items = ARENA_NEW(arena, struct process_limit, COUNT_OF(limit_kinds))};
    if (!out->items)
        return fail_no_memory(error);
    for (size_t i = 0; i < COUNT_OF(limit_kinds); i++) {
        struct rlimit limit;
        if (getrlimit(limit_kinds[i].resource, &limit) == 0 &&
            (limit_kinds[i].rule != LIMIT_IF_CHOSEN || limit.rlim_cur < limit.rlim_max))
            out->items[out->count++] = (struct process_limit){
                limit_kinds[i].name, limit.rlim_cur > INT64_MAX ? -1 : (int64_t)limit.rlim_cur};
    }
    return true;
}

/* On the node, these would be the agent's own streams. */
static bool output_is_a_file(const char *path, struct error *error)
{
    static const char *const streams[] = {"/dev/std", "/dev/fd/", "/dev/tty", "/proc/self/"};
    for (size_t i = 0; path && i < COUNT_OF(streams); i++)
        if (text_starts_with(path, streams[i]))
            return fail(error, ERROR_INVALID,
                        "the output is written on the nodes, where %s is not yours: name a file, "
                        "or leave it out and read the job's streams",
                        path);
    return true;
}

static bool convert_launch(const struct gangway_job_spec *spec, const char *token,
                           struct arena *arena, struct launch *out, struct error *error)
{
    *out = (struct launch){
        .command = convert_texts(spec->command),
        .overrides = convert_texts(spec->overrides),
        .umask = own_umask(),
        .output = spec->output,
        .gpu_visibility = (enum gpu_visibility)spec->gpu_visibility,
        .input = spec->input,
        .pty = spec->pty,
        .rows = spec->pty ? spec->rows ?: DEFAULT_ROWS : 0,
        .columns = spec->pty ? spec->columns ?: DEFAULT_COLUMNS : 0,
        .grace_ms = spec->grace_ms ?: DEFAULT_GRACE_MS,
        .fence_after_ms = spec->fence_after_ms ?: (spec->max_restarts ? DEFAULT_FENCE_AFTER_MS : 0),
    };
    if (out->command.count == 0)
        return fail(error, ERROR_INVALID, "a job needs a command");
    if ((unsigned)spec->gpu_visibility > GANGWAY_GPUS_PEERS)
        return fail(error, ERROR_INVALID, "the job has an unknown gpu_visibility");
    return convert_environment(spec->environment, token, arena, &out->environment, error) &&
           own_limits(arena, &out->limits, error) &&
           find_directory(spec->directory, arena, &out->directory, error);
}

/* What `ranks` ranks need of one resource. A fraction of a GPU cannot span two. */
static int64_t amount_for(const struct resource *each, uint32_t ranks)
{
    int64_t sum = each->amount * ranks;
    if (strcmp(each->name, RESOURCE_GPU) != 0 || each->amount >= AMOUNT_ONE || sum <= AMOUNT_ONE)
        return sum;
    return howmany(ranks, AMOUNT_ONE / each->amount) * AMOUNT_ONE;
}

static bool names_nodes(const struct selector_list *selectors)
{
    EACH (selector, *selectors)
        if (!selector->negated && strcmp(selector->key, NODE_LABEL) == 0)
            return true;
    return false;
}

static bool make_own_group(const struct gangway_job_spec *spec, struct arena *arena,
                           struct job_spec *job, struct error *error)
{
    uint32_t ranks_each = spec->ranks_per_node ?: 1;
    if (spec->bundle_indices_count)
        return fail(error, ERROR_INVALID, "bundle indices need a group to point into");
    if (job->ranks % ranks_each != 0)
        return fail(error, ERROR_INVALID, "%u rank%s cannot be split into nodes of %u each",
                    job->ranks, plural(job->ranks), ranks_each);

    struct group_spec *group = job->own_group = ARENA_NEW(arena, struct group_spec, 1);
    struct bundle_run *run = ARENA_NEW(arena, struct bundle_run, 1);
    struct resource *sums = ARENA_NEW(arena, struct resource, job->resources.count);
    if (!group || !run || !sums)
        return fail_no_memory(error);
    *run = (struct bundle_run){.count = job->ranks / ranks_each, .resources.items = sums};
    EACH (each, job->resources)
        sums[run->resources.count++] = (struct resource){each->name, amount_for(each, ranks_each)};
    *group = (struct group_spec){.user = job->user,
                                 .detached = job->detached,
                                 .bundles = {run, 1},
                                 .on_loss = ON_LOSS_YIELD};
    job->group = id_random();
    if (!convert_policy(&spec->policy, arena, group, error))
        return false;
    if (job->resources.count == 0 && !names_nodes(&group->selectors))
        return fail(error, ERROR_INVALID,
                    "a job's own group cannot be empty: ask for some resource, name a node with "
                    "--node, or run in a group");
    if (spec->ranks_per_node && group->strategy != STRATEGY_PACK &&
        group->strategy != STRATEGY_STRICT_SPREAD)
        return fail(error, ERROR_INVALID, "ranks per node make the strategy STRICT_SPREAD, not %s",
                    strategy_names.items[group->strategy]);
    if (spec->ranks_per_node)
        group->strategy = STRATEGY_STRICT_SPREAD;
    return true;
}

static bool join_group(const struct gangway_job_spec *spec, struct job_spec *job,
                       struct error *error)
{
    const struct gangway_policy *policy = &spec->policy;
    if (spec->ranks_per_node || policy->strategy || convert_texts(policy->selectors).count ||
        (policy->same && *policy->same) || policy->priority || policy->preemptible ||
        policy->on_loss)
        return fail(error, ERROR_INVALID,
                    "a job in an existing group takes no strategy, policy or ranks per node");
    return convert_id(spec->group_id, "group", &job->group, error) &&
           convert_indices(spec->bundle_indices, spec->bundle_indices_count, &job->bundle_indices,
                           error);
}

bool convert_job(const struct gangway_job_spec *spec, const char *user, const char *token,
                 struct arena *arena, struct job_spec *out, struct error *error)
{
    static const struct gangway_resource one_cpu[] = {{RESOURCE_CPU, 1}, {0}};
    bool whole_bundles = spec->group_id && !spec->resources;
    *out = (struct job_spec){
        .name = spec->name,
        .user = user,
        .detached = spec->detached,
        .ranks = spec->ranks || whole_bundles ? spec->ranks : spec->ranks_per_node ?: 1,
        .whole_bundles = whole_bundles,
        .timeout_ms = {spec->timeout_ms > 0, MAX(spec->timeout_ms, 0)},
        .time_limit_ms = {spec->time_limit_ms > 0, MAX(spec->time_limit_ms, 0)},
        .max_restarts = spec->max_restarts,
    };
    if (out->ranks > MAX_BUNDLES)
        return fail(error, ERROR_INVALID, "%u ranks are past the limit of %d a job", out->ranks,
                    MAX_BUNDLES);
    if (spec->max_restarts > INT32_MAX)
        return fail(error, ERROR_INVALID, "the restarts are past the limit of %d", INT32_MAX);
    const struct gangway_resource *resources = spec->group_id ? spec->resources
                                                              : spec->resources ?: one_cpu;
    return convert_resources(resources, arena, &out->resources, error) &&
           resources_check_request(&out->resources, error) &&
           output_is_a_file(spec->output, error) &&
           convert_launch(spec, token, arena, &out->launch, error) &&
           (spec->group_id ? join_group(spec, out, error)
                           : make_own_group(spec, arena, out, error)) &&
           job_spec_check(out, error);
}
