/*
 * Supervisors measure seldom, and a rank can take gigabytes in a second. So each tick looks at the
 * whole machine, which is cheap. If it has grown by enough to matter, every rank is counted anew,
 * and only such a count ever leads to a kill.
 */
#include "agent/shell/watch.h"

#include "agent/core/memory_rule.h"
#include "agent/shell/machine.h"
#include "agent/shell/subtree.h"
#include "common/log.h"
#include "common/memory.h"

#include <linux/futex.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TICK_S 0.1
#define COUNTING_TICK_S 0.01

enum {
    MAX_RANK_THREADS = 32768,
    MAX_CPU_WEIGHT = 10000,
    COUNT_PATIENCE_S = 5,
};

struct watch {
    struct ev_loop *loop;
    struct agent *core;
    struct arena arena;
    const char *cgroup; /* of all ranks, or NULL */
    int64_t offered_cpus;
    int64_t offered_memory;
    struct machine_limits limits;
    int64_t most_threads; /* of one rank */

    struct chain ranks;
    ev_timer tick; /* while there are any */
    /* The least that the machine has had since the last count began. */
    int64_t least_memory;
    int64_t least_threads;
    int64_t count_began_us; /* zero unless one is under way */
    int64_t next_count_us;
};

static void pass_on(const struct watch *watch, struct watched *rank)
{
    const struct usage_account *account = rank->account;
    if (account->killed)
        agent_rank_killed(watch->core, rank->key, &account->kill);
    uint32_t readings = account->readings;
    if (readings == rank->readings)
        return;
    rank->readings = readings;
    struct rank_usage usage = {
        .cpu_seconds = (double)account->cpu_us / SECOND_US,
        .cpus = amount_to_number(RESOURCE_CPU, account->busy_cpus),
        .memory = account->memory,
        .peak_memory = account->peak_memory,
        .last_output_at = MIN(MAX(account->last_output_ms, 0), MAX_TIME_MS),
    };
    agent_rank_measured(watch->core, rank->key, account->pid, &usage);
}

static void set_tick(struct watch *watch, double seconds)
{
    watch->tick.repeat = seconds;
    ev_timer_again(watch->loop, &watch->tick);
}

static void begin_count(struct watch *watch, const struct machine_load *load, int64_t now_us)
{
    watch->count_began_us = now_us;
    watch->least_memory = load->process_memory;
    watch->least_threads = load->threads;
    EACH_IN_CHAIN (rank, watch->ranks, struct watched, link) {
        rank->account->asked++;
        syscall(SYS_futex, &rank->account->asked, FUTEX_WAKE, 1);
    }
    set_tick(watch, COUNTING_TICK_S);
}

/* One that has not answered the count before either is hung or stopped, and is not waited for. */
static bool count_is_over(const struct watch *watch, int64_t now_us)
{
    EACH_IN_CHAIN (rank, watch->ranks, struct watched, link)
        if (rank->readings && rank->account->asked - rank->account->answered == 1)
            return now_us >= watch->count_began_us + COUNT_PATIENCE_S * SECOND_US;
    return true;
}

static void end_count(struct watch *watch, const struct machine_load *load, int64_t now_us)
{
    watch->next_count_us = now_us + MIN(now_us - watch->count_began_us, SECOND_US);
    watch->count_began_us = 0;
    set_tick(watch, TICK_S);
    struct victim victim;
    if (!agent_find_victim(watch->core, &load->memory, 0, &victim))
        return;
    EACH_IN_CHAIN (rank, watch->ranks, struct watched, link) {
        if (memcmp(&rank->key, &victim.key, sizeof(victim.key)) == 0) {
            usage_account_kill(rank->account, victim.kill);
            rank->kill(rank);
            pass_on(watch, rank);
        }
    }
}

static bool needs_count(struct watch *watch, const struct machine_load *load)
{
    watch->least_memory = MIN(watch->least_memory, load->process_memory);
    watch->least_threads = MIN(watch->least_threads, load->threads);
    struct victim victim;
    return load->threads - watch->least_threads > watch->most_threads / 16 ||
           agent_find_victim(watch->core, &load->memory, load->process_memory - watch->least_memory,
                             &victim);
}

