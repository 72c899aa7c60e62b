/*
 * What one layer has done that layers above it must act on. A layer never calls up: it records a
 * happening, and turn.c hands these on in order, after each call, report and timer.
 */
#pragma once

#include "coordinator/core/state/catalog.h"

enum happening_kind {
    NODE_BECAME_REACHABLE,
    NODE_CLOSED, /* it takes no new work */
    NODE_DIED,
    NODE_ACCOUNTED_FOR, /* its processes are known to be gone, or the last awaited node is back */
    NODE_DRAINS_CHANGED,
    NODE_PROBATION_CHANGED, /* it, or some of its devices, opened or closed */
    NODE_SESSION_ENDED,
    NODE_ROOM_FREED,
    NODE_ROOM_RELEASING,   /* room there will soon be free */
    NODE_ROOM_STUCK,       /* or, after all, will not */
    GROUP_CHANGED,         /* while it was in the queue */
    GROUP_MAY_HAVE_PASSED, /* what it already holds may now be in an earlier group's way */
    GROUP_LOST_BUNDLE,     /* one in which there are leases */
    GROUP_RESIZED,
    GROUP_LEASING_CHANGED, /* its jobs have changed, or the room for them */
    JOB_TIMEOUT_PASSED,
    JOB_WITH_TIES_CHANGED, /* its state; or it is an array, and was released or stopped */
    STATE_CHANGED,         /* of a group or job that a client waits for */
    STORE_WRITTEN_OFF,
};

struct happening {
    enum happening_kind kind;
    struct entry *subject; /* the node, group or job */

    /* For GROUP_LOST_BUNDLE; the reason also for STORE_WRITTEN_OFF. */
    struct bundle_key bundle;
    enum stop_cause cause;
    const char *reason; /* it must last as long as the scratch arena */
};

struct happenings {
    VECTOR(struct happening) list;
};

#define RECORD(core, ...) \
    VECTOR_PUSH((core)->happenings.list, (struct happening){.kind = __VA_ARGS__})
