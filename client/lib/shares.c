/* Operations on teams, and reading the record of usage. */
#include "client/lib/operations.h"
#include "client/lib/results.h"
#include "client/parse/values.h"
#include "common/memory.h"

static bool convert_terms(const struct gangway_team_terms *terms, struct arena *arena,
                          struct set_team *set, struct error *error)
{
    set->guarantee = terms->guarantee;
    set->limit = terms->limit;
    set->min_runtime = terms->min_runtime_ms;
    set->default_time_limit = terms->default_time_limit_ms;
    set->max_time_limit = terms->max_time_limit_ms;
    set->terms.min_runtime_ms = terms->min_runtime_ms > 0 ? terms->min_runtime_ms : 0;
    if (terms->default_time_limit_ms > 0)
        set->terms.default_time_limit_ms = (struct maybe_int){true, terms->default_time_limit_ms};
    if (terms->max_time_limit_ms > 0)
        set->terms.max_time_limit_ms = (struct maybe_int){true, terms->max_time_limit_ms};
    return convert_resources(terms->guarantee, arena, &set->terms.guarantee, error) &&
           convert_resources_with_zeros(terms->limit, arena, &set->terms.limit, error);
}

gangway_call *gangway_team_set(gangway_client *client, const char *name,
                               const struct gangway_team_terms *terms)
{
    struct arena arena = {.fallible = true};
    struct error error;
    struct gangway_team_terms known;
    struct operation operation = {OPERATION_TEAM_SET, .team_set.terms.name = name};
    bool valid = name_check(name, "team name", &error) &&
                 convert_extras(terms, &known, sizeof(known), &error) &&
                 convert_terms(&known, &arena, &operation.team_set, &error);
    gangway_call *call = valid ? call_start(client, &operation, call_take_result, NULL)
                               : call_refuse(client, &error);
    arena_clear(&arena);
    return call;
}

gangway_call *gangway_team_list(gangway_client *client)
{
    return call_start(client, &(struct operation){.kind = OPERATION_TEAM_LIST}, call_take_listing,
                      NULL);
}

gangway_call *gangway_team_remove(gangway_client *client, const char *name)
{
    return start_by_reference(client, OPERATION_TEAM_REMOVE, name, call_take_result);
}

static void count_row(const void *row, void *rows)
{
    (void)row;
    ((struct usage_row_list *)rows)->count++;
}

static void copy_row(const void *row, void *context)
{
    struct usage_row_list *rows = context;
    rows->items[rows->count++] = *(const struct usage_row *)row;
}

static int compare_rows(const void *left, const void *right)
{
    const struct usage_row *a = left;
    const struct usage_row *b = right;
    return strcmp(a->name, b->name) ?: memcmp(&a->id, &b->id, sizeof(a->id));
}

static bool add_hours(struct resource_hours_list *total, const struct resource_hours_list *more,
                      struct arena *arena)
{
    EACH (added, *more) {
        uint32_t i = 0;
        while (i < total->count && strcmp(total->items[i].name, added->name) != 0)
            i++;
        if (i == total->count) {
            struct resource_hours *longer = ARENA_NEW(arena, struct resource_hours, i + 1);
            if (!longer)
                return false;
            for (uint32_t kept = 0; kept < i; kept++)
                longer[kept] = total->items[kept];
            longer[i].name = added->name;
            *total = (struct resource_hours_list){longer, i + 1};
        }
        total->items[i].hours += added->hours;
    }
    return true;
}

/* Replaces the pages with one, which has each row once and in the order of their names. */
static bool merge_pages(gangway_call *call)
{
    struct arena arena = {.fallible = true};
    struct usage_row_list rows = {0};
    call_visit_items(call, count_row, &rows);
    rows = (struct usage_row_list){ARENA_NEW(&arena, struct usage_row, rows.count + 1), 0};
    if (!rows.items)
        return false;
    call_visit_items(call, copy_row, &rows);
    SORT(rows, compare_rows);
    struct usage_page whole = {.items.items = rows.items};
    bool merged = true;
    EACH (row, rows) {
        struct usage_row *next = rows.items + whole.items.count;
        if (whole.items.count && compare_rows(next - 1, row) == 0)
            merged &= add_hours(&next[-1].hours, &row->hours, &arena);
        else
            rows.items[whole.items.count++] = *row;
    }
    merged = merged && call_keep(call, &usage_page_schema, &whole);
    EACH_IN_CHAIN (page, call->parts, struct part, link) {
        if (page->link.next) {
            chain_remove(&call->parts, &page->link);
            free(page);
        }
    }
    arena_clear(&arena);
    return merged;
}

static void on_usage(gangway_call *call, const struct result *result)
{
    call->is_listing = true;
    const struct payload *payload = call_expect(call, result, PAYLOAD_USAGE);
    if (!payload)
        return;
    struct usage_cursor next = payload->usage.next;
    if (!call_keep(call, &usage_page_schema, &payload->usage) ||
        (!next.key && !merge_pages(call))) {
        call_run_out_of_memory(call);
    } else if (next.key) {
        call->operation->usage.after = next;
        call_queue(call);
    } else {
        call_finish(call, GANGWAY_OK, "");
    }
}

gangway_call *gangway_usage(gangway_client *client, const char *by, int64_t since_ms)
{
    struct error error;
    int key = USAGE_BY_USER;
    struct operation operation = {.kind = OPERATION_USAGE};
    if ((by && !parse_choice(by, "what usage is summed by", &usage_key_names, &key, &error)) ||
        !convert_timeout(since_ms, "time to look back", &operation.usage.since_ms, &error))
        return call_refuse(client, &error);
    operation.usage.by = (enum usage_key)key;
    return call_start(client, &operation, on_usage, NULL);
}
