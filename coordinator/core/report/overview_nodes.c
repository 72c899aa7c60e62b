/* The nodes of an overview, with who holds each device. */
#include "coordinator/core/cluster/drains.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/report/overview_parts.h"
#include "coordinator/core/report/status.h"

#define SHOWN_DEATH_MS (INT64_C(24) * 3600 * 1000)

enum {
    SHOWN_DEAD_NODES = 100,
    SHOWN_SHARES = 10, /* of one device */
    SHOWN_BYTES = 4 << 20,
    NODE_STEPS = 10,
};

/* The group's share of the device. The last that there is room for stands for all the others. */
static struct overview_share *share_for(struct overview_piece *piece,
                                        struct overview_share_list *shares,
                                        const struct group *group)
{
    if (!shares->items)
        shares->items = ARENA_NEW(&piece->core->work->scratch, struct overview_share, SHOWN_SHARES);
    EACH (share, *shares)
        if (group && id_equal(share->holder, group->entry.id))
            return share;
    if (shares->count == SHOWN_SHARES) {
        shares->items[SHOWN_SHARES - 1].holder = (struct id){{0}};
        return &shares->items[SHOWN_SHARES - 1];
    }
    struct overview_share *share = &shares->items[shares->count++];
    if (group) {
        share->holder = group->entry.id;
        piece_name_group(piece, group);
    }
    return share;
}

/* There is no group if the bundle is being released. */
static void add_share(struct overview_piece *piece, struct device_run *device,
                      const struct group *group, const struct instance *held)
{
    struct overview_share *share = share_for(piece, &device->shares, group);
    share->reserved += (double)held->total / AMOUNT_ONE;
    share->used += (double)(held->total - held->free) / AMOUNT_ONE;
    piece->core->work->steps += 2;
}

static void add_allocation(struct overview_piece *piece, struct overview_node *view,
                           struct allocation *allocation)
{
    if (!allocation->booked || !allocation->terms->picks.count)
        return;
    const struct ledger *ledger = allocation_ledger(allocation);
    EACH (devices, view->devices) {
        const struct account *account = ledger_account(ledger, devices->name);
        if (account)
            EACH (held, account->instances)
                add_share(piece, &devices->runs.items[held->index], allocation->group, held);
    }
}

static bool held_alike(const struct overview_share_list *a, const struct overview_share_list *b)
{
    if (a->count != b->count)
        return false;
    for (uint32_t i = 0; i < a->count; i++) {
        const struct overview_share *x = &a->items[i];
        const struct overview_share *y = &b->items[i];
        if (!id_equal(x->holder, y->holder) || x->reserved != y->reserved || x->used != y->used)
            return false;
    }
    return true;
}

static void join_runs(struct device_run_list *runs)
{
    uint32_t kept = 0;
    EACH (run, *runs) {
        if (kept && held_alike(&runs->items[kept - 1].shares, &run->shares))
            runs->items[kept - 1].ids.count++;
        else
            runs->items[kept++] = *run;
    }
    runs->count = kept;
}

/* With nothing held, and each device in a run of its own. */
static struct overview_node describe_node(const struct coordinator *core, const struct node *node)
{
    struct arena *arena = &core->work->scratch;
    const struct node_spec *spec = node->spec;
    struct overview_node view = {
        .name = spec->name,
        .state = node->state,
        .reason = node_reason(core, node),
        .labels = spec->labels,
        .resources = {ARENA_NEW(arena, struct resource_usage, spec->capacity.count), 0},
        .devices = {ARENA_NEW(arena, struct overview_devices, spec->devices.count), 0},
        .drains = drains_of(core, node),
    };
    EACH (resource, spec->capacity)
        view.resources.items[view.resources.count++] = (struct resource_usage){
            .name = resource->name, .total = amount_to_number(resource->name, resource->amount)};
    EACH (set, spec->devices) {
        struct device_run_list runs = {ARENA_NEW(arena, struct device_run, set->ids.count), 0};
        EACH (id, set->ids)
            runs.items[runs.count++].ids = (struct text_list){id, 1};
        view.devices.items[view.devices.count++] = (struct overview_devices){set->name, runs};
    }
    return view;
}

static void list_node(struct overview_piece *piece, const struct entry *entry)
{
    const struct node *node = AS_NODE(entry);
    size_t *bytes = &piece->cursor->used[QUOTA_NODE_BYTES];
    if (*bytes > SHOWN_BYTES)
        return;
    struct overview_node view = describe_node(piece->core, node);
    if (entry_is_live(entry)) {
        EACH (usage, view.resources) {
            const struct account *account = ledger_account(&node->host.ledger, usage->name);
            usage->reserved = amount_to_number(usage->name, account->total - account->free);
            usage->used =
                amount_to_number(usage->name, node->used[account - node->host.ledger.items]);
            int64_t closed = out_of_service(node, account);
            usage->out_of_service = amount_to_number(usage->name, closed);
            usage->free = amount_to_number(usage->name, account->free - closed);
        }
        if (view.devices.count) {
            EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node)
                add_allocation(piece, &view, allocation);
            piece->core->work->steps += node->allocations.count;
        }
    }
    EACH (devices, view.devices)
        join_runs(&devices->runs);
    VECTOR_PUSH(piece->nodes, view);
    *bytes += schema_clone_size(&overview_node_schema, &view);
    piece->core->work->steps += NODE_STEPS;
}

bool overview_list_nodes(struct overview_piece *piece)
{
    const struct coordinator *core = piece->core;
    const struct catalog *catalog = &core->nodes.catalog;
    if (!piece_walk(piece, catalog, &catalog->live, list_node))
        return false;
    uint32_t most = piece->nodes.count + SHOWN_DEAD_NODES;
    for (struct chain_link *link = catalog->ended.last; link && piece->nodes.count < most;
         link = link->previous) {
        const struct node *node = CONTAINER_OF(link, struct node, entry.in_catalog);
        if (core->now.wall_ms - node->progress.died_at > SHOWN_DEATH_MS)
            break;
        if (!node_has_successor(core, node) && !node->progress.removed)
            list_node(piece, &node->entry);
    }
    return true;
}
