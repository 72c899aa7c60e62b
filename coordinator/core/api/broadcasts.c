/* Both are published only when what they tell is stored. */
#include "coordinator/core/api/broadcasts.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/state/state.h"

#define BEACON_PERIOD_US (2 * SECOND_US)
#define QUIET_US (250 * MILLISECOND_US) /* longer than a crowd of watchers delays a change */
#define BEAT_US (CLIENT_HEARTBEAT_MS * MILLISECOND_US / 2)
#define LONGEST_PAUSE_US (100 * MILLISECOND_US)
#define PAUSE_STEP_US (10 * MILLISECOND_US)

enum {
    WATCHERS_IN_A_CROWD = 20,
};

struct event_page events_between(struct coordinator *core, int64_t seq, int64_t newest)
{
    int64_t oldest = MAX(core->events.first, core->counters.event - KEPT_EVENTS + 1);
    seq = MIN(MAX(seq, oldest - 1), newest);
    struct event_page page = {.newest = newest};
    page.items.items = ARENA_NEW(&core->work->scratch, struct event, (size_t)(newest - seq));
    for (size_t size = 0; seq < newest && size < BATCH_BYTES; seq++) {
        const struct event *event = core->events.ring[(seq + 1) % KEPT_EVENTS];
        page.items.items[page.items.count++] = *event;
        size += schema_clone_size(&event_schema, event);
    }
    return page;
}

/* Nothing is published of an epoch that is not stored, or while the store fails. */
static bool may_publish(const struct coordinator *core)
{
    return core->counters.revision > core->loaded_revision && !journal_is_failing(core);
}

/*
 * Each broadcast costs a message to every watcher. So when events have kept coming for a while,
 * there is a growing pause between two broadcasts, which many events then share. Each crowd of
 * watchers makes it begin sooner and grow longer, up to a beat.
 */
static bool is_time_for(struct coordinator *core, int64_t newest)
{
    struct events *events = &core->events;
    if (newest <= events->published)
        return false;
    int64_t weight = 1 + events->watchers / WATCHERS_IN_A_CROWD;
    int64_t longest_us = MIN(weight * LONGEST_PAUSE_US, BEAT_US);
    int64_t pause_us =
        MIN(MAX(weight * events->streak - PROMPT_BROADCASTS, 0) * PAUSE_STEP_US, longest_us);
    int64_t due_us = events->streak_us + pause_us;
    if (core->now.steady_us < due_us && newest - events->published < KEPT_EVENTS / 4 &&
        !core->exit_us) {
        timer_set(&core->timers, &events->pause, due_us, NULL);
        return false;
    }
    bool was_quiet = core->now.steady_us > due_us + QUIET_US;
    events->streak = was_quiet ? 0 : events->streak + (pause_us < longest_us);
    events->streak_us = core->now.steady_us;
    return true;
}

void events_publish(struct coordinator *core)
{
    struct events *events = &core->events;
    int64_t newest = gate_update(core, &events->gate, core->counters.event);
    if (!may_publish(core))
        return;
    if (!is_time_for(core, newest) && core->now.steady_us - events->published_us < BEAT_US)
        return;
    /* Only the newest number goes out then, from which a watcher that is just joining reads on. */
    if (!events->watchers)
        events->published = newest;
    do {
        struct message message = {MESSAGE_EVENTS,
                                  .events = events_between(core, events->published, newest)};
        const struct event_list *items = &message.events.items;
        events->published = items->count ? items->items[items->count - 1].seq : newest;
        events->published_us = core->now.steady_us;
        if (message_encode(core->cluster->id, &message, &core->encoded, NULL))
            core->io.publish(core->io.context, BROADCAST_EVENTS, buffer_bytes(&core->encoded));
    } while (events->published < newest);
}

void beacon_publish(struct coordinator *core)
{
    struct liveness *liveness = core->liveness;
    if (core->now.steady_us < liveness->beacon_us || !may_publish(core))
        return;
    liveness->beacon_us = core->now.steady_us + MAX(BEACON_PERIOD_US, 2 * liveness->heartbeat_us);
    struct message message = {MESSAGE_BEACON,
                              .beacon = {.mark = core_mark(core), .shut_down = core->exit_us != 0}};
    if (message_encode(core->cluster->id, &message, &core->encoded, NULL))
        core->io.publish(core->io.context, BROADCAST_BEACON, buffer_bytes(&core->encoded));
}
