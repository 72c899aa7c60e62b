/* gangway-mpi as a client of the coordinator, which relays its questions to the first node. */
#include "agent/mpi/server.h"
#include "client/lib/operations.h"
#include "common/memory.h"

struct errand {
    struct operation *operation;
    errand_done *done;
    gangway_call *call;
    struct chain_link link;
};

static gangway_client *client;
static ev_io finished;
static struct chain errands;

/* If the node or the attempt is gone, the job is ending for a better reason than ours. */
static void on_result(gangway_call *call, const struct result *result)
{
    struct refusal refusal = result->refusal;
    if (call->operation->kind == OPERATION_NODE_ASK)
        answer_in(result, ANSWER_NOTES, &refusal);
    if (refusal.code == ERROR_UNAVAILABLE || refusal.code == ERROR_GONE ||
        refusal.code == ERROR_NOT_FOUND)
        call_move(&call->place, &client->delayed);
    else if (refusal.code || !result->payload)
        call_finish(call, GANGWAY_FAILED, refusal.message);
    else
        call_finish_with(call, &payload_schema, result->payload);
}

static void on_finished(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    void *tag;
    for (gangway_call *call; (call = gangway_next_finished(client, &tag));) {
        struct errand *errand = tag;
        chain_remove(&errands, &errand->link);
        const struct part *result = CHAIN_ITEM(call->parts.first, struct part, link);
        if (result)
            errand->done((const struct payload *)result->value);
        else
            give_up("the nodes cannot exchange MPI's start-up data: %s",
                    gangway_call_message(call));
        gangway_call_free(call);
        free(errand->operation);
        free(errand);
    }
}

static void call_for(struct errand *errand)
{
    errand->call = call_start(client, errand->operation, on_result, NULL);
    if (!errand->call)
        out_of_memory();
    gangway_call_watch(errand->call, errand);
}

bool errands_start(struct error *error)
{
    struct gangway_error cause;
    gangway_client *fresh =
        gangway_open(&(struct gangway_options){.address = orders.address,
                                               .token = orders.token,
                                               .connect_timeout_ms = GANGWAY_FOREVER},
                     &cause);
    if (!fresh)
        return fail(error, ERROR_FAILED, "%s", cause.message);
    ev_io_stop(EV_DEFAULT, &finished);
    EACH_IN_CHAIN (errand, errands, struct errand, link)
        gangway_call_free(errand->call);
    gangway_close(client);
    client = fresh;
    EACH_IN_CHAIN (errand, errands, struct errand, link)
        call_for(errand);
    ev_io_init(&finished, on_finished, gangway_descriptor(client), EV_READ);
    ev_io_start(EV_DEFAULT, &finished);
    return true;
}

static void start(const struct operation *operation, errand_done *done)
{
    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){schema_must_clone(&operation_schema, operation), .done = done};
    chain_append(&errands, &errand->link);
    call_for(errand);
}

void errand_show_job(errand_done *done)
{
    struct short_text id = id_text(orders.job);
    start(&(struct operation){OPERATION_JOB_SHOW, .job_show.reference = id.text}, done);
}

void errand_ask_first_node(const struct question *question, errand_done *done)
{
    start(&(struct operation){OPERATION_NODE_ASK, .node_ask = {layout.nodes.items[0], *question}},
          done);
}
