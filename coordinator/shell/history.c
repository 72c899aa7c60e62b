/*
 * Every search is bounded, since batches wait behind it. One for a user or an ending has no index,
 * which each filing would have to pay for, and reads a span of keys at a time.
 */
#include "coordinator/shell/history.h"

#include "common/memory.h"
#include "common/random.h"
#include "coordinator/core/state/charges.h"

#include <endian.h>
#include <string.h>

enum {
    MOST_FOUND_BYTES = 1 << 20, /* a page or an expiry ends with the row that passes this */
    KEYS_SCANNED_AT_ONCE = 100000,
};

/*
 * Ids are random, so in a plain index each filed row would rewrite a page of its own. This one is
 * in 16 parts, which take turns as the serials rise: a filing writes to one or two, and a search by
 * id looks in all.
 */
#define PART "(key >> 15 & 15)"
#define IN_ANY_PART \
    "INDEXED BY history_by_id WHERE " PART " IN (0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15) "

const char HISTORY_TABLES[] =
    "CREATE TABLE history (key INTEGER PRIMARY KEY, id BLOB, name TEXT, user TEXT, ending INTEGER,"
    "                      ended INTEGER, checksum INTEGER, bytes BLOB);"
    "CREATE INDEX history_by_id ON history (" PART ", id);"
    "CREATE INDEX history_by_name ON history (name) WHERE name != '';"
    "CREATE INDEX history_by_end ON history (key >> 56, ended);"
    "CREATE TABLE charges (key INTEGER PRIMARY KEY, checksum INTEGER, bytes BLOB);";

enum statement {
    PUT,
    DELETE,
    WITH_ID,
    BETWEEN_IDS,
    NEWEST_OF_NAME,
    NEXT_KEY,
    SCAN,
    OF_NAME,
    OLDEST,
    PUT_CHARGE,
    CHARGES,
    STATEMENT_COUNT,
};

#define ROWS "SELECT key, id, ending, checksum, bytes FROM history "
#define IN_PAGE \
    "key > ?1 AND key <= ?2 AND (?3 = '' OR user = ?3) AND (?4 = 0 OR ending = ?4) ORDER BY key"

static const char *const STATEMENTS[STATEMENT_COUNT] = {
    [PUT] = "REPLACE INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
    [DELETE] = "DELETE FROM history WHERE key = ?",
    [WITH_ID] = ROWS IN_ANY_PART "AND id = ?",
    [BETWEEN_IDS] = ROWS IN_ANY_PART "AND id BETWEEN ? AND ? AND key >> 56 = ?",
    [NEWEST_OF_NAME] = ROWS "INDEXED BY history_by_name WHERE name = ? AND name != '' AND "
                            "key BETWEEN ? AND ? ORDER BY key DESC",
    [NEXT_KEY] = "SELECT key FROM history WHERE key > ? AND key <= ? ORDER BY key LIMIT 1",
    [SCAN] = ROWS "WHERE " IN_PAGE,
    [OF_NAME] = ROWS "INDEXED BY history_by_name WHERE name = ?5 AND name != '' AND " IN_PAGE,
    [OLDEST] =
        ROWS "INDEXED BY history_by_end WHERE key >> 56 = ? AND ended <= ? ORDER BY ended, key",
    [PUT_CHARGE] = "REPLACE INTO charges VALUES (?, ?, ?)",
    [CHARGES] = "SELECT key, checksum, bytes FROM charges WHERE key > ? ORDER BY key",
};
_Static_assert(RECORD_SERIAL_BITS == 56, "as the queries have it");

struct history_table {
    sqlite3_stmt *statements[STATEMENT_COUNT];
    struct arena bytes;
    VECTOR(struct history_row) rows;
};

/* Each step can be undone, so a change within one word always shows. */
uint64_t record_checksum(int64_t key, struct bytes bytes)
{
    uint64_t sum = random_next(&(uint64_t){(uint64_t)key}) ^ bytes.size;
    for (size_t at = 0; at < bytes.size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes.data + at,
               bytes.size - at < sizeof(word) ? bytes.size - at : sizeof(word));
        sum = random_next(&sum) ^ le64toh(word);
    }
    return random_next(&sum);
}

struct history_table *history_open(sqlite3 *database)
{
    struct history_table *table = NEW(struct history_table);
    for (int i = 0; i < STATEMENT_COUNT; i++) {
        if (sqlite3_prepare_v2(database, STATEMENTS[i], -1, &table->statements[i], NULL)) {
            history_close(table);
            return NULL;
        }
    }
    return table;
}

