/*
 * The group labels of the committed bundles, worked out from the ledgers when someone asks:
 * R_group_<index>_<id> for each bundle and R_group_<id> summed over the group's bundles here, for
 * each resource R and for the phantom resource `bundle`.
 */
#include "agent/core/state.h"

#include "common/memory.h"

#include <assert.h>
#include <sys/param.h>

#define PHANTOM "bundle"

enum {
    /* Even with the longest names, so many fit in a message. */
    MAX_LABELS_SHOWN = 50000,
};

struct view {
    VECTOR(struct group_label) labels;
    struct arena *arena;
};

/* The sums over a group's bundles. All of their resources are among the node's. */
struct sums {
    int64_t total[MAX_NODE_RESOURCES];
    int64_t free[MAX_NODE_RESOURCES];
    int64_t leases;
};

static void add_resource(struct view *view, const char *name, const char *suffix, int64_t total,
                         int64_t available)
{
    VECTOR_PUSH(view->labels,
                (struct group_label){arena_format(view->arena, "%s_group_%s", name, suffix),
                                     amount_to_number(name, total),
                                     amount_to_number(name, available)});
}

static void add_phantom(struct view *view, const char *suffix, int64_t bundles, int64_t leases)
{
    int64_t total = bundles * PHANTOM_TOTAL * AMOUNT_ONE;
    add_resource(view, PHANTOM, suffix, total,
                 total - leases * AMOUNT_ONE / LEASES_PER_PHANTOM_UNIT);
}

static void add_bundle(struct view *view, const struct ledger *node,
                       const struct held_bundle *bundle, struct sums *sums)
{
    const struct bundle_key *key = &bundle->terms->key;
    const char *suffix = arena_format(view->arena, "%u_%s", key->index, id_text(key->group).text);
    EACH (account, bundle->ledger) {
        add_resource(view, account->name, suffix, account->total, account->free);
        ptrdiff_t position = ledger_account(node, account->name) - node->items;
        assert(position >= 0 && position < MAX_NODE_RESOURCES);
        sums->total[position] += account->total;
        sums->free[position] += account->free;
    }
    add_phantom(view, suffix, 1, bundle->leases.count);
    sums->leases += bundle->leases.count;
}

/* Adds all of the group's labels, or none if they would make more than `most`. */
static bool add_group(struct view *view, const struct ledger *node, const struct held_group *group,
                      uint32_t most)
{
    uint32_t before = view->labels.count;
    struct sums sums = {0};
    EACH_IN_CHAIN (bundle, group->bundles, struct held_bundle, in_group) {
        if (view->labels.count > most)
            break;
        add_bundle(view, node, bundle, &sums);
    }
    struct short_text suffix = id_text(group->id);
    for (uint32_t i = 0; i < node->count; i++)
        if (sums.total[i])
            add_resource(view, node->items[i].name, suffix.text, sums.total[i], sums.free[i]);
    add_phantom(view, suffix.text, group->bundles.count, sums.leases);
    if (view->labels.count <= most)
        return true;
    view->labels.count = before;
    return false;
}

struct agent_view group_labels_view(const struct agent *agent, uint32_t most_labels,
                                    struct arena *arena)
{
    struct view view = {.arena = arena};
    uint32_t left_out = HASH_COUNT(agent->groups);
    for (const struct held_group *group = agent->groups; group; group = group->hh.next) {
        if (!add_group(&view, &agent->ledger, group, MIN(most_labels, MAX_LABELS_SHOWN)))
            break;
        left_out--;
    }
    struct group_label_list labels = {ARENA_NEW(arena, struct group_label, view.labels.count), 0};
    EACH (label, view.labels)
        labels.items[labels.count++] = *label;
    VECTOR_FREE(view.labels);
    return (struct agent_view){.available = ledger_available(&agent->ledger, arena),
                               .group_resources = labels,
                               .groups_left_out = left_out};
}
