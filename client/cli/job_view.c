/* A job's row in a listing, its page, and the report of how it ended. */
#include "client/cli/job_view.h"

#include "client/cli/usage_view.h"

#include <stdio.h>

enum {
    LISTED_COMMAND_BYTES = 48,
};

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%"

/* Quoted as for a shell, so that it is plain where each argument ends. */
static struct sentence command_of(const struct job_view *job)
{
    struct sentence out = {0};
    EACH (argument, job->command) {
        const char *text = *argument;
        const char *quote = *text && !text[strspn(text, PLAIN_CHARACTERS)] ? "" : "'";
        sentence_add(&out, "%s%s", out.length ? " " : "", quote);
        for (const char *mark; (mark = strchr(text, '\'')); text = mark + 1)
            sentence_add(&out, "%.*s'\\''", (int)(mark - text), text);
        sentence_add(&out, "%s%s", text, quote);
    }
    return out;
}

void add_job_row(const void *item, void *table)
{
    const struct job_view *job = item;
    struct sentence command = command_of(job);
    table_add(table, "%s", id_short_text(job->id).text);
    table_add(table, "%s", job->name);
    table_add_state(table, job_state_names.items[job->state]);
    table_add(table, "%s", maybe_integer_text(job->exit_code).text);
    table_add(table, "%u", job->ranks.count);
    table_add(table, "%s", job->user);
    table_add(table, "%s", age_text(job->created_at).text);
    table_add(table, "%s", time_between(job->started_at, job->ended_at).text);
    table_add(table, "%.*s%s", LISTED_COMMAND_BYTES, command.text,
              command.length > LISTED_COMMAND_BYTES ? "..." : "");
    table_add(table, "%s", job->reason);
}

static void print_ranks(const struct rank_view_list *ranks)
{
    struct table table = table_begin("RANK\tSTATE\tEXIT\tBUNDLE\tNODE\tDEVICES\tADDRESS");
    EACH (rank, *ranks) {
        table_add(&table, "%u", rank->rank);
        table_add_state(&table, rank_state_names.items[rank->state]);
        table_add(&table, "%s", maybe_integer_text(rank->exit_code).text);
        table_add(&table, "%s", maybe_integer_text(rank->bundle_index).text);
        table_add(&table, "%s", rank->node);
        table_add(&table, "%s", devices_text(&rank->devices).text);
        table_add(&table, "%s", rank->address);
    }
    table_end_apart(&table);
}

static bool has_last_lines(const struct job_view *job)
{
    return job->failure && *job->failure->stderr_tail;
}

static void print_last_lines(const struct rank_failure *failure,
                             void (*print)(const char *format, ...))
{
    const char *line = failure->stderr_tail;
    print("the last lines of rank %u's standard error, on node %s:", failure->rank, failure->node);
    while (*(line += strspn(line, "\r\n"))) {
        struct sentence shown = {0};
        for (; *line && *line != '\r' && *line != '\n'; line++)
            sentence_add(&shown, "%c", *line == '\t' ? ' ' : *line);
        print("  | %s", shown.text);
    }
}

void print_job(const void *view)
{
    const struct job_view *job = view;
    const char *state = job_state_names.items[job->state];
    struct sentence attempt = {0};
    if (job->attempt || job->max_restarts)
        sentence_add(&attempt, "%u (%u of %u restarts used)", job->attempt, job->restarts,
                     job->max_restarts);
    print_field("Job", COLOUR_NONE, job->name);
    print_field("Id", COLOUR_NONE, id_text(job->id).text);
    print_field("Command", COLOUR_NONE, command_of(job).text);
    print_field("State", state_colour(state), state);
    print_field("Exit code", COLOUR_NONE, maybe_integer_text(job->exit_code).text);
    print_field("Reason", COLOUR_NONE, job->reason);
    print_field("Ended by", COLOUR_NONE, job->cancelled_by);
    print_field("Attempt", COLOUR_NONE, attempt.text);
    print_field("Group", COLOUR_NONE, maybe_id_text(job->group).text);
    print_field("User", COLOUR_NONE, job->user);
    print_field("Account", COLOUR_NONE, job->account);
    print_field("Lifetime", COLOUR_NONE, job->detached ? "" : "that of its client");
    print_field("Created", COLOUR_NONE, moment_text(job->created_at).text);
    print_field("Started", COLOUR_NONE, moment_text(job->started_at).text);
    print_field("Ended", COLOUR_NONE, moment_text(job->ended_at).text);
    print_ranks(&job->ranks);
    print_rank_usage(&job->ranks);
    if (has_last_lines(job)) {
        putchar('\n');
        print_last_lines(job->failure, print_line);
    }
}

int report_ending(const struct job_view *job, bool with_last_lines)
{
    if (job->state == JOB_SUCCEEDED)
        return EXIT_DONE;
    struct sentence by = {0};
    if (*job->cancelled_by && *job->account)
        sentence_add(&by, " (by %s)", job->cancelled_by);
    complain("job %s %s: %s%s", title_of(job->name, job->id).text,
             job_state_names.items[job->state], job->reason, by.text);
    if (with_last_lines && has_last_lines(job))
        print_last_lines(job->failure, complain);
    return (int)job->exit_code.value ?: EXIT_LOST;
}
