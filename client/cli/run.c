/* `gangway run`: from flags to a job. */
#include "client/cli/arrays.h"
#include "client/cli/attach.h"
#include "client/cli/cluster.h"
#include "client/cli/commands.h"
#include "client/cli/files.h"
#include "client/cli/input.h"
#include "client/cli/job_view.h"
#include "client/cli/policy.h"
#include "client/cli/print.h"
#include "client/cli/submitting.h"
#include "client/cli/terminal.h"
#include "client/parse/group.h"

#include <string.h>
#include <sys/param.h>

static const struct {
    const char *flag;
    const char *resource;
} amount_flags[] = {{"cpus", RESOURCE_CPU}, {"gpus", RESOURCE_GPU}, {"memory", RESOURCE_MEMORY}};

static const struct flag file_flags[] = {
    FLAG("file", "FILE", "read the job, or its roles, from a JSON file with these flags as keys"),
    {0},
};

/* NULL if a rank takes a whole bundle. */
static const struct gangway_resource *resources_from_flags(struct invocation *invocation)
{
    struct arena *arena = &invocation->arena;
    const char *list = flag_text(invocation, "resources");
    struct resource_list listed = {0};
    struct error error;
    if (list && !parse_resources(list, arena, &listed, &error))
        quit_with(EXIT_INVALID, "--resources: %s", error.message);

    struct resource_list all = {
        .items = ARENA_NEW(arena, struct resource, listed.count + COUNT_OF(amount_flags))};
    EACH (resource, listed)
        all.items[all.count++] = *resource;
    for (size_t i = 0; i < COUNT_OF(amount_flags); i++) {
        const char *name = amount_flags[i].resource;
        if (flag_given(invocation, amount_flags[i].flag))
            all.items[all.count++] =
                (struct resource){name, flag_amount(invocation, amount_flags[i].flag, name, 0)};
    }
    if (flag_given(invocation, "group"))
        return (list && *list) || all.count ? public_resources(&all, arena) : NULL;
    if (!flag_given(invocation, "cpus") && !resources_get(&listed, RESOURCE_CPU))
        all.items[all.count++] = (struct resource){RESOURCE_CPU, AMOUNT_ONE};
    return public_resources(&all, arena);
}

/* In a spec, zero stands for the default, so a stated zero becomes the shortest time there is. */
static int64_t spec_duration_ms(struct invocation *invocation, const char *name)
{
    return flag_given(invocation, name) ? MAX(flag_duration_ms(invocation, name, 0), 1) : 0;
}

static enum gangway_gpu_visibility visibility_from_flags(const struct invocation *invocation)
{
    static const char *names[] = {"own", "peers"};
    const char *text = flag_text(invocation, "gpu-visibility");
    if (!text)
        return GANGWAY_GPUS_DEFAULT;
    struct error error;
    int choice;
    struct text_list choices = {names, COUNT_OF(names)};
    require(parse_choice(text, flag_title(invocation, "gpu-visibility"), &choices, &choice, &error),
            &error);
    return choice == 0 ? GANGWAY_GPUS_OWN : GANGWAY_GPUS_PEERS;
}

static void refuse_conflicts(const struct invocation *invocation)
{
    for (const struct flag *flag = policy_flags; flag->name; flag++)
        flags_exclude(invocation, flag->name, "group");
    flags_exclude(invocation, "ranks-per-node", "group");
    flags_exclude(invocation, "node", "group");
    flags_exclude(invocation, "pty", "detach");
    flags_exclude(invocation, "pty", "array");
    flags_exclude(invocation, "pty", "no-input");
    flags_exclude(invocation, "tag-output", "detach");
    if (flag_given(invocation, "bundle-index") && !flag_given(invocation, "group"))
        quit_with(EXIT_INVALID, "%s needs --group", flag_title(invocation, "bundle-index"));
    flags_exclude(invocation, "per-bundle", "ranks");
    if (flag_given(invocation, "per-bundle") && !flag_given(invocation, "group"))
        quit_with(EXIT_INVALID, "%s needs --group", flag_title(invocation, "per-bundle"));
}

static void select_node(struct invocation *invocation, struct gangway_policy *policy)
{
    const char *node = flag_text(invocation, "node");
    struct error error;
    if (!node)
        return;
    require(node_name_check(node, &error), &error);
    if (strchr(node, ',') || *node == '!')
        quit_with(EXIT_INVALID, "--node takes one node's name; for a choice of nodes, write "
                                "--selector '" NODE_LABEL "=in(A,B)'");
    struct text_list stated = flag_texts(invocation, "selector");
    const char **all = ARENA_NEW(&invocation->arena, const char *, stated.count + 2);
    memcpy(all, stated.items, stated.count * sizeof(*all));
    all[stated.count] = arena_format(&invocation->arena, NODE_LABEL "=%s", node);
    policy->selectors = all;
}

