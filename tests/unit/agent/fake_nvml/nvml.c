/*
 * Stands in for NVIDIA's library. FAKE_GPUS has a letter for each GPU, and without the variable no
 * driver is loaded:
 *
 *     A, H   two models                 h   an H that comes before all others on the PCI bus
 *     M      split into two MIG slices  -   may not be opened by the caller
 *     !      has fallen off the bus
 *
 * In FAKE_GPU_FOLDER, the file named by a GPU's position says how it is doing, in these words:
 *
 *     lost                 it has fallen off the bus
 *     hang                 calls to it do not return until the word is gone
 *     error=N              they give that error
 *     utilization=N        per cent
 *     used=BYTES           memory that belongs to no listed process
 *     process=PID:BYTES    a process that computes; drawing=PID:BYTES is one that draws
 *
 * Each line that is added to POSITION.xids is an Xid error.
 */
#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TOTAL_BYTES (80ULL << 30)
#define RESERVED_BYTES (600ULL << 20)
#define XID_EVENT 8ULL

enum {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NO_PERMISSION = 4,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
    TIMEOUT = 10,
    GPU_IS_LOST = 15,
    MOST_PROCESSES = 16,
    PAUSE_US = 10000,
};

struct pci_info {
    char short_text[16];
    unsigned domain, bus, device, product, subsystem;
    char text[32];
};

struct memory {
    unsigned long long total, free, used;
};

struct process {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance, compute_instance;
};

struct processes {
    struct process items[MOST_PROCESSES];
    unsigned count;
};

struct event {
    const char *device;
    unsigned long long type, data;
    unsigned gpu_instance, compute_instance;
};

/* It has room for one GPU. */
struct event_set {
    const char *device;
    long offset;
};

struct state {
    int result;
    bool hangs;
    unsigned utilization;
    unsigned long long used;
    struct processes computing, drawing;
};

static const char *gpus;
static const char SLICES[] = "0.2.";

/* Slices share the files of the first GPU that is split. */
static FILE *open_file(const char *device, const char *suffix)
{
    const char *folder = getenv("FAKE_GPU_FOLDER");
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%d%s", folder ?: "",
             (int)((isdigit(*device) ? strchr(gpus, 'M') : device) - gpus), suffix);
    return folder ? fopen(path, "re") : NULL;
}

static void take_word(struct state *state, char *word)
{
    char *rest = word;
    const char *name = strsep(&rest, "=");
    unsigned long long number = rest ? strtoull(rest, &rest, 10) : 0;
    struct processes *list = strcmp(name, "drawing") == 0 ? &state->drawing : &state->computing;
    if (strcmp(name, "lost") == 0) {
        state->result = GPU_IS_LOST;
    } else if (strcmp(name, "hang") == 0) {
        state->hangs = true;
    } else if (strcmp(name, "error") == 0) {
        state->result = (int)number;
    } else if (strcmp(name, "utilization") == 0) {
        state->utilization = (unsigned)number;
    } else if (strcmp(name, "used") == 0) {
        state->used += number;
    } else if (rest && *rest == ':' && list->count < MOST_PROCESSES) {
        unsigned long long memory = strtoull(rest + 1, NULL, 10);
        list->items[list->count++] = (struct process){(unsigned)number, memory, ~0U, ~0U};
        state->used += memory;
    }
}

static struct state state_of(const char *device)
{
    for (;; usleep(PAUSE_US)) {
        struct state state = {.result = *device == '!' ? GPU_IS_LOST : SUCCESS};
        FILE *file = open_file(device, "");
        for (char word[64]; file && fscanf(file, "%63s", word) == 1;)
            take_word(&state, word);
        if (file)
            fclose(file);
        if (!state.hangs)
            return state;
    }
}

int nvmlInit_v2(void)
{
    gpus = getenv("FAKE_GPUS");
    return gpus ? SUCCESS : DRIVER_NOT_LOADED;
}

int nvmlShutdown(void)
{
    gpus = NULL;
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    if (!gpus)
        return UNINITIALIZED;
    *count = (unsigned)strlen(gpus);
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const char **device)
{
    if (!gpus)
        return UNINITIALIZED;
    if (index >= strlen(gpus))
        return INVALID_ARGUMENT;
    *device = gpus + index;
    return **device == '-' ? NO_PERMISSION : state_of(*device).result;
}

