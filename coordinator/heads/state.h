/*
 * What a head knows, for the files of this folder alone. These always hold:
 *
 * 1. The term's key changes only by a swap of the value that the writer knows. So of two heads that
 *    claim a term one wins, and the earlier leader can append nothing from then on.
 * 2. A store is given only batches that etcd has, in order, each on the position that it followed.
 * 3. A head claims a term only when its store holds the whole log, or more than etcd remembers.
 * 4. A leader is confirmed from when it asked, not from when it heard. So that ends within the
 *    confirmation's length of its successor's claim.
 * 5. A store is overwritten only if the log has passed through its position.
 */
#pragma once

#include "common/log.h"
#include "common/memory.h"
#include "coordinator/heads/keys.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#define SILENCE_US (2 * SECOND_US) /* of a leader, before another takes over */

enum question {
    ASKED_NOTHING,
    ASKED_READ,
    ASKED_CLAIM,
    ASKED_WRITE,
    ASKED_COMPACTION,
};

enum store_task {
    STORE_IDLE,
    STORE_TO_APPLY,
    STORE_APPLYING,
    STORE_COPYING,
};

struct member {
    char *address;
    struct member_record record;
    int64_t heard_us; /* when that last changed */
};

/* This head's store, and what is on its way there. */
struct replica {
    struct log_position position;
    enum store_task task;
    int64_t retry_us;
    struct error failure; /* of the last task */
    VECTOR(struct log_batch) batches;
    struct arena batch_bytes;
    struct log_position target; /* after those batches */
};

struct follower {
    int64_t read_us;            /* when the next read is due */
    bool reads_log;             /* the request that is out does, from: */
    struct log_position cursor; /* the store's position, and then */
    struct buffer partial;      /* the chunks so far of the next batch */
    bool needs_copy;            /* in this term */
    bool diverged;
    bool is_authority;        /* its store is to replace whatever etcd has */
    int64_t ahead_since_us;   /* of etcd, or zero */
    int64_t hurries_until_us; /* the leader's process is gone */
    int64_t claimed_term;     /* the last that it asked for */
    int64_t own_term;         /* the present one, if this head or its earlier process has won it */
};

struct leader {
    bool leads;
    int64_t confirmed_until_us;
    int64_t write_us; /* when one is due, even without a batch */
    int64_t trimmed;  /* the offset before which the log has been deleted */
    int64_t trimming; /* and by the request that is out */

    bool has_batch;
    struct buffer batch;
    size_t sent_bytes;         /* of it, that etcd has */
    struct log_position after; /* where it begins */
    struct log_position next;  /* where its next chunk does */
    bool is_whole;             /* in etcd, and waits for the store */

    bool is_undecided; /* the last write may have landed, so the next must be the same */
    bool has_chunk;    /* that write */
};

struct election {
    struct election_options options;
    struct election_io io;
    uint64_t random;
    struct instant now;
    int64_t planned_us;       /* the next turn */
    int64_t lenient_until_us; /* it was paused, or etcd is just back: silence proves nothing yet */
    struct arena scratch;

    enum question asked;
    int64_t asked_us;
    int64_t ask_us;            /* no request goes before this */
    struct error etcd_failure; /* of the last request */
    int64_t failing_since_us;
    bool was_answered;

    struct term_record *term; /* as last seen; NULL if etcd has none */
    struct buffer term_value;
    struct buffer proposed_value; /* for it, by the last claim or write */
    int64_t quiet_since_us;       /* when it last changed */
    int64_t highest_term;         /* that it has ever had */

    VECTOR(struct member) members;
    int64_t register_us; /* when this head's own record is due */

    int64_t revision;       /* of etcd */
    int64_t noted_revision; /* at the last compaction; the next goes up to it */
    int64_t written_bytes;  /* since then */

    struct replica replica;
    struct follower follower;
    struct leader leader;
    bool shell_leads; /* by its last order */
    struct error why_it_stopped;
    bool closes;
    struct error refusal;
};

/* requests.c */

void buffer_set(struct buffer *buffer, struct bytes bytes);
void buffer_add(struct buffer *buffer, struct bytes bytes);
void request_add(struct election *election, struct etcd_operation_list *operations,
                 struct etcd_operation operation);

/* A transaction that puts `record` in place of the term's key as it was last seen. */
struct etcd_request request_swap(struct election *election, const struct term_record *record);
void request_send(struct election *election, enum question question,
                  const struct etcd_request *request);

/* Sends one if etcd's history has grown by enough. */
bool request_compaction(struct election *election);

/* Takes note of the term's key, or of its absence. */
void term_note(struct election *election, struct bytes value);

/* members.c */

/* Adds a get of the register, and this head's own record if that is due. */
void members_ask(struct election *election, struct etcd_operation_list *operations);
void members_note(struct election *election, const struct etcd_answer *answer);

/* Adds the deletion of one that has long been silent, if there is one. */
void members_forget(struct election *election, struct etcd_operation_list *operations);
bool member_is_other(const struct election *election, const struct member *member);
bool member_is_heard(const struct election *election, const struct member *member);

/* How many stores are further on than this head's. */
uint32_t members_ahead(const struct election *election);

/* The offset before which the leader may delete the log. */
int64_t members_trim_offset(const struct election *election);
void members_free(struct election *election);

/* replica.c */

void replica_add(struct election *election, struct log_batch batch);

/* Has what was added applied, and the store moved to `target`. */
void replica_apply(struct election *election, struct log_position target);

/* Gives the shell the order that is due, if any. Returns when to look again. */
int64_t replica_turn(struct election *election);

/* following.c. Each `ask` sends what is due, and returns when to look again. */

int64_t follower_ask(struct election *election);
void follower_take_read(struct election *election, const struct etcd_answer *answer);

/* Forgets what it has read beyond the store's position. */
void follower_rewind(struct election *election);

/* leading.c */

void leader_begin(struct election *election);
int64_t leader_ask(struct election *election);
void leader_take_answer(struct election *election, const struct etcd_answer *answer);

/* Hands a whole batch to the store, and gives up if etcd has long been out of reach. */
int64_t leader_turn(struct election *election);
void leader_stop(struct election *election, const char *reason);
