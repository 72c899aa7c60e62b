/*
 * Turns what has changed into a batch of records, for the shell to store in one transaction. One
 * batch is out at a time, and changes gather for the next meanwhile. A batch that fails is offered
 * again each second, since the books cannot be rolled back.
 */
#include "coordinator/core/persist/journal.h"
#include "coordinator/core/persist/format.h"
#include "coordinator/core/state/state.h"

#define FILING_PERIOD_US SECOND_US
#define LONGEST_REST_US (2 * MILLISECOND_US)

enum {
    FILED_AT_ONCE = 2000, /* of each kind, since acknowledgements wait for them */
    RESTING_SHARE = 10,   /* of the room for ended entries, a tenth stays in use */
};

/*
 * A placement is stored while its prepares travel. A move is stored only once it is prepared, for
 * after a restart the old place is released and the new one could still be refused. If the old
 * place is lost meanwhile, it is a placement like any other.
 */
static const struct allocation *stored_allocation(const struct group *group,
                                                  const struct bundle *bundle)
{
    bool moving =
        bundle->allocation && group->want == WANT_MOVE && group->phase == ATTEMPT_PREPARING;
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
    record.spec.detached = group->detached;
    record.holding = group->holding ? &group->holding->times : NULL;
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

static struct bytes encode(struct coordinator *core, enum record_kind kind, const void *record)
{
    struct bytes bytes = core_encode(core, stored_schema((int)kind), record);
    bytes.data = (uint8_t *)arena_copy(&core->journal.batch_bytes, bytes.data, bytes.size);
    return bytes;
}

static struct bytes encode_stored(struct coordinator *core, struct stored *stored)
{
    enum record_kind kind = stored->kind;
    if (kind == RECORD_CLUSTER)
        return encode(core, kind, core->cluster);
    if (kind == RECORD_DRAINS)
        return encode(core, kind, CONTAINER_OF(stored, struct drains, stored)->record);
    if (kind == RECORD_USER)
        return encode(core, kind, CONTAINER_OF(stored, struct user, stored)->record);
    if (kind == RECORD_ENVIRONMENT)
        return encode(core, kind,
                      &(struct environment_record){
                          CONTAINER_OF(stored, struct environment, stored)->variables});
    if (kind == RECORD_TEAM)
        return encode(core, kind,
                      &(struct team_record){*CONTAINER_OF(stored, struct team, stored)->terms});
    if (kind == RECORD_TENANT) {
        const struct tenant *tenant = CONTAINER_OF(stored, struct tenant, stored);
        return encode(core, kind,
                      &(struct tenant_record){tenant->name, tenant->use, tenant->use_at});
    }

    struct entry *entry = CONTAINER_OF(stored, struct entry, stored);
    if (kind == RECORD_NODE) {
        struct node *node = AS_NODE(entry);
        struct node_record record = {
            entry_to_record(entry),
            *node->spec,
            node->progress,
            {ARENA_NEW(&core->work->scratch, struct parting_record, HASH_COUNT(node->partings)),
             0}};
        for (const struct parting *parting = node->partings; parting; parting = parting->hh.next)
            record.partings.items[record.partings.count++] = *parting->record;
        return encode(core, kind, &record);
    }
    if (kind == RECORD_GROUP) {
        struct group_record record = group_to_record(AS_GROUP(entry), &core->work->scratch);
        return encode(core, kind, &record);
    }
    struct job *job = AS_JOB(entry);
    struct job_record record = {entry_to_record(entry),
                                *job->spec,
                                job->progress,
                                *job->history,
                                job->launch ? job->launch->record : NULL,
                                job->environment ? job->environment->stored.serial : 0,
                                job_array(job) ? &job_array(job)->record : NULL};
    record.spec.launch.environment.count = 0;
    return encode(core, kind, &record);
}

/* Its variables have then been dropped. */
static bool is_ended_job(struct stored *stored)
{
    return stored->kind == RECORD_JOB && !entry_is_live(CONTAINER_OF(stored, struct entry, stored));
}

static void add_to_batch(struct coordinator *core, struct stored *stored,
                         const struct history_terms *filed)
{
    VECTOR_PUSH(core->journal.batch,
                (struct record_change){record_key(stored->kind, stored->serial),
                                       encode_stored(core, stored), is_ended_job(stored),
                                       .filed = filed});
    journal_unmark(core, stored);
}

/* Filing waits for a second, so that it costs a burst of work nothing, unless memory is full. */
static uint32_t count_to_file(const struct coordinator *core, const struct catalog *catalog)
{
    uint32_t resting = core->options.remembered / RESTING_SHARE;
    bool is_due = core->now.steady_us >= core->history.filing_us || catalog_surplus(core, catalog);
    if (!is_due || catalog->ended.count <= resting || core->journal.lack_of_room.code)
        return 0;
    return MIN(catalog->ended.count - resting, (uint32_t)FILED_AT_ONCE);
}

static void file_oldest(struct coordinator *core, struct catalog *catalog, uint32_t count)
{
    struct arena *arena = &core->journal.batch_bytes;
    struct history_terms *terms = ARENA_NEW(arena, struct history_terms, count);
    for (; count > 0; count--, terms++) {
        struct entry *entry = CHAIN_ITEM(catalog->ended.first, struct entry, in_catalog);
        const char *name = entry->name ? entry->name : "";
        const char *user = entry_user(entry);
        *terms = (struct history_terms){entry->id, arena_copy(arena, name, strlen(name)),
                                        arena_copy(arena, user, strlen(user)), entry_ending(entry),
                                        entry->ended_age_ms};
        add_to_batch(core, &entry->stored, terms);
        core->history.filed[terms->ending]++;
        core->counters.filed_revision = MAX(core->counters.filed_revision, entry->made_revision);
        catalog_drop(core, catalog, entry);
    }
}

static void gather_batch(struct coordinator *core, uint32_t jobs_to_file, uint32_t groups_to_file)
{
    struct journal *journal = &core->journal;
    EACH (key, journal->deleted)
        VECTOR_PUSH(journal->batch,
                    (struct record_change){
                        .key = *key, .drops_secret = *key >> RECORD_SERIAL_BITS > RECORD_GROUP});
    file_oldest(core, &core->jobs.catalog, jobs_to_file);
    file_oldest(core, &core->groups.catalog, groups_to_file);
    if (jobs_to_file || groups_to_file)
        core->history.filing_us = core->now.steady_us + FILING_PERIOD_US;
    EACH_IN_CHAIN (stored, journal->changed, struct stored, changed)
        add_to_batch(core, stored, NULL);
    EACH (charge, journal->charges) {
        charge->bytes.data =
            (uint8_t *)arena_copy(&journal->batch_bytes, charge->bytes.data, charge->bytes.size);
        VECTOR_PUSH(journal->batch, *charge);
    }
    journal->charges.count = 0;
    arena_clear(&journal->charge_bytes);

    core->counters.age_ms = history_age_ms(core);
    struct counters counters = core->counters;
    counters.revision++;
    counters.filed = (struct index_list){core->history.filed, ENDINGS};
    VECTOR_PUSH(journal->batch,
                (struct record_change){record_key(RECORD_COUNTERS, 0),
                                       .bytes = encode(core, RECORD_COUNTERS, &counters)});
    journal->deleted.count = 0;
    journal->urgent = false;
    timer_cancel(&core->timers, &journal->delay);
}

bool journal_write(struct coordinator *core)
{
    struct journal *journal = &core->journal;
    assert(!journal->writing);
    if (journal_is_failing(core)) {
        if (timer_is_set(&journal->delay))
            return false;
    } else {
        uint32_t jobs = count_to_file(core, &core->jobs.catalog);
        uint32_t groups = count_to_file(core, &core->groups.catalog);
        if (!journal->urgent && !jobs && !groups)
            return false;
        gather_batch(core, jobs, groups);
    }
    journal->writing = true;
    journal->handed_us = core->now.steady_us;
    core->io.store(core->io.context, journal->batch.items, journal->batch.count);
    return true;
}

/* The faster the store, the less a rest can save. */
static void await_next_submission(struct coordinator *core, struct loop_of_submissions *loop)
{
    int64_t took_us = core->now.steady_us - core->journal.handed_us;
    loop->until_us = core->now.steady_us + MIN(2 * took_us, LONGEST_REST_US);
    if (loop->runs)
        timer_set(&core->timers, &loop->rest, loop->until_us, NULL);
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
    if (core->counters.revision == journal->loop.revision)
        await_next_submission(core, &journal->loop);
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
