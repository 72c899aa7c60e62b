/* Reading one GPU, or one MIG slice, through NVML. Any call may hang. An int is NVML's result. */
#pragma once

#include "agent/core/gpu_sample.h"
#include "agent/hardware/nvml.h"

struct open_gpu {
    struct nvml nvml;
    struct nvml_device *device;
    struct nvml_event_set *events; /* of the whole GPU; NULL if there are none to be had */
    bool is_numa_node;
    bool sees_host_processes;
};

int gpu_open(struct open_gpu *gpu, uint32_t likely_index, const char *uuid);

/* Does not wait for one. */
bool gpu_next_xid(const struct open_gpu *gpu, uint32_t *xid);

/* The first is cheap, and the second fills in the rest. What the GPU cannot tell stays unset. */
int gpu_read_memory(const struct open_gpu *gpu, struct gpu_sample *sample);
int gpu_read_use(const struct open_gpu *gpu, struct gpu_sample *sample);
