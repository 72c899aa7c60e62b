#include "common/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_POOLED_BLOCK_BYTES = 4 << 20,
    MALLOC_POOLS = 4,
};

void memory_tune(void)
{
    mallopt(M_MMAP_THRESHOLD, MAX_POOLED_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, MAX_POOLED_BLOCK_BYTES);
    mallopt(M_ARENA_MAX, MALLOC_POOLS);
}

void out_of_memory(void)
{
    fputs("gangway: out of memory\n", stderr);
    abort();
}

static void *checked(void *block)
{
    if (!block)
        out_of_memory();
    return block;
}

void *must_allocate(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *must_resize(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, count ? count : 1, size));
}

char *must_copy_text(const char *text)
{
    return checked(strdup(text));
}

void *vector_make_room(void *items, uint32_t count, uint32_t *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    *capacity = *capacity ? *capacity * 2 : 4;
    return must_resize(items, *capacity, size);
}
