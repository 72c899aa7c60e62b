/* Memory that is freed all at once: a decoded message, a view, the scratch of one loop turn. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A zeroed arena is ready, and aborts when memory runs out. */
struct arena {
    struct arena_block *blocks;
    size_t size;   /* bytes handed out */
    bool fallible; /* return NULL instead of aborting; code that libgangway shares must check */
};

/* Zeroed, and aligned for any field of ours. */
void *arena_allocate(struct arena *arena, size_t count, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)arena_allocate((arena), (count), sizeof(type)))

/* Copies `size` bytes and adds a NUL. */
char *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_format(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Frees everything. The arena can be used again. */
void arena_clear(struct arena *arena);
