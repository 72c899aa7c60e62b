/* NVIDIA's management library comes with the driver, so it is loaded at run time. */
#include "agent/hardware/gpus.h"

#include "common/log.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/param.h>

enum {
    NVML_SUCCESS = 0,
    NVML_TEXT_BYTES = 96, /* enough for a name or a UUID */
};

struct nvml_device;

struct nvml {
    int (*init)(void);
    int (*shut_down)(void);
    int (*count)(unsigned *count);
    int (*device)(unsigned index, struct nvml_device **device);
    int (*name)(struct nvml_device *device, char *name, unsigned size);
    int (*uuid)(struct nvml_device *device, char *uuid, unsigned size);
};

static bool load(const char *library, struct nvml *nvml)
{
    /* It is never unloaded: it may have left threads behind. */
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    return handle && (nvml->init = dlsym(handle, "nvmlInit_v2")) &&
           (nvml->shut_down = dlsym(handle, "nvmlShutdown")) &&
           (nvml->count = dlsym(handle, "nvmlDeviceGetCount_v2")) &&
           (nvml->device = dlsym(handle, "nvmlDeviceGetHandleByIndex_v2")) &&
           (nvml->name = dlsym(handle, "nvmlDeviceGetName")) &&
           (nvml->uuid = dlsym(handle, "nvmlDeviceGetUUID"));
}

static int describe(const struct nvml *nvml, unsigned index, struct arena *arena, struct gpu *gpu)
{
    char *uuid = ARENA_NEW(arena, char, NVML_TEXT_BYTES + 1);
    char *model = ARENA_NEW(arena, char, NVML_TEXT_BYTES + 1);
    struct nvml_device *device;
    int result = nvml->device(index, &device);
    if (result == NVML_SUCCESS)
        result = nvml->uuid(device, uuid, NVML_TEXT_BYTES);
    if (result == NVML_SUCCESS && nvml->name(device, model, NVML_TEXT_BYTES) != NVML_SUCCESS)
        *model = '\0';
    text_make_printable(model);
    *gpu = (struct gpu){uuid, model};
    return result;
}

/* The count includes GPUs that this process may not open. CUDA gives those no index. */
static struct gpu_list list_usable(const struct nvml *nvml, unsigned count, struct arena *arena)
{
    struct gpu_list gpus = {ARENA_NEW(arena, struct gpu, count), 0};
    for (unsigned index = 0; index < count; index++) {
        int result = describe(nvml, index, arena, &gpus.items[gpus.count]);
        if (result == NVML_SUCCESS)
            gpus.count++;
        else
            log_warning("leaving out the GPU that NVML numbers %u: error %d", index, result);
    }
    return gpus;
}

struct gpu_list nvml_list(const char *library, struct arena *arena)
{
    struct gpu_list gpus = {0};
    struct nvml nvml;
    if (!load(library, &nvml))
        return gpus;
    int result = nvml.init();
    if (result == NVML_SUCCESS) {
        unsigned count = 0;
        result = nvml.count(&count);
        if (result == NVML_SUCCESS)
            gpus = list_usable(&nvml, MIN(count, MAX_NODE_INSTANCES), arena);
        nvml.shut_down();
    }
    if (result != NVML_SUCCESS)
        log_warning("no GPUs detected: NVML gave error %d; see what nvidia-smi says", result);
    return gpus;
}
