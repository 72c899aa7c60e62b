/* A machine's GPUs and health check, as its agent's shell would measure them. */
#pragma once

#include "agent/core/agent.h"

enum {
    MOST_WORLD_GPUS = 8,
};

struct machine;

struct world_gpu {
    /* The caller may change these, and then has the GPU sampled. */
    struct gpu_sample shown;
    bool silent; /* no question is answered */

    bool watched;
    bool owes_sample;
};

struct machine_health {
    /* Read at each boot. */
    bool watches_gpus;
    int64_t check_interval_ms;

    /* The caller may change these at any time. */
    const char *check_failure;
    bool check_lingers;
    int64_t memory_taken;

    struct world_gpu gpus[MOST_WORLD_GPUS];
    bool checking;
    int checks;
};

void machine_sample_gpu(struct machine *machine, uint32_t gpu);
void machine_stall_gpu(struct machine *machine, uint32_t gpu);
void machine_fail_gpu(struct machine *machine, uint32_t gpu, const char *why);

/* For the machine. */
struct health_options machine_health_boot(struct machine *machine);
bool machine_health_step(struct machine *machine);
