/* Finds the GPU by its UUID, and turns NVML's answers into a sample. */
#include "agent/gpu_watcher/reading.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

/* The kernel gives its first process namespace this number. */
#define HOST_PID_NAMESPACE 0xEFFFFFFCU

enum {
    MOST_LISTED = 1024,
};

struct listing {
    struct nvml_process items[MOST_LISTED];
    unsigned count;
};

static bool has_uuid(const struct nvml *nvml, struct nvml_device *device, const char *uuid)
{
    char own[NVML_TEXT_BYTES + 1] = "";
    return nvml->uuid(device, own, NVML_TEXT_BYTES) == NVML_SUCCESS && strcmp(own, uuid) == 0;
}

/* The GPU itself, one of its slices, or NULL. */
static struct nvml_device *part_with(const struct nvml *nvml, struct nvml_device *whole,
                                     const char *uuid)
{
    unsigned most;
    if (has_uuid(nvml, whole, uuid))
        return whole;
    if (!nvml->most_slices || !nvml->slice || nvml->most_slices(whole, &most) != NVML_SUCCESS)
        return NULL;
    for (unsigned index = 0; index < most; index++) {
        struct nvml_device *slice;
        if (nvml->slice(whole, index, &slice) == NVML_SUCCESS && has_uuid(nvml, slice, uuid))
            return slice;
    }
    return NULL;
}

static void prepare(struct open_gpu *gpu, struct nvml_device *whole)
{
    const struct nvml *nvml = &gpu->nvml;
    if (!nvml->new_event_set || !nvml->subscribe || !nvml->next_event ||
        nvml->new_event_set(&gpu->events) != NVML_SUCCESS ||
        nvml->subscribe(whole, NVML_EVENT_XID, gpu->events) != NVML_SUCCESS)
        gpu->events = NULL;
    unsigned node;
    gpu->is_numa_node = nvml->numa_node && nvml->numa_node(whole, &node) == NVML_SUCCESS;
    struct stat namespace;
    gpu->sees_host_processes =
        stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino == HOST_PID_NAMESPACE;
}

/* NVML's own search by UUID fails while any GPU of the machine is lost. */
static int find(struct open_gpu *gpu, uint32_t likely_index, const char *uuid)
{
    unsigned count = 0;
    int result = gpu->nvml.count(&count);
    for (unsigned i = 0; i < count; i++) {
        struct nvml_device *whole;
        int opened = gpu->nvml.device((likely_index + i) % count, &whole);
        if (opened == NVML_SUCCESS && (gpu->device = part_with(&gpu->nvml, whole, uuid))) {
            prepare(gpu, whole);
            return NVML_SUCCESS;
        }
        result = i == 0 ? opened : result;
    }
    return result ?: NVML_ERROR_NOT_FOUND;
}

int gpu_open(struct open_gpu *gpu, uint32_t likely_index, const char *uuid)
{
    if (!nvml_load(NVML_LIBRARY, &gpu->nvml))
        return NVML_ERROR_LIBRARY_NOT_FOUND;
    int result = gpu->nvml.init();
    if (result == NVML_SUCCESS && (result = find(gpu, likely_index, uuid)) != NVML_SUCCESS)
        gpu->nvml.shut_down();
    return result;
}

/* An error of the wait itself may be any GPU's. If it is this one's, the next reading fails too. */
bool gpu_next_xid(const struct open_gpu *gpu, uint32_t *xid)
{
    struct nvml_event event;
    if (!gpu->events || gpu->nvml.next_event(gpu->events, &event, 0) != NVML_SUCCESS)
        return false;
    *xid = (uint32_t)event.xid;
    return true;
}

int gpu_read_memory(const struct open_gpu *gpu, struct gpu_sample *sample)
{
    struct nvml_memory memory;
    int result =
        gpu->nvml.memory ? gpu->nvml.memory(gpu->device, &memory) : NVML_ERROR_NOT_SUPPORTED;
    if (result == NVML_SUCCESS) {
        sample->used_bytes = (struct maybe_int){true, (int64_t)memory.used};
        sample->total_bytes = (int64_t)memory.total;
    }
    bool cannot_tell = result == NVML_ERROR_NOT_SUPPORTED || result == NVML_ERROR_NO_PERMISSION;
    return cannot_tell ? NVML_SUCCESS : result;
}

/* Beside the memory, only these show that a GPU is bad. Others say that it cannot tell. */
static int if_fatal(int result)
{
    bool fatal = result == NVML_ERROR_GPU_IS_LOST || result == NVML_ERROR_RESET_REQUIRED;
    return fatal ? result : NVML_SUCCESS;
}

static int list(const struct open_gpu *gpu, nvml_list_processes *call, struct listing *listing)
{
    listing->count = MOST_LISTED;
    int result =
        call ? call(gpu->device, &listing->count, listing->items) : NVML_ERROR_NOT_SUPPORTED;
    if (result != NVML_SUCCESS)
        listing->count = 0;
    return if_fatal(result);
}

static bool lists(const struct listing *listing, unsigned pid)
{
    EACH (process, *listing)
        if (process->pid == pid)
            return true;
    return false;
}

static int64_t memory_of(const struct nvml_process *process)
{
    return process->memory == NVML_VALUE_NOT_AVAILABLE ? 0 : (int64_t)process->memory;
}

static enum process_life life_of(const struct open_gpu *gpu, unsigned pid)
{
    if (!gpu->sees_host_processes || (pid_t)pid <= 0)
        return LIFE_UNKNOWN;
    return kill((pid_t)pid, 0) != 0 && errno == ESRCH ? LIFE_GONE : LIFE_RUNNING;
}

int gpu_read_use(const struct open_gpu *gpu, struct gpu_sample *sample)
{
    static struct listing computing;
    static struct listing drawing;
    struct nvml_utilization utilization;
    int result = gpu->nvml.utilization ? gpu->nvml.utilization(gpu->device, &utilization)
                                       : NVML_ERROR_NOT_SUPPORTED;
    if (result == NVML_SUCCESS)
        sample->utilization = (struct maybe_int){true, utilization.gpu};
    if ((result = if_fatal(result)) || (result = list(gpu, gpu->nvml.computing, &computing)) ||
        (result = list(gpu, gpu->nvml.drawing, &drawing)))
        return result;

    int64_t listed_bytes = 0;
    EACH (process, drawing)
        listed_bytes += lists(&computing, process->pid) ? 0 : memory_of(process);
    EACH (process, computing) {
        listed_bytes += memory_of(process);
        if (sample->process_count < MAX_GPU_PROCESSES)
            sample->processes[sample->process_count++] =
                (struct gpu_process){process->pid, life_of(gpu, process->pid)};
    }
    /* Where the GPU is a NUMA node, the kernel keeps pages there that are nobody's. */
    sample->unlisted_bytes =
        gpu->is_numa_node ? 0 : MAX(sample->used_bytes.value - listed_bytes, 0);
    return NVML_SUCCESS;
}
