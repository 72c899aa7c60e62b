/*
 * Sending a job's input to the node of rank 0, one question at a time. Each carries its offset, so
 * a repeat adds nothing. A later attempt starts again from the first byte: of what was kept for
 * it here, or of what the caller writes to that attempt.
 */
#include "client/lib/streams.h"

#include <sys/param.h>

enum {
    MAX_WRITE_BYTES = 256 << 10,
    MAX_KEPT_MIB = 64,
};

static gangway_call *first_write(const gangway_streams *streams)
{
    return CHAIN_ITEM(streams->input.writes.first, gangway_call, place.link);
}

static void finish_write(gangway_streams *streams, gangway_call *write, enum gangway_code code)
{
    streams->input.first_taken = 0;
    free(write->piece);
    write->piece = NULL;
    call_finish(write, code, "the job reads no more input");
}

static bool is_replaying(const gangway_streams *streams)
{
    return (size_t)streams->input.offset < buffer_bytes(&streams->input.kept).size;
}

static void keep(gangway_streams *streams, struct bytes taken)
{
    struct buffer *kept = &streams->input.kept;
    if (streams->input.forgotten || streams->input.by_attempt ||
        streams->flags & GANGWAY_STREAMS_TYPED)
        return;
    if (buffer_bytes(kept).size + taken.size > MAX_KEPT_MIB << 20 || !buffer_append(kept, taken)) {
        buffer_free(kept);
        streams->input.forgotten = true;
    }
}

static void take_receipt(gangway_streams *streams, const struct write_input *sent,
                         const struct input_taken *receipt)
{
    size_t taken = 0;
    if (receipt->offset > sent->offset)
        taken = MIN((size_t)(receipt->offset - sent->offset), sent->data.size);
    bool was_replay = is_replaying(streams);
    streams->input.offset += (int64_t)taken;
    streams->input.closed = receipt->closed || sent->end;
    if (was_replay)
        return;
    keep(streams, (struct bytes){sent->data.data, taken});
    streams->input.first_taken += taken;
    gangway_call *write = first_write(streams);
    if (write && taken && streams->input.first_taken == write->piece->shown.size)
        finish_write(streams, write, GANGWAY_OK);
}

static void on_receipt(gangway_call *subcall, const struct result *result)
{
    gangway_streams *streams = subcall_streams(subcall);
    if (!streams)
        return;
    const struct write_input *sent = &subcall->operation->node_ask.question.write_input;
    struct refusal refusal;
    const struct answer *answer = answer_in(result, ANSWER_INPUT, &refusal);
    bool current = !streams->over && sent->attempt == streams->attempt->attempt;
    if (current && !answer && refusal.code == ERROR_UNAVAILABLE) {
        subcall_retry(subcall);
        return;
    }
    streams->input.asked = false;
    if (current)
        take_receipt(streams, sent,
                     answer ? &answer->input : &(struct input_taken){.closed = true});
    subcall_finish(streams, subcall);
}

void input_begin_attempt(gangway_streams *streams)
{
    if (streams->input.forgotten) {
        struct error error;
        error_set(&error, ERROR_FAILED,
                  "attempt %u needs the job's standard input again, but that was past the %d MiB "
                  "that are kept: let the program open a file instead",
                  streams->attempt->attempt, MAX_KEPT_MIB);
        streams_end(streams, error.code, error.message);
    }
    streams->input.ended &= !streams->input.by_attempt;
    streams->input.offset = 0;
    streams->input.closed = streams->attempt->nodes.count == 0;
    streams->input.resized = streams->input.rows != 0;
}

static void send_input(gangway_streams *streams, const gangway_call *write)
{
    struct write_input sent = {.job = streams->job,
                               .attempt = streams->attempt->attempt,
                               .offset = streams->input.offset,
                               .end = streams->input.ended && !is_replaying(streams),
                               .rows = streams->input.resized ? streams->input.rows : 0,
                               .columns = streams->input.resized ? streams->input.columns : 0};
    struct bytes kept = buffer_bytes(&streams->input.kept);
    if (is_replaying(streams))
        sent.data = (struct bytes){kept.data + sent.offset,
                                   MIN(kept.size - (size_t)sent.offset, MAX_WRITE_BYTES)};
    else if (write)
        sent.data = (struct bytes){
            (const uint8_t *)write->piece->bytes + streams->input.first_taken,
            MIN(write->piece->shown.size - streams->input.first_taken, MAX_WRITE_BYTES)};
    struct operation ask = {OPERATION_NODE_ASK,
                            .node_ask = {streams->attempt->nodes.items[0],
                                         {QUESTION_WRITE_INPUT, .write_input = sent}}};
    streams->input.resized = false;
    streams->input.asked = subcall_start(streams, &ask, on_receipt, NULL) != NULL;
}

/* Attempts are read in order, so one that is not the latest found is over, or was never begun. */
static bool is_for_another_attempt(const gangway_streams *streams, const struct piece *piece)
{
    return piece->for_attempt &&
           (!streams->attempt || piece->shown.attempt != streams->attempt->attempt);
}

void input_advance(gangway_streams *streams)
{
    gangway_call *write;
    while ((write = first_write(streams))) {
        streams->input.by_attempt |= write->piece->for_attempt;
        if (is_for_another_attempt(streams, write->piece)) {
            finish_write(streams, write, GANGWAY_GONE);
            continue;
        }
        bool is_end = write->piece->shown.size == 0;
        if (!is_end && !streams->over && !streams->input.ended)
            break;
        streams->input.ended |= is_end;
        finish_write(streams, write, is_end ? GANGWAY_OK : GANGWAY_GONE);
    }
    bool has_news =
        write || is_replaying(streams) || streams->input.ended || streams->input.resized;
    if (has_news && streams->sources.count && !streams->input.asked && !streams->input.closed)
        send_input(streams, write);
}
