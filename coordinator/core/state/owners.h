/* Clients, and the groups and jobs that go when they do. */
#pragma once

#include "coordinator/core/state/catalog.h"

/* It exists while it is connected or owns something. */
struct owner {
    struct id id;
    struct peer *peer;
    struct chain owned;
    int64_t heard_us;
    int64_t closed_us; /* when it closed its connection; NEVER_US if it is only silent */
    bool hung_up;      /* it closed its connection, even if that has since been forgiven */
    bool absent;       /* its silence has been judged: what it still owns waits for it */
    bool awaited;      /* a shutdown ends a job of its, and waits for it to learn of that */
    UT_hash_handle hh;
};

struct owner *owner_get(struct coordinator *core, struct id id);

void owner_adopt(struct owner *owner, struct entry *entry);
void owner_release(struct entry *entry);
