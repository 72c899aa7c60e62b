/* `gangway events`: changes as they happen. */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/cli/waiting.h"
#include "protocol/json.h"

#include <stdio.h>

enum {
    SHOWN_BUNDLES = 8,
};

static void print_event(const json_t *event)
{
    const char *state = text_at(event, "state");
    print_coloured(COLOUR_FAINT, "%s ", text_at(event, "time"));
    print_coloured(COLOUR_NONE, "%-5s %s ", text_at(event, "kind"), title_of(event).text);
    print_coloured(state_colour(state), "%s", state);
    const json_t *bundles = json_object_get(event, "bundles");
    for (size_t i = 0; i < json_array_size(bundles) && i < SHOWN_BUNDLES; i++) {
        const json_t *bundle = json_array_get(bundles, i);
        const char *node = text_at(bundle, "node");
        print_coloured(COLOUR_NONE, ", bundle %lld%s%s", integer_at(bundle, "index"),
                       *node ? " on " : "", node);
    }
    if (json_array_size(bundles) > SHOWN_BUNDLES)
        printf(" and %zu more", json_array_size(bundles) - SHOWN_BUNDLES);
    if (*text_at(event, "reason"))
        print_coloured(COLOUR_NONE, ": %s", text_at(event, "reason"));
}

/* Gives the number to go on after. */
static int64_t print_events(json_t *page, const char *group, bool as_json)
{
    size_t index;
    json_t *event;
    json_array_foreach (json_object_get(page, "items"), index, event) {
        if (group && strcmp(text_at(event, "group"), group) != 0)
            continue;
        if (as_json)
            json_dumpf(event, stdout, JSON_DUMP_FLAGS);
        else
            print_event(event);
        putchar('\n');
    }
    int64_t newest = integer_at(page, "newest");
    json_decref(page);
    return newest;
}

static int run_events(struct invocation *invocation)
{
    bool as_json = flag_given(invocation, "json");
    int64_t after = flag_integer(invocation, "after", 0, INT64_MAX, GANGWAY_NEWEST);
    gangway_client *client = cluster_client(invocation);
    int64_t newest = print_events(fetch(gangway_events(client, GANGWAY_NEWEST)), NULL, as_json);
    const char *group = flag_text(invocation, "group");
    if (group)
        group = resolve(invocation, gangway_group_show, group);
    if (after == GANGWAY_NEWEST)
        after = newest;
    complain("watching for events after number %lld", (long long)after);
    while (fflush(stdout) == 0) {
        gangway_call *call = gangway_events(client, after);
        await_outcome(call, (struct waiting){.client = client});
        after = print_events(fetch(call), group, as_json);
    }
    return EXIT_DONE;
}

static const struct flag events_flags[] = {
    FLAG("group", "GROUP", "only this group and its jobs"),
    FLAG("after", "SEQ", "begin with the remembered events after this number; 0 gives all"),
    {0},
};

const struct command events_command = {
    .name = "events",
    .summary = "Print the changes of nodes, groups and jobs as they happen",
    .details = "With --json, each is one object on a line of its own.",
    .example = "gangway events --group train --json",
    .flags = {events_flags, json_flags, cluster_flags},
    .run = run_events,
};
