/* `gangway status`: the whole cluster on one screen. */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/cli/waiting.h"
#include "common/amount.h"
#include "protocol/json.h"

#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 24,
    ROWS_WITHOUT_TERMINAL = 40,
    WATCH_EVERY_S = 1,
};

/* How much of each list is shown. */
struct screen {
    size_t resources;
    size_t troubles;
    size_t demands;
    uint32_t width; /* zero for any */
};

static struct screen measure_screen(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    size_t rows = size.ws_row ? MAX(size.ws_row, 24) : ROWS_WITHOUT_TERMINAL;
    return (struct screen){rows / 6, rows / 12, rows / 12, size.ws_col};
}

static void print_tallies(const json_t *status, const char *key, const char *label)
{
    print_coloured(COLOUR_BOLD, "%-8s", label);
    bool any = false;
    const char *state;
    json_t *count;
    json_object_foreach (json_object_get(status, key), state, count) {
        if (json_integer_value(count) == 0)
            continue;
        printf("%s%lld ", any ? ", " : "", json_integer_value(count));
        print_coloured(state_colour(state), "%s", state);
        any = true;
    }
    puts(any ? "" : "none");
}

static void print_troubles(const json_t *troubles, const struct screen *screen)
{
    struct table table = table_begin("NODE\tSTATE\tFOR\tREASON");
    table.most_width = screen->width;
    for (size_t i = 0; i < MIN(json_array_size(troubles), screen->troubles); i++) {
        const json_t *node = json_array_get(troubles, i);
        table_add(&table, "%s", text_at(node, "name"));
        table_add_state(&table, text_at(node, "state"));
        table_add(&table, "%s", age_at(node, "since").text);
        table_add(&table, "%s", text_at(node, "reason"));
    }
    if (json_array_size(troubles))
        putchar('\n');
    table_end(&table, NULL);
}

/* Rounded up, so that anything at all shows. */
static int bar_cells(const json_t *usage, const char *key)
{
    double total = json_number_value(json_object_get(usage, "total"));
    double part = json_number_value(json_object_get(usage, key));
    return total > 0 ? (int)ceil(BAR_WIDTH * MIN(part / total, 1)) : 0;
}

static void add_usage(struct table *table, const char *name, const json_t *usage)
{
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '.', BAR_WIDTH);
    memset(bar, '=', (size_t)bar_cells(usage, "reserved"));
    memset(bar, '#', (size_t)bar_cells(usage, "used"));
    table_add(table, "%s", name);
    table_add(table, "%s", number_text(name, json_object_get(usage, "total")).text);
    table_add(table, "%s", number_text(name, json_object_get(usage, "reserved")).text);
    table_add(table, "%s", number_text(name, json_object_get(usage, "used")).text);
    table_add(table, "[%s]", bar);
}

static void print_resources(json_t *resources, const struct screen *screen)
{
    static const char *const usual[] = {RESOURCE_CPU, RESOURCE_GPU, RESOURCE_MEMORY};
    if (json_object_size(resources) == 0)
        return;
    struct table table = table_begin("RESOURCE\tTOTAL\tRESERVED\tUSED\t# used, = only reserved");
    table.most_width = screen->width;
    size_t left = json_object_size(resources);
    size_t hidden = left - MIN(left, screen->resources);
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        if (json_object_get(resources, usual[i])) {
            add_usage(&table, usual[i], json_object_get(resources, usual[i]));
            json_object_del(resources, usual[i]);
            left--;
        }
    }
    const char *name;
    json_t *usage;
    json_object_foreach (resources, name, usage) {
        if (left-- <= hidden)
            break;
        add_usage(&table, name, usage);
    }
    putchar('\n');
    table_end(&table, NULL);
    if (hidden)
        print_line("and %zu more: see 'gangway status --json'", hidden);
}

static void print_demands(const json_t *status, const struct screen *screen)
{
    long long hidden = integer_at(status, "other_waiting");
    size_t index;
    json_t *demand;
    json_array_foreach (json_object_get(status, "demands"), index, demand) {
        long long count = integer_at(demand, "count");
        if (index >= screen->demands) {
            hidden += count;
            continue;
        }
        const char *state = text_at(demand, "scheduling_state");
        printf("%s", index ? "" : "\n");
        print_coloured(COLOUR_BOLD, "Waiting ");
        print_coloured(COLOUR_NONE, "%lld group%s of %.80s, %s, first %s: ", count, plural(count),
                       text_at(demand, "shape"), text_at(demand, "strategy"),
                       short_id_at(demand, "first").text);
        print_coloured(state_colour(state), "%s", state);
        putchar('\n');
        if (*text_at(demand, "reason"))
            print_line("        %.400s", text_at(demand, "reason"));
    }
    if (hidden)
        print_line("and %lld more: see 'gangway group list --state PENDING'", hidden);
}

static void print_status(json_t *status, const char *address)
{
    struct screen screen = measure_screen();
    print_coloured(COLOUR_BOLD, "Cluster ");
    print_line("%s at %s, version %s, up %s", short_id_at(status, "cluster").text, address,
               text_at(status, "version"), age_at(status, "started_at").text);
    print_tallies(status, "nodes", "Nodes");
    print_tallies(status, "groups", "Groups");
    print_tallies(status, "jobs", "Jobs");
    size_t index;
    json_t *warning;
    json_array_foreach (json_object_get(status, "warnings"), index, warning) {
        print_coloured(COLOUR_RED, "Warning ");
        print_line("%s", json_string_value(warning));
    }
    print_resources(json_object_get(status, "resources"), &screen);
    print_troubles(json_object_get(status, "troubled_nodes"), &screen);
    print_demands(status, &screen);
}

static _Noreturn void watch(gangway_client *client, bool as_json)
{
    for (;;) {
        gangway_call *call = gangway_status(client);
        await_outcome(call, (struct waiting){.client = client});
        json_t *status = fetch(call);
        if (as_json) {
            json_dumpf(status, stdout, JSON_DUMP_FLAGS);
        } else {
            printf("%s", isatty(STDOUT_FILENO) ? "\033[H\033[J" : "");
            print_status(status, gangway_address(client));
        }
        json_decref(status);
        printf("%s", as_json || !isatty(STDOUT_FILENO) ? "\n" : "");
        if (fflush(stdout) != 0)
            leave(EXIT_DONE);
        sleep(WATCH_EVERY_S);
    }
}

static int run_status(struct invocation *invocation)
{
    gangway_client *client = cluster_client(invocation);
    if (flag_given(invocation, "watch"))
        watch(client, flag_given(invocation, "json"));
    json_t *status = fetch(gangway_status(client));
    if (flag_given(invocation, "json"))
        print_json(status);
    else
        print_status(status, gangway_address(client));
    json_decref(status);
    return EXIT_DONE;
}

static const struct flag status_flags[] = {
    FLAG("watch", NULL, "show it again every second; with --json, one object a line"),
    {0},
};

const struct command status_command = {
    .name = "status",
    .summary = "Show the nodes, the use of each resource, and what waits",
    .details = "Reserved is what the bundles of groups hold; used is what ranks and leases take "
               "of that.",
    .example = "gangway status --watch",
    .flags = {status_flags, json_flags, cluster_flags},
    .run = run_status,
};
