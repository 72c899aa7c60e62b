/* Arrays: making their members as there is room, counting their ends, and cancelling parts. */
#pragma once

#include "coordinator/core/state/state.h"

/* For a live member that was just restored. False if its array does not know of it. */
bool array_restore_member(struct coordinator *core, struct job *member);

/* On JOB_WITH_TIES_CHANGED, and when a member's own group has been settled. */
void arrays_follow_job(struct coordinator *core, struct job *job);
void arrays_follow_group(struct coordinator *core, const struct group *group);

/*
 * Makes the member of that id before its turn, so that something can wait for it. NULL if no array
 * has one that waits.
 */
struct job *array_make_early(struct coordinator *core, struct id id, struct error *error);

/* Whether so many more jobs, each with a group, are within the limits on live ones. */
bool arrays_check_room(const struct coordinator *core, uint32_t jobs, struct error *error);

/* At a start: an array may have been waiting for that. */
void arrays_begin(struct coordinator *core);

/* Cancels the members with those indices. Others among them are passed over. */
void array_cancel(struct coordinator *core, struct job *job, const struct index_list *part);

/* After jobs_write_off: the arrays of that store start no more members. */
void arrays_write_off(struct coordinator *core);

/* Detaches the job, or the whole array that it is or belongs to. */
void array_detach(struct coordinator *core, struct job *job);
