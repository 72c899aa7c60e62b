/* `gangway job ...` */
#include "client/cli/arrays.h"
#include "client/cli/commands.h"
#include "client/cli/job_handling.h"
#include "client/cli/job_view.h"
#include "client/cli/print.h"
#include "client/cli/relay.h"
#include "client/cli/view.h"
#include "client/parse/values.h"
#include "protocol/queries.h"
#include "protocol/views.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    WIDE_TERMINAL_COLUMNS = 200,
};

static int run_list(struct invocation *invocation)
{
    struct gangway_filter_extras extras;
    struct gangway_filter filter = filter_from_flags(invocation, &job_state_names, &extras);
    if (flag_given(invocation, "group"))
        extras.group_id = resolve(invocation, &GROUP, flag_text(invocation, "group"));
    struct winsize screen = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen);
    bool narrow = screen.ws_col && screen.ws_col < WIDE_TERMINAL_COLUMNS;
    return print_listing_within(screen.ws_col, invocation,
                                gangway_job_list_with(cluster_client(invocation), &filter, &extras),
                                narrow ? SHORT_JOB_HEADINGS : JOB_HEADINGS,
                                narrow ? add_short_job_row : add_job_row,
                                filter.all || filter.state || extras.name
                                    ? "No jobs."
                                    : "No jobs. With --all, ended ones are listed too.");
}

static int run_show(struct invocation *invocation)
{
    return show_one(invocation, &JOB, invocation->operands.items[0], print_job);
}

static int run_logs(struct invocation *invocation)
{
    int32_t rank = (int32_t)flag_integer(invocation, "rank", 0, MAX_BUNDLES - 1, GANGWAY_ANY);
    int32_t attempt = (int32_t)flag_integer(invocation, "attempt", 0, INT32_MAX, GANGWAY_NEWEST);
    int64_t tail = flag_integer(invocation, "tail", 0, INT32_MAX, -1);
    unsigned flags = 0;
    if (flag_given(invocation, "follow"))
        flags = GANGWAY_STREAMS_FOLLOW | (attempt == GANGWAY_NEWEST ? GANGWAY_STREAMS_RESTARTS : 0);
    gangway_client *client = cluster_client(invocation);
    const struct job_view *job = FETCH(gangway_job_show(client, invocation->operands.items[0]),
                                       job_view, &invocation->arena);
    const char *id = arena_format(&invocation->arena, "%s", id_text(job->id).text);
    struct relay relay = {
        .client = client,
        .job = id,
        .streams =
            job->array ? NULL : gangway_streams_open_tail(client, id, rank, attempt, flags, tail),
        .follows = flags != 0,
        .alone = rank != GANGWAY_ANY || job->ranks.count == 1,
        .tagged = flag_given(invocation, "tag-output"),
    };
    if (job->array)
        relay_array(&relay, (struct reading){rank, attempt, flags, tail});
    else
        relay_output(&relay);
    if (!relay.started)
        complain("job %s has not started, so it has no output: %s",
                 title_of(job->name, job->id).text, job->reason);
    gangway_streams_close(relay.streams);
    return relay.incomplete ? EXIT_REFUSED : EXIT_DONE;
}

/* Gives the status that this job calls for, and adds it to `results` unless that is NULL. */
static int finish_wait(gangway_client *client, gangway_call *wait, const char *id, json_t *results)
{
    enum gangway_code code =
        await_outcome(wait, (struct waiting){.client = client, .show = gangway_job_show, .id = id});
    const struct job_view *job = CALL_RESULT(wait, job_view);
    if (!job)
        quit_without_result(wait);
    int status = code == GANGWAY_OK ? report_ending(job, true) : (int)status_for(code);
    if (code != GANGWAY_OK)
        complain("%s", gangway_call_message(wait));
    if (results)
        json_array_append_new(results, json_of(&job_view_schema, job));
    else if (status == EXIT_DONE)
        print_line("Job %s SUCCEEDED", title_of(job->name, job->id).text);
    gangway_call_free(wait);
    return status;
}

