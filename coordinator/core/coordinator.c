/*
 * Making, starting and freeing the core. Messages come in at receive.c, and turn.c does the rest.
 */
#include "coordinator/core/coordinator.h"
#include "coordinator/core/api/connections.h"
#include "coordinator/core/api/owners.h"
#include "coordinator/core/cluster/blame.h"
#include "coordinator/core/cluster/drains.h"
#include "coordinator/core/cluster/epochs.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/groups/allocations.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/jobs/arrays.h"
#include "coordinator/core/jobs/dependencies.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/jobs/retention.h"
#include "coordinator/core/jobs/shelving.h"
#include "coordinator/core/persist/journal.h"
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/state/state.h"
#include "coordinator/core/turn.h"

struct coordinator *coordinator_new(const struct coordinator_options *options,
                                    const struct coordinator_io *io, struct instant now)
{
    struct coordinator *core = NEW(struct coordinator);
    core->work = NEW(struct workspace);
    core->liveness = NEW(struct liveness);
    core->queue = NEW(struct queue);
    core->claims = NEW(struct claims);
    core->options = *options;
    core->options.keep_ms = options->keep_ms ?: DEFAULT_KEEP_MS;
    core->options.remembered = options->remembered ?: MAX_REMEMBERED;
    core->options.half_life_ms = options->half_life_ms ?: USE_HALF_LIFE_MS;
    core->options.kept = options->kept ?: MAX_KEPT;
    core->io = *io;
    core->now = now;
    core->random = options->seed;
    nodes_init(&core->nodes);
    groups_init(&core->groups);
    jobs_init(&core->jobs);
    return core;
}

void coordinator_free(struct coordinator *core)
{
    if (!core)
        return;
    peers_free(core);
    queue_free(core);
    allocations_free(core);
    blames_free(core);
    catalog_free(core, &core->jobs.catalog);
    catalog_free(core, &core->jobs.bare_leases);
    catalog_free(core, &core->groups.catalog);
    catalog_free(core, &core->nodes.catalog);
    shares_free(core);
    fleet_free(core->nodes.fleet);
    environments_free(core);
    free(core->history.search);
    VECTOR_FREE(core->history.unchecked);
    VECTOR_FREE(core->history.unwanted);
    drains_free(core);
    owners_free(core);
    users_free(core);
    events_free(core);
    VECTOR_FREE(core->loaded_nodes);
    VECTOR_FREE(core->journal.deleted);
    VECTOR_FREE(core->journal.batch);
    VECTOR_FREE(core->journal.charges);
    arena_clear(&core->journal.charge_bytes);
    arena_clear(&core->journal.batch_bytes);
    VECTOR_FREE(core->timers.heap);
    buffer_free(&core->encoded);
    buffer_free(&core->shared.encoding);
    arena_clear(&core->work->scratch);
    arena_clear(&core->received);
    VECTOR_FREE(core->happenings.list);
    free(core->claims);
    free(core->queue);
    free(core->liveness);
    free(core->work);
    free(core->cluster);
    free(core);
}

static int64_t placed_serial(struct chain_link *link)
{
    return CONTAINER_OF(link, struct group, placed)->progress.placed_serial;
}

void coordinator_begin(struct coordinator *core, struct instant now)
{
    core->now = core->started = now;
    core->loaded_revision = core->counters.revision;
    core->loaded_serial = core->counters.serial;
    VECTOR_FREE(core->loaded_nodes);
    epoch_begin(core);
    events_begin(core);
    liveness_begin(core);
    turn_plan_sweep(core);
    catalog_begin(&core->nodes.catalog);
    catalog_begin(&core->groups.catalog);
    catalog_begin(&core->jobs.catalog);
    catalog_begin(&core->jobs.bare_leases);
    jobs_follow_users(core);
    dependencies_begin(core);
    arrays_begin(core);
    retention_begin(core);
    turn_settle(core);
    chain_sort(&core->groups.placed, placed_serial);
    log_info("cluster %s, epoch %lld: %u nodes, %u groups and %u jobs resume",
             id_text(core->cluster->id).text, (long long)core->cluster->epoch,
             core->nodes.catalog.live.count, core->groups.catalog.live.count,
             core->jobs.catalog.live.count);
}

void coordinator_doubt_store(struct coordinator *core)
{
    core->journal.urgent = true;
}

void coordinator_publish_promptly(struct coordinator *core)
{
    core->events.streak = -PROMPT_BROADCASTS;
}

void coordinator_set_watchers(struct coordinator *core, uint32_t count)
{
    core->events.watchers = count;
}

bool coordinator_finished(const struct coordinator *core)
{
    bool unstored =
        journal_needed_revision(core) > core->counters.revision && !journal_is_failing(core);
    return !unstored && core->exit_us && core->now.steady_us >= core->exit_us;
}

void coordinator_set_lack_of_room(struct coordinator *core, const char *cause)
{
    journal_set_lack_of_room(core, cause);
}
