/* `gangway events`: changes as they happen. */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/cli/waiting.h"
#include "common/clock.h"

#include <stdio.h>
#include <string.h>

enum {
    KIND_WIDTH = 5,
    SHOWN_BUNDLES = 8,
};

/* Many watchers may share a machine, so what every line has is printed without a format. */
static void print_event(const struct event *event)
{
    print_text(COLOUR_FAINT, time_text(event->time).text);
    const char *kind = event_kind_names.items[event->kind];
    putchar_unlocked(' ');
    fputs_unlocked(kind, stdout);
    for (size_t width = strlen(kind); width <= KIND_WIDTH; width++)
        putchar_unlocked(' ');
    print_text(COLOUR_NONE, *event->name ? event->name : id_short_text(event->id).text);
    putchar_unlocked(' ');
    print_text(state_colour(event->state), event->state);
    for (uint32_t i = 0; i < event->bundles.count && i < SHOWN_BUNDLES; i++) {
        const struct moved_bundle *bundle = &event->bundles.items[i];
        print_coloured(COLOUR_NONE, ", bundle %u%s%s", bundle->index, *bundle->node ? " on " : "",
                       bundle->node);
    }
    if (event->bundles.count > SHOWN_BUNDLES)
        printf(" and %u more", event->bundles.count - SHOWN_BUNDLES);
    if (*event->reason)
        print_coloured(COLOUR_NONE, ": %s", event->reason);
    if (*event->author)
        print_coloured(COLOUR_FAINT, " (by %s)", event->author);
}

/* Frees the call, and gives the number to go on after. */
static int64_t print_events(gangway_call *call, const char *group, bool as_json)
{
    const struct event_page *page = await_result(call, &event_page_schema);
    EACH (event, page->items) {
        if (group && strcmp(id_text(event->group).text, group) != 0)
            continue;
        if (as_json)
            print_as_json_line(&event_schema, event);
        else
            print_event(event);
        putchar_unlocked('\n');
    }
    int64_t newest = page->newest;
    gangway_call_free(call);
    return newest;
}

static int run_events(struct invocation *invocation)
{
    bool as_json = flag_given(invocation, "json");
    int64_t after = flag_integer(invocation, "after", 0, INT64_MAX, GANGWAY_NEWEST);
    gangway_client *client = cluster_client(invocation);
    int64_t newest = print_events(gangway_events(client, GANGWAY_NEWEST), NULL, as_json);
    const char *group = flag_text(invocation, "group");
    if (group)
        group = resolve(invocation, &GROUP, group);
    if (after == GANGWAY_NEWEST)
        after = newest;
    complain("watching for events after number %lld", (long long)after);
    while (fflush(stdout) == 0) {
        gangway_call *call = gangway_events(client, after);
        await_outcome(call, (struct waiting){.client = client});
        after = print_events(call, group, as_json);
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
    .summary = "Print the changes of nodes, groups, jobs and users as they happen",
    .details = "With --json, each is one object on a line of its own.",
    .example = "gangway events --group train --json",
    .flags = {events_flags, json_flags, cluster_flags},
    .run = run_events,
};
