/* Loads NVML, and lists the GPUs that it knows. */
#include "agent/hardware/nvml.h"

#include "agent/hardware/gpus.h"
#include "common/log.h"
#include "common/memory.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

bool nvml_load(const char *library, struct nvml *nvml)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return false;
    nvml->mig_mode = dlsym(handle, "nvmlDeviceGetMigMode");
    nvml->most_slices = dlsym(handle, "nvmlDeviceGetMaxMigDeviceCount");
    nvml->slice = dlsym(handle, "nvmlDeviceGetMigDeviceHandleByIndex");
    nvml->memory = dlsym(handle, "nvmlDeviceGetMemoryInfo");
    nvml->utilization = dlsym(handle, "nvmlDeviceGetUtilizationRates");
    nvml->numa_node = dlsym(handle, "nvmlDeviceGetNumaNodeId");
    nvml->computing = dlsym(handle, "nvmlDeviceGetComputeRunningProcesses_v3");
    nvml->drawing = dlsym(handle, "nvmlDeviceGetGraphicsRunningProcesses_v3");
    nvml->new_event_set = dlsym(handle, "nvmlEventSetCreate");
    nvml->subscribe = dlsym(handle, "nvmlDeviceRegisterEvents");
    nvml->next_event = dlsym(handle, "nvmlEventSetWait_v2");
    return (nvml->init = dlsym(handle, "nvmlInit_v2")) &&
           (nvml->shut_down = dlsym(handle, "nvmlShutdown")) &&
           (nvml->count = dlsym(handle, "nvmlDeviceGetCount_v2")) &&
           (nvml->device = dlsym(handle, "nvmlDeviceGetHandleByIndex_v2")) &&
           (nvml->name = dlsym(handle, "nvmlDeviceGetName")) &&
           (nvml->uuid = dlsym(handle, "nvmlDeviceGetUUID")) &&
           (nvml->pci_info = dlsym(handle, "nvmlDeviceGetPciInfo_v3"));
}

static bool is_split(const struct nvml *nvml, struct nvml_device *device)
{
    unsigned current;
    unsigned pending;
    return nvml->mig_mode && nvml->mig_mode(device, &current, &pending) == NVML_SUCCESS &&
           current == NVML_DEVICE_MIG_ENABLE;
}

/* Their indices may have gaps. */
static struct text_list list_slices(const struct nvml *nvml, struct nvml_device *device,
                                    struct arena *arena)
{
    unsigned most;
    if (!nvml->most_slices || !nvml->slice || nvml->most_slices(device, &most) != NVML_SUCCESS)
        return (struct text_list){0};
    struct text_list slices = {ARENA_NEW(arena, const char *, most), 0};
    for (unsigned index = 0; index < most; index++) {
        char *uuid = ARENA_NEW(arena, char, NVML_TEXT_BYTES + 1);
        struct nvml_device *slice;
        if (nvml->slice(device, index, &slice) == NVML_SUCCESS &&
            nvml->uuid(slice, uuid, NVML_TEXT_BYTES) == NVML_SUCCESS)
            slices.items[slices.count++] = uuid;
    }
    return slices;
}

static int describe(const struct nvml *nvml, unsigned index, struct arena *arena, struct gpu *gpu)
{
    char *uuid = ARENA_NEW(arena, char, NVML_TEXT_BYTES + 1);
    char *model = ARENA_NEW(arena, char, NVML_TEXT_BYTES + 1);
    struct nvml_device *device;
    int result = nvml->device(index, &device);
    if (result == NVML_SUCCESS)
        result = nvml->uuid(device, uuid, NVML_TEXT_BYTES);
    if (result != NVML_SUCCESS)
        return result;
    if (nvml->name(device, model, NVML_TEXT_BYTES) != NVML_SUCCESS)
        *model = '\0';
    text_make_printable(model);
    *gpu = (struct gpu){uuid, model, .nvml_index = index, .pci_address = index,
                        .split = is_split(nvml, device)};
    struct nvml_pci_info pci;
    if (nvml->pci_info(device, &pci) == NVML_SUCCESS)
        gpu->pci_address = (uint64_t)pci.domain << 16 | pci.bus << 8 | pci.device;
    if (gpu->split)
        gpu->slices = list_slices(nvml, device, arena);
    return NVML_SUCCESS;
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(((const struct gpu *)a)->pci_address, ((const struct gpu *)b)->pci_address);
}

/*
 * The count includes GPUs that this process may not open, to which CUDA gives no index. NVML does
 * not promise that its own order is CUDA's.
 */
static struct gpu_list list_usable(const struct nvml *nvml, unsigned count, struct arena *arena)
{
    struct gpu_list gpus = {.items = ARENA_NEW(arena, struct gpu, count)};
    for (unsigned index = 0; index < count; index++) {
        int result = describe(nvml, index, arena, &gpus.items[gpus.count]);
        if (result == NVML_SUCCESS) {
            gpus.indices_unsure |= gpus.items[gpus.count++].split;
        } else {
            log_warning("leaving out the GPU that NVML numbers %u: error %d", index, result);
            gpus.indices_unsure |= result != NVML_ERROR_NO_PERMISSION;
        }
    }
    SORT(gpus, compare_addresses);
    return gpus;
}

struct listing {
    struct nvml nvml;
    struct arena *arena;
    struct gpu_list gpus;
};

static void *list(void *context)
{
    struct listing *listing = context;
    const struct nvml *nvml = &listing->nvml;
    int result = nvml->init();
    if (result == NVML_SUCCESS) {
        unsigned count = 0;
        result = nvml->count(&count);
        if (result == NVML_SUCCESS)
            listing->gpus = list_usable(nvml, MIN(count, MAX_NODE_INSTANCES), listing->arena);
        nvml->shut_down();
    }
    if (result != NVML_SUCCESS)
        log_warning("no GPUs detected: NVML gave error %d; see what nvidia-smi says", result);
    return NULL;
}

bool nvml_list(const char *library, int patience_s, struct arena *arena, struct gpu_list *gpus,
               struct error *error)
{
    /* A thread that hangs keeps it. */
    static struct listing listing;
    listing = (struct listing){.arena = arena};
    *gpus = (struct gpu_list){0};
    if (!nvml_load(library, &listing.nvml))
        return true;
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += patience_s;
    pthread_t thread;
    if (pthread_create(&thread, NULL, list, &listing) != 0)
        return fail(error, ERROR_FAILED, "cannot start a thread to look for GPUs");
    if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) != 0)
        return fail(error, ERROR_FAILED,
                    "NVML has not answered for %d s, so a GPU or its driver hangs: reboot the "
                    "machine, or offer no GPUs with --num-gpus 0",
                    patience_s);
    *gpus = listing.gpus;
    return true;
}
