/*
 * Reading a job's output: find an attempt, ask each of its nodes for what follows the cursors until
 * it has no more, then find the next. A cursor moves only when its bytes have arrived, so a
 * question that is repeated after an outage loses and repeats nothing.
 */
#include "client/lib/streams.h"
#include "common/clock.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    /* Past this no node is asked for more, though each may still be answering once. */
    READ_AHEAD_BYTES = 1 << 20,
    /* For a node that is silent but not declared dead, when the output is not followed. */
    SILENCE_PATIENCE_MS = 10000,
};

static bool follows(const gangway_streams *streams)
{
    return streams->flags & GANGWAY_STREAMS_FOLLOW;
}

__attribute__((format(printf, 3, 4))) static struct piece *
add_sentence(gangway_streams *streams, enum gangway_piece_kind kind, const char *format, ...)
{
    char text[MAX_SENTENCE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    text_make_printable(text);
    return streams_add(streams, kind, 0, text, strlen(text));
}

static void mark_lost_stdout(struct piece *missing, bool lost)
{
    if (missing)
        missing->lost_stdout = lost;
}

void output_drop_sources(gangway_streams *streams)
{
    EACH (source, streams->sources)
        free(source->cursors.items);
    free(streams->sources.items);
    streams->sources.items = NULL;
    streams->sources.count = 0;
}

static void end_attempt(gangway_streams *streams)
{
    output_drop_sources(streams);
    streams_add(streams, GANGWAY_PIECE_ENDED, 0, "", 0);
    streams->sought = (int64_t)streams->attempt->attempt + 1;
    if (streams->flags & GANGWAY_STREAMS_RESTARTS)
        output_seek(streams);
    else
        streams_end(streams, ERROR_NONE, "");
}

static void end_source(gangway_streams *streams, struct source *source)
{
    source->done = true;
    if (--streams->sources_left == 0)
        end_attempt(streams);
}

/* NULL, with the streams ended, when memory runs out. */
static struct output_cursor *cursor_for(gangway_streams *streams, struct source *source,
                                        uint32_t rank, enum stream stream)
{
    struct output_cursor_list *cursors = &source->cursors;
    EACH (cursor, *cursors)
        if (cursor->rank == rank && cursor->stream == stream)
            return cursor;
    struct output_cursor *items = reallocarray(cursors->items, cursors->count + 1, sizeof(*items));
    if (!items) {
        streams_end(streams, ERROR_NO_MEMORY, "out of memory");
        return NULL;
    }
    cursors->items = items;
    items[cursors->count] = (struct output_cursor){.rank = rank, .stream = stream};
    return &items[cursors->count++];
}

static void take_chunk(gangway_streams *streams, struct source *source,
                       const struct output_chunk *chunk)
{
    struct output_cursor *cursor = cursor_for(streams, source, chunk->rank, chunk->stream);
    if (!cursor)
        return;
    if (chunk->offset > cursor->offset) {
        struct piece *gap = add_sentence(
            streams, GANGWAY_PIECE_MISSING,
            "%lld bytes of rank %u's %s are missing here: node %s had no room to keep them",
            (long long)(chunk->offset - cursor->offset), chunk->rank,
            stream_names.items[chunk->stream], source->node);
        mark_lost_stdout(gap, chunk->stream == STREAM_OUT);
    }
    cursor->offset = chunk->offset + (int64_t)chunk->data.size;
    /* Stop at the present size, or reading a rank that writes faster than we read never ends. */
    if (!follows(streams) && !cursor->enough)
        cursor->enough = chunk->stream_size;
    if (chunk->data.size)
        streams_add(streams,
                    chunk->stream == STREAM_ERR ? GANGWAY_PIECE_STDERR : GANGWAY_PIECE_STDOUT,
                    chunk->rank, chunk->data.data, chunk->data.size);
}

static void take_output(gangway_streams *streams, struct source *source,
                        const struct output *output)
{
    source->heard_us = clock_now().steady_us;
    source->tail.set = false;
    EACH (found, output->cursors) {
        struct output_cursor *cursor = cursor_for(streams, source, found->rank, found->stream);
        if (cursor)
            *cursor = *found;
    }
    EACH (chunk, output->chunks)
        take_chunk(streams, source, chunk);
    if (*output->trouble && !source->told_trouble) {
        source->told_trouble = true;
        add_sentence(streams, GANGWAY_PIECE_MISSING, "some output on node %s was not kept: %s",
                     source->node, output->trouble);
    }
    if (output->finished || (!follows(streams) && !output->more))
        end_source(streams, source);
}

static bool is_worth_retrying(const gangway_streams *streams, const struct source *source,
                              const struct refusal *refusal)
{
    int64_t silent_ms = (clock_now().steady_us - source->heard_us) / MILLISECOND_US;
    return refusal->code == ERROR_UNAVAILABLE &&
           (follows(streams) || silent_ms < SILENCE_PATIENCE_MS);
}

static void on_output(gangway_call *subcall, const struct result *result)
{
    struct source *source = subcall->context;
    gangway_streams *streams = subcall_streams(subcall);
    if (!streams)
        return;
    struct refusal refusal;
    const struct answer *answer = answer_in(result, ANSWER_OUTPUT, &refusal);
    if (!answer && is_worth_retrying(streams, source, &refusal)) {
        subcall_retry(subcall);
        return;
    }
    source->asked = false;
    if (answer) {
        take_output(streams, source, &answer->output);
    } else if (result->refusal.code == ERROR_REFUSED || result->refusal.code == ERROR_TOKEN) {
        streams_end(streams, refusal.code, refusal.message);
    } else {
        struct piece *rest =
            add_sentence(streams, GANGWAY_PIECE_MISSING, "output on node %s cannot be read: %s",
                         source->node, refusal.message);
        mark_lost_stdout(rest, true);
        end_source(streams, source);
    }
    subcall_finish(streams, subcall);
}

void output_advance(gangway_streams *streams)
{
    if (streams->pieces_bytes > READ_AHEAD_BYTES)
        return;
    EACH (source, streams->sources) {
        if (source->asked || source->done)
            continue;
        struct read_output read = {streams->job,
                                   streams->attempt->attempt,
                                   streams->rank,
                                   source->cursors,
                                   follows(streams),
                                   source->tail,
                                   NULL};
        struct operation ask = {
            OPERATION_NODE_ASK,
            .node_ask = {source->node, {QUESTION_READ_OUTPUT, .read_output = read}}};
        source->heard_us = clock_now().steady_us;
        source->asked = subcall_start(streams, &ask, on_output, source) != NULL;
    }
}

/* The one node that has the rank that is wanted, where the view tells; otherwise NULL. */
static const char *only_node(const gangway_streams *streams, const struct job_view *job)
{
    if (!streams->rank.set || job->attempt != streams->attempt->attempt)
        return NULL;
    EACH (rank, job->ranks)
        if (rank->rank == streams->rank.value && *rank->node)
            return rank->node;
    return NULL;
}

static void begin_attempt(gangway_streams *streams, const struct job_view *job,
                          const struct attempt_view *attempt)
{
    if (streams->attempt && attempt > job->attempts.items)
        add_sentence(streams, GANGWAY_PIECE_NOTE, "attempt %u follows attempt %u: %s",
                     attempt->attempt, attempt[-1].attempt, attempt[-1].outcome);
    free(streams->attempt);
    streams->attempt = schema_clone(&attempt_view_schema, attempt);
    streams->sources.items = calloc(attempt->nodes.count + 1, sizeof(struct source));
    if (!streams->attempt || !streams->sources.items) {
        streams_end(streams, ERROR_NO_MEMORY, "out of memory");
        return;
    }
    const char *only = only_node(streams, job);
    EACH (node, streams->attempt->nodes)
        if (!only || strcmp(*node, only) == 0)
            streams->sources.items[streams->sources.count++] =
                (struct source){*node, .tail = streams->tail};
    streams->tail.set = false;
    streams->sources_left = streams->sources.count;
    streams_add(streams, GANGWAY_PIECE_STARTED, 0, "", 0);
    input_begin_attempt(streams);
    if (streams->sources_left == 0)
        end_attempt(streams);
}

static void take_job(gangway_streams *streams, const struct job_view *job)
{
    struct error error;
    bool named = streams->sought != GANGWAY_NEWEST && !(streams->flags & GANGWAY_STREAMS_RESTARTS);
    if (streams->sought == GANGWAY_NEWEST)
        streams->sought =
            job->attempts.count ? job->attempts.items[job->attempts.count - 1].attempt : 0;
    const struct attempt_view *found = NULL;
    EACH (attempt, job->attempts)
        if (!found && attempt->attempt >= streams->sought)
            found = attempt;
    bool may_start = follows(streams) && (job->state == JOB_PENDING || job->state == JOB_RUNNING);

    if (job->array) {
        streams_end(streams, ERROR_REFUSED, "an array has no output of its own: read its jobs'");
    } else if (streams->rank.set && streams->rank.value >= (job->ranks.count ?: MAX_BUNDLES)) {
        error_set(&error, ERROR_NOT_FOUND, "the job has no rank %lld",
                  (long long)streams->rank.value);
        streams_end(streams, error.code, error.message);
    } else if (found && (!named || found->attempt == streams->sought)) {
        begin_attempt(streams, job, found);
    } else if (!found && may_start) {
        streams->tail.set = false;
        output_seek(streams);
    } else {
        error_set(&error, named ? ERROR_NOT_FOUND : ERROR_NONE, "the job has no attempt %lld",
                  (long long)streams->sought);
        streams_end(streams, error.code, error.message);
    }
}

static void on_job(gangway_call *subcall, const struct result *result)
{
    gangway_streams *streams = subcall_streams(subcall);
    if (!streams)
        return;
    if (result->refusal.code)
        streams_end(streams, result->refusal.code, result->refusal.message);
    else if (!result->payload || result->payload->kind != PAYLOAD_JOB)
        streams_end(streams, ERROR_FAILED, "the coordinator answered another question");
    else
        take_job(streams, &result->payload->job);
    subcall_finish(streams, subcall);
}

void output_seek(gangway_streams *streams)
{
    struct short_text id = id_text(streams->job);
    struct operation show = {OPERATION_JOB_SHOW, .job_show.reference = id.text};
    struct operation wait = {OPERATION_JOB_WAIT,
                             .job_wait = {streams->job, .attempt = {true, streams->sought}}};
    bool waits = follows(streams) && streams->sought != GANGWAY_NEWEST;
    subcall_start(streams, waits ? &wait : &show, on_job, NULL);
}
