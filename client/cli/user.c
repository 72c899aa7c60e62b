/* `gangway user ...` and `gangway whoami`. */
#include "client/cli/cluster.h"
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "protocol/users.h"

#include <stdio.h>

static const char *rights_of(const struct user_view *user)
{
    return user->revoked_at ? "revoked" : user->admin ? "administrator" : "user";
}

static void print_user(const void *view)
{
    const struct user_view *user = view;
    print_field("User", COLOUR_NONE, user->name);
    print_field("Rights", COLOUR_NONE, rights_of(user));
    print_field("Account", COLOUR_NONE, user->account);
    print_field("Team", COLOUR_NONE, user->team);
    struct sentence priority = {0};
    if (user->max_priority.set)
        sentence_add(&priority, "up to %lld", (long long)user->max_priority.value);
    print_field("Priority", COLOUR_NONE, priority.text);
    print_field("As job", COLOUR_NONE, maybe_id_text(user->job).text);
}

static int show_user(struct invocation *invocation, gangway_call *call)
{
    return print_view(invocation, &user_view_schema, FETCH(call, user_view, &invocation->arena),
                      print_user);
}

static int run_whoami(struct invocation *invocation)
{
    return show_user(invocation, gangway_whoami(cluster_client(invocation)));
}

static struct gangway_user_terms terms_from_flags(struct invocation *invocation)
{
    return (struct gangway_user_terms){
        .size = sizeof(struct gangway_user_terms),
        .flags = (flag_given(invocation, "admin") ? GANGWAY_USER_ADMIN : 0) |
                 (flag_given(invocation, "max-priority") ? GANGWAY_USER_MAX_PRIORITY : 0),
        .account = flag_text(invocation, "account"),
        .team = flag_text(invocation, "team"),
        .max_priority = flag_integer(invocation, "max-priority", INT32_MIN, INT32_MAX, 0)};
}

/* Only the token goes to standard output, so that it can be put in a file. */
static void print_new_user(const void *view)
{
    const struct new_user *added = view;
    puts(added->token);
    complain("added %s. Give them this token, which is not shown again, for:", added->name);
    complain("  gangway connect HEAD --token-file FILE");
}

static int run_add(struct invocation *invocation)
{
    struct gangway_user_terms terms = terms_from_flags(invocation);
    gangway_call *add =
        gangway_user_add(cluster_client(invocation), invocation->operands.items[0], &terms);
    return print_view(invocation, &new_user_schema, FETCH(add, new_user, &invocation->arena),
                      print_new_user);
}

static int run_set(struct invocation *invocation)
{
    flags_exclude(invocation, "admin", "no-admin");
    flags_exclude(invocation, "team", "no-team");
    struct gangway_user_terms terms = terms_from_flags(invocation);
    if (flag_given(invocation, "no-admin"))
        terms.flags |= GANGWAY_USER_NO_ADMIN;
    if (flag_given(invocation, "no-team"))
        terms.team = "";
    if (!terms.flags && !terms.account && !terms.team)
        quit_with(EXIT_INVALID, "say what to change: 'gangway user set --help' lists the flags");
    return show_user(invocation, gangway_user_set(cluster_client(invocation),
                                                  invocation->operands.items[0], &terms));
}

static int run_revoke(struct invocation *invocation)
{
    int status = show_user(
        invocation, gangway_user_revoke(cluster_client(invocation), invocation->operands.items[0]));
    if (!flag_given(invocation, "json"))
        complain("their detached jobs that run go on, and what waits will not start; 'gangway job "
                 "cancel --user' ends both");
    return status;
}

static void add_row(const void *item, void *table)
{
    const struct user_view *user = item;
    table_add(table, "%s", user->name);
    table_add(table, "%s", rights_of(user));
    table_add(table, "%s", user->account);
    table_add(table, "%s", user->team);
    table_add(table, "%s", maybe_integer_text(user->max_priority).text);
}

static int run_list(struct invocation *invocation)
{
    return print_listing(invocation, gangway_user_list(cluster_client(invocation)),
                         "NAME\tRIGHTS\tACCOUNT\tTEAM\tMAX PRIORITY", add_row,
                         "No users. 'gangway user add NAME' gives someone a token of their own.");
}

const struct command whoami_command = {
    .name = "whoami",
    .summary = "Show whose token you are using, and what it may do",
    .example = "gangway whoami",
    .flags = {json_flags, cluster_flags},
    .run = run_whoami,
};

static const struct flag user_flags[] = {
    FLAG("account", "UNIX-NAME", "the account that their ranks run under (at first: NAME)"),
    FLAG("team", "TEAM", "the team whose share they use"),
    FLAG("admin", NULL, "let them drain, stop, manage people, and act on anybody's work"),
    FLAG("max-priority", "N", "the highest priority that they may ask for (at first: 0)"),
    {0},
};

const struct command user_add_command = {
    .name = "user add",
    ONE_OPERAND("NAME"),
    .summary = "Add a person, and print their token",
    .details = "Adding a revoked user again gives them a new token, and their jobs back.",
    .example = "gangway user add alice --team vision > alice.token",
    .flags = {user_flags, json_flags, cluster_flags},
    .run = run_add,
};

const struct command user_list_command = {
    .name = "user list",
    .summary = "List the people, revoked ones included",
    .example = "gangway user list",
    .flags = {json_flags, cluster_flags},
    .run = run_list,
};

static const struct flag undoing_flags[] = {
    FLAG("no-team", NULL, "take them out of their team"),
    FLAG("no-admin", NULL, "make them an ordinary user"),
    {0},
};

const struct command user_set_command = {
    .name = "user set",
    ONE_OPERAND("NAME"),
    .summary = "Change a person's account, team or rights",
    .details =
        "Their token stays the same. What they have submitted keeps its account and priority.",
    .example = "gangway user set alice --max-priority 10",
    .flags = {user_flags, undoing_flags, json_flags, cluster_flags},
    .run = run_set,
};

const struct command user_revoke_command = {
    .name = "user revoke",
    ONE_OPERAND("NAME"),
    .summary = "End a person's token, on open connections too",
    .details = "Their detached jobs that run go on. What waits is kept, and starts only if they "
               "are\nadded again. 'gangway job cancel --user NAME' ends all their jobs.",
    .example = "gangway user revoke alice",
    .flags = {json_flags, cluster_flags},
    .run = run_revoke,
};
