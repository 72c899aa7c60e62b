/*
 * Ended jobs and groups are kept for --keep, and up to a number. That time is measured in the
 * store's age, so neither a wrong clock nor a head that was off for a month deletes anything.
 */
#include "coordinator/core/jobs/retention.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/jobs/jobs.h"

#define EXPIRY_PERIOD_US SECOND_US

enum {
    STORINGS_OF_AGE = 100, /* in the time of --keep, if nothing else is stored; at most one a: */
    AGE_STEP_MS = 60000,
    FORGOTTEN_AT_ONCE = 250,
};

static int64_t expired_age_ms(const struct coordinator *core)
{
    return history_age_ms(core) - core->options.keep_ms;
}

static void forget(struct coordinator *core, struct entry *entry)
{
    if (entry->stored.kind == RECORD_JOB)
        job_forget(core, AS_JOB(entry), NULL);
    else
        catalog_forget(core, &core->groups.catalog, entry);
}

static void forget_expired(struct coordinator *core, struct catalog *catalog)
{
    /* Those in the history are older and go first, or a name could fall back to one of them. */
    if (history_count(core, catalog))
        return;
    EACH_IN_CHAIN (entry, catalog->ended, struct entry, in_catalog) {
        if (entry->ended_age_ms > expired_age_ms(core))
            return;
        forget(core, entry);
    }
}

static void set_forgetting(struct coordinator *core, struct forgotten_array_list arrays)
{
    struct cluster_record *previous = core->cluster;
    struct cluster_record next = *previous;
    next.forgetting = arrays;
    core->cluster = schema_must_clone(&cluster_record_schema, &next);
    free(previous);
    journal_change(core, &core->cluster_stored);
}

void retention_enforce(struct coordinator *core)
{
    if (core->cluster->forgetting.count && !core->history.unwanted.count && !core->history.search)
        set_forgetting(core, (struct forgotten_array_list){0});
    forget_expired(core, &core->jobs.catalog);
    forget_expired(core, &core->groups.catalog);
    for (struct entry *lease; (lease = catalog_surplus(core, &core->jobs.bare_leases));)
        forget(core, lease);
    core->journal.urgent |= history_age_ms(core) - core->counters.age_ms >
                            MAX(core->options.keep_ms / STORINGS_OF_AGE, AGE_STEP_MS);
}

/* Those in memory go at once, and the others are left to searches. */
static void forget_members(struct coordinator *core, const struct forgotten_array *array)
{
    EACH_RANGE (range, array->ranges) {
        for (uint32_t index = range[0]; index <= range[1]; index++) {
            struct id id = member_id(array->id, index);
            struct job *member = job_find(core, id);
            if (member && spec_is_member(member->spec))
                job_forget(core, member, NULL);
            else if (!member && history_count(core, &core->jobs.catalog))
                VECTOR_PUSH(core->history.unwanted, (struct by_id){id});
        }
    }
}

void retention_forget_members(struct coordinator *core, const struct job *job)
{
    if (!job_array(job) || entry_is_live(&job->entry))
        return;
    struct forgotten_array array = {job->entry.id, job->spec->array->ranges};
    forget_members(core, &array);
    if (!core->history.unwanted.count)
        return;
    struct forgotten_array_list all = {ARENA_NEW(&core->work->scratch, struct forgotten_array,
                                                 core->cluster->forgetting.count + 1),
                                       0};
    EACH (earlier, core->cluster->forgetting)
        all.items[all.count++] = *earlier;
    all.items[all.count++] = array;
    set_forgetting(core, all);
}

void retention_begin(struct coordinator *core)
{
    EACH (array, core->cluster->forgetting)
        forget_members(core, array);
}

static struct history_search search_for_unwanted(struct coordinator *core)
{
    struct history *history = &core->history;
    uint32_t count = MIN(history->unwanted.count, (uint32_t)FORGOTTEN_AT_ONCE);
    history->unwanted.count -= count;
    struct by_id_list ids = {history->unwanted.items + history->unwanted.count, count};
    return (struct history_search){SEARCH_IDS, .ids.ids = ids};
}

void retention_check_output(struct coordinator *core, const struct node *node, struct id job)
{
    /* A store that was once behind never knew some jobs, and leaves their output alone. */
    if (!job_find(core, job) && !core->cluster->disowned_epoch)
        VECTOR_PUSH(core->history.unchecked, (struct kept_output){node->entry.id, job});
}

