/* A job's row in a listing, its page, and the report of how it ended. */
#include "client/cli/job_view.h"

#include "client/cli/arrays.h"
#include "client/cli/usage_view.h"
#include "common/clock.h"

#include <stdio.h>

enum {
    LISTED_COMMAND_BYTES = 48,
    SHORT_CELL_BYTES = 16,
};

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%"

/* Quoted as for a shell, so that it is plain where each argument ends. */
static struct sentence command_text(const struct text_list *command)
{
    struct sentence out = {0};
    EACH (argument, *command) {
        const char *text = *argument;
        const char *quote = *text && !text[strspn(text, PLAIN_CHARACTERS)] ? "" : "'";
        sentence_add(&out, "%s%s", out.length ? " " : "", quote);
        for (const char *mark; (mark = strchr(text, '\'')); text = mark + 1)
            sentence_add(&out, "%.*s'\\''", (int)(mark - text), text);
        sentence_add(&out, "%s%s", text, quote);
    }
    return out;
}

/* "n1,n2", or where that is long "n1+15". A job that waits is on none. */
static struct sentence nodes_of(const struct job_view *job)
{
    struct sentence out = {0};
    if (job->state == JOB_PENDING || !job->attempts.count)
        return out;
    const struct text_list *nodes = &job->attempts.items[job->attempts.count - 1].nodes;
    EACH (node, *nodes)
        sentence_add(&out, "%s%s", out.length ? "," : "", *node);
    if (out.length > SHORT_CELL_BYTES && nodes->count > 1) {
        out.length = 0;
        sentence_add(&out, "%s+%u", nodes->items[0], nodes->count - 1);
    }
    return out;
}

static void add_size(struct table *table, const struct job_view *job)
{
    table_add(table, "%.10g", job->gpus);
    table_add(table, "%s", nodes_of(job).text);
    table_add(table, "%lld", (long long)job->priority);
}

/* The names in a sweep differ at their ends. */
static void add_shortened(struct table *table, const char *text)
{
    int half = SHORT_CELL_BYTES / 2;
    size_t length = strlen(text);
    if (length <= SHORT_CELL_BYTES + 2)
        table_add(table, "%s", text);
    else
        table_add(table, "%.*s..%s", half, text, text + length - half);
}

static uint32_t ranks_of(const struct job_view *job)
{
    return job->array ? job->array->ranks : job->ranks.count;
}

void add_short_job_row(const void *item, void *table)
{
    const struct job_view *job = item;
    table_add(table, "%s", id_short_text(job->id).text);
    add_shortened(table, job->name);
    table_add_state(table, job_state_names.items[job->state]);
    add_size(table, job);
    add_shortened(table, job->user);
    table_add(table, "%s", time_between(job->started_at ?: job->created_at, job->ended_at).text);
    table_add(table, "%s", time_until(job->estimated_start).text);
    table_add(table, "%s",
              job->array     ? array_remark(job->array, job->reason).text
              : *job->reason ? job->reason
                             : command_text(&job->command).text);
}

void add_job_row(const void *item, void *table)
{
    const struct job_view *job = item;
    struct sentence command = command_text(&job->command);
    table_add(table, "%s", id_short_text(job->id).text);
    table_add(table, "%s", job->name);
    table_add_state(table, job_state_names.items[job->state]);
    table_add(table, "%s", maybe_integer_text(job->exit_code).text);
    table_add(table, "%u", ranks_of(job));
    add_size(table, job);
    table_add(table, "%s", job->user);
    table_add(table, "%s", age_text(job->created_at).text);
    table_add(table, "%s", time_between(job->started_at, job->ended_at).text);
    table_add(table, "%s", time_until(job->estimated_start).text);
    table_add(table, "%.*s%s", LISTED_COMMAND_BYTES, command.text,
              command.length > LISTED_COMMAND_BYTES ? "..." : "");
    table_add(table, "%s", job->array ? array_remark(job->array, job->reason).text : job->reason);
}

static void print_ranks(const struct rank_view_list *ranks)
{
    struct table table = table_begin("RANK\tROLE\tSTATE\tEXIT\tBUNDLE\tNODE\tDEVICES\tADDRESS");
    EACH (rank, *ranks) {
        table_add(&table, "%u", rank->rank);
        table_add(&table, "%s", rank->role);
        table_add_state(&table, rank_state_names.items[rank->state]);
        table_add(&table, "%s", maybe_integer_text(rank->exit_code).text);
        table_add(&table, "%s", maybe_integer_text(rank->bundle_index).text);
        table_add(&table, "%s", rank->node);
        table_add(&table, "%s", devices_text(&rank->devices).text);
        table_add(&table, "%s", rank->address);
    }
    table_end_apart(&table);
}

static void print_roles(const struct role_view_list *roles)
{
    struct table table = table_begin("ROLE\tRANKS\tEACH\tSELECTOR\tSERVICE\tCOMMAND");
    EACH (role, *roles) {
        table_add(&table, "%s", role->name);
        table_add(&table, "%u from %u", role->ranks, role->first_rank);
        table_add(&table, "%s", resources_text(&role->resources).text);
        table_add(&table, "%s", role->selector);
        table_add(&table, "%s", role->service ? "yes" : "");
        table_add(&table, "%s", command_text(&role->command).text);
    }
    table_end_apart(&table);
}

