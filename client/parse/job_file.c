/*
 * Each value becomes the text that would be typed for its flag, so a file and a command line mean
 * the same. A role's keys are read in the same way, and then made into the library's struct.
 */
#include "client/parse/job_file.h"

#include "client/parse/document.h"
#include "common/memory.h"
#include "protocol/checks.h"
#include "protocol/roles.h"

#include <assert.h>

enum {
    MAX_JOB_KEYS = 128,
};

/* One object: the job, or a role. */
struct reader {
    struct span text; /* from the object on */
    size_t lines_before;
    struct job_key_list keys;
    const char *list_key; /* "roles", or NULL in a role */
    struct arena *arena;
    struct error *error;

    VECTOR(struct job_setting) settings;
    struct text_list command;
    const char *roles_key; /* as the file spells it */
};

static bool blame(struct error *error, size_t line)
{
    return fail(error, ERROR_INVALID, "line %zu: %s", line, error->message);
}

static size_t line_of(const struct reader *reader, const char *key)
{
    return reader->lines_before + document_key_line(reader->text, key);
}

static bool is_any_of(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names;
}

/* What a program is given. A number such as 1e-4 or 3.10 would not reach it as it was written. */
static const char *word_of(struct reader *reader, const json_t *value)
{
    if (json_is_integer(value))
        return arena_format(reader->arena, "%lld", (long long)json_integer_value(value));
    return json_is_string(value) ? arena_format(reader->arena, "%s", json_string_value(value))
                                 : NULL;
}

static bool read_command(struct reader *reader, json_t *array)
{
    if (json_array_size(array) == 0)
        return fail(
            reader->error, ERROR_INVALID,
            "\"command\" must be an array of arguments, as in [\"python\", \"train.py\"]; for "
            "a shell, write [\"sh\", \"-c\", \"...\"]");
    struct text_list *command = &reader->command;
    command->items = ARENA_NEW(reader->arena, const char *, json_array_size(array) + 1);
    for (; command->count < json_array_size(array); command->count++) {
        command->items[command->count] = word_of(reader, json_array_get(array, command->count));
        if (!command->items[command->count])
            return fail(reader->error, ERROR_INVALID, "item %u of \"command\" must be in quotes",
                        command->count + 1);
    }
    return *command->items[0] || fail(reader->error, ERROR_INVALID, "the command's name is empty");
}

static const char *resource_of_key(const char *name)
{
    return strcmp(name, "cpus") == 0     ? RESOURCE_CPU
           : strcmp(name, "gpus") == 0   ? RESOURCE_GPU
           : strcmp(name, "memory") == 0 ? RESOURCE_MEMORY
                                         : NULL;
}

/* The amounts that a setting asks for, if any. */
static bool read_amounts(struct reader *reader, const char *name, const char *text,
                         struct resource_list *amounts)
{
    *amounts = (struct resource_list){0};
    if (strcmp(name, "resources") == 0)
        return parse_resources(text, reader->arena, amounts, reader->error);
    if (!resource_of_key(name))
        return true;
    struct resource *resource = amounts->items = ARENA_NEW(reader->arena, struct resource, 1);
    resource->name = resource_of_key(name);
    bool read = parse_typed_amount(resource->name, text, &resource->amount, reader->error);
    amounts->count = resource->amount > 0;
    return read;
}

/* These would otherwise be refused only with the whole job, when their lines are no longer known.
 */
