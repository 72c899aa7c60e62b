/*
 * What ties jobs to each other: dependencies, and arrays with their members. Of all this only an
 * array's record is stored. The rest follows from the jobs' specs, and is made anew at a start.
 */
#pragma once

#include "coordinator/core/state/jobs.h"
#include "protocol/arrays.h"

/* A held job's wait for one other. */
struct dependency {
    struct job *dependent;
    struct job *target; /* NULL once that has ended */
    bool needs_success;
    struct chain_link of_target;
};

struct array {
    struct array_record record; /* each of its lists is a block of its own */
    struct chain members;       /* the live ones */
    struct chain queued;        /* of those, the ones that wait for room */
    uint32_t held;              /* and how many were made before their turn */
    bool members_stopped;
    bool crowded; /* its next member waits for the cluster to have fewer live jobs or groups */
};

/* Most jobs have none. */
struct job_ties {
    struct chain dependents;
    struct {
        struct dependency *items;
        uint32_t count;
    } dependencies;
    uint32_t unmet;

    struct array *array; /* if the job is one */
    struct chain_link among_arrays;

    struct job *parent; /* a member's array, until that has counted its end */
    bool before_turn;
    struct chain_link of_array;
    struct chain_link queued;

    struct job *job;
};

/* Makes them if need be. */
struct job_ties *job_ties(struct job *job);
void job_ties_free(struct job *job);

/* Gives a job that was just made or restored what it needs as an array. */
void array_attach(struct coordinator *core, struct job *job, const struct array_record *record);

/* NULL unless the job is an array; and unless it is a live member of one. */
struct array *job_array(const struct job *job);
struct job *job_parent(const struct job *job);

/* Whether it waits for room, or has some: it is not held, an array, or on the shelf. */
bool job_wants_room(const struct job *job);

/* As entry_title, but for a member its array's, a dot and its index. */
struct entry_title job_title(const struct job *job);

/* The serial of the job, or of its array: when it was asked for. */
int64_t job_asked_serial(const struct job *job);

/*
 * For an id that no job in memory has: the array of whose member it is the id, if that was never
 * made, or was cancelled; otherwise NULL.
 */
struct job *array_of_unmade(const struct coordinator *core, struct id id);

/* How many of an array's members wait for their turn, and have not been made. */
uint32_t array_unmade(const struct array *array);

/* Sets of indices that own their lists. */
struct index_list ranges_copy(const struct index_list *ranges);
void ranges_add(struct index_list *ranges, uint32_t index);
void ranges_remove(struct index_list *ranges, uint32_t index);

/* Moves those indices of `from` that are in `part` to `to`, which has none of `from`'s. */
void ranges_move(struct index_list *from, const struct index_list *part, struct index_list *to);
