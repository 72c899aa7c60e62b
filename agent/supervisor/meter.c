/*
 * A rank with a cgroup is measured by the kernel. Without one, a look reads a few counters of each
 * process, and a count divides shared pages among them, which takes time for each page. Either is
 * followed by a pause of many times what it cost, so a rank of any size takes a bounded share of a
 * core.
 */
#include "agent/supervisor/meter.h"

#include "agent/supervisor/process_memory.h"
#include "agent/supervisor/rank_cgroup.h"
#include "common/clock.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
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
    LOOK_SPACING = 2500,
    COUNT_SPACING = 4000,
    /* A change is counted sooner, but out of an allowance that is slow to come back. */
    EARLY_COUNT_SPACING = 100,
    ALLOWANCE_SPACING = 8000,
    MAX_ALLOWANCE_MS = 100,
    STACK_BYTES = 256 << 10,
};

struct meter {
    struct usage_account *account;
    const char *cgroup;
    int64_t memory_limit; /* or zero */
    int64_t most_threads;
    int64_t started_us;
    _Atomic int64_t most_mapped;

    int64_t rate_since_us;
    int64_t rate_since_cpu_us;

    struct {
        int64_t memory;
        struct memory_glance glance;
        int64_t at_us;
        int64_t cost_us;
    } count;                   /* the last one */
    int64_t allowance_full_us; /* when early counts will have been made up for */
    struct memory_glance last_glance;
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

static bool is_over_limit(const struct meter *meter, int64_t memory)
{
    return meter->memory_limit && memory > meter->memory_limit;
}

static bool may_be_stale(const struct meter *meter, const struct memory_glance *now)
{
    const struct memory_glance *then = &meter->count.glance;
    /* Writing to shared pages makes copies of them, and changes no counter. */
    return now->members != then->members ||
           llabs(now->shared - then->shared) > meter->count.memory / 16 ||
           is_over_limit(meter, now->anonymous + now->shared);
}

/* Takes an early one out of the allowance. */
static bool count_is_due(struct meter *meter, const struct memory_glance *now)
{
    const struct memory_glance *then = &meter->count.glance;
    int64_t growth = now->anonymous + now->shared - then->anonymous - then->shared;
    int64_t now_us = clock_now().steady_us;
    int64_t cost_us = meter->count.cost_us;
    if (is_over_limit(meter, meter->count.memory + MAX(growth, 0)) ||
        now_us >= meter->count.at_us + cost_us * COUNT_SPACING)
        return true;
    if (!may_be_stale(meter, now) || now_us < meter->count.at_us + cost_us * EARLY_COUNT_SPACING ||
        meter->allowance_full_us > now_us + MAX_ALLOWANCE_MS * MILLISECOND_US * ALLOWANCE_SPACING)
        return false;
    meter->allowance_full_us = MAX(meter->allowance_full_us, now_us) + cost_us * ALLOWANCE_SPACING;
    return true;
}

/* While the processes stay the same, what they gain or lose of anonymous memory is their own. */
static int64_t find_memory(struct meter *meter, const struct processes *processes,
                           const struct memory_glance *glance, bool exactly)
{
    int64_t guess = meter->account->memory;
    if (glance->members == meter->last_glance.members)
        guess += glance->anonymous - meter->last_glance.anonymous;
    meter->last_glance = *glance;
    if (glance->processes <= 1 && !glance->shared)
        return glance->anonymous;
    if (exactly || is_over_limit(meter, guess) || count_is_due(meter, glance)) {
        count(meter, processes, glance);
        guess = meter->count.memory;
    }
    return MIN(MAX(guess, glance->most_anonymous), glance->anonymous + glance->shared);
}

static void kill_rank(const struct meter *meter, struct rank_kill why)
{
    usage_account_kill(meter->account, why);
    kill(getpid(), SIGCHLD);
}

static bool check_threads(const struct meter *meter, int64_t threads)
{
    if (threads <= meter->most_threads)
        return true;
    kill_rank(meter, (struct rank_kill){KILLED_FOR_THREADS, threads, meter->most_threads});
    return false;
}

static void note_memory(const struct meter *meter, int64_t memory)
{
    raise_to(&meter->account->peak_memory, memory);
    meter->account->memory = memory;
    meter->account->readings++;
}

static void look_at_cgroup(struct meter *meter)
{
    struct cgroup_reading reading = rank_cgroup_read(meter->cgroup);
    check_threads(meter, reading.threads);
    note_cpu(meter, reading.cpu_us, clock_now().steady_us);
    raise_to(&meter->most_mapped, reading.mapped);
    note_memory(meter, reading.memory);
}

/* Returns what it cost, without any count. */
static int64_t look_at_processes(struct meter *meter, bool exactly)
{
    int64_t began_us = own_cpu_us();
    /* In this order, one that is reaped meanwhile is not counted twice. */
    int64_t reaped_us = note_reaped(meter);
    struct processes processes =
        tree_list((struct tree_selection){.most_threads = (uint32_t)meter->most_threads});
    if (!check_threads(meter, processes.threads)) {
        VECTOR_FREE(processes.all);
        return 0;
    }
    struct memory_glance glance = process_memory_glance(&processes);
    int64_t cost_us = own_cpu_us() - began_us;

    note_cpu(meter, reaped_us + live_cpu_us(&processes), clock_now().steady_us);
    raise_to(&meter->most_mapped, glance.most_mapped);
    note_high_water(meter, glance.most_ever);
    int64_t memory = find_memory(meter, &processes, &glance, exactly);
    note_memory(meter, memory);
    if (is_over_limit(meter, memory))
        kill_rank(meter, (struct rank_kill){KILLED_AT_LIMIT, memory, meter->memory_limit});
    VECTOR_FREE(processes.all);
    return cost_us;
}

/* A young rank changes fast. */
static int64_t pause_us(const struct meter *meter, int64_t cost_us)
{
    int64_t age_us = clock_now().steady_us - meter->started_us;
    int64_t steady_us = cost_us * LOOK_SPACING;
    if (!meter->memory_limit || meter->cgroup)
        steady_us = MAX(steady_us, STEADY_PAUSE_MS * MILLISECOND_US);
    return MAX(MIN(MIN(steady_us, age_us / 2), MAX_PAUSE_MS * MILLISECOND_US),
               FIRST_PAUSE_MS * MILLISECOND_US);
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
        if (meter->cgroup)
            look_at_cgroup(meter);
        else
            cost_us = look_at_processes(meter, asked != account->answered);
        account->answered = asked;
    }
    return NULL;
}