static bool check_value(struct reader *reader, const char *name, const char *text)
{
    struct error *error = reader->error;
    struct selector selector;
    struct gangway_policy policy;
    struct resource_list amounts;
    if (!*text && strcmp(name, "resources") != 0)
        return fail(error, ERROR_INVALID, "\"%s\" is empty: give it a value, or leave it out",
                    name);
    if (is_any_of(name, (const char *[]){"name", "same", "group", "node", NULL}))
        return name_check(text, "name", error);
    if (strcmp(name, "selector") == 0)
        return parse_selector(text, reader->arena, &selector, error);
    if (strcmp(name, "strategy") == 0)
        return parse_strategy(text, "the strategy", &policy, error);
    if (strcmp(name, "on-loss") == 0)
        return parse_on_loss(text, "on_loss", &policy, error);
    if (strcmp(name, "output") == 0)
        return output_pattern_check(text, error);
    if (strcmp(name, "env") == 0 && (*text == '=' || !strchr(text, '=')))
        return fail(error, ERROR_INVALID, "\"env\" takes NAME=VALUE, not '%.60s'", text);
    return read_amounts(reader, name, text, &amounts) && resources_check_request(&amounts, error);
}

static bool add_setting(struct reader *reader, struct job_setting setting, const char *text)
{
    const struct job_key *key = &reader->keys.items[setting.key];
    if (!text)
        return fail(reader->error, ERROR_INVALID, "\"%s\" must be %s", key->name,
                    key->repeats ? "made of strings, in quotes" : "a string or a number");
    /* Spaces may belong to a path or a variable's value. */
    struct span span = span_of(text);
    if (!is_any_of(key->name, (const char *[]){"env", "cwd", "output", NULL}))
        span = span_trim(span);
    setting.value = arena_copy(reader->arena, span.start, span.size);
    VECTOR_PUSH(reader->settings, setting);
    return check_value(reader, key->name, setting.value);
}

/* {"A": "1"}, ["A=1"] and "A=1" are the same. */
static bool read_repeated(struct reader *reader, struct job_setting setting, json_t *value)
{
    const char *name;
    size_t index;
    json_t *item;
    json_object_foreach (value, name, item) {
        const char *word = word_of(reader, item);
        if (!add_setting(reader, setting,
                         word ? arena_format(reader->arena, "%s=%s", name, word) : NULL))
            return false;
    }
    json_array_foreach (value, index, item)
        if (!add_setting(reader, setting, word_of(reader, item)))
            return false;
    return json_is_object(value) || json_is_array(value) ||
           add_setting(reader, setting, word_of(reader, value));
}

/* [0, "2-3"] is typed as 0,2-3. NULL for any other item. */
static const char *joined(struct reader *reader, json_t *array)
{
    const char **words = ARENA_NEW(reader->arena, const char *, json_array_size(array));
    size_t size = 1;
    for (size_t i = 0; i < json_array_size(array); i++) {
        words[i] = word_of(reader, json_array_get(array, i));
        if (!words[i])
            return NULL;
        size += strlen(words[i]) + 1;
    }
    char *text = arena_allocate(reader->arena, size, 1);
    char *end = text;
    for (size_t i = 0; i < json_array_size(array); i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), words[i]);
    return text;
}

static const char *typed_form(struct reader *reader, const char *name, json_t *value)
{
    if (json_is_real(value))
        return arena_format(reader->arena, "%.15g", json_real_value(value));
    if (json_is_array(value) &&
        is_any_of(name, (const char *[]){"bundle-index", "no-restart-on", NULL}))
        return joined(reader, value);
    if (!json_is_object(value) || strcmp(name, "resources") != 0)
        return word_of(reader, value);
    size_t size = json_dumpb(value, NULL, 0, JSON_COMPACT);
    char *text = arena_allocate(reader->arena, size + 1, 1);
    json_dumpb(value, text, size, JSON_COMPACT);
    return text;
}

static bool read_setting(struct reader *reader, struct job_setting setting, json_t *value)
{
    const struct job_key *key = &reader->keys.items[setting.key];
    if (key->repeats)
        return read_repeated(reader, setting, value);
    if (!key->is_switch)
        return add_setting(reader, setting, typed_form(reader, key->name, value));
    if (json_is_true(value))
        VECTOR_PUSH(reader->settings, setting);
    return json_is_boolean(value) ||
           fail(reader->error, ERROR_INVALID, "\"%s\" must be true or false", key->name);
}

