/*
 * GPUs that fail, stall, keep a rank's memory or have an outsider; health checks that fail; and the
 * switch that turns a silent machine off.
 */
#include "coordinator/core/cluster/drains.h"
#include "tests/sim/sim.h"

#define GIB (INT64_C(1) << 30)
#define PINNED_BYTES (512 * GIB)
#define UNPINNING_US SECONDS(32)
#define STALLS_PER_UNPINNING 16
#define OUTSIDER_PID 1
#define RANK_PID 2

static struct sim_gpu *gpu_at(struct machine *machine, int64_t position)
{
    return &machine->health.gpus[position];
}

/* The agent cannot tell whose memory it is while a lease that it knows of may be using the GPU. */
static bool has_other_user(const struct machine *machine, uint32_t position)
{
    EACH_IN_CHAIN (process, machine->processes, struct process, link)
        if (!process->gpus || process->gpus >> position & 1)
            return true;
    struct arena arena = {0};
    struct agent_books books = agent_books(machine->agent, &arena);
    bool found = false;
    EACH (lease, books.leases)
        found |=
            lease->report.status == LEASE_RUNNING && item_find(lease->terms->key.job)->is_lease;
    arena_clear(&arena);
    return found;
}

static void sample(void *subject, int64_t position)
{
    struct machine *machine = subject;
    struct sim_gpu *gpu = gpu_at(machine, position);
    if (!machine->agent || !gpu->watched || gpu->stalled_until_us > world.now_us)
        return;
    machine_turn_soon(machine);
    if (gpu->has_error) {
        gpu->has_error = false;
        gpu->reported = true;
        coverage.gpus_failed++;
        agent_gpu_failed(machine->agent, (uint32_t)position, "Xid 79");
        return;
    }
    struct gpu_sample shown = {.question = gpu->question, .total_bytes = 80 * GIB};
    if (gpu->outsider_until_us > world.now_us)
        shown.processes[shown.process_count++] = (struct gpu_process){OUTSIDER_PID, LIFE_RUNNING};
    bool held = gpu->held_until_us > world.now_us;
    if (held && machine->health.lists_processes)
        shown.processes[shown.process_count++] = (struct gpu_process){RANK_PID, LIFE_GONE};
    else if (held)
        shown.unlisted_bytes = 40 * GIB;
    if (held)
        gpu->hold_shows = !has_other_user(machine, (uint32_t)position);
    agent_gpu_sampled(machine->agent, (uint32_t)position, &shown);
}

static void sample_at(struct machine *machine, int64_t position, int64_t time_us)
{
    after(time_us - world.now_us + between(1, 2000), &machine->place, sample, machine, position);
}

static void ask_gpu(void *context, uint32_t position, int64_t question)
{
    struct sim_gpu *gpu = gpu_at(context, position);
    gpu->watched = true;
    gpu->question = question;
    sample_at(context, position, world.now_us);
}

static void leave_gpu(void *context, uint32_t position)
{
    struct sim_gpu *gpu = gpu_at(context, position);
    gpu->watched = gpu->hold_shows = false;
}

static void end_check(void *subject, int64_t number)
{
    struct machine *machine = subject;
    if (!machine->agent || number != machine->health.check)
        return;
    machine->health.check = 0;
    bool fails = machine->health.sick_until_us > world.now_us;
    coverage.checks_failed += fails;
    agent_check_ended(machine->agent, fails ? "ib0 is down" : NULL);
    machine_turn_soon(machine);
}

static void check(void *context)
{
    struct machine *machine = context;
    require(!machine->health.check, "two health checks run at once on %s", machine->place.name);
    machine->health.check = ++machine->health.checks;
    after(between(1000, SECONDS(0.4)), &machine->place, end_check, machine, machine->health.check);
}

static int64_t memory_taken(void *context)
{
    (void)context;
    return PINNED_BYTES;
}

static uint32_t watched_gpus(const struct machine *machine)
{
    int64_t gpus = resources_get(&machine->spec->capacity, RESOURCE_GPU) / AMOUNT_ONE;
    return world.plan.bad_hardware ? (uint32_t)gpus : 0;
}

struct health_options health_restart(struct machine *machine)
{
    static uint32_t positions[MOST_GPUS] = {0, 1, 2, 3};
    struct sim_health *health = &machine->health;
    health->check = 0;
    for (uint32_t i = 0; i < MOST_GPUS; i++)
        health->gpus[i].watched = false;
    return (struct health_options){
        {machine, ask_gpu, leave_gpu, check, memory_taken},
        {positions, watched_gpus(machine)},
        health->check_interval_ms,
    };
}

struct health_options health_boot(struct machine *machine)
{
    struct sim_health *health = &machine->health;
    health->lists_processes = world.plan.bad_hardware && chance(50);
    health->check_interval_ms = world.plan.bad_hardware && chance(70) ? between(500, 3000) : 0;
    for (uint32_t i = 0; i < MOST_GPUS; i++) {
        leave_gpu(machine, i);
        health->gpus[i].reported = false;
    }
    return health_restart(machine);
}

uint32_t health_check_start(struct machine *machine, const struct rank_start *start)
{
    static const char prefix[] = "GANGWAY_DEVICES_GPU=";
    uint32_t gpus = 0;
    EACH (variable, start->environment)
        if (text_starts_with(*variable, prefix))
            for (const char *id = *variable + strlen(prefix); *id; id++)
                gpus |= *id == ',' ? 0 : 1U << (*id - '0');
    for (uint32_t i = 0; i < MOST_GPUS; i++) {
        const struct sim_gpu *gpu = gpu_at(machine, i);
        require(!(gpus >> i & 1) || !gpu->hold_shows || gpu->held_until_us <= world.now_us,
                "a rank starts on GPU %u of %s, whose memory its last user still holds", i,
                machine->place.name);
    }
    return gpus;
}

