/*
 * SQLite checks the structure of its file but not the contents. So each record has a checksum, and
 * their sum is kept in the same transaction, which shows a record that is missing or out of date.
 */
#include "coordinator/shell/store.h"

#include "common/memory.h"
#include "coordinator/shell/backups.h"
#include "coordinator/shell/history.h"
#include "coordinator/shell/store_files.h"
#include "coordinator/shell/store_room.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    APPLICATION_ID = 0x47414e47, /* "GANG" */
    FORMAT_VERSION = 2,
    COUNTINGS_IN_A_RESERVE = 16, /* how often the pages are counted as that much is written */
    LEAST_BYTES_TO_GIVE_BACK = 1 << 20,
    LOG_PAGES_TO_CHECKPOINT = 1000,
    /* Filings rewrite the same pages of an index, which a later checkpoint copies only once. */
    LOG_PAGES_WHILE_FILING = 4000,
    RECORD_OVERHEAD_BYTES = 32,
    PAGES_CHECKED_WHOLE = 1024,
    RECORD_COLUMNS = 4,
    HISTORY_COLUMNS = 11,
    BYTES_REWRITTEN_EACH_TIDYING = 16 << 20, /* on average at most, since changes wait for it */
};

enum statement {
    STATEMENT_BEGIN,
    STATEMENT_COMMIT,
    STATEMENT_CHECKSUM,
    STATEMENT_PUT,
    STATEMENT_DELETE,
    STATEMENT_TOTAL,
    STATEMENT_COUNT,
};

static const char *const STATEMENTS[STATEMENT_COUNT] = {
    [STATEMENT_BEGIN] = "BEGIN",
    [STATEMENT_COMMIT] = "COMMIT",
    [STATEMENT_CHECKSUM] = "SELECT checksum, length(bytes) FROM records WHERE key = ?",
    [STATEMENT_PUT] = "REPLACE INTO records (key, checksum, bytes) VALUES (?, ?, ?)",
    [STATEMENT_DELETE] = "DELETE FROM records WHERE key = ?",
    [STATEMENT_TOTAL] = "UPDATE total SET checksum = ?",
};

/* Exclusive before anything else: the log then needs no shared memory, and so works on NFS. */
#define SETTINGS                                                       \
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL;"      \
    "PRAGMA journal_size_limit = 25165824; PRAGMA cache_spill = 2000;" \
    "PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"

struct sums {
    uint64_t checksum;
    int64_t bytes;
};

struct store {
    struct path path;
    sqlite3 *database;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    struct sums total; /* over its records, but not the history */
    int64_t format;    /* as it was found */
    struct history_table *history;
    struct backups *backups;
    struct store_room *room;
    int64_t page_bytes;
    int log_pages;
    bool has_filed;          /* since the last checkpoint */
    int64_t uncounted_bytes; /* written since the reserve was last filled up */
    int64_t rewrite_allowance_bytes;
    bool holds_old_secrets;
};

static bool damaged(const struct store *store, const char *how, struct error *error)
{
    return fail(error, ERROR_FAILED,
                "the store %s is damaged (%s) and was left untouched: restore a backup, or start "
                "with --fresh, which moves it aside",
                store->path.text, how);
}

/* SQLite's words for an I/O error say little without the system's. */
static bool cannot(const char *verb, const char *path, sqlite3 *database, struct error *error)
{
    int code = sqlite3_errcode(database);
    int cause =
        code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(database) : 0;
    return fail(error, ERROR_FAILED, "cannot %s the store %s (%s%s%s): %s", verb, path,
                sqlite3_errmsg(database), cause ? ": " : "", cause ? strerror(cause) : "",
                code == SQLITE_FULL      ? "make room on its disk"
                : code == SQLITE_CORRUPT ? "it is damaged, so restore a backup"
                                         : "check the file and its disk");
}

static bool unreadable(const struct store *store, struct error *error)
{
    switch (sqlite3_errcode(store->database)) {
    case SQLITE_BUSY:
        return fail(error, ERROR_REFUSED,
                    "the store %s is in use: stop the program that has it open", store->path.text);
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return damaged(store, sqlite3_errmsg(store->database), error);
    case SQLITE_ERROR:
        return fail(error, ERROR_FAILED,
                    "SQLite %s refused a query of Gangway's (%s). That is no sign of damage: keep "
                    "the store %s, and report this",
                    sqlite3_libversion(), sqlite3_errmsg(store->database), store->path.text);
    default:
        return cannot("read", store->path.text, store->database, error);
    }
}

