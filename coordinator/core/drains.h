/* Nodes and devices that take no new work. A drain is kept by the node's name, so it outlasts a
 * rejoin. */
#pragma once

#include "coordinator/core/nodes.h"

struct drains {
    struct stored stored;
    struct drains_record *record; /* never empty */
    UT_hash_handle hh;
};

bool drain_begin(struct coordinator *core, const struct node *node, const struct drain_node *terms,
                 struct error *error);
bool drain_end(struct coordinator *core, const struct node *node, const struct drain_node *terms,
               struct error *error);

/* True if things stand as this drain, or else resume, would leave them. */
bool drain_is_done(struct coordinator *core, const struct node *node,
                   const struct drain_node *terms, bool drain);

void drains_restore(struct coordinator *core, int64_t serial, const struct drains_record *record);

struct drain_list drains_of(const struct coordinator *core, const struct node *node);

/* For a new node, whose GPUs may have other ids than its predecessor's had. */
void drains_follow_gpus(struct coordinator *core, const struct node *node);

/* Closes a live node, or its devices, as the drains of its name say. */
void drains_apply(struct coordinator *core, struct node *node);

/* Of a node that is drained as a whole. */
const char *drains_reason(struct coordinator *core, const struct node *node);

/* Takes away the bundles that are still there when a drain's deadline has passed. */
void drains_enforce_deadlines(struct coordinator *core);

void drains_free(struct coordinator *core);
