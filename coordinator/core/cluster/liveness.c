/* The pace of heartbeats, and the sweep that finds silent nodes and declares them dead. */
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/state/state.h"

#define USUAL_HEARTBEAT_US (500 * MILLISECOND_US)

/* A large cluster beats more slowly, but well within the 10 s after which a link is redialled. */
#define HEARTBEAT_US_FOR_EACH_NODE (2 * MILLISECOND_US)
#define LONGEST_HEARTBEAT_US (3 * SECOND_US)

/* A timer that is later than this shows a pause, though one too short to matter for timeouts. */
#define LEAST_DELAY_US (20 * MILLISECOND_US)

/* Clients give up on a connection after some seconds, and we may learn that only after a pause. */
#define LONG_PAUSE_US (3 * SECOND_US)

/* A peer whose connection died unnoticed in an outage needs its watchdog's time to dial again. */
#define REDIAL_US (15 * SECOND_US)

/* A peer that a deposed leader has let go needs so long to find the next. */
#define FINDING_LEADER_US SECOND_US

enum {
    BEATS_TO_PAUSE = 2,
    BEATS_TO_SUSPECT = 4,
    LEAST_BEATS_TO_DEATH = 8,
    LEAST_BEATS_TO_FENCE = 4,
    SHORTENING_SWEEPS = 64, /* so slowly that a poll parked at the old pace is not found late */
    MOST_SILENT_FACTOR = 10,
};

static int64_t node_timeout_us(const struct coordinator *core)
{
    int64_t factor = core->liveness->doubt == DOUBT_MOST_SILENT ? MOST_SILENT_FACTOR : 1;
    return factor * core->options.node_timeout_ms * MILLISECOND_US;
}

static int64_t heartbeat_within_timeout(const struct coordinator *core, int64_t wanted_us)
{
    return MIN(wanted_us, core->options.node_timeout_ms * MILLISECOND_US / LEAST_BEATS_TO_DEATH);
}

/* That of a small cluster. The coordinator's own checks keep this pace. */
static int64_t shortest_heartbeat_us(const struct coordinator *core)
{
    return heartbeat_within_timeout(core, USUAL_HEARTBEAT_US);
}

static void fit_heartbeat(struct coordinator *core)
{
    int64_t wanted_us = core->nodes.catalog.live.count * HEARTBEAT_US_FOR_EACH_NODE;
    wanted_us = MIN(MAX(wanted_us, USUAL_HEARTBEAT_US), LONGEST_HEARTBEAT_US);
    int64_t present_us = core->liveness->heartbeat_us;
    core->liveness->heartbeat_us =
        MAX(heartbeat_within_timeout(core, wanted_us), present_us - present_us / SHORTENING_SWEEPS);
}

void liveness_note_fence(struct coordinator *core, int64_t fence_after_ms)
{
    int64_t fence_us = fence_after_ms * MILLISECOND_US;
    if (fence_us > 0)
        core->liveness->shortest_fence_us =
            MIN(core->liveness->shortest_fence_us ?: fence_us, fence_us);
}

int64_t liveness_parking_us(const struct coordinator *core)
{
    int64_t fence_us = core->liveness->shortest_fence_us ?: NEVER_US;
    return MIN(core->liveness->heartbeat_us,
               MAX(fence_us / LEAST_BEATS_TO_FENCE, USUAL_HEARTBEAT_US));
}

int64_t liveness_silence_us(const struct coordinator *core, int64_t heard_us)
{
    const struct liveness *liveness = core->liveness;
    if (heard_us <= liveness->outage_us && core->now.steady_us < liveness->outage_us + REDIAL_US)
        return 0;
    return core->now.steady_us - MAX(heard_us, liveness->counting_from_us);
}

static bool has_remote_nodes(const struct coordinator *core)
{
    EACH_LIVE_NODE (node, core)
        if (!node->spec->local)
            return true;
    return false;
}

/* Where all nodes are on one machine, they stand for others. */
static bool is_on_head(const struct node *node, bool beside_remote_nodes)
{
    return node->spec->head || (node->spec->local && beside_remote_nodes);
}

/* Marks the nodes that have fallen silent, and weighs how many they are. */
static enum doubt find_silent_nodes(struct coordinator *core)
{
    int64_t suspect_us = BEATS_TO_SUSPECT * core->liveness->heartbeat_us;
    uint32_t others = 0;
    uint32_t silent = 0;
    bool has_remote = has_remote_nodes(core);
    EACH_LIVE_NODE (node, core) {
        if (node->other_version)
            liveness_heard(core, node);
        if (!node->silent && core->now.steady_us - node->heard_us >= suspect_us) {
            node->silent = true;
            node_refresh(core, node);
        }
        /* A node on this machine is heard even when the machine is cut off, so it proves nothing.
         */
        bool own = is_on_head(node, has_remote);
        others += !own;
        silent += !own && node->silent;
    }
    if (silent < 2 || 2 * silent <= others)
        return DOUBT_NONE;
    return silent == others ? DOUBT_ALL_SILENT : DOUBT_MOST_SILENT;
}