static bool refuse_key(struct reader *reader, const char *spelling, const struct text_list *names)
{
    const char *nearest = nearest_name(spelling, names);
    const char *object = reader->list_key ? "job" : "role";
    if (nearest)
        return fail(reader->error, ERROR_INVALID, "a %s has no key \"%.60s\"; did you mean \"%s\"?",
                    object, spelling, nearest);
    struct sentence known = {0};
    EACH (name, *names)
        sentence_add(&known, "%s%s", known.length ? ", " : "", *name);
    return fail(reader->error, ERROR_INVALID, "a %s has no key \"%.60s\": its keys are %s", object,
                spelling, known.text);
}

/* The keys after the flags' are "command" and, in the job, "roles". */
static bool read_key(struct reader *reader, const struct text_list *names, bool *seen,
                     const char *spelling, json_t *value)
{
    int key;
    if (!parse_choice(spelling, "a key", names, &key, reader->error))
        return refuse_key(reader, spelling, names);
    if (seen[key])
        return fail(reader->error, ERROR_INVALID, "\"%s\" is given twice", names->items[key]);
    seen[key] = true;
    if (json_is_null(value))
        return true;
    if ((uint32_t)key == reader->keys.count)
        return read_command(reader, value);
    if ((uint32_t)key < reader->keys.count)
        return read_setting(
            reader, (struct job_setting){(uint32_t)key, "", line_of(reader, spelling)}, value);
    reader->roles_key = spelling;
    return (json_array_size(value) > 0 && json_array_size(value) <= MAX_ROLES) ||
           fail(reader->error, ERROR_INVALID, "\"roles\" must be an array of 1 to %d objects",
                MAX_ROLES);
}

static bool read_object(struct reader *reader, json_t *object)
{
    if (!json_is_object(object))
        return fail(
            reader->error, ERROR_INVALID,
            "line %zu: a %s must be an object, as in {\"name\": \"a\", \"command\": [\"true\"]}",
            line_of(reader, NULL), reader->list_key ? "job" : "role");
    const char *texts[MAX_JOB_KEYS];
    bool seen[MAX_JOB_KEYS] = {0};
    struct text_list names = {texts, 0};
    assert(reader->keys.count + 2 <= MAX_JOB_KEYS);
    EACH (key, reader->keys)
        texts[names.count++] = key->name;
    texts[names.count++] = "command";
    if (reader->list_key)
        texts[names.count++] = reader->list_key;
    const char *spelling;
    json_t *value;
    json_object_foreach (object, spelling, value)
        if (!read_key(reader, &names, seen, spelling, value))
            return blame(reader->error, line_of(reader, spelling));
    return true;
}

enum role_key {
    ROLE_KEY_NAME,
    ROLE_KEY_RANKS,
    ROLE_KEY_SERVICE,
    ROLE_KEY_SELECTOR,
    ROLE_KEY_ENV,
    ROLE_KEY_CPUS,
};

static struct job_key role_keys[] = {
    [ROLE_KEY_NAME] = {.name = "name"},
    [ROLE_KEY_RANKS] = {.name = "ranks"},
    [ROLE_KEY_SERVICE] = {.name = "service", .is_switch = true},
    [ROLE_KEY_SELECTOR] = {.name = "selector", .repeats = true},
    [ROLE_KEY_ENV] = {.name = "env", .repeats = true},
    [ROLE_KEY_CPUS] = {.name = "cpus"},
    {.name = "gpus"},
    {.name = "memory"},
    {.name = "resources"},
};

/* In the order of the file, with a NULL after them. */
static const char **values_of(struct reader *reader, enum role_key key)
{
    const char **values = ARENA_NEW(reader->arena, const char *, reader->settings.count + 1);
    const char **end = values;
    EACH (setting, reader->settings)
        if (setting->key == key)
            *end++ = setting->value;
    return values;
}

