/* The core with which a standby would lead, loaded on the store's thread. */
#pragma once

#include "coordinator/shell/standby/replica.h"

/* A zeroed one with its shell is ready. */
struct next_core {
    struct shell *shell;
    struct store_contents contents;
    struct store_reading reading;
};

/* Begins to load one, unless there is one. */
void next_core_load(struct next_core *next);

/* Before the store changes. It waits for a load that is under way. */
void next_core_drop(struct next_core *next);

/* Waits until one is loaded, and hands it over. */
struct coordinator *next_core_take(struct next_core *next, struct error *error);
