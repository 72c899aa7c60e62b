/* A machine: an agent's shell, its sentinel, its disk, and the supervisors of its ranks. */
#include "agent/core/handover.h"
#include "tests/inert_machine.h"
#include "tests/sim/sim.h"

#include <signal.h>

#define SENTINEL_PATIENCE_US SECONDS(1)

static int64_t processes_started;

static void turn_soon(struct machine *machine);
static void start_later(struct machine *machine);

struct process *machine_find_process(const struct machine *machine, int64_t number)
{
    EACH_IN_CHAIN (process, machine->processes, struct process, link)
        if (process->number == number)
            return process;
    return NULL;
}

static void forget_process(struct machine *machine, struct process *process)
{
    chain_remove(&machine->processes, &process->link);

    free(process);
}

static void tell_agent(void *subject, int64_t number)
{
    struct machine *machine = subject;
    struct process *process = machine_find_process(machine, number);
    if (!process)
        return;
    struct rank_outcome outcome = {.end = process->fenced ? END_FENCED : END_EXITED,
                                   .exit_code = process->exit_code,
                                   .ran_ms = between(0, 1000)};
    if (process->lost)
        outcome = (struct rank_outcome){.end = END_LOST, .detail = "its supervisor was killed"};
    machine->failed_a_rank |= outcome.exit_code != 0;
    struct rank_key key = process->key;
    bool orphaned = process->orphaned;
    if (!orphaned)
        usage_end(machine, process);
    uint32_t gpus = process->gpus;
    forget_process(machine, process);
    if (orphaned)
        return;
    health_note_end(machine, gpus, outcome.exit_code != 0);
    agent_rank_ended(machine->agent, key, &outcome);
    turn_soon(machine);
}

static void tell_agent_it_is_stuck(void *subject, int64_t number)
{
    struct machine *machine = subject;
    struct process *process = machine_find_process(machine, number);
    if (!process || process->orphaned)
        return;
    process->known_stuck = true;
    coverage.ranks_stuck++;
    agent_rank_stuck(machine->agent, process->key, (uint32_t)number, "train");
    turn_soon(machine);
}

/* A supervisor acts even while its agent is frozen. */
static void supervise(void *subject, int64_t number)
{
    struct machine *machine = subject;
    struct process *process = machine_find_process(machine, number);
    if (!process || process->gone)
        return;
    int64_t fence_us = place_world_us(&machine->place, process->fence_us);
    int64_t next_us = MIN(process->end_us, fence_us);
    if (next_us > world.now_us) {
        if (next_us != NEVER_US)
            after(next_us - world.now_us, NULL, supervise, machine, number);
        return;
    }
    process->gone = true;
    process->fenced = fence_us < process->end_us;
    coverage.ranks_fenced += process->fenced;
    trace(&machine->place, "rank %u of job %s %s", process->key.rank,
          id_short_text(process->key.round.job).text, process->fenced ? "is fenced" : "ends");
    struct item *job = item_find(process->key.round.job);
    if (!process->fenced && !process->exit_code && process->attempt == job->attempt)
        job->ranks_succeeded |= (uint64_t)!process->stopped << process->key.rank;
    if (process->stuck_until_us > world.now_us)
        after(between(0, SECONDS(1)), &machine->place, tell_agent_it_is_stuck, machine, number);
    after(MAX(process->stuck_until_us, process->unwatched_until_us) - world.now_us, &machine->place,
          tell_agent, machine, number);
}

static void end_within(struct machine *machine, struct process *process, int64_t longest_us)
{
    int64_t end_us = MAX(world.now_us, process->unwatched_until_us) + between(0, longest_us);
    process->stopped |= end_us < process->end_us;
    process->end_us = MIN(process->end_us, end_us);
    after(0, NULL, supervise, machine, process->number);
}

