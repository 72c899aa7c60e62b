/* A group's row in a listing, its page, and its explanation. Equal bundles are shown as one run. */
#include "client/cli/group_view.h"

#include <stdio.h>

enum {
    SHOWN_SHAPES = 2,
    SHOWN_NODES = 3,
};

typedef bool bundles_agree(const struct bundle_view *a, const struct bundle_view *b);

static bool same_shape(const struct bundle_view *a, const struct bundle_view *b)
{
    return resources_compare(&a->resources, &b->resources) == 0;
}

static bool same_shape_and_place(const struct bundle_view *a, const struct bundle_view *b)
{
    return same_shape(a, b) && strcmp(a->node, b->node) == 0 &&
           strcmp(devices_text(&a->devices).text, devices_text(&b->devices).text) == 0;
}

/* How many bundles from `first` on have consecutive indices and agree with it. */
static uint32_t run_length(const struct bundle_view_list *bundles, uint32_t first,
                           bundles_agree *agree)
{
    const struct bundle_view *start = &bundles->items[first];
    uint32_t length = 1;
    while (first + length < bundles->count && start[length].index == start->index + length &&
           agree(start, &start[length]))
        length++;
    return length;
}

/* As `group create` takes them, but only the first few. */
static struct sentence shapes_of(const struct bundle_view_list *bundles)
{
    struct sentence out = {0};
    uint32_t first = 0;
    for (int shown = 0; first < bundles->count && shown < SHOWN_SHAPES; shown++) {
        uint32_t length = run_length(bundles, first, same_shape);
        sentence_add(&out, "%s%u:%.60s", shown ? " " : "", length,
                     resources_text(&bundles->items[first].resources).text);
        first += length;
    }
    if (first < bundles->count)
        sentence_add(&out, " +%u", bundles->count - first);
    return out;
}

/* The first few, and how many more. */
static struct sentence nodes_of(const struct bundle_view_list *bundles)
{
    struct sentence out = {0};
    json_t *seen = json_object(); /* as a hash set */
    EACH (bundle, *bundles) {
        if (!*bundle->node || json_object_get(seen, bundle->node))
            continue;
        json_object_set_new(seen, bundle->node, json_true());
        if (json_object_size(seen) <= SHOWN_NODES)
            sentence_add(&out, "%s%s", out.length ? "," : "", bundle->node);
    }
    if (json_object_size(seen) > SHOWN_NODES)
        sentence_add(&out, " +%zu", json_object_size(seen) - SHOWN_NODES);
    json_decref(seen);
    return out;
}

void add_group_row(const void *item, void *table)
{
    const struct group_view *group = item;
    table_add(table, "%s", id_short_text(group->id).text);
    table_add(table, "%s", group->name);
    table_add_state(table, group_state_names.items[group->state]);
    table_add(table, "%s", strategy_names.items[group->strategy]);
    table_add(table, "%s", group->priority ? integer_text(group->priority).text : "");
    table_add(table, "%s", shapes_of(&group->bundles).text);
    table_add(table, "%s", nodes_of(&group->bundles).text);
    table_add(table, "%s", group->user);
    table_add(table, "%s", age_text(group->created_at).text);
    table_add(table, "%s", time_until(group->estimated_start).text);
    table_add(table, "%s", group->reason);
}

static void print_bundles(const struct bundle_view_list *bundles)
{
    struct table table = table_begin("BUNDLE\tRESOURCES\tNODE\tDEVICES");
    for (uint32_t first = 0, length; first < bundles->count; first += length) {
        const struct bundle_view *bundle = &bundles->items[first];
        length = run_length(bundles, first, same_shape_and_place);
        if (length > 1)
            table_add(&table, "%u-%u", bundle->index, bundle->index + length - 1);
        else
            table_add(&table, "%u", bundle->index);
        table_add(&table, "%s", resources_text(&bundle->resources).text);
        table_add(&table, "%s", bundle->node);
        table_add(&table, "%s", devices_text(&bundle->devices).text);
    }
    table_end_apart(&table);
}

