/* The spare threads are given callbacks that wait at a gate, which a late probe opens. */
#include "protocol/transport/task_gate.h"

#include "protocol/transport/thread.h"

#include <errno.h>
#include <glob.h>
#include <nng/nng.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_HELD_THREADS = 15,
    PROBE_PERIOD_MS = 100,
    PROBE_PATIENCE_MS = 20,
    CALM_PROBES = 10, /* in a row, before the gate closes again */
};

static sem_t gate;
static sem_t probed;
static nng_aio *holders[MAX_HELD_THREADS];
static nng_aio *probe;

/* nng does not tell, but it names them. */
static int count_task_threads(void)
{
    glob_t threads;
    if (glob("/proc/self/task/*/comm", 0, NULL, &threads) != 0)
        return 0;
    int count = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char name[32];
        FILE *file = fopen(threads.gl_pathv[i], "re");
        if (!file)
            continue;
        count += fgets(name, sizeof(name), file) && strcmp(name, "nng:task\n") == 0;
        fclose(file);
    }
    globfree(&threads);
    return count;
}

static void await(void *semaphore)
{
    while (sem_wait(semaphore) != 0 && errno == EINTR)
        continue;
}

static void release(void *semaphore)
{
    sem_post(semaphore);
}

/* Queues its callback for a task thread. */
static void dispatch(nng_aio *aio)
{
    nng_aio_wait(aio);
    if (nng_aio_begin(aio))
        nng_aio_finish(aio, 0);
}

/* After false, the probe is still to be awaited. */
static bool is_keeping_up(void)
{
    usleep(PROBE_PERIOD_MS * 1000);
    dispatch(probe);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long nanoseconds = now.tv_nsec + PROBE_PATIENCE_MS * 1000000L;
    struct timespec until = {now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    return sem_clockwait(&probed, CLOCK_MONOTONIC, &until) == 0;
}

static void hold_until_late(int spare)
{
    for (int i = 0; i < spare; i++)
        dispatch(holders[i]);
    while (is_keeping_up())
        continue;
    for (int i = 0; i < spare; i++)
        release(&gate);
    await(&probed);
}

static void await_calm(void)
{
    for (int calm = 0; calm < CALM_PROBES; calm++) {
        if (!is_keeping_up()) {
            await(&probed);
            calm = 0;
        }
    }
}

/* If anything fails, nng is left with all of its threads. */
static void *keep_gate(void *context)
{
    (void)context;
    usleep(PROBE_PERIOD_MS * 1000);
    int spare = count_task_threads() - 1;
    spare = MIN(spare, MAX_HELD_THREADS);
    if (spare < 1 || nng_aio_alloc(&probe, release, &probed) != 0)
        return NULL;
    for (int i = 0; i < spare; i++)
        if (nng_aio_alloc(&holders[i], await, &gate) != 0)
            return NULL;
    for (;;) {
        hold_until_late(spare);
        await_calm();
    }
}

void task_gate_start(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    sem_init(&gate, 0, 0);
    sem_init(&probed, 0, 0);
    thread_start_detached(keep_gate, NULL);
}
