/*
 * Placement knows nothing of aversions. It is asked once without them, which is usually all. If its
 * answer uses something that is placed last, it is asked again with all such things closed, and
 * then with fewer of them, until it finds room.
 */
#include "coordinator/core/schedule/room.h"
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/schedule/queue.h"

struct room_search room_search_for(const struct coordinator *core, const struct group *group,
                                   const struct placement_request *request)
{
    return (struct room_search){group, job_find(core, group->progress.job), request,
                                .tolerated = AVERSION_NONE};
}

static struct aversion aversion_in(const struct room_search *search, const struct node *node)
{
    struct aversion aversion = aversion_to(node, search->job);
    EACH (id, search->group->refusers)
        if (id_equal(*id, node->entry.id))
            aversion.level = MAX(aversion.level, AVERSION_SLIGHT);
    return aversion;
}

/* True if the spots use no node above that level, and no device that is placed last. */
static bool is_good_enough(const struct room_search *search, const struct spot *spots,
                           enum aversion_level tolerated)
{
    struct aversion aversion = {0};
    for (uint32_t i = 0; i < search->request->wanted.count; i++) {
        struct host *host = spots[i].host;
        if (i == 0 || host != spots[i - 1].host)
            aversion = aversion_in(search, NODE_OF_HOST(host));
        if (aversion.level > tolerated ||
            (aversion.devices &&
             aversion.devices &
                 host_devices(host, search->request->wanted.items[i].resources, &spots[i].picks)))
            return false;
    }
    return true;
}

static struct placement place_tolerating(struct coordinator *core, const struct room_search *search,
                                         enum aversion_level tolerated, struct arena *arena)
{
    struct what_if what_if = {0};
    EACH_LIVE_NODE (node, core) {
        struct aversion aversion = aversion_in(search, node);
        if (aversion.level > tolerated)
            what_if_set_open(&what_if, &node->host, false);
        else
            what_if_close_devices(&what_if, &node->host, aversion.devices);
    }
    core->work->steps += core->nodes.catalog.live.count;
    struct placement placement = queue_place(core, search->request, arena);
    what_if_end(&what_if);
    return placement;
}

static struct placement place_well(struct coordinator *core, const struct room_search *search,
                                   struct arena *arena)
{
    struct placement first = queue_place(core, search->request, arena);
    if (first.outcome != PLACEMENT_FOUND)
        return first;
    for (enum aversion_level tolerated = search->tolerated;
         tolerated <= AVERSION_STRONG && !is_good_enough(search, first.spots, tolerated);
         tolerated++) {
        struct placement better = place_tolerating(core, search, tolerated, arena);
        if (better.outcome == PLACEMENT_FOUND)
            return better;
    }
    return first;
}

struct placement room_find(struct coordinator *core, const struct room_search *search,
                           struct arena *arena)
{
    struct what_if what_if = {0};
    claims_keep_off(core, search->group);
    if (search->backfills)
        claim_apply(core, core->claims->earmark, false);
    /* Whoever names a node gets it in spite of its probation, and an administrator for nothing in
     * spite of a drain.
     */
    const char *name = group_named_node(search->group);
    struct node *named = name ? AS_NODE(catalog_find_live_name(&core->nodes.catalog, name)) : NULL;
    const struct user *user = user_of(core, &search->group->entry);
    if (group_asks_nothing(search->group) && (!user || user->record->admin)) {
        EACH_LIVE_NODE (node, core)
            if (node->state != NODE_SUSPECT)
                what_if_set_open(&what_if, &node->host, true);
    } else if (named && named->state == NODE_ALIVE) {
        what_if_set_open(&what_if, &named->host, true);
    }
    struct placement placement = place_well(core, search, arena);
    what_if_end(&what_if);
    return placement;
}
