/*
 * What clients and the coordinator agree on about arrays.
 *
 * A set of indices is a list of ranges: the first and the last index of each, rising, with a gap
 * between one range and the next.
 *
 * A member's id follows from its array's id and its index, and gives both back. So a member can be
 * named before it is made, and found after its array has left memory. For that, the second half of
 * an array's id is a mark and four zero bytes, where its members have their index. No client may
 * choose a member's id, and by the mark no array can be made whose member has that of another job.
 */
#pragma once

#include "protocol/views.h"

enum {
    MAX_ARRAY_NAME_BYTES = MAX_NAME_BYTES - 10, /* a member's has a dot and its index as well */
};

/* Points `range` at each pair of indices. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_RANGE(range, ranges)                                                                  \
    for (const uint32_t *range = (ranges).items; range && range < (ranges).items + (ranges).count; \
         range += 2)
/* NOLINTEND(bugprone-macro-parentheses) */

bool ranges_are_sound(const struct index_list *ranges);
uint32_t ranges_count(const struct index_list *ranges);
bool ranges_hold(const struct index_list *ranges, uint32_t index);

/* Where in the list the first range begins that does not end before `index`. */
uint32_t ranges_seek(const struct index_list *ranges, uint32_t index);

struct id array_id_from(struct id random);
struct id member_id(struct id array, uint32_t index);
struct id member_group_id(struct id member);

/* Or that of a member's own group. */
bool id_is_a_members(struct id id);
struct id member_array_id(struct id member);
uint32_t member_index(struct id member);

/* For its row in a table: "190 pending, 8 running, 2 failed", and then the reason. */
struct sentence array_remark(const struct array_view *array, const char *reason);

static inline bool spec_is_array(const struct job_spec *spec)
{
    return spec->array && !spec->array->is_member;
}

static inline bool spec_is_member(const struct job_spec *spec)
{
    return spec->array && spec->array->is_member;
}

/* What job_spec_check leaves out: a job's array and its dependencies. */
bool job_ties_check(struct id id, const struct job_spec *spec, struct error *error);