/* It gets its name only when it is whole, so an empty or partial store.db is always damage. */
static bool create(const char *folder, struct error *error)
{
    struct path draft = path_in(folder, STORE_NAME ".new");
    int file = open(draft.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0)
        return fail(error, ERROR_FAILED, "cannot make %s: %m", draft.text);
    close(file);

    char *script = sqlite3_mprintf(
        SETTINGS "PRAGMA journal_mode = MEMORY; PRAGMA auto_vacuum = INCREMENTAL; BEGIN;"
                 "PRAGMA application_id = %d; PRAGMA user_version = %d;"
                 "CREATE TABLE records (key INTEGER PRIMARY KEY, checksum INTEGER, bytes BLOB);"
                 "CREATE TABLE total (checksum INTEGER); INSERT INTO total VALUES (0);"
                 "%s COMMIT; PRAGMA journal_mode = WAL;",
        APPLICATION_ID, FORMAT_VERSION, HISTORY_TABLES);
    if (!script)
        out_of_memory();
    sqlite3 *database;
    bool made = (sqlite3_open(draft.text, &database) == SQLITE_OK &&
                 sqlite3_exec(database, script, NULL, NULL, NULL) == SQLITE_OK) ||
                cannot("make", draft.text, database, error);
    sqlite3_close(database);
    sqlite3_free(script);
    if (made && rename(draft.text, path_in(folder, STORE_NAME).text) != 0)
        return fail(error, ERROR_FAILED, "cannot rename %s: %m", draft.text);
    return made && sync_folder(folder, error);
}

/* What SQLite would pass over, or even tidy away. */
static bool check_files(const struct store *store, const char *folder, struct error *error)
{
    struct stat status;
    if (stat(store->path.text, &status) != 0) {
        if (errno != ENOENT)
            return fail(error, ERROR_FAILED, "cannot read the store %s: %m", store->path.text);
        return store_set_aside(folder, error) && create(folder, error);
    }
    if (status.st_size < 512 || status.st_size % 512 != 0)
        return damaged(store, "it is not a whole number of pages", error);
    if (wal_is_damaged(path_in(folder, WAL_NAME).text))
        return damaged(store, "in its log " WAL_NAME, error);
    return true;
}

static bool query_number(struct store *store, const char *query, int64_t *number,
                         struct error *error)
{
    sqlite3_stmt *statement;
    int result =
        sqlite3_prepare_v2(store->database, query, -1, &statement, NULL) ?: sqlite3_step(statement);
    bool found = result == SQLITE_ROW;
    if (found)
        *number = sqlite3_column_int64(statement, 0);
    else if (result == SQLITE_DONE)
        damaged(store, "a row is missing", error);
    else
        unreadable(store, error);
    sqlite3_finalize(statement);
    return found;
}

/* With these in place, a query that SQLite refuses is a fault of ours. */
static bool check_tables(struct store *store, struct error *error)
{
    int64_t columns;
    return query_number(store,
                        "SELECT count(*) FROM sqlite_schema AS t, pragma_table_info(t.name) AS c "
                        "WHERE t.name || '.' || c.name IN "
                        "('records.key', 'records.checksum', 'records.bytes', 'total.checksum') OR "
                        "t.name IN ('history', 'charges')",
                        &columns, error) &&
           (columns == RECORD_COLUMNS + (store->format > 1 ? HISTORY_COLUMNS : 0) ||
            damaged(store, "a table or column is missing", error));
}

/* A long history would slow the start, so its pages are checked only as they are used. */
static bool check_pages(struct store *store, struct error *error)
{
    static const char ALL[] = "SELECT quick_check = 'ok' FROM pragma_quick_check LIMIT 1";
    static const char RECORDS_AND_FREE_PAGES[] =
        "SELECT min(quick_check = 'ok') FROM (SELECT * FROM pragma_quick_check('records') "
        "UNION ALL SELECT * FROM pragma_quick_check('sqlite_master'))";
    int64_t pages;
    int64_t sound;
    return query_number(store, "PRAGMA page_count", &pages, error) &&
           query_number(store, pages <= PAGES_CHECKED_WHOLE ? ALL : RECORDS_AND_FREE_PAGES, &sound,
                        error) &&
           (sound || damaged(store, "its pages do not fit together", error));
}

