/* Deletes folders on a thread of its own, since freeing gigabytes can take seconds. */
#pragma once

#include "common/memory.h"

#include <pthread.h>
#include <stdbool.h>

/* A zeroed one is ready. It must not be freed, since its thread may be running. */
struct purger {
    pthread_mutex_t mutex;
    VECTOR(char *) folders;
    bool working;
};

/* Deletes on the caller's thread, and follows no link. */
void remove_tree(const char *folder);

/* In a place such as /dev/shm, anybody can take a name as soon as it is free. */
bool is_own_folder(const char *path);

/* A folder that is still there when the agent exits is listed to the coordinator by the next. */
void purger_add(struct purger *purger, const char *folder);
