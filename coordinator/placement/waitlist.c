/* The waitlist: a tree in queue order, in which each subtree knows the least that it needs. */
#include "coordinator/placement/waitlist.h"

#include "common/memory.h"

#define WAITER_OF(pointer) CONTAINER_OF(pointer, struct waiter, node)

struct footprint footprint_of_request(const struct placement_request *request)
{
    const struct resource_list *previous = request->wanted.items[0].resources;
    struct footprint least = footprint_of_resources(previous);
    EACH (bundle, request->wanted) {
        if (bundle->resources == previous)
            continue;
        previous = bundle->resources;
        struct footprint footprint = footprint_of_resources(previous);
        footprint_lower_to(&least, &footprint);
    }
    return least;
}

void footprint_cover_host(struct footprint *room, const struct host *host)
{
    EACH (account, host->ledger)
        footprint_raise(room, account->name, account_usable(account).piece);
}

int queue_order_compare(struct queue_order a, struct queue_order b)
{
    if (a.guaranteed != b.guaranteed)
        return COMPARE(b.guaranteed, a.guaranteed);
    if (a.priority != b.priority)
        return COMPARE(b.priority, a.priority);
    if (a.recovering != b.recovering)
        return COMPARE(b.recovering, a.recovering);
    return COMPARE(a.standing, b.standing) ?: COMPARE(a.serial, b.serial);
}

static int compare_waiters(const struct tree_node *a, const struct tree_node *b)
{
    return queue_order_compare(WAITER_OF(a)->order, WAITER_OF(b)->order);
}

static void include_child(struct waiter *waiter, const struct tree_node *child)
{
    if (!child)
        return;
    footprint_lower_to(&waiter->least, &WAITER_OF(child)->least);
    waiter->any_awake |= WAITER_OF(child)->any_awake;
}

static void summarize_waiter(struct tree_node *node)
{
    struct waiter *waiter = WAITER_OF(node);
    waiter->least = waiter->need;
    waiter->any_awake = waiter->awake;
    include_child(waiter, node->left);
    include_child(waiter, node->right);
}

static const struct tree_type waiter_tree = {compare_waiters, summarize_waiter};

void waitlist_insert(struct waitlist *waitlist, struct waiter *waiter)
{
    waitlist->root = tree_insert(&waiter_tree, waitlist->root, &waiter->node, waiter->order.serial);
}

void waitlist_remove(struct waitlist *waitlist, struct waiter *waiter)
{
    waitlist->root = tree_remove(&waiter_tree, waitlist->root, &waiter->node);
}

static struct waiter *first_due(struct tree_node *node, const struct queue_order *after,
                                const struct footprint *room)
{
    for (; node; node = node->right) {
        struct waiter *waiter = WAITER_OF(node);
        if (!waiter->any_awake && !(room && footprint_fits(&waiter->least, room)))
            return NULL;
        if (after && queue_order_compare(waiter->order, *after) <= 0)
            continue;
        struct waiter *earlier = first_due(node->left, after, room);
        if (earlier)
            return earlier;
        if (waiter->awake || (room && footprint_fits(&waiter->need, room)))
            return waiter;
        after = NULL;
    }
    return NULL;
}

struct waiter *waitlist_next(const struct waitlist *waitlist, const struct queue_order *after,
                             const struct footprint *room)
{
    return first_due(waitlist->root, after, room);
}
