/* The commands with which people look after their jobs once those are submitted. */
#include "client/cli/job_handling.h"

#include "client/cli/attach.h"
#include "client/cli/commands.h"
#include "client/cli/group_view.h"
#include "client/cli/job_view.h"
#include "client/cli/submitting.h"
#include "client/parse/values.h"

static int run_update(struct invocation *invocation)
{
    struct gangway_update_extras update = {
        .size = sizeof(update),
        .flags = (flag_given(invocation, "priority") ? GANGWAY_UPDATE_PRIORITY : 0) |
                 (flag_given(invocation, "time-limit") ? GANGWAY_UPDATE_TIME_LIMIT : 0),
        .priority = flag_integer(invocation, "priority", INT32_MIN, INT32_MAX, 0),
        .time_limit_ms = flag_job_time_limit_ms(invocation, "time-limit"),
    };
    if (!update.flags)
        quit_with(EXIT_INVALID, "say what to change, with --priority N or --time-limit DURATION");
    const char *id = resolve(invocation, &JOB, invocation->operands.items[0]);
    confirm(gangway_job_update(cluster_client(invocation), id, &update));
    if (flag_given(invocation, "json"))
        return show_changed(invocation, &JOB, id, print_job);
    print_line("Updated job %s", invocation->operands.items[0]);
    return EXIT_DONE;
}

static int run_rerun(struct invocation *invocation)
{
    flags_exclude(invocation, "tag-output", "detach");
    struct gangway_rerun_extras extras = {.size = sizeof(extras),
                                          .overrides = overrides_from_flags(invocation)};
    gangway_client *client = cluster_client(invocation);
    const struct job_view *job = FETCH(gangway_job_show(client, invocation->operands.items[0]),
                                       job_view, &invocation->arena);
    struct short_text id = id_text(job->id);
    if (flag_given(invocation, "detach"))
        return report_detached(invocation, gangway_job_rerun(client, id.text, true, &extras));
    extras.flags = job->pty ? 0 : GANGWAY_SUBMIT_OUTLIVES_SILENCE;
    struct attached_job attached = {.pty = job->pty,
                                    .input = job->pty,
                                    .alone = job->ranks.count == 1,
                                    .grace_ms = job->grace_ms,
                                    .is_array = job->array || job->array_index.set};
    prepare_to_attach();
    return attach_to(invocation, gangway_job_rerun(client, id.text, false, &extras), attached);
}

static void print_job_explanation(const void *view)
{
    const struct job_explanation *job = view;
    const char *state = job_state_names.items[job->state];
    print_field("Job", COLOUR_NONE, job->name);
    print_field("Id", COLOUR_NONE, id_text(job->id).text);
    print_field("State", state_colour(state), state);
    print_field("Reason", COLOUR_NONE, *job->reason ? job->reason : "it waits for nothing");
    print_field("Starts by", COLOUR_NONE, coming_moment_text(job->estimated_start).text);
    if (job->group)
        print_obstacles(job->group);
}

static int run_explain(struct invocation *invocation)
{
    static const struct noun explained = {gangway_job_explain, &job_explanation_schema,
                                          offsetof(struct job_explanation, id)};
    return show_one(invocation, &explained, invocation->operands.items[0], print_job_explanation);
}

struct cancelled {
    VECTOR(struct id) ids;
};

static void gather_id(const void *item, void *context)
{
    VECTOR_PUSH(((struct cancelled *)context)->ids, ((const struct cancelled_job *)item)->id);
}

int cancel_in_bulk(struct invocation *invocation)
{
    const char *state = flag_text(invocation, "state");
    const struct text_list live = {job_state_names.items, JOB_RUNNING + 1};
    struct error error;
    int choice;
    require(!state || parse_choice(state, "--state", &live, &choice, &error), &error);
    gangway_client *client = cluster_client(invocation);
    gangway_call *call = gangway_job_cancel_all(client, flag_text(invocation, "user"), state);
    await_answer(call);
    require_success(call);
    struct cancelled found = {0};
    call_visit_items(call, gather_id, &found);
    gangway_call_free(call);

    uint32_t count = found.ids.count;
    if (flag_given(invocation, "json")) {
        gangway_call **shows = ARENA_NEW(&invocation->arena, gangway_call *, count);
        for (uint32_t i = 0; i < count; i++)
            shows[i] = gangway_job_show(client, id_text(found.ids.items[i]).text);
        json_t *results = json_array();
        for (uint32_t i = 0; i < count; i++)
            json_array_append_new(
                results, json_after_change(&JOB, shows[i], id_text(found.ids.items[i]).text));
        print_json(results);
        json_decref(results);
    } else {
        print_line("Cancelled %u job%s", count, plural(count));
    }
    VECTOR_FREE(found.ids);
    return EXIT_DONE;
}

static const struct flag update_flags[] = {
    FLAG("priority", "N", "higher goes first"),
    FLAG("time-limit", "DURATION", "for each attempt, counted from its start"),
    {0},
};

const struct command job_update_command = {
    .name = "job update",
    ONE_OPERAND("JOB"),
    .summary = "Change a waiting or running job's priority or time limit",
    .details = "It keeps its place among jobs of its priority. An attempt that is past the new "
               "limit is stopped.",
    .example = "gangway job update train --time-limit 36h",
    .flags = {update_flags, json_flags, cluster_flags},
    .run = run_update,
};

static const struct flag rerun_flags[] = {
    FLAG("detach", NULL, "print the new job's id and return", .letter = 'd'),
    FLAG("tag-output", NULL, "begin each line with its rank"),
    {0},
};

const struct command job_rerun_command = {
    .name = "job rerun",
    ONE_OPERAND("JOB"),
    .summary = "Submit a job again as it was, with your present environment",
    .details = "The values of an ended job's --env are not kept, so give those again.\nIt stays "
               "attached and exits as 'gangway run' does, but reads no input.",
    .example = "gangway job rerun sweep-3 --detach",
    .flags = {rerun_flags, environment_flags, json_flags, cluster_flags},
    .run = run_rerun,
};

const struct command job_explain_command = {
    .name = "job explain",
    ONE_OPERAND("JOB"),
    .summary = "Say why a job waits, and who has the room that it needs",
    .example = "gangway job explain train",
    .flags = {json_flags, cluster_flags},
    .run = run_explain,
};