static bool check_format(struct store *store, struct error *error)
{
    int64_t application;
    int64_t version;
    if (!query_number(store, "PRAGMA application_id", &application, error) ||
        !query_number(store, "PRAGMA user_version", &version, error))
        return false;
    if (application != APPLICATION_ID || version < 1)
        return damaged(store, "it is not a Gangway store", error);
    if (version > FORMAT_VERSION)
        return fail(error, ERROR_FAILED,
                    "the store %s is from a newer Gangway (format %lld; this one reads %d) and was "
                    "left untouched: upgrade, or start with --fresh, which moves it aside",
                    store->path.text, (long long)version, FORMAT_VERSION);
    store->format = version;
    return check_tables(store, error) && check_pages(store, error);
}

static bool read_record(struct store *store, sqlite3_stmt *row, store_reader *read, void *context,
                        struct error *error)
{
    int64_t key = sqlite3_column_int64(row, 0);
    uint64_t checksum = (uint64_t)sqlite3_column_int64(row, 1);
    struct bytes bytes = {.data = sqlite3_column_blob(row, 2)};
    bytes.size = (size_t)sqlite3_column_bytes(row, 2);
    store->total.checksum += checksum;
    store->total.bytes += RECORD_OVERHEAD_BYTES + (int64_t)bytes.size;
    struct error cause;
    if (checksum != record_checksum(key, bytes))
        error_set(&cause, ERROR_FAILED, "its checksum is wrong");
    else if (read(context, key, bytes, &cause))
        return true;
    error_set(&cause, ERROR_FAILED, "record %lld: %.400s", (long long)key, cause.message);
    return damaged(store, cause.message, error);
}

static bool read_records(struct store *store, store_reader *read, void *context,
                         struct error *error)
{
    sqlite3_stmt *rows;
    if (sqlite3_prepare_v2(store->database, "SELECT key, checksum, bytes FROM records ORDER BY key",
                           -1, &rows, NULL) != SQLITE_OK)
        return unreadable(store, error);
    int result = sqlite3_step(rows);
    while (result == SQLITE_ROW && read_record(store, rows, read, context, error))
        result = sqlite3_step(rows);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        unreadable(store, error);
    sqlite3_finalize(rows);
    int64_t total;
    return result == SQLITE_DONE &&
           query_number(store, "SELECT checksum FROM total", &total, error) &&
           ((uint64_t)total == store->total.checksum ||
            damaged(store, "records are missing or out of date", error));
}

bool store_read(struct store *store, store_reader *read, void *context, struct error *error)
{
    struct sums before = store->total;
    store->total = (struct sums){0};
    if (read_records(store, read, context, error))
        return true;
    store->total = before;
    return false;
}

/* Until the store is accepted, closing must not fold the log into it. */
static bool open_database(struct store *store, struct error *error)
{
    return (sqlite3_open_v2(store->path.text, &store->database,
                            SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK &&
            sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL) ==
                SQLITE_OK &&
            sqlite3_exec(store->database, SETTINGS, NULL, NULL, NULL) == SQLITE_OK) ||
           unreadable(store, error);
}

/*
 * One transaction makes a store of format 1 one of format 2, in which the old job records are still
 * valid. The core's first batch replaces those.
 */
static bool migrate(struct store *store, struct error *error)
{
    char *script = sqlite3_mprintf("BEGIN; PRAGMA user_version = %d; %s COMMIT", FORMAT_VERSION,
                                   HISTORY_TABLES);
    if (!script)
        out_of_memory();
    bool migrated = sqlite3_exec(store->database, script, NULL, NULL, NULL) == SQLITE_OK;
    sqlite3_free(script);
    return migrated || cannot("upgrade", store->path.text, store->database, error);
}

