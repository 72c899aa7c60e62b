#include "common/arena.h"

#include "common/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    ALIGNMENT = 8,
    SMALLEST_BLOCK = 1000,
    LARGEST_SHARED_BLOCK = 1 << 20,
};

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t capacity;
    char data[];
};

static void *exhausted(const struct arena *arena)
{
    if (!arena->fallible)
        out_of_memory();
    return NULL;
}

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return exhausted(arena);
    bytes = roundup(bytes, ALIGNMENT);

    struct arena_block *block = arena->blocks;
    if (!block || block->capacity - block->used < bytes) {
        size_t capacity = MAX(bytes, MIN(SMALLEST_BLOCK + arena->size, LARGEST_SHARED_BLOCK));
        block = malloc(sizeof(*block) + capacity);
        if (!block)
            return exhausted(arena);
        *block = (struct arena_block){.next = arena->blocks, .capacity = capacity};
        arena->blocks = block;
    }
    void *memory = block->data + block->used;
    block->used += bytes;
    arena->size += bytes;
    return memset(memory, 0, bytes);
}

char *arena_copy(struct arena *arena, const void *data, size_t size)
{
    char *copy = arena_allocate(arena, size + 1, 1);
    if (copy && size)
        memcpy(copy, data, size);
    return copy;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return exhausted(arena);
    char *copy = arena_copy(arena, text, (size_t)length);
    free(text);
    return copy;
}

void arena_clear(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    arena->size = 0;
}
