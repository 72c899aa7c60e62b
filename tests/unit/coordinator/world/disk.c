#include "tests/unit/coordinator/world/disk.h"

#include "common/memory.h"
#include "coordinator/core/state/charges.h"

static void erase(struct record **table, int64_t key)
{
    struct record *record;
    HASH_FIND(hh, *table, &key, sizeof(key), record);
    if (record)
        HASH_DELETE(hh, *table, record);
    free(record);
}

static void put(struct disk *disk, const struct record_change *change)
{
    struct bytes bytes = change->bytes;
    if (change->is_charge) {
        erase(&disk->charges, change->key);
    } else {
        erase(&disk->records, change->key);
        erase(&disk->history, change->key);
    }
    if (!bytes.size || ((change->filed || change->is_charge) && disk->loses_history))
        return;
    const struct history_terms *terms = change->filed;
    size_t texts = terms ? strlen(terms->name) + strlen(terms->user) + 2 : 0;
    struct record *record = must_allocate(1, sizeof(*record) + bytes.size + texts);
    record->key = change->key;
    record->size = bytes.size;
    char *name = mempcpy(record->data, bytes.data, bytes.size);
    if (terms) {
        char *user = stpcpy(name, terms->name) + 1;
        stpcpy(user, terms->user);
        record->terms =
            (struct history_terms){terms->id, name, user, terms->ending, terms->ended_age_ms};
    }
    struct record **table = change->is_charge ? &disk->charges
                            : terms           ? &disk->history
                                              : &disk->records;
    HASH_ADD(hh, *table, key, sizeof(record->key), record);
}

bool disk_write(struct disk *disk, const struct record_change *changes, size_t count,
                struct error *error)
{
    if (disk->full)
        return fail(error, ERROR_FAILED, "the disk is full");
    for (size_t i = 0; i < count; i++)
        put(disk, &changes[i]);
    disk->transactions++;
    return true;
}

static int compare_keys(const struct record *a, const struct record *b)
{
    return COMPARE(a->key, b->key);
}

static int compare_ends(const struct record *a, const struct record *b)
{
    return COMPARE(a->terms.ended_age_ms, b->terms.ended_age_ms) ?: compare_keys(a, b);
}

static bool has_term(const char *value, const char *term)
{
    return !*term || strcmp(value, term) == 0;
}

static bool matches(const struct record *record, const struct history_search *search)
{
    const struct history_terms *terms = &record->terms;
    int64_t kind = record->key >> RECORD_SERIAL_BITS;
    if (search->kind == SEARCH_OLDEST)
        return kind == search->oldest.kind && terms->ended_age_ms <= search->oldest.ended_age_ms;
    if (search->kind == SEARCH_REFERENCE)
        return kind == search->reference.kind &&
               memcmp(&terms->id, &search->reference.first_id, ID_BYTES) >= 0 &&
               memcmp(&terms->id, &search->reference.last_id, ID_BYTES) <= 0;
    const struct page_search *page = &search->page;
    return kind == page->after_key >> RECORD_SERIAL_BITS && record->key > page->after_key &&
           has_term(terms->name, page->name) && has_term(terms->user, page->user) &&
           (!page->ending || page->ending == terms->ending);
}

static struct history_row row_of(const struct record *record)
{
    return (struct history_row){
        record->key, record->terms.id, record->terms.ending, {record->data, record->size}};
}

static const struct record *newest_named(const struct disk *disk,
                                         const struct reference_search *search)
{
    const struct record *newest = NULL;
    for (const struct record *record = disk->history; record; record = record->hh.next)
        if (record->key >> RECORD_SERIAL_BITS == search->kind && *search->name &&
            strcmp(record->terms.name, search->name) == 0)
            newest = record;
    return newest;
}

static struct history_found sum_charges(struct disk *disk, const struct usage_search *search,
                                        uint32_t most, struct arena *arena)
{
    struct history_found found = {0};
    struct usage_sums sums = {.by = search->by, .from_ms = search->after.from, .arena = arena};
    HASH_SORT(disk->charges, compare_keys);
    for (const struct record *record = disk->charges; record && most; record = record->hh.next) {
        if (record->key <= search->after.key)
            continue;
        usage_sums_add(&sums, row_of(record).bytes);
        if (--most == 0)
            found.reached_key = record->key;
    }
    found.usage = usage_sums_end(&sums);
    return found;
}

struct history_found disk_search(struct disk *disk, const struct history_search *search,
                                 uint32_t page_rows, struct arena *arena)
{
    disk->searches++;
    if (search->kind == SEARCH_BACKUP) /* one that is still being made */
        return (struct history_found){0};
    if (search->kind == SEARCH_USAGE)
        return sum_charges(disk, &search->usage, page_rows, arena);
    struct history_row_list rows = {ARENA_NEW(arena, struct history_row, SEARCH_ROWS), 0};
    if (search->kind == SEARCH_IDS) {
        EACH (wanted, search->ids.ids)
            for (const struct record *record = disk->history; record; record = record->hh.next)
                if (id_equal(record->terms.id, wanted->id))
                    rows.items[rows.count++] = row_of(record);
        return (struct history_found){.rows = rows};
    }
    HASH_SORT(disk->history, (search->kind == SEARCH_OLDEST ? compare_ends : compare_keys));
    const struct record *named =
        search->kind == SEARCH_REFERENCE ? newest_named(disk, &search->reference) : NULL;
    if (named)
        rows.items[rows.count++] = row_of(named);
    uint32_t most = search->kind == SEARCH_OLDEST ? search->oldest.most
                    : search->kind == SEARCH_PAGE ? page_rows
                                                  : 2;
    for (const struct record *record = disk->history; record && !named && rows.count < most;
         record = record->hh.next)
        if (matches(record, search))
            rows.items[rows.count++] = row_of(record);
    bool is_cut = search->kind == SEARCH_PAGE && rows.count == most;
    return (struct history_found){.rows = rows,
                                  .reached_key = is_cut ? rows.items[most - 1].key : 0};
}

bool disk_load(struct disk *disk, struct coordinator *core, struct error *error)
{
    HASH_SORT(disk->records, compare_keys);
    for (const struct record *record = disk->records; record; record = record->hh.next)
        if (!coordinator_load(core, record->key, row_of(record).bytes, error))
            return false;
    return true;
}

struct disk disk_copy(const struct disk *disk)
{
    struct disk copy = {0};
    for (const struct record *record = disk->records; record; record = record->hh.next)
        put(&copy, &(struct record_change){record->key, .bytes = row_of(record).bytes});
    for (const struct record *record = disk->history; record; record = record->hh.next)
        put(&copy,
            &(struct record_change){record->key, row_of(record).bytes, .filed = &record->terms});
    for (const struct record *record = disk->charges; record; record = record->hh.next)
        put(&copy, &(struct record_change){record->key, row_of(record).bytes, .is_charge = true});
    return copy;
}

void disk_restore(struct disk *disk, struct disk *backup)
{
    disk_wipe(disk);
    disk->records = backup->records;
    disk->history = backup->history;
    disk->charges = backup->charges;
    backup->records = backup->history = backup->charges = NULL;
}

static void wipe(struct record **table)
{
    struct record *record = *table;
    HASH_CLEAR(hh, *table);
    for (struct record *next; record; record = next) {
        next = record->hh.next;
        free(record);
    }
}

void disk_wipe(struct disk *disk)
{
    wipe(&disk->records);
    wipe(&disk->history);
    wipe(&disk->charges);
}