void history_close(struct history_table *table)
{
    if (!table)
        return;
    for (int i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(table->statements[i]);
    arena_clear(&table->bytes);
    VECTOR_FREE(table->rows);
    free(table);
}

static void bind_id(sqlite3_stmt *statement, int place, const struct id *id)
{
    sqlite3_bind_blob(statement, place, id->bytes, ID_BYTES, SQLITE_STATIC);
}

static void bind_text(sqlite3_stmt *statement, int place, const char *text)
{
    sqlite3_bind_text(statement, place, text, -1, SQLITE_STATIC);
}

bool history_put(struct history_table *table, const struct record_change *change)
{
    sqlite3_stmt *put = table->statements[PUT];
    sqlite3_bind_int64(put, 1, change->key);
    bind_id(put, 2, &change->filed->id);
    bind_text(put, 3, change->filed->name);
    bind_text(put, 4, change->filed->user);
    sqlite3_bind_int(put, 5, (int)change->filed->ending);
    sqlite3_bind_int64(put, 6, change->filed->ended_age_ms);
    sqlite3_bind_int64(put, 7, (int64_t)record_checksum(change->key, change->bytes));
    return !sqlite3_bind_blob64(put, 8, change->bytes.data, change->bytes.size, SQLITE_STATIC) &&
           (sqlite3_step(put), sqlite3_reset(put) == SQLITE_OK);
}

bool history_charge(struct history_table *table, const struct record_change *change)
{
    sqlite3_stmt *put = table->statements[PUT_CHARGE];
    sqlite3_bind_int64(put, 1, change->key);
    sqlite3_bind_int64(put, 2, (int64_t)record_checksum(change->key, change->bytes));
    return !sqlite3_bind_blob64(put, 3, change->bytes.data, change->bytes.size, SQLITE_STATIC) &&
           (sqlite3_step(put), sqlite3_reset(put) == SQLITE_OK);
}

bool history_delete(struct history_table *table, int64_t key)
{
    sqlite3_bind_int64(table->statements[DELETE], 1, key);
    sqlite3_step(table->statements[DELETE]);
    return sqlite3_reset(table->statements[DELETE]) == SQLITE_OK;
}

static void add_row(struct history_table *table, sqlite3_stmt *query, bool with_bytes)
{
    int ending = sqlite3_column_int(query, 2);
    struct history_row row = {.key = sqlite3_column_int64(query, 0),
                              .ending = ending > 0 && ending < ENDINGS ? ending : ENDING_NONE};
    if (sqlite3_column_bytes(query, 1) == ID_BYTES)
        memcpy(row.id.bytes, sqlite3_column_blob(query, 1), ID_BYTES);
    if (with_bytes) {
        struct bytes bytes = {.data = sqlite3_column_blob(query, 4)};
        bytes.size = (size_t)sqlite3_column_bytes(query, 4);
        if (bytes.size &&
            (uint64_t)sqlite3_column_int64(query, 3) == record_checksum(row.key, bytes))
            row.bytes = (struct bytes){(uint8_t *)arena_copy(&table->bytes, bytes.data, bytes.size),
                                       bytes.size};
    }
    VECTOR_PUSH(table->rows, row);
}

/* Adds up to `most` rows. A few, such as those that a name or id means, are read whatever their
 * size. */
static bool read_rows(struct history_table *table, sqlite3_stmt *query, uint32_t most,
                      bool with_bytes)
{
    for (uint32_t i = 0; i < most && (i < 2 || table->bytes.size < MOST_FOUND_BYTES) &&
                         sqlite3_step(query) == SQLITE_ROW;
         i++)
        add_row(table, query, with_bytes);
    return sqlite3_reset(query) == SQLITE_OK;
}

/* A group and a job may have one id, since clients choose them. */
static bool find_ids(struct history_table *table, const struct id_search *search)
{
    sqlite3_stmt *query = table->statements[WITH_ID];
    EACH (wanted, search->ids) {
        bind_id(query, 1, &wanted->id);
        if (!read_rows(table, query, search->without_bytes ? 1 : 2, !search->without_bytes))
            return false;
    }
    return true;
}

static int64_t last_key_of(int64_t kind)
{
    return ((kind + 1) << RECORD_SERIAL_BITS) - 1;
}

/* A name comes before a prefix. */
static bool find_reference(struct history_table *table, const struct reference_search *search)
{
    sqlite3_stmt *query = table->statements[NEWEST_OF_NAME];
    bind_text(query, 1, search->name);
    sqlite3_bind_int64(query, 2, search->kind << RECORD_SERIAL_BITS);
    sqlite3_bind_int64(query, 3, last_key_of(search->kind));
    if (!read_rows(table, query, 1, true))
        return false;
    query = table->statements[BETWEEN_IDS];
    bind_id(query, 1, &search->first_id);
    bind_id(query, 2, &search->last_id);
    sqlite3_bind_int64(query, 3, search->kind);
    return table->rows.count || read_rows(table, query, 2, true);
}

static bool find_page(struct history_table *table, const struct page_search *search,
                      int64_t *reached_key)
{
    int64_t last_key = last_key_of(search->after_key >> RECORD_SERIAL_BITS);
    sqlite3_stmt *query = table->statements[*search->name ? OF_NAME : SCAN];
    if (*search->name) {
        bind_text(query, 5, search->name);
    } else {
        sqlite3_stmt *next = table->statements[NEXT_KEY];
        sqlite3_bind_int64(next, 1, search->after_key);
        sqlite3_bind_int64(next, 2, last_key);
        if (sqlite3_step(next) == SQLITE_ROW &&
            sqlite3_column_int64(next, 0) < last_key - KEYS_SCANNED_AT_ONCE)
            last_key = *reached_key = sqlite3_column_int64(next, 0) + KEYS_SCANNED_AT_ONCE;
        if (sqlite3_reset(next) != SQLITE_OK)
            return false;
    }
    sqlite3_bind_int64(query, 1, search->after_key);
    sqlite3_bind_int64(query, 2, last_key);
    bind_text(query, 3, search->user);
    sqlite3_bind_int64(query, 4, search->ending);
    bool read = read_rows(table, query, SEARCH_ROWS, true);
    if (table->rows.count == SEARCH_ROWS || table->bytes.size >= MOST_FOUND_BYTES)
        *reached_key = table->rows.items[table->rows.count - 1].key;
    return read;
}

static bool find_oldest(struct history_table *table, const struct oldest_search *search)
{
    sqlite3_stmt *query = table->statements[OLDEST];
    sqlite3_bind_int64(query, 1, search->kind);
    sqlite3_bind_int64(query, 2, search->ended_age_ms);
    return read_rows(table, query, search->most, true);
}

static bool find_usage(struct history_table *table, const struct usage_search *search,
                       struct history_found *found)
{
    sqlite3_stmt *query = table->statements[CHARGES];
    sqlite3_bind_int64(query, 1, search->after.key);
    struct usage_sums sums = {
        .by = search->by, .from_ms = search->after.from, .arena = &table->bytes};
    for (uint32_t read = 1;
         !found->reached_key && !found->failure.code && sqlite3_step(query) == SQLITE_ROW; read++) {
        int64_t key = sqlite3_column_int64(query, 0);
        struct bytes bytes = {.data = sqlite3_column_blob(query, 2)};
        bytes.size = (size_t)sqlite3_column_bytes(query, 2);
        if ((uint64_t)sqlite3_column_int64(query, 1) != record_checksum(key, bytes) ||
            !usage_sums_add(&sums, bytes))
            error_set(&found->failure, ERROR_FAILED,
                      "the record of usage in the head's store is damaged: ask for a shorter time, "
                      "or restore a backup");
        if (read == CHARGES_READ_AT_ONCE || sums.count == USAGE_ROWS_AT_ONCE)
            found->reached_key = key;
    }
    found->usage = usage_sums_end(&sums);
    return sqlite3_reset(query) == SQLITE_OK;
}

bool history_find(struct history_table *table, const struct history_search *search,
                  struct history_found *found)
{
    arena_clear(&table->bytes);
    table->rows.count = 0;
    *found = (struct history_found){0};
    if (search->kind == SEARCH_USAGE)
        return find_usage(table, &search->usage, found);
    bool read = search->kind == SEARCH_IDS         ? find_ids(table, &search->ids)
                : search->kind == SEARCH_REFERENCE ? find_reference(table, &search->reference)
                : search->kind == SEARCH_PAGE ? find_page(table, &search->page, &found->reached_key)
                                              : find_oldest(table, &search->oldest);
    found->rows = (struct history_row_list){table->rows.items, read ? table->rows.count : 0};
    return read;
}
