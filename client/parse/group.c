/* Reads BUNDLES arguments and group files, naming the line or bundle of any mistake. */
#include "client/parse/group.h"

#include "client/parse/document.h"
#include "common/memory.h"
#include "protocol/model.h"

/* In the order in which they are read: selectors need their bundles. */
enum key {
    KEY_BUNDLES,
    KEY_BUNDLE_SELECTORS,
    KEY_NAME,
    KEY_STRATEGY,
    KEY_SELECTOR,
    KEY_SAME,
    KEY_PRIORITY,
    KEY_PREEMPTIBLE,
    KEY_ON_LOSS,
    KEY_LIFETIME,
    KEY_COUNT,
};

static const char *key_texts[KEY_COUNT] = {
    "bundles",  "bundle_label_selector", "name",    "strategy", "selector", "same",
    "priority", "preemptible",           "on_loss", "lifetime",
};

struct reader {
    struct span text; /* of the document that is being read */
    struct arena *arena;
    struct gangway_group_spec *spec;
    VECTOR(struct gangway_bundles) bundles;
    struct error *error;
};

const struct gangway_resource *public_resources(const struct resource_list *resources,
                                                struct arena *arena)
{
    struct gangway_resource *list = ARENA_NEW(arena, struct gangway_resource, resources->count + 1);
    for (uint32_t i = 0; i < resources->count; i++) {
        list[i].name = resources->items[i].name;
        list[i].amount = amount_to_number(list[i].name, resources->items[i].amount);
    }
    return list;
}

bool parse_strategy(const char *text, const char *what, struct gangway_policy *policy,
                    struct error *error)
{
    int choice;
    if (!parse_choice(text, what, &strategy_names, &choice, error))
        return false;
    policy->strategy = (enum gangway_strategy)choice;
    return true;
}

bool parse_on_loss(const char *text, const char *what, struct gangway_policy *policy,
                   struct error *error)
{
    int choice;
    if (!parse_choice(text, what, &on_loss_names, &choice, error))
        return false;
    policy->on_loss = choice == ON_LOSS_YIELD ? GANGWAY_ON_LOSS_YIELD : GANGWAY_ON_LOSS_KEEP;
    return true;
}

static bool add_bundles(struct reader *reader, int64_t count, const struct resource_list *resources)
{
    if (resources->count == 0)
        return fail(reader->error, ERROR_INVALID,
                    "a bundle cannot be empty or all zero: ask for some resource, such as a CPU");
    if (!resources_check_request(resources, reader->error))
        return false;
    struct gangway_bundles bundles = {.count = (uint32_t)count,
                                      .resources = public_resources(resources, reader->arena)};
    VECTOR_PUSH(reader->bundles, bundles);
    return true;
}

static bool blame_bundle(struct reader *reader, const char *key, size_t index)
{
    return fail(reader->error, ERROR_INVALID, "line %zu: bundle %zu: %s",
                document_item_line(reader->text, key, index), index, reader->error->message);
}

static bool blame_key(struct reader *reader, const char *key)
{
    return fail(reader->error, ERROR_INVALID, "line %zu: %s", document_key_line(reader->text, key),
                reader->error->message);
}

static bool must_be(struct reader *reader, const char *key, const char *kind)
{
    return fail(reader->error, ERROR_INVALID, "line %zu: \"%s\" must be %s",
                document_key_line(reader->text, key), key, kind);
}

static bool read_bundle_array(struct reader *reader, const char *key, json_t *array)
{
    if (json_array_size(array) > MAX_BUNDLES)
        return fail(reader->error, ERROR_INVALID, "%zu bundles are past the limit of %d a group",
                    json_array_size(array), MAX_BUNDLES);
    size_t index;
    json_t *object;
    json_array_foreach (array, index, object) {
        struct resource_list resources;
        if (!document_resources(object, reader->arena, &resources, reader->error) ||
            !add_bundles(reader, 1, &resources))
            return blame_bundle(reader, key, index);
    }
    return true;
}

/* Ray's form: {"KEY": "V"}, where V may also be !V, in(A,B) or !in(A,B). */
static bool read_selector_object(struct reader *reader, json_t *object,
                                 const char *const **selectors)
{
    if (!json_is_object(object))
        return fail(reader->error, ERROR_INVALID,
                    "a selector must be an object, as in {\"rack\": \"r1\"}");
    const char **next = ARENA_NEW(reader->arena, const char *, json_object_size(object) + 1);
    *selectors = next;
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (!json_is_string(value))
            return fail(reader->error, ERROR_INVALID, "the selector for %.128s must be a string",
                        key);
        *next = arena_format(reader->arena, "%s=%s", key, json_string_value(value));
        struct selector checked;
        if (!parse_selector(*next++, reader->arena, &checked, reader->error))
            return false;
    }
    return true;
}

static bool read_bundle_selectors(struct reader *reader, const char *key, json_t *array)
{
    if (!json_is_array(array) || json_array_size(array) != reader->bundles.count)
        return must_be(reader, key, "an array with one object for each bundle");
    for (size_t i = 0; i < reader->bundles.count; i++) {
        json_t *object = json_array_get(array, i);
        if (!json_is_null(object) &&
            !read_selector_object(reader, object, &reader->bundles.items[i].selectors))
            return blame_bundle(reader, key, i);
    }
    return true;
}

