/* The people who have a personal token, and whose a group or a job is. */
#pragma once

#include "coordinator/core/state/catalog.h"

/* It lasts as long as the core. */
struct user {
    struct stored stored;
    struct user_record *record; /* replaced by each change */
    UT_hash_handle by_name;
    UT_hash_handle by_key;
};

struct users {
    struct user *by_name;
    struct user *by_key;
    const char *author; /* while a call is served: whose it is */
};

/* Both find a revoked user too. */
struct user *user_find(const struct coordinator *core, const char *name);
struct user *user_find_key(const struct coordinator *core, struct id key);

/* Who made a group or a job. NULL if it was made with the cluster's token, under whatever name. */
struct user *user_of(const struct coordinator *core, const struct entry *entry);

static inline bool user_is_revoked(const struct user *user)
{
    return user && user->record->revoked_at;
}

/* Adds the user of that name, or replaces their record; and has it stored. */
struct user *user_put(struct coordinator *core, const struct user_record *record);

/* False if the name or the key is taken. */
bool user_restore(struct coordinator *core, int64_t serial, const struct user_record *record);

void users_free(struct coordinator *core);

/* If a call is being served, its author is the one who ends this. */
void entry_note_ender(const struct coordinator *core, struct entry *entry);