static void place_from_flags(struct invocation *invocation, struct gangway_job_spec *spec)
{
    const char *ranges = flag_text(invocation, "bundle-index");
    struct index_list indices = {0};
    struct error error;
    require(!ranges || parse_indices(ranges, flag_title(invocation, "bundle-index"),
                                     &invocation->arena, &indices, &error),
            &error);
    spec->group_id = flag_text(invocation, "group");
    spec->bundle_indices = indices.items;
    spec->bundle_indices_count = indices.count;
    spec->ranks = (uint32_t)flag_integer(invocation, "ranks", 1, MAX_BUNDLES, 0);
    spec->ranks_per_node = (uint32_t)flag_integer(invocation, "ranks-per-node", 1, MAX_BUNDLES, 0);
    spec->resources = resources_from_flags(invocation);
    policy_from_flags(invocation, &spec->policy);
    select_node(invocation, &spec->policy);
    if (spec->ranks_per_node && flag_given(invocation, "strategy") &&
        spec->policy.strategy != GANGWAY_STRICT_SPREAD)
        quit_with(EXIT_INVALID, "--ranks-per-node means STRICT_SPREAD: leave --strategy out");
}

static struct gangway_job_spec spec_from_flags(struct invocation *invocation)
{
    refuse_conflicts(invocation);
    struct gangway_job_spec spec = {
        .name = flag_text(invocation, "name"),
        .command = invocation->operands.items,
        .overrides = overrides_from_flags(invocation),
        .directory = flag_path(invocation, "cwd"),
        .output = flag_path(invocation, "output"),
        .gpu_visibility = visibility_from_flags(invocation),
        .pty = flag_given(invocation, "pty"),
        .timeout_ms = spec_duration_ms(invocation, "timeout"),
        .time_limit_ms = flag_job_time_limit_ms(invocation, "time-limit"),
        .grace_ms = spec_duration_ms(invocation, "grace"),
        .max_restarts = (uint32_t)flag_integer(invocation, "max-restarts", 0, INT32_MAX, 0),
        .fence_after_ms = spec_duration_ms(invocation, "fence-after"),
        .detached = flag_given(invocation, "detach"),
    };
    if (spec.fence_after_ms && !spec.max_restarts)
        quit_with(EXIT_INVALID,
                  "--fence-after needs --max-restarts: only a job that may restart is "
                  "fenced");
    spec.input = spec.pty || (!spec.detached && !flag_given(invocation, "no-input") &&
                              !flag_given(invocation, "array") && input_is_worth_sending());
    terminal_size(&spec.rows, &spec.columns);
    place_from_flags(invocation, &spec);
    return spec;
}

static void endings_from_flags(struct invocation *invocation, struct gangway_job_extras *extras)
{
    struct arena *arena = &invocation->arena;
    const char *timed = flag_text(invocation, "signal");
    const char *listed = flag_text(invocation, "no-restart-on");
    int signal = 0;
    struct index_list codes = {0};
    struct error error;
    require(!timed || parse_timed_signal(timed, "--signal", arena, &signal,
                                         &extras->signal_before_ms, &error),
            &error);
    require(!listed || parse_exit_codes(listed, "--no-restart-on", arena, &codes, &error), &error);
    extras->signal = signal;
    extras->no_restart_on = codes.items;
    extras->no_restart_on_count = codes.count;
    extras->flags |= flag_given(invocation, "requeue") ? GANGWAY_SUBMIT_REQUEUE : 0;
    extras->hang_timeout_ms = flag_duration_ms(invocation, "hang-timeout", 0);
    if (flag_given(invocation, "hang-timeout") && !extras->hang_timeout_ms)
        quit_with(EXIT_INVALID, "--hang-timeout must be above zero; for none, leave it out");
    if ((timed || flag_given(invocation, "requeue")) && !flag_given(invocation, "time-limit"))
        quit_with(EXIT_INVALID, "--%s needs --time-limit", timed ? "signal" : "requeue");
}

static struct gangway_job_extras extras_from_flags(struct invocation *invocation)
{
    struct gangway_job_extras extras = {
        .size = sizeof(extras),
        .flags = flag_given(invocation, "per-bundle") ? GANGWAY_SUBMIT_PER_BUNDLE : 0,
        .array = flag_text(invocation, "array"),
        .memory_limit = flag_amount(invocation, "memory-limit", RESOURCE_MEMORY, 0),
    };
    if (flag_given(invocation, "memory-limit") && !extras.memory_limit)
        quit_with(EXIT_INVALID, "--memory-limit must be above zero; for no limit, leave it out");
    endings_from_flags(invocation, &extras);
    return extras;
}

