/*
 * The coordinator's core: a state machine without I/O. Its shell feeds it whatever has arrived and
 * then calls coordinator_turn once; what must be sent or stored comes out through `coordinator_io`,
 * and only during a turn. One thread makes all calls.
 */
#pragma once

#include "common/error.h"
#include "coordinator/core/state/io.h"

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
                         struct principal principal, struct bytes bytes);

/* False once a token has been revoked or its job has ended. It may then get no broadcast. */
bool coordinator_admits(const struct coordinator *core, struct principal principal);

/* `by_peer` is false when the shell closed it for silence, which proves nothing about the peer. */
void coordinator_disconnected(struct coordinator *core, struct instant now, uint32_t connection,
                              bool by_peer);

/* Says why the store has room only for the work that there is, or with NULL that this is over. */
void coordinator_set_lack_of_room(struct coordinator *core, const char *cause);

/*
 * The batch is on disk; or, with a failure, may not be. The core then acknowledges nothing, and
 * offers the same batch again later. A turn must follow.
 */
void coordinator_stored(struct coordinator *core, struct instant now, const struct error *failure);

/* The answer to a search of the history, valid during the call. A turn must follow. */
void coordinator_found(struct coordinator *core, struct instant now,
                       const struct history_found *answer);

/* `failure` is NULL if the node's machine is certainly off. A turn must follow. */
void coordinator_powered_off(struct coordinator *core, struct instant now, struct id node,
                             const char *failure);

/* The store may be gone. The next turn writes to it, and so finds out. */
void coordinator_doubt_store(struct coordinator *core);

/* The next turns hold no event back to share a broadcast: a restart would lose it. */
void coordinator_publish_promptly(struct coordinator *core);

/* How many subscribe to the events. Until it is told, a core that has begun assumes one. */
void coordinator_set_watchers(struct coordinator *core, uint32_t count);

/* Fires timers, schedules, stores and sends. Returns the steady time at which to call it again. */
int64_t coordinator_turn(struct coordinator *core, struct instant now);

/* True once the cluster was told to shut down and its agents have left or were waited for. */
bool coordinator_finished(const struct coordinator *core);
