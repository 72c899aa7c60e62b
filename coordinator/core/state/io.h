/* What the shell gives the core: its settings, and the means to send and store. */
#pragma once

#include "common/clock.h"
#include "common/error.h"
#include "common/id.h"
#include "common/list.h"
#include "coordinator/core/state/searches.h"
#include "protocol/credentials/principal.h"

/* Empty bytes delete the record, from the history too. */
struct record_change {
    int64_t key;
    struct bytes bytes;
    bool drops_secret; /* what the record held before is to be wiped */
    bool is_charge;    /* it goes to the record of usage, which has keys of its own, for good */
    const struct history_terms *filed; /* if set, the record moves to the history */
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
    /*
     * Begins a search of the history, likewise valid until coordinator_found. Searches and batches
     * take turns, so each search sees every batch before it.
     */
    void (*search)(void *context, const struct history_search *search);
    /* NULL without --power-off. Turns the machine off, and calls coordinator_powered_off later. */
    void (*power_off)(void *context, struct id node, const char *name);
    /* The personal token of that principal, which is the same each time. It is asked for outside a
     * turn. */
    const char *(*issue_token)(void *context, struct principal principal, struct arena *arena,
                               struct error *error);
};

struct coordinator_options {
    struct id new_cluster; /* the cluster's id, if the store turns out to be empty */
    uint64_t seed;
    int64_t node_timeout_ms;
    int64_t owner_timeout_ms;
    int64_t earmark_limit_ms;
    int64_t half_life_ms; /* of a user's recent use; zero gives the default */
    int64_t keep_ms;      /* zero gives these three their defaults */
    uint32_t remembered;  /* the most ended things of each kind in memory */
    uint32_t kept;        /* and the most ended jobs, and groups, in all */

    /* With several heads: for how long after this one's start a deposed leader may still answer. */
    int64_t overlap_us;
    int64_t holding_on_us; /* and for how much longer it may keep its peers, without an answer */

    /* Where the shell serves HTTP, for `status` to tell. The text outlives the core. */
    const char *dashboard_host;
    uint16_t dashboard_port;
};
