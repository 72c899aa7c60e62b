/* Beginning and ending drains, and closing what they cover. */
#pragma once

#include "coordinator/core/state/state.h"

/* An operator's drain; and an operator's resume, which ends those of every source. */
bool drain_begin(struct coordinator *core, const struct node *node, const struct drain_node *terms,
                 struct error *error);
bool drain_end(struct coordinator *core, const struct node *node, const struct drain_node *terms,
               struct error *error);

/* The drain that one source has of a GPU, or with "" of the whole node. Others' are left alone. */
const struct drain *drain_find(const struct coordinator *core, const struct node *node,
                               enum drain_source source, const char *gpu);
void drain_impose(struct coordinator *core, const struct node *node, enum drain_source source,
                  const char *gpu, const char *reason);
/* False if there was none. */
bool drain_lift(struct coordinator *core, const struct node *node, enum drain_source source,
                const char *gpu);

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
const char *drains_reason(const struct coordinator *core, const struct node *node);
void drains_free(struct coordinator *core);

/*
 * Closes the drained devices in the node's ledger, or in a copy of it, and returns whether the
 * whole node is drained. With a time, only drains whose deadline has passed by then count.
 */
bool drains_close(const struct node *node, struct drain_list drains, int64_t overdue_at,
                  struct ledger *ledger);
