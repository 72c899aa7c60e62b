/*
 * Allocation for the programs, which abort when memory runs out: a daemon that restarts recovers
 * from its store or its sentinel, which is safer than going on with half a change made.
 * libgangway must return an error instead, so it uses malloc and fallible arenas.
 */
#pragma once

#include "common/list.h"

#include <stdlib.h>

/*
 * By default malloc maps each large message anew, which costs more than copying it, and keeps a
 * pool for each of nng's threads.
 */
void memory_tune(void);

_Noreturn void out_of_memory(void);

/* Zeroed. */
void *must_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *must_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
char *must_copy_text(const char *text) __attribute__((returns_nonnull));

#define NEW(type) ((type *)must_allocate(1, sizeof(type)))

/* A growing array that owns its items. A zeroed one is empty. */
#define VECTOR(type)                                          \
    struct {                                                  \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        uint32_t count;                                       \
        uint32_t capacity;                                    \
    }

void *vector_make_room(void *items, uint32_t count, uint32_t *capacity, size_t size)
    __attribute__((returns_nonnull));

#define VECTOR_PUSH(vector, ...)                                                           \
    ((vector).items = vector_make_room((vector).items, (vector).count, &(vector).capacity, \
                                       sizeof(__typeof__(*(vector).items))),               \
     (vector).items[(vector).count++] = (__VA_ARGS__))

#define VECTOR_FREE(vector) \
    (free((vector).items), (vector).items = NULL, (vector).count = (vector).capacity = 0)

/* qsort for a list or vector, which may be empty. */
#define SORT(list, compare)                                                                \
    ((list).count > 1                                                                      \
         ? qsort((list).items, (list).count, sizeof(__typeof__(*(list).items)), (compare)) \
         : (void)0)

/* Negative, zero or positive, as qsort wants. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
