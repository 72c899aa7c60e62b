/* Reading a finished call. Its JSON is made when first asked for, on the thread that asks. */
#include "client/lib/results.h"

#include "client/lib/client.h"
#include "client/lib/operations.h"
#include "protocol/json.h"

#include <math.h>
#include <stdio.h>
#include <stdio_ext.h>

static bool is_finished(const gangway_call *call)
{
    return call && call->code != GANGWAY_PENDING;
}

const char *gangway_call_message(const gangway_call *call)
{
    if (call && (call->code == GANGWAY_OK || call->code == GANGWAY_PENDING))
        return "";
    return call && call->message ? call->message : "out of memory";
}

const char *gangway_call_id(const gangway_call *call)
{
    return call ? call->id.text : "";
}

const struct gangway_piece *gangway_call_piece(const gangway_call *call)
{
    return call && call->code == GANGWAY_OK && call->piece ? &call->piece->shown : NULL;
}

static const struct part *first_part(const gangway_call *call)
{
    return is_finished(call) ? CHAIN_ITEM(call->parts.first, struct part, link) : NULL;
}

const void *call_result(const gangway_call *call, const struct schema *schema)
{
    const struct part *part = first_part(call);
    return part && part->schema == schema ? part->value : NULL;
}

bool call_lost_stdout(const gangway_call *read)
{
    return gangway_call_piece(read) && read->piece->lost_stdout;
}

static void visit_pages(struct chain pages, item_visitor *visit, void *context)
{
    EACH_IN_CHAIN (page, pages, struct part, link) {
        const struct field *field = &page->schema->fields[0];
        struct any_list items;
        memcpy(&items, page->value + field->offset, sizeof(items));
        for (size_t i = 0; i < items.count; i++)
            visit(items.items + i * field->schema->size, context);
    }
}

void call_visit_items(const gangway_call *call, item_visitor *visit, void *context)
{
    visit_pages(call->parts, visit, context);
}

bool call_take_early_items(gangway_call *call, item_visitor *visit, void *context)
{
    struct chain pages = {0};
    pthread_mutex_lock(&call->client->lock);
    if (call->on_result == listing_take_page) {
        pages = call->parts;
        call->parts = (struct chain){0};
    }
    pthread_mutex_unlock(&call->client->lock);
    visit_pages(pages, visit, context);
    EACH_IN_CHAIN (page, pages, struct part, link)
        free(page);
    return pages.count > 0;
}

static bool dump(const struct schema *schema, const void *value, FILE *out)
{
    json_t *json = schema_to_json(schema, value);
    bool dumped = json && json_dumpf(json, out, JSON_DUMP_FLAGS) == 0;
    json_decref(json);
    return dumped;
}

struct array_writer {
    FILE *out;
    const struct schema *schema;
    size_t count;
    bool failed;
};

static void dump_item(const void *item, void *context)
{
    struct array_writer *writer = context;
    fputs(writer->count++ ? ",\n" : "\n", writer->out);
    writer->failed = writer->failed || !dump(writer->schema, item, writer->out);
}

/* Item by item, since a Jansson value takes ten times the memory of its text. */
static bool dump_listing(const gangway_call *call, const struct schema *page, FILE *out)
{
    struct array_writer writer = {.out = out, .schema = page->fields[0].schema};
    fputs("[", out);
    call_visit_items(call, dump_item, &writer);
    return !writer.failed && fputs(writer.count ? "\n]" : "]", out) >= 0;
}

static char *render(const gangway_call *call)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    __fsetlocking(out, FSETLOCKING_BYCALLER); /* Jansson writes a few bytes at a time */
    const struct part *part = first_part(call);
    bool rendered;
    if (!part || (call->is_listing && call->code != GANGWAY_OK))
        rendered = fputs("null", out) >= 0;
    else
        rendered = call->is_listing ? dump_listing(call, part->schema, out)
                                    : dump(part->schema, part->value, out);
    rendered = rendered && !ferror(out);
    if (fclose(out) == 0 && rendered)
        return text;
    free(text);
    return NULL;
}

const char *gangway_call_json(gangway_call *call)
{
    if (!is_finished(call))
        return call ? "null" : NULL;
    if (!call->json) {
        char *none = NULL;
        char *text = render(call);
        if (!atomic_compare_exchange_strong(&call->json, &none, text))
            free(text);
    }
    return call->json;
}

static json_t *value_at(gangway_call *call, const char *path)
{
    if (!is_finished(call))
        return NULL;
    if (!call->tree) {
        json_t *none = NULL;
        json_t *tree = json_loads(gangway_call_json(call), JSON_DECODE_ANY, NULL);
        if (!atomic_compare_exchange_strong(&call->tree, &none, tree))
            json_decref(tree);
    }
    json_t *value = call->tree;
    while (value && *path) {
        /* The last key may hold dots, as labels and resource names do. */
        json_t *last = json_object_get(value, path);
        if (last)
            return last;
        char step[2 * MAX_NAME_BYTES];
        int length = (int)strcspn(path, ".");
        snprintf(step, sizeof(step), "%.*s", length, path);
        char *end;
        size_t index = strtoul(step, &end, 10);
        value = json_is_array(value) && length && !*end ? json_array_get(value, index)
                                                        : json_object_get(value, step);
        path += length + (path[length] == '.');
    }
    return value;
}

const char *gangway_call_text(gangway_call *call, const char *path)
{
    return json_string_value(value_at(call, path));
}

/* One such as a job's exit code needs none of the rest to be rendered. */
static bool find_top_integer(const gangway_call *call, const char *key, double *number)
{
    const struct part *part = first_part(call);
    json_t *value =
        part && !call->is_listing ? schema_field_to_json(part->schema, part->value, key) : NULL;
    bool found = json_is_integer(value);
    *number = json_number_value(value);
    json_decref(value);
    return found;
}

double gangway_call_number(gangway_call *call, const char *path)
{
    double number;
    if (find_top_integer(call, path, &number))
        return number;
    json_t *value = value_at(call, path);
    if (json_is_boolean(value))
        return json_is_true(value);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

size_t gangway_call_count(gangway_call *call, const char *path)
{
    json_t *value = value_at(call, path);
    return json_is_array(value) ? json_array_size(value) : json_object_size(value);
}
