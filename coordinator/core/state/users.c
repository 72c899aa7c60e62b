/* Finding users by name and by key. api/users.c decides what may change. */
#include "coordinator/core/state/users.h"
#include "coordinator/core/state/state.h"

struct user *user_find(const struct coordinator *core, const char *name)
{
    struct user *user;
    HASH_FIND(by_name, core->users.by_name, name, strlen(name), user);
    return user;
}

struct user *user_find_key(const struct coordinator *core, struct id key)
{
    struct user *user;
    HASH_FIND(by_key, core->users.by_key, &key, sizeof(key), user);
    return user;
}

struct user *user_of(const struct coordinator *core, const struct entry *entry)
{
    const char *account = entry->stored.kind == RECORD_GROUP ? AS_GROUP(entry)->spec->account
                                                             : AS_JOB(entry)->spec->launch.account;
    return *account ? user_find(core, entry_user(entry)) : NULL;
}

static void list(struct users *users, struct user *user, const struct user_record *record)
{
    user->record = schema_must_clone(&user_record_schema, record);
    const char *name = user->record->name;
    HASH_ADD_KEYPTR(by_name, users->by_name, name, strlen(name), user);
    HASH_ADD_KEYPTR(by_key, users->by_key, &user->record->key, sizeof(struct id), user);
}

static void unlist(struct users *users, struct user *user)
{
    assert(users->by_name && users->by_key);
    HASH_DELETE(by_name, users->by_name, user);
    HASH_DELETE(by_key, users->by_key, user);
}

static struct user *user_new(int64_t serial)
{
    struct user *user = NEW(struct user);
    user->stored = (struct stored){.kind = RECORD_USER, .serial = serial};
    return user;
}

struct user *user_put(struct coordinator *core, const struct user_record *record)
{
    struct user *user = user_find(core, record->name);
    if (user)
        unlist(&core->users, user);
    else
        user = user_new(++core->counters.serial);
    struct user_record *previous = user->record;
    list(&core->users, user, record);
    free(previous);
    journal_change(core, &user->stored);
    return user;
}

bool user_restore(struct coordinator *core, int64_t serial, const struct user_record *record)
{
    if (user_find(core, record->name) || user_find_key(core, record->key))
        return false;
    list(&core->users, user_new(serial), record);
    return true;
}

void users_free(struct coordinator *core)
{
    for (struct user *user = core->users.by_name, *next; user; user = next) {
        next = user->by_name.next;
        unlist(&core->users, user);
        free(user->record);
        free(user);
    }
}

void entry_note_ender(const struct coordinator *core, struct entry *entry)
{
    if (core->users.author && !entry->ended_by)
        entry->ended_by = must_copy_text(core->users.author);
}
