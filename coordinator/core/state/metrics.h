/* Counts and durations that the layers add to, for /metrics. */
#pragma once

#include "protocol/usage.h"

struct coordinator;

enum {
    HISTOGRAM_BUCKETS = 18,
};

extern const double UPPER_BOUNDS_SECONDS[HISTOGRAM_BUCKETS - 1];

struct histogram {
    uint64_t counts[HISTOGRAM_BUCKETS]; /* not cumulative; the last bucket has no upper bound */
    double sum_seconds;
};

/* Since the coordinator started. Nothing is decided by these, and they are not stored. */
struct metrics {
    struct histogram group_creation;
    struct histogram group_wait;
    struct histogram job_wait;
    uint64_t reschedules;
    uint64_t failed_attempts;
    uint64_t kills[KILLED_FOR_THREADS + 1]; /* attempts that failed so, by cause */
};

/* What only the shell can measure. */
struct process_metrics {
    struct histogram store_sync;
    int64_t open_descriptors;
    int64_t descriptor_limit;
    int64_t resident_bytes;
};

void histogram_add(struct histogram *histogram, int64_t duration_us);
