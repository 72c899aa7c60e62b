/*
 * What the agent's core asks of its shell about the machine's health, and is told. The shell only
 * measures. The core decides what is a fault, who uses a GPU, and when a rank may start on it.
 */
#pragma once

#include "agent/core/gpu_sample.h"
#include "common/clock.h"

struct agent;

/* A GPU goes by its position in the node's device set. No callback may call the core. */
struct health_io {
    void *context;
    /* Has the GPU watched, if it is not yet, and sampled at once. Further samples come unasked. */
    void (*ask_gpu)(void *context, uint32_t gpu, int64_t question);
    /* Lets go of the GPU, so that it can be reset. Nothing more is told of it until it is asked. */
    void (*leave_gpu)(void *context, uint32_t gpu);
    /* Runs the health check. agent_check_ended must follow in time, and only then does another. */
    void (*check)(void *context);
    /* The bytes of the machine's own memory that all its programs have taken. */
    int64_t (*memory_taken)(void *context);
};

/* A zeroed one watches and checks nothing. */
struct health_options {
    struct health_io io;
    struct index_list gpus;    /* those that can be watched */
    int64_t check_interval_ms; /* zero without a health check */
};

void agent_gpu_sampled(struct agent *agent, uint32_t position, const struct gpu_sample *sample);

/* NVML says nothing of it for now. The next sample ends that. */
void agent_gpu_stalled(struct agent *agent, uint32_t position, const char *why);
void agent_gpu_failed(struct agent *agent, uint32_t position, const char *why);

/* `failure` is NULL if it passed. */
void agent_check_ended(struct agent *agent, const char *failure);
