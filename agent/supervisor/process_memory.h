/*
 * The memory of some processes, from /proc: what is anonymous, shared or swapped out. Pages of
 * files are left out, since the kernel can take those back.
 */
#pragma once

#include "agent/supervisor/process_tree.h"

/* From counters that the kernel keeps, in which a page counts for each process that has it. */
struct memory_glance {
    uint64_t members;   /* differs if the processes do */
    uint32_t processes; /* that have any memory */
    int64_t anonymous;
    int64_t shared;
    /* The most that any one process has: */
    int64_t most_anonymous;
    int64_t most_mapped; /* of files and shared memory */
    int64_t most_ever;   /* of all kinds, at any time */
};

struct memory_glance process_memory_glance(const struct processes *processes);

/*
 * With each page divided among those that share it. The kernel goes through every page for this,
 * and a process that hangs on a mapped file can hold it up.
 */
int64_t process_memory_count(const struct processes *processes);
