/* Each test runs in a process and a folder of its own. */
#include "coordinator/shell/store.h"

#include "common/memory.h"
#include "common/random.h"
#include "coordinator/core/state/charges.h"
#include "tests/unit/test.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RECORDS = 200,
    PAGE_BYTES = 4096,
    WAL_HEADER_BYTES = 32,
    FRAME_BYTES = 24 + PAGE_BYTES,
};

#define DATABASE "store.db"
#define WAL "store.db-wal"

static char folder[] = "/tmp/gangway-store-XXXXXX";
static struct error error;
static int loaded;
static int64_t last_key;
static int64_t unloadable_key = -1;
static bool syncs_fail;

/* Takes the place of libc's, which is what SQLite calls. */
__attribute__((visibility("default"))) int fdatasync(int fildes)
{
    errno = EIO;
    return syncs_fail ? -1 : fsync(fildes);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
    (void)status, (void)kind, (void)where;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void enter_new_folder(void)
{
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    atexit(remove_folder);
}

struct content {
    char text[128];
};

static struct content content_of(int64_t key)
{
    struct content content = {0};
    snprintf(content.text, sizeof(content.text), "record <%lld> %0100d", (long long)key, 0);
    return content;
}

static bool read_record(void *context, int64_t key, struct bytes bytes, struct error *why)
{
    (void)context;
    if (key == unloadable_key) {
        error_set(why, ERROR_INVALID, "no such kind of record");
        return false;
    }
    struct content content = content_of(key);
    ck_assert(bytes.size == sizeof(content) && memcmp(bytes.data, &content, bytes.size) == 0);
    loaded++;
    last_key = key;
    return true;
}

static struct store *try_open(void)
{
    loaded = 0;
    return store_open(folder, read_record, NULL, &error);
}

static struct store *must_open(void)
{
    struct store *store = try_open();
    ck_assert_msg(store, "%s", error.message);
    return store;
}

static int count_records(void)
{
    store_close(must_open());
    return loaded;
}

static bool put(struct store *store, int64_t first, size_t count)
{
    struct content *contents = must_allocate(count, sizeof(*contents));
    struct record_change *changes = must_allocate(count, sizeof(*changes));
    for (size_t i = 0; i < count; i++) {
        contents[i] = content_of(first + (int64_t)i);
        changes[i] = (struct record_change){
            first + (int64_t)i, .bytes = {(uint8_t *)&contents[i], sizeof(contents[i])}};
    }
    bool applied = store_apply(store, changes, count, &error);
    free(changes);
    free(contents);
    return applied;
}

static void make_closed_store(void)
{
    enter_new_folder();
    struct store *store = must_open();
    ck_assert(put(store, 1, RECORDS));
    store_close(store);
}

/* Everything is then in the log, a transaction for each record. */
static void make_killed_store(void)
{
    enter_new_folder();
    pid_t writer = fork();
    if (writer == 0) {
        struct store *store = must_open();
        for (int key = 1; key <= RECORDS; key++)
            put(store, key, 1);
        raise(SIGKILL);
    }
    waitpid(writer, NULL, 0);
}

struct file {
    uint8_t *data; /* NULL if it does not exist */
    size_t size;
};

static struct file read_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return (struct file){0};
    struct file file = {must_allocate((size_t)status.st_size, 1), (size_t)status.st_size};
    int descriptor = open(path, O_RDONLY);
    ck_assert_int_eq(read(descriptor, file.data, file.size), status.st_size);
    close(descriptor);
    return file;
}

static void overwrite(const char *path, size_t offset, const void *data, size_t size)
{
    int descriptor = open(path, O_WRONLY | O_CREAT, 0600);
    ck_assert_int_eq(pwrite(descriptor, data, size, (off_t)offset), (ssize_t)size);
    close(descriptor);
}

static void flip_bit(const char *path, size_t offset, int bit)
{
    struct file file = read_file(path);
    ck_assert(file.data && offset < file.size);
    overwrite(path, offset, &(uint8_t){file.data[offset] ^ (1U << bit)}, 1);
    free(file.data);
}

