#include "client/cli/job_view.h"

#include "client/cli/view.h"

#include <stdio.h>

enum {
    LISTED_COMMAND_BYTES = 48,
};

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%"

/* Quoted as for a shell, so that it is plain where each argument ends. */
static struct sentence command_of(const json_t *job)
{
    struct sentence out = {0};
    size_t index;
    json_t *argument;
    json_array_foreach (json_object_get(job, "command"), index, argument) {
        const char *text = json_string_value(argument);
        const char *quote = *text && !text[strspn(text, PLAIN_CHARACTERS)] ? "" : "'";
        sentence_add(&out, "%s%s", index ? " " : "", quote);
        for (const char *mark; (mark = strchr(text, '\'')); text = mark + 1)
            sentence_add(&out, "%.*s'\\''", (int)(mark - text), text);
        sentence_add(&out, "%s%s", text, quote);
    }
    return out;
}

void add_job_row(json_t *job, void *table)
{
    struct sentence command = command_of(job);
    table_add(table, "%s", short_id_at(job, "id").text);
    table_add(table, "%s", text_at(job, "name"));
    table_add_state(table, text_at(job, "state"));
    table_add(table, "%s", integer_text_at(job, "exit_code").text);
    table_add(table, "%zu", json_array_size(json_object_get(job, "ranks")));
    table_add(table, "%s", text_at(job, "user"));
    table_add(table, "%s", age_at(job, "created_at").text);
    table_add(table, "%s", time_between(job, "started_at", "ended_at").text);
    table_add(table, "%.*s%s", LISTED_COMMAND_BYTES, command.text,
              command.length > LISTED_COMMAND_BYTES ? "..." : "");
    table_add(table, "%s", text_at(job, "reason"));
}

static void print_ranks(const json_t *ranks)
{
    struct table table = table_begin("RANK\tSTATE\tEXIT\tBUNDLE\tNODE\tDEVICES");
    size_t index;
    json_t *rank;
    json_array_foreach (ranks, index, rank) {
        table_add(&table, "%lld", integer_at(rank, "rank"));
        table_add_state(&table, text_at(rank, "state"));
        table_add(&table, "%s", integer_text_at(rank, "exit_code").text);
        table_add(&table, "%s", integer_text_at(rank, "bundle_index").text);
        table_add(&table, "%s", text_at(rank, "node"));
        table_add(&table, "%s", pairs_at(rank, "devices").text);
    }
    if (json_array_size(ranks))
        putchar('\n');
    table_end(&table, NULL);
}

static void print_last_lines(const json_t *job, void (*print)(const char *format, ...))
{
    const json_t *failure = json_object_get(job, "failure");
    const char *line = text_at(failure, "stderr_tail");
    if (*line)
        print("the last lines of rank %lld's standard error, on node %s:",
              integer_at(failure, "rank"), text_at(failure, "node"));
    while (*(line += strspn(line, "\r\n"))) {
        struct sentence shown = {0};
        for (; *line && *line != '\r' && *line != '\n'; line++)
            sentence_add(&shown, "%c", *line == '\t' ? ' ' : *line);
        print("  | %s", shown.text);
    }
}

void print_job(json_t *job)
{
    struct sentence attempt = {0};
    if (integer_at(job, "attempt") || integer_at(job, "max_restarts"))
        sentence_add(&attempt, "%lld (%lld of %lld restarts used)", integer_at(job, "attempt"),
                     integer_at(job, "restarts"), integer_at(job, "max_restarts"));
    print_field("Job", COLOUR_NONE, text_at(job, "name"));
    print_field("Id", COLOUR_NONE, text_at(job, "id"));
    print_field("Command", COLOUR_NONE, command_of(job).text);
    print_field("State", state_colour(text_at(job, "state")), text_at(job, "state"));
    print_field("Exit code", COLOUR_NONE, integer_text_at(job, "exit_code").text);
    print_field("Reason", COLOUR_NONE, text_at(job, "reason"));
    print_field("Attempt", COLOUR_NONE, attempt.text);
    print_field("Group", COLOUR_NONE, text_at(job, "group"));
    print_field("User", COLOUR_NONE, text_at(job, "user"));
    print_field("Lifetime", COLOUR_NONE, flag_at(job, "detached") ? "" : "that of its client");
    print_field("Created", COLOUR_NONE, moment_at(job, "created_at").text);
    print_field("Started", COLOUR_NONE, moment_at(job, "started_at").text);
    print_field("Ended", COLOUR_NONE, moment_at(job, "ended_at").text);
    print_ranks(json_object_get(job, "ranks"));
    if (*text_at(json_object_get(job, "failure"), "stderr_tail"))
        putchar('\n');
    print_last_lines(job, print_line);
}

int report_ending(const json_t *job, bool with_last_lines)
{
    const char *state = text_at(job, "state");
    if (strcmp(state, "SUCCEEDED") == 0)
        return EXIT_DONE;
    complain("job %s %s: %s", title_of(job).text, state, text_at(job, "reason"));
    if (with_last_lines)
        print_last_lines(job, complain);
    return (int)integer_at(job, "exit_code") ?: EXIT_LOST;
}
