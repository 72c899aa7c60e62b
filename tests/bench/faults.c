/*
 * bench-faults TRACE: replays a trace of faults against the real cores, under one job that is
 * always to run. docs/performance.md states the assumptions. The cores live through each fault
 * until the job is well again, and the quiet time in between passes in one step.
 */
#include "common/memory.h"
#include "common/random.h"
#include "tests/bench/bare_cluster.h"

#include <assert.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MINUTE_US (60 * SECOND_US)
#define DAY_US (24 * 60 * MINUTE_US)
#define STEP_US (100 * MILLISECOND_US)
#define START_UP_US                                                                               \
    (30 * SECOND_US)                 /* after which a rank meets a fault that was there before it \
                                      */
#define WATCHDOG_US (10 * MINUTE_US) /* PyTorch's own limit on a collective */
#define OPERATOR_US (10 * MINUTE_US)
#define POWER_OFF_US (5 * SECOND_US)
#define WARM_UP_US (20 * SECOND_US) /* the coordinator distrusts silence just after a step */

enum {
    NODES = 400,
    JOB_NODES = 256,
    RANKS = JOB_NODES * BARE_AGENT_GPUS,
    HANG_TIMEOUT_MS = 2 * 60 * 1000,
};

enum symptom {
    HARMLESS,
    FAILING_PROGRAM,
    HANG,
    GPU_ERROR,
    SILENCE,
};

/* The first whose words are in a fault's description. Any other makes the program fail. */
static const struct {
    const char *words;
    enum symptom symptom;
} SYMPTOMS[] = {
    {" low", HARMLESS},
    {"Low", HARMLESS},
    {"Redundancy", HARMLESS},
    {"Sensor", HARMLESS},
    {"Temperature", HARMLESS},
    {"SBE", HARMLESS},
    {"Correctable", HARMLESS},
    {"Silent Data", HARMLESS},
    {"GPU", GPU_ERROR},
    {"nvidia-smi", GPU_ERROR},
    {"Link Down", HANG},
    {"NIC Lost", HANG},
    {"Rnic", HANG},
    {"Power Supply", SILENCE},
    {"Motherboard", SILENCE},
    {"Machine Check", SILENCE},
    {"Kernel Panic", SILENCE},
    {"Server down", SILENCE},
};

struct rank {
    struct rank_key key;
    bool running;
    bool stopping;
};

static struct machine {
    const char *name; /* in the trace */
    struct node_identity *identity;
    int faults; /* that have not ended */
    enum symptom symptom;
    uint32_t bad_gpu;
    bool drained;
    bool has_news;
    bool asked[BARE_AGENT_GPUS];
    int64_t struck_us;                  /* when its fault first stopped the job, or zero */
    struct rank ranks[BARE_AGENT_GPUS]; /* by GPU */
    struct gpu_sample samples[BARE_AGENT_GPUS];
} machines[NODES + 1];

static struct replay {
    uint64_t random;
    uint32_t running;
    uint32_t attempt;
    int64_t began_us;     /* this attempt */
    int64_t hung_us;      /* since when, or zero */
    struct machine *trap; /* a faulty one on which it runs, or NULL */
    int64_t trap_us;      /* when that will show */
    struct id dead_node;  /* that is being turned off, until: */
    int64_t powered_off_us;

    uint32_t faults_met;
    uint32_t wasted_attempts;
    uint32_t drains;
    int64_t without_ranks_us;
    int64_t fruitless_us; /* with all ranks running, but hung or about to fail */
} replay;

static struct machine *machine_of(void *context)
{
    return &machines[(struct bare_node *)context - cluster.nodes];
}

static struct agent *agent_of(const struct machine *machine)
{
    return cluster.nodes[machine - machines].agent;
}

static bool harms(const struct machine *machine, uint32_t gpu)
{
    return machine->symptom && (machine->symptom != GPU_ERROR || gpu == machine->bad_gpu);
}

static uint32_t gpu_of(const struct rank_start *start)
{
    EACH (variable, start->environment)
        if (text_starts_with(*variable, "GANGWAY_DEVICES_GPU="))
            return (uint32_t)strtol(strchr(*variable, '=') + 1, NULL, 10);
    abort();
}

