/*
 * A standby's connection to the leader. It shows at once when that process is gone, and brings the
 * word that the cluster is shutting down.
 */
#pragma once

#include "protocol/transport/link.h"

/* The owner sets the first five, and zeroes the rest. */
struct leader_watch {
    struct ev_loop *loop;
    struct credentials *credentials;
    void (*lost)(struct leader_watch *watch);
    void (*shut_down)(struct leader_watch *watch);
    void (*refused)(struct leader_watch *watch, const struct error *why); /* for another token */

    struct address_text leader;
    struct link *link;
    bool was_up;
    ev_timer pace;
};

/* Watches that address from now on, or with an empty one nobody. */
void leader_watch_follow(struct leader_watch *watch, const char *leader);
