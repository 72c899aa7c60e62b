/*
 * The jobs of a group, kept so that serving them costs the same however many wait. Those that wait
 * stand in a line for each size, and those that hold leases in one chain, all in the order they
 * came. The job that the group was made for is in neither: it is the first of the group's jobs.
 * Nor are held jobs and arrays.
 */
#pragma once

#include "coordinator/core/state/jobs.h"

struct job_line {
    const struct job_spec *size; /* shared; what decides whether its jobs fit */
    struct chain jobs;
    UT_hash_handle hh;
};

struct job_lines {
    struct job_line *by_size;
    struct job_line launched;
    struct id earmarker; /* the waiting job that later ones must not pass, if any */
};

/* Its place among the jobs of its group: a lower one goes first. */
int64_t job_place(const struct job *job);

/* Moves a job to where it belongs, after a change to its group, place or launch. */
void job_lines_place(struct coordinator *core, struct job *job);

/* Before it leaves its group. */
void job_lines_leave(struct coordinator *core, struct job *job);

/* The job that the group was made for, while that is in it; or NULL. */
struct job *group_own_job(const struct group *group);

/* Those with an active launch, apart from the group's own job, by their `in_line`. */
const struct chain *group_launched_jobs(const struct group *group);

void job_lines_free(struct group *group);