static bool start_rank(void *context, const struct rank_start *start, struct error *error)
{
    struct machine *machine = context;
    if (world.chaos && chance(1)) {
        machine->failed_a_rank = true;
        return fail(error, ERROR_FAILED, "no such program");
    }
    trace(&machine->place, "starts rank %u of job %s, attempt %u", start->key.rank,
          id_short_text(start->key.round.job).text, start->attempt);
    check_process_start(machine, start);
    struct process *process = NEW(struct process);
    *process = (struct process){.key = start->key,
                                .attempt = start->attempt,
                                .node = machine->last_node,
                                .grace_us = start->launch->grace_ms * MILLISECOND_US,
                                .fence_after_us = start->launch->fence_after_ms * MILLISECOND_US,
                                .fence_us = start->fence_us,
                                .reserved_memory = resources_get(start->resources, RESOURCE_MEMORY),
                                .number = ++processes_started};
    process->end_us = chance(50) ? NEVER_US : world.now_us + between(0, SECONDS(3));
    process->exit_code = chance(20);
    /* Its exit fails the job, whatever the code. */
    machine->failed_a_rank |= item_find(start->key.round.job)->services >> start->key.rank & 1;
    if (world.plan.broken_node && world.chaos && machine == world.machines.items) {
        process->end_us = world.now_us + between(0, 20000);
        process->exit_code = 1;
    }
    process->gpus = health_check_start(machine, start);
    chain_append(&machine->processes, &process->link);
    usage_begin(machine, process);
    limits_begin(machine, process);
    after(0, NULL, supervise, machine, process->number);
    return true;
}

static void stop_rank(void *context, struct rank_key key, bool at_once)
{
    struct machine *machine = context;
    require(!world.restoring || !world.head.core->written_off,
            "rule 7: a rank was stopped for the sake of a backup");
    EACH_IN_CHAIN (process, machine->processes, struct process, link)
        if (memcmp(&process->key, &key, sizeof(key)) == 0)
            end_within(machine, process, at_once || chance(50) ? 5000 : process->grace_us);
}

static void signal_rank(void *context, struct rank_key key, int number)
{
    EACH_IN_CHAIN (process, ((struct machine *)context)->processes, struct process, link)
        if (memcmp(&process->key, &key, sizeof(key)) == 0)
            questions_check_signal(process, number);
}

static void contact(void *context, int64_t poll_sent_us)
{
    struct machine *machine = context;
    EACH_IN_CHAIN (process, machine->processes, struct process, link)
        if (process->fence_after_us && !process->orphaned &&
            process->unwatched_until_us <= world.now_us)
            process->fence_us = poll_sent_us + process->fence_after_us;
}

static void send_bytes(void *context, struct bytes bytes)
{
    dialer_send(&((struct machine *)context)->dialer, bytes);
}

static struct id new_node_id(void *context)
{
    return ((struct machine *)context)->last_node = new_id();
}

static bool save(void *context, const struct node_identity *identity, struct error *error)
{
    (void)error;
    struct machine *machine = context;
    free(machine->identity);
    machine->identity = schema_must_clone(&node_identity_schema, identity);
    return true;
}

static uint16_t take_port(void *context)
{
    struct machine *machine = context;
    return machine->refuses_ports ? 0 : (uint16_t)(20000 + ++machine->ports);
}

static void give_port(void *context, uint16_t port)
{
    (void)port;
    ((struct machine *)context)->ports--;
}

static const char *interface(void *context, const char *address, struct arena *arena)
{
    (void)context, (void)address, (void)arena;
    return "eth0";
}

static void purge(void *context, struct id cluster, struct id job)
{
    (void)context, (void)cluster;
    const struct item *item = item_find(job);
    require(item && (item->forgotten || item->lost),
            "the output of a job that is remembered was deleted");
}

static void lose_agent(struct machine *machine, bool says_so)
{
    agent_free(machine->agent);
    machine->agent = NULL;
    machine->ports = 0;
    machine->place.turn_us = NEVER_US;
    machine->place.paused_until_us = 0;
    dialer_stop(&machine->dialer, says_so);
    EACH_IN_CHAIN (process, machine->processes, struct process, link) {
        process->orphaned = true;
        process->unwatched_until_us = 0;
        end_within(machine, process, says_so ? 50000 : 0);
    }
    start_later(machine);
}

static void turn(void *subject, int64_t planned_us)
{
    struct machine *machine = subject;
    if (planned_us != machine->place.turn_us)
        return;
    machine->place.turn_us = NEVER_US;
    int64_t next_us = agent_turn(machine->agent, place_now(&machine->place));
    check_machine(machine);
    if (!agent_status(machine->agent)->finished) {
        place_turn_by(&machine->place, place_world_us(&machine->place, next_us), turn, machine);
        return;
    }
    trace(&machine->place, "exits %s", agent_status(machine->agent)->failure.message);
    require(!machine->processes.count, "an agent exited before its ranks");
    lose_agent(machine, true);
}

static void turn_soon(struct machine *machine)
{
    place_turn_by(&machine->place, world.now_us + between(0, 300), turn, machine);
}

void machine_turn_soon(struct machine *machine)
{
    turn_soon(machine);
}

