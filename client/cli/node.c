/* `gangway node ...` */
#include "client/cli/cluster.h"
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/cli/waiting.h"
#include "client/parse/values.h"
#include "common/clock.h"

#include <stdio.h>

enum {
    AGENT_PATIENCE_MS = 3000,
    QUIET_WAIT_MS = 200,
};

/* "3/8": what is free, of the total. */
static struct sentence room_of(const struct node_view *node, const char *resource)
{
    struct sentence out = {0};
    int64_t total = resources_get(&node->total, resource);
    if (total)
        sentence_add(&out, "%s/%s",
                     amount_text(resource, resources_get(&node->available, resource)).text,
                     amount_text(resource, total).text);
    return out;
}

/* rack=r1,os=linux */
static struct sentence labels_text(const struct label_list *labels, bool with_name)
{
    struct sentence out = {0};
    EACH (label, *labels)
        if (with_name || strcmp(label->key, NODE_LABEL) != 0)
            sentence_add(&out, "%s%s=%s", out.length ? "," : "", label->key, label->value);
    return out;
}

static void add_node(const void *item, void *table)
{
    const struct node_view *node = item;
    table_add(table, "%s", node->name);
    table_add(table, "%s", id_short_text(node->id).text);
    table_add_state(table, node_state_names.items[node->state]);
    table_add(table, "%s", node->address);
    table_add(table, "%s", room_of(node, RESOURCE_CPU).text);
    table_add(table, "%s", room_of(node, RESOURCE_GPU).text);
    table_add(table, "%s", room_of(node, RESOURCE_MEMORY).text);
    table_add(table, "%s", labels_text(&node->labels, false).text);
    table_add(table, "%s", node->reason);
}

static int run_list(struct invocation *invocation)
{
    return print_listing(
        invocation, gangway_node_list(cluster_client(invocation)),
        "NAME\tID\tSTATE\tADDRESS\tFREE CPU\tFREE GPU\tFREE MEMORY\tLABELS\tREASON", add_node,
        "No nodes. 'gangway start --address HOST' joins one.");
}

static void print_drain(const struct drain *drain)
{
    struct sentence out = {0};
    if (*drain->device)
        sentence_add(&out, "%s=%s", drain->resource, drain->device);
    else
        sentence_add(&out, "the whole node");
    sentence_add(&out, ", by %s", drain_source_names.items[drain->source]);
    if (drain->deadline)
        sentence_add(&out, ", deadline %s", time_text(drain->deadline).text);
    if (*drain->reason)
        sentence_add(&out, ": %s", drain->reason);
    print_field("Drained", COLOUR_YELLOW, out.text);
}

static void print_failures(const struct blame_view *blame)
{
    struct table table = table_begin("FAILED JOB\tAGO\tDEVICES\tREASON\tEVIDENCE AGAINST THE NODE");
    EACH (failure, blame->failures) {
        table_add(&table, "%s", failure->name);
        table_add(&table, "%s", age_text(failure->time).text);
        table_add(&table, "%s", devices_text(&failure->devices).text);
        table_add(&table, "%s", failure->reason);
        table_add(&table, "%s", failure->elsewhere);
    }
    table_end_apart(&table);
}

static void print_outsider(const struct outsider *outsider)
{
    struct sentence out = {0};
    sentence_add(&out, "GPU=%s is used outside Gangway, and is placed last", outsider->gpu);
    EACH (pid, outsider->pids)
        sentence_add(&out, "%s%u", pid == outsider->pids.items ? ": host process " : ", ", *pid);
    print_field("Outsider", COLOUR_YELLOW, out.text);
}

static void print_agent(const struct agent_view *agent)
{
    if (!agent) {
        print_field("Agent", COLOUR_RED, "does not answer");
        return;
    }
    struct sentence how = {0};
    if (agent->enforcement == ENFORCEMENT_CGROUP)
        sentence_add(&how, "by cgroup: memory and CPU");
    else
        sentence_add(&how, "by watching: memory, not CPU (%s)", agent->enforcement_reason);
    print_field("Enforces", COLOUR_NONE, how.text);
    print_field("Agent has", COLOUR_NONE, resources_text(&agent->available).text);
    struct table table = table_begin("GROUP LABEL\tTOTAL\tAVAILABLE");
    EACH (label, agent->group_resources) {
        table_add(&table, "%s", label->name);
        table_add(&table, "%.15g", label->total);
        table_add(&table, "%.15g", label->available);
    }
    table_end_apart(&table);
    if (agent->groups_left_out)
        print_line("and those of %u more groups", agent->groups_left_out);
}