int nvmlDeviceGetName(const char *device, char *name, unsigned size)
{
    int length = snprintf(name, size, "NVIDIA %c100", toupper(*device));
    return (unsigned)length < size ? SUCCESS : INSUFFICIENT_SIZE;
}

int nvmlDeviceGetUUID(const char *device, char *uuid, unsigned size)
{
    int length = isdigit(*device)
                     ? snprintf(uuid, size, "MIG-%c", *device)
                     : snprintf(uuid, size, "GPU-ab%d00000-0000-0000-0000-000000000000",
                                (int)(device - gpus));
    return (unsigned)length < size ? SUCCESS : INSUFFICIENT_SIZE;
}

int nvmlDeviceGetPciInfo_v3(const char *device, struct pci_info *info)
{
    *info = (struct pci_info){.domain = *device != 'h', .bus = (unsigned)(device - gpus)};
    return SUCCESS;
}

int nvmlDeviceGetMigMode(const char *device, unsigned *current, unsigned *pending)
{
    *current = *pending = *device == 'M';
    return *device == 'A' ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(const char *device, unsigned *count)
{
    *count = *device == 'M' ? (unsigned)strlen(SLICES) : 0;
    return SUCCESS;
}

int nvmlDeviceGetMigDeviceHandleByIndex(const char *device, unsigned index, const char **slice)
{
    if (*device != 'M' || index >= strlen(SLICES))
        return INVALID_ARGUMENT;
    *slice = SLICES + index;
    return isdigit(**slice) ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(const char *device, struct memory *memory)
{
    struct state state = state_of(device);
    unsigned long long used = RESERVED_BYTES + state.used;
    *memory = (struct memory){TOTAL_BYTES, TOTAL_BYTES - used, used};
    return state.result;
}

int nvmlDeviceGetUtilizationRates(const char *device, unsigned rates[2])
{
    struct state state = state_of(device);
    rates[0] = state.utilization;
    rates[1] = 0;
    return isdigit(*device) ? NOT_SUPPORTED : state.result;
}

static int hand_out(const struct processes *list, unsigned *count, struct process *processes)
{
    bool fits = list->count <= *count;
    *count = list->count;
    if (fits && list->count)
        memcpy(processes, list->items, list->count * sizeof(*processes));
    return fits ? SUCCESS : INSUFFICIENT_SIZE;
}

int nvmlDeviceGetComputeRunningProcesses_v3(const char *device, unsigned *count,
                                            struct process *processes)
{
    struct state state = state_of(device);
    return state.result ?: hand_out(&state.computing, count, processes);
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(const char *device, unsigned *count,
                                             struct process *processes)
{
    struct state state = state_of(device);
    return state.result ?: hand_out(&state.drawing, count, processes);
}

int nvmlEventSetCreate(struct event_set **set)
{
    static struct event_set only;
    *set = &only;
    return gpus ? SUCCESS : UNINITIALIZED;
}

/* As in the real one, what came before is not delivered, and a slice has no events of its own. */
int nvmlDeviceRegisterEvents(const char *device, unsigned long long types, struct event_set *set)
{
    if (isdigit(*device) || types != XID_EVENT)
        return NOT_SUPPORTED;
    FILE *file = open_file(device, ".xids");
    *set = (struct event_set){device, file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0};
    if (file)
        fclose(file);
    return SUCCESS;
}

/* The real one, too, may return before its time is up. */
int nvmlEventSetWait_v2(struct event_set *set, struct event *event, unsigned timeout_ms)
{
    (void)timeout_ms;
    FILE *file = set->device ? open_file(set->device, ".xids") : NULL;
    char line[32];
    bool found = file && fseek(file, set->offset, SEEK_SET) == 0 &&
                 fgets(line, sizeof(line), file) && strchr(line, '\n');
    if (found) {
        set->offset = ftell(file);
        *event = (struct event){set->device, XID_EVENT, strtoull(line, NULL, 10), ~0U, ~0U};
    }
    if (file)
        fclose(file);
    return found ? SUCCESS : TIMEOUT;
}
