/*
 * A look reads a few counters of each process. A count divides shared pages among the processes,
 * and takes time for each page. Either is followed by a pause of many times what it cost, so a rank
 * of any size takes a bounded share of a core.
 */
#include "agent/supervisor/meter.h"

#include "agent/supervisor/process_memory.h"
#include "common/clock.h"

#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_PAUSE_MS = 100,
    STEADY_PAUSE_MS = 2000,
    MAX_PAUSE_MS = 10000,
    MIN_RATE_SPAN_MS = 500,
    /* Pauses, in multiples of the cost. */
    LOOK_SPACING = 2000,
    COUNT_SPACING = 4000,
    URGENT_COUNT_SPACING = 100,
    STACK_BYTES = 256 << 10,
};

struct meter {
    struct usage_account *account;
    int64_t started_us;
    _Atomic int64_t most_mapped;

    int64_t rate_since_us;
    int64_t rate_since_cpu_us;

    struct {
        int64_t memory;
        struct memory_glance glance;
        int64_t at_us;
        int64_t cost_us;
    } count; /* the last one */
};

static int64_t own_cpu_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * SECOND_US + used.tv_nsec / 1000;
}

/* Both threads may. */
static void raise_to(_Atomic int64_t *figure, int64_t value)
{
    for (int64_t seen = *figure; seen < value;)
        if (atomic_compare_exchange_weak(figure, &seen, value))
            return;
}

/* The kernel's high-water mark catches a peak between two looks, but it takes in mapped files. */
static void note_high_water(struct meter *meter, int64_t resident)
{
    raise_to(&meter->account->peak_memory, resident - meter->most_mapped);
}

/* Of the processes that this one has reaped. Returns their processor time. */
static int64_t note_reaped(struct meter *meter)
{
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    note_high_water(meter, (int64_t)used.ru_maxrss * 1024);
    return (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * SECOND_US + used.ru_utime.tv_usec +
           used.ru_stime.tv_usec;
}

static void note_cpu(struct meter *meter, int64_t cpu_us, int64_t now_us)
{
    struct usage_account *account = meter->account;
    raise_to(&account->cpu_us, cpu_us);
    int64_t span_us = now_us - meter->rate_since_us;
    if (span_us < MIN_RATE_SPAN_MS * MILLISECOND_US)
        return;
    account->busy_cpus = (account->cpu_us - meter->rate_since_cpu_us) * AMOUNT_ONE / span_us;
    meter->rate_since_us = now_us;
    meter->rate_since_cpu_us = account->cpu_us;
}

static int64_t live_cpu_us(const struct processes *processes)
{
    int64_t ticks = 0;
    EACH (process, processes->all)
        ticks += process->cpu_ticks;
    return ticks * SECOND_US / sysconf(_SC_CLK_TCK);
}

static bool all_run(const struct processes *processes)
{
    EACH (process, processes->all)
        if (process->state != 'Z' && !process_runs(process))
            return false;
    return true;
}

static void count(struct meter *meter, const struct processes *processes,
                  const struct memory_glance *glance)
{
    int64_t began_us = own_cpu_us();
    int64_t memory = process_memory_count(processes);
    /* The share of one that exited meanwhile may have been counted again for the others. */
    if (!all_run(processes)) {
        int64_t again = process_memory_count(processes);
        memory = MIN(memory, again);
    }
    meter->count.memory = memory;
    meter->count.glance = *glance;
    meter->count.at_us = clock_now().steady_us;
    meter->count.cost_us = own_cpu_us() - began_us;
}

/* While the processes stay the same, what they gain or lose of anonymous memory is their own. */
static int64_t find_memory(struct meter *meter, const struct processes *processes,
                           const struct memory_glance *glance, bool exactly)
{
    if (glance->processes <= 1 && !glance->shared)
        return glance->anonymous;
    const struct memory_glance *then = &meter->count.glance;
    bool changed = glance->members != then->members || glance->shared != then->shared;
    int64_t spacing = changed ? URGENT_COUNT_SPACING : COUNT_SPACING;
    if (exactly || clock_now().steady_us >= meter->count.at_us + spacing * meter->count.cost_us)
        count(meter, processes, glance);
    int64_t guess = glance->members == then->members
                        ? meter->count.memory + glance->anonymous - then->anonymous
                        : meter->account->memory;
    return MIN(MAX(guess, glance->most_anonymous), glance->anonymous + glance->shared);
}

/* Returns what it cost, without any count. */
static int64_t look(struct meter *meter, bool exactly)
{
    struct usage_account *account = meter->account;
    int64_t began_us = own_cpu_us();
    /* In this order, one that is reaped meanwhile is not counted twice. */
    int64_t reaped_us = note_reaped(meter);
    struct processes processes = tree_list((struct tree_selection){0});
    struct memory_glance glance = process_memory_glance(&processes);
    int64_t cost_us = own_cpu_us() - began_us;

    note_cpu(meter, reaped_us + live_cpu_us(&processes), clock_now().steady_us);
    raise_to(&meter->most_mapped, glance.most_mapped);
    note_high_water(meter, glance.most_ever);
    int64_t memory = find_memory(meter, &processes, &glance, exactly);
    raise_to(&account->peak_memory, memory);
    account->memory = memory;
    account->readings++;
    VECTOR_FREE(processes.all);
    return cost_us;
}

/* A young rank changes fast. */
static int64_t pause_us(const struct meter *meter, int64_t cost_us)
{
    int64_t age_us = clock_now().steady_us - meter->started_us;
    int64_t steady_us = MAX(cost_us * LOOK_SPACING, STEADY_PAUSE_MS * MILLISECOND_US);
    return MIN(MIN(steady_us, MAX_PAUSE_MS * MILLISECOND_US),
               MAX(age_us / 2, FIRST_PAUSE_MS * MILLISECOND_US));
}

/* Or until the agent asks. */
static void sleep_for(struct usage_account *account, int64_t duration_us)
{
    struct timespec timeout = {duration_us / SECOND_US, duration_us % SECOND_US * 1000};
    syscall(SYS_futex, &account->asked, FUTEX_WAIT, (uint32_t)account->answered, &timeout);
}

static void *run(void *context)
{
    struct meter *meter = context;
    struct usage_account *account = meter->account;
    for (int64_t cost_us = 0;;) {
        sleep_for(account, pause_us(meter, cost_us));
        uint32_t asked = account->asked;
        cost_us = look(meter, asked != account->answered);
        account->answered = asked;
    }
    return NULL;
}

struct meter *meter_start(struct board *board, pid_t first, struct error *error)
{
    struct meter *meter = NEW(struct meter);
    meter->account = &board->usage;
    meter->started_us = meter->rate_since_us = clock_now().steady_us;
    meter->account->pid = (uint32_t)first;
    meter->account->readings++;

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_t thread;
    int result = pthread_create(&thread, &attributes, run, meter);
    pthread_attr_destroy(&attributes);
    if (result == 0)
        return meter;
    error_set(error, ERROR_FAILED, "cannot start a thread to measure it: %s", strerror(result));
    free(meter);
    return NULL;
}

void meter_finish(struct meter *meter)
{
    raise_to(&meter->account->cpu_us, note_reaped(meter));
    meter->account->readings++;
}