void health_note_end(struct machine *machine, uint32_t gpus, bool failed)
{
    if (failed && world.chaos && world.plan.bad_hardware && chance(40))
        health_harm(machine, world.now_us + SECONDS(1));
    for (uint32_t i = 0; world.chaos && i < watched_gpus(machine); i++) {
        struct sim_gpu *gpu = gpu_at(machine, i);
        if (!(gpus >> i & 1) || gpu->held_until_us > world.now_us || !chance(40))
            continue;
        gpu->held_until_us = world.now_us + between(0, SECONDS(2));
        gpu->hold_shows = gpu->watched;
        coverage.memory_held += gpu->hold_shows;
        sample_at(machine, i, gpu->held_until_us);
    }
}

static void harm_gpu(struct machine *machine, uint32_t position, int64_t until_us)
{
    struct sim_gpu *gpu = gpu_at(machine, position);
    int64_t roll = between(0, 2);
    trace(&machine->place, "GPU %u %s", position,
          roll == 0   ? "FAILS"
          : roll == 1 ? "STALLS"
                      : "gets an OUTSIDER");
    if (roll == 0) {
        gpu->has_error = gpu->has_failed = true;
    } else if (roll == 1 && machine->agent && gpu->watched &&
               machine->place.paused_until_us <= world.now_us) {
        until_us += until_us % STALLS_PER_UNPINNING ? 0 : UNPINNING_US;
        gpu->stalled_until_us = MAX(gpu->stalled_until_us, until_us);
        agent_gpu_stalled(machine->agent, position, "a call hangs");
        machine_turn_soon(machine);
    } else {
        gpu->outsider_until_us = until_us;
    }
    sample_at(machine, position, world.now_us);
    sample_at(machine, position, MAX(until_us, world.now_us));
}

void health_harm(struct machine *machine, int64_t until_us)
{
    machine->was_drained = true;
    if (watched_gpus(machine) && chance(60)) {
        harm_gpu(machine, (uint32_t)between(0, watched_gpus(machine) - 1), until_us);
    } else {
        trace(&machine->place, "FAILS ITS CHECK until %.3f", (double)until_us / SECOND_US);
        machine->health.sick_until_us = until_us;
    }
}

static bool has_process_on(const struct machine *machine, uint32_t position)
{
    EACH_IN_CHAIN (process, machine->processes, struct process, link)
        if (process->gpus >> position & 1)
            return true;
    return false;
}

const char *health_unsettled(const struct machine *machine, const struct node *node)
{
    const struct coordinator *core = world.head.core;
    if (drain_find(core, node, DRAIN_BY_CHECK, ""))
        return "a node is drained for a check that passes";
    for (uint32_t i = 0; i < watched_gpus(machine); i++) {
        const struct sim_gpu *gpu = &machine->health.gpus[i];
        const char *id = machine->spec->devices.items[0].ids.items[i];
        bool drained = drain_find(core, node, DRAIN_BY_GPU, id);
        require(!drained || gpu->has_failed, "GPU %s of %s is drained, and never failed", id,
                machine->place.name);
        if (drain_find(core, node, DRAIN_BY_DRIVER, id))
            return "a GPU that answers is drained for a stall";
        if (drained && (gpu->watched || has_process_on(machine, i)))
            return "a GPU that is drained for a fault is still in use";
        if (!drained && !node->spared && gpu->reported && !machine->was_resumed &&
            !world.head.store_is_lost)
            return "a GPU's fault has been forgotten";
        if (!drained && !node->spared && !gpu->watched && !drains_of(core, node).count)
            return "a GPU in service is not watched";
    }
    return NULL;
}

struct power_run {
    struct id node;
    struct machine *machine;
    int64_t incarnation; /* of the head */
    bool works;
};

static VECTOR(struct power_run) power_runs;

static void tell_head(void *subject, int64_t number)
{
    (void)subject;
    const struct power_run *run = &power_runs.items[number];
    if (world.head.core && world.head.incarnation == run->incarnation)
        head_powered_off(run->node, run->works ? NULL : "the BMC does not answer");
}

static void cut_power(void *subject, int64_t number)
{
    const struct power_run *run = &power_runs.items[number];
    if (run->works) {
        coverage.powered_off++;
        machine_lose_power(run->machine);
    }
    /* By then even the ranks of an agent that was killed just before are gone. */
    after(between(60000, SECONDS(1)), &world.head.place, tell_head, subject, number);
}

void health_power_off(void *context, struct id node, const char *name)
{
    EACH (machine, world.machines) {
        if (strcmp(machine->place.name, name) != 0)
            continue;
        require(!machine->spec->head, "the head's own machine is turned off");
        VECTOR_PUSH(power_runs,
                    (struct power_run){node, machine, world.head.incarnation, chance(80)});
        after(between(0, SECONDS(1)), NULL, cut_power, context, power_runs.count - 1);
    }
}

bool was_powered_off(struct id node)
{
    EACH (run, power_runs)
        if (run->works && id_equal(run->node, node))
            return true;
    return false;
}

void health_forget_runs(void)
{
    VECTOR_FREE(power_runs);
}
