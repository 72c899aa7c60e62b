/*
 * The stores in tests/cluster/stores show that old stores open only as far as they hold everything.
 * tests/cluster/make_store.py says what to do when a stored field is added.
 */
#include "common/memory.h"
#include "coordinator/core/persist/format.h"
#include "coordinator/core/state/records.h"
#include "coordinator/heads/keys.h"
#include "coordinator/shell/standby/batches.h"
#include "tests/unit/test.h"

#include <glob.h>
#include <sqlite3.h>

static VECTOR(const struct field *) seen;
static struct sentence missing;

static bool was_seen(const struct field *field)
{
    EACH (other, seen)
        if (*other == field)
            return true;
    return false;
}

static void note(const struct field *field)
{
    if (!was_seen(field))
        VECTOR_PUSH(seen, field);
}

static const struct field *field_of(const struct schema *schema, const msgpack_object *key)
{
    if (schema->is_numbered) {
        ck_assert_int_eq(key->type, MSGPACK_OBJECT_POSITIVE_INTEGER);
        ck_assert_msg(key->via.u64 < schema->field_count, "%s has lost a field", schema->name);
        return &schema->fields[key->via.u64];
    }
    msgpack_object_str name = key->via.str;
    for (size_t i = 0; i < schema->field_count; i++)
        if (strlen(schema->fields[i].name) == name.size &&
            memcmp(schema->fields[i].name, name.ptr, name.size) == 0)
            return &schema->fields[i];
    ck_abort_msg("%s.%.*s was stored, and would now be lost", schema->name, (int)name.size,
                 name.ptr);
}

/* A field that is zero is not stored at all. */
static void note_fields(const struct schema *schema, const msgpack_object *value)
{
    if (value->type == MSGPACK_OBJECT_ARRAY) {
        for (uint32_t i = 0; i < value->via.array.size; i++)
            note_fields(schema, &value->via.array.ptr[i]);
        return;
    }
    ck_assert_int_eq(value->type, MSGPACK_OBJECT_MAP);
    for (uint32_t i = 0; i < value->via.map.size; i++) {
        const struct field *field = field_of(schema, &value->via.map.ptr[i].key);
        const msgpack_object *inner = &value->via.map.ptr[i].val;
        note(field);
        if (field->kind == FIELD_MAP) { /* its entries are pairs, without names */
            ck_assert_uint_eq(field->schema->field_count, 2);
            note(&field->schema->fields[0]);
            note(&field->schema->fields[1]);
        } else if (field->schema) {
            note_fields(field->schema, inner);
        }
    }
}

/* Gives how many rows the query has. Each is a key and a record, or only a key. */
static int note_rows(sqlite3 *database, const char *query)
{
    sqlite3_stmt *rows;
    ck_assert_int_eq(sqlite3_prepare_v2(database, query, -1, &rows, NULL), SQLITE_OK);
    int count = 0;
    for (; sqlite3_step(rows) == SQLITE_ROW; count++) {
        if (sqlite3_column_count(rows) == 1)
            continue;
        int64_t key = sqlite3_column_int64(rows, 0);
        ck_assert_int_lt(key >> RECORD_SERIAL_BITS, RECORD_KINDS);
        struct bytes bytes = {sqlite3_column_blob(rows, 1), (size_t)sqlite3_column_bytes(rows, 1)};
        msgpack_unpacked record;
        ck_assert(codec_unpack(bytes, bytes.size, &record, &(struct error){0}));
        note_fields(key == POSITION_KEY ? &log_position_schema
                                        : stored_schema((int)(key >> RECORD_SERIAL_BITS)),
                    &record.data);
        msgpack_unpacked_destroy(&record);
    }
    sqlite3_finalize(rows);
    return count;
}

static int note_filed(sqlite3 *database, int kind)
{
    struct sentence query = {0};
    sentence_add(&query, "SELECT key, bytes FROM history WHERE key >> %d = %d", RECORD_SERIAL_BITS,
                 kind);
    return note_rows(database, query.text);
}

/* The first is only in format 1, and the second is worked out whenever a group is shown. */
static bool is_never_written(const struct schema *schema, const struct field *field)
{
    static const char *names[] = {"launch.environment", "group_stats.scheduling_state"};
    struct sentence name = {0};
    sentence_add(&name, "%s.%s", schema->name, field->name);
    return texts_hold(&(struct text_list){names, COUNT_OF(names)}, name.text);
}

static void list_missing(const struct schema *schema)
{
    for (const struct field *field = schema->fields; field < schema->fields + schema->field_count;
         field++) {
        if (!was_seen(field) && !is_never_written(schema, field)) {
            sentence_add(&missing, " %s.%s", schema->name, field->name);
            note(field);
        }
        if (field->schema)
            list_missing(field->schema);
    }
}

/* Each kind has fields of its own, so a kind that is missing shows as those. */
TEST(the_stores_of_the_newest_format_have_every_kind_of_record_and_every_field)
{
    int filed_groups = 0;
    int filed_jobs = 0;
    int charges = 0;
    glob_t stores;
    ck_assert_int_eq(glob(STORES "/format-2*/store.db", 0, NULL, &stores), 0);
    for (size_t i = 0; i < stores.gl_pathc; i++) {
        char *uri = sqlite3_mprintf("file:%s?immutable=1", stores.gl_pathv[i]);
        sqlite3 *database;
        int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI;
        ck_assert_int_eq(sqlite3_open_v2(uri, &database, flags, NULL), SQLITE_OK);
        ck_assert_int_gt(note_rows(database, "SELECT key, bytes FROM records"), 0);
        filed_groups += note_filed(database, RECORD_GROUP);
        filed_jobs += note_filed(database, RECORD_JOB);
        charges += note_rows(database, "SELECT key FROM charges");
        sqlite3_close(database);
        sqlite3_free(uri);
    }
    globfree(&stores);
    ck_assert(filed_groups > 0 && filed_jobs > 0 && charges > 0);

    list_missing(&log_position_schema);
    for (int kind = 0; kind < RECORD_KINDS; kind++)
        list_missing(stored_schema(kind));
    VECTOR_FREE(seen);
    ck_assert_msg(missing.length == 0, "no stored record has%s", missing.text);
}
