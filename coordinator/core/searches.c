/*
 * A search of the history goes to the shell only while no batch is out, and entries leave memory
 * only as a batch is made. So each entry is either in memory when the answer comes, or in what was
 * searched. The rows are loaded like any record, used, and dropped again.
 */
#include "coordinator/core/searches.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/core/jobs/retention.h"
#include "coordinator/core/persist/journal.h"
#include "coordinator/core/receive.h"
#include "coordinator/core/turn.h"

/* Peers take turns, and the core's own searches come after theirs. */
static bool begin_search(struct coordinator *core)
{
    struct history *history = &core->history;
    struct peer *asker = CHAIN_ITEM(history->askers.first, struct peer, asking);
    history->for_call = asker;
    if (asker) {
        chain_remove(&history->askers, &asker->asking);
        history->asker = asker->connection;
        history->search = asker->search;
        asker->search = NULL;
    } else {
        struct history_search search = retention_search(core);
        if (!search.kind)
            return false;
        history->search = schema_must_clone(&history_search_schema, &search);
    }
    history->searched_last = true;
    core->io.search(core->io.context, history->search);
    return true;
}

void store_use(struct coordinator *core)
{
    struct history *history = &core->history;
    if (core->journal.writing || history->search || timer_is_set(&core->journal.loop.rest))
        return;
    bool may_search = !journal_is_failing(core) && core->counters.revision > core->loaded_revision;
    if (may_search && !history->searched_last && begin_search(core))
        return;
    history->searched_last = false;
    if (!journal_write(core) && may_search)
        begin_search(core);
}

/* The first that cannot be used becomes the search's failure. */
static void recall(struct coordinator *core, struct history_found *found)
{
    EACH (row, found->rows) {
        struct error cause = {ERROR_FAILED, "its checksum is wrong"};
        if (row->bytes.size && coordinator_load(core, row->key, row->bytes, &cause))
            continue;
        log_error("the history's record of %s is damaged: %s", id_text(row->id).text,
                  cause.message);
        if (!found->failure.code)
            error_set(&found->failure, ERROR_FAILED,
                      "the record of %s in the head's store is damaged: narrow the search, or "
                      "restore a backup",
                      id_text(row->id).text);
    }
}

static void drop_recalled(struct coordinator *core, struct catalog *catalog)
{
    EACH_IN_CHAIN (entry, catalog->recalled, struct entry, in_catalog)
        catalog_drop(core, catalog, entry);
}

void coordinator_found(struct coordinator *core, struct instant now,
                       const struct history_found *answer)
{
    turn_advance(core, now);
    struct history *history = &core->history;
    struct history_search *search = history->search;
    struct peer *asker = history->for_call ? peer_find(core, history->asker) : NULL;
    assert(search);
    turn_schedule(core);

    struct history_found found = *answer;
    history->found = &found;
    if (search->kind != SEARCH_IDS || !search->ids.without_bytes)
        recall(core, &found);
    if (asker)
        receive_held_call(core, asker);
    else if (!history->for_call)
        retention_take(core, search, &found);
    turn_hand_on(core);
    drop_recalled(core, &core->jobs.catalog);
    drop_recalled(core, &core->groups.catalog);
    history->found = NULL;
    history->search = NULL;
    free(search);
    if (asker)
        receive_held_calls(core, asker);
}