/* A file may have any flag as a key but those that say where the command connects, and --json. */
static struct job_file take_file(struct invocation *invocation)
{
    const char *path = flag_path(invocation, "file");
    if (!path)
        return (struct job_file){0};
    const struct flag *sets[MAX_FLAG_SETS + 1] = {0};
    for (size_t i = 0; invocation->command->flags[i] != file_flags; i++)
        sets[i] = invocation->command->flags[i];
    struct job_file file = take_job_file(invocation, path, sets);
    if (!file.roles_count)
        return file;
    static const char *const refused[] = {"ranks",  "ranks-per-node", "cpus", "gpus",
                                          "memory", "resources",      "group"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (flag_given(invocation, refused[i]))
            quit_with(
                EXIT_INVALID,
                "%s cannot be used with roles: each has its own ranks and amounts, in a group "
                "that is made for the job",
                flag_title(invocation, refused[i]));
    return file;
}

static int run_job(struct invocation *invocation)
{
    struct job_file file = take_file(invocation);
    if (!invocation->operands.count && !file.roles_count)
        quit_with(EXIT_INVALID,
                  "'run' needs -- COMMAND [ARGUMENT...], or a --file with a \"command\" or "
                  "\"roles\"; see 'gangway run --help'");
    struct gangway_job_spec spec = spec_from_flags(invocation);
    struct gangway_job_extras extras = extras_from_flags(invocation);
    extras.roles = file.roles;
    extras.roles_count = file.roles_count;
    if (file.roles_count)
        spec.resources = NULL;
    struct gangway_error error;
    if (!gangway_job_check_with(&spec, &extras, &error))
        quit_with(status_for(error.code), "%s", error.message);
    if (spec.group_id)
        spec.group_id = resolve(invocation, &GROUP, spec.group_id);
    dependencies_from_flags(invocation, &extras);
    if (!spec.detached)
        return run_attached(invocation, &spec, extras);
    return report_detached(invocation,
                           gangway_job_submit_with(cluster_client(invocation), &spec, &extras));
}

static const struct flag size_flags[] = {
    FLAG("ranks", "N", "how many ranks (default: 1, or one for each whole bundle)", .letter = 'n'),
    FLAG("ranks-per-node", "K", "exactly this many on each node"),
    FLAG("cpus", "AMOUNT", "for each rank (default: 1, or with --group none)"),
    FLAG("gpus", "AMOUNT", "for each rank: whole devices, or a fraction of one"),
    FLAG("memory", "SIZE", "guaranteed to each rank, as in 4G"),
    FLAG("memory-limit", "SIZE", "kill a rank that uses more (default: none)"),
    FLAG("resources", "LIST", "other resources for each rank, as in licence=1",
         .may_be_empty = true),
    FLAG("node", "NAME", "only on this node"),
    FLAG("group", "GROUP", "run in this group, instead of making one"),
    FLAG("bundle-index", "INDICES", "only in these bundles of it, in this order: 0-15,20"),
    FLAG("per-bundle", NULL, "one rank, with the amounts given, in each of those bundles"),
    {0},
};

static const struct flag job_flags[] = {
    FLAG("name", "NAME", "a name, unique among jobs that have not ended"),
    FLAG("detach", NULL, "print the job's id and return", .letter = 'd'),
    FLAG("timeout", "DURATION", "fail if it has not started by then"),
    FLAG("time-limit", "DURATION", "fail if an attempt runs longer"),
    FLAG("signal", "SIGNAL@T", "send this so long before the time limit, as in USR1@5m"),
    FLAG("requeue", NULL, "at the time limit, wait in the queue again instead"),
    FLAG("hang-timeout", "DURATION", "fail if no rank writes output for this long"),
    FLAG("grace", "DURATION", "from SIGTERM to SIGKILL (default: 10s)"),
    FLAG("max-restarts", "N", "start it again after a failure, this many times"),
    FLAG("no-restart-on", "CODES", "but not after these exit codes, as in 2,64-78"),
    FLAG("fence-after", "DURATION", "with restarts: kill ranks cut off this long (default: 5m)"),
    FLAG("cwd", "FOLDER", "where the ranks run (default: the current folder)"),
    FLAG("gpu-visibility", "own|peers", "what CUDA_VISIBLE_DEVICES holds"),
    FLAG("output", "PATTERN", "also write to this file: %j job, %a attempt, %r rank, %i index"),
    FLAG("tag-output", NULL, "begin each line with its rank"),
    FLAG("pty", NULL, "give rank 0 a terminal"),
    FLAG("no-input", NULL, "leave standard input unread"),
    {0},
};

const struct command run_command = {
    .name = "run",
    .operands = "-- COMMAND [ARGUMENT...]",
    .most_operands = MANY_OPERANDS,
    .operands_end_flags = true,
    .summary = "Run a command as one or more ranks, all or none",
    .details =
        "Without --group, a group of one bundle for each rank is made, and removed when the "
        "job ends.\nWith --group and no amounts, each rank takes a whole bundle.\nA rank may use "
        "more memory than it reserved, and is killed if its node then runs out.\nThe exit code is "
        "that of the first rank to fail. "
        "Ctrl-C cancels the job.",
    .example = "gangway run -n 8 --gpus 1 -- python train.py\n"
               "gangway run --group train --bundle-index 0 --pty -- bash\n"
               "gangway run --file rl.json --detach",
    .flags = {size_flags, policy_flags, job_flags, tie_flags, environment_flags, file_flags,
              json_flags, cluster_flags},
    .run = run_job,
};
