/* Weighing the failures on a node: whether it is placed last, or on probation. */
#pragma once

#include "coordinator/core/state/state.h"

/* What, beside the failure itself, speaks against the node. */
enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_OTHERS_DO_WELL,
    EVIDENCE_PROGRAM_DOES_WELL,
    EVIDENCE_JOB_DID_BETTER,
};

enum evidence strike_evidence(const struct coordinator *core, const struct blame *blame,
                              const struct strike *strike);

/* With NULL for the job, the level that holds for everybody. */
enum blame_level blame_level_of_job(const struct blame *blame, const struct job *job);

void blame_strike(struct coordinator *core, struct node *node, const struct strike *strike);

/* The job's attempt, which uses these devices there, has succeeded or outlasted the failures. */
void blame_acquit(struct coordinator *core, struct node *node, const struct job *job,
                  device_mask devices);

/* The job, which had failed on this node, has done well without it. */
void blame_confirm(struct node *node, struct id job);

/* The program's track record has changed. */
void blame_reconsider(struct coordinator *core, uint32_t program);

/* Ends all blame of a live node. `why` goes into the event. */
void blame_clear(struct coordinator *core, struct node *node, const char *why);

/* For a dead node, before it leaves the fleet. */
void blame_forget(struct coordinator *core, struct node *node);
void blames_free(struct coordinator *core);

/* The verdict and its evidence in a sentence, or "" if the node is not blamed. */
const char *blame_reason(const struct coordinator *core, const struct node *node);

/* NULL if no job has just failed there. */
struct blame_view *blame_view(const struct coordinator *core, const struct node *node);
