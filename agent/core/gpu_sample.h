/* What NVML says of one GPU at one moment. */
#pragma once

#include "protocol/schema.h"

enum {
    MAX_GPU_PROCESSES = 64,
};

/* NVML's process ids are the host's, so from a container they cannot be looked up. */
enum process_life {
    LIFE_UNKNOWN,
    LIFE_RUNNING,
    LIFE_GONE,
};

struct gpu_process {
    uint32_t pid;
    enum process_life life;
};

struct gpu_sample {
    int64_t question;             /* the newest that had been asked when the sample was begun */
    struct maybe_int utilization; /* per cent */
    struct maybe_int used_bytes;
    int64_t total_bytes;
    int64_t unlisted_bytes; /* in use, but by no process that NVML lists */
    uint32_t process_count; /* those that compute, and do not only draw */
    struct gpu_process processes[MAX_GPU_PROCESSES];
};
