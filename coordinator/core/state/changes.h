/* Which records have changed since they were stored, and how soon each must be. */
#pragma once

#include "common/chain.h"
#include "coordinator/core/state/io.h"
#include "coordinator/core/state/records.h"
#include "coordinator/core/state/timers.h"

/* Embedded in whatever has a record. */
struct stored {
    enum record_kind kind;
    bool postponed; /* which of the journal's chains it is in, if any */
    bool recalled;  /* from the history, for one call */
    int64_t serial;
    struct chain_link changed;
};

/*
 * Keeps the items of a stream back until all that changed before them is stored. Its figures count
 * items from the front of the stream.
 */
struct gate {
    int64_t open;    /* so many may go */
    int64_t waiting; /* and so many, once the store has reached: */
    int64_t revision;
};

/*
 * A caller that submits jobs in a loop waits for each to be stored. Were the store to begin on
 * other changes as soon as it has one, the next would wait for two syncs. So it rests for a moment.
 */
struct loop_of_submissions {
    int64_t revision; /* that holds the newest */
    int64_t until_us; /* one that comes by then follows the last in a loop */
    bool runs;        /* the newest did */
    struct timer rest;
};

struct journal {
    struct chain changed;
    struct chain postponed;
    struct timer postponement;
    VECTOR(int64_t) deleted;
    VECTOR(struct record_change) charges; /* that go with the next batch */
    struct arena charge_bytes;
    bool urgent;        /* no new command but a prepare may go before the next transaction */
    struct timer delay; /* until changes that are not urgent are stored, or a failure is retried */
    /* The changes of the next revision, from when they are handed out until they are on disk. */
    VECTOR(struct record_change) batch;
    struct arena batch_bytes;
    bool writing; /* the shell has the batch, and has not said what became of it */
    int64_t handed_us;
    struct loop_of_submissions loop;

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

/* The changes now hold a job that a caller has submitted. */
void journal_submitted(struct coordinator *core);

/* A caller has a result, which may wait for the store. */
void journal_end_rest(struct coordinator *core);

void journal_delete(struct coordinator *core, struct stored *stored);

/* Takes back the note that it has changed. */
void journal_unmark(struct coordinator *core, struct stored *stored);

/* The revision that will hold what changes now. */
int64_t journal_next_revision(const struct coordinator *core);

bool journal_is_failing(const struct coordinator *core);

/* Makes whatever has changed urgent within a second. */
void journal_start_delay(struct coordinator *core);

int64_t record_key(enum record_kind kind, int64_t serial);

/* The revision by which all that has urgently changed so far will be stored. */
int64_t journal_needed_revision(const struct coordinator *core);

/* At the end of a turn, for a stream that now has `count` items. Returns how many may go. */
int64_t gate_update(const struct coordinator *core, struct gate *gate, int64_t count);

/* So many items have left the front of the stream. */
void gate_pass(struct gate *gate, int64_t count);
