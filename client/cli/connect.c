/* `gangway connect` and `gangway token`. */
#include "client/cli/connect.h"

#include "client/cli/cluster.h"
#include "client/cli/commands.h"
#include "client/cli/daemon_folders.h"
#include "client/cli/view.h"
#include "common/id.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/*
 * A link never replaces a file, and is atomic on NFS too. So when several make a token at once, all
 * end up reading the same one. True for the one that made it.
 */
static bool make_token_unless_saved(void)
{
    struct path saved;
    struct path draft;
    struct error error;
    require(home_path(HOME_TOKEN, &saved, &error), &error);
    if (access(saved.text, F_OK) == 0)
        return false;
    char name[64];
    char token[2 * ID_DIGITS + 1];
    snprintf(name, sizeof(name), ".token-%s", id_text(id_random()).text);
    snprintf(token, sizeof(token), "%.32s%.32s", id_text(id_random()).text,
             id_text(id_random()).text);
    require(home_path(name, &draft, &error) && home_save(name, token, &error), &error);
    int cause = link(draft.text, saved.text) == 0 ? 0 : errno;
    unlink(draft.text);
    if (cause != 0 && cause != EEXIST)
        quit_with(EXIT_REFUSED,
                  "cannot make the hard link %s (%s): set GANGWAY_HOME to a local folder",
                  saved.text, strerror(cause));
    return cause == 0;
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

static struct token find_token(const char *stated_file)
{
    struct token token;
    struct error error;
    require(home_find_token(stated_file, &token, &error), &error);
    return token;
}

struct token find_or_make_token(const char *stated_file, bool *is_new)
{
    *is_new = !stated_file && !is_set("GANGWAY_TOKEN") && !is_set("GANGWAY_TOKEN_FILE") &&
              make_token_unless_saved();
    return find_token(stated_file);
}

bool spares_heads_token(const struct token *token, struct arena *arena, struct error *error)
{
    struct token saved;
    int pid;
    if (!home_find_token("auto", &saved, error) || strcmp(saved.text, token->text) == 0 ||
        !running_coordinator(arena, &pid))
        return true;
    return fail(
        error, ERROR_REFUSED,
        "this home holds the token of a head that is running here (process %d), and saving another "
        "cluster's would lose it: set another GANGWAY_HOME, or run 'gangway stop' first",
        pid);
}

struct address_list address_to_save(const struct address_list *reached, struct arena *arena)
{
    struct address_list saved;
    struct address ip;
    int pid;
    bool keeps = reached->count == 1 && host_is_loopback(reached->items->host) &&
                 running_coordinator(arena, &pid) &&
                 home_find_address("auto", &saved, &(struct error){0}) &&
                 saved.items->port == reached->items->port &&
                 resolve_host(saved.items->host, &ip) == 0 && !no_interface_has(ip.host);
    return keeps ? saved : *reached;
}

/* What is saved already is not written again: many may share the home, and its disk may be full. */
bool save_cluster(const char *address, const struct token *token, struct error *error)
{
    struct token saved_token;
    struct address_list saved_address;
    bool same_token =
        home_find_token("auto", &saved_token, error) && strcmp(saved_token.text, token->text) == 0;
    bool same_address = home_find_address("auto", &saved_address, error) &&
                        strcmp(address_list_text(&saved_address).text, address) == 0;
    return (same_token || home_save(HOME_TOKEN, token->text, error)) &&
           (same_address || home_save(HOME_ADDRESS, address, error));
}

static int run_connect(struct invocation *invocation)
{
    struct address_list address;
    struct error error;
    require(home_find_address(invocation->operands.items[0], &address, &error), &error);
    struct address_list_text where = address_list_text(&address);
    struct token token = find_token(flag_text(invocation, "token-file"));
    confirm(gangway_ping(
        cluster_open(&(struct gangway_options){.address = where.text, .token = token.text})));
    address = address_to_save(&address, &invocation->arena);
    where = address_list_text(&address);
    require(spares_heads_token(&token, &invocation->arena, &error) &&
                save_cluster(where.text, &token, &error),
            &error);
    return print_fact(
        invocation, "address", where.text,
        arena_format(&invocation->arena,
                     "Connected to %s. Later commands will use it: try 'gangway status'.",
                     where.text));
}

static const struct flag connect_flags[] = {
    FLAG("token-file", "FILE", "your token or the cluster's, or - to read it from standard input"),
    {0},
};

const struct command connect_command = {
    .name = "connect",
    ONE_OPERAND("HOST[:PORT],..."),
    .summary = "Use a cluster from this machine, without joining it as a node",
    .details = "Checks the address and the token, and then saves both for later commands.\nOne of "
               "several heads is enough: it tells of the others.",
    .example = "ssh head gangway token | gangway connect head --token-file -",
    .flags = {connect_flags, json_flags},
    .run = run_connect,
};

static int run_token(struct invocation *invocation)
{
    bool is_new;
    struct token token =
        flag_given(invocation, "create") ? find_or_make_token(NULL, &is_new) : find_token(NULL);
    return print_fact(invocation, "token", token.text, token.text);
}

static const struct flag token_flags[] = {
    FLAG("create", NULL, "make one if there is none, to hand it out before the head starts"),
    {0},
};

const struct command token_command = {
    .name = "token",
    .summary = "Print the cluster's token",
    .details =
        "Whoever holds the token can run commands on every node. Keep it as you would a key.",
    .example = "gangway token | ssh node2 gangway start --address head --token-file -",
    .flags = {token_flags, json_flags},
    .run = run_token,
};
