/* A ring of the newest events, each of which is also logged. */
#include "coordinator/core/state/events.h"
#include "coordinator/core/state/state.h"

/* Not every event is stored, so a new epoch starts far past the last that was. */
#define EPOCH_LEAP INT64_C(1000000)

void events_begin(struct coordinator *core)
{
    if (core->loaded_revision)
        core->counters.event += EPOCH_LEAP;
    core->events =
        (struct events){.ring = must_allocate(KEPT_EVENTS, sizeof(struct event *)),
                        .first = core->counters.event + 1,
                        .gate = {.open = core->counters.event, .waiting = core->counters.event},
                        .published = core->counters.event,
                        .watchers = 1};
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
    event.author = entry->ended_by && !entry_is_live(entry) ? entry->ended_by : core->users.author;
    struct event **slot = &core->events.ring[event.seq % KEPT_EVENTS];
    free(*slot);
    *slot = schema_must_clone(&event_schema, &event);

    bool has_reason = event.reason && *event.reason;
    log_info("%s %s%s%s is %s%s%s%s%s%s", event_kind_names.items[event.kind],
             id_text(event.id).text, entry->name ? " " : "", entry->name ? entry->name : "",
             event.state, has_reason ? ": " : "", has_reason ? event.reason : "",
             event.author ? " (by " : "", event.author ?: "", event.author ? ")" : "");
}
