/* The environments of live jobs. Each is kept and stored once, however many jobs have it. */
#pragma once

#include "coordinator/core/state/changes.h"

#include <uthash.h>

struct environment {
    struct stored stored;
    uint32_t users;
    struct text_list variables; /* which point into `text` */
    UT_hash_handle by_text;
    UT_hash_handle by_serial;
    char text[];
};

struct environments {
    struct environment *by_text;
    struct environment *by_serial;
};

/* Counts one more user of these variables. NULL if there are none. */
struct environment *environment_take(struct coordinator *core, const struct text_list *variables);

/* After its last user it is deleted, since it may hold secrets. Accepts NULL. */
void environment_release(struct coordinator *core, struct environment *environment);

/* False if there is one with these variables already. */
bool environment_restore(struct coordinator *core, int64_t serial,
                         const struct text_list *variables);
struct environment *environment_find(const struct coordinator *core, int64_t serial);

void environments_free(struct coordinator *core);
