/*
 * A supervisor and an MPI server each remove their folder under /tmp or /dev/shm, unless they are
 * killed. Then the agent does, on a thread that has no more rights to files than the folder's
 * owner. Call these from the loop's thread.
 */
#pragma once

#include <stdbool.h>

/* Only a folder of mode 0700, which nobody but its owner can have moved there. */
void leftover_remove(const char *folder);

/* For those of an earlier agent: all whose paths begin like this, and that are not in use. */
void leftovers_sweep(const char *prefix, bool (*is_used)(const void *context, const char *folder),
                     const void *context);