static void link_is_up(struct dialer *dialer)
{
    struct machine *machine = CONTAINER_OF(dialer, struct machine, dialer);
    agent_link_up(machine->agent, machine->is_the_head ? "head" : machine->place.name, "head");
    turn_soon(machine);
}

static void link_is_down(struct dialer *dialer)
{
    struct machine *machine = CONTAINER_OF(dialer, struct machine, dialer);
    agent_link_down(machine->agent);
    turn_soon(machine);
}

static void receive(struct dialer *dialer, struct bytes bytes)
{
    struct machine *machine = CONTAINER_OF(dialer, struct machine, dialer);
    agent_receive(machine->agent, place_now(&machine->place), bytes);
    turn_soon(machine);
}

static void say_goodbye(struct dialer *dialer)
{
    const struct machine *machine = CONTAINER_OF(dialer, struct machine, sentinel);
    dialer_send_message(dialer, machine->last_node,
                        &(struct message){MESSAGE_GOODBYE, .goodbye = {"its agent died"}});
}

static void sentinel_exits(struct dialer *dialer)
{
    dialer_stop(dialer, true);
}

static void sentinel_is_answered(struct dialer *dialer, struct bytes bytes)
{
    (void)bytes;
    sentinel_exits(dialer);
}

static void sentinel_gives_up(void *subject, int64_t dials)
{
    struct dialer *sentinel = subject;
    if (sentinel->dials == dials)
        sentinel_exits(sentinel);
}

static void sentinel_acts(void *subject, int64_t detail)
{
    struct machine *machine = subject;
    if (machine->processes.count && !machine->agent) {
        after(10000, NULL, sentinel_acts, machine, detail);
    } else if (!machine->agent) {
        dialer_start(&machine->sentinel);
        after(SENTINEL_PATIENCE_US, NULL, sentinel_gives_up, &machine->sentinel,
              machine->sentinel.dials);
    }
}

static struct agent_io io_of(struct machine *machine)
{
    struct agent_io io = inert_machine(machine, send_bytes);
    io.new_id = new_node_id;
    io.save = save;
    io.start = start_rank;
    io.stop = stop_rank;
    io.signal = signal_rank;
    io.last_output_us = limits_last_output_us;
    io.contact = contact;
    io.take_port = take_port;
    io.give_port = give_port;
    io.interface = interface;
    io.purge = purge;
    return io;
}

void machine_start(struct machine *machine)
{
    if (machine->agent)
        return;
    if (machine->processes.count || machine->sentinel.wanted) {
        start_later(machine);
        return;
    }
    trace(&machine->place, "starts its agent");
    struct agent_io io = io_of(machine);
    struct agent_options options = {.spec = *machine->spec, .health = health_boot(machine)};
    if (machine->identity)
        options.identity = *machine->identity;
    machine->agent = agent_new(&options, &io);
    dialer_start(&machine->dialer);
}

static void start_now(void *subject, int64_t detail)
{
    (void)detail;
    struct machine *machine = subject;
    machine->starting = false;
    machine_start(machine);
}

static void start_later(struct machine *machine)
{
    if (machine->starting)
        return;
    machine->starting = true;
    int64_t longest_us = world.chaos && chance(50) ? SECONDS(8) : SECONDS(0.5);
    after(between(60000, longest_us), NULL, start_now, machine, 0);
}

void machine_kill_agent(struct machine *machine)
{
    if (!machine->agent)
        return;
    trace(&machine->place, "has its agent KILLED");
    lose_agent(machine, true);
    after(0, NULL, sentinel_acts, machine, 0);
}

static struct buffer encode_handover(struct agent *agent)
{
    struct arena arena = {0};
    struct buffer encoded = {0};
    struct handed_core handed = agent_hand_over(agent, &arena);
    require(codec_encode(&handed_core_schema, &handed, &encoded, NULL), "out of memory");
    arena_clear(&arena);
    return encoded;
}

/* The ranks go on, and those that end meanwhile are heard of by the new core. */
void machine_restart_agent(struct machine *machine)
{
    if (!machine->agent || !agent_may_hand_over(machine->agent, NULL))
        return;
    trace(&machine->place, "RESTARTS its agent");
    coverage.agents_restarted += machine->processes.count > 0;
    struct buffer before = encode_handover(machine->agent);
    agent_free(machine->agent);
    dialer_stop(&machine->dialer, true);

    struct arena arena = {0};
    struct handed_core handed;
    struct error error;
    struct agent_io io = io_of(machine);
    require(
        codec_decode(&handed_core_schema, buffer_bytes(&before), &arena, &handed, &error) &&
            (machine->agent = agent_take_over(
                 &handed, &(struct agent_options){.health = health_restart(machine)}, &io, &error)),
        "the new agent cannot take over: %s", error.message);
    arena_clear(&arena);
    struct buffer after = encode_handover(machine->agent);
    struct bytes was = buffer_bytes(&before), is = buffer_bytes(&after);
    require(was.size == is.size && memcmp(was.data, is.data, is.size) == 0,
            "the new agent holds something else than it was handed");
    buffer_free(&before);
    buffer_free(&after);

    int64_t ready_us = world.now_us + between(0, SECONDS(0.1));
    machine->place.paused_until_us = MAX(machine->place.paused_until_us, ready_us);
    dialer_start(&machine->dialer);
    turn_soon(machine);
}

