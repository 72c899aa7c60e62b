/*
 * A departure gets one look, since the job waits for it. All the job's bundles leave the node if
 * there is room for them elsewhere. Otherwise the failed rank's bundle leaves its devices, if it
 * can. Neither goes to a node that is worse than the one it is on.
 */
#include "coordinator/core/schedule/departures.h"
#include "coordinator/core/schedule/room.h"
#include "coordinator/placement/what_if.h"

static void stay_except(struct group *group, const struct allocation *exception)
{
    EACH (bundle, group->bundles)
        if (bundle->allocation && bundle->allocation != exception)
            bundle->allocation->leaving = false;
}

void departure_give_up(struct coordinator *core, struct group *group)
{
    stay_except(group, NULL);
    group_touch(core, group);
}

static void close_worse_nodes(struct coordinator *core, struct what_if *what_if,
                              const struct node *home)
{
    enum aversion_level level = aversion_to(home, NULL).level;
    EACH_LIVE_NODE (node, core)
        if (aversion_to(node, NULL).level > level)
            what_if_set_open(what_if, &node->host, false);
    core->work->steps += core->nodes.catalog.live.count;
}

struct placement departure_find_room(struct coordinator *core, struct group *group,
                                     struct placement_request *request, struct arena *arena)
{
    const struct allocation *failed = group->bundles.items[group->departure.bundle].allocation;
    struct placement placement = {.outcome = PLACEMENT_NONE};
    /* After a refusal the job does not wait for another try. */
    if (!failed || !failed->leaving || group->retry_delay_ms)
        return placement;
    struct host *home = &failed->node->host;
    struct room_search search = {group, job_find(core, group->departure.job), request,
                                 .tolerated = AVERSION_NONE};
    struct what_if worse = {0};
    struct what_if left = {0};
    close_worse_nodes(core, &worse, failed->node);
    what_if_set_open(&left, home, false);
    placement = room_find(core, &search, arena);
    what_if_end(&left);

    device_mask devices = host_devices(home, &failed->terms->resources, &failed->terms->picks);
    if (placement.outcome != PLACEMENT_FOUND && devices) {
        stay_except(group, failed);
        *request = group_request(group, arena);
        /* Beside its peers if it can be, since frameworks expect as many ranks on each node. */
        search.tolerated = AVERSION_SLIGHT;
        what_if_close_devices(&left, home, devices);
        placement = room_find(core, &search, arena);
        what_if_end(&left);
    }
    what_if_end(&worse);
    return placement;
}
