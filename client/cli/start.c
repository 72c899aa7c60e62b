/*
 * `gangway start`. All input is checked before anything runs, and the address and token are saved
 * only when everything does. A failure in between stops what was started.
 */
#include "client/cli/commands.h"
#include "client/cli/connect.h"
#include "client/cli/daemon_folders.h"
#include "client/cli/dashboard.h"
#include "client/cli/deleted_files.h"
#include "client/cli/etcd_flags.h"
#include "client/cli/own_address.h"
#include "client/cli/print.h"
#include "client/cli/start_children.h"
#include "client/cli/start_memory.h"
#include "client/cli/start_settings.h"
#include "client/lib/results.h"
#include "common/clock.h"
#include "common/daemon/folder.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define UNUSED_TOKEN_MARK "token-is-unused"

enum {
    MIN_TOKEN_CHARACTERS = 22, /* 128 bits in base 64 */
    REJOIN_PATIENCE_MS = 10000,
    REJOIN_POLL_US = 10000,
};

struct start {
    struct invocation *invocation;
    bool head;
    bool node;
    struct coordinator_settings coordinator;
    struct agent_settings agent;
    struct token token;
    bool token_is_new;
    struct address address;    /* of the coordinator that is started here */
    struct address_list heads; /* for other machines and later commands */
    const char *metrics_url;
    struct children children;
    int coordinator_pid;
    bool standby;
    int agent_pid;
    bool agent_ran_already;
};

static void read_flags(struct start *start)
{
    struct invocation *invocation = start->invocation;
    flags_exclude(invocation, "head", "address");
    start->head = flag_given(invocation, "head");
    flags_exclude(invocation, "agent", "no-agent");
    if (start->head)
        recall_head_flags(invocation, find_daemon_folder(flag_path(invocation, "data-dir"),
                                                         COORDINATOR_FOLDER, &invocation->arena));
    start->node = !flag_given(invocation, "no-agent");
    if (start->head)
        start->coordinator = read_head_flags(invocation);
    for (int i = 0; !start->head && i < 2; i++)
        refuse_flags(invocation, i ? etcd_flags : head_flags,
                     "is for the head: add --head, or leave it out");
    if (start->node)
        start->agent = read_node_flags(invocation);
    else
        refuse_flags(invocation, node_flags, "describes a node, and --no-agent starts none");
}

static void find_cluster(struct start *start)
{
    const char *address = flag_text(start->invocation, "address");
    const char *token_file = flag_text(start->invocation, "token-file");
    struct error error;
    if (start->head) {
        start->token = find_or_make_token(token_file, &start->token_is_new);
        if (strlen(start->token.text) < MIN_TOKEN_CHARACTERS)
            quit_with(EXIT_INVALID,
                      "the token is so short that it could be guessed: give one of at least %d "
                      "random characters, or none, and Gangway makes one",
                      MIN_TOKEN_CHARACTERS);
    } else if (!address && !getenv("GANGWAY_ADDRESS")) {
        quit_with(EXIT_INVALID,
                  "'start' needs --head to begin a cluster, or --address HOST to join "
                  "one ('auto' is the saved one)");
    } else {
        require(home_find_address(address, &start->heads, &error) &&
                    home_find_token(token_file, &start->token, &error),
                &error);
    }
    if (token_is_personal(start->token.text))
        quit_with(EXIT_UNREACHABLE,
                  "a personal token cannot start a head or a node: that takes the cluster's, "
                  "which 'gangway token' prints on the head");
}

static void make_folders(struct start *start)
{
    struct arena *arena = &start->invocation->arena;
    const char *data_dir = flag_path(start->invocation, "data-dir");
    if (start->head)
        start->coordinator.folder = daemon_folder(data_dir, COORDINATOR_FOLDER, arena);
    if (!start->node)
        return;
    const char *name = arena_format(arena, NODES_FOLDER "/%s", start->agent.name);
    start->agent.folder = daemon_folder(data_dir, name, arena);
    start->agent.token_file = arena_format(arena, "%s/" HOME_TOKEN, start->agent.folder);
}

/* One in the same folder is refused by its lock; this is for one under another --data-dir. */
static void refuse_second_coordinator(const struct start *start)
{
    int pid;
    const char *folder = running_coordinator(&start->invocation->arena, &pid);
    if (folder && strcmp(folder, start->coordinator.folder) != 0)
        quit_with(EXIT_REFUSED,
                  "this home has a coordinator: process %d is already running in %s. Stop it, or "
                  "set another GANGWAY_HOME",
                  pid, folder);
    struct daemon_record record;
    struct deleted_files deleted = find_deleted_files(&start->invocation->arena);
    if (find_holder_of_deleted(&deleted, start->coordinator.folder, 0, &record))
        quit_with(
            EXIT_REFUSED,
            "process %d is still running, though its folder %s was deleted: end it first, with "
            "'gangway stop --coordinator-only'",
            record.pid, start->coordinator.folder);
}

