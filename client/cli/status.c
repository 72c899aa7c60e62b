/* `gangway status`: the whole cluster on one screen. */
#include "client/cli/commands.h"
#include "client/cli/repeat.h"
#include "client/cli/view.h"
#include "common/amount.h"

#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 24,
    ROWS_WITHOUT_TERMINAL = 40,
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

static void print_tallies(const struct tally_list *tallies, const char *label)
{
    print_coloured(COLOUR_BOLD, "%-8s", label);
    bool any = false;
    EACH (tally, *tallies) {
        if (tally->count == 0)
            continue;
        printf("%s%lld ", any ? ", " : "", (long long)tally->count);
        print_coloured(state_colour(tally->name), "%s", tally->name);
        any = true;
    }
    puts(any ? "" : "none");
}

static void print_troubles(const struct node_trouble_list *troubles, const struct screen *screen)
{
    struct table table = table_begin("NODE\tSTATE\tFOR\tREASON");
    table.most_width = screen->width;
    for (size_t i = 0; i < MIN(troubles->count, screen->troubles); i++) {
        const struct node_trouble *node = &troubles->items[i];
        table_add(&table, "%s", node->name);
        table_add_state(&table, node_state_names.items[node->state]);
        table_add(&table, "%s", age_text(node->since).text);
        table_add(&table, "%s", node->reason);
    }
    table_end_apart(&table);
}

/* Rounded up, so that anything at all shows. */
static size_t bar_cells(double part, double total)
{
    return total > 0 && part > 0 ? (size_t)ceil(BAR_WIDTH * MIN(part / total, 1)) : 0;
}

static struct short_text number_text(const char *resource, double number)
{
    return amount_text(resource, llround(number / amount_to_number(resource, 1)));
}

static void add_usage(struct table *table, const struct resource_usage *usage)
{
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '.', BAR_WIDTH);
    memset(bar, '=', bar_cells(usage->reserved, usage->total));
    memset(bar, '#', bar_cells(usage->used, usage->total));
    table_add(table, "%s", usage->name);
    table_add(table, "%s", number_text(usage->name, usage->total).text);
    table_add(table, "%s", number_text(usage->name, usage->reserved).text);
    table_add(table, "%s", number_text(usage->name, usage->used).text);
    table_add(table, "%s", number_text(usage->name, usage->free).text);
    table_add(table, "%s", number_text(usage->name, usage->out_of_service).text);
    table_add(table, "[%s]", bar);
}

/* CPU, GPU and memory come first, and then as many others as there is room for. */
static void print_resources(const struct resource_usage_list *resources,
                            const struct screen *screen)
{
    static const char *names[] = {RESOURCE_CPU, RESOURCE_GPU, RESOURCE_MEMORY};
    const struct text_list usual = {names, COUNT_OF(names)};
    struct table table = table_begin(
        "RESOURCE\tTOTAL\tRESERVED\tUSED\tFREE\tOUT OF SERVICE\t# used, = only reserved");
    table.most_width = screen->width;
    uint32_t shown = 0;
    EACH (name, usual) {
        EACH (usage, *resources) {
            if (strcmp(usage->name, *name) == 0) {
                add_usage(&table, usage);
                shown++;
            }
        }
    }
    EACH (usage, *resources) {
        if (shown < screen->resources && !texts_hold(&usual, usage->name)) {
            add_usage(&table, usage);
            shown++;
        }
    }
    table_end_apart(&table);
    if (shown < resources->count)
        print_line("and %u more: see 'gangway status --json'", resources->count - shown);
}

static void print_demands(const struct status_view *status, const struct screen *screen)
{
    long long hidden = status->other_waiting;
    for (uint32_t i = 0; i < status->demands.count; i++) {
        const struct demand *demand = &status->demands.items[i];
        if (i >= screen->demands) {
            hidden += demand->count;
            continue;
        }
        const char *state = scheduling_state_names.items[demand->scheduling_state];
        printf("%s", i ? "" : "\n");
        print_coloured(COLOUR_BOLD, "Waiting ");
        print_coloured(COLOUR_NONE, "%u group%s of %.80s, %s, first %s: ", demand->count,
                       plural(demand->count), demand->shape, strategy_names.items[demand->strategy],
                       id_short_text(demand->first).text);
        print_coloured(state_colour(state), "%s", state);
        putchar('\n');
        if (*demand->reason)
            print_line("        %.400s", demand->reason);
    }
    if (hidden)
        print_line("and %lld more: see 'gangway group list --state PENDING'", hidden);
}

static const char *leader_of(const struct status_view *status)
{
    EACH (head, status->coordinators)
        if (head->role == HEAD_LEADER)
            return head->address;
    return "";
}

static void print_standbys(const struct status_view *status)
{
    EACH (head, status->coordinators) {
        if (head->role == HEAD_LEADER)
            continue;
        print_coloured(COLOUR_BOLD, "Standby ");
        print_coloured(*head->trouble ? COLOUR_RED : COLOUR_NONE, "%s%s%s", head->address,
                       *head->trouble ? ": " : "", head->trouble);
        putchar('\n');
    }
}

static void print_status(const struct status_view *status)
{
    struct screen screen = measure_screen();
    print_coloured(COLOUR_BOLD, "Cluster ");
    print_line("%s at %s, version %s, up %s", id_short_text(status->cluster).text,
               leader_of(status), status->version, age_text(status->started_at).text);
    print_standbys(status);
    print_tallies(&status->nodes, "Nodes");
    print_tallies(&status->groups, "Groups");
    print_tallies(&status->jobs, "Jobs");
    EACH (warning, status->warnings) {
        print_coloured(COLOUR_RED, "Warning ");
        print_line("%s", *warning);
    }
    print_resources(&status->resources, &screen);
    print_troubles(&status->troubled_nodes, &screen);
    print_demands(status, &screen);
}

static gangway_call *ask(struct invocation *invocation)
{
    return gangway_status(cluster_client(invocation));
}

static void print_frame(struct invocation *invocation, gangway_call *call)
{
    const struct status_view *status = CALL_RESULT(call, status_view);
    if (!status)
        quit_without_result(call);
    if (flag_given(invocation, "json"))
        print_as_json_line(&status_view_schema, status);
    else
        print_status(status);
}

static int run_status(struct invocation *invocation)
{
    if (flag_given(invocation, "watch"))
        repeat_view(invocation, ask, print_frame);
    const struct status_view *status = FETCH(ask(invocation), status_view, &invocation->arena);
    if (flag_given(invocation, "json"))
        print_as_json(&status_view_schema, status);
    else
        print_status(status);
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
               "of that.\n'gangway top' shows what they are measured to use.",
    .example = "gangway status --watch",
    .flags = {status_flags, json_flags, cluster_flags},
    .run = run_status,
};
