/*
 * Cancelling in bulk: the jobs are listed, and then cancelled by their ids, so that a repeat cannot
 * catch a later one. The newest page goes first, lest its jobs start in the room that others leave.
 */
#include "client/lib/operations.h"
#include "client/lib/results.h"
#include "client/parse/values.h"
#include "protocol/arrays.h"

/* `call->index` pages are left. */
static void cancel_next_page(gangway_call *call, const struct result *result)
{
    if (result->refusal.code || !call->index) {
        call_finish(call, public_code(result->refusal.code), result->refusal.message);
        return;
    }
    const struct chain_link *link = call->parts.first;
    for (uint32_t skipped = --call->index; skipped > 0; skipped--)
        link = link->next;
    const struct cancelled_page *page = (const void *)CONTAINER_OF(link, struct part, link)->value;
    struct by_id_list ids = {calloc(page->items.count + 1, sizeof(struct by_id)), 0};
    for (; ids.items && ids.count < page->items.count; ids.count++)
        ids.items[ids.count].id = page->items.items[page->items.count - 1 - ids.count].id;
    call->on_result = cancel_next_page;
    if (ids.items &&
        call_set_operation(call, &(struct operation){OPERATION_JOBS_CANCEL, .jobs_cancel = {ids}}))
        call_queue(call);
    else
        call_run_out_of_memory(call);
    free(ids.items);
}

static bool keep_page(gangway_call *call, const struct job_view_list *jobs)
{
    struct cancelled_page page = {{calloc(jobs->count + 1, sizeof(struct cancelled_job)), 0}};
    if (!page.items.items)
        return false;
    EACH (job, *jobs)
        if (!id_equal(job->id, call->spared))
            page.items.items[page.items.count++] = (struct cancelled_job){job->id, job->name};
    bool kept = call_keep(call, &cancelled_page_schema, &page);
    free(page.items.items);
    return kept;
}

static void on_page(gangway_call *call, const struct result *result)
{
    const struct payload *payload = call_expect(call, result, PAYLOAD_JOBS);
    if (!payload)
        return;
    struct page_cursor next = payload->jobs.next;
    if (!keep_page(call, &payload->jobs.items)) {
        call_run_out_of_memory(call);
    } else if (next.serial || id_is_set(next.id)) {
        call->operation->job_list.after = next;
        call_queue(call);
    } else {
        call->index = call->parts.count;
        cancel_next_page(call, result);
    }
}

gangway_call *gangway_job_cancel_all(gangway_client *client, const char *user, const char *state)
{
    const struct text_list live = {job_state_names.items, JOB_RUNNING + 1};
    struct error error;
    int choice = 0;
    if ((user && !name_check(user, "user's name", &error)) ||
        (state && !parse_choice(state, "the state", &live, &choice, &error)))
        return call_refuse(client, &error);
    if (in_forked_child())
        return call_refuse(client, NULL);
    struct operation list = {OPERATION_JOB_LIST,
                             .job_list = {.state = state ? live.items[choice] : NULL,
                                          .user = user ?: client->user,
                                          .mine = !user}};
    pthread_mutex_lock(&client->lock);
    gangway_call *call = call_new(client);
    if (call && call->code == GANGWAY_PENDING) {
        call->on_result = on_page;
        call->changes = call->is_listing = true;
        id_parse(getenv("GANGWAY_JOB_ID") ?: "", &call->spared);
        if (id_is_a_members(call->spared)) /* it is listed as its array */
            call->spared = member_array_id(call->spared);
        call_send(call, &list);
    }
    client_unlock(client);
    return call;
}