static void print_state(enum group_state state, enum scheduling_state scheduling)
{
    const char *name = group_state_names.items[state];
    struct sentence both = {0};
    sentence_add(&both, "%s", name);
    if (scheduling != SCHEDULING_FINISHED && scheduling != SCHEDULING_REMOVED)
        sentence_add(&both, " (%s)", scheduling_state_names.items[scheduling]);
    print_field("State", state_colour(name), both.text);
}

void print_group(const void *view)
{
    const struct group_view *group = view;
    struct sentence policy = {0};
    sentence_add(&policy, "%s, priority %lld%s, on loss %s", strategy_names.items[group->strategy],
                 (long long)group->priority, group->preemptible ? ", preemptible" : "",
                 on_loss_names.items[group->on_loss]);
    print_field("Group", COLOUR_NONE, group->name);
    print_field("Id", COLOUR_NONE, id_text(group->id).text);
    print_state(group->state, group->stats.scheduling_state);
    print_field("Reason", COLOUR_NONE, group->reason);
    print_field("Starts by", COLOUR_NONE, coming_moment_text(group->estimated_start).text);
    print_field("Policy", COLOUR_NONE, policy.text);
    print_field("Selector", COLOUR_NONE, group->selector);
    print_field("Same", COLOUR_NONE, group->same);
    print_field("User", COLOUR_NONE, group->user);
    print_field("Ended by", COLOUR_NONE, group->removed_by);
    print_field("For job", COLOUR_NONE, maybe_id_text(group->job).text);
    print_field("Lifetime", COLOUR_NONE, group->detached ? "" : "that of its client");
    print_field("Created", COLOUR_NONE, moment_text(group->created_at).text);
    print_bundles(&group->bundles);
}

static void print_shapes(const struct shape_explanation_list *shapes)
{
    struct table table = table_begin("BUNDLES\tEACH\tNODES\tNOT SELECTED\tTOO SMALL\tUNAVAILABLE\t"
                                     "IN USE\tWITH ROOM\tROOM FOR\tNEAREST MISS");
    EACH (shape, *shapes) {
        const uint32_t counts[] = {shape->nodes,     shape->excluded_by_selector,
                                   shape->too_small, shape->unavailable,
                                   shape->in_use,    shape->with_room,
                                   shape->room_for};
        table_add(&table, "%u from %u", shape->count, shape->first_index);
        table_add(&table, "%s", resources_text(&shape->resources).text);
        for (size_t i = 0; i < COUNT_OF(counts); i++)
            table_add(&table, "%u", counts[i]);
        struct sentence lacks = resources_text(&shape->nearest_lacks);
        table_add(&table, "%s%s%s", shape->nearest_node, lacks.length ? " lacks " : "", lacks.text);
    }
    table_end_apart(&table);
}

static void print_holders(const struct holder_view_list *holders, const char *headings)
{
    struct table table = table_begin(headings);
    EACH (holder, *holders) {
        table_add(&table, "%s",
                  title_of(holder->name, id_is_set(holder->job) ? holder->job : holder->id).text);
        table_add(&table, "%s", holder->user);
        table_add(&table, "%lld", (long long)holder->priority);
        table_add(&table, "%s", resources_text(&holder->resources).text);
    }
    table_end_apart(&table);
}

void print_explanation(const void *view)
{
    const struct explanation *group = view;
    print_field("Group", COLOUR_NONE, group->name);
    print_field("Id", COLOUR_NONE, id_text(group->id).text);
    print_state(group->state, group->scheduling_state);
    print_field("Reason", COLOUR_NONE, group->reason);
    print_field("Starts by", COLOUR_NONE, coming_moment_text(group->estimated_start).text);
    print_obstacles(group);
}

void print_obstacles(const struct explanation *group)
{
    struct sentence place = {0};
    if (group->queue_position.value)
        sentence_add(&place, "place %lld of %u", (long long)group->queue_position.value,
                     group->queue_length);
    print_field("Queue", COLOUR_NONE, place.text);
    print_shapes(&group->shapes);
    print_holders(&group->held_by, "HELD BY\tUSER\tPRIORITY\tRESOURCES");
    if (group->other_holders)
        print_line("and %u more", group->other_holders);
    print_holders(&group->earmarked_by, "EARMARKED BY\tUSER\tPRIORITY\tRESOURCES");
}
