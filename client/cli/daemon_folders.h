/*
 * Where the daemons of this home keep their folders: in the home, or under a --data-dir, which the
 * home remembers by a link in data-dirs/.
 */
#pragma once

#include "client/cli/command.h"
#include "common/list.h"

#define COORDINATOR_FOLDER "coordinator"
#define NODES_FOLDER "nodes"

/* The home, and then each data folder. */
struct text_list data_roots(struct arena *arena);

/*
 * Makes the folder `name`, such as nodes/n1, and gives its absolute path. It is under `data_dir`,
 * or if that is NULL wherever it already is, so that a restart finds its state; else in the home.
 */
const char *daemon_folder(const char *data_dir, const char *name, struct arena *arena);

/* The paths in a folder, sorted, without hidden ones. A folder that does not exist has none. */
struct text_list folder_entries(const char *folder, struct arena *arena);

/* The folder and process of this home's coordinator, or NULL unless it runs on this machine. */
const char *running_coordinator(struct arena *arena, int *pid);

/* Where daemon_folder would have it, without making anything. */
const char *find_daemon_folder(const char *data_dir, const char *name, struct arena *arena);

/* Empty if it cannot be read. */
const char *link_target(const char *link, struct arena *arena);
