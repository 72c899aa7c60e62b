/* Which GPUs a node offers, and under which ids. */
#pragma once

#include "common/arena.h"
#include "common/resources.h"

struct gpu {
    const char *uuid; /* GPU-... */
    const char *model;
};
DECLARE_LIST(gpu);

/* The GPUs that this process may use, by NVML, which is loaded now. Without it there are none. */
struct gpu_list nvml_list(const char *library, struct arena *arena);

/* Those of the present ones that CUDA would use under this CUDA_VISIBLE_DEVICES, or NULL. */
struct text_list gpus_visible(const struct gpu_list *present, const char *visible_devices,
                              struct arena *arena);

/* Ids for a stated amount of GPUs, which need not be present: the first ones that are visible. */
bool gpus_stated(int64_t amount, const char *visible_devices, struct arena *arena,
                 struct text_list *ids, struct error *error);

/* The model of the GPUs with these ids, or NULL unless they are all known to be of one. */
const char *gpus_model(const struct gpu_list *present, const struct text_list *ids);
