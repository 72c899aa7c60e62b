#define SCHEMA_TABLES
#include "coordinator/core/core.h"

#define JOURNAL_DELAY_US SECOND_US
#define POSTPONEMENT_US (100 * MILLISECOND_US)

static int64_t record_key(enum record_kind kind, int64_t serial)
{
    return (int64_t)kind << RECORD_SERIAL_BITS | serial;
}

static void delay_passed(struct coordinator *core, struct timer *timer)
{
    (void)timer;
    core->journal.urgent = true;
}

static void start_delay(struct coordinator *core)
{
    if (!timer_is_set(&core->journal.delay))
        timer_set(&core->timers, &core->journal.delay, core->now.steady_us + JOURNAL_DELAY_US,
                  delay_passed);
}

static void add_changed(struct journal *journal, struct stored *stored)
{
    if (stored->postponed)
        chain_remove(&journal->postponed, &stored->changed);
    stored->postponed = false;
    chain_append(&journal->changed, &stored->changed);
}

void journal_change(struct coordinator *core, struct stored *stored)
{
    add_changed(&core->journal, stored);
    core->journal.urgent = true;
}

void journal_note(struct coordinator *core, struct stored *stored)
{
    add_changed(&core->journal, stored);
    start_delay(core);
}

void journal_hurry(struct coordinator *core)
{
    EACH_IN_CHAIN (stored, core->journal.postponed, struct stored, changed)
        add_changed(&core->journal, stored);
    core->journal.urgent |= core->journal.changed.count > 0;
}

static void postponement_passed(struct coordinator *core, struct timer *timer)
{
    (void)timer;
    journal_hurry(core);
}

void journal_postpone(struct coordinator *core, struct stored *stored)
{
    struct journal *journal = &core->journal;
    if (stored->postponed || chain_holds(&journal->changed, &stored->changed))
        return;
    stored->postponed = true;
    chain_append(&journal->postponed, &stored->changed);
    if (!timer_is_set(&journal->postponement))
        timer_set(&core->timers, &journal->postponement, core->now.steady_us + POSTPONEMENT_US,
                  postponement_passed);
}

void journal_delete(struct coordinator *core, struct stored *stored)
{
    chain_remove(stored->postponed ? &core->journal.postponed : &core->journal.changed,
                 &stored->changed);
    VECTOR_PUSH(core->journal.deleted, record_key(stored->kind, stored->serial));
    core->journal.urgent = true;
}

int64_t journal_next_revision(const struct coordinator *core)
{
    return core->counters.revision + 1;
}

bool journal_is_failing(const struct coordinator *core)
{
    return core->journal.failure.code != ERROR_NONE;
}

static struct bytes encode(struct coordinator *core, const struct schema *schema,
                           const void *record)
{
    struct bytes bytes = core_encode(core, schema, record);
    bytes.data = (uint8_t *)arena_copy(&core->scratch, bytes.data, bytes.size);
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
        struct group_record record = group_to_record(AS_GROUP(entry), &core->scratch);
        return encode(core, &group_record_schema, &record);
    }
    struct job *job = AS_JOB(entry);
    struct job_record record = {entry_to_record(entry), *job->spec, job->progress, *job->history,
                                job->round ? job->round->record : NULL};
    return encode(core, &job_record_schema, &record);
}

/* Its environment has then been dropped. */
static bool is_ended_job(struct stored *stored)
{
    return stored->kind == RECORD_JOB && !entry_is_live(CONTAINER_OF(stored, struct entry, stored));
}

static bool store_changes(struct coordinator *core, struct error *error)
{
    struct journal *journal = &core->journal;
    struct record_change *changes = ARENA_NEW(&core->scratch, struct record_change,
                                              1 + journal->changed.count + journal->deleted.count);
    struct counters counters = core->counters;
    counters.revision++;
    size_t count = 0;
    changes[count++] = (struct record_change){record_key(RECORD_COUNTERS, 0),
                                              .bytes = encode(core, &counters_schema, &counters)};
    EACH (key, journal->deleted)
        changes[count++] = (struct record_change){
            .key = *key, .drops_secret = *key >> RECORD_SERIAL_BITS == RECORD_JOB};
    EACH_IN_CHAIN (stored, journal->changed, struct stored, changed)
        changes[count++] =
            (struct record_change){record_key(stored->kind, stored->serial),
                                   encode_stored(core, stored), is_ended_job(stored)};
    return core->io.store(core->io.context, changes, count, error);
}

bool journal_commit(struct coordinator *core)
{
    struct journal *journal = &core->journal;
    bool was_failing = journal_is_failing(core);
    if (was_failing && timer_is_set(&journal->delay))
        return false;
    if (!journal->urgent)
        return true;

    timer_cancel(&core->timers, &journal->delay);
    struct error error = {ERROR_FAILED, "unknown cause"};
    if (!store_changes(core, &error)) {
        if (!was_failing)
            log_error("nothing can change until the store can be written: %s", error.message);
        error_set(&journal->failure, ERROR_UNAVAILABLE,
                  "the coordinator cannot write its store, and keeps trying: %s", error.message);
        start_delay(core);
        return false;
    }
    if (was_failing)
        log_info("the store can be written again");
    core->counters.revision++;
    journal->failure.code = ERROR_NONE;
    journal->urgent = false;
    journal->deleted.count = 0;
    while (journal->changed.first)
        chain_remove(&journal->changed, journal->changed.first);
    return true;
}