/* A restored copy may have lost its mode or its journal. The log takes the database's mode. */
static bool accept_for_writing(struct store *store, struct error *error)
{
    chmod(store->path.text, 0600);
    chmod(sqlite3_filename_wal(sqlite3_db_filename(store->database, "main")), 0600);
    int result = sqlite3_exec(store->database, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
    for (int i = 0; i < STATEMENT_COUNT && result == SQLITE_OK; i++)
        result =
            sqlite3_prepare_v2(store->database, STATEMENTS[i], -1, &store->statements[i], NULL);
    if (result != SQLITE_OK)
        return unreadable(store, error);
    if (store->format < FORMAT_VERSION && !migrate(store, error))
        return false;
    store->history = history_open(store->database);
    if (!store->history)
        return unreadable(store, error);
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return true;
}

/* With its log folded in; zero if that cannot be told. */
static int64_t database_bytes(struct store *store)
{
    int64_t pages;
    return query_number(store, "PRAGMA page_count", &pages, NULL) ? pages * store->page_bytes : 0;
}

static void fill_reserve(struct store *store)
{
    store->uncounted_bytes = 0;
    store_room_reserve(store->room, database_bytes(store));
}

/* This takes the place of SQLite's own checkpoints. */
static int note_commit(void *store, sqlite3 *database, const char *name, int log_pages)
{
    (void)database, (void)name;
    ((struct store *)store)->log_pages = log_pages;
    return SQLITE_OK;
}

struct store *store_open(const char *folder, store_reader *read, void *context, struct error *error)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* or each allocation takes a lock */
    struct store *store = NEW(struct store);
    store->path = path_in(folder, STORE_NAME);
    struct path wal = path_in(folder, WAL_NAME);
    struct stat log;
    bool had_wal = stat(wal.text, &log) == 0;
    if (check_files(store, folder, error) && open_database(store, error) &&
        check_format(store, error) && store_read(store, read, context, error) &&
        accept_for_writing(store, error) &&
        query_number(store, "PRAGMA page_size", &store->page_bytes, error) &&
        (store->room = store_room_open(folder, error))) {
        store->holds_old_secrets = had_wal && log.st_size > 0;
        store->backups = backups_new(store->database, folder);
        sqlite3_wal_hook(store->database, note_commit, store);
        fill_reserve(store);
        return store;
    }
    store_close(store);
    if (!had_wal)
        unlink(wal.text); /* reading made an empty one */
    return NULL;
}

static bool run(sqlite3_stmt *statement)
{
    sqlite3_step(statement);
    return sqlite3_reset(statement) == SQLITE_OK;
}

static bool apply_change(struct store *store, const struct record_change *change,
                         struct sums *total)
{
    if (change->is_charge)
        return history_charge(store->history, change);
    sqlite3_stmt *old = store->statements[STATEMENT_CHECKSUM];
    sqlite3_bind_int64(old, 1, change->key);
    if (sqlite3_step(old) == SQLITE_ROW) {
        total->checksum -= (uint64_t)sqlite3_column_int64(old, 0);
        total->bytes -= RECORD_OVERHEAD_BYTES + sqlite3_column_int64(old, 1);
    }
    if (sqlite3_reset(old) != SQLITE_OK)
        return false;

    if (change->filed ? !history_put(store->history, change)
                      : !change->bytes.size && !history_delete(store->history, change->key))
        return false;

    bool stays = change->bytes.size && !change->filed;
    sqlite3_stmt *write = store->statements[stays ? STATEMENT_PUT : STATEMENT_DELETE];
    sqlite3_bind_int64(write, 1, change->key);
    if (stays) {
        uint64_t checksum = record_checksum(change->key, change->bytes);
        total->checksum += checksum;
        total->bytes += RECORD_OVERHEAD_BYTES + (int64_t)change->bytes.size;
        sqlite3_bind_int64(write, 2, (int64_t)checksum);
        if (sqlite3_bind_blob64(write, 3, change->bytes.data, change->bytes.size, SQLITE_STATIC))
            return false;
    }
    return run(write);
}

static void roll_back(struct store *store)
{
    if (!sqlite3_get_autocommit(store->database))
        sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
}

static bool transact(struct store *store, const struct record_change *changes, size_t count,
                     struct error *error)
{
    struct sums total = store->total;
    bool applied = run(store->statements[STATEMENT_BEGIN]);
    for (size_t i = 0; applied && i < count; i++)
        applied = apply_change(store, &changes[i], &total);
    if (applied &&
        sqlite3_bind_int64(store->statements[STATEMENT_TOTAL], 1, (int64_t)total.checksum) ==
            SQLITE_OK &&
        run(store->statements[STATEMENT_TOTAL]) && run(store->statements[STATEMENT_COMMIT])) {
        store->total = total;
        return true;
    }
    cannot("write", store->path.text, store->database, error);
    roll_back(store);
    return false;
}

