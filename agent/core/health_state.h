/* The part of the core's state that gpus.c and health.c keep. */
#pragma once

#include "agent/core/handover.h"
#include "common/chain.h"

struct watched_gpu {
    uint32_t position;
    enum gpu_condition condition;
    char fault[MAX_FINDING_BYTES + 1];
    char stall[MAX_FINDING_BYTES + 1];
    bool closed;
    bool watched;

    int64_t asked;                /* the newest question */
    int64_t answer_due_us;        /* zero unless an answer is being waited for */
    struct maybe_int overtime_us; /* added to that, when the usual patience had run out */
    struct gpu_sample sample;
    struct gpu_sample idle; /* what is there without ranks */
    bool has_idle;          /* else that may still be a rank's */
    bool has_outsider;

    bool returning;        /* its last user may still hold memory */
    int64_t return_due_us; /* zero until the next turn */
    int64_t stalled_us;    /* the last turn, if that found it stalled */
    bool return_overdue;
};

struct health {
    struct health_io io;
    struct {
        struct watched_gpu *items;
        uint32_t count;
    } gpus;
    int64_t questions;

    int64_t check_interval_us;
    int64_t check_due_us; /* zero: an interval from the next turn */
    int64_t checks_begun;
    int64_t checks_ended;
    enum check_result check;
    char check_failure[MAX_FINDING_BYTES + 1];

    struct chain examined; /* ENDED leases whose examination is pending */
};
