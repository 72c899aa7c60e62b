/* The store's tables of ended jobs and groups, and of charges. A start reads nothing of them. */
#pragma once

#include "coordinator/core/state/io.h"

#include <sqlite3.h>

/* The script that makes them. */
extern const char HISTORY_TABLES[];

/* Of a record, here and among the live ones. */
uint64_t record_checksum(int64_t key, struct bytes bytes);

/* These leave their errors with the database. */
struct history_table *history_open(sqlite3 *database);
bool history_put(struct history_table *table, const struct record_change *change);
bool history_charge(struct history_table *table, const struct record_change *change);
bool history_delete(struct history_table *table, int64_t key);

/* What `found` points to is valid until the next search. */
bool history_find(struct history_table *table, const struct history_search *search,
                  struct history_found *found);

/* Accepts NULL. */
void history_close(struct history_table *table);
