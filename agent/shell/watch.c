#include "agent/shell/watch.h"

#include "common/memory.h"

#include <sys/param.h>

#define TICK_S 0.1

struct watch {
    struct ev_loop *loop;
    struct agent *core;
    struct chain ranks;
    ev_timer tick; /* while there are any */
};

static void pass_on(const struct watch *watch, struct watched *rank)
{
    const struct usage_account *account = rank->account;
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

static void on_tick(struct ev_loop *loop, ev_timer *tick, int events)
{
    (void)loop, (void)events;
    struct watch *watch = CONTAINER_OF(tick, struct watch, tick);
    EACH_IN_CHAIN (rank, watch->ranks, struct watched, link)
        pass_on(watch, rank);
}

struct watch *watch_new(struct ev_loop *loop, struct agent *core)
{
    struct watch *watch = NEW(struct watch);
    *watch = (struct watch){.loop = loop, .core = core};
    ev_timer_init(&watch->tick, on_tick, 0, TICK_S);
    return watch;
}

void watch_enter(struct watch *watch, struct watched *rank, struct rank_key key,
                 struct usage_account *account)
{
    *rank = (struct watched){.key = key, .account = account};
    chain_append(&watch->ranks, &rank->link);
    if (!ev_is_active(&watch->tick))
        ev_timer_again(watch->loop, &watch->tick);
}

void watch_leave(struct watch *watch, struct watched *rank)
{
    pass_on(watch, rank);
    chain_remove(&watch->ranks, &rank->link);
    if (!watch->ranks.count)
        ev_timer_stop(watch->loop, &watch->tick);
}
