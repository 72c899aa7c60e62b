#include "tests/unit/coordinator/world/world.h"

#include <assert.h>

static void ask_gpu(void *context, uint32_t position, int64_t question)
{
    struct world_gpu *gpu = &((struct machine_health *)context)->gpus[position];
    gpu->watched = gpu->owes_sample = true;
    gpu->shown.question = question;
}

static void leave_gpu(void *context, uint32_t position)
{
    ((struct machine_health *)context)->gpus[position].watched = false;
}

static void check(void *context)
{
    struct machine_health *health = context;
    assert(!health->checking);
    health->checking = true;
    health->checks++;
}

static int64_t memory_taken(void *context)
{
    return ((struct machine_health *)context)->memory_taken;
}

struct health_options machine_health_boot(struct machine *machine)
{
    static uint32_t positions[MOST_WORLD_GPUS] = {0, 1, 2, 3, 4, 5, 6, 7};
    struct machine_health *health = &machine->health;
    int64_t gpus = resources_get(&machine->spec.capacity, RESOURCE_GPU) / AMOUNT_ONE;
    assert(!health->watches_gpus || gpus <= MOST_WORLD_GPUS);
    health->checking = false;
    return (struct health_options){{health, ask_gpu, leave_gpu, check, memory_taken},
                                   {positions, health->watches_gpus ? (uint32_t)gpus : 0},
                                   health->check_interval_ms};
}

bool machine_health_step(struct machine *machine)
{
    struct machine_health *health = &machine->health;
    for (uint32_t i = 0; health->watches_gpus && i < MOST_WORLD_GPUS; i++) {
        struct world_gpu *gpu = &health->gpus[i];
        if (gpu->watched && gpu->owes_sample && !gpu->silent) {
            gpu->owes_sample = false;
            agent_gpu_sampled(machine->agent, i, &gpu->shown);
            return true;
        }
    }
    if (!health->checking || health->check_lingers)
        return false;
    health->checking = false;
    agent_check_ended(machine->agent, health->check_failure);
    return true;
}

void machine_sample_gpu(struct machine *machine, uint32_t gpu)
{
    machine->health.gpus[gpu].owes_sample = true;
    machine->health.gpus[gpu].silent = false;
}

void machine_stall_gpu(struct machine *machine, uint32_t gpu)
{
    machine->health.gpus[gpu].silent = true;
    agent_gpu_stalled(machine->agent, gpu, "a call hangs");
    machine->due_us = world.now.steady_us;
}

void machine_fail_gpu(struct machine *machine, uint32_t gpu, const char *why)
{
    assert(machine->health.gpus[gpu].watched);
    agent_gpu_failed(machine->agent, gpu, why);
    machine->due_us = world.now.steady_us;
}
