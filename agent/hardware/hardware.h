/* What a node offers: what its settings state is believed, and the rest is detected. */
#pragma once

#include "agent/hardware/gpus.h"
#include "agent/hardware/nvml.h"
#include "protocol/start_messages.h"

#define GPU_MODEL_LABEL "gangway/gpu-model"

/* Where to look. */
struct hardware_sources {
    const char *root; /* put before /proc and the cgroup mounts; "" for this machine's */
    const char *nvml_library;
    const char *visible_devices; /* CUDA_VISIBLE_DEVICES, or NULL if it is not set */
    struct gpu_list *listed;     /* if not NULL, it gets what NVML has listed */
};

/* A checked spec, which points into `arena` and the settings. `gangway start` has checked those. */
bool hardware_describe(const struct agent_settings *settings,
                       const struct hardware_sources *sources, struct arena *arena,
                       struct node_spec *spec, struct error *error);
