/* Making, stopping, ending and forgetting jobs. */
#pragma once

#include "coordinator/core/state/state.h"

void jobs_init(struct jobs *jobs);

/* For a checked spec, with its own group if it has one. NULL if the cluster cannot take it. */
struct job *job_make(struct coordinator *core, struct id id, struct job_spec spec, bool held,
                     struct error *error);

/* Lets a held job into the queue, at the place that it had when it was made. */
void job_release(struct coordinator *core, struct job *job);

struct job *job_restore(struct coordinator *core, int64_t serial, const struct job_record *record);

/* Has a job that was just restored from format 1 stored anew. */
void job_migrate(struct coordinator *core, struct job *job, const struct text_list *variables);

/* `spec` may borrow from the job's own. */
void job_change_spec(struct coordinator *core, struct job *job, const struct job_spec *spec);
void job_detach(struct coordinator *core, struct job *job);

/* While its owner is silent it shows as detached. */
void job_set_unattended(struct coordinator *core, struct job *job, bool unattended);

/* Deletes an ended job, and has its output deleted. */
bool job_forget(struct coordinator *core, struct job *job, struct error *error);

/* Stops its ranks; `cause` decides what follows. A weaker cause than it has already is ignored. */
void job_stop(struct coordinator *core, struct job *job, enum stop_cause cause, int exit_code,
              const char *reason);

/* A stuck job that will not run again removes its own group before its ranks are gone. */
void jobs_free_room_beside_stuck(struct coordinator *core);
void job_record_failure(struct job *job, const struct rank_failure *failure);

/* From its launch. */
void job_launch_started(struct coordinator *core, struct job *job);
void job_launch_over(struct coordinator *core, struct job *job);

/* From an array, when its first member has started, and when its last has ended. */
void job_array_started(struct coordinator *core, struct job *job);
void job_end(struct coordinator *core, struct job *job, enum job_state state);

/* Stops the jobs that have a lease in that bundle. */
void jobs_lose_bundle(struct coordinator *core, const struct group *group,
                      const struct bundle_key *bundle, enum stop_cause cause, const char *reason);

/* Cancels the jobs in a group, and removes it. `reason` may be NULL. */
void jobs_remove_group(struct coordinator *core, struct group *group, const char *reason);

/* After bundles were dropped: ends the waiting jobs that can no longer fit. */
void jobs_check_they_can_fit(struct coordinator *core, struct group *group);

/* The loaded store is an old one: none of its unfinished jobs is run again. */
void jobs_write_off(struct coordinator *core, const char *reason);

#define SHELVED_REASON "its user was revoked"

/* For a job without a launch: puts it in its line, or, if it is shelved, has it hold nothing. */
void job_resume_waiting(struct coordinator *core, struct job *job);
