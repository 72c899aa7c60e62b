#include "client/parse/values.h"
#include "tests/inert_machine.h"
#include "tests/unit/coordinator/world/world.h"

#include <assert.h>
#include <signal.h>
#include <sys/param.h>

enum {
    FIRST_PORT = 20000,
    SIGNALLED = 128,
};

static struct buffer wire_take(struct wire *wire)
{
    struct buffer *messages = wire->messages.items;
    struct buffer first = messages[0];
    memmove(messages, messages + 1, --wire->messages.count * sizeof(*messages));
    return first;
}

static void wire_clear(struct wire *wire)
{
    EACH (message, wire->messages)
        buffer_free(message);
    VECTOR_FREE(wire->messages);
}

static void send_request(void *context, struct bytes bytes)
{
    struct machine *machine = context;
    if (machine->connection && machine->cable != CABLE_DROPS)
        VECTOR_PUSH(machine->up.messages, buffer_holding(bytes));
}

void machine_post(struct machine *machine, struct bytes bytes)
{
    if (machine->connection && machine->cable != CABLE_DROPS)
        VECTOR_PUSH(machine->down.messages, buffer_holding(bytes));
}

static struct id new_id(void *context)
{
    (void)context;
    return world_new_id();
}

static bool save(void *context, const struct node_identity *identity, struct error *error)
{
    (void)error;
    struct machine *machine = context;
    free(machine->identity);
    machine->identity = schema_must_clone(&node_identity_schema, identity);
    return true;
}

static void count_overlaps(const struct rank_start *start)
{
    EACH (machine, world.machines)
        EACH (other, (*machine)->processes)
            world.overlaps += !(*other)->ended_us && (*other)->attempt != start->attempt &&
                              id_equal((*other)->key.round.job, start->key.round.job);
}

static bool start_rank(void *context, const struct rank_start *start, struct error *error)
{
    (void)error;
    struct machine *machine = context;
    count_overlaps(start);
    struct process *process = ARENA_NEW(&world.arena, struct process, 1);
    *process = (struct process){
        .machine = machine,
        .key = start->key,
        .attempt = start->attempt,
        .environment = {ARENA_NEW(&world.arena, const char *, start->environment.count), 0},
        .started_us = world.now.steady_us,
        .fence_after_us = start->launch->fence_after_ms * MILLISECOND_US,
        .fence_us = start->fence_us,
        .grace_us = start->launch->grace_ms * MILLISECOND_US,
        .killed_us = NEVER_US,
    };
    EACH (variable, start->environment)
        process->environment.items[process->environment.count++] =
            arena_copy(&world.arena, *variable, strlen(*variable));
    VECTOR_PUSH(machine->processes, process);
    return true;
}

static void stop_rank(void *context, struct rank_key key, bool at_once)
{
    struct machine *machine = context;
    int64_t now_us = world.now.steady_us;
    EACH (each, machine->processes) {
        struct process *process = *each;
        if (process->ended_us || memcmp(&process->key, &key, sizeof(key)) != 0)
            continue;
        if (!process->signalled_us)
            process->signalled_us = now_us;
        int64_t delay_us = machine->stubborn && !at_once ? process->grace_us : 0;
        process->killed_us = MIN(process->killed_us, now_us + delay_us);
    }
}

static struct process *find_process(const struct machine *machine, struct rank_key key)
{
    EACH (process, machine->processes)
        if (memcmp(&(*process)->key, &key, sizeof(key)) == 0)
            return *process;
    abort();
}

static void signal_rank(void *context, struct rank_key key, int number)
{
    struct process *process = find_process(context, key);
    process->signal = number;
    process->signals++;
}

static int64_t last_output_us(void *context, struct rank_key key)
{
    return find_process(context, key)->output_us;
}

static void move_fences(void *context, int64_t poll_sent_us)
{
    struct machine *machine = context;
    EACH (process, machine->processes)
        if ((*process)->fence_after_us)
            (*process)->fence_us = poll_sent_us + (*process)->fence_after_us;
}

static uint16_t take_port(void *context)
{
    struct machine *machine = context;
    return machine->out_of_ports ? 0 : (uint16_t)(FIRST_PORT + machine->ports_taken++);
}

static struct label_list make_labels(const char *name, const char *text)
{
    struct label_list labels;
    struct error error;
    const char *all =
        arena_format(&world.arena, NODE_LABEL "=%s%s%s", name, *text ? "," : "", text);
    bool parsed = parse_labels(all, &world.arena, &labels, &error);
    assert(parsed);
    return labels;
}

static struct device_set_list make_devices(const struct resource_list *capacity)
{
    uint32_t count = (uint32_t)(resources_get(capacity, RESOURCE_GPU) / AMOUNT_ONE);
    struct device_set *gpus = ARENA_NEW(&world.arena, struct device_set, 1);
    *gpus =
        (struct device_set){RESOURCE_GPU, {ARENA_NEW(&world.arena, const char *, count), count}};
    for (uint32_t i = 0; i < count; i++)
        gpus->ids.items[i] = arena_format(&world.arena, "%u", i);
    return (struct device_set_list){gpus, count > 0};
}

struct machine *machine_new(const char *name, const char *resources, const char *labels)
{
    struct machine *machine = NEW(struct machine);
    VECTOR_PUSH(world.machines, machine);
    struct error error;
    bool parsed = parse_resources(resources, &world.arena, &machine->spec.capacity, &error);
    assert(parsed);
    machine->spec.name = arena_copy(&world.arena, name, strlen(name));
    machine->spec.labels = make_labels(name, labels);
    machine->spec.devices = make_devices(&machine->spec.capacity);
    machine->address = arena_format(&world.arena, "10.0.1.%u", world.machines.count);
    machine->identity = NEW(struct node_identity);
    return machine;
}

