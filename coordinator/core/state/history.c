/* The terms under which groups and jobs are listed and filed. */
#include "coordinator/core/state/history.h"
#include "coordinator/core/state/state.h"

int64_t history_age_ms(const struct coordinator *core)
{
    return core->history.loaded_age_ms +
           (core->now.steady_us - core->started.steady_us) / MILLISECOND_US;
}

uint32_t history_count(const struct coordinator *core, const struct catalog *catalog)
{
    const uint32_t *filed = core->history.filed;
    if (catalog == &core->jobs.catalog)
        return filed[ENDING_SUCCEEDED] + filed[ENDING_FAILED] + filed[ENDING_CANCELLED];
    return catalog == &core->groups.catalog ? filed[ENDING_REMOVED] : 0;
}

enum ending history_ending(enum record_kind kind, int state)
{
    static const enum ending OF_JOBS[] = {[JOB_SUCCEEDED] = ENDING_SUCCEEDED,
                                          [JOB_FAILED] = ENDING_FAILED,
                                          [JOB_CANCELLED] = ENDING_CANCELLED};
    if (kind == RECORD_JOB)
        return OF_JOBS[state];
    return kind == RECORD_GROUP && state == GROUP_REMOVED ? ENDING_REMOVED : ENDING_NONE;
}

int entry_state(const struct entry *entry)
{
    if (entry->stored.kind == RECORD_NODE)
        return (int)AS_NODE(entry)->state;
    return entry->stored.kind == RECORD_GROUP ? (int)AS_GROUP(entry)->state
                                              : (int)AS_JOB(entry)->progress.state;
}

enum ending entry_ending(const struct entry *entry)
{
    return history_ending(entry->stored.kind, entry_state(entry));
}

const char *entry_user(const struct entry *entry)
{
    if (entry->stored.kind == RECORD_NODE)
        return "";
    return entry->stored.kind == RECORD_GROUP ? AS_GROUP(entry)->spec->user
                                              : AS_JOB(entry)->spec->user;
}
