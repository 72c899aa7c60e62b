/* Lines, records, tables and JSON on standard output. Widths are counted in terminal columns. */
#include "client/cli/print.h"

#include "protocol/json.h"

#include <assert.h>
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <wchar.h>

enum {
    COLUMN_GAP = 2,
    LABEL_WIDTH = 12,
};

static bool shows_colour(void)
{
    static int shows = -1;
    if (shows < 0) {
        const char *refusal = getenv("NO_COLOR");
        const char *terminal = getenv("TERM");
        shows = isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
                !(terminal && strcmp(terminal, "dumb") == 0);
    }
    return shows;
}

static void put_coloured(enum colour colour, const char *text, size_t size)
{
    static const int codes[] = {[COLOUR_BOLD] = 1,
                                [COLOUR_FAINT] = 2,
                                [COLOUR_GREEN] = 32,
                                [COLOUR_YELLOW] = 33,
                                [COLOUR_RED] = 31};
    if (colour != COLOUR_NONE && shows_colour())
        printf("\033[%dm%.*s\033[0m", codes[colour], (int)size, text);
    else
        fwrite_unlocked(text, 1, size, stdout);
}

__attribute__((format(printf, 1, 0))) static char *printable(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    text_make_printable(text);
    return text;
}

void print_coloured(enum colour colour, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = printable(format, arguments);
    va_end(arguments);
    put_coloured(colour, text, strlen(text));
    free(text);
}

void print_text(enum colour colour, const char *text)
{
    if (text_is_printable(text))
        put_coloured(colour, text, strlen(text));
    else
        print_coloured(colour, "%s", text);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = printable(format, arguments);
    va_end(arguments);
    puts(text);
    free(text);
}

void print_field(const char *label, enum colour colour, const char *value)
{
    if (!*value)
        return;
    print_coloured(COLOUR_BOLD, "%-*s", LABEL_WIDTH, label);
    print_coloured(colour, "%s", value);
    putchar('\n');
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_DUMP_FLAGS | JSON_INDENT(2));
    putchar('\n');
}

json_t *json_of(const struct schema *schema, const void *value)
{
    json_t *json = schema_to_json(schema, value);
    if (!json)
        out_of_memory();
    return json;
}

void print_as_json(const struct schema *schema, const void *value)
{
    json_t *json = json_of(schema, value);
    print_json(json);
    json_decref(json);
}

void print_as_json_line(const struct schema *schema, const void *value)
{
    json_t *json = json_of(schema, value);
    json_dumpf(json, stdout, JSON_DUMP_FLAGS);
    json_decref(json);
}

enum colour state_colour(const char *state)
{
    static const struct cell states[] = {
        {"ALIVE", COLOUR_GREEN},     {"CREATED", COLOUR_GREEN},  {"RUNNING", COLOUR_GREEN},
        {"SUCCEEDED", COLOUR_GREEN}, {"DEAD", COLOUR_RED},       {"FAILED", COLOUR_RED},
        {"LOST", COLOUR_RED},        {"INFEASIBLE", COLOUR_RED}, {"REMOVED", COLOUR_FAINT},
        {"CANCELLED", COLOUR_FAINT}, {"STOPPED", COLOUR_FAINT},
    };
    if (!shows_colour())
        return COLOUR_NONE;
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (strcmp(states[i].text, state) == 0)
            return states[i].colour;
    return COLOUR_YELLOW;
}

struct table table_begin(const char *headings)
{
    struct table table = {0};
    for (const char *next = headings; *next; next += *next == '\t') {
        size_t length = strcspn(next, "\t");
        VECTOR_PUSH(table.cells,
                    (struct cell){arena_copy(&table.arena, next, length), COLOUR_BOLD});
        next += length;
    }
    table.columns = table.cells.count;
    assert(table.columns && table.columns <= MAX_COLUMNS);
    return table;
}

void table_add(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = printable(format, arguments);
    va_end(arguments);
    table_add_text(table, text);
    free(text);
}

void table_add_text(struct table *table, const char *text)
{
    char *copy = arena_copy(&table->arena, text, strlen(text));
    text_make_printable(copy);
    VECTOR_PUSH(table->cells, (struct cell){.text = copy});
}

void table_add_state(struct table *table, const char *state)
{
    table_add_text(table, state);
    table->cells.items[table->cells.count - 1].colour = state_colour(state);
}

/* How many terminal columns the start of `text` takes, up to `most`, and in how many bytes. */
static size_t measure(const char *text, size_t most, size_t *size)
{
    /* Decoding would be most of the time that a long table takes, and ASCII needs none. */
    size_t width = 0;
    while (width < most && text[width] && isascii(text[width]))
        width++;
    mbstate_t state = {0};
    for (*size = width; text[*size];) {
        wchar_t character = L'?';
        size_t length = mbrtowc(&character, text + *size, MB_LEN_MAX, &state);
        size_t columns = (size_t)abs(wcwidth(character));
        if (width + columns > most)
            break;
        width += columns;
        *size += length > MB_LEN_MAX ? 1 : length;
    }
    return width;
}

static void print_row(const struct table *table, const struct cell *row, const size_t *widths)
{
    size_t most = table->most_width ? table->most_width : SIZE_MAX;
    size_t start = 0;
    size_t reached = 0;
    for (uint32_t column = 0; column < table->columns && start < most; column++) {
        if (widths[column] == 0)
            continue;
        const char *text = *row[column].text ? row[column].text : "-";
        size_t size;
        for (; reached < start; reached++)
            putchar_unlocked(' ');
        reached = start + measure(text, most - start, &size);
        put_coloured(row[column].colour, text, size);
        start += widths[column] + COLUMN_GAP;
    }
    putchar('\n');
}

static void print_rows(struct table *table, bool all_columns)
{
    /* Headings come last, so that they widen only the columns that hold something. */
    for (uint32_t i = table->cells.count; i-- > 0;) {
        size_t size;
        size_t width = measure(table->cells.items[i].text, SIZE_MAX, &size);
        size_t *widest = &table->widths[i % table->columns];
        if (i >= table->columns || *widest || all_columns)
            *widest = MAX(*widest, width);
    }
    for (uint32_t i = table->is_begun ? table->columns : 0; i < table->cells.count;
         i += table->columns)
        print_row(table, &table->cells.items[i], table->widths);
}

void table_flush(struct table *table)
{
    if (table->cells.count == table->columns)
        return;
    print_rows(table, true);
    fflush(stdout);
    table->is_begun = true;
    table->cells.count = table->columns;
}

void table_end(struct table *table, const char *empty)
{
    assert(table->columns && table->cells.count % table->columns == 0);
    if (table->cells.count > table->columns)
        print_rows(table, false);
    else if (empty && !table->is_begun)
        print_line("%s", empty);
    VECTOR_FREE(table->cells);
    arena_clear(&table->arena);
}

void table_end_apart(struct table *table)
{
    if (table->cells.count > table->columns)
        putchar('\n');
    table_end(table, NULL);
}
