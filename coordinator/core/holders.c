#include "coordinator/core/holders.h"

#include "coordinator/core/core.h"

enum {
    LISTED_HOLDERS = 10,
    LISTED_CLAIMS = 3,
    COUNTED_RESOURCES = 8,
};

/* The resources that the waiter asks for, with their sums; and a holder's sums of the same. */
struct sums {
    const char *names[COUNTED_RESOURCES];
    int64_t amounts[COUNTED_RESOURCES];
    uint32_t count;
};

struct holder {
    const struct group *group;
    int64_t amounts[COUNTED_RESOURCES];
    double share; /* of what the waiter asks for */
};

static uint32_t slot_of(const struct sums *wanted, const char *name)
{
    uint32_t slot = 0;
    while (slot < wanted->count && strcmp(wanted->names[slot], name) != 0)
        slot++;
    return slot;
}

static struct sums sum_wanted(const struct placement_request *request)
{
    struct sums wanted = {0};
    EACH (bundle, request->wanted) {
        EACH (resource, *bundle->resources) {
            uint32_t slot = slot_of(&wanted, resource->name);
            if (slot == COUNTED_RESOURCES)
                continue;
            wanted.names[slot] = resource->name;
            wanted.amounts[slot] += resource->amount;
            wanted.count += slot == wanted.count;
        }
    }
    return wanted;
}

static void add_to_holder(struct holder *holder, const struct sums *wanted,
                          const struct resource_list *resources)
{
    EACH (resource, *resources) {
        uint32_t slot = slot_of(wanted, resource->name);
        if (slot < wanted->count) {
            holder->amounts[slot] += resource->amount;
            holder->share += (double)resource->amount / (double)wanted->amounts[slot];
        }
    }
}

static struct holder_view view_holder(struct coordinator *core, const struct holder *holder,
                                      const struct sums *wanted)
{
    const struct group *group = holder->group;
    struct holder_view view = {.id = group->entry.id,
                               .name = group->entry.name,
                               .user = group->spec->user,
                               .priority = group->spec->priority,
                               .resources.items =
                                   ARENA_NEW(&core->scratch, struct resource, wanted->count)};
    for (uint32_t slot = 0; slot < wanted->count; slot++)
        if (holder->amounts[slot])
            view.resources.items[view.resources.count++] =
                (struct resource){wanted->names[slot], holder->amounts[slot]};
    return view;
}

static int compare_groups(const void *a, const void *b)
{
    return COMPARE((*(const struct hold *const *)a)->group->entry.stored.serial,
                   (*(const struct hold *const *)b)->group->entry.stored.serial);
}

static int compare_shares(const void *left, const void *right)
{
    const struct holder *a = left;
    const struct holder *b = right;
    return a->share != b->share
               ? COMPARE(b->share, a->share)
               : COMPARE(a->group->entry.stored.serial, b->group->entry.stored.serial);
}

static void list_holders(struct coordinator *core, const struct hold *const *holds, uint32_t count,
                         const struct sums *wanted, struct explanation *explanation)
{
    VECTOR(struct holder) holders = {0};
    for (uint32_t i = 0; i < count;) {
        struct holder holder = {.group = holds[i]->group};
        for (; i < count && holds[i]->group == holder.group; i++)
            add_to_holder(&holder, wanted, &holds[i]->terms->resources);
        if (holder.share > 0)
            VECTOR_PUSH(holders, holder);
    }
    SORT(holders, compare_shares);
    struct holder_view_list *views = &explanation->held_by;
    views->items = ARENA_NEW(&core->scratch, struct holder_view, LISTED_HOLDERS);
    for (; views->count < MIN(holders.count, (uint32_t)LISTED_HOLDERS); views->count++)
        views->items[views->count] = view_holder(core, &holders.items[views->count], wanted);
    explanation->other_holders = holders.count - views->count;
    VECTOR_FREE(holders);
}

static void list_claims(struct coordinator *core, const struct group *waiter,
                        const struct placement_request *request, const struct sums *wanted,
                        struct holder_view_list *views)
{
    views->items = ARENA_NEW(&core->scratch, struct holder_view, LISTED_CLAIMS);
    EACH_IN_CHAIN (claim, core->claims.all, struct claim, link) {
        if (views->count == LISTED_CLAIMS)
            break;
        if (queue_order_compare(group_order(claim->group), group_order(waiter)) >= 0)
            continue;
        struct holder holder = {.group = claim->group};
        for (uint32_t i = 0; i < claim->request.wanted.count; i++)
            if (placement_could_use(request, claim->spots[i].host))
                add_to_holder(&holder, wanted, claim->request.wanted.items[i].resources);
        if (holder.share > 0)
            views->items[views->count++] = view_holder(core, &holder, wanted);
    }
}

void holders_find(struct coordinator *core, const struct group *waiter,
                  const struct placement_request *request, uint32_t most_holds,
                  struct explanation *explanation)
{
    VECTOR(const struct hold *) holds = {0};
    EACH_LIVE_NODE (node, core) {
        if (holds.count == most_holds)
            break;
        if (!node->holds.count || !placement_could_use(request, &node->host))
            continue;
        for (struct chain_link *link = node->holds.first; link && holds.count < most_holds;
             link = link->next) {
            const struct hold *hold = CONTAINER_OF(link, struct hold, of_node);
            if (hold->group && hold->group != waiter)
                VECTOR_PUSH(holds, hold);
        }
    }
    core->queue.steps += holds.count;
    SORT(holds, compare_groups);
    struct sums wanted = sum_wanted(request);
    list_holders(core, holds.items, holds.count, &wanted, explanation);
    list_claims(core, waiter, request, &wanted, &explanation->earmarked_by);
    VECTOR_FREE(holds);
}
