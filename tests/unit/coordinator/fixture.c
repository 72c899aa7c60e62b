#include "tests/unit/coordinator/fixture.h"

enum {
    VERSION_BYTE = 1, /* of an envelope, after the head of its array */
};

struct fixture fixture;

/* The agent itself refuses, since it is asked for more than it has. */
static void note_prepares(struct machine *machine, struct buffer *message)
{
    struct arena arena = {0};
    struct envelope envelope;
    if (message_decode(buffer_bytes(message), &arena, &envelope, NULL) &&
        envelope.body.kind == MESSAGE_ORDERS) {
        EACH (command, envelope.body.orders.commands) {
            if (command->kind != COMMAND_PREPARE)
                continue;
            VECTOR_PUSH(fixture.prepares,
                        (struct prepare){machine, command->prepare.key, world.now.steady_us});
            if (machine == fixture.refuser)
                command->prepare.resources.items[0].amount = 1000 * AMOUNT_ONE;
        }
        message_encode(envelope.sender, &envelope.body, message, NULL);
    }
    arena_clear(&arena);
}

static void intercept(struct machine *machine, enum direction direction, struct buffer *message)
{
    if (machine == fixture.outdated)
        message->packed.data[VERSION_BYTE] =
            (char)(PROTOCOL_VERSION + (direction == TO_AGENT ? 1 : -1));
    else if (direction == TO_AGENT)
        note_prepares(machine, message);
}

static void end(void)
{
    world_end();
    VECTOR_FREE(fixture.prepares);
    VECTOR_FREE(fixture.groups);
    VECTOR_FREE(fixture.jobs);
}

void begin_with(struct coordinator_options options)
{
    /* Everything is freed at the end, so that LeakSanitizer sees what the cores leave behind. */
    if (fixture.user)
        end();
    else
        atexit(end);
    world_begin(options);
    world.intercept = intercept;
    fixture = (struct fixture){.user = client_new()};
}

void begin(void)
{
    begin_with((struct coordinator_options){0});
}

static struct machine *boot(struct machine *machine)
{
    machine_boot(machine);
    settle();
    return machine;
}

struct machine *add_labelled_node(const char *name, const char *resources, const char *labels)
{
    return boot(machine_new(name, resources, labels));
}

struct machine *add_node(const char *name, const char *resources)
{
    return add_labelled_node(name, resources, "");
}

struct machine *add_head_node(const char *name, const char *resources)
{
    struct machine *head = machine_new(name, resources, "");
    head->spec.head = true;
    return boot(head);
}

void add_nodes(int count, const char *resources)
{
    for (int i = 1; i <= count; i++)
        add_node(text("n%d", i), resources);
}

struct machine *machine(const char *name)
{
    EACH (each, world.machines)
        if (strcmp((*each)->spec.name, name) == 0)
            return *each;
    ck_abort_msg("there is no machine %s", name);
}

void pass(int64_t duration_ms)
{
    world_pass_ms(duration_ms);
    if (world.overlaps)
        ck_abort_msg("two attempts of a job ran at the same time");
}

void settle(void)
{
    pass(0);
}

bool take_steps(int count)
{
    while (count-- > 0)
        if (!world_step())
            return false;
    return true;
}

void start_head(void)
{
    struct error error;
    ck_assert_msg(head_start(&error), "%s", error.message);
    if (!fixture.stepping)
        settle();
}

void restart_head(void)
{
    head_kill();
    start_head();
}
