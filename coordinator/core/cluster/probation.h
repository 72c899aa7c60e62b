/* A node on probation, or some of its devices, tries one job at a time, with growing pauses. */
#pragma once

#include "coordinator/core/state/state.h"

/* For blame.c. A pause begins a probation, too. */
void probation_pause(struct coordinator *core, struct blame *blame);
void probation_end(struct coordinator *core, struct blame *blame);

/* Shows placement the probations that hold for this group's user alone, until the second. */
void probations_keep_off(const struct coordinator *core, const struct group *group);
void probations_lift(const struct coordinator *core);

/* True if the job has to keep off the node now, or off `node->blame->devices` if there are any. */
bool probation_bars(const struct node *node, const struct job *job);

/* The job has been given room there. It is the trial, if one is due. */
void probation_note_use(struct coordinator *core, struct node *node, const struct job *job,
                        device_mask devices);

/* Its ranks have started, or are gone without a verdict. */
void probation_note_start(struct coordinator *core, struct node *node, const struct job *job);
void probation_note_end(struct coordinator *core, struct node *node, const struct job *job);
