/*
 * Each start of the coordinator is an epoch. The store lists the last revision of each, and an
 * agent says which it saw last.
 */
#include "coordinator/core/cluster/epochs.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/state/state.h"

#include "common/random.h"

enum {
    KEPT_EPOCHS = 256,
};

void epoch_begin(struct coordinator *core)
{
    struct cluster_record next = {.id = core->options.new_cluster};
    if (core->cluster) {
        next = *core->cluster;
        const struct past_epoch_list *past = &core->cluster->past_epochs;
        uint32_t kept = MIN(past->count, KEPT_EPOCHS - 1U);
        next.past_epochs.items = ARENA_NEW(&core->work->scratch, struct past_epoch, kept + 1);
        next.past_epochs.count = kept + 1;
        for (uint32_t i = 0; i < kept; i++)
            next.past_epochs.items[i] = past->items[past->count - kept + i];
        next.past_epochs.items[kept] = (struct past_epoch){next.epoch, core->counters.revision};
    }
    /* It must be unlike those that followed a backup the first time round, even if the clock is
     * slow. */
    int64_t last = MAX(next.epoch, next.disowned_epoch);
    next.epoch = core->now.wall_ms > last ? core->now.wall_ms
                                          : last + random_between(&core->random, 1, 1 << 20);

    struct cluster_record *previous = core->cluster;
    core->cluster = schema_must_clone(&cluster_record_schema, &next);
    free(previous);
    core->cluster_stored = (struct stored){.kind = RECORD_CLUSTER};
    journal_change(core, &core->cluster_stored);
}

static bool has_reached(const struct cluster_record *cluster, const struct store_mark *seen)
{
    EACH (past, cluster->past_epochs)
        if (past->epoch == seen->epoch)
            return seen->revision <= past->last_revision;
    return cluster->past_epochs.count == KEPT_EPOCHS &&
           seen->epoch < cluster->past_epochs.items[0].epoch;
}

static void write_off(struct coordinator *core, int64_t seen_epoch)
{
    const char *reason = "the coordinator was started on a store that is behind the cluster";
    /* A deposed leader finds out as it tries to store this, and nobody hears of it before. */
    log_error("%s%s: its nodes and unfinished jobs are written off",
              core->options.overlap_us ? "unless another head has just taken over, " : "", reason);
    int64_t epoch = MIN(seen_epoch, MAX_TIME_MS);
    core->cluster->disowned_epoch = MAX(epoch, core->cluster->epoch - 1);
    core->cluster->past_epochs.count = 0;
    journal_change(core, &core->cluster_stored);
    core->written_off = true;
    RECORD(core, STORE_WRITTEN_OFF, .reason = reason);
    EACH_LIVE_NODE (node, core)
        if (node->awaited)
            node_die(core, node, false, reason);
}

bool epoch_accepts(struct coordinator *core, const struct store_mark *seen, struct error *error)
{
    const struct cluster_record *cluster = core->cluster;
    if (!id_is_set(seen->cluster))
        return true;
    if (!id_equal(seen->cluster, cluster->id))
        return fail(error, ERROR_REFUSED, "the coordinator has a new store, of another cluster");
    if (seen->epoch == cluster->epoch || has_reached(cluster, seen))
        return true;
    if (seen->epoch > cluster->disowned_epoch)
        write_off(core, seen->epoch);
    return fail(error, ERROR_REFUSED, "the coordinator's store is behind what this node has seen");
}