struct meter *meter_new(const struct rank_orders *orders, struct board *board,
                        const struct command_process *first)
{
    struct meter *meter = NEW(struct meter);
    meter->account = &board->usage;
    meter->cgroup = first->cgroup;
    meter->memory_limit = orders->launch.memory_limit;
    meter->most_threads = orders->confinement.most_threads;
    meter->started_us = meter->rate_since_us = clock_now().steady_us;
    meter->account->pid = (uint32_t)first->pid;
    meter->account->readings++;
    return meter;
}

bool meter_start(struct meter *meter, struct error *error)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_t thread;
    int result = pthread_create(&thread, &attributes, run, meter);
    pthread_attr_destroy(&attributes);
    return result == 0 ||
           fail(error, ERROR_FAILED, "cannot start a thread to measure it: %s", strerror(result));
}

static void finish_cgroup(const struct meter *meter)
{
    struct usage_account *account = meter->account;
    raise_to(&account->cpu_us, rank_cgroup_read(meter->cgroup).cpu_us);
    enum kill_cause cause = rank_cgroup_killed_for(meter->cgroup);
    if (cause == KILLED_AT_LIMIT)
        account->peak_memory = meter->memory_limit;
    if (cause != KILLED_FOR_NOTHING)
        usage_account_kill(account,
                           (struct rank_kill){cause, account->peak_memory, meter->memory_limit});
}

void meter_finish(struct meter *meter)
{
    raise_to(&meter->account->cpu_us, note_reaped(meter));
    if (meter->cgroup)
        finish_cgroup(meter);
    meter->account->readings++;
}
