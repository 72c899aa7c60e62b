/* A reader asks for the job, then where its rank's last lines begin, and then for those. */
#include "coordinator/http/output.h"

#include "common/memory.h"
#include "protocol/message.h"

#include <microhttpd.h>
#include <stdio.h>
#include <string.h>

enum {
    PATIENCE_SECONDS = 12,
    /* The server numbers its connections upward, and these are the last numbers that there are. */
    CONNECTION_NUMBERS = 1 << 24,
};

struct reader {
    struct output_readers *readers;
    struct chain_link link;
    uint32_t connection;
    struct principal principal;
    struct id client;
    int64_t polls;
    uint32_t rank;
    struct operation *ask; /* the newest question to the node */
    struct buffer answer;
    ev_timer answered;
    ev_timer deadline;
    output_done *done;
    void *context;
};

static void finish(struct reader *reader, unsigned status, const char *text)
{
    struct output_readers *readers = reader->readers;
    ev_timer_stop(readers->loop, &reader->answered);
    ev_timer_stop(readers->loop, &reader->deadline);
    chain_remove(&readers->all, &reader->link);
    readers->closed(readers->context, reader->connection, true);
    reader->done(reader->context, status, text);
    buffer_free(&reader->answer);
    free(reader->ask);
    free(reader);
}

/* With NULL it only polls. */
static void send_call(struct reader *reader, const struct operation *operation)
{
    struct call call = {.number = ++reader->polls};
    if (operation)
        call.operation = *operation;
    struct message poll = {MESSAGE_CLIENT_POLL,
                           .client_poll = {reader->polls, {&call, operation != NULL}}};
    struct buffer encoded = {0};
    if (!message_encode(reader->client, &poll, &encoded, NULL))
        out_of_memory();
    reader->readers->request(reader->readers->context, reader->connection, reader->principal,
                             buffer_bytes(&encoded));
    buffer_free(&encoded);
}

static void ask_node(struct reader *reader, const char *node, struct read_output read)
{
    struct operation *previous = reader->ask;
    reader->ask = schema_must_clone(
        &operation_schema,
        &(struct operation){OPERATION_NODE_ASK,
                            .node_ask = {node, {QUESTION_READ_OUTPUT, .read_output = read}}});
    free(previous);
    send_call(reader, reader->ask);
}

static void take_job(struct reader *reader, const struct job_view *job)
{
    const struct attempt_view *attempt =
        job->attempts.count ? &job->attempts.items[job->attempts.count - 1] : NULL;
    if (!attempt || reader->rank >= job->ranks.count) {
        finish(reader, MHD_HTTP_NOT_FOUND,
               attempt ? "The job has no such rank.\n" : "The job has not started.\n");
        return;
    }
    const char *node = reader->rank || !attempt->nodes.count ? job->ranks.items[reader->rank].node
                                                             : attempt->nodes.items[0];
    ask_node(
        reader, node,
        (struct read_output){
            job->id, attempt->attempt, {true, reader->rank}, .tail = {true, SHOWN_OUTPUT_LINES}});
}

static void take_output(struct reader *reader, const struct output *output)
{
    struct read_output read = reader->ask->node_ask.question.read_output;
    if (output->cursors.count) {
        read.tail.set = false;
        EACH (found, output->cursors)
            EACH (known, read.cursors)
                if (known->stream == found->stream)
                    *known = *found;
        if (!read.cursors.count)
            read.cursors = output->cursors;
        ask_node(reader, reader->ask->node_ask.node, read);
        return;
    }
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        out_of_memory();
    EACH (chunk, output->chunks) {
        fprintf(out, "==> rank %u, %s <==\n", chunk->rank, stream_names.items[chunk->stream]);
        for (size_t i = 0; i < chunk->data.size; i++)
            fputc(chunk->data.data[i] ?: ' ', out);
        fputc('\n', out);
    }
    if (output->more)
        fputs("There is more than fits here: 'gangway job logs' has it.\n", out);
    fclose(out);
    finish(reader, MHD_HTTP_OK, size ? text : "The rank has written nothing.\n");
    free(text);
}

static void take_results(struct reader *reader, const struct results *results)
{
    const struct result *result = results->items.count ? results->items.items : NULL;
    const struct refusal *refusal = result ? &result->refusal : results->shut_out;
    const struct payload *payload = result ? result->payload : NULL;
    if (payload && payload->kind == PAYLOAD_ANSWER && payload->answer.kind == ANSWER_REFUSAL)
        refusal = &payload->answer.refusal;
    if (refusal && refusal->code)
        finish(reader,
               refusal->code == ERROR_REFUSED || refusal->code == ERROR_TOKEN ? MHD_HTTP_FORBIDDEN
               : refusal->code == ERROR_UNAVAILABLE ? MHD_HTTP_SERVICE_UNAVAILABLE
                                                    : MHD_HTTP_NOT_FOUND,
               refusal->message);
    else if (!payload)
        send_call(reader, NULL);
    else if (payload->kind == PAYLOAD_JOB)
        take_job(reader, &payload->job);
    else if (payload->answer.kind == ANSWER_OUTPUT)
        take_output(reader, &payload->answer.output);
}

static void on_answered(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct reader *reader = CONTAINER_OF(timer, struct reader, answered);
    struct arena arena = {0};
    struct envelope envelope;
    struct buffer answer = reader->answer;
    reader->answer = (struct buffer){0};
    if (message_decode(buffer_bytes(&answer), &arena, &envelope, NULL))
        take_results(reader, &envelope.body.results);
    arena_clear(&arena);
    buffer_free(&answer);
}

static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    finish(CONTAINER_OF(timer, struct reader, deadline), MHD_HTTP_SERVICE_UNAVAILABLE,
           "No answer came in time.\n");
}

void output_read(struct output_readers *readers, struct principal principal, const char *job,
                 uint32_t rank, output_done *done, void *context)
{
    struct reader *reader = NEW(struct reader);
    *reader = (struct reader){readers,
                              .connection = UINT32_MAX - readers->opened++ % CONNECTION_NUMBERS,
                              .principal = principal,
                              .client = id_random(),
                              .rank = rank,
                              .done = done,
                              .context = context};
    chain_append(&readers->all, &reader->link);
    ev_timer_init(&reader->answered, on_answered, 0, 0);
    ev_timer_init(&reader->deadline, on_deadline, PATIENCE_SECONDS, 0);
    ev_timer_start(readers->loop, &reader->deadline);
    send_call(reader, &(struct operation){OPERATION_JOB_SHOW, .job_show.reference = job});
}

bool output_take_answer(struct output_readers *readers, uint32_t connection, struct bytes bytes)
{
    EACH_IN_CHAIN (reader, readers->all, struct reader, link) {
        if (reader->connection != connection)
            continue;
        buffer_free(&reader->answer);
        if (!buffer_append(&reader->answer, bytes))
            out_of_memory();
        ev_timer_start(readers->loop, &reader->answered);
        return true;
    }
    return false;
}

void output_give_up(struct output_readers *readers)
{
    EACH_IN_CHAIN (reader, readers->all, struct reader, link)
        finish(reader, MHD_HTTP_SERVICE_UNAVAILABLE, "The coordinator is stopping.\n");
}