static void declare_dead(struct coordinator *core, struct node *node, int64_t timeout_us)
{
    node_die(core, node, false,
             SCRATCH_TEXT(core, "it was silent for %s",
                          duration_text(timeout_us / MILLISECOND_US).text));
    bool had_remote_nodes = *core->nodes.head_address || has_remote_nodes(core);
    if (core->io.power_off && !is_on_head(node, had_remote_nodes))
        core->io.power_off(core->io.context, node->entry.id, node->entry.name);
}

void liveness_powered_off(struct coordinator *core, struct id id, const char *failure)
{
    struct node *node = node_find(core, id);
    /* One that was forgotten meanwhile may even have joined again under its id. */
    if (!node || entry_is_live(&node->entry))
        return;
    const char *news = failure
                           ? SCRATCH_TEXT(core, "%.200s, and could not be powered off: %.600s",
                                          node->entry.note, failure)
                           : SCRATCH_TEXT(core, "%.200s, and was powered off", node->entry.note);
    entry_set_note(&node->entry, news);
    journal_change(core, &node->entry.stored);
    node_announce(core, node, news);
    if (!failure)
        node_remove(core, node);
}

bool liveness_sweep(struct coordinator *core)
{
    struct liveness *liveness = core->liveness;

    fit_heartbeat(core);
    liveness->doubt = find_silent_nodes(core);
    /* While the store fails no one can be welcomed back, and so no one can be heard. */
    bool deaf = liveness->doubt == DOUBT_ALL_SILENT || journal_is_failing(core);
    if (deaf)
        liveness->counting_from_us = liveness->outage_us = core->now.steady_us;

    /* Until then a node may be talking to a deposed leader, and for a while be waiting for one. */
    int64_t led_alone_us = core->started.steady_us + core->options.overlap_us;
    bool may_be_held =
        core->options.holding_on_us &&
        core->now.steady_us < led_alone_us + core->options.holding_on_us + FINDING_LEADER_US;
    int64_t timeout_us = node_timeout_us(core);
    EACH_LIVE_NODE (node, core) {
        node->away |= node->silent && liveness->doubt != DOUBT_NONE;
        /* One whose welcome waits for the store is not to blame, nor is it proof of a network. */
        if (node->session.peer && node->session.peer->notice)
            node->kept_waiting_us = core->now.steady_us;
        if (!may_be_held && liveness_silence_us(core, node->heard_us) >= timeout_us &&
            core->now.steady_us - MAX(node->kept_waiting_us, led_alone_us) >= timeout_us)
            declare_dead(core, node, timeout_us);
    }
    return deaf;
}

int64_t liveness_next_sweep_us(const struct coordinator *core)
{
    return core->now.steady_us + shortest_heartbeat_us(core) / 2;
}

int64_t liveness_least_silence_us(const struct coordinator *core)
{
    return core->liveness->doubt == DOUBT_NONE ? 0 : node_timeout_us(core);
}

void liveness_begin(struct coordinator *core)
{
    fit_heartbeat(core);
    core->liveness->counting_from_us = core->liveness->outage_us = core->now.steady_us;
}

bool liveness_check_for_pause(struct coordinator *core, struct instant now)
{
    int64_t gap_us = now.steady_us - core->now.steady_us;
    if (gap_us > LEAST_DELAY_US && now.steady_us - LEAST_DELAY_US > timers_next_us(&core->timers))
        core->liveness->late_news_until_us = now.steady_us + USUAL_HEARTBEAT_US;
    if (gap_us <= BEATS_TO_PAUSE * shortest_heartbeat_us(core))
        return false;
    log_warning("the coordinator did not run for %s; its timeouts start afresh",
                duration_text(gap_us / MILLISECOND_US).text);
    core->liveness->counting_from_us = now.steady_us;
    if (gap_us >= LONG_PAUSE_US) {
        core->liveness->outage_us = now.steady_us;
        core->liveness->long_pause_until_us = now.steady_us + LONG_PAUSE_US;
    }

    EACH_LIVE_NODE (node, core) {
        node->away = true;
        if (!node->silent)
            node->heard_us = now.steady_us;
    }
    return true;
}

void liveness_heard(struct coordinator *core, struct node *node)
{
    /* While known nodes are coming back, the others may be just behind them. */
    if (node->away && node->silent)
        core->liveness->counting_from_us = core->now.steady_us;
    node->heard_us = core->now.steady_us;
    node->away = node->silent = false;
    node_refresh(core, node);
}

void liveness_set_incompatible(struct coordinator *core, struct id id, int64_t version)
{
    struct node *node = node_find(core, id);
    if (!node || !entry_is_live(&node->entry) || node->session.peer)
        return;
    bool news = version && version != node->other_version;
    node->other_version = version;
    if (news)
        log_warning("node %s is refused: %s", node->entry.name, node_reason(core, node));
}

const char *liveness_warning(const struct coordinator *core)
{
    if (core->liveness->doubt == DOUBT_ALL_SILENT)
        return "no other node is heard, so the head itself may be cut off: nothing is declared "
               "dead until one is. If they are really gone, use `gangway node remove`";
    if (core->liveness->doubt == DOUBT_MOST_SILENT)
        return SCRATCH_TEXT(
            core,
            "most nodes are silent, so the network may be at fault: the node timeout "
            "is %s for now",
            duration_text(node_timeout_us(core) / MILLISECOND_US).text);
    return NULL;
}
