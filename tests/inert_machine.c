#include "tests/inert_machine.h"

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
    return fail(error, ERROR_REFUSED, "this node runs nothing");
}

static void stop(void *context, struct rank_key key, bool at_once)
{
    (void)context, (void)key, (void)at_once;
}

static void send_signal(void *context, struct rank_key key, int number)
{
    (void)context, (void)key, (void)number;
}

static int64_t last_output_us(void *context, struct rank_key key)
{
    (void)context, (void)key;
    return 0;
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
    (void)context;
    return (struct input_taken){write->offset, true};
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

struct agent_io inert_machine(void *context, void (*send)(void *context, struct bytes bytes))
{
    return (struct agent_io){.context = context,
                             .send = send,
                             .new_id = new_id,
                             .save = save,
                             .start = start,
                             .stop = stop,
                             .signal = send_signal,
                             .last_output_us = last_output_us,
                             .contact = contact,
                             .take_port = take_port,
                             .give_port = give_port,
                             .interface = interface,
                             .read_output = read_output,
                             .write_input = write_input,
                             .list_kept = list_kept,
                             .purge = purge};
}
