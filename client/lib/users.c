/* Operations on people. */
#include "client/lib/operations.h"

gangway_call *gangway_whoami(gangway_client *client)
{
    return call_start(client, &(struct operation){.kind = OPERATION_WHOAMI}, call_take_result,
                      NULL);
}

gangway_call *gangway_user_list(gangway_client *client)
{
    return call_start(client, &(struct operation){.kind = OPERATION_USER_LIST}, call_take_listing,
                      NULL);
}

static bool check_terms(const struct gangway_user_terms *terms, struct error *error)
{
    const uint64_t both = GANGWAY_USER_ADMIN | GANGWAY_USER_NO_ADMIN;
    if ((terms->flags & both) == both || terms->flags & ~(both | GANGWAY_USER_MAX_PRIORITY))
        return fail(error, ERROR_INVALID, "a user's flags are unknown, or contradict each other");
    return (!terms->account || name_check(terms->account, "user's account", error)) &&
           (!terms->team || !*terms->team || name_check(terms->team, "team name", error));
}

static gangway_call *start_change(gangway_client *client, enum operation_kind kind,
                                  const char *name, const struct gangway_user_terms *given)
{
    struct gangway_user_terms terms;
    struct error error;
    if (!name_check(name, "user's name", &error) ||
        !convert_extras(given, &terms, sizeof(terms), &error) || !check_terms(&terms, &error))
        return call_refuse(client, &error);
    struct change_user change = {
        .name = name,
        .change = id_random(),
        .account = terms.account,
        .team = terms.team,
        .no_team = terms.team && !*terms.team,
        .admin = {terms.flags & (GANGWAY_USER_ADMIN | GANGWAY_USER_NO_ADMIN),
                  (terms.flags & GANGWAY_USER_ADMIN) != 0},
        .max_priority = {terms.flags & GANGWAY_USER_MAX_PRIORITY, terms.max_priority}};
    return call_start(client, &(struct operation){kind, .user_add = change}, call_take_result,
                      NULL);
}

gangway_call *gangway_user_add(gangway_client *client, const char *name,
                               const struct gangway_user_terms *terms)
{
    return start_change(client, OPERATION_USER_ADD, name, terms);
}

gangway_call *gangway_user_set(gangway_client *client, const char *name,
                               const struct gangway_user_terms *terms)
{
    return start_change(client, OPERATION_USER_SET, name, terms);
}

gangway_call *gangway_user_revoke(gangway_client *client, const char *name)
{
    return start_change(client, OPERATION_USER_REVOKE, name, NULL);
}
