/* Which GPUs a node offers, and under which ids. */
#pragma once

#include "common/arena.h"
#include "common/resources.h"

struct gpu {
    const char *uuid; /* GPU-... */
    const char *model;
    uint32_t nvml_index;
    uint64_t pci_address;
    bool split;              /* by MIG, so that only its slices can be used */
    struct text_list slices; /* MIG-... */
};

/* In the order of their PCI addresses, which is how CUDA numbers them for a rank. */
struct gpu_list {
    struct gpu *items;
    uint32_t count;
    bool indices_unsure; /* one is split or broken, so CUDA may number the others differently */
};

/*
 * The GPUs that this process may use, by NVML, which is loaded now. Without it there are none. If
 * it hangs, a thread may still use the arena, and the process had best end.
 */
bool nvml_list(const char *library, int patience_s, struct arena *arena, struct gpu_list *gpus,
               struct error *error);

/*
 * Ids for those of the present ones that this CUDA_VISIBLE_DEVICES, or NULL, shows. They are UUIDs
 * where indices are unsure, and then each slice counts as a GPU.
 */
struct text_list gpus_visible(const struct gpu_list *present, const char *visible_devices,
                              struct arena *arena);

/* Ids for a stated number of GPUs, which need not be present: the first ones that are visible. */
bool gpus_stated(const struct gpu_list *present, uint32_t count, const char *visible_devices,
                 struct arena *arena, struct text_list *ids, struct error *error);

/* The model of the GPUs with these ids, or NULL unless they are all known to be of one. */
const char *gpus_model(const struct gpu_list *present, const struct text_list *ids);

/* The UUID of each of these GPUs, or "" where it is unknown; none if all are unknown. */
struct text_list gpus_uuids(const struct gpu_list *present, const struct text_list *ids,
                            struct arena *arena);

/* The GPU that has this whole UUID, or a slice with it; or NULL. */
const struct gpu *gpus_holder(const struct gpu_list *present, const char *uuid);

/* Ray's short name for a model: H100 for "NVIDIA H100 80GB HBM3". */
const char *gpus_accelerator_type(const char *model, struct arena *arena);
