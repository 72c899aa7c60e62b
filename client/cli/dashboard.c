/* `gangway dashboard`. The coordinator says where it listens; the key is derived here. */
#include "client/cli/dashboard.h"

#include "client/cli/cluster.h"
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/home.h"
#include "protocol/credentials/dashboard_key.h"

#include <stdio.h>

const char *dashboard_url(struct address listening, const struct address *head, const char *path,
                          struct arena *arena)
{
    if (strcmp(listening.host, "0.0.0.0") == 0 || strcmp(listening.host, "::") == 0)
        snprintf(listening.host, sizeof(listening.host), "%s", head->host);
    return arena_format(arena, "http://%s%s", address_text(&listening).text, path);
}

/* `output` only tells the page which jobs to offer the output of. */
static const char *page_path(gangway_client *client, const struct token *token, bool shows_output,
                             struct arena *arena)
{
    if (!shows_output && !token_is_personal(token->text))
        return arena_format(arena, "/?key=%s", dashboard_key_derive(token->text).text);
    const struct user_view *me = FETCH(gangway_whoami(client), user_view, arena);
    struct dashboard_pass pass = {CLUSTER_PRINCIPAL, shows_output};
    if (id_is_set(me->job))
        pass.principal = (struct principal){PRINCIPAL_JOB, me->job};
    else if (id_is_set(me->key))
        pass.principal = (struct principal){PRINCIPAL_USER, me->key};
    struct error error;
    struct credentials *credentials = credentials_derive(token->text, &error);
    require(credentials, &error);
    const char *key = dashboard_pass_write(pass, &credentials->tls_secret, arena);
    credentials_free(credentials);
    return shows_output ? arena_format(arena, "/?key=%s&output=%s", key, me->admin ? "*" : me->name)
                        : arena_format(arena, "/?key=%s", key);
}

/* `head` becomes the leader. */
static struct address ask_where_it_listens(gangway_client *client, struct address *head,
                                           struct arena *arena)
{
    const struct status_view *status = FETCH(gangway_status(client), status_view, arena);
    EACH (coordinator, status->coordinators)
        if (coordinator->role == HEAD_LEADER)
            address_parse(coordinator->address, head, NULL);
    struct address listening = {.port = (uint16_t)status->dashboard.port};
    snprintf(listening.host, sizeof(listening.host), "%s", status->dashboard.host);
    return listening;
}

/* NULL if none is needed. */
static const char *tunnel_command(const struct address *listening, const struct address *head,
                                  struct arena *arena)
{
    if (!host_is_loopback(listening->host))
        return NULL;
    struct address_text end = address_text(listening);
    return arena_format(arena, "ssh -N -L %s:%s %s", end.text, end.text,
                        host_is_loopback(head->host) ? "HEAD" : head->host);
}

static int run_dashboard(struct invocation *invocation)
{
    struct arena *arena = &invocation->arena;
    struct address_list heads;
    struct token token;
    struct error error;
    require(home_find_address(flag_text(invocation, "address"), &heads, &error) &&
                home_find_token(flag_text(invocation, "token-file"), &token, &error),
            &error);
    gangway_client *client = cluster_open(
        &(struct gangway_options){.address = address_list_text(&heads).text, .token = token.text});
    struct address head = heads.items[0];
    struct address listening = ask_where_it_listens(client, &head, arena);
    const char *url =
        dashboard_url(listening, &head,
                      page_path(client, &token, flag_given(invocation, "personal"), arena), arena);
    const char *tunnel = tunnel_command(&listening, &head, arena);

    if (flag_given(invocation, "json")) {
        json_t *result =
            json_pack("{s:s,s:s,s:s?}", "url", url, "metrics_url",
                      dashboard_url(listening, &head, "/metrics", arena), "tunnel", tunnel);
        print_json(result);
        json_decref(result);
        return EXIT_DONE;
    }
    /* Only the address goes to standard output, so that it can be handed to a browser. */
    print_line("%s", url);
    fflush(stdout);
    if (tunnel)
        fprintf(stderr,
                "It is served on the head's loopback. If your browser is on another machine, "
                "run this there first:\n  %s\n",
                tunnel);
    return EXIT_DONE;
}

static const struct flag dashboard_flags[] = {
    FLAG("personal", NULL,
         "an address to keep to yourself: it also shows the output that you may read"),
    {0},
};

const struct command dashboard_command = {
    .name = "dashboard",
    .summary = "Print the dashboard's address, with its read-only key",
    .details = "Whoever has the address can see names, users and commands, and change nothing.",
    .example = "xdg-open \"$(gangway dashboard)\"",
    .flags = {dashboard_flags, json_flags, cluster_flags},
    .run = run_dashboard,
};
