/* The files that a supervisor writes. */
#pragma once

#include "agent/supervisor/board.h"

/* Opens a file to append to, making it and the folders above it. Returns -1 and errno otherwise. */
int files_open_to_append(const char *path, unsigned mode);

/* Whether errno says so. That stops no rank. */
bool files_disk_is_full(void);

/* Where `run --output` wants this rank's output, or NULL. */
const char *files_copy_path(const struct rank_orders *orders, struct arena *arena);

/* Whether all ranks get the same path from it. */
bool files_copy_is_shared(const struct rank_orders *orders);
