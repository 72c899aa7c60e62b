/* Tells the coordinator what is known of the machine's health. */
#include "agent/core/state.h"

#include <stdio.h>

void finding_set(char finding[static MAX_FINDING_BYTES + 1], const char *text)
{
    snprintf(finding, MAX_FINDING_BYTES + 1, "%s", text);
    text_make_printable(finding);
}

struct gpu_finding finding_of(const struct watched_gpu *gpu, struct arena *arena)
{
    struct gpu_finding finding = {.gpu = gpu->position,
                                  .fault = gpu->fault,
                                  .stall = gpu->stall,
                                  .outsider = gpu->has_outsider,
                                  .pids.items = ARENA_NEW(arena, uint32_t, MAX_GPU_PROCESSES)};
    for (uint32_t i = 0; gpu->has_outsider && i < gpu->idle.process_count; i++)
        finding.pids.items[finding.pids.count++] = gpu->idle.processes[i].pid;
    return finding;
}

void findings_report(struct agent *agent)
{
    const struct health *health = &agent->health;
    if (!health->gpus.count && health->check == CHECK_NONE)
        return;
    struct arena arena = {0};
    struct health_report report = {
        health->check,
        health->check_failure,
        {ARENA_NEW(&arena, struct gpu_finding, health->gpus.count), 0},
    };
    EACH (gpu, health->gpus)
        if (*gpu->fault || *gpu->stall || gpu->has_outsider)
            report.gpus.items[report.gpus.count++] = finding_of(gpu, &arena);
    agent_report(agent, &(struct report){REPORT_HEALTH, .health = report});
    arena_clear(&arena);
}
