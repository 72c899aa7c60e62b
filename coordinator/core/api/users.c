/* A user's key is the id of the change that added them, so a repeat gives the same token. */
#include "coordinator/core/api/users.h"
#include "coordinator/core/api/waits.h"
#include "coordinator/core/groups/holdings.h"
#include "coordinator/core/jobs/shelving.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._@-"

/* Plain letters only, so that no name can pass for another in a listing or a log. */
static bool check_name(const char *name, const char *what, struct error *error)
{
    size_t length = strlen(name);
    return (length && length <= MAX_USER_NAME_BYTES && strspn(name, NAME_LETTERS) == length &&
            *name != '-') ||
           fail(error, ERROR_INVALID,
                "'%s' cannot be %s: use 1 to %d letters, digits and . _ @ -, with no dash first",
                name, what, MAX_USER_NAME_BYTES);
}

static bool apply(const struct change_user *change, struct user_record *record, struct error *error)
{
    if (*change->account)
        record->account = change->account;
    if (*change->team || change->no_team)
        record->team = change->team;
    if (change->admin.set)
        record->admin = change->admin.value;
    if (change->max_priority.set)
        record->max_priority = change->max_priority.value;
    if (strcmp(record->account, "root") == 0)
        return fail(error, ERROR_INVALID, "no user's ranks run as root: give another --account");
    if (record->max_priority < INT32_MIN || record->max_priority > INT32_MAX)
        return fail(error, ERROR_INVALID, "a priority is from %d to %d", INT32_MIN, INT32_MAX);
    return check_name(record->account, "an account", error) &&
           (!*change->team || name_check(change->team, "team name", error));
}

static void put(struct coordinator *core, const struct change_user *change,
                struct user_record record, const char *state)
{
    record.last_change = change->change;
    record.changed_revision = journal_next_revision(core);
    const struct user *earlier = user_find(core, record.name);
    bool leaves_or_returns = user_is_revoked(earlier) != (record.revoked_at != 0);
    if (leaves_or_returns || (earlier && strcmp(earlier->record->team, record.team) != 0))
        groups_touch_of_user(core, record.name);
    const struct user_record *now = user_put(core, &record)->record;
    const char *terms = SCRATCH_TEXT(
        core, "account %s, team %s, %s", now->account, *now->team ? now->team : "none",
        now->admin ? "administrator"
                   : SCRATCH_TEXT(core, "priority up to %lld", (long long)now->max_priority));
    event_add(
        core, &(struct entry){.id = now->key, .name = (char *)now->name},
        (struct event){.kind = EVENT_USER, .state = state, .reason = now->revoked_at ? "" : terms});
    if (leaves_or_returns)
        jobs_follow_users(core);
}

bool user_add(struct coordinator *core, const struct change_user *change, struct error *error)
{
    const struct user *earlier = user_find(core, change->name);
    if (!check_name(change->name, "a user's name", error))
        return false;
    if (strcasecmp(change->name, ADMINISTRATOR) == 0)
        return fail(error, ERROR_INVALID, "'" ADMINISTRATOR "' means the cluster's own token");
    if (earlier && !earlier->record->revoked_at)
        return fail(error, ERROR_REFUSED,
                    "there is a user %s already: for a new token, revoke them and add them again",
                    change->name);
    if (user_find_key(core, change->change))
        return fail(error, ERROR_INVALID, "the id of the new key is taken");
    if (!earlier && HASH_CNT(by_name, core->users.by_name) >= MAX_USERS)
        return fail(error, ERROR_REFUSED, "there are %d users, which is the limit", MAX_USERS);
    /* Someone who comes back keeps their account and team, but no rights. */
    struct user_record record = {.name = change->name,
                                 .account = earlier ? earlier->record->account : change->name,
                                 .team = earlier ? earlier->record->team : "",
                                 .key = change->change,
                                 .keyed_serial = core->counters.serial,
                                 .added_at = core->now.wall_ms};
    if (!apply(change, &record, error))
        return false;
    put(core, change, record, "ADDED");
    return true;
}

static const struct user *get(const struct coordinator *core, const char *name, struct error *error)
{
    const struct user *user = user_find(core, name);
    if (!user)
        error_set(error, ERROR_NOT_FOUND, "no user is named %s: 'gangway user list' has them all",
                  name);
    return user;
}

bool user_set(struct coordinator *core, const struct change_user *change, struct error *error)
{
    const struct user *user = get(core, change->name, error);
    if (!user)
        return false;
    struct user_record record = *user->record;
    if (!apply(change, &record, error))
        return false;
    put(core, change, record, "CHANGED");
    return true;
}

void peer_shut_out(struct coordinator *core, struct peer *peer, const struct error *why)
{
    waits_drop(core, peer);
    peer_notify(core, peer,
                &(struct message){MESSAGE_RESULTS,
                                  .results.shut_out = &(struct refusal){why->code, why->message}});
}

bool user_revoke(struct coordinator *core, const struct change_user *change, struct error *error)
{
    const struct user *user = get(core, change->name, error);
    if (!user || user->record->revoked_at)
        return user;
    /* They would be shut out before they heard that it was done. */
    if (strcmp(core->users.author, change->name) == 0)
        return fail(error, ERROR_REFUSED,
                    "nobody can revoke their own token: ask an administrator");
    struct user_record record = *user->record;
    record.revoked_at = core->now.wall_ms;
    put(core, change, record, "REVOKED");
    for (struct peer *peer = core->peers.by_connection; peer; peer = peer->hh.next) {
        struct identity identity;
        struct error why;
        /* One that is not parked is told at its next poll, and gets no result before that. */
        if (peer->parked && !access_identify(core, peer->principal, &identity, &why))
            peer_shut_out(core, peer, &why);
    }
    return true;
}

struct user_view view_user(const struct user *user)
{
    const struct user_record *record = user->record;
    return (struct user_view){.name = record->name,
                              .account = record->account,
                              .team = record->team,
                              .admin = record->admin,
                              .max_priority = {!record->admin, record->max_priority},
                              .key = record->key,
                              .added_at = record->added_at,
                              .revoked_at = record->revoked_at};
}

struct user_view view_identity(const struct identity *identity)
{
    struct user_view view = {.name = ADMINISTRATOR, .admin = true};
    if (identity->user)
        view = view_user(identity->user);
    view.job = identity->job;
    return view;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct user_view *)a)->name, ((const struct user_view *)b)->name);
}

struct user_page view_users(const struct coordinator *core)
{
    struct user_page page = {.items.items = ARENA_NEW(&core->work->scratch, struct user_view,
                                                      HASH_CNT(by_name, core->users.by_name))};
    for (const struct user *user = core->users.by_name; user; user = user->by_name.next)
        page.items.items[page.items.count++] = view_user(user);
    SORT(page.items, compare_names);
    return page;
}