static void print_attempts(const struct attempt_view_list *attempts)
{
    struct table table = table_begin("ATTEMPT\tSTARTED\tRAN\tNODES\tOUTCOME");
    EACH (attempt, *attempts) {
        table_add(&table, "%u", attempt->attempt);
        table_add(&table, "%s", attempt->started_at ? time_text(attempt->started_at).text : "");
        table_add(&table, "%s", time_between(attempt->started_at, attempt->ended_at).text);
        table_add(&table, "%u", attempt->nodes.count);
        table_add(&table, "%s", attempt->outcome);
    }
    table_end_apart(&table);
}

static void add_duration(struct sentence *out, const char *what, struct maybe_int duration_ms)
{
    if (duration_ms.set)
        sentence_add(out, "%s%s %s", out->length ? ", " : "", what,
                     duration_text(duration_ms.value).text);
}

static struct sentence size_text(const struct job_view *job)
{
    struct sentence out = {0};
    sentence_add(&out, "%u", ranks_of(job));
    if (!job->whole_bundles)
        sentence_add(&out, ", each with %s",
                     job->resources.count ? resources_text(&job->resources).text : "nothing");
    else if (!job->policy)
        sentence_add(&out, ", each with a whole bundle");
    if (job->per_bundle)
        sentence_add(&out, ", one in each bundle");
    if (job->policy && job->policy->ranks_per_node.set)
        sentence_add(&out, ", %lld on each node", (long long)job->policy->ranks_per_node.value);
    if (job->gpu_visibility != GPU_VISIBILITY_DEFAULT)
        sentence_add(&out, ", GPU visibility %s", gpu_visibility_names.items[job->gpu_visibility]);
    return out;
}

static struct sentence numbers_text(const struct index_list *numbers)
{
    struct sentence out = {0};
    EACH (number, *numbers)
        sentence_add(&out, "%s%u", out.length ? "," : "", *number);
    return out;
}

static struct sentence limits_text(const struct job_view *job)
{
    struct sentence limits = {0};
    add_duration(&limits, "time limit", job->time_limit_ms);
    if (job->deadline.set)
        sentence_add(&limits, " (until %s)", time_text(job->deadline.value * 1000).text);
    if (job->signal.set)
        sentence_add(&limits, ", signal %lld %s before it", (long long)job->signal.value,
                     duration_text(job->signal_before_ms.value).text);
    if (job->requeue)
        sentence_add(&limits, ", then requeued");
    add_duration(&limits, "hang timeout", job->hang_timeout_ms);
    add_duration(&limits, "timeout", job->timeout_ms);
    add_duration(&limits, "grace", (struct maybe_int){true, job->grace_ms});
    add_duration(&limits, "fence after", job->fence_after_ms);
    if (job->memory_limit.set)
        sentence_add(&limits, ", memory limit %s",
                     amount_text(RESOURCE_MEMORY, job->memory_limit.value).text);
    if (job->no_restart_on.count)
        sentence_add(&limits, ", no restart on %s", numbers_text(&job->no_restart_on).text);
    return limits;
}

static void print_request(const struct job_view *job)
{
    print_field("Ranks", COLOUR_NONE, size_text(job).text);
    print_field("Bundles", COLOUR_NONE, numbers_text(&job->bundle_indices).text);
    print_field("Priority", COLOUR_NONE, integer_text(job->priority).text);
    if (job->policy) {
        struct sentence policy = {0};
        sentence_add(&policy, "%s%s, on loss %s", strategy_names.items[job->policy->strategy],
                     job->policy->preemptible ? ", preemptible" : "",
                     on_loss_names.items[job->policy->on_loss]);
        print_field("Policy", COLOUR_NONE, policy.text);
        print_field("Selector", COLOUR_NONE, job->policy->selector);
        print_field("Same", COLOUR_NONE, job->policy->same);
    }
    print_field("Limits", COLOUR_NONE, limits_text(job).text);
    print_field("Folder", COLOUR_NONE, job->cwd);
    print_field("Output", COLOUR_NONE, job->output);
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
    print_field("Command", COLOUR_NONE, job->roles.count ? "" : command_text(&job->command).text);
    print_field("State", state_colour(state), state);
    print_field("Exit code", COLOUR_NONE, maybe_integer_text(job->exit_code).text);
    print_field("Reason", COLOUR_NONE, job->reason);
    print_field("Starts by", COLOUR_NONE, coming_moment_text(job->estimated_start).text);
    print_field("Ended by", COLOUR_NONE, job->cancelled_by);
    print_field("Attempt", COLOUR_NONE, attempt.text);
    print_ties(job);
    print_request(job);
    print_field("Group", COLOUR_NONE, maybe_id_text(job->group).text);
    print_field("User", COLOUR_NONE, job->user);
    print_field("Account", COLOUR_NONE, job->account);
    print_field("Lifetime", COLOUR_NONE, job->detached ? "" : "that of its client");
    print_field("Created", COLOUR_NONE, moment_text(job->created_at).text);
    print_field("Started", COLOUR_NONE, moment_text(job->started_at).text);
    print_field("Ended", COLOUR_NONE, moment_text(job->ended_at).text);
    print_roles(&job->roles);
    print_ranks(&job->ranks);
    print_rank_usage(&job->ranks);
    if (job->attempt)
        print_attempts(&job->attempts);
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