static void assert_file_is(const char *path, struct file expected)
{
    struct file found = read_file(path);
    ck_assert_msg(
        !found.data == !expected.data && found.size == expected.size &&
            (!found.data || !expected.data || memcmp(found.data, expected.data, found.size) == 0),
        "%s was changed", path);
    free(found.data);
    free(expected.data);
}

static void assert_refused_untouched(const char *words)
{
    struct file database = read_file(DATABASE);
    struct file wal = read_file(WAL);
    ck_assert_ptr_null(try_open());
    assert_contains(error.message, words);
    assert_contains(error.message, "--fresh");
    assert_file_is(DATABASE, database);
    assert_file_is(WAL, wal);
}

static void run_sql(const char *script)
{
    sqlite3 *database;
    ck_assert_int_eq(sqlite3_open(DATABASE, &database), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(database, script, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
}

TEST(records_are_put_replaced_and_deleted)
{
    enter_new_folder();
    struct store *store = must_open();
    ck_assert_int_eq(loaded, 0);
    struct record_change changes[] = {
        {3, .bytes = {(const uint8_t *)"old", 3}}, {.key = 9}, {.key = 77}};
    ck_assert(put(store, 5, 5) && store_apply(store, changes, 3, &error) && put(store, 1, 4));
    store_close(store);
    ck_assert_int_eq(count_records(), 8);
    ck_assert_int_eq(last_key, 8);
}

TEST(an_open_store_is_read_again_and_stays_sound_if_the_reader_refuses)
{
    enter_new_folder();
    struct store *store = must_open();
    ck_assert(put(store, 1, 5) && store_read(store, read_record, NULL, &error));
    ck_assert_int_eq(loaded, 5);
    last_key = 0;
    unloadable_key = 3;
    ck_assert(!store_read(store, read_record, NULL, &error) && put(store, 6, 1));
    unloadable_key = -1;
    store_close(store);
    ck_assert_int_eq(count_records(), 6);
}

/* Of one GPU for an hour each, all of different jobs. */
static void put_charges(struct store *store, uint32_t count)
{
    struct arena arena = {0};
    struct record_change *changes = ARENA_NEW(&arena, struct record_change, count);
    struct resource gpu = {RESOURCE_GPU, AMOUNT_ONE};
    for (uint32_t i = 0; i < count; i++) {
        struct charge charge = {0, 3600000, {{0}}, "", "ann", "", {&gpu, 1}};
        memcpy(charge.id.bytes, &i, sizeof(i));
        changes[i] =
            (struct record_change){i + 1, charge_encode(&charge, &arena), .is_charge = true};
    }
    ck_assert(store_apply(store, changes, count, &error));
    arena_clear(&arena);
}

static struct history_found sum_after(struct store *store, enum usage_key by, int64_t key)
{
    struct history_found found;
    store_search(store, &(struct history_search){SEARCH_USAGE, .usage = {by, {.key = key}}},
                 &found);
    return found;
}

TEST(charges_count_once_are_read_in_pages_and_show_damage)
{
    enter_new_folder();
    struct store *store = must_open();
    put_charges(store, 3);
    put_charges(store, USAGE_ROWS_AT_ONCE + 2);
    struct history_found found = sum_after(store, USAGE_BY_USER, 0);
    ck_assert(found.usage.count == 1 && !found.reached_key);
    ck_assert_double_eq_tol(found.usage.items->hours.items->hours, USAGE_ROWS_AT_ONCE + 2, 1e-6);
    found = sum_after(store, USAGE_BY_JOB, 0);
    ck_assert_int_eq(found.usage.count, USAGE_ROWS_AT_ONCE);
    found = sum_after(store, USAGE_BY_JOB, found.reached_key);
    ck_assert(found.usage.count == 2 && !found.reached_key);
    store_close(store);

    run_sql("UPDATE charges SET checksum = 1 WHERE key = 7");
    store = must_open();
    found = sum_after(store, USAGE_BY_USER, 0);
    assert_contains(found.failure.message, "damaged");
    ck_assert(!sum_after(store, USAGE_BY_USER, 7).failure.code);
    store_close(store);
}

TEST(only_the_owner_can_read_the_files)
{
    umask(0);
    enter_new_folder();
    struct store *store = must_open();
    ck_assert(put(store, 1, 1));
    struct stat status;
    ck_assert(stat(DATABASE, &status) == 0 && (status.st_mode & 0777) == 0600);
    ck_assert(stat(WAL, &status) == 0 && (status.st_mode & 0777) == 0600);
    store_close(store);
}

TEST(a_killed_writer_leaves_all_that_it_committed)
{
    make_killed_store();
    ck_assert_int_eq(count_records(), RECORDS);
}

TEST(a_torn_last_transaction_is_no_damage)
{
    make_killed_store();
    struct stat status;
    ck_assert_int_eq(stat(WAL, &status), 0);
    flip_bit(WAL, (size_t)status.st_size - FRAME_BYTES - 100, 0);
    ck_assert_int_eq(count_records(), RECORDS - 1);
}

TEST_REPEATED(damage_inside_the_log_is_refused, 4)
{
    static const size_t OFFSETS[] = {17, WAL_HEADER_BYTES + 9, WAL_HEADER_BYTES + 2000,
                                     WAL_HEADER_BYTES + 50 * FRAME_BYTES + 20};
    make_killed_store();
    flip_bit(WAL, OFFSETS[_i], 3);
    assert_refused_untouched("damaged");
}

TEST_REPEATED(a_truncated_store_is_refused, 4)
{
    static const off_t SIZES[] = {0, 100, PAGE_BYTES, 5 * PAGE_BYTES};
    make_closed_store();
    ck_assert_int_eq(truncate(DATABASE, SIZES[_i]), 0);
    assert_refused_untouched("damaged");
}

TEST(an_emptied_database_does_not_cost_its_log)
{
    make_killed_store();
    ck_assert_int_eq(truncate(DATABASE, 0), 0);
    assert_refused_untouched("damaged");
}

TEST_REPEATED(an_overwritten_page_is_refused, 6)
{
    make_closed_store();
    uint8_t noise[PAGE_BYTES];
    memset(noise, 'x', sizeof(noise));
    overwrite(DATABASE, (size_t)_i * PAGE_BYTES, noise, sizeof(noise));
    assert_refused_untouched("damaged");
}

/* read_record checks the contents of whatever is loaded. */
TEST(no_flipped_bit_changes_what_is_loaded)
{
    make_closed_store();
    struct file sound = read_file(DATABASE);
    uint64_t random = 1;
    int refused = 0;
    for (int round = 0; round < 400; round++) {
        size_t offset = round < 100 ? (size_t)round : random_next(&random) % sound.size;
        flip_bit(DATABASE, offset, (int)random_between(&random, 0, 7));
        struct store *store = try_open();
        ck_assert_msg(!store || loaded == RECORDS, "a flip at %zu lost records", offset);
        refused += !store;
        store_close(store);
        overwrite(DATABASE, 0, sound.data, sound.size);
    }
    ck_assert_int_gt(refused, 150);
    free(sound.data);
}

TEST(a_missing_table_or_column_is_damage)
{
    make_closed_store();
    run_sql("ALTER TABLE records RENAME COLUMN bytes TO other");
    assert_refused_untouched("a table or column is missing");
    run_sql("DROP TABLE records");
    assert_refused_untouched("a table or column is missing");
}

static void refuse(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    (void)values;
    sqlite3_result_error(context, "not in this version", -1);
}

static int add_refusing_function(sqlite3 *database)
{
    return sqlite3_create_function(database, "count", 0, SQLITE_UTF8, NULL, refuse, NULL, NULL);
}

/* As a later SQLite might, this one refuses a function that the store uses. */
TEST(a_query_that_sqlite_refuses_is_not_called_damage)
{
    make_closed_store();
    sqlite3_auto_extension((void (*)(void))add_refusing_function);
    ck_assert_ptr_null(try_open());
    assert_contains(error.message, "refused a query of Gangway's");
    ck_assert(!strstr(error.message, "--fresh") && !strstr(error.message, "is damaged"));
    sqlite3_reset_auto_extension();
    ck_assert_int_eq(count_records(), RECORDS);
}

TEST(a_missing_record_is_noticed)
{
    make_closed_store();
    run_sql("DELETE FROM records WHERE key = 7");
    assert_refused_untouched("missing");
}

TEST(a_record_that_cannot_be_loaded_is_named)
{
    make_killed_store();
    unloadable_key = 42;
    assert_refused_untouched("record 42: no such kind of record");
}

TEST(a_newer_store_is_refused)
{
    make_closed_store();
    run_sql("PRAGMA user_version = 3");
    assert_refused_untouched("newer");
}

TEST(another_programs_database_is_refused)
{
    enter_new_folder();
    run_sql("CREATE TABLE recipes (name)");
    assert_refused_untouched("not a Gangway store");
}

TEST(an_open_store_is_not_opened_again)
{
    make_closed_store();
    struct store *store = must_open();
    ck_assert_ptr_null(try_open());
    ck_assert_int_eq(error.code, ERROR_REFUSED);
    ck_assert(put(store, RECORDS + 1, 1));
    store_close(store);
    ck_assert_int_eq(count_records(), RECORDS + 1);
}

TEST(a_failed_write_changes_nothing_and_the_next_one_works)
{
    make_closed_store();
    struct store *store = must_open();
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){20 * PAGE_BYTES, before.rlim_max});
    bool applied = put(store, 1000, 5000);
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert(!applied);
    assert_contains(error.message, "cannot write the store");
    ck_assert(put(store, RECORDS + 1, 1));
    store_close(store);
    ck_assert_int_eq(count_records(), RECORDS + 1);
}

