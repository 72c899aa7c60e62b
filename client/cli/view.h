/* The parts of a result, as people read them. What is absent or null reads as "" or zero. */
#pragma once

#include "client/cli/command.h"
#include "client/cli/print.h"

#include <string.h>

const char *text_at(const json_t *object, const char *key);
long long integer_at(const json_t *object, const char *key);
bool flag_at(const json_t *object, const char *key);

/* The integer in decimal, or "". */
struct short_text integer_text_at(const json_t *object, const char *key);

/* Enough of an id to name it by. */
struct short_text short_id_at(const json_t *object, const char *key);

/* The name, or else the short id. */
struct sentence title_of(const json_t *view);

/* How long ago a time was, as in "5m"; and the time itself, then that. */
struct short_text age_at(const json_t *object, const char *key);
struct sentence moment_at(const json_t *object, const char *key);

/* From one time to another, or to now if there is no other. */
struct short_text time_between(const json_t *object, const char *from, const char *to);

struct short_text number_text(const char *resource, const json_t *number);

/* CPU=2,memory=4G for amounts, rack=r1,os=linux for labels, and GPU=0,1 NIC=a for devices. */
struct sentence pairs_at(const json_t *object, const char *key);

/* Prints a listing as JSON if that was asked for, or else as a table with `add_row` for each item.
 */
int print_listing(struct invocation *invocation, gangway_call *call, const char *headings,
                  void (*add_row)(json_t *item, void *table), const char *empty);

/* Prints a result as JSON if that was asked for, or else with `print`. Releases it. */
int print_view(const struct invocation *invocation, json_t *view, void (*print)(json_t *view));

/* --all, --state and --mine. */
extern const struct flag filter_flags[];
struct gangway_filter filter_from_flags(const struct invocation *invocation,
                                        const struct text_list *states);