void machine_lose_power(struct machine *machine)
{
    if (!machine->agent)
        return;
    trace(&machine->place, "LOSES POWER");
    lose_agent(machine, false);
}

void machine_stop_agent(struct machine *machine)
{
    if (!machine->agent)
        return;
    trace(&machine->place, "is told to STOP");
    agent_leave(machine->agent, "it was stopped", false);
    turn_soon(machine);
}

void machine_harm_rank(struct machine *machine, int64_t until_us)
{
    struct chain_link *link = chance(50) ? machine->processes.first : machine->processes.last;
    struct process *process = CONTAINER_OF(link, struct process, link);
    int64_t roll = between(0, 2);
    if (process->gone || process->orphaned)
        return;
    trace(&machine->place, "rank %u of job %s %s", process->key.rank, NAME(process->key.round.job),
          roll == 0   ? "HANGS in the kernel"
          : roll == 1 ? "has its supervisor STOPPED"
                      : "has its supervisor KILLED");
    coverage.supervisors_harmed += roll > 0;
    if (roll == 0) {
        process->stuck_until_us = until_us + between(0, SECONDS(10));
    } else if (roll == 1) {
        process->unwatched_until_us = until_us;
    } else {
        process->lost = true;
        process->unwatched_until_us = 0;
        end_within(machine, process, 5000);
    }
}

void machine_kill_rank(struct machine *machine, struct process *process)
{
    process->killed = true;
    if (process->gone)
        return;
    process->exit_code = SIGNAL_EXIT_BASE + SIGKILL;
    end_within(machine, process, 5000);
}

void machine_end_ranks(struct machine *machine)
{
    EACH_IN_CHAIN (process, machine->processes, struct process, link) {
        int64_t end_us = world.now_us + between(0, SECONDS(0.5));
        process->end_us = MIN(process->end_us, end_us);
        after(0, NULL, supervise, machine, process->number);
    }
}

struct machine *machine_of(struct id node)
{
    EACH (machine, world.machines)
        if (machine->agent && id_equal(machine->last_node, node))
            return machine;
    return NULL;
}

void machine_init(struct machine *machine, uint32_t number)
{
    static const char *ids[] = {"0", "1", "2", "3"};
    place_init(&machine->place, "n", number);
    machine->dialer =
        (struct dialer){&machine->place, link_is_up, link_is_down, receive, .wanted = false};
    machine->sentinel = (struct dialer){&machine->place, say_goodbye, sentinel_exits,
                                        sentinel_is_answered, .wanted = false};

    machine->is_the_head = number == 1 && chance(60);
    uint32_t gpus = chance(20) ? 0 : (uint32_t)between(1, COUNT_OF(ids));
    struct resource capacity[] = {{RESOURCE_CPU, between(2, 6) * AMOUNT_ONE},
                                  {RESOURCE_GPU, gpus * AMOUNT_ONE},
                                  {RESOURCE_MEMORY, between(8, 16)}};
    if (!gpus)
        capacity[1] = capacity[2];
    struct device_set devices = {RESOURCE_GPU, {ids, gpus}};
    struct label labels[] = {{NODE_LABEL, machine->place.name}, {"rack", chance(50) ? "r1" : "r2"}};
    struct node_spec spec = {.name = machine->place.name,
                             .switches_accounts = true,
                             .head = machine->is_the_head && chance(50),
                             .labels = {labels, 2},
                             .capacity = {capacity, gpus ? 3 : 2},
                             .devices = {&devices, gpus ? 1 : 0}};
    people_shape_node(&spec);
    machine->spec = schema_must_clone(&node_spec_schema, &spec);
}

void machine_free(struct machine *machine)
{
    agent_free(machine->agent);
    EACH_IN_CHAIN (process, machine->processes, struct process, link)
        forget_process(machine, process);
    free(machine->identity);
    free(machine->spec);
}