TEST(a_failed_sync_is_not_success)
{
    make_closed_store();
    struct store *store = must_open();
    ck_assert(put(store, 1, 1));
    syncs_fail = true;
    ck_assert(!put(store, 1000, 500));
    ck_assert(!put(store, 2000, 100));
    syncs_fail = false;
    ck_assert(put(store, RECORDS + 1, 1));

    /* As a crash would leave them, with the frames of the failed writes still in the log. */
    struct file database = read_file(DATABASE);
    struct file wal = read_file(WAL);
    store_close(store);
    overwrite(DATABASE, 0, database.data, database.size);
    overwrite(WAL, 0, wal.data, wal.size);
    ck_assert_int_eq(count_records(), RECORDS + 1);
    free(database.data);
    free(wal.data);
}

TEST(setting_aside_keeps_every_byte)
{
    make_killed_store();
    struct file database = read_file(DATABASE);
    struct file wal = read_file(WAL);
    ck_assert(store_set_aside(folder, &error));
    ck_assert_int_eq(count_records(), 0);
    glob_t found;
    ck_assert(glob("set-aside-*/*", 0, NULL, &found) == 0 && found.gl_pathc == 2);
    assert_file_is(found.gl_pathv[0], database);
    assert_file_is(found.gl_pathv[1], wal);
    globfree(&found);
}