static int run_wait(struct invocation *invocation)
{
    int64_t timeout_ms = flag_duration_ms(invocation, "timeout", GANGWAY_FOREVER);
    struct text_list ids = resolve_operands(invocation, &JOB);
    gangway_client *client = cluster_client(invocation);
    gangway_call **waits = ARENA_NEW(&invocation->arena, gangway_call *, ids.count);
    for (uint32_t i = 0; i < ids.count; i++)
        waits[i] = gangway_job_wait(client, ids.items[i], timeout_ms);
    json_t *results = flag_given(invocation, "json") ? json_array() : NULL;
    int first_failure = EXIT_DONE;
    for (uint32_t i = 0; i < ids.count; i++) {
        int status = finish_wait(client, waits[i], ids.items[i], results);
        first_failure = first_failure ?: status;
    }
    if (results)
        print_results(results);
    return first_failure;
}

static int run_cancel(struct invocation *invocation)
{
    int in_bulk = flag_given(invocation, "mine") + flag_given(invocation, "user");
    if (in_bulk + (invocation->operands.count > 0) != 1)
        quit_with(EXIT_INVALID, "'job cancel' needs one of JOB..., --mine and --user");
    if (in_bulk)
        return cancel_in_bulk(invocation);
    if (flag_given(invocation, "state"))
        quit_with(EXIT_INVALID, "--state needs --mine or --user");
    return cancel_jobs_and_parts(invocation);
}

static int run_detach(struct invocation *invocation)
{
    return change_operands(invocation, &JOB, gangway_job_detach, "Detached job");
}

static int run_signal(struct invocation *invocation)
{
    const char **operands = invocation->operands.items;
    int signal;
    struct error error;
    require(parse_signal(operands[1], &signal, &error), &error);
    int32_t rank = (int32_t)flag_integer(invocation, "rank", 0, MAX_BUNDLES - 1, GANGWAY_ANY);
    gangway_client *client = cluster_client(invocation);
    const struct job_view *job =
        FETCH(gangway_job_show(client, operands[0]), job_view, &invocation->arena);
    struct signal_view to_all = {.id = job->id, .signal = (uint32_t)signal};
    const struct signal_view *sent = &to_all;
    int status = EXIT_DONE;
    if (job->array)
        to_all.ranks = signal_array(client, job, signal, rank, &status);
    else
        sent = FETCH(gangway_job_signal(client, id_text(job->id).text, signal, rank), signal_view,
                     &invocation->arena);
    if (flag_given(invocation, "json"))
        print_as_json(&signal_view_schema, sent);
    else
        print_line("Sent signal %s to %u rank%s of job %s", operands[1], sent->ranks,
                   plural(sent->ranks), operands[0]);
    return status;
}

/* Each job is looked at first, since afterwards there is none to show. */
static int run_forget(struct invocation *invocation)
{
    struct arena *arena = &invocation->arena;
    uint32_t count = invocation->operands.count;
    gangway_call **shows = start_each(invocation, gangway_job_show, &invocation->operands);
    struct job_view *jobs = ARENA_NEW(arena, struct job_view, count);
    struct text_list ids = {ARENA_NEW(arena, const char *, count), count};
    for (uint32_t i = 0; i < count; i++) {
        jobs[i] = *FETCH(shows[i], job_view, arena);
        ids.items[i] = arena_format(arena, "%s", id_text(jobs[i].id).text);
    }
    gangway_call **forgets = start_each(invocation, gangway_job_forget, &ids);
    json_t *forgotten = json_array();
    int status = EXIT_DONE;
    for (uint32_t i = 0; i < count; i++) {
        gangway_call *forget = forgets[i];
        enum gangway_code code = await_answer(forget);
        if (code != GANGWAY_OK) {
            complain("%s", gangway_call_message(forget));
            status = status_for(code);
        } else if (flag_given(invocation, "json")) {
            json_array_append_new(forgotten, json_of(&job_view_schema, &jobs[i]));
        } else {
            print_line("Forgot job %s", invocation->operands.items[i]);
        }
        gangway_call_free(forget);
    }
    if (flag_given(invocation, "json"))
        print_results(json_incref(forgotten));
    json_decref(forgotten);
    return status;
}

