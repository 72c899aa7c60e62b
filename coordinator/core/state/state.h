/*
 * All that the coordinator knows, as data. This is the lowest layer: it keeps the books, notes what
 * has changed, and decides nothing.
 */
#pragma once

#include "common/log.h"
#include "coordinator/core/state/blame.h"
#include "coordinator/core/state/drains.h"
#include "coordinator/core/state/environments.h"
#include "coordinator/core/state/events.h"
#include "coordinator/core/state/groups.h"
#include "coordinator/core/state/happenings.h"
#include "coordinator/core/state/history.h"
#include "coordinator/core/state/io.h"
#include "coordinator/core/state/job_lines.h"
#include "coordinator/core/state/jobs.h"
#include "coordinator/core/state/launches.h"
#include "coordinator/core/state/metrics.h"
#include "coordinator/core/state/owners.h"
#include "coordinator/core/state/peers.h"
#include "coordinator/core/state/shared.h"
#include "coordinator/core/state/shares.h"
#include "coordinator/core/state/ties.h"
#include "coordinator/core/state/users.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

/* What even a reader of the state uses up. Nothing in it outlasts a turn but the count. */
struct workspace {
    struct arena scratch; /* cleared after each call, message and turn */
    uint64_t steps;       /* of placement and reports so far; each one's share is bounded */
};

struct coordinator {
    struct coordinator_options options;
    struct coordinator_io io;
    struct instant now;
    struct instant started;
    uint64_t random;
    struct arena received; /* the message being handled */
    struct workspace *work;
    struct buffer encoded;
    struct timers timers;
    struct happenings happenings;
    struct timer sweep;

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
    struct users users;
    struct nodes nodes;
    struct drains *drains;
    struct blames blames;
    struct allocations allocations;
    struct groups groups;
    struct jobs jobs;
    struct shares shares;
    struct environments environments;
    struct shared_values shared;
    struct history history;
    struct events events;
    struct metrics metrics;

    /* Declared by the layers that keep them, so that those below cannot look inside. */
    struct liveness *liveness;
    struct queue *queue;
    struct claims *claims;

    int64_t exit_us; /* zero until the cluster is told to shut down */
    int64_t parting_us;
};

/* Valid until the next encoding. */
struct bytes core_encode(struct coordinator *core, const struct schema *schema, const void *value);

/* A text that lasts until the end of this call, message or turn. */
#define SCRATCH_TEXT(core, ...) arena_format(&(core)->work->scratch, __VA_ARGS__)

/* The steady time that will come, or came, at a wall time. */
int64_t core_steady_us(const struct coordinator *core, int64_t wall_ms);

struct store_mark core_mark(const struct coordinator *core);
