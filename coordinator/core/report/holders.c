/* Ranks the placed groups by how much they have of what the waiter asks for. */
#include "coordinator/core/report/holders.h"
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/state/state.h"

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

static struct holder_view view_holder(const struct coordinator *core, const struct holder *holder,
                                      const struct sums *wanted)
{
    const struct group *group = holder->group;
    const struct job *job = job_find(core, group->progress.job);
    struct holder_view view = {.id = group->entry.id,
                               .job = group->progress.job,
                               .name = job ? job->entry.name : group->entry.name,
                               .user = group->spec->user,
                               .priority = group->spec->priority,
                               .resources.items =
                                   ARENA_NEW(&core->work->scratch, struct resource, wanted->count)};
    for (uint32_t slot = 0; slot < wanted->count; slot++)
        if (holder->amounts[slot])
            view.resources.items[view.resources.count++] =
                (struct resource){wanted->names[slot], holder->amounts[slot]};
    return view;
}

/* Whether the waiter could use a node. Placement is asked once, however many bundles are there. */
struct usability {
    const struct node *node;
    bool usable;
    UT_hash_handle hh;
};

static bool could_use(const struct coordinator *core, const struct placement_request *request,
                      const struct node *node, struct usability **known)
{
    struct usability *usability;
    HASH_FIND_PTR(*known, &node, usability);
    if (!usability) {
        usability = ARENA_NEW(&core->work->scratch, struct usability, 1);
        usability->node = node;
        usability->usable = placement_could_use(request, &node->host);
        HASH_ADD_PTR(*known, node, usability);
    }
    return usability->usable;
}

static struct holder measure(const struct coordinator *core, const struct group *group,
                             const struct placement_request *request, const struct sums *wanted,
                             struct usability **known)
{
    struct holder holder = {.group = group};
    EACH (bundle, group->bundles) {
        const struct allocation *allocation =
            bundle->allocation ? bundle->allocation : bundle->next;
        if (allocation && could_use(core, request, allocation->node, known))
            add_to_holder(&holder, wanted, &allocation->terms->resources);
    }
    return holder;
}

/* `largest` is sorted, and has room for one more than is listed. */
static void keep_if_large(struct holder *largest, uint32_t count, struct holder holder)
{
    uint32_t place = MIN(count, (uint32_t)LISTED_HOLDERS);
    for (; place > 0 && largest[place - 1].share < holder.share; place--)
        largest[place] = largest[place - 1];
    largest[place] = holder;
}

static void list_claims(const struct coordinator *core, const struct group *waiter,
                        const struct placement_request *request, const struct sums *wanted,
                        struct holder_view_list *views)
{
    views->items = ARENA_NEW(&core->work->scratch, struct holder_view, LISTED_CLAIMS);
    EACH_IN_CHAIN (claim, core->claims->all, struct claim, link) {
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

bool holders_find(const struct coordinator *core, const struct group *waiter,
                  const struct placement_request *request, uint32_t most_bundles,
                  struct explanation *explanation)
{
    struct sums wanted = sum_wanted(request);
    struct holder largest[LISTED_HOLDERS + 1];
    uint32_t count = 0;
    uint64_t bundles = 0;
    struct usability *known = NULL;
    struct chain_link *link = core->groups.placed.first;
    for (; link && bundles < most_bundles; link = link->next) {
        const struct group *group = CONTAINER_OF(link, struct group, placed);
        struct holder holder = measure(core, group, request, &wanted, &known);
        bundles += group->bundles.count;
        if (group != waiter && holder.share > 0)
            keep_if_large(largest, count++, holder);
    }
    HASH_CLEAR(hh, known);
    core->work->steps += bundles;

    struct holder_view_list *views = &explanation->held_by;
    views->items = ARENA_NEW(&core->work->scratch, struct holder_view, LISTED_HOLDERS);
    for (; views->count < MIN(count, (uint32_t)LISTED_HOLDERS); views->count++)
        views->items[views->count] = view_holder(core, &largest[views->count], &wanted);
    explanation->other_holders = count - views->count;
    list_claims(core, waiter, request, &wanted, &explanation->earmarked_by);
    return link == NULL;
}
