/* Operations on users and teams, and what they have used. */
#include "coordinator/core/api/handlers.h"
#include "coordinator/core/api/users.h"
#include "coordinator/core/groups/teams.h"
#include "coordinator/core/report/shares.h"

bool serve_whoami(struct serving *call)
{
    call->payload = (struct payload){PAYLOAD_USER, .user = view_identity(&call->identity)};
    return true;
}

bool serve_user_list(struct serving *call)
{
    call->payload = (struct payload){PAYLOAD_USERS, .users = view_users(call->core)};
    return true;
}

static bool change_user(struct serving *call, const struct change_user *change,
                        bool (*make)(struct coordinator *, const struct change_user *,
                                     struct error *))
{
    if (!id_is_set(change->change))
        return fail(call->error, ERROR_INVALID, "an id is missing");
    const struct user *user = user_find(call->core, change->name);
    bool repeat = user && id_equal(user->record->last_change, change->change);
    if (!repeat && !((!user || call_is_recent(call, user->record->changed_revision)) &&
                     make(call->core, change, call->error)))
        return false;
    call->payload =
        (struct payload){PAYLOAD_USER, .user = view_user(user_find(call->core, change->name))};
    return true;
}

bool serve_user_add(struct serving *call)
{
    const struct change_user *add = &call->operation->user_add;
    struct coordinator *core = call->core;
    const char *token =
        core->io.issue_token(core->io.context, (struct principal){PRINCIPAL_USER, add->change},
                             &core->work->scratch, call->error);
    if (!token || !change_user(call, add, user_add))
        return false;
    call->payload = (struct payload){PAYLOAD_NEW_USER, .new_user = {add->name, token}};
    return true;
}

bool serve_user_set(struct serving *call)
{
    return change_user(call, &call->operation->user_set, user_set);
}

bool serve_user_revoke(struct serving *call)
{
    return change_user(call, &call->operation->user_revoke, user_revoke);
}

bool serve_usage(struct serving *call)
{
    struct history_search search;
    if (!view_usage_search(call->core, &call->operation->usage, &search, call->error) ||
        !call_recall(call, search))
        return false;
    call->payload = (struct payload){PAYLOAD_USAGE, .usage = view_usage(call->core)};
    return true;
}

bool serve_team_set(struct serving *call)
{
    const struct set_team *set = &call->operation->team_set;
    return team_is_as_set(call->core, set) ||
           (call_is_recent(call, call->core->counters.teams_revision) &&
            team_set(call->core, set, call->error));
}

bool serve_team_list(struct serving *call)
{
    call->payload = (struct payload){PAYLOAD_TEAMS, .teams = view_teams(call->core)};
    return true;
}

bool serve_team_remove(struct serving *call)
{
    const char *name = call->operation->team_remove.reference;
    const struct team *team = team_find(call->core, name);
    if (call->repeated && !(team && team->stored.serial))
        return true;
    return call_is_recent(call, call->core->counters.teams_revision) &&
           team_remove(call->core, name, call->error);
}
