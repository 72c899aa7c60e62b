/* `gangway restart`: has each daemon of this home go on as the program beside this command. */
#include "client/cli/commands.h"
#include "client/cli/connect.h"
#include "client/cli/etcd_flags.h"
#include "client/cli/print.h"
#include "client/cli/running_daemons.h"
#include "client/cli/start_children.h"
#include "client/cli/start_memory.h"
#include "protocol/restart/request.h"

#include <string.h>

static bool ask(const struct daemon *daemon, struct restart_request request, struct arena *arena,
                struct restart_answer *answer, struct error *error)
{
    const struct daemon_record *record = daemon->node ? &daemon->agent : &daemon->holder;
    char program[PATH_MAX];
    request.program = program;
    if (!daemon_runs_here(record))
        return fail(error, ERROR_REFUSED, "it is still starting, or is stopping");
    return child_program(daemon->node ? CHILD_AGENT : CHILD_COORDINATOR, program, error) &&
           restart_ask(daemon->folder, record->pid, &request, arena, answer, error);
}

static bool restart(struct invocation *invocation, const struct daemon *daemon,
                    struct restart_request request)
{
    struct arena *arena = &invocation->arena;
    const char *title = daemon_title(daemon, arena);
    struct restart_answer answer;
    struct error error;
    if (!ask(daemon, request, arena, &answer, &error)) {
        complain("cannot restart %s: %s", title, error.message);
        return false;
    }
    if (!flag_given(invocation, "json"))
        print_line("Restarted %s, as version %s.", title, answer.version);
    if (*answer.trouble)
        complain("%s: %s", title, answer.trouble);
    if (request.etcd && !remember_etcd_flags(invocation, daemon->folder, &error)) {
        complain("give the flags for etcd again at its next start: %s", error.message);
        return false;
    }
    return true;
}

/* As `start` does, so that later commands and `start --address auto` go where the node went. */
static void save_address(const struct daemon *node, const struct address_list *reached,
                         struct arena *arena)
{
    struct token token;
    struct error error;
    struct address_list address = address_to_save(reached, arena);
    if (!home_find_token(arena_format(arena, "%s/" HOME_TOKEN, node->folder), &token, &error) ||
        !spares_heads_token(&token, arena, &error) ||
        !save_cluster(address_list_text(&address).text, &token, &error))
        complain("the new address is not saved for later commands: %s", error.message);
}

static struct daemons find_daemons_to_restart(struct invocation *invocation)
{
    flags_exclude(invocation, "coordinator-only", "node-name");
    flags_exclude(invocation, "coordinator-only", "nodes-only");
    flags_exclude(invocation, "coordinator-only", "address");
    struct daemons daemons = find_daemons(invocation, &(struct deleted_files){0});
    while (flag_given(invocation, "nodes-only") && daemons.count &&
           !daemons.items[daemons.count - 1].node)
        daemons.count--;
    if (daemons.count == 0)
        quit_with(EXIT_REFUSED,
                  "nothing to restart: it is not running from this home on this machine. Use "
                  "'gangway start'");
    if (flag_given(invocation, "address") && !daemons.items[0].node)
        quit_with(EXIT_INVALID, "--address is for a node, and none runs here");
    if (etcd_flags_given(invocation) && daemons.items[daemons.count - 1].node)
        quit_with(EXIT_INVALID, "the flags for etcd are for a coordinator, and none is restarted");
    return daemons;
}

static int run_restart(struct invocation *invocation)
{
    const char *stated = flag_text(invocation, "address");
    struct address_list address;
    struct error error;
    require(!stated || home_find_address(stated, &address, &error), &error);
    const char *new_address =
        stated ? arena_format(&invocation->arena, "%s", address_list_text(&address).text) : NULL;
    struct etcd_settings etcd = read_etcd_flags(invocation);
    struct restart_request for_coordinator = {.etcd = etcd_flags_given(invocation) ? &etcd : NULL};
    struct daemons daemons = find_daemons_to_restart(invocation);

    /* The coordinator goes first, since a node must not be newer than it. */
    bool coordinator = false;
    bool failed = false;
    EACH (daemon, daemons) {
        if (!daemon->node) {
            coordinator = restart(invocation, daemon, for_coordinator);
            failed |= !coordinator;
        }
    }
    bool coordinator_failed = failed;
    json_t *nodes = json_array();
    EACH (daemon, daemons) {
        if (!daemon->node || coordinator_failed)
            continue;
        if (!restart(invocation, daemon, (struct restart_request){.address = new_address})) {
            failed = true;
            continue;
        }
        if (stated && strcmp(stated, "auto") != 0)
            save_address(daemon, &address, &invocation->arena);
        json_array_append_new(nodes, json_string(daemon->node));
    }
    json_t *result = json_pack("{s:o,s:b}", "nodes", nodes, "coordinator", coordinator);
    if (flag_given(invocation, "json"))
        print_json(result);
    json_decref(result);
    return failed ? EXIT_REFUSED : EXIT_DONE;
}

static const struct flag restart_flags[] = {
    FLAG("node-name", "NAME", "only this node"),
    FLAG("nodes-only", NULL, "only the nodes"),
    FLAG("coordinator-only", NULL, "only the coordinator"),
    FLAG("address", "HOST[:PORT],...", "where the nodes find their heads from now on"),
    {0},
};

const struct command restart_command = {
    .name = "restart",
    .summary = "Replace this machine's daemons with the installed programs, while ranks run on",
    .details = "Each keeps its flags, and a node keeps its id and its bundles. One whose new\n"
               "program cannot take over runs on as it was.",
    .example = "gangway restart\ngangway restart --node-name n2 --address new-head",
    .flags = {restart_flags, etcd_flags, json_flags},
    .run = run_restart,
};
