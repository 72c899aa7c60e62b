/*
 * The coordinator's core: a state machine without I/O. Its shell feeds it whatever has arrived and
 * then calls coordinator_turn once; what must be sent or stored comes out through `coordinator_io`,
 * and only during a turn. One thread makes all calls.
 */
#pragma once

#include "common/clock.h"
#include "common/id.h"
#include "common/list.h"

/* Empty bytes delete the record. */
struct record_change {
    int64_t key;
    struct bytes bytes;
    bool drops_secret; /* what the record held before is to be wiped */
};

enum broadcast {
    BROADCAST_BEACON,
    BROADCAST_EVENTS,
};

/* Bytes are valid during the call. No callback may call the core. */
struct coordinator_io {
    void *context;
    /* Answers the connection's newest request. */
    void (*send)(void *context, uint32_t connection, struct bytes bytes);
    void (*publish)(void *context, enum broadcast broadcast, struct bytes bytes);
    /* The core has forgotten the connection already, and needs no word of its end. */
    void (*close)(void *context, uint32_t connection);
    /*
     * Applies all of the changes or none, and returns true only when they are on disk. After a
     * failure the core acknowledges nothing, and offers the changes again later.
     */
    bool (*store)(void *context, const struct record_change *changes, size_t count,
                  struct error *error);
};

struct coordinator_options {
    struct id new_cluster; /* the cluster's id, if the store turns out to be empty */
    uint64_t seed;
    int64_t node_timeout_ms;
    int64_t owner_timeout_ms;
    int64_t earmark_limit_ms;
    uint32_t remembered; /* ended things of each kind; zero means MAX_REMEMBERED */

    /* Where the shell serves HTTP, for `status` to tell. The text outlives the core. */
    const char *dashboard_host;
    uint16_t dashboard_port;
};

struct coordinator *coordinator_new(const struct coordinator_options *options,
                                    const struct coordinator_io *io, struct instant now);
void coordinator_free(struct coordinator *core);

/* Loads one stored record. Give all of them, by rising key, and then call coordinator_begin. */
bool coordinator_load(struct coordinator *core, int64_t key, struct bytes bytes,
                      struct error *error);

/* Starts a new epoch. The first turn stores it. */
void coordinator_begin(struct coordinator *core, struct instant now);

/* A connection is known from its first message, and its number is not used again. */
void coordinator_receive(struct coordinator *core, struct instant now, uint32_t connection,
                         struct bytes bytes);

/* `by_peer` is false when the shell closed it for silence, which proves nothing about the peer. */
void coordinator_disconnected(struct coordinator *core, struct instant now, uint32_t connection,
                              bool by_peer);

/* Says why the store has room only for the work that there is, or with NULL that this is over. */
void coordinator_set_lack_of_room(struct coordinator *core, const char *cause);

/* The store may be gone. The next turn writes to it, and so finds out. */
void coordinator_doubt_store(struct coordinator *core);

/* Fires timers, schedules, stores and sends. Returns the steady time at which to call it again. */
int64_t coordinator_turn(struct coordinator *core, struct instant now);

/* True once the cluster was told to shut down and its agents have left or were waited for. */
bool coordinator_finished(const struct coordinator *core);
