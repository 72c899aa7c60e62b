/*
 * Turns what has changed into a batch of records, for the shell to store in one transaction. One
 * batch is out at a time, and changes gather for the next meanwhile. A batch that fails is offered
 * again each second, since the books cannot be rolled back.
 */
#define SCHEMA_TABLES
#include "coordinator/core/persist/journal.h"
#include "coordinator/core/state/state.h"

/*
 * A placement is stored while its prepares travel. A move is stored only once it is prepared, for
 * after a restart the old place is released and the new one could still be refused.
 */
static const struct allocation *stored_allocation(const struct group *group,
                                                  const struct bundle *bundle)
{
    bool moving = group->want == WANT_MOVE && group->phase == ATTEMPT_PREPARING;
    return bundle->next && !moving ? bundle->next : bundle->allocation;
}

static struct group_record group_to_record(const struct group *group, struct arena *arena)
{
    uint32_t count = group->bundles.count;
    struct group_record record = {
        .entry = entry_to_record(&group->entry),
        .spec = *group->spec,
        .progress = group->progress,
        .placed.items = ARENA_NEW(arena, struct placed_bundle, count),
        .added.items = ARENA_NEW(arena, uint32_t, count),
        .dropped.items = ARENA_NEW(arena, uint32_t, count),
    };
    for (uint32_t index = 0; index < count; index++) {
        const struct bundle *bundle = &group->bundles.items[index];
        const struct allocation *allocation = stored_allocation(group, bundle);
        if (allocation)
            record.placed.items[record.placed.count++] = (struct placed_bundle){
                index, allocation->node->entry.stored.serial, allocation->terms->key.epoch,
                allocation->terms->key.number, allocation->terms->picks};
        else if (bundle->dropped)
            record.dropped.items[record.dropped.count++] = index;
        else if (bundle->added)
            record.added.items[record.added.count++] = index;
    }
    return record;
}

static struct bytes encode(struct coordinator *core, const struct schema *schema,
                           const void *record)
{
    struct bytes bytes = core_encode(core, schema, record);
    bytes.data = (uint8_t *)arena_copy(&core->journal.batch_bytes, bytes.data, bytes.size);
    return bytes;
}

static struct bytes encode_stored(struct coordinator *core, struct stored *stored)
{
    if (stored->kind == RECORD_CLUSTER)
        return encode(core, &cluster_record_schema, core->cluster);
    if (stored->kind == RECORD_DRAINS)
        return encode(core, &drains_record_schema,
                      CONTAINER_OF(stored, struct drains, stored)->record);

    struct entry *entry = CONTAINER_OF(stored, struct entry, stored);
    if (stored->kind == RECORD_NODE) {
        struct node *node = AS_NODE(entry);
        struct node_record record = {entry_to_record(entry), *node->spec, node->progress};
        return encode(core, &node_record_schema, &record);
    }
    if (stored->kind == RECORD_GROUP) {
        struct group_record record = group_to_record(AS_GROUP(entry), &core->work->scratch);
        return encode(core, &group_record_schema, &record);
    }
    struct job *job = AS_JOB(entry);
    struct job_record record = {entry_to_record(entry), *job->spec, job->progress, *job->history,
                                job->launch ? job->launch->record : NULL};
    return encode(core, &job_record_schema, &record);
}

/* Its environment has then been dropped. */
static bool is_ended_job(struct stored *stored)
{
    return stored->kind == RECORD_JOB && !entry_is_live(CONTAINER_OF(stored, struct entry, stored));
}

static void gather_batch(struct coordinator *core)
{
    struct journal *journal = &core->journal;
    struct counters counters = core->counters;
    counters.revision++;
    VECTOR_PUSH(journal->batch,
                (struct record_change){record_key(RECORD_COUNTERS, 0),
                                       .bytes = encode(core, &counters_schema, &counters)});
    EACH (key, journal->deleted)
        VECTOR_PUSH(journal->batch,
                    (struct record_change){
                        .key = *key, .drops_secret = *key >> RECORD_SERIAL_BITS == RECORD_JOB});
    EACH_IN_CHAIN (stored, journal->changed, struct stored, changed) {
        VECTOR_PUSH(journal->batch,
                    (struct record_change){record_key(stored->kind, stored->serial),
                                           encode_stored(core, stored), is_ended_job(stored)});
        chain_remove(&journal->changed, &stored->changed);
    }
    journal->deleted.count = 0;
    journal->urgent = false;
    timer_cancel(&core->timers, &journal->delay);
}

void journal_write(struct coordinator *core)
{
    struct journal *journal = &core->journal;
    if (journal->writing ||
        (journal_is_failing(core) ? timer_is_set(&journal->delay) : !journal->urgent))
        return;
    if (!journal->batch.count)
        gather_batch(core);
    journal->writing = true;
    core->io.store(core->io.context, journal->batch.items, journal->batch.count);
}

void journal_written(struct coordinator *core, const struct error *failure)
{
    struct journal *journal = &core->journal;
    assert(journal->writing);
    journal->writing = false;
    if (failure) {
        if (!journal_is_failing(core))
            log_error("nothing can change until the store can be written: %s", failure->message);
        error_set(&journal->failure, ERROR_UNAVAILABLE,
                  "the coordinator cannot write its store, and keeps trying: %s", failure->message);
        journal_start_delay(core);
        return;
    }
    if (journal_is_failing(core))
        log_info("the store can be written again");
    core->counters.revision++;
    journal->failure.code = ERROR_NONE;
    journal->batch.count = 0;
    arena_clear(&journal->batch_bytes);
}

void journal_set_lack_of_room(struct coordinator *core, const char *cause)
{
    struct error *lack = &core->journal.lack_of_room;
    if (!cause && lack->code)
        log_info("the store has room again");
    if (cause && !lack->code)
        log_warning("no new work is taken: %s", cause);
    lack->code = ERROR_NONE;
    if (cause)
        error_set(lack, ERROR_UNAVAILABLE, "the coordinator takes no new work: %s", cause);
}