static bool start_rank(void *context, const struct rank_start *start, struct error *error)
{
    (void)error;
    struct machine *machine = machine_of(context);
    uint32_t gpu = gpu_of(start);
    assert(!machine->ranks[gpu].running);
    machine->ranks[gpu] = (struct rank){.key = start->key, .running = true};
    replay.running++;
    if (start->attempt != replay.attempt) {
        replay.attempt = start->attempt;
        replay.began_us = cluster.now.steady_us;
        replay.hung_us = 0;
        replay.trap = NULL;
    }
    if (harms(machine, gpu) && !replay.trap) {
        replay.wasted_attempts++;
        replay.trap = machine;
        replay.trap_us = cluster.now.steady_us + START_UP_US;
    }
    return true;
}

static void stop_rank(void *context, struct rank_key key, bool at_once)
{
    (void)at_once;
    struct machine *machine = machine_of(context);
    machine->has_news = true;
    for (uint32_t gpu = 0; gpu < BARE_AGENT_GPUS; gpu++)
        machine->ranks[gpu].stopping |= memcmp(&machine->ranks[gpu].key, &key, sizeof(key)) == 0;
}

/* Each rank prints at every step. In a hang the others get one line further. */
static int64_t last_output_us(void *context, struct rank_key key)
{
    (void)key;
    if (!replay.hung_us)
        return cluster.now.steady_us;
    return replay.hung_us - (machine_of(context) == replay.trap ? SECOND_US : 0);
}

static uint16_t take_port(void *context)
{
    (void)context;
    return 1;
}

static bool save(void *context, const struct node_identity *identity, struct error *error)
{
    (void)error;
    free(machine_of(context)->identity);
    machine_of(context)->identity = schema_must_clone(&node_identity_schema, identity);
    return true;
}

static void ask_gpu(void *context, uint32_t gpu, int64_t question)
{
    struct machine *machine = machine_of(context);
    machine->samples[gpu].question = question;
    machine->asked[gpu] = machine->has_news = true;
}

static void leave_gpu(void *context, uint32_t gpu)
{
    machine_of(context)->asked[gpu] = false;
}

static int64_t memory_taken(void *context)
{
    (void)context;
    return 0;
}

static void power_off(void *context, struct id node, const char *name)
{
    (void)context, (void)name;
    if (replay.trap && replay.trap->symptom == SILENCE && !replay.powered_off_us &&
        id_equal(node,
                 replay.trap->identity->nodes.items[replay.trap->identity->nodes.count - 1].id)) {
        replay.dead_node = node;
        replay.powered_off_us = cluster.now.steady_us + POWER_OFF_US;
    }
}

static void boot(struct machine *machine)
{
    static uint32_t gpus[BARE_AGENT_GPUS] = {0, 1, 2, 3, 4, 5, 6, 7};
    uint32_t number = (uint32_t)(machine - machines);
    struct agent_io io = cluster_machine(number);
    io.start = start_rank;
    io.stop = stop_rank;
    io.last_output_us = last_output_us;
    io.take_port = take_port;
    io.save = save;
    struct agent_options options = {0};
    options.health = (struct health_options){
        {io.context, ask_gpu, leave_gpu, NULL, memory_taken}, {gpus, BARE_AGENT_GPUS}, 0};
    if (machine->identity)
        options.identity = *machine->identity;
    cluster.nodes[number].agent = bare_agent_new(number, &io, options);
    cluster_connect(number);
}

static void end_rank(struct machine *machine, uint32_t gpu, uint32_t exit_code)
{
    struct rank *rank = &machine->ranks[gpu];
    if (!rank->running)
        return;
    rank->running = false;
    replay.running--;
    machine->has_news = true;
    int64_t ran_ms = (cluster.now.steady_us - replay.began_us) / MILLISECOND_US;
    if (agent_of(machine))
        agent_rank_ended(agent_of(machine), rank->key,
                         &(struct rank_outcome){END_EXITED, exit_code, 0, NULL, ran_ms});
}

