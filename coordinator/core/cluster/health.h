/*
 * Drains nodes and GPUs for what their agents find, and ends those drains that end by themselves.
 *
 * A wrong check or a bad driver could strike every node at once, so these drains stop when they
 * come to a fifth of the nodes, in which a GPU counts as its share of its node. Whatever is found
 * beyond that is spared: it stays in service, and is drained as soon as there is room.
 */
#pragma once

#include "coordinator/core/state/state.h"

/* As a session begins. Its inventory has a report again, if the agent makes any. */
void health_forget(struct node *node);
void health_take_report(struct coordinator *core, struct node *node,
                        const struct health_report *report);

/* When the inventory is complete. */
void health_review(struct coordinator *core, struct node *node);

/* After a drain of that name, or a resume: what was found of `resumed` no longer counts. */
void health_heed_operator(struct coordinator *core, const char *name,
                          const struct drain_node *resumed);

/* Drains what was spared, as far as there is room now. */
void health_sweep(struct coordinator *core);

struct outsider_list health_outsiders(const struct coordinator *core, const struct node *node);

/* For `status`: at most `most` sentences. */
struct text_list health_warnings(const struct coordinator *core, uint32_t most);
