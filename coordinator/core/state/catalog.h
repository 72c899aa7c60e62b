/* What nodes, groups and jobs have in common: an id, a name, an end, and being remembered a while.
 */
#pragma once

#include "coordinator/core/state/changes.h"
#include "protocol/client_messages.h"

#include <uthash.h>

struct entry {
    struct stored stored;
    struct id id;
    char *name;     /* NULL if it has none */
    char *note;     /* the last thing that befell it, or NULL */
    char *ended_by; /* who cancelled or removed it, or NULL */
    int64_t made_revision;
    int64_t ended_serial; /* zero while it lives */
    int64_t ended_age_ms;
    struct owner *owner; /* NULL if it is detached */
    struct chain waits;

    UT_hash_handle by_id;
    struct chain_link owned;
    struct chain_link in_catalog;
};

struct catalog {
    const char *noun;
    enum record_kind kind;
    void (*destroy)(struct coordinator *core, struct entry *entry);

    struct entry *by_id;    /* in the order they came */
    struct naming *by_name; /* the newest of each name, which is the live one if there is one */
    struct chain live;
    struct chain ended;    /* in the order they ended */
    struct chain recalled; /* as a search gave them; they are last in `by_id` */
};

/* Lists a new entry, which is then stored. `name` may be empty. */
void catalog_add(struct coordinator *core, struct catalog *catalog, struct entry *entry,
                 struct id id, const char *name);

void catalog_restore(struct coordinator *core, struct catalog *catalog, struct entry *entry,
                     int64_t serial, const struct entry_record *record, const char *name);
struct entry_record entry_to_record(const struct entry *entry);

/* Once everything is restored. */
void catalog_begin(struct catalog *catalog);

void catalog_end(struct coordinator *core, struct catalog *catalog, struct entry *entry);

/* The oldest ended entry if too many are in memory. */
struct entry *catalog_surplus(const struct coordinator *core, const struct catalog *catalog);

/* Takes an ended entry out of memory, and with catalog_forget out of the store as well. */
void catalog_drop(struct coordinator *core, struct catalog *catalog, struct entry *entry);
void catalog_forget(struct coordinator *core, struct catalog *catalog, struct entry *entry);

void catalog_free(struct coordinator *core, struct catalog *catalog);

struct entry *catalog_find(const struct catalog *catalog, struct id id);
struct entry *catalog_find_name(const struct catalog *catalog, const char *name); /* the newest */
struct entry *catalog_find_live_name(const struct catalog *catalog, const char *name);

/* These two say what was not found. */
struct entry *catalog_get(const struct catalog *catalog, struct id id, struct error *error);
struct entry *catalog_resolve(const struct catalog *catalog, const char *reference,
                              struct error *error);

/* What the history may add to the meaning of a reference. SEARCH_NONE if nothing. */
struct history_search catalog_search_for(const struct catalog *catalog, const char *reference);

/* Refuses one more past `limit` live ones, or under the name of a live one. */
bool catalog_admits(const struct catalog *catalog, const char *name, uint32_t limit,
                    struct error *error);

/* The first entry after a page's cursor, in the order they came. It may be a recalled one. */
struct entry *catalog_after(const struct catalog *catalog, struct page_cursor cursor);

static inline bool entry_is_live(const struct entry *entry)
{
    return entry->ended_serial == 0;
}

/* Its name, or the start of its id. */
struct entry_title {
    char text[MAX_NAME_BYTES + 1];
};
struct entry_title entry_title(const struct entry *entry);

/* NULL or "" clears the note. */
void entry_set_note(struct entry *entry, const char *note);
