/*
 * The parts of NVIDIA's management library that we use. It comes with the driver, so it is loaded
 * at run time. Numbers and layouts are those of NVIDIA's nvml.h, API version 13.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NVML_LIBRARY "libnvidia-ml.so.1"
#define NVML_EVENT_XID UINT64_C(8)
#define NVML_VALUE_NOT_AVAILABLE UINT64_MAX

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NO_PERMISSION = 4,
    NVML_ERROR_NOT_FOUND = 6,
    NVML_ERROR_LIBRARY_NOT_FOUND = 12,
    NVML_ERROR_GPU_IS_LOST = 15,
    NVML_ERROR_RESET_REQUIRED = 16,
    NVML_DEVICE_MIG_ENABLE = 1,
    NVML_TEXT_BYTES = 96, /* enough for a name or a UUID */
};

struct nvml_device;
struct nvml_event_set;

struct nvml_pci_info {
    char short_text[16];
    unsigned domain;
    unsigned bus;
    unsigned device;
    unsigned product;
    unsigned subsystem;
    char text[32];
};

struct nvml_memory {
    uint64_t total;
    uint64_t free;
    uint64_t used; /* with what the driver sets aside */
};

struct nvml_utilization {
    unsigned gpu;
    unsigned memory;
};

struct nvml_process {
    unsigned pid;
    uint64_t memory;
    unsigned gpu_instance;
    unsigned compute_instance;
};

struct nvml_event {
    struct nvml_device *device;
    uint64_t type;
    uint64_t xid;
    unsigned gpu_instance;
    unsigned compute_instance;
};

typedef int nvml_list_processes(struct nvml_device *device, unsigned *count,
                                struct nvml_process *processes);

struct nvml {
    int (*init)(void);
    int (*shut_down)(void);
    int (*count)(unsigned *count);
    int (*device)(unsigned index, struct nvml_device **device);
    int (*name)(struct nvml_device *device, char *name, unsigned size);
    int (*uuid)(struct nvml_device *device, char *uuid, unsigned size);
    int (*pci_info)(struct nvml_device *device, struct nvml_pci_info *info);

    /* Each of the rest is NULL with a driver that lacks it. */
    int (*mig_mode)(struct nvml_device *device, unsigned *current, unsigned *pending);
    int (*most_slices)(struct nvml_device *device, unsigned *count);
    int (*slice)(struct nvml_device *device, unsigned index, struct nvml_device **slice);
    int (*memory)(struct nvml_device *device, struct nvml_memory *memory);
    int (*utilization)(struct nvml_device *device, struct nvml_utilization *utilization);
    int (*numa_node)(struct nvml_device *device, unsigned *node);
    nvml_list_processes *computing;
    nvml_list_processes *drawing;
    int (*new_event_set)(struct nvml_event_set **set);
    int (*subscribe)(struct nvml_device *device, uint64_t types, struct nvml_event_set *set);
    int (*next_event)(struct nvml_event_set *set, struct nvml_event *event, unsigned timeout_ms);
};

/* It is never unloaded: it may have left threads behind. */
bool nvml_load(const char *library, struct nvml *nvml);
