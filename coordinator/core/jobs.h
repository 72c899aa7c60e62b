/*
 * A job's life: waiting, a round of leases (rounds.h), and what follows when that is over.
 *
 *     PENDING <-> RUNNING -> SUCCEEDED, FAILED or CANCELLED
 *
 * A job ends, or starts another round, only when the last one is over; and it starts one only when
 * the ranks of the last are also known to be gone. A lease without a process is a job with no
 * command.
 */
#pragma once

#include "coordinator/core/groups.h"
#include "coordinator/core/overtime.h"

struct job {
    struct entry entry; /* its note says why it is stopping, or stopped last */
    struct job_spec *spec;
    struct job_progress progress;
    struct job_history *history;
    struct round *round; /* the newest, which may be over; or NULL */
    struct group *group; /* until one of the two ends */

    uint32_t withdrawals; /* rounds in a row that never started */
    int64_t pause_us;     /* before the next round, which is then: */
    int64_t not_before_us;
    struct timer wake;
    struct timer limit; /* on the wait to start, then on each attempt */
    struct overtime overtime;
    struct {
        int64_t until_us; /* zero unless it has one */
        uint32_t expired;
        bool long_lived;  /* it outlasted another's, and no other waits for it */
        struct id behind; /* the job whose earmark keeps it waiting, if any */
    } earmark;
    struct chain_link of_group;
    struct chain_link among_stuck;
};

#define AS_JOB(pointer) ((struct job *)(void *)(pointer))

struct jobs {
    struct catalog catalog;
    struct catalog bare_leases; /* apart, so that they do not push jobs out of memory */
    uint32_t counts[JOB_CANCELLED + 1];
    struct chain leasing; /* groups in which a waiting job may be able to start */
    struct chain stuck;   /* those in whose present round a rank has been stuck */
    bool wake_all;
};

void jobs_init(struct jobs *jobs);

struct job *job_find(const struct coordinator *core, struct id id);

bool job_submit(struct coordinator *core, struct owner *owner, const struct submit_job *submit,
                struct error *error);
struct job *job_restore(struct coordinator *core, int64_t serial, const struct job_record *record);
void job_detach(struct coordinator *core, struct job *job);

/* While its owner is silent it shows as detached. */
void job_set_unattended(struct coordinator *core, struct job *job, bool unattended);

/* Deletes an ended job, and has its output deleted. */
bool job_forget(struct coordinator *core, struct job *job, struct error *error);

/* Stops its ranks; `cause` decides what follows. A weaker cause than it has already is ignored. */
void job_stop(struct coordinator *core, struct job *job, enum stop_cause cause, int exit_code,
              const char *reason);

/* If it is being stopped and will not run again, removes its own group before its ranks are gone.
 */
void job_leave_group_early(struct coordinator *core, struct job *job);

void job_record_failure(struct job *job, const struct rank_failure *failure);

/* job_limits.c: after any change of its state or cause. */
void job_set_limit(struct coordinator *core, struct job *job);

/* job_earmarks.c: for a waiting job that lacks room. True if later ones must now wait for it. */
bool job_earmark(struct coordinator *core, struct job *job);
bool jobs_compete(const struct job_spec *first, const struct job_spec *second);

/* From its round. */
void job_round_started(struct coordinator *core, struct job *job);
void job_round_over(struct coordinator *core, struct job *job);

bool job_has_active_round(const struct job *job);
bool job_has_started(const struct job *job, int64_t attempt);

/* Until when something other than room keeps a waiting job from starting, and, if asked, what. */
int64_t job_held_until_us(struct coordinator *core, const struct job *job, struct sentence *why);

void jobs_lose_hold(struct coordinator *core, const struct hold *hold, enum stop_cause cause,
                    const char *reason);
void jobs_lose_group(struct coordinator *core, struct group *group);

/* After bundles were dropped: ends the waiting jobs that can no longer fit. */
void jobs_check_they_can_fit(struct coordinator *core, struct group *group);

/* The loaded store is an old one: none of its unfinished jobs is run again. */
void jobs_write_off(struct coordinator *core, const char *reason);

void jobs_wake(struct coordinator *core, struct group *group);
void jobs_wake_all(struct coordinator *core);

/* Starts a round for each woken job that has room, in the order they came. */
void jobs_serve(struct coordinator *core);

/* Forgets the oldest ended jobs, and has their output deleted. */
void jobs_forget_surplus(struct coordinator *core);
