/*
 * The holdings that have an end (schedule/ends.h), in order. Each is filed under a time that is no
 * later than its end, so a reader can stop at the first that is too late.
 */
#pragma once

#include "coordinator/placement/tree.h"

#include <stdbool.h>

struct holding;

struct timed {
    struct tree_node *root;
    uint32_t count;
    int64_t moved_ms; /* by which the wall clock has been set */
};

struct timed_link {
    struct tree_node node;
    int64_t key_ms;
    int64_t serial; /* zero unless it is filed */
};

void timed_file(struct timed *timed, struct holding *holding, int64_t wall_ms);

/* Does nothing if it is not filed. */
void timed_remove(struct timed *timed, struct holding *holding);

/* From the first if `after` is NULL. */
const struct holding *timed_next(const struct timed *timed, const struct holding *after);
int64_t timed_filed_under(const struct timed *timed, const struct holding *holding);
