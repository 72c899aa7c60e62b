/*
 * gangway-gpu-watcher reads one GPU through NVML for the agent. It is a process of its own because
 * a call to a bad GPU can hang in the kernel for good, and because NVML keeps a GPU from being
 * reset for as long as its caller lives.
 *
 * One thread makes the calls. The other tells the agent when they hang.
 */
#include "agent/gpu_watcher/contract.h"
#include "agent/gpu_watcher/reading.h"
#include "common/clock.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    AGENT_SOCKET = 3,
    LOOK_PERIOD_MS = 250, /* for errors, and for a change in the memory that is used */
    LOOKS_PER_SAMPLE = 8,
    REOPEN_PERIOD_MS = 2000,
    /* A look that is late gets a moment more, in case this whole process was kept from running. */
    LATE_MS = 450,
    LAST_CHANCE_MS = 150,
};

/* Held for a look's number and for telling of it, so that no word of a hang follows its end. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t look_under_way; /* zero between looks */
static bool hung;
static int lateness; /* a timer */

static void tell(const struct watch_news *news)
{
    if (send(AGENT_SOCKET, news, sizeof(*news), MSG_NOSIGNAL) < 0)
        _exit(EXIT_SUCCESS);
}

/* False if none came in time. Several are answered as one. */
static bool take_requests(struct watch_request *request, int timeout_ms)
{
    bool taken = false;
    while (poll(&(struct pollfd){AGENT_SOCKET, POLLIN, 0}, 1, taken ? 0 : timeout_ms) > 0) {
        if (recv(AGENT_SOCKET, request, sizeof(*request), 0) != sizeof(*request))
            _exit(EXIT_SUCCESS);
        taken = true;
    }
    return taken;
}

/* True if the agent was told that the look before hung. */
static bool set_look(uint64_t number)
{
    pthread_mutex_lock(&mutex);
    bool was_hung = hung;
    look_under_way = number;
    hung = false;
    struct itimerspec late = {.it_value.tv_nsec = number ? LATE_MS * MILLISECOND_US * 1000 : 0};
    timerfd_settime(lateness, 0, &late, NULL);
    pthread_mutex_unlock(&mutex);
    return was_hung;
}

static void open_gpu(struct open_gpu *gpu, struct watch_request *request)
{
    for (int result; (result = gpu_open(gpu, request->nvml_index, request->uuid));) {
        tell(&(struct watch_news){.kind = NEWS_ERROR, .number = (uint32_t)result});
        take_requests(request, REOPEN_PERIOD_MS);
    }
    if (!gpu->events)
        tell(&(struct watch_news){.kind = NEWS_NO_EVENTS});
}

/* Xids are told first, so that the answer to a question follows every error before it. */
static void *watch(void *first_request)
{
    struct watch_request request = *(struct watch_request *)first_request;
    static struct open_gpu gpu;
    open_gpu(&gpu, &request);
    int64_t told_bytes = 0;
    bool owed = true;
    for (uint64_t look = 1;; look++) {
        struct watch_news news = {NEWS_SAMPLE, .sample.question = request.question};
        set_look(look);
        for (uint32_t xid; gpu_next_xid(&gpu, &xid);)
            tell(&(struct watch_news){.kind = NEWS_XID, .number = xid});
        int result = gpu_read_memory(&gpu, &news.sample);
        bool due =
            owed || look % LOOKS_PER_SAMPLE == 0 || news.sample.used_bytes.value != told_bytes;
        if (result == NVML_SUCCESS && due)
            result = gpu_read_use(&gpu, &news.sample);
        owed = set_look(0) || result != NVML_SUCCESS;
        if (result != NVML_SUCCESS) {
            tell(&(struct watch_news){.kind = NEWS_ERROR, .number = (uint32_t)result});
        } else if (due) {
            tell(&news);
            told_bytes = news.sample.used_bytes.value;
        }
        owed |= take_requests(&request, LOOK_PERIOD_MS);
    }
    return NULL;
}

/* Returns when the agent has closed its end. */
static void notice_hangs(void)
{
    struct pollfd watched[] = {{AGENT_SOCKET, 0, 0}, {lateness, POLLIN, 0}};
    while (poll(watched, COUNT_OF(watched), -1) < 0 || !watched[0].revents) {
        uint64_t expirations;
        pthread_mutex_lock(&mutex);
        uint64_t late = read(lateness, &expirations, sizeof(expirations)) > 0 ? look_under_way : 0;
        pthread_mutex_unlock(&mutex);
        poll(NULL, 0, LAST_CHANCE_MS);
        pthread_mutex_lock(&mutex);
        if (late && late == look_under_way) {
            hung = true;
            tell(&(struct watch_news){.kind = NEWS_HANG});
        }
        pthread_mutex_unlock(&mutex);
    }
}

int main(void)
{
    struct watch_request request;
    pthread_t thread;
    if (recv(AGENT_SOCKET, &request, sizeof(request), 0) != sizeof(request)) {
        fprintf(stderr, GPU_WATCHER_PROGRAM " is not run by hand: the agent starts it\n");
        return EXIT_FAILURE;
    }
    prctl(PR_SET_NAME, GPU_WATCHER_PROGRAM);
    lateness = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
    if (lateness < 0 || pthread_create(&thread, NULL, watch, &request) != 0)
        return EXIT_FAILURE;
    notice_hangs();
    /* NVML's exit handlers could wait for the call that hangs. */
    _exit(EXIT_SUCCESS);
}