/* False if no machine had anything to tell its agent. */
static bool pass_on_news(void)
{
    bool any = false;
    for (struct machine *machine = machines + 1; machine <= machines + NODES; machine++) {
        if (!machine->has_news || !agent_of(machine))
            continue;
        for (uint32_t gpu = 0; gpu < BARE_AGENT_GPUS; gpu++) {
            if (machine->ranks[gpu].stopping)
                end_rank(machine, gpu, SIGNAL_EXIT_BASE + 15);
            if (machine->asked[gpu] && machine->symptom == GPU_ERROR && gpu == machine->bad_gpu)
                agent_gpu_failed(agent_of(machine), gpu, "Xid 79");
            else if (machine->asked[gpu])
                agent_gpu_sampled(agent_of(machine), gpu, &machine->samples[gpu]);
            machine->asked[gpu] = false;
        }
        machine->has_news = false;
        agent_turn(agent_of(machine), cluster.now);
        any = true;
    }
    return any;
}

static void call_for_node(enum operation_kind kind, const struct machine *machine)
{
    struct id id = agent_status(agent_of(machine))->node;
    cluster_call((struct operation){kind, .node_drain.id = id});
}

/* The fault on which the job runs shows itself. */
static void spring_trap(void)
{
    struct machine *machine = replay.trap;
    replay.trap_us = NEVER_US;
    if (!machine->struck_us)
        machine->struck_us = cluster.now.steady_us;
    if (machine->symptom == HANG)
        replay.hung_us = cluster.now.steady_us;
    else
        end_rank(machine, machine->bad_gpu, 1);
}

static void step(void)
{
    int64_t now_us = cluster.now.steady_us;
    struct machine *trap = replay.trap;
    if (trap && now_us >= replay.trap_us)
        spring_trap();
    if (trap && replay.hung_us && now_us >= replay.hung_us + WATCHDOG_US)
        end_rank(trap, trap->bad_gpu, 1);
    if (trap && trap->struck_us && now_us >= trap->struck_us + OPERATOR_US && !trap->drained &&
        agent_of(trap) && !replay.hung_us && replay.trap_us != NEVER_US) {
        call_for_node(OPERATION_NODE_DRAIN, trap);
        trap->drained = true;
        replay.drains++;
    }
    if (replay.powered_off_us && now_us >= replay.powered_off_us) {
        replay.powered_off_us = 0;
        coordinator_powered_off(cluster.coordinator, cluster.now, replay.dead_node, NULL);
        cluster.due_us = now_us;
    }
    do
        cluster_settle();
    while (pass_on_news());
    replay.without_ranks_us += replay.running < RANKS ? STEP_US : 0;
    replay.fruitless_us += replay.running == RANKS && replay.trap ? STEP_US : 0;
    cluster_pass(STEP_US);
}

static void live_until(int64_t until_us)
{
    while (cluster.now.steady_us < until_us) {
        int64_t quiet_us = until_us - WARM_UP_US - cluster.now.steady_us;
        if (replay.running == RANKS && !replay.trap && quiet_us > 0) {
            cluster.now.steady_us += quiet_us;
            cluster.now.wall_ms += quiet_us / MILLISECOND_US;
        }
        step();
    }
}

static enum symptom symptom_of(const char *description)
{
    for (size_t i = 0; i < COUNT_OF(SYMPTOMS); i++)
        if (strstr(description, SYMPTOMS[i].words))
            return SYMPTOMS[i].symptom;
    return FAILING_PROGRAM;
}

static void begin_fault(struct machine *machine, enum symptom symptom)
{
    if (machine->faults++)
        return;
    machine->symptom = symptom;
    machine->bad_gpu = (uint32_t)random_between(&replay.random, 0, BARE_AGENT_GPUS - 1);
    if (machine->ranks[machine->bad_gpu].running && !replay.trap) {
        replay.faults_met++;
        replay.trap = machine;
        replay.trap_us = cluster.now.steady_us;
    }
    if (symptom == GPU_ERROR) {
        machine->asked[machine->bad_gpu] = machine->has_news = true;
    } else if (symptom == SILENCE) {
        agent_free(agent_of(machine));
        cluster.nodes[machine - machines].agent = NULL;
        for (uint32_t gpu = 0; gpu < BARE_AGENT_GPUS; gpu++)
            end_rank(machine, gpu, 0);
    }
}

