/*
 * A daemon whose folder was deleted has no record left, but still has that folder's lock open, and
 * a supervisor its rank's. /proc shows those.
 */
#pragma once

#include "common/arena.h"
#include "common/daemon/folder.h"

struct deleted_file {
    int pid;
    const char *path;
};

struct deleted_files {
    struct deleted_file *items;
    uint32_t count;
};

/* Those that Gangway's programs have open, as far as this user may see. */
struct deleted_files find_deleted_files(struct arena *arena);

/* A process, other than `besides`, that has the deleted lock of this folder open. */
bool find_holder_of_deleted(const struct deleted_files *files, const char *folder, int besides,
                            struct daemon_record *record);
