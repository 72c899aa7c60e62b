/* An asker polls like a client, and takes each answer from a timer, outside the core's turn. */
#include "coordinator/http/askers.h"

#include "common/memory.h"
#include "protocol/message.h"

enum {
    PATIENCE_SECONDS = 12,
    /* The server numbers its connections upward, and these are the last numbers that there are. */
    CONNECTION_NUMBERS = 1 << 24,
};

/* With NULL it only polls. */
void asker_ask(struct asker *asker, const struct operation *operation)
{
    struct call call = {.number = ++asker->polls};
    if (operation)
        call.operation = *operation;
    struct message poll = {MESSAGE_CLIENT_POLL,
                           .client_poll = {asker->polls, {&call, operation != NULL}}};
    struct buffer encoded = {0};
    if (!message_encode(asker->client, &poll, &encoded, NULL))
        out_of_memory();
    asker->all->request(asker->all->context, asker->connection, asker->principal,
                        buffer_bytes(&encoded));
    buffer_free(&encoded);
}

static void take_results(struct asker *asker, const struct results *results)
{
    const struct result *result = results->items.count ? results->items.items : NULL;
    const struct refusal *refusal = result ? &result->refusal : results->shut_out;
    const struct payload *payload = result ? result->payload : NULL;
    if (payload && payload->kind == PAYLOAD_ANSWER && payload->answer.kind == ANSWER_REFUSAL)
        refusal = &payload->answer.refusal;
    if (refusal && refusal->code)
        asker->told(asker, refusal, NULL);
    else if (payload)
        asker->told(asker, NULL, payload);
    else
        asker_ask(asker, NULL);
}

static void on_answered(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct asker *asker = CONTAINER_OF(timer, struct asker, answered);
    struct arena arena = {0};
    struct envelope envelope;
    struct buffer answer = asker->answer;
    asker->answer = (struct buffer){0};
    if (message_decode(buffer_bytes(&answer), &arena, &envelope, NULL))
        take_results(asker, &envelope.body.results);
    arena_clear(&arena);
    buffer_free(&answer);
}

static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct asker *asker = CONTAINER_OF(timer, struct asker, deadline);
    asker->told(asker, &(struct refusal){ERROR_UNAVAILABLE, "no answer came in time"}, NULL);
}

void asker_open(struct asker *asker, struct askers *all, struct principal principal,
                asker_told *told)
{
    *asker = (struct asker){all, .connection = UINT32_MAX - all->opened++ % CONNECTION_NUMBERS,
                            .principal = principal, .client = id_random(), .told = told};
    chain_append(&all->all, &asker->link);
    ev_timer_init(&asker->answered, on_answered, 0, 0);
    ev_timer_init(&asker->deadline, on_deadline, PATIENCE_SECONDS, 0);
    ev_timer_start(all->loop, &asker->deadline);
}

void asker_close(struct asker *asker)
{
    struct askers *all = asker->all;
    ev_timer_stop(all->loop, &asker->answered);
    ev_timer_stop(all->loop, &asker->deadline);
    chain_remove(&all->all, &asker->link);
    all->closed(all->context, asker->connection, true);
    buffer_free(&asker->answer);
}

bool askers_take_answer(struct askers *all, uint32_t connection, struct bytes bytes)
{
    EACH_IN_CHAIN (asker, all->all, struct asker, link) {
        if (asker->connection != connection)
            continue;
        buffer_free(&asker->answer);
        if (!buffer_append(&asker->answer, bytes))
            out_of_memory();
        ev_timer_start(all->loop, &asker->answered);
        return true;
    }
    return false;
}

void askers_give_up(struct askers *all)
{
    EACH_IN_CHAIN (asker, all->all, struct asker, link)
        asker->told(asker, &(struct refusal){ERROR_UNAVAILABLE, "the coordinator is stopping"},
                    NULL);
}