static struct history_search search_for_outputs(struct coordinator *core)
{
    struct history *history = &core->history;
    history->checking = MIN(history->unchecked.count, (uint32_t)SEARCH_ROWS);
    struct by_id_list ids = {ARENA_NEW(&core->work->scratch, struct by_id, history->checking), 0};
    for (; ids.count < history->checking; ids.count++)
        ids.items[ids.count].id = history->unchecked.items[ids.count].job;
    return (struct history_search){SEARCH_IDS, .ids = {ids, .without_bytes = true}};
}

static struct history_search search_for_expired(struct coordinator *core,
                                                const struct catalog *catalog)
{
    uint32_t count = history_count(core, catalog);
    if (!count)
        return (struct history_search){.kind = SEARCH_NONE};
    struct oldest_search search = {catalog->kind, expired_age_ms(core), SEARCH_ROWS};
    count += catalog->ended.count;
    if (count > core->options.kept)
        search = (struct oldest_search){catalog->kind, INT64_MAX,
                                        MIN(count - core->options.kept, search.most)};
    return (struct history_search){SEARCH_OLDEST, .oldest = search};
}

struct history_search retention_search(struct coordinator *core)
{
    struct history *history = &core->history;
    if (history->unchecked.count)
        return search_for_outputs(core);
    if (history->unwanted.count)
        return search_for_unwanted(core);
    VECTOR_FREE(history->unwanted);
    if (core->now.steady_us < history->expiry_us)
        return (struct history_search){.kind = SEARCH_NONE};
    bool groups = history->groups_expire_next;
    history->groups_expire_next = !groups;
    if (groups)
        history->expiry_us = core->now.steady_us + EXPIRY_PERIOD_US;
    return search_for_expired(core, groups ? &core->groups.catalog : &core->jobs.catalog);
}

/* The rows come in the order of the ids. */
static void purge_unknown(struct coordinator *core, const struct history_found *found)
{
    struct history *history = &core->history;
    uint32_t row = 0;
    for (uint32_t i = 0; i < history->checking && !found->failure.code; i++) {
        const struct kept_output *output = &history->unchecked.items[i];
        struct node *node = node_find(core, output->node);
        if (row < found->rows.count && id_equal(found->rows.items[row].id, output->job))
            row++;
        else if (node && entry_is_live(&node->entry) && !job_find(core, output->job))
            session_command(core, node, &(struct command){COMMAND_PURGE, .purge = {output->job}});
    }
    /* The last take their places. */
    uint32_t left = history->unchecked.count - history->checking;
    uint32_t moved = MIN(left, history->checking);
    memcpy(history->unchecked.items, history->unchecked.items + history->unchecked.count - moved,
           moved * sizeof(struct kept_output));
    history->unchecked.count = left;
    if (!left)
        VECTOR_FREE(history->unchecked);
}

/* Its output goes when its nodes next join. */
static void forget_damaged(struct coordinator *core, const struct history_row *row)
{
    VECTOR_PUSH(core->journal.deleted, row->key);
    core->journal.urgent = true;
    core->history.filed[row->ending] -= core->history.filed[row->ending] > 0;
    core->counters.forgotten_revision =
        MAX(core->counters.forgotten_revision, core->counters.filed_revision);
}

void retention_take(struct coordinator *core, const struct history_search *search,
                    const struct history_found *found)
{
    if (search->kind == SEARCH_IDS && search->ids.without_bytes) {
        purge_unknown(core, found);
        return;
    }
    if (search->kind == SEARCH_IDS) {
        EACH_IN_CHAIN (member, core->jobs.catalog.recalled, struct job, entry.in_catalog)
            if (spec_is_member(member->spec))
                job_forget(core, member, NULL);
        return;
    }
    struct catalog *catalog =
        search->oldest.kind == RECORD_JOB ? &core->jobs.catalog : &core->groups.catalog;
    EACH (row, found->rows) {
        struct entry *entry = catalog_find(catalog, row->id);
        if (entry && entry->stored.recalled)
            forget(core, entry);
        else
            forget_damaged(core, row);
    }
    if (found->rows.count)
        core->history.expiry_us = core->now.steady_us;
}
