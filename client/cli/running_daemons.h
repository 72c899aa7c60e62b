/* The daemons that run from this home on this machine, for `stop` and `restart`. */
#pragma once

#include "client/cli/command.h"
#include "client/cli/deleted_files.h"
#include "common/daemon/folder.h"

struct daemon {
    const char *node; /* NULL for the coordinator */
    const char *folder;
    struct daemon_record holder;
    struct daemon_record agent;
};
struct daemons {
    struct daemon *items;
    uint32_t count;
};

/* Those that --node-name and --coordinator-only choose. The nodes come first. */
struct daemons find_daemons(struct invocation *invocation, const struct deleted_files *deleted);

bool daemon_is_running(const struct daemon *daemon);
const char *daemon_title(const struct daemon *daemon, struct arena *arena);

/* What a folder holds, and held before it was deleted under a daemon that still runs. */
struct text_list past_and_present_entries(const char *folder, const struct deleted_files *deleted,
                                          struct arena *arena);
