/* The parts of a result, as people read them. What is unset reads as "". */
#pragma once

#include "client/cli/operands.h"
#include "client/cli/print.h"

#include <string.h>

struct short_text integer_text(int64_t integer);
struct short_text maybe_integer_text(struct maybe_int integer);
struct short_text maybe_id_text(struct id id);

/* The name, or else the short id. */
struct sentence title_of(const char *name, struct id id);

/* How long ago a time was, as in "5m"; and the time itself, then that. */
struct short_text age_text(int64_t wall_ms);
struct sentence moment_text(int64_t wall_ms);

/* How long it is until a time, as in "in 5m"; and the time itself, then that. */
struct short_text time_until(int64_t wall_ms);
struct sentence coming_moment_text(int64_t wall_ms);

/* From one time to another, or to now if the other is zero. */
struct short_text time_between(int64_t start_ms, int64_t end_ms);

/* CPU=2,memory=4G and GPU=0,1 NIC=a. */
struct sentence resources_text(const struct resource_list *resources);
struct sentence devices_text(const struct device_set_list *devices);

/* Prints a listing as JSON if that was asked for, or else as a table with a row for each item. */
int print_listing(struct invocation *invocation, gangway_call *call, const char *headings,
                  item_visitor *add_row, const char *empty);

/* The same, with lines cut at `width` unless that is zero. */
int print_listing_within(uint32_t width, struct invocation *invocation, gangway_call *call,
                         const char *headings, item_visitor *add_row, const char *empty);

/* Prints a result as JSON if that was asked for, or else with `print`. */
typedef void view_printer(const void *view);
int print_view(const struct invocation *invocation, const struct schema *schema, const void *view,
               view_printer *print);

/* Prints {key: value} if JSON was asked for, or else the line. */
int print_fact(const struct invocation *invocation, const char *key, const char *value,
               const char *line);

/* Fetches what `reference` names, and prints that in the same way. */
int show_one(struct invocation *invocation, const struct noun *noun, const char *reference,
             view_printer *print);

/* The same after a change to it, which has succeeded whether or not this does. */
int show_changed(struct invocation *invocation, const struct noun *noun, const char *id,
                 view_printer *print);

/* --all, --state and --mine. */
extern const struct flag filter_flags[];
struct gangway_filter filter_from_flags(const struct invocation *invocation,
                                        const struct text_list *states,
                                        struct gangway_filter_extras *extras);
