/* One copy in memory of values that are equal, such as the specs of a sweep's jobs and groups. */
#pragma once

#include "protocol/codec.h"

/* A zeroed one is empty. */
struct shared_values {
    struct shared_value *by_encoding;
    struct buffer encoding;
};

/* A deep copy, which is valid until each taker has released it. */
const void *shared_take(struct shared_values *all, const struct schema *schema, const void *value);

/* Accepts NULL. */
void shared_release(struct shared_values *all, const void *copy);
