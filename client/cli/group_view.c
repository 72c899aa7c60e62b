#include "client/cli/group_view.h"

#include "client/cli/view.h"

#include <stdio.h>

enum {
    SHOWN_SHAPES = 2,
    SHOWN_NODES = 3,
};

/* How many bundles from `first` on have consecutive indices and agree in these keys. */
static size_t run_length(const json_t *bundles, size_t first, const char *const *keys)
{
    const json_t *start = json_array_get(bundles, first);
    size_t length = 1;
    for (const json_t *next; (next = json_array_get(bundles, first + length)); length++) {
        bool same = integer_at(next, "index") == integer_at(start, "index") + (long long)length;
        for (const char *const *key = keys; same && *key; key++)
            same = json_equal(json_object_get(start, *key), json_object_get(next, *key));
        if (!same)
            break;
    }
    return length;
}

/* As `group create` takes them, but only the first few. */
static struct sentence shapes_of(const json_t *bundles)
{
    static const char *const keys[] = {"resources", NULL};
    struct sentence out = {0};
    size_t first = 0;
    for (int shown = 0; first < json_array_size(bundles) && shown < SHOWN_SHAPES; shown++) {
        size_t length = run_length(bundles, first, keys);
        sentence_add(&out, "%s%zu:%.60s", shown ? " " : "", length,
                     pairs_at(json_array_get(bundles, first), "resources").text);
        first += length;
    }
    if (first < json_array_size(bundles))
        sentence_add(&out, " +%zu", json_array_size(bundles) - first);
    return out;
}

static struct sentence nodes_of(const json_t *bundles)
{
    struct sentence out = {0};
    json_t *seen = json_object();
    size_t index;
    json_t *bundle;
    json_array_foreach (bundles, index, bundle) {
        const char *node = text_at(bundle, "node");
        if (!*node || json_object_get(seen, node))
            continue;
        json_object_set_new(seen, node, json_true());
        if (json_object_size(seen) <= SHOWN_NODES)
            sentence_add(&out, "%s%s", out.length ? "," : "", node);
    }
    if (json_object_size(seen) > SHOWN_NODES)
        sentence_add(&out, " +%zu", json_object_size(seen) - SHOWN_NODES);
    json_decref(seen);
    return out;
}

void add_group_row(json_t *group, void *table)
{
    const json_t *bundles = json_object_get(group, "bundles");
    table_add(table, "%s", short_id_at(group, "id").text);
    table_add(table, "%s", text_at(group, "name"));
    table_add_state(table, text_at(group, "state"));
    table_add(table, "%s", text_at(group, "strategy"));
    table_add(table, "%s",
              integer_at(group, "priority") ? integer_text_at(group, "priority").text : "");
    table_add(table, "%s", shapes_of(bundles).text);
    table_add(table, "%s", nodes_of(bundles).text);
    table_add(table, "%s", text_at(group, "user"));
    table_add(table, "%s", age_at(group, "created_at").text);
    table_add(table, "%s", text_at(group, "reason"));
}

static void add_indices(struct table *table, long long first, long long count)
{
    if (count > 1)
        table_add(table, "%lld-%lld", first, first + count - 1);
    else
        table_add(table, "%lld", first);
}

static void print_bundles(const json_t *bundles)
{
    static const char *const keys[] = {"resources", "node", "devices", NULL};
    struct table table = table_begin("BUNDLE\tRESOURCES\tNODE\tDEVICES");
    for (size_t first = 0, length; first < json_array_size(bundles); first += length) {
        const json_t *bundle = json_array_get(bundles, first);
        length = run_length(bundles, first, keys);
        add_indices(&table, integer_at(bundle, "index"), (long long)length);
        table_add(&table, "%s", pairs_at(bundle, "resources").text);
        table_add(&table, "%s", text_at(bundle, "node"));
        table_add(&table, "%s", pairs_at(bundle, "devices").text);
    }
    if (json_array_size(bundles))
        putchar('\n');
    table_end(&table, NULL);
}