static void on_tick(struct ev_loop *loop, ev_timer *tick, int events)
{
    (void)loop, (void)events;
    struct watch *watch = CONTAINER_OF(tick, struct watch, tick);
    int64_t now_us = clock_now().steady_us;
    /* Asked before the figures are read, which are then at least as new as the answers. */
    bool counted = watch->count_began_us && count_is_over(watch, now_us);
    EACH_IN_CHAIN (rank, watch->ranks, struct watched, link)
        pass_on(watch, rank);
    if (watch->count_began_us && !counted)
        return;
    struct machine_load load = machine_load(&watch->limits);
    if (counted)
        end_count(watch, &load, now_us);
    else if (needs_count(watch, &load) && now_us >= watch->next_count_us)
        begin_count(watch, &load, now_us);
}

static int64_t offered(struct agent *core, const char *resource, struct arena *arena)
{
    const struct account *account = ledger_account(agent_books(core, arena).ledger, resource);
    return account ? account->total : 0;
}

static void set_brake(const struct watch *watch)
{
    if (watch->cgroup && watch->offered_memory)
        subtree_set_brake(watch->cgroup, watch->offered_memory);
}

struct watch *watch_new(struct ev_loop *loop, struct agent *core, const char *node_folder)
{
    struct watch *watch = NEW(struct watch);
    *watch = (struct watch){.loop = loop, .core = core, .limits = machine_limits()};
    watch->offered_cpus = offered(core, RESOURCE_CPU, &watch->arena);
    watch->offered_memory = offered(core, RESOURCE_MEMORY, &watch->arena);
    watch->most_threads = MIN(watch->limits.threads / 2, MAX_RANK_THREADS);
    ev_init(&watch->tick, on_tick);

    struct error why_not = {0};
    bool has_ranks = agent_books(core, &watch->arena).leases.count > 0;
    watch->cgroup = subtree_claim(node_folder, has_ranks, &watch->arena, &why_not);
    set_brake(watch);
    if (watch->cgroup)
        log_info("ranks get cgroups in %s", watch->cgroup);
    else
        log_info("ranks are watched, and get no cgroups: %s", why_not.message);
    agent_set_enforcement(core, watch->cgroup ? ENFORCEMENT_CGROUP : ENFORCEMENT_WATCH,
                          watch->cgroup ? NULL
                                        : arena_format(&watch->arena, "%s", why_not.message));
    return watch;
}

void watch_end(const struct watch *watch)
{
    if (watch->cgroup)
        subtree_remove(watch->cgroup);
}

static const char *cgroup_of(const struct watch *watch, struct rank_key key, struct arena *arena)
{
    return arena_format(arena, "%s/%s.%u.%u", watch->cgroup, id_text(key.round.job).text,
                        key.round.round, key.rank);
}

struct confinement watch_confinement(const struct watch *watch, const struct rank_start *start,
                                     struct arena *arena)
{
    /* One that reserves none, such as a shell beside a job, must still get a turn. */
    int64_t cpus = resources_get(start->resources, RESOURCE_CPU) ?: AMOUNT_ONE / 10;
    int64_t weight = cpus * MAX_CPU_WEIGHT / MAX(watch->offered_cpus, cpus);
    return (struct confinement){
        .cgroup = watch->cgroup ? cgroup_of(watch, start->key, arena) : NULL,
        .cpu_weight = MAX(weight, 1),
        .reserved_memory = resources_get(start->resources, RESOURCE_MEMORY),
        .most_threads = watch->most_threads,
    };
}

void watch_enter(struct watch *watch, struct watched *rank, struct rank_key key,
                 struct usage_account *account, void (*kill)(struct watched *rank))
{
    *rank = (struct watched){.key = key, .account = account, .kill = kill};
    chain_append(&watch->ranks, &rank->link);
    if (watch->ranks.count > 1)
        return;
    watch->least_memory = watch->least_threads = INT64_MAX;
    watch->count_began_us = 0;
    set_tick(watch, TICK_S);
}

void watch_leave(struct watch *watch, struct watched *rank)
{
    pass_on(watch, rank);
    chain_remove(&watch->ranks, &rank->link);
    if (!watch->ranks.count)
        ev_timer_stop(watch->loop, &watch->tick);
    if (!watch->cgroup)
        return;
    struct arena arena = {0};
    subtree_remove(cgroup_of(watch, rank->key, &arena));
    arena_clear(&arena);
    set_brake(watch);
}