/* As for `run`, a rank has one CPU unless that is stated. */
static bool read_role_resources(struct reader *reader, struct gangway_role *role)
{
    struct resource_list all = {ARENA_NEW(reader->arena, struct resource, MAX_BUNDLE_RESOURCES + 4),
                                0};
    bool states_cpus = false;
    EACH (setting, reader->settings) {
        struct resource_list amounts;
        read_amounts(reader, role_keys[setting->key].name, setting->value, &amounts);
        states_cpus |= setting->key == ROLE_KEY_CPUS || resources_get(&amounts, RESOURCE_CPU);
        EACH (resource, amounts) {
            if (resources_get(&all, resource->name))
                return fail(reader->error, ERROR_INVALID, "%s is given twice", resource->name);
            all.items[all.count++] = *resource;
        }
    }
    if (!states_cpus)
        all.items[all.count++] = (struct resource){RESOURCE_CPU, AMOUNT_ONE};
    role->resources = public_resources(&all, reader->arena);
    return all.count || fail(reader->error, ERROR_INVALID, "a role must ask for some resource");
}

static bool read_role(struct reader *reader, json_t *object, struct gangway_role *role,
                      struct role_list *earlier)
{
    if (!read_object(reader, object))
        return false;
    int64_t ranks = 1;
    EACH (setting, reader->settings)
        if (setting->key == ROLE_KEY_RANKS &&
            !parse_integer(setting->value, "\"ranks\"", 1, MAX_BUNDLES, &ranks, reader->error))
            return blame(reader->error, setting->line);
    *role = (struct gangway_role){.name = *values_of(reader, ROLE_KEY_NAME),
                                  .command = reader->command.items,
                                  .ranks = (uint32_t)ranks,
                                  .selectors = values_of(reader, ROLE_KEY_SELECTOR),
                                  .overrides = values_of(reader, ROLE_KEY_ENV),
                                  .service = *values_of(reader, ROLE_KEY_SERVICE)};
    earlier->items[earlier->count++] =
        (struct role){.name = role->name, .service = role->service, .command = reader->command};
    return (role_check_last(earlier, reader->error) && read_role_resources(reader, role)) ||
           blame(reader->error, line_of(reader, NULL));
}

static bool read_roles(struct reader *job, json_t *array, struct job_file *file)
{
    struct gangway_role *roles = ARENA_NEW(job->arena, struct gangway_role, MAX_ROLES);
    struct role_list checked = {ARENA_NEW(job->arena, struct role, MAX_ROLES), 0};
    for (size_t i = 0; i < json_array_size(array); i++) {
        struct reader reader = {.text = document_item(job->text, job->roles_key, i),
                                .lines_before =
                                    document_item_line(job->text, job->roles_key, i) - 1,
                                .keys = {role_keys, COUNT_OF(role_keys)},
                                .arena = job->arena,
                                .error = job->error};
        bool read = read_role(&reader, json_array_get(array, i), &roles[i], &checked);
        VECTOR_FREE(reader.settings);
        if (!read)
            return false;
    }
    file->roles = roles;
    file->roles_count = checked.count;
    return ((!job->command.count ||
             fail(job->error, ERROR_INVALID, "a job has a \"command\" or \"roles\", not both")) &&
            role_list_check(&checked, job->error)) ||
           blame(job->error, line_of(job, job->roles_key));
}

bool parse_job_file(struct span text, struct job_key_list keys, struct arena *arena,
                    struct job_file *file, struct error *error)
{
    struct reader reader = {
        .text = text, .keys = keys, .list_key = "roles", .arena = arena, .error = error};
    *file = (struct job_file){0};
    json_t *document = document_load(text, error);
    bool read = document && read_object(&reader, document) &&
                (!reader.roles_key ||
                 read_roles(&reader, json_object_get(document, reader.roles_key), file));
    file->command = reader.command;
    file->settings.items = ARENA_NEW(arena, struct job_setting, reader.settings.count);
    EACH (setting, reader.settings)
        file->settings.items[file->settings.count++] = *setting;
    VECTOR_FREE(reader.settings);
    json_decref(document);
    return read;
}
