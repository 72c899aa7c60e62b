/* Finding entries by id, name or prefix, and keeping the live apart from the ended. */
#include "coordinator/core/state/catalog.h"
#include "coordinator/core/state/state.h"

#include <stdio.h>

/* Apart from its entry, since most have no name. */
struct naming {
    UT_hash_handle hh;
    struct entry *entry;
    char name[];
};

static struct naming *naming_of(const struct entry *entry)
{
    return entry->name ? CONTAINER_OF(entry->name, struct naming, name) : NULL;
}

struct entry *catalog_find_name(const struct catalog *catalog, const char *name)
{
    struct naming *naming;
    HASH_FIND_STR(catalog->by_name, name, naming);
    return naming ? naming->entry : NULL;
}

/* False if the name means another entry. */
static bool unlist_name(struct catalog *catalog, const struct entry *entry)
{
    struct naming *naming = naming_of(entry);
    if (!naming || catalog_find_name(catalog, entry->name) != entry)
        return false;
    HASH_DELETE(hh, catalog->by_name, naming);
    return true;
}

static struct chain *chain_of(struct catalog *catalog, const struct entry *entry)
{
    return entry->stored.recalled ? &catalog->recalled
           : entry_is_live(entry) ? &catalog->live
                                  : &catalog->ended;
}

/* A name means its newest entry. */
static void list_name(struct catalog *catalog, struct entry *entry)
{
    struct entry *other = catalog_find_name(catalog, entry->name);
    if (other && other->stored.serial > entry->stored.serial)
        return;
    if (other)
        unlist_name(catalog, other);
    struct naming *naming = naming_of(entry);
    HASH_ADD_STR(catalog->by_name, name, naming);
}

static void list_entry(struct catalog *catalog, struct entry *entry, int64_t serial,
                       const char *name)
{
    entry->stored.kind = catalog->kind;
    entry->stored.serial = serial;
    HASH_ADD(by_id, catalog->by_id, id, sizeof(entry->id), entry);
    chain_append(chain_of(catalog, entry), &entry->in_catalog);
    if (!name || !*name)
        return;
    struct naming *naming = must_allocate(1, sizeof(*naming) + strlen(name) + 1);
    naming->entry = entry;
    entry->name = memcpy(naming->name, name, strlen(name) + 1);
    list_name(catalog, entry);
}

void catalog_add(struct coordinator *core, struct catalog *catalog, struct entry *entry,
                 struct id id, const char *name)
{
    entry->id = id;
    entry->made_revision = journal_next_revision(core);
    list_entry(catalog, entry, ++core->counters.serial, name);
    journal_change(core, &entry->stored);
}

void catalog_restore(struct coordinator *core, struct catalog *catalog, struct entry *entry,
                     int64_t serial, const struct entry_record *record, const char *name)
{
    entry->id = record->id;
    entry->made_revision = record->made_revision;
    entry->ended_serial = record->ended_serial;
    entry->ended_age_ms = record->ended_age_ms;
    entry->stored.recalled = core->history.found;
    entry_set_note(entry, record->note);
    entry->ended_by = *record->ended_by ? must_copy_text(record->ended_by) : NULL;
    list_entry(catalog, entry, serial, name);
    if (id_is_set(record->owner) && entry_is_live(entry) && catalog->kind != RECORD_NODE)
        owner_adopt(owner_get(core, record->owner), entry);
}

struct entry_record entry_to_record(const struct entry *entry)
{
    return (struct entry_record){
        .id = entry->id,
        .owner = entry->owner ? entry->owner->id : (struct id){{0}},
        .made_revision = entry->made_revision,
        .ended_serial = entry->ended_serial,
        .ended_age_ms = entry->ended_age_ms,
        .ended_by = entry->ended_by,
        .note = entry->note,
    };
}

static int64_t ended_serial(struct chain_link *link)
{
    return CONTAINER_OF(link, struct entry, in_catalog)->ended_serial;
}

void catalog_begin(struct catalog *catalog)
{
    chain_sort(&catalog->ended, ended_serial);
}

void catalog_end(struct coordinator *core, struct catalog *catalog, struct entry *entry)
{
    assert(entry_is_live(entry));
    entry->ended_serial = ++core->counters.serial;
    entry->ended_age_ms = history_age_ms(core);
    chain_remove(&catalog->live, &entry->in_catalog);
    chain_append(&catalog->ended, &entry->in_catalog);
    owner_release(entry);
    journal_change(core, &entry->stored);
}

struct entry *catalog_surplus(const struct coordinator *core, const struct catalog *catalog)
{
    if (catalog->ended.count <= core->options.remembered)
        return NULL;
    return CHAIN_ITEM(catalog->ended.first, struct entry, in_catalog);
}

static void destroy(struct coordinator *core, struct catalog *catalog, struct entry *entry)
{
    assert(catalog->by_id);
    HASH_DELETE(by_id, catalog->by_id, entry);
    unlist_name(catalog, entry);
    free(naming_of(entry));
    free(entry->note);
    free(entry->ended_by);
    catalog->destroy(core, entry);
}

void catalog_drop(struct coordinator *core, struct catalog *catalog, struct entry *entry)
{
    assert(!entry_is_live(entry) && !entry->waits.first);
    chain_remove(chain_of(catalog, entry), &entry->in_catalog);
    destroy(core, catalog, entry);
}

