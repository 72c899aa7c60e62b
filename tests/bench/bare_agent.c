#include "tests/bench/bare_agent.h"

#include <stdio.h>

static struct id new_id(void *context)
{
    (void)context;
    return id_random();
}

static bool save(void *context, const struct node_identity *identity, struct error *error)
{
    (void)context, (void)identity, (void)error;
    return true;
}

static bool start(void *context, const struct rank_start *rank, struct error *error)
{
    (void)context, (void)rank;
    return fail(error, ERROR_REFUSED, "this node of the benchmark runs nothing");
}

static void stop(void *context, struct rank_key key, bool at_once)
{
    (void)context, (void)key, (void)at_once;
}

static void contact(void *context, int64_t poll_sent_us)
{
    (void)context, (void)poll_sent_us;
}

static uint16_t take_port(void *context)
{
    (void)context;
    return 0;
}

static void give_port(void *context, uint16_t port)
{
    (void)context, (void)port;
}

static const char *interface(void *context, const char *address, struct arena *arena)
{
    (void)context, (void)address, (void)arena;
    return NULL;
}

static struct output read_output(void *context, struct id cluster, const struct read_output *read,
                                 struct arena *arena)
{
    (void)context, (void)cluster, (void)read, (void)arena;
    return (struct output){0};
}

static struct input_taken write_input(void *context, const struct write_input *write)
{
    (void)context, (void)write;
    return (struct input_taken){0};
}

static struct by_id_list list_kept(void *context, struct id cluster, struct arena *arena)
{
    (void)context, (void)cluster, (void)arena;
    return (struct by_id_list){0};
}

static void purge(void *context, struct id cluster, struct id job)
{
    (void)context, (void)cluster, (void)job;
}

struct agent *bare_agent_new(uint32_t number, void (*send)(void *context, struct bytes bytes),
                             void *context)
{
    char name[32];
    snprintf(name, sizeof(name), "bare-%u", number);
    const char *gpus[BARE_AGENT_GPUS] = {"0", "1", "2", "3", "4", "5", "6", "7"};
    struct resource capacity[] = {{RESOURCE_CPU, 64 * AMOUNT_ONE},
                                  {RESOURCE_GPU, BARE_AGENT_GPUS * AMOUNT_ONE}};
    struct node_spec spec = {
        .name = name,
        .labels = {&(struct label){NODE_LABEL, name}, 1},
        .capacity = {capacity, COUNT_OF(capacity)},
        .devices = {&(struct device_set){RESOURCE_GPU, {gpus, BARE_AGENT_GPUS}}, 1},
    };
    return agent_new(&(struct agent_options){.spec = spec},
                     &(struct agent_io){context, send, new_id, save, start, stop, contact,
                                        take_port, give_port, interface, read_output, write_input,
                                        list_kept, purge});
}