static bool listens_everywhere(const char *bind)
{
    return !bind || strcmp(bind, "0.0.0.0") == 0 || strcmp(bind, "::") == 0;
}

static const char *unused_token_mark(const struct start *start)
{
    return arena_format(&start->invocation->arena, "%s/" UNUSED_TOKEN_MARK,
                        start->coordinator.folder);
}

/*
 * No cluster can have a token that was made here and now, so this head may begin one on an empty
 * etcd. The mark keeps that knowledge through starts that fail.
 */
static bool allow_new_cluster(struct start *start, struct error *error)
{
    struct coordinator_settings *settings = &start->coordinator;
    if (!settings->etcd.urls.count)
        return true;
    if (start->token_is_new &&
        !daemon_replace_file(settings->folder, UNUSED_TOKEN_MARK, (struct bytes){0}, error))
        return false;
    struct token saved;
    settings->etcd.begins |= access(unused_token_mark(start), F_OK) == 0 &&
                             home_find_token("auto", &saved, NULL) &&
                             strcmp(saved.text, start->token.text) == 0;
    return true;
}

static bool start_coordinator(struct start *start, struct error *error)
{
    const char *bind = start->coordinator.bind;
    const char *stated = listens_everywhere(bind) ? start->agent.node_address : bind;
    if (stated)
        snprintf(start->address.host, sizeof(start->address.host), "%s", stated);
    else
        guess_own_address(&start->address);
    struct readiness ready;
    start->coordinator.own_host = start->address.host;
    start->coordinator.token = start->token.text;
    if (!allow_new_cluster(start, error) ||
        !children_start(&start->children, CHILD_COORDINATOR, &start->coordinator,
                        start->coordinator.folder, &ready, error))
        return false;
    unlink(unused_token_mark(start));
    start->coordinator_pid = (int)ready.pid;
    start->address.port = (uint16_t)ready.port;
    if (!stated)
        home_note_own_address(&start->address);
    address_list_add(&start->heads, &start->address);
    start->standby = ready.standby;
    if (*ready.trouble)
        complain("this head cannot take over yet: %s", ready.trouble);

    struct address dashboard = {.port = (uint16_t)ready.dashboard_port};
    snprintf(dashboard.host, sizeof(dashboard.host), "%s", start->coordinator.dashboard_host);
    start->metrics_url =
        dashboard_url(dashboard, &start->address, "/metrics", &start->invocation->arena);
    return true;
}

/* The head's own agent uses loopback, which no change of the machine's address can break. */
static const char *agents_way_to_coordinator(const struct start *start)
{
    struct address_list heads = start->heads;
    if (start->head && listens_everywhere(start->coordinator.bind))
        snprintf(heads.items->host, sizeof(heads.items->host), "127.0.0.1");
    return arena_format(&start->invocation->arena, "%s", address_list_text(&heads).text);
}

static int running_agent(const char *folder)
{
    struct daemon_record sentinel;
    struct daemon_record agent;
    bool runs = daemon_read_record(folder, RECORD_HOLDER, &sentinel) &&
                daemon_runs_here(&sentinel) && daemon_read_record(folder, RECORD_AGENT, &agent) &&
                daemon_runs_here(&agent);
    return runs ? agent.pid : 0;
}

static bool has_rejoined(gangway_client *client, const char *name)
{
    gangway_call *show = gangway_node_show(client, name);
    gangway_call_wait(show, REJOIN_PATIENCE_MS);
    const struct node_view *node = CALL_RESULT(show, node_view);
    bool rejoined = node && (node->state == NODE_ALIVE || node->state == NODE_DRAINING);
    gangway_call_free(show);
    return rejoined;
}

/* The head's agent outlived its coordinator, and comes back by itself. */
static void await_rejoining(const struct start *start)
{
    gangway_client *client = gangway_open(
        &(struct gangway_options){.address = start->agent.address, .token = start->token.text},
        NULL);
    int64_t deadline_us = clock_now().steady_us + REJOIN_PATIENCE_MS * MILLISECOND_US;
    bool rejoined = false;
    while (client && !(rejoined = has_rejoined(client, start->agent.name)) &&
           clock_now().steady_us < deadline_us)
        usleep(REJOIN_POLL_US);
    gangway_close(client);
    if (!rejoined)
        complain("node %s was already running and has not rejoined yet: see %s/agent.log",
                 start->agent.name, start->agent.folder);
}

