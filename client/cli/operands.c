/* Every operand is looked up before any is changed, and the calls of one step share round trips. */
#include "client/cli/operands.h"

#include "client/cli/print.h"

const struct noun NODE = {gangway_node_show, &node_view_schema, offsetof(struct node_view, id)};
const struct noun GROUP = {gangway_group_show, &group_view_schema, offsetof(struct group_view, id)};
const struct noun JOB = {gangway_job_show, &job_view_schema, offsetof(struct job_view, id)};

/* Gives the id. `ending`, unless it is NULL, gets the state of a job that has ended. */
static const char *look_up(struct invocation *invocation, const struct noun *noun,
                           gangway_call *show, const char **ending)
{
    struct arena scratch = {0};
    const void *view = fetch(show, noun->view, &scratch);
    const struct id *id = (const void *)((const char *)view + noun->id_offset);
    const char *text = arena_format(&invocation->arena, "%s", id_text(*id).text);
    const struct job_view *job = noun == &JOB ? view : NULL;
    if (ending && job && job->ended_at)
        *ending = job_state_names.items[job->state];
    arena_clear(&scratch);
    return text;
}

const char *resolve(struct invocation *invocation, const struct noun *noun, const char *reference)
{
    return look_up(invocation, noun, noun->show(cluster_client(invocation), reference), NULL);
}

gangway_call **start_each(struct invocation *invocation, operation_on *operation,
                          const struct text_list *targets)
{
    gangway_call **calls = ARENA_NEW(&invocation->arena, gangway_call *, targets->count);
    for (uint32_t i = 0; i < targets->count; i++)
        calls[i] = operation(cluster_client(invocation), targets->items[i]);
    return calls;
}

struct changes changes_look_up(struct invocation *invocation, const struct noun *noun,
                               const struct text_list *references)
{
    uint32_t count = references->count;
    struct changes changes = {.noun = noun,
                              .ids = {ARENA_NEW(&invocation->arena, const char *, count), count},
                              .endings = ARENA_NEW(&invocation->arena, const char *, count)};
    gangway_call **shows = start_each(invocation, noun->show, references);
    for (uint32_t i = 0; i < count; i++)
        changes.ids.items[i] = look_up(invocation, noun, shows[i], &changes.endings[i]);
    return changes;
}

struct text_list resolve_operands(struct invocation *invocation, const struct noun *noun)
{
    return changes_look_up(invocation, noun, &invocation->operands).ids;
}

void print_results(json_t *results)
{
    print_json(json_array_size(results) == 1 ? json_array_get(results, 0) : results);
    json_decref(results);
}

json_t *json_after_change(const struct noun *noun, gangway_call *show, const char *id)
{
    const void *view = await_view_of_change(show, noun->view);
    json_t *json = view ? json_of(noun->view, view) : json_pack("{s:s}", "id", id);
    gangway_call_free(show);
    return json;
}

int changes_report(struct invocation *invocation, const struct changes *changes,
                   gangway_call **calls, const char *done)
{
    const struct noun *noun = changes->noun;
    struct text_list ids = changes->ids;
    gangway_call **shows =
        flag_given(invocation, "json") ? start_each(invocation, noun->show, &ids) : NULL;
    json_t *results = json_array();
    int status = EXIT_DONE;
    for (uint32_t i = 0; i < ids.count; i++) {
        enum gangway_code code = await_answer(calls[i]);
        if (code != GANGWAY_OK) {
            complain("%s", gangway_call_message(calls[i]));
            status = (int)status_for(code);
        } else if (!shows && changes->endings[i]) {
            print_line("Job %s had already ended: %s", invocation->operands.items[i],
                       changes->endings[i]);
        } else if (!shows) {
            print_line("%s %s", done, invocation->operands.items[i]);
        }
        gangway_call_free(calls[i]);
        if (shows)
            json_array_append_new(results, code == GANGWAY_OK
                                               ? json_after_change(noun, shows[i], ids.items[i])
                                               : json_of(noun->view, fetch(shows[i], noun->view,
                                                                           &invocation->arena)));
    }
    if (shows)
        print_results(results);
    else
        json_decref(results);
    return status;
}

int change_operands(struct invocation *invocation, const struct noun *noun, operation_on *change,
                    const char *done)
{
    struct changes changes = changes_look_up(invocation, noun, &invocation->operands);
    return changes_report(invocation, &changes, start_each(invocation, change, &changes.ids), done);
}
