/*
 * One head among several: a state machine without I/O, which follows the log in etcd, takes over
 * when the leader is gone, and appends while it leads. etcd decides every race.
 *
 * The shell feeds it whatever has happened and then calls election_turn. Orders come out through
 * `election_io`, and only during a turn. One thread makes all calls, and no callback may make one.
 *
 * A coordinator's core exists only from `lead` to `stop_leading`. Each of its batches goes to
 * election_append, comes back through `apply` once etcd has it, and may then count as stored.
 */
#pragma once

#include "common/clock.h"
#include "common/error.h"
#include "coordinator/heads/etcd.h"

/* A leader acts for so long after it last asked etcd and was confirmed. */
#define ELECTION_CONFIRMATION_US (1900 * MILLISECOND_US)

/* It keeps its core for so long after its confirmation has run out: etcd may be electing. */
#define ELECTION_HOPE_US (3 * SECOND_US)

/* After so long the shell gives a request up as failed, and sends the next to another member. */
#define ELECTION_REQUEST_TIMEOUT_US (800 * MILLISECOND_US)

/*
 * How far a store has come: the term of its last batch, and where in the log that ends. The shell
 * writes it in the transaction of those batches, and erases it when it runs the store without etcd.
 */
struct log_position {
    int64_t term;
    int64_t offset;
};

struct log_batch {
    struct log_position after; /* that of the `apply` before it, or of the store: seal with it */
    struct bytes bytes;
};
DECLARE_LIST(log_batch);

struct election_io {
    void *context;
    /*
     * One at a time, valid during the call. election_answered must follow, within the timeout. The
     * shell never repeats a request; one that it has given up may still take effect.
     */
    void (*ask)(void *context, const struct etcd_request *request);
    /*
     * Writes the batches, of which there may be none, and the position, in one transaction. They
     * are valid until election_applied. While this head leads, it is the one batch that it
     * appended. After a failure the same are offered again.
     */
    void (*apply)(void *context, struct log_batch_list batches, struct log_position position);
    /*
     * Replaces the store by a copy of that head's, and calls election_copied. With `diverged` this
     * one may hold what the other lacks, and is to be set aside. Never while an `apply` is under
     * way.
     */
    void (*copy)(void *context, const char *address, bool diverged);
    /*
     * The store holds the whole log: load it into a new core, whose `overlap_us` is the
     * confirmation's length. The others allow 15 s for that.
     */
    void (*lead)(void *context, int64_t term);
    /*
     * Frees the core and closes its connections, as a crash would. Its last batch may yet come
     * through `apply`, and an `apply` that is under way must still be finished.
     */
    void (*stop_leading)(void *context, const char *reason);
};

struct election_options {
    const char *address; /* HOST:PORT, at which all others reach this head. It is its name too */
    uint64_t seed;

    struct log_position position; /* of the store; zero if it is empty or ran alone */
    bool ran_alone;               /* the store has records, and no position */
    /*
     * A store without a position becomes the cluster's even though etcd has a log: a backup, say.
     * Otherwise an empty one is filled from the leader, and one that ran alone is refused unless
     * the log is closed.
     */
    bool replaces_log;
    /* An empty store may begin a new cluster. Otherwise an etcd without a log may be a wiped one.
     */
    bool may_begin;

    /* Zero gives these their defaults. All heads must have the same confirmation. */
    int64_t confirmation_us;
    uint32_t chunk_bytes;
    int64_t most_log_bytes;
};

/* The options are copied. */
struct election *election_new(const struct election_options *options, const struct election_io *io);
void election_free(struct election *election);

/* Returns the steady time at which to call it again. A turn must follow each of the calls below. */
int64_t election_turn(struct election *election, struct instant now);

/* The answer, which is valid during the call; or NULL and why there is none. */
void election_answered(struct election *election, struct instant now,
                       const struct etcd_answer *answer, const char *failure);

/* `failure` is NULL if they are on disk. A leader whose store fails stops leading. */
void election_applied(struct election *election, struct instant now, const char *failure);

/* `position` is that of the copy. After a failure the store must be as it was. */
void election_copied(struct election *election, struct instant now, struct log_position position,
                     const char *failure);

/*
 * Only while it leads, and once the last batch has come through `apply`, which need not have ended.
 * The bytes are copied.
 */
void election_append(struct election *election, struct bytes batch);

/*
 * That head's process is gone: a connection to it was closed from its side, or refused. If it is
 * the leader, this one takes over without waiting for silence. A mistake does no harm but the
 * takeover.
 */
void election_lost(struct election *election, struct instant now, const char *address);

/*
 * Whether the core may take a turn. Rule 8 rests on this: ask before each one, with a time that was
 * read after the core was last given a message.
 */
bool election_is_confirmed(const struct election *election, struct instant now);

/*
 * Ends the log, so that this store can run alone and no old standby ever takes over beside it. It
 * is refused unless this head leads and no other is heard. The role then becomes ELECTION_CLOSED.
 */
bool election_close(struct election *election, struct instant now, struct error *error);

enum election_role {
    ELECTION_STARTING, /* etcd has yet to answer */
    ELECTION_COPYING,  /* or it waits for a store to copy */
    ELECTION_STANDBY,
    ELECTION_LEADER,
    ELECTION_CLOSED,  /* by this head, whose store holds all of it */
    ELECTION_REFUSED, /* for good; the shell exits with `trouble` */
};

struct member_view {
    const char *address;
    bool is_heard;   /* it has written to etcd in the last few seconds */
    bool needs_copy; /* its store cannot follow the log */
};
DECLARE_LIST(member_view);

struct election_view {
    enum election_role role;
    int64_t term;
    const char *leader;  /* its address; empty if none is known to be at work */
    const char *trouble; /* why this head cannot follow or lead, such as no quorum; or empty */
    bool in_outage;      /* etcd has failed for longer than it takes to elect its own leader */
    int64_t quiet_us;    /* since the leader was last seen to write */
    struct log_position position;
    struct member_view_list heads; /* all that are registered, by address */
};

/* Valid until the next call of any other function here. */
struct election_view election_view(struct election *election, struct instant now);
