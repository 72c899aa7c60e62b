/* The 128-bit random ids of clusters, nodes, groups, jobs and clients. All zeros is no id. */
#pragma once

#include "common/text.h"

#include <stdint.h>
#include <string.h>

enum {
    ID_BYTES = 16,
    ID_DIGITS = 32,
    ID_SHORT_DIGITS = 12,
};

struct id {
    uint8_t bytes[ID_BYTES];
};

/* Asks the kernel, so cores do not call it. */
struct id id_random(void);

static inline bool id_equal(struct id a, struct id b)
{
    return memcmp(a.bytes, b.bytes, ID_BYTES) == 0;
}

static inline bool id_is_set(struct id id)
{
    return !id_equal(id, (struct id){0});
}

/* Lower-case hexadecimal: all of it, or the prefix that tables and sentences show. */
struct short_text id_text(struct id id);
struct short_text id_short_text(struct id id);

/* False unless `text` is a whole id. */
bool id_parse(const char *text, struct id *id);
bool id_has_prefix(struct id id, const char *prefix);
