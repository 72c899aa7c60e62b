/* Output for people and for scripts. Every text that passes through here is made printable. */
#pragma once

#include "common/arena.h"
#include "common/memory.h"
#include "common/text.h"
#include "protocol/schema.h"

#include <jansson.h>

enum colour {
    COLOUR_NONE,
    COLOUR_BOLD,
    COLOUR_FAINT,
    COLOUR_GREEN,
    COLOUR_YELLOW,
    COLOUR_RED,
};

/* Adds no newline. There is colour only on a terminal, and never with NO_COLOR. */
void print_coloured(enum colour colour, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The same without a format, which is most of the cost. */
void print_text(enum colour colour, const char *text);

/* One line on standard output. */
void print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One line of a record: its label, and its value unless that is empty. */
void print_field(const char *label, enum colour colour, const char *value);

/* A new reference to a result's JSON. */
json_t *json_of(const struct schema *schema, const void *value);

void print_json(const json_t *value);

/* A result as indented JSON and a newline, or on one line with none. */
void print_as_json(const struct schema *schema, const void *value);
void print_as_json_line(const struct schema *schema, const void *value);

/* The colour of a node's, group's, job's or rank's state, if colours are shown. */
enum colour state_colour(const char *state);

struct cell {
    const char *text;
    enum colour colour;
};

/* Cells are added from left to right, row after row. */
enum {
    MAX_COLUMNS = 16,
};

struct table {
    uint32_t columns;
    uint32_t most_width; /* if not zero, longer lines are cut */
    VECTOR(struct cell) cells;
    struct arena arena;
    bool is_begun; /* rows have been printed, in columns of these widths: */
    size_t widths[MAX_COLUMNS];
};

/* `headings` are separated by tabs. */
struct table table_begin(const char *headings);
void table_add(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
void table_add_text(struct table *table, const char *text);
void table_add_state(struct table *table, const char *state);

/* Prints the rows so far. Every column is then shown, and may widen for later rows. */
void table_flush(struct table *table);

/* Prints and frees it. A column with nothing in it is left out. With no rows it prints `empty`. */
void table_end(struct table *table, const char *empty);

/* The same, after an empty line. With no rows it prints nothing. */
void table_end_apart(struct table *table);
