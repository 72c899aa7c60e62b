/* `gangway team`: what each team is guaranteed, and what it may take. */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/parse/group.h"
#include "client/parse/values.h"
#include "common/clock.h"

static bool is_none(const struct invocation *invocation, const char *flag)
{
    return flag_given(invocation, flag) && strcmp(flag_text(invocation, flag), "none") == 0;
}

/* NULL if the flag was not given. */
static const struct gangway_resource *flag_amounts(struct invocation *invocation, const char *flag)
{
    if (!flag_given(invocation, flag))
        return NULL;
    struct resource_list list = {0};
    struct error error;
    if (!is_none(invocation, flag) &&
        !parse_resources_with_zeros(flag_text(invocation, flag), &invocation->arena, &list, &error))
        quit_with(EXIT_INVALID, "--%s: %s", flag, error.message);
    return public_resources(&list, &invocation->arena);
}

static int64_t flag_limit_ms(struct invocation *invocation, const char *flag)
{
    return is_none(invocation, flag) ? GANGWAY_NO_TIME : flag_job_time_limit_ms(invocation, flag);
}

static struct short_text maybe_duration_text(struct maybe_int duration_ms)
{
    return duration_ms.set ? duration_text(duration_ms.value) : (struct short_text){""};
}

static void add_row(const void *item, void *table)
{
    const struct team_view *team = item;
    table_add(table, "%s", team->name);
    table_add(table, "%s", resources_text(&team->guarantee).text);
    table_add(table, "%s", resources_text(&team->limit).text);
    table_add(table, "%s", resources_text(&team->held).text);
    table_add(table, "%u", team->waiting);
    table_add(table, "%s", duration_text(team->min_runtime_ms).text);
    table_add(table, "%s", maybe_duration_text(team->default_time_limit_ms).text);
    table_add(table, "%s", maybe_duration_text(team->max_time_limit_ms).text);
}

static int run_list(struct invocation *invocation)
{
    return print_listing(
        invocation, gangway_team_list(cluster_client(invocation)),
        "TEAM\tGUARANTEE\tLIMIT\tHOLDS\tWAITING\tMIN RUNTIME\tDEFAULT TIME LIMIT\tMAX TIME LIMIT",
        add_row, "No team has terms: see 'gangway team set --help'.");
}

static int print_change(struct invocation *invocation, const char *done)
{
    const char *name = invocation->operands.items[0];
    return print_fact(invocation, "name", name,
                      arena_format(&invocation->arena, "%s the terms of team %s", done, name));
}

static int run_set(struct invocation *invocation)
{
    struct gangway_team_terms terms = {
        .size = sizeof(terms),
        .guarantee = flag_amounts(invocation, "guarantee"),
        .limit = flag_amounts(invocation, "limit"),
        .default_time_limit_ms = flag_limit_ms(invocation, "default-time-limit"),
        .max_time_limit_ms = flag_limit_ms(invocation, "max-time-limit")};
    if (flag_given(invocation, "min-runtime"))
        terms.min_runtime_ms = flag_duration_ms(invocation, "min-runtime", 0) ?: GANGWAY_NO_TIME;
    confirm(gangway_team_set(cluster_client(invocation), invocation->operands.items[0], &terms));
    return print_change(invocation, "Set");
}

static int run_remove(struct invocation *invocation)
{
    confirm(gangway_team_remove(cluster_client(invocation), invocation->operands.items[0]));
    return print_change(invocation, "Removed");
}

static const struct flag set_flags[] = {
    FLAG("guarantee", "LIST", "what it can always take back from borrowers, as in GPU=32; or none"),
    FLAG("limit", "LIST", "the most that it may hold at once; or none"),
    FLAG("min-runtime", "T", "how long its borrowed work runs before it gives way (at first 10m)"),
    FLAG("default-time-limit", "T", "for its jobs that name no --time-limit; or none"),
    FLAG("max-time-limit", "T", "the longest --time-limit that its jobs may have; or none"),
    {0},
};

const struct command team_set_command = {
    .name = "team set",
    ONE_OPERAND("TEAM"),
    .summary = "Set a team's guarantee and limits",
    .details = "Terms that are not named stay as they are. Above its guarantee a team borrows idle "
               "room.\nBorrowed work, which includes all work outside a team, is preempted for a "
               "team that is under\nits guarantee.",
    .example = "gangway team set vision --guarantee GPU=32 --limit GPU=64 --max-time-limit 7d",
    .flags = {set_flags, json_flags, cluster_flags},
    .run = run_set,
};

const struct command team_list_command = {
    .name = "team list",
    .summary = "List the teams' terms, and what each holds",
    .example = "gangway team list",
    .flags = {json_flags, cluster_flags},
    .run = run_list,
};

const struct command team_remove_command = {
    .name = "team remove",
    ONE_OPERAND("TEAM"),
    .summary = "Remove a team's guarantee and limits",
    .details = "Its members stay in it, and their work goes on.",
    .example = "gangway team remove vision",
    .flags = {json_flags, cluster_flags},
    .run = run_remove,
};