/* SQLite cuts the database to its size at a checkpoint, and the reserve goes with that. */
static bool checkpoint(struct store *store, int mode)
{
    bool done = sqlite3_wal_checkpoint_v2(store->database, NULL, mode, NULL, NULL) == SQLITE_OK;
    store->has_filed = false;
    store_room_take_back(store->room);
    fill_reserve(store);
    return done;
}

bool store_apply(struct store *store, const struct record_change *changes, size_t count,
                 struct error *error)
{
    /* On a full disk the log may have outgrown its reserve, and then has room again at its start.
     */
    if (!transact(store, changes, count, error) &&
        !(checkpoint(store, SQLITE_CHECKPOINT_RESTART) && transact(store, changes, count, error)))
        return false;
    for (size_t i = 0; i < count; i++) {
        store->uncounted_bytes += (int64_t)changes[i].bytes.size;
        store->holds_old_secrets |= changes[i].drops_secret;
        store->has_filed |= changes[i].filed != NULL;
    }
    if (store->log_pages >= (store->has_filed ? LOG_PAGES_WHILE_FILING : LOG_PAGES_TO_CHECKPOINT))
        checkpoint(store, SQLITE_CHECKPOINT_PASSIVE);
    else if (store->uncounted_bytes > store->room->reserve_bytes / COUNTINGS_IN_A_RESERVE)
        fill_reserve(store);
    return store_is_in_place(store, error);
}

void store_search(struct store *store, const struct history_search *search,
                  struct history_found *found)
{
    if (search->kind == SEARCH_BACKUP) {
        *found = (struct history_found){0};
        backups_serve(store->backups, &search->backup, &found->backup, &found->failure);
    } else if (!history_find(store->history, search, found)) {
        cannot("read the history in", store->path.text, store->database, &found->failure);
    }
}

bool store_is_in_place(const struct store *store, struct error *error)
{
    return store_room_is_in_place(store->room, error);
}

bool store_has_room(struct store *store, struct error *error)
{
    if (store->room->failure)
        fill_reserve(store);
    return store_room_suffices(store->room, error);
}

/*
 * secure_delete zeroes what is freed, but not the copies left in a page that was split or merged.
 * So all pages of the records are freed and written anew, at no cost for the size of the history.
 * Only a VACUUM can teach a store that began in format 1 to give pages back.
 */
static bool rewrite(struct store *store)
{
    int64_t can_shrink;
    if (!query_number(store, "PRAGMA auto_vacuum", &can_shrink, NULL))
        return false;
    const char *script = !can_shrink
                             ? "PRAGMA auto_vacuum = INCREMENTAL; VACUUM"
                             : "BEGIN; CREATE TEMP TABLE copy AS SELECT * FROM records;"
                               "DELETE FROM records; INSERT INTO records SELECT * FROM copy;"
                               "DROP TABLE copy; PRAGMA incremental_vacuum(32768); COMMIT";
    bool rewritten = sqlite3_exec(store->database, script, NULL, NULL, NULL) == SQLITE_OK;
    roll_back(store);
    return rewritten;
}

void store_tidy(struct store *store)
{
    backups_tidy(store->backups);
    int64_t free_pages = 0;
    query_number(store, "PRAGMA freelist_count", &free_pages, NULL);
    bool is_mostly_unused =
        free_pages * store->page_bytes > database_bytes(store) / 2 + LEAST_BYTES_TO_GIVE_BACK;
    if (!store->holds_old_secrets && !is_mostly_unused)
        return;
    store->rewrite_allowance_bytes += BYTES_REWRITTEN_EACH_TIDYING;
    bool is_due = store->rewrite_allowance_bytes >= store->total.bytes;
    if (is_due)
        store->rewrite_allowance_bytes = 0;
    bool rewritten = is_due && rewrite(store);
    if (checkpoint(store, SQLITE_CHECKPOINT_TRUNCATE) && rewritten)
        store->holds_old_secrets = false;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    bool in_place = store->room && store_is_in_place(store, NULL);
    backups_free(store->backups);
    if (store->holds_old_secrets)
        rewrite(store);
    for (int i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(store->statements[i]);
    history_close(store->history);
    sqlite3_close(store->database);
    if (in_place)
        store_room_keep(store->room);
    store_room_close(store->room);
    free(store);
}
