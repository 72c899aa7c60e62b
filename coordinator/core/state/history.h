/*
 * What the core knows of the history on disk. The newest ended jobs and groups stay in memory, and
 * the others are filed there. A search recalls some into their catalogs for the length of one call.
 */
#pragma once

#include "coordinator/core/state/catalog.h"

/* A node has output of a job that is not in memory. */
struct kept_output {
    struct id node;
    struct id job;
};

struct history {
    uint32_t filed[ENDINGS];
    int64_t loaded_age_ms;
    int64_t filing_us; /* when entries are next filed without need */
    int64_t expiry_us; /* when the oldest are next looked at */
    bool groups_expire_next;

    struct history_search *search; /* that the shell has, or NULL */
    uint32_t asker;                /* the connection that it is for, if it is for a call */
    bool for_call;
    bool searched_last;                /* so a batch may go first */
    const struct history_found *found; /* while its rows are recalled */

    struct chain askers;           /* peers whose calls wait for a search */
    VECTOR(struct by_id) unwanted; /* members of forgotten arrays, which may have been filed */
    VECTOR(struct kept_output) unchecked;
    uint32_t checking; /* so many of those, from the first, are being searched for */
};

/* For how long coordinators have run on this store. No setting of a clock can move it. */
int64_t history_age_ms(const struct coordinator *core);

/* How many of a catalog's entries are filed. */
uint32_t history_count(const struct coordinator *core, const struct catalog *catalog);

/* ENDING_NONE for the state of a group or job that is live. */
enum ending history_ending(enum record_kind kind, int state);
enum ending entry_ending(const struct entry *entry);
const char *entry_user(const struct entry *entry);
int entry_state(const struct entry *entry);
