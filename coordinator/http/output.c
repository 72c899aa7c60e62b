/* A reader asks for the job, then where its rank's last lines begin, and then for those. */
#include "coordinator/http/output.h"

#include "common/memory.h"

#include <stdio.h>

struct reader {
    struct asker asker;
    struct visitor visitor;
    uint32_t rank;
    struct operation *ask; /* the newest question to the node */
};

static void end(struct reader *reader)
{
    asker_close(&reader->asker);
    free(reader->ask);
    free(reader);
}

static void finish(struct reader *reader, unsigned status, const char *text)
{
    visitor_answer_text(reader->visitor, status, text);
    end(reader);
}

static void ask_node(struct reader *reader, const char *node, struct read_output read)
{
    struct operation *previous = reader->ask;
    reader->ask = schema_must_clone(
        &operation_schema,
        &(struct operation){OPERATION_NODE_ASK,
                            .node_ask = {node, {QUESTION_READ_OUTPUT, .read_output = read}}});
    free(previous);
    asker_ask(&reader->asker, reader->ask);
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

static void on_told(struct asker *asker, const struct refusal *refusal,
                    const struct payload *payload)
{
    struct reader *reader = CONTAINER_OF(asker, struct reader, asker);
    if (!payload) {
        visitor_refuse(reader->visitor, refusal);
        end(reader);
    } else if (payload->kind == PAYLOAD_JOB) {
        take_job(reader, &payload->job);
    } else if (payload->answer.kind == ANSWER_OUTPUT) {
        take_output(reader, &payload->answer.output);
    }
}

void output_read(struct askers *askers, struct principal principal, const char *job, uint32_t rank,
                 struct visitor visitor)
{
    struct reader *reader = NEW(struct reader);
    *reader = (struct reader){.visitor = visitor, .rank = rank};
    asker_open(&reader->asker, askers, principal, on_told);
    asker_ask(&reader->asker, &(struct operation){OPERATION_JOB_SHOW, .job_show.reference = job});
}
