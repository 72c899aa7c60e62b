/* Dependencies and arrays, as clients see them. */
#pragma once

#include "coordinator/core/state/state.h"

/* Fills in what a job's view says of these. */
void view_ties(const struct coordinator *core, const struct job *job, struct job_view *view);

/* The view of a member that array_of_unmade knows. */
struct job_view view_unmade(const struct coordinator *core, const struct job *job, struct id id);

/* An array's counts, and then its reason. */
const char *view_array_remark(const struct coordinator *core, const struct job *job);

/* For a live job that is held, or is an array. */
void explain_ties(const struct coordinator *core, const struct job *job, struct sentence *why);

/* Jobs in memory by state, with a live array's members in its place, made or not. */
const uint32_t *view_job_counts(const struct coordinator *core);

/* For a group or job that waits because its user is revoked. */
const char *view_shelved_reason(const struct coordinator *core, const struct entry *entry);
