/*
 * The Philly trace, and a bare cluster to replay it on. Time runs a thousand times as fast there,
 * and so do the settings that are times.
 */
#pragma once

#include "common/memory.h"
#include "tests/bench/bare_cluster.h"

#define HOUR_S 3600.0

enum {
    SPEED = 1000,
    US_A_SECOND = 1000000 / SPEED, /* of the cores' clock, for each of the trace's */
};

struct philly_job {
    int64_t arrival_s; /* from the first */
    int64_t duration_s;
    uint32_t gpus;
    uint32_t bundles; /* equal ones, as few as nodes allow */
    uint32_t row;
    char team[16];
};

/* In the order of arrival. */
extern struct philly {
    VECTOR(struct philly_job) jobs;
    int64_t last_arrival_s;
} philly;

bool philly_read(const char *path);

/* With idle nodes. `equip` may replace their agents' callbacks, or be NULL. */
void philly_begin(uint32_t nodes, void (*equip)(struct agent_io *io));

/* An id for the job of that number, and back. */
struct id philly_id(uint32_t number);
uint32_t philly_number(struct id id);

/* Sorts them. */
double percentile(double *values, uint32_t count, uint32_t percent);
