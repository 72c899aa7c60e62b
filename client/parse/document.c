/* Loads JSON within the limits on its size, and words its syntax errors. */
#include "client/parse/document.h"

#include <sys/param.h>

enum {
    /* Jansson needs a hundred times the bytes of a small value, so these are counted first. */
    MAX_CONTAINERS = 2 * MAX_BUNDLES + 16,
    MAX_VALUES = 8 * MAX_BUNDLES,
};

/* Walks over the strings and punctuation of a document. */
struct walk {
    struct span rest;
    struct span token;
    size_t depth; /* after the token */
};

static bool walk_on(struct walk *walk)
{
    const char *end = span_end(walk->rest);
    const char *start = walk->rest.start;
    while (start < end && (!*start || !strchr("\"[]{},:", *start)))
        start++;
    if (start == end)
        return false;
    const char *last = start;
    if (*start == '"')
        for (bool escaped = true; last + 1 < end && (escaped || *last != '"'); last++)
            escaped = *last == '\\' && !escaped;
    walk->depth += (*start == '[' || *start == '{') - (*start == ']' || *start == '}');
    walk->token = (struct span){start, (size_t)(last + 1 - start)};
    walk->rest = (struct span){last + 1, (size_t)(end - last - 1)};
    return true;
}

static bool size_check(struct span text, struct error *error)
{
    if (text.size > MAX_MESSAGE_BYTES)
        return fail(error, ERROR_INVALID, "it is past the limit of %d MiB a file",
                    MAX_MESSAGE_BYTES >> 20);
    size_t containers = 0;
    size_t values = 0;
    for (struct walk walk = {.rest = text}; walk_on(&walk);) {
        containers += walk.token.start[0] == '[' || walk.token.start[0] == '{';
        values += walk.token.start[0] == ',';
        if (containers > MAX_CONTAINERS)
            return fail(error, ERROR_INVALID, "it is past the limit of %d bundles a group",
                        MAX_BUNDLES);
        if (values > MAX_VALUES)
            return fail(error, ERROR_INVALID, "it is past the limit of %d JSON values", MAX_VALUES);
    }
    return true;
}

bool is_document(struct span text)
{
    text = span_trim(span_past_mark(text));
    return text.size && (text.start[0] == '{' || text.start[0] == '[');
}

/* Jansson stops just past what it could not read. */
static bool stopped_after(struct span text, const json_error_t *cause, const char *const *words)
{
    size_t position = MIN((size_t)cause->position, text.size);
    for (; *words; words++)
        if (position >= strlen(*words) &&
            memcmp(text.start + position - strlen(*words), *words, strlen(*words)) == 0)
            return true;
    return false;
}

/* What to say to one who has pasted Python, or text from a word processor. */
static const char *advice_for(struct span text, const json_error_t *cause)
{
    if (stopped_after(text, cause, (const char *[]){"'", "\u2018", "\u201c", "\u201d", NULL}))
        return "use plain double quotes, as in {\"CPU\": 1}; in Python, json.dumps does";
    if (stopped_after(text, cause, (const char *[]){"True", "False", "None", NULL}))
        return "write true, false and null; in Python, json.dumps does";
    return cause->text;
}

json_t *document_load(struct span text, struct error *error)
{
    text = span_past_mark(text);
    if (!size_check(text, error))
        return NULL;
    if (span_trim(text).size == 0) {
        error_set(error, ERROR_INVALID, "it is empty");
        return NULL;
    }
    json_error_t cause;
    json_t *document = json_loadb(text.start, text.size, JSON_REJECT_DUPLICATES, &cause);
    if (document)
        return document;
    if (json_error_code(&cause) == json_error_invalid_utf8 || memchr(text.start, 0, text.size))
        error_set(error, ERROR_INVALID, "line %d: this is not UTF-8 text: save it as UTF-8",
                  cause.line);
    else if (json_error_code(&cause) == json_error_null_character)
        error_set(error, ERROR_INVALID, "line %d: a text may not hold \\u0000", cause.line);
    else
        error_set(error, ERROR_INVALID, "line %d, column %d: not valid JSON: %s", cause.line,
                  cause.column, advice_for(text, &cause));
    return NULL;
}

/* Stops after the key and its colon, or else at the start. */
static struct walk walk_to_key(struct span text, const char *key)
{
    struct span previous = {0};
    for (struct walk walk = {.rest = text}; key && walk_on(&walk); previous = walk.token)
        if (walk.depth == 1 && walk.token.start[0] == ':' && previous.size == strlen(key) + 2 &&
            memcmp(previous.start + 1, key, previous.size - 2) == 0)
            return walk;
    return (struct walk){.rest = text};
}

static size_t line_at(struct span text, const char *position)
{
    return 1 + span_count((struct span){text.start, (size_t)(position - text.start)}, '\n');
}

size_t document_key_line(struct span text, const char *key)
{
    return line_at(text, walk_to_key(text, key).rest.start);
}

struct span document_item(struct span text, const char *key, size_t index)
{
    struct walk walk = walk_to_key(text, key);
    walk_on(&walk);
    for (size_t depth = walk.depth; index && walk_on(&walk);)
        index -= walk.depth == depth && walk.token.start[0] == ',';
    return span_trim(walk.rest);
}

size_t document_item_line(struct span text, const char *key, size_t index)
{
    return line_at(text, document_item(text, key, index).start);
}