static void end_fault(struct machine *machine)
{
    if (--machine->faults)
        return;
    if (replay.trap == machine && replay.trap_us != NEVER_US)
        replay.trap = NULL;
    if (agent_of(machine))
        call_for_node(OPERATION_NODE_RESUME, machine);
    else
        boot(machine);
    machine->symptom = HARMLESS;
    machine->struck_us = 0;
    machine->drained = false;
}

/* The trace names only servers that had a fault. Each gets a random one of ours. */
static struct machine *machine_named(const char *name)
{
    for (struct machine *machine = machines + 1; machine <= machines + NODES; machine++)
        if (machine->name && strcmp(machine->name, name) == 0)
            return machine;
    struct machine *machine;
    do
        machine = &machines[random_between(&replay.random, 1, NODES)];
    while (machine->name);
    machine->name = name;
    return machine;
}

static void submit(int64_t hang_timeout_ms)
{
    static const char *command[] = {"train"};
    struct resource rank = {RESOURCE_GPU, AMOUNT_ONE};
    struct resource node = {RESOURCE_GPU, BARE_AGENT_GPUS * AMOUNT_ONE};
    struct bundle_run bundles = {.count = JOB_NODES, .resources = {&node, 1}};
    struct group_spec group = {
        .strategy = STRATEGY_STRICT_SPREAD, .bundles = {&bundles, 1}, .on_loss = ON_LOSS_YIELD};
    struct job_spec spec = {.detached = true,
                            .group = id_random(),
                            .own_group = &group,
                            .ranks = RANKS,
                            .resources = {&rank, 1},
                            .max_restarts = INT32_MAX,
                            .launch = {.command = {command, 1}, .fence_after_ms = 5 * 60 * 1000}};
    spec.hang_timeout_ms = hang_timeout_ms;
    cluster_call(
        (struct operation){OPERATION_JOB_SUBMIT, .job_submit = {.id = id_random(), .spec = spec}});
}

static void play(const json_t *trace, const char *title, bool with_flags)
{
    replay = (struct replay){.random = 1};
    memset(machines, 0, sizeof(machines));
    cluster_begin(with_flags ? power_off : NULL);
    for (uint32_t i = 1; i <= NODES; i++)
        boot(&machines[i]);
    submit(with_flags ? HANG_TIMEOUT_MS : 0);
    int64_t origin_us = cluster.now.steady_us;
    for (size_t i = 0; i < json_array_size(trace); i++) {
        const char *node, *kind, *description;
        double day;
        if (json_unpack(json_array_get(trace, i), "{s:s, s:F, s:s, s:{s:s}}", "node_id", &node,
                        "event_time", &day, "event_type", &kind, "fault_type", "Desc",
                        &description)) {
            fprintf(stderr, "event %zu of the trace lacks a field\n", i);
            exit(EXIT_FAILURE);
        }
        struct machine *machine = machine_named(node);
        if (symptom_of(description) == HARMLESS)
            continue;
        live_until(origin_us + (int64_t)(day * (double)DAY_US));
        if (strcmp(kind, "fault_start") == 0)
            begin_fault(machine, symptom_of(description));
        else
            end_fault(machine);
    }
    live_until(cluster.now.steady_us + DAY_US);
    printf("| %s | %u | %.1f | %.0f | %u | %u |\n", title, replay.faults_met,
           (double)replay.without_ranks_us / MINUTE_US, (double)replay.fruitless_us / MINUTE_US,
           replay.wasted_attempts, replay.drains);
    fflush(stdout);
    cluster_end();
    for (uint32_t i = 1; i <= NODES; i++)
        free(machines[i].identity);
}

int main(int count, char **words)
{
    json_error_t error = {.text = "usage: bench-faults TRACE"};
    json_t *trace = count == 2 ? json_load_file(words[1], 0, &error) : NULL;
    if (!trace) {
        fprintf(stderr, "%s\n", error.text);
        return EXIT_FAILURE;
    }
    puts("| A year of faults | Faults met | Minutes without all ranks | Minutes hung or doomed | "
         "Attempts on bad nodes | Drains by an operator |\n| --- | --- | --- | --- | --- | --- |");
    play(trace, "default flags", false);
    play(trace, "`--hang-timeout 2m` and `--power-off`", true);
    json_decref(trace);
    return EXIT_SUCCESS;
}