TEST(a_hundred_thousand_records_come_back)
{
    enter_new_folder();
    struct store *store = must_open();
    ck_assert(put(store, 1, 100000));
    store_close(store);
    ck_assert_int_eq(count_records(), 100000);
}

static bool file_holds(const char *path, const char *text)
{
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    char *bytes = must_allocate((size_t)status.st_size + 1, 1);
    FILE *file = fopen(path, "re");
    size_t size = fread(bytes, 1, (size_t)status.st_size, file);
    bool found = memmem(bytes, size, text, strlen(text));
    fclose(file);
    free(bytes);
    return found;
}

static void put_text(struct store *store, int64_t key, const char *word, int64_t size)
{
    static char text[16384];
    for (int64_t i = 0; i < size; i++)
        text[i] = word[(size_t)i % strlen(word)];
    struct record_change change = {key, {(uint8_t *)text, (size_t)size}, .drops_secret = true};
    ck_assert(store_apply(store, &change, 1, &error));
}

/* Records grow, shrink and move between pages, as those of jobs do. */
TEST_REPEATED(tidying_wipes_what_records_held_before, 3)
{
    enter_new_folder();
    struct store *store = must_open();
    uint64_t random = (uint64_t)_i;
    int64_t largest = (int64_t[]){600, 3000, 16000}[_i];
    for (int64_t key = 1; key <= RECORDS; key++) {
        put_text(store, key, "swordfish", random_between(&random, 300, largest));
        put_text(store, random_between(&random, 1, key), "swordfish",
                 random_between(&random, 300, largest));
    }
    store_tidy(store);
    ck_assert(file_holds(DATABASE, "swordfish"));
    for (int64_t step = 0; step < RECORDS; step++)
        put_text(store, 1 + step * 77 % RECORDS, "ended", random_between(&random, 200, 300));
    store_tidy(store);
    ck_assert(!file_holds(DATABASE, "swordfish") && !file_holds(WAL, "swordfish"));
    store_close(store);
}

