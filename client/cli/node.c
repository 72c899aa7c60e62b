/* `gangway node ...` */
#include "client/cli/cluster.h"
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/parse/values.h"

#include <stdio.h>

enum {
    AGENT_PATIENCE_MS = 3000,
};

/* "3/8": what is free, of the total. */
static struct sentence room_of(const json_t *node, const char *resource)
{
    struct sentence out = {0};
    const json_t *total = json_object_get(json_object_get(node, "total"), resource);
    const json_t *available = json_object_get(json_object_get(node, "available"), resource);
    if (total)
        sentence_add(&out, "%s/%s", number_text(resource, available).text,
                     number_text(resource, total).text);
    return out;
}

static void add_node(json_t *node, void *table)
{
    json_object_del(json_object_get(node, "labels"), NODE_LABEL);
    table_add(table, "%s", text_at(node, "name"));
    table_add(table, "%s", short_id_at(node, "id").text);
    table_add_state(table, text_at(node, "state"));
    table_add(table, "%s", text_at(node, "address"));
    table_add(table, "%s", room_of(node, RESOURCE_CPU).text);
    table_add(table, "%s", room_of(node, RESOURCE_GPU).text);
    table_add(table, "%s", room_of(node, RESOURCE_MEMORY).text);
    table_add(table, "%s", pairs_at(node, "labels").text);
    table_add(table, "%s", text_at(node, "reason"));
}

static int run_list(struct invocation *invocation)
{
    return print_listing(
        invocation, gangway_node_list(cluster_client(invocation)),
        "NAME\tID\tSTATE\tADDRESS\tFREE CPU\tFREE GPU\tFREE MEMORY\tLABELS\tREASON", add_node,
        "No nodes. 'gangway start --address HOST' joins one.");
}

static void print_drain(const json_t *drain)
{
    struct sentence out = {0};
    if (*text_at(drain, "device"))
        sentence_add(&out, "%s=%s", text_at(drain, "resource"), text_at(drain, "device"));
    else
        sentence_add(&out, "the whole node");
    if (*text_at(drain, "deadline"))
        sentence_add(&out, ", deadline %s", text_at(drain, "deadline"));
    if (*text_at(drain, "reason"))
        sentence_add(&out, ": %s", text_at(drain, "reason"));
    print_field("Drained", COLOUR_YELLOW, out.text);
}

static void print_agent(const json_t *agent)
{
    if (json_is_null(agent)) {
        print_field("Agent", COLOUR_RED, "does not answer");
        return;
    }
    print_field("Agent has", COLOUR_NONE, pairs_at(agent, "available").text);
    struct table table = table_begin("GROUP LABEL\tTOTAL\tAVAILABLE");
    json_t *labels = json_object_get(agent, "group_resources");
    const char *name;
    json_t *label;
    json_object_foreach (labels, name, label) {
        table_add(&table, "%s", name);
        table_add(&table, "%.15g", json_number_value(json_object_get(label, "total")));
        table_add(&table, "%.15g", json_number_value(json_object_get(label, "available")));
    }
    if (json_object_size(labels))
        putchar('\n');
    table_end(&table, NULL);
    if (integer_at(agent, "groups_left_out"))
        print_line("and those of %lld more groups", integer_at(agent, "groups_left_out"));
}

static void print_node(json_t *node)
{
    print_field("Node", COLOUR_NONE, text_at(node, "name"));
    print_field("Id", COLOUR_NONE, text_at(node, "id"));
    print_field("State", state_colour(text_at(node, "state")), text_at(node, "state"));
    print_field("Reason", COLOUR_NONE, text_at(node, "reason"));
    size_t index;
    json_t *drain;
    json_array_foreach (json_object_get(node, "drains"), index, drain)
        print_drain(drain);
    print_field("Address", COLOUR_NONE, text_at(node, "address"));
    print_field("Labels", COLOUR_NONE, pairs_at(node, "labels").text);
    print_field("Joined", COLOUR_NONE, moment_at(node, "joined_at").text);
    print_field("Died", COLOUR_NONE, moment_at(node, "died_at").text);
    print_field("Bundles", COLOUR_NONE, integer_text_at(node, "bundles").text);
    print_field("Leases", COLOUR_NONE, integer_text_at(node, "leases").text);
    print_field("Devices", COLOUR_NONE, pairs_at(node, "devices").text);
    print_field("Total", COLOUR_NONE, pairs_at(node, "total").text);
    print_field("Available", COLOUR_NONE, pairs_at(node, "available").text);
    if (json_object_get(node, "agent"))
        print_agent(json_object_get(node, "agent"));
}

