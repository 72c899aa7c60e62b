/*
 * The record of usage. A charge is a stretch of time for which one group held the same amounts.
 * Charges are summed by the million, on the store's thread too, so they have a flat form of their
 * own that is read in place, and nothing here touches the core.
 */
#pragma once

#include "common/memory.h"
#include "protocol/shares.h"

enum {
    CHARGES_READ_AT_ONCE = 100000, /* since batches wait behind a search */
    USAGE_ROWS_AT_ONCE = 5000,
};

struct charge {
    int64_t began_ms;
    int64_t ended_ms;
    struct id id; /* of the job that the group was made for, or else of the group */
    const char *name;
    const char *user;
    const char *team;
    struct resource_list amounts;
};

struct bytes charge_encode(const struct charge *charge, struct arena *arena);

/* Keys rise, and no charge that ended at this time or later has a lower one. */
int64_t charge_least_key(int64_t ended_ms);

/* Begin with `by`, `from_ms` and `arena`, and the rest zero. */
struct usage_sums {
    enum usage_key by;
    int64_t from_ms; /* what was held before this does not count */
    struct arena *arena;
    struct usage_sum *all;
    uint32_t count;
};

/* False if the bytes are not a charge. */
bool usage_sums_add(struct usage_sums *sums, struct bytes charge);

/* Ends them. The rows are in their arena. */
struct usage_row_list usage_sums_end(struct usage_sums *sums);
