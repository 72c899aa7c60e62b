/* What a restart keeps of the machine's health. GPUs are asked, and the check is run, afresh. */
#include "agent/core/state.h"

#include <sys/param.h>

static struct handed_gpu hand_gpu_over(const struct watched_gpu *gpu, struct arena *arena)
{
    return (struct handed_gpu){
        .finding = finding_of(gpu, arena),
        .condition = gpu->condition,
        .closed = gpu->closed,
        .returning = gpu->returning,
        .idle_unlisted_bytes = {gpu->has_idle, gpu->idle.unlisted_bytes},
        .total_bytes = gpu->idle.total_bytes,
    };
}

struct handed_health health_hand_over(const struct agent *agent, struct arena *arena)
{
    const struct health *health = &agent->health;
    struct handed_health handed = {
        health->check,
        health->check_failure,
        {ARENA_NEW(arena, struct handed_gpu, health->gpus.count), 0},
    };
    EACH (gpu, health->gpus)
        handed.gpus.items[handed.gpus.count++] = hand_gpu_over(gpu, arena);
    return handed;
}

static void take_gpu_over(struct watched_gpu *gpu, const struct handed_gpu *handed)
{
    const struct gpu_finding *finding = &handed->finding;
    finding_set(gpu->fault, finding->fault);
    finding_set(gpu->stall, finding->stall);
    gpu->has_outsider = finding->outsider;
    gpu->idle.process_count = MIN(finding->pids.count, (uint32_t)MAX_GPU_PROCESSES);
    for (uint32_t i = 0; i < gpu->idle.process_count; i++)
        gpu->idle.processes[i].pid = finding->pids.items[i];
    gpu->condition = handed->condition;
    gpu->closed = handed->closed;
    gpu->returning = handed->returning;
    gpu->has_idle = handed->idle_unlisted_bytes.set;
    gpu->idle.unlisted_bytes = handed->idle_unlisted_bytes.value;
    gpu->idle.total_bytes = handed->total_bytes;
}

void health_take_over(struct agent *agent, const struct handed_health *handed)
{
    struct health *health = &agent->health;
    if (health->check != CHECK_NONE && handed->check != CHECK_NONE) {
        health->check = handed->check;
        finding_set(health->check_failure, handed->check_failure);
    }
    EACH (gpu, health->gpus)
        EACH (earlier, handed->gpus)
            if (earlier->finding.gpu == gpu->position)
                take_gpu_over(gpu, earlier);
}