TEST(tidying_gives_back_the_room_of_records_that_have_shrunk)
{
    enter_new_folder();
    struct store *store = must_open();
    for (int64_t key = 1; key <= RECORDS; key++)
        put_text(store, key, "environment", 12000);
    ck_assert(put(store, 1, RECORDS));
    store_tidy(store);
    struct stat status;
    ck_assert(stat(DATABASE, &status) == 0 && status.st_size < 20 * PAGE_BYTES);
    ck_assert(put(store, RECORDS + 1, 1));
    store_close(store);
    ck_assert_int_eq(count_records(), RECORDS + 1);
}

TEST_REPEATED(nothing_counts_as_stored_while_a_file_is_not_in_its_place, 2)
{
    make_closed_store();
    struct store *store = must_open();
    const char *name = _i ? WAL : DATABASE;
    ck_assert_int_eq(rename(name, "elsewhere"), 0);
    ck_assert(!put(store, RECORDS + 1, 1));
    assert_contains(error.message, "deleted or moved");
    ck_assert_int_eq(rename("elsewhere", name), 0);
    ck_assert(put(store, RECORDS + 1, 1));
    store_close(store);
    ck_assert_int_eq(count_records(), RECORDS + 1);
}

static const char *const USERS[] = {"ada", "bo"};

static struct id id_of(int64_t key)
{
    return (struct id){{(uint8_t)(key >> 8), (uint8_t)key, 1}};
}

/* Every tenth is named, and the later ones ended first. */
static void file_away(struct store *store, int64_t first, size_t count)
{
    struct arena arena = {0};
    struct record_change *changes = ARENA_NEW(&arena, struct record_change, count);
    for (size_t i = 0; i < count; i++) {
        int64_t key = first + (int64_t)i;
        struct content *content = ARENA_NEW(&arena, struct content, 1);
        struct history_terms *terms = ARENA_NEW(&arena, struct history_terms, 1);
        *content = content_of(key);
        *terms = (struct history_terms){id_of(key), key % 10 ? "" : "tenth", USERS[key % 2],
                                        key % 3 ? ENDING_SUCCEEDED : ENDING_FAILED, -key};
        changes[i] =
            (struct record_change){key, {(uint8_t *)content, sizeof(*content)}, .filed = terms};
    }
    ck_assert_msg(store_apply(store, changes, count, &error), "%s", error.message);
    arena_clear(&arena);
}

static struct history_found search(struct store *store, struct history_search terms)
{
    struct history_found found;
    store_search(store, &terms, &found);
    ck_assert_msg(!found.failure.code, "%s", found.failure.message);
    return found;
}

static int count_pages(struct store *store, const char *name, const char *user, enum ending ending)
{
    int count = 0;
    struct history_search terms = {SEARCH_PAGE, .page = {0, name, user, ending}};
    do {
        struct history_found found = search(store, terms);
        EACH (row, found.rows) {
            ck_assert_int_gt(row->key, terms.page.after_key);
            ck_assert(read_record(NULL, row->key, row->bytes, NULL));
            terms.page.after_key = row->key;
            count++;
        }
        terms.page.after_key = found.reached_key;
    } while (terms.page.after_key);
    return count;
}

