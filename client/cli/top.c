/* `gangway top`: what each running job has reserved, beside what it is measured to use. */
#include "client/cli/commands.h"
#include "client/cli/repeat.h"
#include "client/cli/usage_view.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    LINES_BESIDE_ROWS = 3, /* the headings, the count of those left out, and the cursor's */
};

struct rows {
    VECTOR(const struct top_row *) all;
};

static void gather(const void *item, void *rows)
{
    VECTOR_PUSH(((struct rows *)rows)->all, item);
}

/* Idle GPUs first, and then the largest. */
static int compare_rows(const void *left, const void *right)
{
    static const char *const resources[] = {RESOURCE_GPU, RESOURCE_CPU, RESOURCE_MEMORY};
    const struct top_row *a = *(const struct top_row *const *)left;
    const struct top_row *b = *(const struct top_row *const *)right;
    int order = COMPARE(b->idle_gpus, a->idle_gpus);
    for (size_t i = 0; !order && i < COUNT_OF(resources); i++)
        order = COMPARE(resources_get(&b->reserved, resources[i]),
                        resources_get(&a->reserved, resources[i]));
    return order ?: memcmp(&a->id, &b->id, sizeof(a->id));
}

/* "3.5/4": what is used, of what is reserved. */
static void add_share(struct table *table, const struct top_row *row, const char *resource,
                      struct short_text used)
{
    int64_t reserved = resources_get(&row->reserved, resource);
    if (row->ranks)
        table_add(table, "%s/%s", *used.text ? used.text : "?",
                  amount_text(resource, reserved).text);
    else
        table_add(table, "%s", "");
}

static void add_row(struct table *table, const struct top_row *row)
{
    struct usage_texts used = usage_texts(row->usage);
    int64_t gpus = resources_get(&row->reserved, RESOURCE_GPU);
    struct sentence idle = {0};
    if (row->idle_gpus > 0)
        sentence_add(&idle, "%g", row->idle_gpus);
    table_add(table, "%s", id_short_text(row->id).text);
    table_add(table, "%s", row->name);
    table_add(table, "%s", row->user);
    table_add(table, "%s",
              strcmp(row->kind, "job") == 0 ? integer_text(row->ranks).text : "none (group)");
    table_add(table, "%s", gpus ? amount_text(RESOURCE_GPU, gpus).text : "");
    table_add(table, "%s", idle.text);
    table_add(table, "%s", used.gpu_utilization.text);
    table_add(table, "%s", used.gpu_memory.text);
    add_share(table, row, RESOURCE_CPU, used.cpus);
    add_share(table, row, RESOURCE_MEMORY, used.memory);
    table_add(table, "%s", used.peak_memory.text);
    table_add(table, "%s", used.last_output.text);
}

static void print_rows(gangway_call *call, bool on_one_screen)
{
    struct winsize screen = {0};
    if (on_one_screen)
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen);
    struct rows rows = {0};
    call_visit_items(call, gather, &rows);
    SORT(rows.all, compare_rows);
    uint32_t shown = rows.all.count;
    if (screen.ws_row > LINES_BESIDE_ROWS)
        shown = MIN(shown, (uint32_t)screen.ws_row - LINES_BESIDE_ROWS);

    struct table table = table_begin("ID\tNAME\tUSER\tRANKS\tGPUS\tIDLE\tGPU USE\tGPU MEMORY\tCPU\t"
                                     "MEMORY\tPEAK\tLAST OUTPUT");
    table.most_width = screen.ws_col;
    for (uint32_t i = 0; i < shown; i++)
        add_row(&table, rows.all.items[i]);
    table_end(&table, "No job runs, and no group holds a GPU.");
    if (shown < rows.all.count)
        print_line("and %u more: see 'gangway top'", rows.all.count - shown);
    VECTOR_FREE(rows.all);
}

static void print_as_one_line(const void *row, void *count)
{
    printf("%s", (*(size_t *)count)++ ? "," : "");
    print_as_json_line(&top_row_schema, row);
}

static gangway_call *ask(struct invocation *invocation)
{
    return gangway_top(cluster_client(invocation), flag_given(invocation, "mine"));
}

static void print_frame(struct invocation *invocation, gangway_call *call)
{
    if (flag_given(invocation, "json")) {
        size_t count = 0;
        putchar('[');
        call_visit_items(call, print_as_one_line, &count);
        putchar(']');
    } else {
        print_rows(call, true);
    }
}

static int run_top(struct invocation *invocation)
{
    if (flag_given(invocation, "watch"))
        repeat_view(invocation, ask, print_frame);
    gangway_call *call = ask(invocation);
    if (flag_given(invocation, "json"))
        return print_listing(invocation, call, NULL, NULL, NULL);
    await_answer(call);
    require_success(call);
    print_rows(call, false);
    gangway_call_free(call);
    return EXIT_DONE;
}

static const struct flag top_flags[] = {
    FLAG("watch", NULL, "show it again every second; with --json, one array a line"),
    FLAG("mine", NULL, "only what was made under your login"),
    {0},
};

const struct command top_command = {
    .name = "top",
    .summary = "Show what each running job uses, beside what it has reserved",
    .details = "CPU and MEMORY are used/reserved. Those with IDLE GPUs come first: jobs whose GPUs "
               "do nothing,\nand groups that hold GPUs on which no rank runs.",
    .example = "gangway top --watch",
    .flags = {top_flags, json_flags, cluster_flags},
    .run = run_top,
};
