/* Texts for the fields that nodes, groups and jobs have in common, and the choice of --json. */
#include "client/cli/view.h"

#include "client/parse/values.h"
#include "common/clock.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    LOOK_EVERY_MS = 10,
    MOST_IDLE_LOOKS = 20,
};

struct short_text integer_text(int64_t integer)
{
    struct short_text out;
    snprintf(out.text, sizeof(out.text), "%lld", (long long)integer);
    return out;
}

struct short_text maybe_integer_text(struct maybe_int integer)
{
    return integer.set ? integer_text(integer.value) : (struct short_text){0};
}

struct short_text maybe_id_text(struct id id)
{
    return id_is_set(id) ? id_text(id) : (struct short_text){0};
}

struct sentence title_of(const char *name, struct id id)
{
    struct sentence out = {0};
    sentence_add(&out, "%s", *name ? name : id_short_text(id).text);
    return out;
}

struct short_text time_between(int64_t start_ms, int64_t end_ms)
{
    int64_t elapsed_ms = (end_ms ?: clock_now().wall_ms) - start_ms;
    return start_ms ? duration_text(MAX(elapsed_ms, 0)) : (struct short_text){0};
}

struct short_text age_text(int64_t wall_ms)
{
    return time_between(wall_ms, 0);
}

struct sentence moment_text(int64_t wall_ms)
{
    struct sentence out = {0};
    if (wall_ms)
        sentence_add(&out, "%s (%s ago)", time_text(wall_ms).text, age_text(wall_ms).text);
    return out;
}

struct short_text time_until(int64_t wall_ms)
{
    struct short_text out = {0};
    int64_t left_ms = wall_ms - clock_now().wall_ms;
    if (left_ms > 0)
        snprintf(out.text, sizeof(out.text), "in %.20s", duration_text(left_ms).text);
    else if (wall_ms)
        snprintf(out.text, sizeof(out.text), "any moment");
    return out;
}

struct sentence coming_moment_text(int64_t wall_ms)
{
    struct sentence out = {0};
    if (wall_ms)
        sentence_add(&out, "%s (%s)", time_text(wall_ms).text, time_until(wall_ms).text);
    return out;
}

struct sentence resources_text(const struct resource_list *resources)
{
    struct sentence out = {0};
    if (resources->count)
        resources_describe(resources, &out);
    return out;
}

struct sentence devices_text(const struct device_set_list *devices)
{
    struct sentence out = {0};
    EACH (set, *devices) {
        sentence_add(&out, "%s%s=", out.length ? " " : "", set->name);
        for (uint32_t i = 0; i < set->ids.count; i++)
            sentence_add(&out, "%s%s", i ? "," : "", set->ids.items[i]);
    }
    return out;
}

int print_listing(struct invocation *invocation, gangway_call *call, const char *headings,
                  item_visitor *add_row, const char *empty)
{
    return print_listing_within(0, invocation, call, headings, add_row, empty);
}

/* A long listing is printed as it comes. When nothing comes, the caller takes over the wait. */
static void print_early_pages(gangway_call *call, struct table *table, item_visitor *add_row)
{
    for (int idle = 0;
         idle < MOST_IDLE_LOOKS && gangway_call_wait(call, LOOK_EVERY_MS) == GANGWAY_PENDING;
         idle++) {
        if (call_take_early_items(call, add_row, table))
            idle = 0;
        table_flush(table);
    }
}

int print_listing_within(uint32_t width, struct invocation *invocation, gangway_call *call,
                         const char *headings, item_visitor *add_row, const char *empty)
{
    if (flag_given(invocation, "json")) {
        await_answer(call);
        require_success(call);
        const char *text = gangway_call_json(call);
        if (!text)
            out_of_memory();
        puts(text);
    } else {
        struct table table = table_begin(headings);
        table.most_width = width;
        print_early_pages(call, &table, add_row);
        await_answer(call);
        require_success(call);
        call_visit_items(call, add_row, &table);
        table_end(&table, empty);
    }
    gangway_call_free(call);
    return EXIT_DONE;
}

int print_view(const struct invocation *invocation, const struct schema *schema, const void *view,
               view_printer *print)
{
    if (flag_given(invocation, "json"))
        print_as_json(schema, view);
    else
        print(view);
    return EXIT_DONE;
}

int print_fact(const struct invocation *invocation, const char *key, const char *value,
               const char *line)
{
    json_t *fact = json_pack("{s:s}", key, value);
    if (flag_given(invocation, "json"))
        print_json(fact);
    else
        print_line("%s", line);
    json_decref(fact);
    return EXIT_DONE;
}

int show_one(struct invocation *invocation, const struct noun *noun, const char *reference,
             view_printer *print)
{
    gangway_call *call = noun->show(cluster_client(invocation), reference);
    return print_view(invocation, noun->view, fetch(call, noun->view, &invocation->arena), print);
}

int show_changed(struct invocation *invocation, const struct noun *noun, const char *id,
                 view_printer *print)
{
    gangway_call *show = noun->show(cluster_client(invocation), id);
    if (flag_given(invocation, "json")) {
        json_t *json = json_after_change(noun, show, id);
        print_json(json);
        json_decref(json);
        return EXIT_DONE;
    }
    const void *view = await_view_of_change(show, noun->view);
    if (view)
        print(view);
    else
        print_field("Id", COLOUR_NONE, id);
    gangway_call_free(show);
    return EXIT_DONE;
}

const struct flag filter_flags[] = {
    FLAG("all", NULL, "those that have ended too"),
    FLAG("state", "STATE", "only those in this state"),
    FLAG("name", "NAME", "only those of this name, ended or not"),
    FLAG("user", "USER", "only those made under this login"),
    FLAG("mine", NULL, "only those made under your login"),
    {0},
};

struct gangway_filter filter_from_flags(const struct invocation *invocation,
                                        const struct text_list *states,
                                        struct gangway_filter_extras *extras)
{
    const char *state = flag_text(invocation, "state");
    struct error error;
    int choice;
    require(!state || parse_choice(state, "--state", states, &choice, &error), &error);
    *extras = (struct gangway_filter_extras){.size = sizeof(*extras),
                                             .name = flag_text(invocation, "name"),
                                             .user = flag_text(invocation, "user")};
    return (struct gangway_filter){flag_given(invocation, "all"), flag_given(invocation, "mine"),
                                   state};
}