TEST(what_is_filed_is_not_loaded_and_is_found_by_each_of_its_terms)
{
    make_closed_store();
    struct store *store = must_open();
    file_away(store, 101, 2900);
    file_away(store, 900001, 30);
    store_close(store);
    ck_assert_int_eq(count_records(), 100);

    store = must_open();
    ck_assert_int_eq(count_pages(store, "", "", ENDING_NONE), 2930);
    ck_assert_int_eq(count_pages(store, "tenth", "", ENDING_NONE), 293);
    ck_assert_int_eq(count_pages(store, "", "bo", ENDING_NONE), 1465);
    ck_assert_int_eq(count_pages(store, "tenth", "ada", ENDING_FAILED), 98);

    struct by_id ids[] = {{id_of(700)}, {id_of(7)}, {id_of(300)}};
    struct history_found found =
        search(store, (struct history_search){SEARCH_IDS, .ids.ids = {ids, 3}});
    ck_assert(found.rows.count == 2 && found.rows.items[0].key == 700 &&
              found.rows.items[1].key == 300);
    found = search(store, (struct history_search){SEARCH_REFERENCE, .reference.name = "tenth"});
    ck_assert(found.rows.count == 1 && found.rows.items[0].key == 900030);
    found = search(store, (struct history_search){
                              SEARCH_REFERENCE, .reference = {0, "none", id_of(500), id_of(600)}});
    ck_assert_uint_eq(found.rows.count, 2);
    found = search(store, (struct history_search){SEARCH_OLDEST, .oldest = {0, -2999, 100}});
    ck_assert(found.rows.count == 32 && found.rows.items[0].key == 900030);

    ck_assert(store_apply(store, &(struct record_change){.key = 700}, 1, &error));
    ck_assert_int_eq(count_pages(store, "", "", ENDING_NONE), 2929);
    store_close(store);
}

TEST(an_id_is_found_in_whichever_part_of_the_index_it_is)
{
    make_closed_store();
    struct store *store = must_open();
    for (int64_t key = 1000; key < 2000000; key += 20001) {
        file_away(store, key, 1);
        struct id id = id_of(key);
        struct history_found found =
            search(store, (struct history_search){SEARCH_IDS, .ids.ids = {&(struct by_id){id}, 1}});
        ck_assert(found.rows.count == 1 && found.rows.items[0].key == key);
        found =
            search(store, (struct history_search){SEARCH_REFERENCE, .reference = {0, "", id, id}});
        ck_assert(found.rows.count == 1 && found.rows.items[0].key == key);
    }
    store_close(store);
}

/* Clients choose the ids, so a user could give a group that of another's job. */
TEST(a_filed_record_does_not_hide_one_of_another_kind_with_its_id)
{
    make_closed_store();
    struct store *store = must_open();
    int64_t twin = 7 + (INT64_C(1) << RECORD_SERIAL_BITS);
    file_away(store, 7, 1);
    file_away(store, twin, 1);
    struct history_search terms = {SEARCH_IDS, .ids.ids = {&(struct by_id){id_of(twin)}, 1}};
    struct history_found found = search(store, terms);
    ck_assert(found.rows.count == 2 && found.rows.items[1].key == twin);
    terms.ids.without_bytes = true;
    ck_assert_uint_eq(search(store, terms).rows.count, 1);
    store_close(store);
}

/* The store's thread may tidy before the loop has taken the piece. */
TEST(a_piece_of_a_backup_outlasts_a_tidying)
{
    make_closed_store();
    struct store *store = must_open();
    struct backup_piece piece = {0};
    while (!piece.size)
        piece = search(store, (struct history_search){SEARCH_BACKUP, .backup.id = id_of(1)}).backup;
    store_tidy(store);
    ck_assert_mem_eq(piece.bytes.data, "SQLite format 3", sizeof("SQLite format 3"));
    store_close(store);
}

TEST(a_changed_record_of_the_history_is_given_without_its_bytes)
{
    make_closed_store();
    struct store *store = must_open();
    file_away(store, 1, 1);
    store_close(store);
    run_sql("UPDATE history SET bytes = 'other'");
    store = must_open();
    struct history_found found =
        search(store, (struct history_search){SEARCH_OLDEST, .oldest.most = 1});
    ck_assert(found.rows.count == 1 && found.rows.items[0].bytes.size == 0);
    store_close(store);
}

TEST(beside_a_long_history_the_records_pages_are_still_checked)
{
    make_closed_store();
    struct store *store = must_open();
    file_away(store, 1000, 30000);
    store_close(store);
    ck_assert_int_eq(count_records(), RECORDS);
    uint8_t noise[2];
    memset(noise, 'x', sizeof(noise));
    overwrite(DATABASE, 2 * PAGE_BYTES + 1, noise, sizeof(noise));
    assert_refused_untouched("damaged");
}
