/* Both are published only when what they tell is stored. */
#include "coordinator/core/api/broadcasts.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/state/state.h"

#define BEACON_PERIOD_US (2 * SECOND_US)

struct event_page events_after(struct coordinator *core, int64_t seq)
{
    int64_t newest = core->counters.event;
    int64_t oldest = MAX(core->events.first, newest - KEPT_EVENTS + 1);
    seq = MAX(MIN(seq, newest), oldest - 1);
    struct event_page page = {.newest = newest};
    page.items.items = ARENA_NEW(&core->work->scratch, struct event, (size_t)(newest - seq));
    for (size_t size = 0; seq < newest && size < BATCH_BYTES; seq++) {
        const struct event *event = core->events.ring[(seq + 1) % KEPT_EVENTS];
        page.items.items[page.items.count++] = *event;
        size += schema_clone_size(&event_schema, event);
    }
    return page;
}

void events_publish(struct coordinator *core)
{
    struct events *events = &core->events;
    bool beat =
        core->now.steady_us - events->published_us >= CLIENT_HEARTBEAT_MS * MILLISECOND_US / 2;
    for (; beat || events->published < core->counters.event; beat = false) {
        struct message message = {MESSAGE_EVENTS, .events = events_after(core, events->published)};
        const struct event_list *items = &message.events.items;
        if (items->count)
            events->published = items->items[items->count - 1].seq;
        events->published_us = core->now.steady_us;
        if (message_encode(core->cluster->id, &message, &core->encoded, NULL))
            core->io.publish(core->io.context, BROADCAST_EVENTS, buffer_bytes(&core->encoded));
    }
}

void beacon_publish(struct coordinator *core)
{
    struct liveness *liveness = core->liveness;
    if (core->now.steady_us < liveness->beacon_us)
        return;
    liveness->beacon_us = core->now.steady_us + MAX(BEACON_PERIOD_US, 2 * liveness->heartbeat_us);
    struct message message = {MESSAGE_BEACON,
                              .beacon = {.mark = core_mark(core), .shut_down = core->exit_us != 0}};
    if (message_encode(core->cluster->id, &message, &core->encoded, NULL))
        core->io.publish(core->io.context, BROADCAST_BEACON, buffer_bytes(&core->encoded));
}