void machine_free(struct machine *machine)
{
    machine_power_off(machine);
    VECTOR_FREE(machine->processes);
    free(machine->identity);
    free(machine);
}

void machine_boot(struct machine *machine)
{
    assert(!machine->agent);
    struct agent_io io = inert_machine(machine, send_request);
    io.new_id = new_id;
    io.save = save;
    io.start = start_rank;
    io.stop = stop_rank;
    io.signal = signal_rank;
    io.last_output_us = last_output_us;
    io.contact = move_fences;
    io.take_port = take_port;
    machine->agent = agent_new(&(struct agent_options){.spec = machine->spec,
                                                       .identity = *machine->identity,
                                                       .health = machine_health_boot(machine)},
                               &io);
    machine->failure.code = ERROR_NONE;
    machine->due_us = world.now.steady_us;
}

void machine_lose_connection(struct machine *machine)
{
    machine->connection = 0;
    wire_clear(&machine->up);
    wire_clear(&machine->down);
}

void machine_reset_connection(struct machine *machine)
{
    uint32_t connection = machine->connection;
    machine_lose_connection(machine);
    head_lose_connection(connection);
}

static void end_process(struct process *process, struct rank_outcome outcome)
{
    if (process->ended_us)
        return;
    process->ended_us = world.now.steady_us;
    process->outcome = outcome;
    process->outcome.ran_ms = (process->ended_us - process->started_us) / MILLISECOND_US;
}

void process_exit(struct process *process, uint32_t exit_code, const char *last_lines)
{
    end_process(process, (struct rank_outcome){END_EXITED, exit_code, 0, last_lines, 0});
}

static void kill_process(struct process *process, enum lease_end end, uint32_t signal)
{
    end_process(process, (struct rank_outcome){end, SIGNALLED + signal, signal, NULL, 0});
}

void machine_power_off(struct machine *machine)
{
    EACH (process, machine->processes) {
        kill_process(*process, END_LOST, SIGKILL);
        (*process)->reported = true;
    }
    agent_free(machine->agent);
    machine->agent = NULL;
    machine->linked = false;
    machine_lose_connection(machine);
}

void machine_crash(struct machine *machine)
{
    struct id node = agent_status(machine->agent)->node;
    machine_reset_connection(machine);
    machine_power_off(machine);

    struct buffer goodbye = {0};
    uint32_t connection = ++world.connections;
    if (head_is_running() &&
        message_encode(node, &(struct message){MESSAGE_GOODBYE, .goodbye = {"its agent crashed"}},
                       &goodbye, NULL))
        head_receive(connection, buffer_bytes(&goodbye));
    head_lose_connection(connection);
    buffer_free(&goodbye);
}

static void take_turn(struct machine *machine)
{
    machine->due_us = agent_turn(machine->agent, world.now);
    if (!agent_status(machine->agent)->finished)
        return;
    machine->failure = agent_status(machine->agent)->failure;
    machine_reset_connection(machine);
    machine_power_off(machine);
}

/* The supervisors' work, which needs no agent. */
static void kill_overdue_processes(struct machine *machine)
{
    EACH (process, machine->processes) {
        if ((*process)->in_kernel)
            continue;
        if ((*process)->fence_us <= world.now.steady_us)
            kill_process(*process, END_FENCED, SIGKILL);
        else if ((*process)->killed_us <= world.now.steady_us)
            kill_process(*process, END_EXITED, machine->stubborn ? SIGKILL : SIGTERM);
    }
}

static bool report_an_end(struct machine *machine)
{
    EACH (process, machine->processes) {
        if ((*process)->ended_us && !(*process)->reported) {
            (*process)->reported = true;
            agent_rank_ended(machine->agent, (*process)->key, &(*process)->outcome);
            return true;
        }
    }
    return false;
}

static bool mend_link(struct machine *machine)
{
    if (machine->connection)
        return false;
    if (machine->linked) {
        agent_link_down(machine->agent);
    } else if (head_is_running() && machine->cable == CABLE_WORKS) {
        bool is_head = machine->spec.head;
        machine->connection = ++world.connections;
        agent_link_up(machine->agent, is_head ? "127.0.0.1" : machine->address,
                      is_head ? "127.0.0.1" : HEAD_ADDRESS);
    } else {
        return false;
    }
    machine->linked = !machine->linked;
    return true;
}

static bool deliver(struct machine *machine, enum direction direction)
{
    struct wire *wire = direction == TO_AGENT ? &machine->down : &machine->up;
    if (machine->cable != CABLE_WORKS || !wire->messages.count)
        return false;
    struct buffer message = wire_take(wire);
    if (world.intercept)
        world.intercept(machine, direction, &message);
    if (direction == TO_AGENT)
        agent_receive(machine->agent, world.now, buffer_bytes(&message));
    else
        head_receive(machine->connection, buffer_bytes(&message));
    buffer_free(&message);
    return true;
}

bool machine_step(struct machine *machine)
{
    kill_overdue_processes(machine);
    if (head_is_running() && deliver(machine, TO_COORDINATOR))
        return true;
    if (!machine->agent || machine->frozen)
        return false;
    if (!report_an_end(machine) && !machine_health_step(machine) && !mend_link(machine) &&
        !deliver(machine, TO_AGENT) && machine->due_us > world.now.steady_us)
        return false;
    take_turn(machine);
    return true;
}

int64_t machine_due_us(const struct machine *machine)
{
    int64_t due_us = machine->agent && !machine->frozen ? machine->due_us : NEVER_US;
    EACH (process, machine->processes)
        if (!(*process)->in_kernel && !(*process)->ended_us)
            due_us = MIN(due_us, MIN((*process)->fence_us, (*process)->killed_us));
    return due_us;
}
