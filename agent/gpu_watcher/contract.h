/*
 * What the agent and a gangway-gpu-watcher say to each other, as packets on the watcher's
 * descriptor 3. Both are of one build. The watcher exits when the agent closes its end.
 */
#pragma once

#include "agent/core/gpu_sample.h"
#include "agent/hardware/nvml.h"

#define GPU_WATCHER_PROGRAM "gangway-gpu-watcher"

/* Asks for a sample now. The first also says which GPU is to be watched. */
struct watch_request {
    int64_t question;
    uint32_t nvml_index; /* where to look first */
    char uuid[NVML_TEXT_BYTES + 1];
};

enum watch_news_kind {
    NEWS_SAMPLE,
    NEWS_XID,
    NEWS_HANG,      /* a call has not returned */
    NEWS_ERROR,     /* a call has failed */
    NEWS_NO_EVENTS, /* Xids cannot be had of this GPU */
};

struct watch_news {
    enum watch_news_kind kind;
    uint32_t number; /* the Xid, or NVML's error */
    struct gpu_sample sample;
};