static void print_heading(const json_t *group, const char *scheduling_state)
{
    const char *state = text_at(group, "state");
    struct sentence both = {0};
    sentence_add(&both, "%s", state);
    if (strcmp(scheduling_state, "FINISHED") != 0 && strcmp(scheduling_state, state) != 0)
        sentence_add(&both, " (%s)", scheduling_state);
    print_field("Group", COLOUR_NONE, text_at(group, "name"));
    print_field("Id", COLOUR_NONE, text_at(group, "id"));
    print_field("State", state_colour(state), both.text);
    print_field("Reason", COLOUR_NONE, text_at(group, "reason"));
}

void print_group(json_t *group)
{
    struct sentence policy = {0};
    sentence_add(&policy, "%s, priority %lld%s, on loss %s", text_at(group, "strategy"),
                 integer_at(group, "priority"),
                 flag_at(group, "preemptible") ? ", preemptible" : "", text_at(group, "on_loss"));
    print_heading(group, text_at(json_object_get(group, "stats"), "scheduling_state"));
    print_field("Policy", COLOUR_NONE, policy.text);
    print_field("Selector", COLOUR_NONE, text_at(group, "selector"));
    print_field("Same", COLOUR_NONE, text_at(group, "same"));
    print_field("User", COLOUR_NONE, text_at(group, "user"));
    print_field("For job", COLOUR_NONE, text_at(group, "job"));
    print_field("Lifetime", COLOUR_NONE, flag_at(group, "detached") ? "" : "that of its client");
    print_field("Created", COLOUR_NONE, moment_at(group, "created_at").text);
    print_bundles(json_object_get(group, "bundles"));
}

static void print_shapes(const json_t *shapes)
{
    static const char *const counts[] = {
        "nodes",   "excluded_by_selector", "too_small", "unavailable", "in_use", "with_room",
        "room_for"};
    struct table table = table_begin("BUNDLES\tEACH\tNODES\tNOT SELECTED\tTOO SMALL\tUNAVAILABLE\t"
                                     "IN USE\tWITH ROOM\tROOM FOR\tNEAREST MISS");
    size_t index;
    json_t *shape;
    json_array_foreach (shapes, index, shape) {
        table_add(&table, "%lld from %lld", integer_at(shape, "count"),
                  integer_at(shape, "first_index"));
        table_add(&table, "%s", pairs_at(shape, "resources").text);
        for (size_t i = 0; i < COUNT_OF(counts); i++)
            table_add(&table, "%lld", integer_at(shape, counts[i]));
        const char *nearest = text_at(shape, "nearest_node");
        struct sentence lacks = pairs_at(shape, "nearest_lacks");
        table_add(&table, "%s%s%s", nearest, lacks.length ? " lacks " : "", lacks.text);
    }
    if (json_array_size(shapes))
        putchar('\n');
    table_end(&table, NULL);
}

static void print_holders(const json_t *holders, const char *headings)
{
    struct table table = table_begin(headings);
    size_t index;
    json_t *holder;
    json_array_foreach (holders, index, holder) {
        table_add(&table, "%s", title_of(holder).text);
        table_add(&table, "%s", text_at(holder, "user"));
        table_add(&table, "%lld", integer_at(holder, "priority"));
        table_add(&table, "%s", pairs_at(holder, "resources").text);
    }
    if (json_array_size(holders))
        putchar('\n');
    table_end(&table, NULL);
}

void print_explanation(json_t *explanation)
{
    struct sentence place = {0};
    if (integer_at(explanation, "queue_position"))
        sentence_add(&place, "place %lld of %lld", integer_at(explanation, "queue_position"),
                     integer_at(explanation, "queue_length"));
    print_heading(explanation, text_at(explanation, "scheduling_state"));
    print_field("Queue", COLOUR_NONE, place.text);
    print_shapes(json_object_get(explanation, "shapes"));
    print_holders(json_object_get(explanation, "held_by"), "HELD BY\tUSER\tPRIORITY\tRESOURCES");
    if (integer_at(explanation, "other_holders"))
        print_line("and %lld more", integer_at(explanation, "other_holders"));
    print_holders(json_object_get(explanation, "earmarked_by"),
                  "EARMARKED BY\tUSER\tPRIORITY\tRESOURCES");
}
