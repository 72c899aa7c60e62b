/* Keys leave out the jumps of the wall clock, so that one moves them all at once. */
#include "coordinator/core/state/timed.h"
#include "coordinator/core/state/state.h"

#define HOLDING_OF(pointer) CONTAINER_OF(pointer, struct holding, timed.node)

static int compare(const struct tree_node *left, const struct tree_node *right)
{
    const struct timed_link *a = &HOLDING_OF(left)->timed;
    const struct timed_link *b = &HOLDING_OF(right)->timed;
    return COMPARE(a->key_ms, b->key_ms) ?: COMPARE(a->serial, b->serial);
}

static void summarize(struct tree_node *node)
{
    (void)node;
}

static const struct tree_type BY_END = {compare, summarize};

void timed_remove(struct timed *timed, struct holding *holding)
{
    if (!holding->timed.serial)
        return;
    timed->root = tree_remove(&BY_END, timed->root, &holding->timed.node);
    timed->count--;
    holding->timed.serial = 0;
}

void timed_file(struct timed *timed, struct holding *holding, int64_t wall_ms)
{
    struct timed_link *link = &holding->timed;
    if (link->serial && timed_filed_under(timed, holding) == wall_ms)
        return;
    timed_remove(timed, holding);
    link->key_ms = wall_ms - timed->moved_ms;
    link->serial = holding->group->entry.stored.serial;
    timed->root = tree_insert(&BY_END, timed->root, &link->node, link->serial);
    timed->count++;
}

const struct holding *timed_next(const struct timed *timed, const struct holding *after)
{
    const struct holding *next = NULL;
    for (const struct tree_node *node = timed->root; node;) {
        bool is_later = !after || compare(node, &after->timed.node) > 0;
        if (is_later)
            next = HOLDING_OF(node);
        node = is_later ? node->left : node->right;
    }
    return next;
}

int64_t timed_filed_under(const struct timed *timed, const struct holding *holding)
{
    return holding->timed.key_ms + timed->moved_ms;
}
