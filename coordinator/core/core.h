/*
 * The coordinator's state, for the files of the core alone. Each part is declared in the header of
 * the file that keeps it.
 *
 * Messages change the books at once, and leave what follows from that to the end of the turn:
 * touched groups are settled, the queue is served, waiting jobs are given leases, the changes are
 * stored, and only then is anything but a prepare sent.
 */
#pragma once

#include "common/log.h"
#include "coordinator/core/claims.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/core/drains.h"
#include "coordinator/core/events.h"
#include "coordinator/core/groups.h"
#include "coordinator/core/holds.h"
#include "coordinator/core/jobs.h"
#include "coordinator/core/liveness.h"
#include "coordinator/core/metrics.h"
#include "coordinator/core/nodes.h"
#include "coordinator/core/owners.h"
#include "coordinator/core/peers.h"
#include "coordinator/core/queue.h"
#include "coordinator/core/rounds.h"
#include "coordinator/core/waits.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

struct coordinator {
    struct coordinator_options options;
    struct coordinator_io io;
    struct instant now;
    struct instant started;
    uint64_t random;
    struct arena received; /* the message being handled */
    struct arena scratch;  /* cleared after each call, message and turn */
    struct buffer encoded;
    struct timers timers;

    struct journal journal;
    struct stored cluster_stored;
    struct cluster_record *cluster;
    struct counters counters;
    int64_t loaded_revision;
    int64_t loaded_serial;
    VECTOR(struct node *) loaded_nodes; /* the live ones, by serial, while records are loaded */
    bool written_off;                   /* the loaded store has proved to be an old one */

    struct peers peers;
    struct owner *owners;
    struct nodes nodes;
    struct liveness liveness;
    struct drains *drains;
    struct holds holds;
    struct groups groups;
    struct queue queue;
    struct claims claims;
    struct jobs jobs;
    struct events events;
    struct metrics metrics;

    int64_t exit_us; /* zero until the cluster is told to shut down */
    int64_t parting_us;
};

/* Valid until the next encoding. */
struct bytes core_encode(struct coordinator *core, const struct schema *schema, const void *value);

/* A text that lasts until the end of this call, message or turn. */
#define SCRATCH_TEXT(core, ...) arena_format(&(core)->scratch, __VA_ARGS__)

/* The steady time that will come, or came, at a wall time. */
int64_t core_steady_us(const struct coordinator *core, int64_t wall_ms);

struct store_mark core_mark(const struct coordinator *core);

/* Places what can be placed and leases what can be leased. False if there is more to do at once. */
bool core_schedule(struct coordinator *core);

/* Tells the agents to leave; coordinator_finished follows. */
bool core_shut_down(struct coordinator *core, bool force, struct error *error);