static bool start_agent(struct start *start, struct error *error)
{
    start->agent.token = start->token.text;
    start->agent.address = agents_way_to_coordinator(start);
    start->agent_pid = running_agent(start->agent.folder);
    start->agent_ran_already = start->agent_pid != 0;
    if (start->agent_ran_already && !start->head)
        return fail(error, ERROR_REFUSED,
                    "node %s is already running on this machine: name another with --node-name, or "
                    "stop it with 'gangway stop --node-name %s'",
                    start->agent.name, start->agent.name);
    if (start->agent_ran_already) {
        await_rejoining(start);
        return true;
    }
    struct readiness ready;
    if (!children_start(&start->children, CHILD_AGENT, &start->agent, start->agent.folder, &ready,
                        error))
        return false;
    start->agent_pid = (int)ready.pid;
    return daemon_write_record(start->agent.folder, RECORD_AGENT, start->agent_pid, error);
}

static bool save(const struct start *start, struct error *error)
{
    struct arena *arena = &start->invocation->arena;
    struct address_list heads = start->head ? start->heads : address_to_save(&start->heads, arena);
    return (start->head ? remember_head_flags(start->invocation, start->coordinator.folder, error)
                        : spares_heads_token(&start->token, arena, error)) &&
           save_cluster(address_list_text(&heads).text, &start->token, error);
}

static json_t *pid_or_null(int pid)
{
    return pid ? json_integer(pid) : json_null();
}

static void print_for_scripts(const struct start *start, const char *address)
{
    json_t *result =
        json_pack("{s:s,s:s?,s:o,s:o,s:s?}", "address", address, "node", start->agent.name,
                  "coordinator_pid", pid_or_null(start->coordinator_pid), "agent_pid",
                  pid_or_null(start->agent_pid), "metrics_url", start->metrics_url);
    print_json(result);
    json_decref(result);
}

/* A script that wants the node up can tell this refusal from the others. */
static void print_already_running(const struct start *start)
{
    json_t *result = json_pack("{s:s,s:i,s:b}", "node", start->agent.name, "agent_pid",
                               start->agent_pid, "already_running", true);
    print_json(result);
    json_decref(result);
}

static void print_for_people(const struct start *start, const char *address)
{
    if (start->head)
        print_line("The coordinator is %s at %s, with metrics at %s.",
                   start->standby ? "standing by" : "running", address, start->metrics_url);
    if (start->coordinator.fresh)
        print_line("%sAny earlier store is kept in %s/set-aside-*.",
                   start->standby ? "" : "It starts empty. ", start->coordinator.folder);
    if (start->agent_ran_already)
        print_line("Node %s was already running, and keeps the flags that it was started with.",
                   start->agent.name);
    else if (start->node)
        print_line("Node %s has joined the cluster at %s.", start->agent.name, address);
    if (start->head && host_is_loopback(start->address.host))
        printf("\nOther machines cannot reach that address. To add a node on this one:\n"
               "  gangway start --address auto --node-name NAME\n");
    else if (start->head)
        printf("\nTo join another machine, run this here:\n"
               "  gangway token | ssh MACHINE gangway start --address %s --token-file -\n",
               address);
    printf("\nNext, try:\n"
           "  gangway status\n"
           "  gangway run -- hostname\n"
           "  gangway dashboard\n"
           "  gangway stop\n");
}

static int run_start(struct invocation *invocation)
{
    struct start start = {.invocation = invocation};
    read_flags(&start);
    find_cluster(&start);
    make_folders(&start);
    if (start.head)
        refuse_second_coordinator(&start);

    struct error error;
    start.children = children_begin(flag_given(invocation, "block"));
    if ((start.head && !start_coordinator(&start, &error)) ||
        (start.node && !start_agent(&start, &error)) || !save(&start, &error)) {
        children_stop(&start.children);
        if (start.agent_ran_already && !start.head && flag_given(invocation, "json"))
            print_already_running(&start);
        quit(&error);
    }
    if (flag_given(invocation, "json"))
        print_for_scripts(&start, address_list_text(&start.heads).text);
    else
        print_for_people(&start, address_list_text(&start.heads).text);
    if (!start.children.foreground)
        return EXIT_DONE;
    fflush(stdout);
    return children_supervise(&start.children);
}

static const struct flag start_flags[] = {
    FLAG("head", NULL, "start the coordinator, and a node beside it"),
    FLAG("address", "HOST[:PORT],...", "join the cluster of these heads; 'auto' is the saved one"),
    FLAG("token-file", "FILE", "the cluster's token, or - to read it from standard input"),
    FLAG("data-dir", "DIR", "keep the store, logs and output here, best on a local disk"),
    FLAG("block", NULL, "stay in the foreground, and keep trying to reach the head"),
    {0},
};

const struct command start_command = {
    .name = "start",
    .summary = "Start a head, or join this machine to one",
    .details = "Returns when the node is ALIVE. A head resumes its stored state, and keeps\n"
               "its ports and each flag that is not given anew.\n"
               "A node whose head is not up yet keeps trying for 60 s.",
    .example = "gangway start --head\n"
               "gangway start --address head --token-file token.txt --labels rack=r1",
    .flags = {start_flags, head_flags, etcd_flags, node_flags, json_flags},
    .run = run_start,
};