/* Names follow each other in time, so the one before it is the last of that name to end earlier. */
static void pass_name_back(struct catalog *catalog, struct entry *entry)
{
    for (struct chain_link *link = entry->in_catalog.previous; link; link = link->previous) {
        struct entry *older = CONTAINER_OF(link, struct entry, in_catalog);
        if (older->name && strcmp(older->name, entry->name) == 0) {
            list_name(catalog, older);
            return;
        }
    }
}

void catalog_forget(struct coordinator *core, struct catalog *catalog, struct entry *entry)
{
    core->counters.forgotten_revision =
        MAX(core->counters.forgotten_revision, entry->made_revision);
    core->history.filed[entry_ending(entry)] -= entry->stored.recalled;
    if (unlist_name(catalog, entry))
        pass_name_back(catalog, entry);
    journal_delete(core, &entry->stored);
    catalog_drop(core, catalog, entry);
}

void catalog_free(struct coordinator *core, struct catalog *catalog)
{
    EACH_IN_CHAIN (entry, catalog->live, struct entry, in_catalog)
        destroy(core, catalog, entry);
    EACH_IN_CHAIN (entry, catalog->ended, struct entry, in_catalog)
        destroy(core, catalog, entry);
}

struct entry *catalog_find(const struct catalog *catalog, struct id id)
{
    struct entry *entry;
    HASH_FIND(by_id, catalog->by_id, &id, sizeof(id), entry);
    return entry;
}

struct entry *catalog_find_live_name(const struct catalog *catalog, const char *name)
{
    struct entry *entry = catalog_find_name(catalog, name);
    return entry && entry_is_live(entry) ? entry : NULL;
}

static struct entry *not_found(const struct catalog *catalog, const char *reference,
                               struct error *error)
{
    error_set(error, ERROR_NOT_FOUND,
              "there is no %s '%s': `gangway %s list` shows those there are", catalog->noun,
              reference, catalog->noun);
    return NULL;
}

struct entry *catalog_get(const struct catalog *catalog, struct id id, struct error *error)
{
    struct entry *entry = catalog_find(catalog, id);
    return entry ? entry : not_found(catalog, id_text(id).text, error);
}

static bool is_id_prefix(const char *reference)
{
    size_t digits = strspn(reference, "0123456789abcdefABCDEF");
    return digits && digits <= ID_DIGITS && !reference[digits];
}

/* The lowest id with that prefix, or the highest. */
static struct id id_filled(const char *prefix, char digit)
{
    char text[ID_DIGITS + 1] = {0};
    memset(text, digit, ID_DIGITS);
    for (size_t i = 0; prefix[i]; i++)
        text[i] = prefix[i];
    struct id id;
    id_parse(text, &id);
    return id;
}

struct history_search catalog_search_for(const struct catalog *catalog, const char *reference)
{
    struct id id;
    if (id_parse(reference, &id) ? catalog_find(catalog, id)
                                 : catalog_find_name(catalog, reference))
        return (struct history_search){.kind = SEARCH_NONE};
    struct history_search search = {SEARCH_REFERENCE,
                                    .reference = {.kind = catalog->kind, .name = reference}};
    if (is_id_prefix(reference)) {
        search.reference.first_id = id_filled(reference, '0');
        search.reference.last_id = id_filled(reference, 'f');
    }
    return search;
}

struct entry *catalog_resolve(const struct catalog *catalog, const char *reference,
                              struct error *error)
{
    struct id id;
    bool whole_id = id_parse(reference, &id);
    struct entry *found = whole_id ? catalog_find(catalog, id) : NULL;
    if (!found)
        found = catalog_find_name(catalog, reference);
    if (found)
        return found;

    bool is_prefix = !whole_id && is_id_prefix(reference);
    for (struct entry *entry = catalog->by_id; is_prefix && entry; entry = entry->by_id.next) {
        if (!id_has_prefix(entry->id, reference))
            continue;
        if (found) {
            error_set(error, ERROR_REFUSED, "'%s' starts the id of several %ss: give more of it",
                      reference, catalog->noun);
            return NULL;
        }
        found = entry;
    }
    return found ? found : not_found(catalog, reference, error);
}

bool catalog_admits(const struct catalog *catalog, const char *name, uint32_t limit,
                    struct error *error)
{
    if (catalog->live.count >= limit)
        return fail(error, ERROR_REFUSED, "the cluster is at its limit of %u live %ss", limit,
                    catalog->noun);
    const struct entry *holder = catalog_find_live_name(catalog, name);
    if (holder)
        return fail(error, ERROR_REFUSED,
                    "the name '%s' is taken by %s %s: choose another, or end that %s first", name,
                    catalog->noun, id_short_text(holder->id).text, catalog->noun);
    return true;
}

struct entry *catalog_after(const struct catalog *catalog, struct page_cursor cursor)
{
    struct entry *entry = catalog_find(catalog, cursor.id);
    if (entry)
        return entry->by_id.next;
    entry = catalog->by_id;
    while (entry && !entry->stored.recalled && entry->stored.serial <= cursor.serial)
        entry = entry->by_id.next;
    return entry;
}

struct entry_title entry_title(const struct entry *entry)
{
    struct entry_title title;
    snprintf(title.text, sizeof(title.text), "%s",
             entry->name ? entry->name : id_short_text(entry->id).text);
    return title;
}

/* A longer text could be written to the store, but never read back. */
static char *copy_as_sentence(const char *text)
{
    struct sentence sentence = {0};
    sentence_add(&sentence, "%s", text);
    return must_copy_text(sentence.text);
}

void entry_set_note(struct entry *entry, const char *note)
{
    char *copy = note && *note ? copy_as_sentence(note) : NULL;
    free(entry->note);
    entry->note = copy;
}
