/* What the shell gives the core: its settings, and the means to send and store. */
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

/* Bytes to send are valid during the call. No callback may call the core. */
struct coordinator_io {
    void *context;
    /* Answers the connection's newest request. */
    void (*send)(void *context, uint32_t connection, struct bytes bytes);
    void (*publish)(void *context, enum broadcast broadcast, struct bytes bytes);
    /* The core has forgotten the connection already, and needs no word of its end. */
    void (*close)(void *context, uint32_t connection);
    /*
     * Begins to store a batch, all of it or none, in order. It stays valid, and no other comes,
     * until the shell has called coordinator_stored.
     */
    void (*store)(void *context, const struct record_change *changes, size_t count);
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
