/* `gangway usage`: for how long each user, team or job has held room. */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/parse/values.h"

#include <stdio.h>

#define GIBIBYTE 1073741824.0

/* Short work should not read as none. */
static struct short_text hours_text(double hours)
{
    struct short_text out = {""};
    if (hours > 0)
        snprintf(out.text, sizeof(out.text), "%.*f", hours < 0.1 ? 4 : hours < 100 ? 2 : 0, hours);
    return out;
}

static void add_row(const void *item, void *table)
{
    const struct usage_row *row = item;
    double gpus = 0;
    double cpus = 0;
    double memory = 0;
    struct sentence others = {0};
    EACH (total, row->hours) {
        if (strcmp(total->name, RESOURCE_GPU) == 0)
            gpus = total->hours;
        else if (strcmp(total->name, RESOURCE_CPU) == 0)
            cpus = total->hours;
        else if (strcmp(total->name, RESOURCE_MEMORY) == 0)
            memory = total->hours / GIBIBYTE;
        else
            sentence_add(&others, "%s%s=%s", others.length ? "," : "", total->name,
                         hours_text(total->hours).text);
    }
    bool is_unnamed = id_is_set(row->id) && strcmp(row->name, id_text(row->id).text) == 0;
    table_add_text(table, id_is_set(row->id) ? id_short_text(row->id).text : "");
    table_add_text(table, is_unnamed ? "" : *row->name ? row->name : "(none)");
    table_add_text(table, row->user);
    table_add_text(table, row->team);
    table_add_text(table, hours_text(gpus).text);
    table_add_text(table, hours_text(cpus).text);
    table_add_text(table, hours_text(memory).text);
    table_add_text(table, others.text);
}

static int run_usage(struct invocation *invocation)
{
    const char *by = flag_text(invocation, "by");
    int64_t since_ms = flag_duration_ms(invocation, "since", GANGWAY_FOREVER);
    struct error error;
    int key;
    require(!by || parse_choice(by, "--by", &usage_key_names, &key, &error), &error);
    return print_listing(
        invocation, gangway_usage(cluster_client(invocation), by, since_ms),
        "ID\tNAME\tUSER\tTEAM\tGPU HOURS\tCPU HOURS\tMEMORY GiB HOURS\tOTHER HOURS", add_row,
        "Nobody has held room in that time.");
}

static const struct flag usage_flags[] = {
    FLAG("since", "T", "only the last T, as in 7d (default: all time)"),
    FLAG("by", "WHAT", "a row for each user (default), team or job"),
    {0},
};

const struct command usage_command = {
    .name = "usage",
    .summary = "Show for how long each user, team or job has held room",
    .details =
        "It counts what was reserved, used or not, in every attempt, up to now. A group made "
        "with\n'group create' counts as one job, for whoever made it.",
    .example = "gangway usage --since 30d --by team",
    .flags = {usage_flags, json_flags, cluster_flags},
    .run = run_usage,
};
