/* Counted arrays, as messages and specs hold them. A list does not own its items. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The struct of type `type` whose field `member` is at `pointer`. */
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Declares `struct NAME_list`, a list of `struct NAME`. */
#define DECLARE_LIST(name)  \
    struct name##_list {    \
        struct name *items; \
        uint32_t count;     \
    }

/* Points `item` at each element of a list or vector, which must not grow meanwhile. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH(item, list)                                 \
    for (__typeof__(&*(list).items) item = (list).items; \
         item && item < (list).items + (list).count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

struct text_list {
    const char **items;
    uint32_t count;
};

struct index_list {
    uint32_t *items;
    uint32_t count;
};

static inline bool indices_hold(const struct index_list *indices, uint32_t wanted)
{
    EACH (index, *indices)
        if (*index == wanted)
            return true;
    return false;
}

struct bytes {
    const uint8_t *data;
    size_t size;
};
