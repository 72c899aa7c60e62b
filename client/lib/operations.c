/* The shared forms, and the operations on the cluster as a whole. */
#include "client/lib/operations.h"

#include "client/lib/client.h"
#include "client/parse/values.h"

gangway_call *start_by_id(gangway_client *client, enum operation_kind kind, const char *what,
                          const char *id)
{
    struct operation operation = {.kind = kind};
    struct error error;
    /* Variants of one type share their place in the union. */
    if (!convert_id(id, what, &operation.group_remove.id, &error))
        return call_refuse(client, &error);
    return call_start(client, &operation, call_take_result, NULL);
}

gangway_call *start_by_reference(gangway_client *client, enum operation_kind kind,
                                 const char *reference, result_handler *on_result)
{
    struct error error;
    if (!name_check(reference, "name or id", &error))
        return call_refuse(client, &error);
    struct operation operation = {kind, .group_show.reference = reference};
    return call_start(client, &operation, on_result, NULL);
}

void listing_take_page(gangway_call *call, const struct result *result)
{
    call->is_listing = true;
    const struct payload *payload = call_expect(call, result, traits_of(call->operation)->page);
    if (!payload)
        return;
    /* The pages differ only in what their lists point to. */
    const struct schema *schema = payload_field(payload)->schema;
    struct page_cursor next = payload->groups.next;
    if (!call_keep(call, schema, &payload->groups)) {
        call_run_out_of_memory(call);
    } else if (next.serial || id_is_set(next.id)) {
        call->operation->group_list.after = next;
        call_queue(call);
    } else {
        call_finish(call, GANGWAY_OK, "");
    }
}

gangway_call *start_listing(gangway_client *client, enum operation_kind kind,
                            const struct gangway_filter *filter,
                            const struct gangway_filter_extras *given,
                            const struct text_list *states)
{
    struct error error;
    struct gangway_filter_extras extras;
    if (!convert_extras(given, &extras, sizeof(extras), &error) ||
        (extras.name && !name_check(extras.name, "name", &error)))
        return call_refuse(client, &error);
    struct listing listing = {.all = filter && filter->all,
                              .name = extras.name,
                              .mine = !extras.user && filter && filter->mine,
                              .user =
                                  extras.user ?: (filter && filter->mine ? client->user : NULL)};
    if (extras.user && (!*extras.user || strlen(extras.user) > MAX_NAME_BYTES)) {
        error_set(&error, ERROR_INVALID, "a user's name has 1 to %d bytes", MAX_NAME_BYTES);
        return call_refuse(client, &error);
    }
    if (extras.group_id && kind != OPERATION_JOB_LIST) {
        error_set(&error, ERROR_INVALID, "only jobs are listed by group");
        return call_refuse(client, &error);
    }
    if (extras.group_id && !convert_id(extras.group_id, "group", &listing.group, &error))
        return call_refuse(client, &error);
    if (filter && filter->state) {
        int state;
        if (!parse_choice(filter->state, "the state", states, &state, &error))
            return call_refuse(client, &error);
        listing.state = states->items[state];
    }
    return call_start(client, &(struct operation){kind, .group_list = listing}, listing_take_page,
                      NULL);
}

const struct answer *answer_in(const struct result *result, enum answer_kind kind,
                               struct refusal *refusal)
{
    bool answered = result->payload && result->payload->kind == PAYLOAD_ANSWER;
    const struct answer *answer = answered ? &result->payload->answer : NULL;
    if (result->refusal.code)
        *refusal = result->refusal;
    else if (answer && answer->kind == kind)
        return answer;
    else if (answer && answer->kind == ANSWER_REFUSAL && answer->refusal.code)
        *refusal = answer->refusal;
    else
        *refusal = (struct refusal){ERROR_FAILED, "the agent answered another question"};
    return NULL;
}

static void on_pong(gangway_call *call, const struct result *result)
{
    call_finish(call, public_code(result->refusal.code), result->refusal.message);
}

gangway_call *gangway_ping(gangway_client *client)
{
    return call_start(client, &(struct operation){.kind = OPERATION_EVENTS}, on_pong, NULL);
}

static void on_status(gangway_call *call, const struct result *result)
{
    const struct payload *payload = call_expect(call, result, PAYLOAD_STATUS);
    if (!payload)
        return;
    const struct route *route = call->client->connection.route;
    const struct heads *heads = route_heads(route);
    struct address_text reached = address_text(route_address(route));
    struct head_view only = {reached.text, HEAD_LEADER, ""};
    struct status_view status = payload->status;
    status.coordinators = heads ? heads->items : (struct head_view_list){&only, 1};
    call_finish_with(call, &status_view_schema, &status);
}

gangway_call *gangway_status(gangway_client *client)
{
    return call_start(client, &(struct operation){.kind = OPERATION_STATUS}, on_status, NULL);
}

gangway_call *gangway_top(gangway_client *client, bool mine)
{
    return start_listing(client, OPERATION_TOP, &(struct gangway_filter){.mine = mine}, NULL, NULL);
}

gangway_call *gangway_shut_down(gangway_client *client, bool force)
{
    struct operation operation = {OPERATION_SHUT_DOWN, .shut_down.force = force};
    return call_start(client, &operation, call_take_result, NULL);
}
