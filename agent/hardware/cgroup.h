/* The limits that control groups, of version 1 or 2, put on this process. */
#pragma once

#include "common/arena.h"

#include <stdint.h>

/* Amounts: the least of those on its own groups and the groups above them, or INT64_MAX. */
struct cgroup_limits {
    int64_t cpus;
    int64_t memory;
    int64_t threads; /* a count */
};

/* `root` is put before every path. What cannot be read is no limit. */
struct cgroup_limits cgroup_limits(const char *root);

/* The folder of this process's own group of version 2, or NULL if that is not mounted. */
char *cgroup_own_folder(const char *root, struct arena *arena);
