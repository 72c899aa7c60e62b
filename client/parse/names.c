/* Choices, labels, devices and selectors. */
#include "client/parse/document.h"
#include "client/parse/values.h"

#include <ctype.h>
#include <sys/param.h>

enum {
    MAX_COMPARED_BYTES = 32,
};

static int folded(char character)
{
    return character == '-' ? '_' : tolower((unsigned char)character);
}

static bool is_spelling_of(struct span text, const char *name)
{
    if (text.size != strlen(name))
        return false;
    for (size_t i = 0; i < text.size; i++)
        if (folded(text.start[i]) != folded(name[i]))
            return false;
    return true;
}

bool parse_choice(const char *text, const char *what, const struct text_list *names, int *choice,
                  struct error *error)
{
    struct sentence known = {0};
    for (uint32_t i = 0; i < names->count; i++) {
        if (is_spelling_of(span_trim(span_of(text)), names->items[i])) {
            *choice = (int)i;
            return true;
        }
        const char *joint = i + 1 < names->count ? ", " : " or ";
        sentence_add(&known, "%s%s", i ? joint : "", names->items[i]);
    }
    return fail(error, ERROR_INVALID, "%s must be %s, not '%.60s'", what, known.text, text);
}

/* The fewest letters to add, drop, change or swap with their neighbour. */
static size_t slips_between(const char *a, const char *b)
{
    size_t rows = strnlen(a, MAX_COMPARED_BYTES);
    size_t columns = strnlen(b, MAX_COMPARED_BYTES);
    size_t slips[MAX_COMPARED_BYTES + 1][MAX_COMPARED_BYTES + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t fewest = i + j;
            if (i && j)
                fewest = MIN(MIN(slips[i - 1][j], slips[i][j - 1]) + 1,
                             slips[i - 1][j - 1] + (folded(a[i - 1]) != folded(b[j - 1])));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                fewest = MIN(fewest, slips[i - 2][j - 2] + 1);
            slips[i][j] = fewest;
        }
    }
    return slips[rows][columns];
}

const char *nearest_name(const char *typed, const struct text_list *names)
{
    const char *nearest = NULL;
    size_t fewest = strlen(typed) > 4 ? 3 : 2;
    EACH (name, *names) {
        size_t slips = slips_between(typed, *name);
        if (slips < fewest) {
            fewest = slips;
            nearest = *name;
        }
    }
    return nearest;
}

static bool copy_name(struct span text, const char *what, struct arena *arena, const char **name,
                      struct error *error)
{
    *name = arena_copy(arena, text.start, MIN(text.size, MAX_NAME_BYTES + 1));
    return *name ? name_check(*name, what, error) : fail_no_memory(error);
}

static bool copy_names(struct span rest, const char *what, int limit, struct arena *arena,
                       struct text_list *names, struct error *error)
{
    size_t count = span_count(rest, ',') + 1;
    if (count > (size_t)limit)
        return fail(error, ERROR_INVALID, "%zu %ss are past the limit of %d", count, what, limit);
    *names = (struct text_list){ARENA_NEW(arena, const char *, count), (uint32_t)count};
    if (!names->items)
        return fail_no_memory(error);
    EACH (name, *names)
        if (!copy_name(span_cut(&rest, ','), what, arena, name, error))
            return false;
    return true;
}

static bool make_labels(size_t count, struct arena *arena, struct label_list *labels,
                        struct error *error)
{
    if (count > MAX_NODE_LABELS)
        return fail(error, ERROR_INVALID, "%zu labels are past the limit of %d a node", count,
                    MAX_NODE_LABELS);
    *labels = (struct label_list){ARENA_NEW(arena, struct label, count), (uint32_t)count};
    return true;
}

static bool read_label_object(json_t *object, struct arena *arena, struct label_list *labels,
                              struct error *error)
{
    if (!json_is_object(object))
        return fail(error, ERROR_INVALID, "labels must be an object, as in {\"rack\": \"r1\"}");
    if (!make_labels(json_object_size(object), arena, labels, error))
        return false;
    struct label *label = labels->items;
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (!copy_name(span_trim(span_of(key)), "label key", arena, &label->key, error))
            return false;
        if (!json_is_string(value))
            return fail(error, ERROR_INVALID, "the value of the label %s must be in double quotes",
                        label->key);
        if (!copy_name(span_trim(span_of(json_string_value(value))), "label value", arena,
                       &label->value, error))
            return false;
        label++;
    }
    return labels_check(labels, error);
}

bool parse_labels(const char *text, struct arena *arena, struct label_list *labels,
                  struct error *error)
{
    struct span rest = span_trim(span_of(text));
    if (is_document(rest)) {
        json_t *object = document_load(span_of(text), error);
        bool read = object && read_label_object(object, arena, labels, error);
        json_decref(object);
        return read;
    }
    if (!make_labels(rest.size ? span_count(rest, ',') + 1 : 0, arena, labels, error))
        return false;
    EACH (label, *labels) {
        struct span item = span_cut(&rest, ',');
        if (!span_count(item, '='))
            return fail(error, ERROR_INVALID, "'%.*s' is not a label: write KEY=VALUE,KEY=VALUE",
                        SPAN_SHOWN(item));
        if (!copy_name(span_cut(&item, '='), "label key", arena, &label->key, error) ||
            !copy_name(span_trim(item), "label value", arena, &label->value, error))
            return false;
    }
    return labels_check(labels, error);
}

bool parse_devices(const char *text, struct arena *arena, struct device_set *devices,
                   struct error *error)
{
    struct span rest = span_of(text);
    if (span_count(rest, '=') != 1)
        return fail(error, ERROR_INVALID,
                    "'%.60s' does not name devices: write one resource and its ids, as in GPU=3",
                    text);
    if (!copy_name(span_cut(&rest, '='), "resource name", arena, &devices->name, error))
        return false;
    devices->name = resource_spelling(devices->name);
    return resource_name_check(devices->name, error) &&
           copy_names(rest, "device id", MAX_NODE_INSTANCES, arena, &devices->ids, error);
}

/* Leaves in `rest` what is between the brackets of in(...), if it starts so. */
static bool open_set(struct span *rest)
{
    struct span inside = *rest;
    if (!span_skip(&inside, "in"))
        return false;
    inside = span_trim(inside);
    if (!span_skip(&inside, "("))
        return false;
    *rest = inside;
    return true;
}

bool parse_selector(const char *text, struct arena *arena, struct selector *selector,
                    struct error *error)
{
    struct span rest = span_of(text);
    bool is_json = is_document(rest);
    struct span key = span_cut(&rest, '=');
    rest = span_trim(rest);
    selector->negated = span_skip(&rest, "!");
    rest = span_trim(rest);
    bool is_set = open_set(&rest);
    bool closed = rest.size && span_end(rest)[-1] == ')';
    /* KEY!=V, KEY==V and A=1,B=2 would otherwise pass, and match no node. */
    if (is_json || !key.size || !rest.size || span_end(key)[-1] == '!' || rest.start[0] == '=' ||
        (is_set ? !closed : span_count(rest, ',') > 0))
        return fail(error, ERROR_INVALID,
                    "'%.60s' is not a selector: write one of KEY=V, KEY=!V, KEY=in(A,B) and "
                    "KEY=!in(A,B)",
                    text);
    rest.size -= is_set;
    return copy_name(key, "label key", arena, &selector->key, error) &&
           copy_names(rest, "label value", MAX_SELECTOR_VALUES, arena, &selector->values, error);
}