static bool read_text_field(struct reader *reader, enum key key, const char *text)
{
    struct gangway_group_spec *spec = reader->spec;
    switch (key) {
    case KEY_NAME:
        spec->name = text;
        return !*text || name_check(text, "group name", reader->error);
    case KEY_SAME:
        spec->policy.same = text;
        return !*text || name_check(text, "label key", reader->error);
    case KEY_STRATEGY:
        return parse_strategy(text, "the strategy", &spec->policy, reader->error);
    case KEY_ON_LOSS:
        return parse_on_loss(text, "on_loss", &spec->policy, reader->error);
    default:
        return strcasecmp(text, "detached") == 0 ||
               fail(reader->error, ERROR_INVALID, "the lifetime of a group made here is detached");
    }
}

static bool read_priority(struct reader *reader, const json_t *value)
{
    const char *text = json_is_number(value)
                           ? arena_format(reader->arena, "%.15g", json_number_value(value))
                           : json_string_value(value);
    int64_t priority;
    if (!text)
        return fail(reader->error, ERROR_INVALID, "the priority must be a whole number");
    if (!parse_integer(text, "the priority", INT32_MIN, INT32_MAX, &priority, reader->error))
        return false;
    reader->spec->policy.priority = (int32_t)priority;
    return true;
}

/* `spelling` is the key as the file has it. */
static bool read_field(struct reader *reader, enum key key, const char *spelling, json_t *value)
{
    struct gangway_policy *policy = &reader->spec->policy;
    switch (key) {
    case KEY_BUNDLES:
        return json_is_array(value) ? read_bundle_array(reader, spelling, value)
                                    : must_be(reader, spelling, "an array of objects");
    case KEY_BUNDLE_SELECTORS:
        return read_bundle_selectors(reader, spelling, value);
    case KEY_SELECTOR:
        return read_selector_object(reader, value, &policy->selectors) ||
               blame_key(reader, spelling);
    case KEY_PRIORITY:
        return read_priority(reader, value) || blame_key(reader, spelling);
    case KEY_PREEMPTIBLE:
        policy->preemptible = json_is_true(value);
        return json_is_boolean(value) || must_be(reader, spelling, "true or false");
    default:
        if (!json_is_string(value))
            return must_be(reader, spelling, "a string");
        struct span text = span_trim(span_of(json_string_value(value)));
        return read_text_field(reader, key, arena_copy(reader->arena, text.start, text.size)) ||
               blame_key(reader, spelling);
    }
}

static bool read_group_object(struct reader *reader, json_t *object)
{
    const struct text_list keys = {key_texts, KEY_COUNT};
    const char *spellings[KEY_COUNT] = {0};
    const char *spelling;
    json_t *value;
    json_object_foreach (object, spelling, value) {
        int key;
        if (!parse_choice(spelling, "a key", &keys, &key, reader->error))
            return blame_key(reader, spelling);
        if (spellings[key])
            return must_be(reader, spelling, "given only once");
        spellings[key] = spelling;
    }
    if (!spellings[KEY_BUNDLES])
        return fail(reader->error, ERROR_INVALID, "it has no \"bundles\"");
    for (enum key key = 0; key < KEY_COUNT; key++) {
        value = json_object_get(object, spellings[key]);
        if (value && !json_is_null(value) && !read_field(reader, key, spellings[key], value))
            return false;
    }
    return true;
}

static bool read_document(struct reader *reader, struct span text)
{
    reader->text = text;
    json_t *document = document_load(text, reader->error);
    bool read = document && (json_is_array(document) ? read_bundle_array(reader, NULL, document)
                                                     : read_group_object(reader, document));
    json_decref(document);
    return read;
}

static bool read_argument(struct reader *reader, const char *argument)
{
    struct span list = span_trim(span_past_mark(span_of(argument)));
    if (list.start[0] == '[')
        return read_document(reader, span_of(argument));
    /* A resource's name may hold a colon too, but a count holds only the marks of a number. */
    size_t digits = strspn(list.start, "0123456789+-. ");
    int64_t count = 1;
    if (list.start[digits] == ':') {
        if (!parse_integer(arena_copy(reader->arena, list.start, digits), "a count of bundles", 1,
                           MAX_BUNDLES, &count, reader->error))
            return false;
        list.start += digits + 1;
    }
    struct resource_list resources;
    return parse_resources(list.start, reader->arena, &resources, reader->error) &&
           add_bundles(reader, count, &resources);
}

static void hand_over(struct reader *reader)
{
    reader->spec->bundles_count = reader->bundles.count;
    reader->spec->bundles =
        (const void *)arena_copy(reader->arena, reader->bundles.items,
                                 reader->bundles.count * sizeof(struct gangway_bundles));
    VECTOR_FREE(reader->bundles);
}

bool parse_bundles(const struct text_list *arguments, struct arena *arena,
                   struct gangway_group_spec *spec, struct error *error)
{
    struct reader reader = {.arena = arena, .spec = spec, .error = error};
    bool read = true;
    EACH (argument, *arguments)
        read = read && read_argument(&reader, *argument);
    hand_over(&reader);
    return read;
}

bool parse_group_file(struct span text, struct arena *arena, struct gangway_group_spec *spec,
                      struct error *error)
{
    struct reader reader = {.arena = arena, .spec = spec, .error = error};
    bool read = read_document(&reader, text);
    hand_over(&reader);
    return read;
}
