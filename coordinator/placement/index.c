/* A pool's trees: built when first asked about, and mended only when asked about again. */
#include "coordinator/placement/index.h"

#include "common/memory.h"

#include <sys/param.h>

/* A member in one tree. It keeps the standing that it was sorted by, to be found again. */
struct slot {
    struct tree_node node;
    struct offer most; /* over its subtree */
    uint32_t hosts;    /* in its subtree */
    struct standing standing;
    struct host_entry *entry;
    struct chain_link stale;
};

#define SLOT_OF(pointer) CONTAINER_OF(pointer, struct slot, node)

struct standing standing_of(const struct host *host, const struct ledger *ledger, bool listed)
{
    struct standing standing = {.listed = listed, .idle = true, .serial = host->serial};
    EACH (account, *ledger) {
        struct usable usable = account_usable(account);
        footprint_raise(&standing.offer.sum, account->name, usable.sum);
        standing.idle &= usable.sum == account->total;
        if (strcmp(account->name, RESOURCE_GPU) == 0) {
            standing.has_gpus = true;
            standing.offer.gpu_piece = usable.piece;
        }
    }
    return standing;
}

int standing_compare(const struct standing *a, const struct standing *b)
{
    if (a->has_gpus != b->has_gpus)
        return COMPARE(a->has_gpus, b->has_gpus);
    if (a->idle != b->idle)
        return COMPARE(a->idle, b->idle);
    for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++)
        if (a->offer.sum.slots[slot] != b->offer.sum.slots[slot])
            return COMPARE(a->offer.sum.slots[slot], b->offer.sum.slots[slot]);
    return COMPARE(a->serial, b->serial);
}

static int compare_slots(const struct tree_node *a, const struct tree_node *b)
{
    return standing_compare(&SLOT_OF(a)->standing, &SLOT_OF(b)->standing);
}

static void cover_subtree(struct offer *most, const struct tree_node *node)
{
    if (!node)
        return;
    const struct offer *other = &SLOT_OF(node)->most;
    for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++)
        most->sum.slots[slot] = MAX(most->sum.slots[slot], other->sum.slots[slot]);
    most->gpu_piece = MAX(most->gpu_piece, other->gpu_piece);
}

static uint32_t hosts_in(const struct tree_node *node)
{
    return node ? SLOT_OF(node)->hosts : 0;
}

static void summarize_slot(struct tree_node *node)
{
    struct slot *slot = SLOT_OF(node);
    slot->hosts = 1 + hosts_in(node->left) + hosts_in(node->right);
    slot->most = slot->standing.offer;
    cover_subtree(&slot->most, node->left);
    cover_subtree(&slot->most, node->right);
}

static const struct tree_type slot_tree = {compare_slots, summarize_slot};

static void count_standing(struct pool_view *figures, const struct standing *standing, int sign)
{
    figures->gpu_hosts += sign * standing->has_gpus;
    for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++)
        figures->sum.slots[slot] += sign * standing->offer.sum.slots[slot];
}

static void unlist(struct pool_view *figures, struct slot *slot)
{
    chain_remove(&figures->stale, &slot->stale);
    if (!slot->standing.listed)
        return;
    figures->root = tree_remove(&slot_tree, figures->root, &slot->node);
    count_standing(figures, &slot->standing, -1);
}

void member_changed(struct member *member, enum view view)
{
    struct pool_view *figures = &member->pool->views[view];
    if (!figures->built)
        return;
    if (!member->slots[view]) {
        member->slots[view] = NEW(struct slot);
        member->slots[view]->entry = member->entry;
    }
    chain_append(&figures->stale, &member->slots[view]->stale);
}

void member_leave(struct member *member)
{
    for (int view = 0; view < VIEW_COUNT; view++) {
        if (member->slots[view])
            unlist(&member->pool->views[view], member->slots[view]);
        free(member->slots[view]);
    }
    chain_remove(&member->pool->members, &member->link);
}

const struct pool_view *pool_view(struct pool *pool, enum view view)
{
    struct pool_view *figures = &pool->views[view];
    if (!figures->built) {
        figures->built = true;
        EACH_IN_CHAIN (member, pool->members, struct member, link)
            member_changed(member, view);
    }
    EACH_IN_CHAIN (slot, figures->stale, struct slot, stale) {
        unlist(figures, slot);
        slot->standing = slot->entry->standings[view];
        if (!slot->standing.listed)
            continue;
        figures->root = tree_insert(&slot_tree, figures->root, &slot->node, slot->standing.serial);
        count_standing(figures, &slot->standing, 1);
    }
    return figures;
}

void pool_cover(struct pool *pool, enum view view, struct offer *most)
{
    cover_subtree(most, pool_view(pool, view)->root);
}

uint32_t pool_count_after(struct pool *pool, enum view view, const struct standing *standing)
{
    uint32_t count = 0;
    for (const struct tree_node *node = pool_view(pool, view)->root; node;) {
        bool is_after = standing_compare(&SLOT_OF(node)->standing, standing) > 0;
        count += is_after ? 1 + hosts_in(node->right) : 0;
        node = is_after ? node->left : node->right;
    }
    return count;
}

static bool is_skipped(const struct walk *walk, const struct slot *slot)
{
    return walk->after && standing_compare(&slot->standing, walk->after) <= 0;
}

static bool offer_fits(const struct offer *need, const struct offer *room)
{
    return need->gpu_piece <= room->gpu_piece && footprint_fits(&need->sum, &room->sum);
}

/* False once the walk has ended. */
static bool walk_subtree(const struct tree_node *node, struct walk *walk)
{
    for (; node; node = node->right) {
        const struct slot *slot = SLOT_OF(node);
        if (++walk->looked_at > walk->most_looks && walk->most_looks)
            return false;
        if (is_skipped(walk, slot))
            continue;
        if (!offer_fits(&walk->least, &slot->most))
            break;
        if (!walk_subtree(node->left, walk) || (walk->without_gpus && slot->standing.has_gpus))
            return false;
        if (offer_fits(&walk->least, &slot->standing.offer) && !is_skipped(walk, slot) &&
            !walk->visit(walk, slot->entry))
            return false;
    }
    return true;
}

void pool_walk(struct pool *pool, enum view view, struct walk *walk)
{
    walk_subtree(pool_view(pool, view)->root, walk);
}
