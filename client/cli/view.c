#include "client/cli/view.h"

#include "client/cli/cluster.h"
#include "client/parse/values.h"
#include "common/clock.h"
#include "common/id.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

long long integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

struct short_text integer_text_at(const json_t *object, const char *key)
{
    struct short_text out = {0};
    if (json_is_integer(json_object_get(object, key)))
        snprintf(out.text, sizeof(out.text), "%lld", integer_at(object, key));
    return out;
}

struct short_text short_id_at(const json_t *object, const char *key)
{
    struct short_text out;
    snprintf(out.text, sizeof(out.text), "%.*s", ID_SHORT_DIGITS, text_at(object, key));
    return out;
}

struct sentence title_of(const json_t *view)
{
    struct sentence out = {0};
    const char *name = text_at(view, "name");
    sentence_add(&out, "%s", *name ? name : short_id_at(view, "id").text);
    return out;
}

/* Zero if there is none. */
static int64_t wall_ms_at(const json_t *object, const char *key)
{
    struct tm parts = {0};
    const char *rest = strptime(text_at(object, key), "%Y-%m-%dT%H:%M:%S.", &parts);
    return rest ? timegm(&parts) * 1000 + strtol(rest, NULL, 10) : 0;
}

struct short_text time_between(const json_t *object, const char *from, const char *to)
{
    int64_t start_ms = wall_ms_at(object, from);
    int64_t end_ms = wall_ms_at(object, to) ?: clock_now().wall_ms;
    return start_ms ? duration_text(MAX(end_ms - start_ms, 0)) : (struct short_text){0};
}

struct short_text age_at(const json_t *object, const char *key)
{
    return time_between(object, key, "");
}

struct sentence moment_at(const json_t *object, const char *key)
{
    struct sentence out = {0};
    if (*text_at(object, key))
        sentence_add(&out, "%s (%s ago)", text_at(object, key), age_at(object, key).text);
    return out;
}

struct short_text number_text(const char *resource, const json_t *number)
{
    return amount_text(resource,
                       llround(json_number_value(number) / amount_to_number(resource, 1)));
}

struct sentence pairs_at(const json_t *object, const char *key)
{
    struct sentence out = {0};
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(object, key), name, value) {
        const char *joint = json_is_array(value) ? " " : ",";
        sentence_add(&out, "%s%s=", out.length ? joint : "", name);
        if (json_is_number(value))
            sentence_add(&out, "%s", number_text(name, value).text);
        if (json_is_string(value))
            sentence_add(&out, "%s", json_string_value(value));
        for (size_t i = 0; i < json_array_size(value); i++)
            sentence_add(&out, "%s%s", i ? "," : "", json_string_value(json_array_get(value, i)));
    }
    return out;
}

int print_listing(struct invocation *invocation, gangway_call *call, const char *headings,
                  void (*add_row)(json_t *item, void *table), const char *empty)
{
    if (flag_given(invocation, "json")) {
        await_answer(call);
        require_success(call);
        const char *text = gangway_call_json(call);
        if (!text)
            out_of_memory();
        puts(text);
        gangway_call_free(call);
    } else {
        struct table table = table_begin(headings);
        fetch_each(call, add_row, &table);
        table_end(&table, empty);
    }
    return EXIT_DONE;
}

int print_view(const struct invocation *invocation, json_t *view, void (*print)(json_t *view))
{
    if (flag_given(invocation, "json"))
        print_json(view);
    else
        print(view);
    json_decref(view);
    return EXIT_DONE;
}

const struct flag filter_flags[] = {
    FLAG("all", NULL, "those that have ended too"),
    FLAG("state", "STATE", "only those in this state"),
    FLAG("mine", NULL, "only those made under your login"),
    {0},
};

struct gangway_filter filter_from_flags(const struct invocation *invocation,
                                        const struct text_list *states)
{
    const char *state = flag_text(invocation, "state");
    struct error error;
    int choice;
    require(!state || parse_choice(state, "--state", states, &choice, &error), &error);
    return (struct gangway_filter){flag_given(invocation, "all"), flag_given(invocation, "mine"),
                                   state};
}
