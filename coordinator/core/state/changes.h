/* Which records have changed since they were stored, and how soon each must be. */
#pragma once

#include "common/chain.h"
#include "coordinator/core/state/records.h"
#include "coordinator/core/state/timers.h"

/* Embedded in whatever has a record. */
struct stored {
    enum record_kind kind;
    bool postponed; /* which of the journal's chains it is in, if any */
    int64_t serial;
    struct chain_link changed;
};

struct journal {
    struct chain changed;
    struct chain postponed;
    struct timer postponement;
    VECTOR(int64_t) deleted;
    bool urgent;        /* no new command but a prepare may go before the next transaction */
    struct timer delay; /* until changes that are not urgent are stored, or a failure is retried */
    struct error failure;      /* of the last transaction */
    struct error lack_of_room; /* the store is down to its reserve */
};

/* A change that must be on disk before anyone hears of it. */
void journal_change(struct coordinator *core, struct stored *stored);

/* A change that could be lost without harm. It goes with the next transaction, or within a second.
 */
void journal_note(struct coordinator *core, struct stored *stored);

/* Such a change on which no other record depends. It waits 100 ms, in case another follows. */
void journal_postpone(struct coordinator *core, struct stored *stored);

/* Makes both of those kinds urgent, since a client is about to be shown them. */
void journal_hurry(struct coordinator *core);

void journal_delete(struct coordinator *core, struct stored *stored);

/* The revision that will hold what changes now. */
int64_t journal_next_revision(const struct coordinator *core);

bool journal_is_failing(const struct coordinator *core);

/* Makes whatever has changed urgent within a second. */
void journal_start_delay(struct coordinator *core);

int64_t record_key(enum record_kind kind, int64_t serial);