static int run_show(struct invocation *invocation)
{
    gangway_client *client = cluster_client(invocation);
    json_t *node = fetch(gangway_node_show(client, invocation->operands.items[0]));
    json_t *agent = json_null();
    /* A dead node's name may be another's by now. */
    if (strcmp(text_at(node, "state"), "DEAD") != 0) {
        gangway_call *inspection = gangway_node_inspect(client, text_at(node, "name"));
        if (gangway_call_wait(inspection, AGENT_PATIENCE_MS) == GANGWAY_OK)
            agent = result_of(inspection);
        gangway_call_free(inspection);
    }
    json_object_set_new(node, "agent", agent);
    return print_view(invocation, node, print_node);
}

static int run_remove(struct invocation *invocation)
{
    return change_operands(invocation, gangway_node_show, gangway_node_remove, "Removed node");
}

static const char *checked_device(struct invocation *invocation)
{
    const char *device = flag_text(invocation, "device");
    struct device_set set;
    struct error error;
    require(!device || parse_devices(device, &invocation->arena, &set, &error), &error);
    return device;
}

static int show_after(struct invocation *invocation, gangway_call *change, const char *id)
{
    confirm(change);
    return print_view(invocation, fetch(gangway_node_show(cluster_client(invocation), id)),
                      print_node);
}

static int run_drain(struct invocation *invocation)
{
    const char *device = checked_device(invocation);
    int64_t deadline_ms = flag_duration_ms(invocation, "deadline", GANGWAY_FOREVER);
    const char *id = resolve(invocation, gangway_node_show, invocation->operands.items[0]);
    gangway_call *drain = gangway_node_drain(cluster_client(invocation), id, device,
                                             flag_text(invocation, "reason"), deadline_ms);
    return show_after(invocation, drain, id);
}

static int run_resume(struct invocation *invocation)
{
    const char *device = checked_device(invocation);
    const char *id = resolve(invocation, gangway_node_show, invocation->operands.items[0]);
    return show_after(invocation, gangway_node_resume(cluster_client(invocation), id, device), id);
}

const struct command node_list_command = {
    .name = "node list",
    .summary = "List the nodes, dead ones included",
    .example = "gangway node list",
    .flags = {json_flags, cluster_flags},
    .run = run_list,
};

const struct command node_show_command = {
    .name = "node show",
    ONE_OPERAND("NODE"),
    .summary = "Show a node, and what its agent itself holds",
    .example = "gangway node show n1",
    .flags = {json_flags, cluster_flags},
    .run = run_show,
};

const struct command node_remove_command = {
    .name = "node remove",
    ONE_OPERAND("NODE"),
    .summary = "Declare a node dead now",
    .details = "Its bundles are placed again, and its ranks count as gone, so be sure that they "
               "are.\nTo empty a node that still works, use 'gangway node drain'.",
    .example = "gangway node remove n3",
    .flags = {json_flags, cluster_flags},
    .run = run_remove,
};

static const struct flag device_flags[] = {
    FLAG("device", "NAME=ID", "only this device"),
    {0},
};

static const struct flag drain_flags[] = {
    FLAG("reason", "TEXT", "why, for whoever looks at the node", .may_be_empty = true),
    FLAG("deadline", "DURATION", "stop the ranks that still run by then (default: never)"),
    {0},
};

const struct command node_drain_command = {
    .name = "node drain",
    ONE_OPERAND("NODE"),
    .summary = "Keep new work off a node or one of its devices",
    .details = "Idle bundles move if there is room elsewhere. Running ranks may finish.",
    .example = "gangway node drain n2 --reason 'new kernel' --deadline 2h\n"
               "gangway node drain n2 --device GPU=3",
    .flags = {device_flags, drain_flags, json_flags, cluster_flags},
    .run = run_drain,
};

const struct command node_resume_command = {
    .name = "node resume",
    ONE_OPERAND("NODE"),
    .summary = "Undo a drain",
    .example = "gangway node resume n2",
    .flags = {device_flags, json_flags, cluster_flags},
    .run = run_resume,
};
