/* Clients, and the groups and jobs that go when they do. */
#pragma once

#include "coordinator/core/catalog.h"

/* It exists while it is connected or owns something. */
struct owner {
    struct id id;
    struct peer *peer;
    struct chain owned;
    int64_t heard_us;
    int64_t closed_us; /* when it closed its connection; NEVER_US if it is only silent */
    bool hung_up;      /* it closed its connection, even if that has since been forgiven */
    bool absent;       /* its silence has been judged: what it still owns waits for it */
    UT_hash_handle hh;
};

struct owner *owner_get(struct coordinator *core, struct id id);

void owner_adopt(struct owner *owner, struct entry *entry);
void owner_release(struct entry *entry);

/* A client has one connection: a new one closes the last, so that no old call can come late. */
void owner_heard(struct coordinator *core, struct id id, struct peer *peer);
void owner_disconnected(struct coordinator *core, struct owner *owner, bool closed_by_peer);

/* Removes its groups and cancels its jobs. `why` follows "its owner". */
void owner_end(struct coordinator *core, struct owner *owner, const char *why);

/* Ends those that are gone. No verdict takes less than `least_us`. */
void owners_judge(struct coordinator *core, int64_t least_us);

/* After a time in which the coordinator could not tell: each has its full timeout again. */
void owners_forgive(struct coordinator *core);

void owners_free(struct coordinator *core);
