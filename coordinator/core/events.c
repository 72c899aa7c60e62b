#include "coordinator/core/core.h"

/* Not every event is stored, so a new epoch starts far past the last that was. */
#define EPOCH_LEAP INT64_C(1000000)

void events_begin(struct coordinator *core)
{
    if (core->loaded_revision)
        core->counters.event += EPOCH_LEAP;
    core->events = (struct events){.ring = must_allocate(KEPT_EVENTS, sizeof(struct event *)),
                                   .first = core->counters.event + 1,
                                   .published = core->counters.event};
}

void events_free(struct coordinator *core)
{
    for (size_t i = 0; core->events.ring && i < KEPT_EVENTS; i++)
        free(core->events.ring[i]);
    free(core->events.ring);
}

void event_add(struct coordinator *core, const struct entry *entry, struct event event)
{
    event.seq = ++core->counters.event;
    event.time = core->now.wall_ms;
    event.id = entry->id;
    event.name = entry->name;
    struct event **slot = &core->events.ring[event.seq % KEPT_EVENTS];
    free(*slot);
    *slot = schema_must_clone(&event_schema, &event);

    bool has_reason = event.reason && *event.reason;
    log_info("%s %s%s%s is %s%s%s", event_kind_names.items[event.kind], id_text(event.id).text,
             entry->name ? " " : "", entry->name ? entry->name : "", event.state,
             has_reason ? ": " : "", has_reason ? event.reason : "");
}

struct event_page events_after(struct coordinator *core, int64_t seq)
{
    int64_t newest = core->counters.event;
    int64_t oldest = MAX(core->events.first, newest - KEPT_EVENTS + 1);
    seq = MAX(MIN(seq, newest), oldest - 1);
    struct event_page page = {.newest = newest};
    page.items.items = ARENA_NEW(&core->scratch, struct event, (size_t)(newest - seq));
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
