/*
 * When silence becomes a verdict. A false death destroys running work, so the coordinator doubts
 * itself first: its own pauses are no evidence, nor is the silence of most nodes at once.
 */
#pragma once

#include "coordinator/core/state/state.h"

enum doubt {
    DOUBT_NONE,
    DOUBT_MOST_SILENT, /* the timeout is ten times as long */
    DOUBT_ALL_SILENT,  /* there is no verdict */
};

struct liveness {
    int64_t heartbeat_us;        /* it grows with the number of nodes */
    int64_t shortest_fence_us;   /* of any job in this epoch, or zero */
    int64_t counting_from_us;    /* earlier silence does not count */
    int64_t outage_us;           /* when the coordinator was last down, long paused, or cut off */
    int64_t long_pause_until_us; /* until then, a closed connection may be our own doing */
    int64_t late_news_until_us;  /* until then, reports may have waited for us */
    enum doubt doubt;

    int64_t beacon_us;
};

void liveness_begin(struct coordinator *core);

/* Call before the core's time moves on to `now`. True if the coordinator was paused. */
bool liveness_check_for_pause(struct coordinator *core, struct instant now);

/* Judges the silent nodes. True if silence proves nothing at present, of owners either. */
bool liveness_sweep(struct coordinator *core);
int64_t liveness_next_sweep_us(const struct coordinator *core);

/* The end of the command that --power-off runs for a node that has died in silence. */
void liveness_powered_off(struct coordinator *core, struct id id, const char *failure);

/* No owner is to be judged on a shorter silence. It is zero unless the network is in doubt. */
int64_t liveness_least_silence_us(const struct coordinator *core);

/* How long a poll may stay parked: a heartbeat, unless some job's fence needs quicker answers. */
int64_t liveness_parking_us(const struct coordinator *core);
void liveness_note_fence(struct coordinator *core, int64_t fence_after_ms);

void liveness_heard(struct coordinator *core, struct node *node);

/* A node that speaks another protocol version is not silent. Zero: that connection has closed. */
void liveness_set_incompatible(struct coordinator *core, struct id id, int64_t version);

/* How much of the time since `heard_us` counts. */
int64_t liveness_silence_us(const struct coordinator *core, int64_t heard_us);

/* What `status` says of the coordinator's doubt, or NULL. */
const char *liveness_warning(const struct coordinator *core);