static const struct flag list_flags[] = {
    FLAG("group", "GROUP", "only those in this group"),
    {0},
};

const struct command job_list_command = {
    .name = "job list",
    .summary = "List the jobs",
    .example = "gangway job list --all --mine",
    .flags = {filter_flags, list_flags, json_flags, cluster_flags},
    .run = run_list,
};

const struct command job_show_command = {
    .name = "job show",
    ONE_OPERAND("JOB"),
    .summary = "Show a job and its ranks",
    .example = "gangway job show sweep-3",
    .flags = {json_flags, cluster_flags},
    .run = run_show,
};

static const struct flag logs_flags[] = {
    FLAG("rank", "RANK", "only this rank's"),
    FLAG("attempt", "N", "this attempt's, counted from 0 (default: the latest)"),
    FLAG("tail", "N", "only the last N lines of each rank's output, and of its errors"),
    FLAG("follow", NULL, "go on until the job, or the --attempt, has ended", .letter = 'f'),
    FLAG("tag-output", NULL, "begin each line with its rank"),
    {0},
};

const struct command job_logs_command = {
    .name = "job logs",
    ONE_OPERAND("JOB"),
    .summary = "Print a job's standard output and error",
    .details =
        "They are read from the nodes that ran it. If some cannot be had, the exit code is 1.",
    .example = "gangway job logs sweep-3 --rank 0 --follow",
    .flags = {logs_flags, cluster_flags},
    .run = run_logs,
};

static const struct flag wait_flags[] = {
    FLAG("timeout", "DURATION", "give up after this long, and leave the jobs running"),
    {0},
};

const struct command job_wait_command = {
    .name = "job wait",
    SOME_OPERANDS("JOB..."),
    .summary = "Wait until jobs have ended",
    .details = "It exits as 'gangway run' would have for the first of them that did not succeed.",
    .example = "gangway job wait sweep-3 sweep-4 --timeout 2h",
    .flags = {wait_flags, json_flags, cluster_flags},
    .run = run_wait,
};

static const struct flag cancel_flags[] = {
    FLAG("mine", NULL, "all of your jobs, in place of JOB..."),
    FLAG("user", "USER", "all of that user's jobs"),
    FLAG("state", "STATE", "with either: only those that are PENDING, or RUNNING"),
    {0},
};

const struct command job_cancel_command = {
    .name = "job cancel",
    .operands = "JOB...",
    .most_operands = MANY_OPERANDS,
    .summary = "Stop jobs",
    .details = "Their ranks get SIGTERM, and SIGKILL after the grace time. 'gangway job wait' "
               "waits for that.\nOf an array, sweep.7 is one job and sweep.10-19 are several.",
    .example = "gangway job cancel sweep-3\ngangway job cancel --mine --state PENDING",
    .flags = {cancel_flags, json_flags, cluster_flags},
    .run = run_cancel,
};

static const struct flag signal_flags[] = {
    FLAG("rank", "RANK", "only to this rank"),
    {0},
};

const struct command job_signal_command = {
    .name = "job signal",
    .operands = "JOB SIGNAL",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Send a signal to a job's ranks",
    .details =
        "SIGNAL is a name, such as USR1, or a number. It reaches each running rank's program "
        "once.",
    .example = "gangway job signal train USR1 --rank 0",
    .flags = {signal_flags, json_flags, cluster_flags},
    .run = run_signal,
};

const struct command job_forget_command = {
    .name = "job forget",
    SOME_OPERANDS("JOB..."),
    .summary = "Delete ended jobs and their output",
    .details = "A file that --output made stays.",
    .example = "gangway job forget sweep-3",
    .flags = {json_flags, cluster_flags},
    .run = run_forget,
};

const struct command job_detach_command = {
    .name = "job detach",
    ONE_OPERAND("JOB"),
    .summary = "Let a job outlive the 'gangway run' that started it",
    .example = "gangway job detach sweep-3",
    .flags = {json_flags, cluster_flags},
    .run = run_detach,
};