static void print_node(const void *view)
{
    const struct node_view *node = view;
    const char *state = node_state_names.items[node->state];
    print_field("Node", COLOUR_NONE, node->name);
    print_field("Id", COLOUR_NONE, id_text(node->id).text);
    print_field("State", state_colour(state), state);
    print_field("Reason", COLOUR_NONE, node->reason);
    EACH (drain, node->drains)
        print_drain(drain);
    EACH (outsider, node->outsiders)
        print_outsider(outsider);
    print_field("Address", COLOUR_NONE, node->address);
    print_field("Labels", COLOUR_NONE, labels_text(&node->labels, true).text);
    print_field("Joined", COLOUR_NONE, moment_text(node->joined_at).text);
    print_field("Died", COLOUR_NONE, moment_text(node->died_at).text);
    print_field("Bundles", COLOUR_NONE, integer_text(node->bundles).text);
    print_field("Leases", COLOUR_NONE, integer_text(node->leases).text);
    print_field("Devices", COLOUR_NONE, devices_text(&node->devices).text);
    print_field("Total", COLOUR_NONE, resources_text(&node->total).text);
    print_field("Available", COLOUR_NONE, resources_text(&node->available).text);
}

static int run_show(struct invocation *invocation)
{
    gangway_client *client = cluster_client(invocation);
    const struct node_view *node = FETCH(gangway_node_show(client, invocation->operands.items[0]),
                                         node_view, &invocation->arena);
    /* A dead node's name may be another's by now. */
    gangway_call *inspection =
        node->state == NODE_DEAD ? NULL : gangway_node_inspect(client, node->name);
    gangway_call_wait(inspection, AGENT_PATIENCE_MS);
    const struct agent_view *agent = CALL_RESULT(inspection, agent_view);
    if (flag_given(invocation, "json")) {
        json_t *both = json_of(&node_view_schema, node);
        json_object_set_new(both, "agent",
                            agent ? json_of(&agent_view_schema, agent) : json_null());
        print_json(both);
        json_decref(both);
    } else {
        print_node(node);
        print_agent(agent);
        if (node->blame)
            print_failures(node->blame);
    }
    gangway_call_free(inspection);
    return EXIT_DONE;
}

static int run_remove(struct invocation *invocation)
{
    return change_operands(invocation, &NODE, gangway_node_remove, "Removed node");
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
    return show_changed(invocation, &NODE, id, print_node);
}

static int run_drain(struct invocation *invocation)
{
    const char *device = checked_device(invocation);
    int64_t deadline_ms = flag_duration_ms(invocation, "deadline", GANGWAY_FOREVER);
    const char *id = resolve(invocation, &NODE, invocation->operands.items[0]);
    gangway_call *drain = gangway_node_drain(cluster_client(invocation), id, device,
                                             flag_text(invocation, "reason"), deadline_ms);
    if (!flag_given(invocation, "wait"))
        return show_after(invocation, drain, id);
    confirm(drain);
    gangway_client *client = cluster_client(invocation);
    gangway_call *wait = gangway_node_wait_drained(client, id);
    if (gangway_call_wait(wait, QUIET_WAIT_MS) == GANGWAY_PENDING)
        complain("waiting for the ranks and leases there to end; Ctrl-C leaves it draining");
    await_outcome(wait, (struct waiting){.client = client});
    return print_view(invocation, &node_view_schema, FETCH(wait, node_view, &invocation->arena),
                      print_node);
}

static int run_resume(struct invocation *invocation)
{
    const char *device = checked_device(invocation);
    const char *id = resolve(invocation, &NODE, invocation->operands.items[0]);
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
    FLAG("wait", NULL, "return only when nothing runs there"),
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
    .summary = "Undo a drain, and clear the blame for failed jobs",
    .example = "gangway node resume n2",
    .flags = {device_flags, json_flags, cluster_flags},
    .run = run_resume,
};
