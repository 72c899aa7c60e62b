/* The coordinator's core, given agents' and clients' messages that are wrong in any way. */
#include "tests/fuzz/script.h"

/* From a client of its own, whose results nobody reads. */
static void send_a_wrong_call(void)
{
    struct arena arena = {0};
    struct buffer encoded = {0};
    struct call call = {1, world.clients.items[0]->revision, .operation = script_operation(&arena)};
    script_mutate(&operation_schema, &call.operation, &arena);
    message_encode(world_new_id(),
                   &(struct message){MESSAGE_CLIENT_POLL, .client_poll = {1, {&call, 1}}}, &encoded,
                   NULL);
    if (draw_below(&script, 4) == 1)
        script_garble(&encoded);
    head_receive(++world.connections, buffer_bytes(&encoded));
    buffer_free(&encoded);
    arena_clear(&arena);
}

static void mislead_the_coordinator(void)
{
    if (draw_below(&script, 2) && head_is_running())
        send_a_wrong_call();
    else
        script_tamper(TO_COORDINATOR);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    script_play((struct bytes){data, size}, mislead_the_coordinator, false);
    return 0;
}
