/* Operations on nodes. */
#include "client/lib/operations.h"
#include "client/parse/values.h"

enum {
    MOST_GROUP_LABELS = 20000, /* a few megabytes at worst */
};

gangway_call *gangway_node_list(gangway_client *client)
{
    return start_listing(client, OPERATION_NODE_LIST, NULL, NULL, NULL);
}

gangway_call *gangway_node_show(gangway_client *client, const char *reference)
{
    return start_by_reference(client, OPERATION_NODE_SHOW, reference, call_take_result);
}

static void on_inspection(gangway_call *call, const struct result *result)
{
    struct refusal refusal;
    const struct answer *answer = answer_in(result, ANSWER_AGENT, &refusal);
    if (answer)
        call_finish_with(call, &agent_view_schema, &answer->agent);
    else
        call_finish(call, public_code(refusal.code), refusal.message);
}

gangway_call *gangway_node_inspect(gangway_client *client, const char *name)
{
    struct error error;
    if (!node_name_check(name, &error))
        return call_refuse(client, &error);
    struct question question = {QUESTION_INSPECT, .inspect.most_labels = MOST_GROUP_LABELS};
    struct operation operation = {OPERATION_NODE_ASK, .node_ask = {name, question}};
    return call_start(client, &operation, on_inspection, NULL);
}

gangway_call *gangway_node_remove(gangway_client *client, const char *id)
{
    return start_by_id(client, OPERATION_NODE_REMOVE, "node", id);
}

static bool convert_device(const char *device, struct arena *arena, struct drain_node *drain,
                           struct error *error)
{
    struct device_set set;
    if (!device)
        return true;
    if (!parse_devices(device, arena, &set, error))
        return false;
    drain->resource = set.name;
    drain->device = set.ids.items[0];
    return set.ids.count == 1 || fail(error, ERROR_INVALID, "name one device at a time");
}

static gangway_call *start_drain(gangway_client *client, enum operation_kind kind, const char *id,
                                 const char *device, const char *reason, int64_t deadline_ms)
{
    struct arena arena = {.fallible = true};
    struct error error;
    struct operation operation = {kind, .node_drain.reason = reason};
    struct drain_node *drain = &operation.node_drain;
    bool valid = convert_id(id, "node", &drain->id, &error) &&
                 convert_device(device, &arena, drain, &error) &&
                 convert_timeout(deadline_ms, "deadline", &drain->deadline_ms, &error) &&
                 (!reason || strlen(reason) < MAX_SENTENCE_BYTES ||
                  fail(&error, ERROR_INVALID, "the reason is past the limit of %d bytes",
                       MAX_SENTENCE_BYTES));
    gangway_call *call = valid ? call_start(client, &operation, call_take_result, NULL)
                               : call_refuse(client, &error);
    arena_clear(&arena);
    return call;
}

gangway_call *gangway_node_drain(gangway_client *client, const char *id, const char *device,
                                 const char *reason, int64_t deadline_ms)
{
    return start_drain(client, OPERATION_NODE_DRAIN, id, device, reason, deadline_ms);
}

gangway_call *gangway_node_resume(gangway_client *client, const char *id, const char *device)
{
    return start_drain(client, OPERATION_NODE_RESUME, id, device, NULL, GANGWAY_FOREVER);
}

/* Asks again at each of the client's ticks. */
static void on_draining_node(gangway_call *call, const struct result *result)
{
    const struct payload *payload = call_expect(call, result, PAYLOAD_NODE);
    if (!payload)
        return;
    const struct node_view *node = &payload->node;
    uint32_t left = node->drained_leases;
    EACH (drain, node->drains)
        left = *drain->device ? left : node->leases;
    struct sentence why = {0};
    if (node->state == NODE_DEAD) {
        sentence_add(&why, "node %s is DEAD: %s", node->name, node->reason);
        call_finish(call, GANGWAY_GONE, why.text);
    } else if (!node->drains.count) {
        sentence_add(&why, "node %s is not being drained", node->name);
        call_finish(call, GANGWAY_REFUSED, why.text);
    } else if (left == 0) {
        call_take_result(call, result);
    } else {
        call_move(&call->place, &call->client->delayed);
    }
}

gangway_call *gangway_node_wait_drained(gangway_client *client, const char *id)
{
    struct id parsed;
    struct error error;
    if (!convert_id(id, "node", &parsed, &error))
        return call_refuse(client, &error);
    struct operation operation = {OPERATION_NODE_SHOW, .node_show.reference = id};
    return call_start(client, &operation, on_draining_node, NULL);
}
