/* The caller's side of a job's streams, and the subcalls that serve them. */
#include "client/lib/streams.h"

static struct piece *piece_new(struct gangway_piece piece)
{
    struct piece *copy = malloc(sizeof(*copy) + piece.size + 1);
    if (!copy)
        return NULL;
    *copy = (struct piece){.shown = piece};
    if (piece.size)
        memcpy(copy->bytes, piece.data, piece.size);
    copy->bytes[piece.size] = '\0';
    copy->shown.data = copy->bytes;
    return copy;
}

void streams_end(gangway_streams *streams, enum error_code code, const char *message)
{
    if (!streams->over)
        error_set(&streams->ending, code, "%s", message);
    streams->over = true;
}

struct piece *streams_add(gangway_streams *streams, enum gangway_piece_kind kind, uint32_t rank,
                          const void *data, size_t size)
{
    if (streams->over)
        return NULL;
    struct piece *piece =
        piece_new((struct gangway_piece){kind, streams->attempt->attempt, rank, data, size});
    if (!piece) {
        streams_end(streams, ERROR_NO_MEMORY, "out of memory");
        return NULL;
    }
    chain_append(&streams->pieces, &piece->link);
    streams->pieces_bytes += sizeof(*piece) + size;
    return piece;
}

static void serve_reads(gangway_streams *streams)
{
    EACH_IN_CHAIN (read, streams->reads, gangway_call, place.link) {
        struct piece *piece = CHAIN_ITEM(streams->pieces.first, struct piece, link);
        if (read->abandoned) {
            call_finish(read, GANGWAY_OK, "");
        } else if (piece) {
            chain_remove(&streams->pieces, &piece->link);
            streams->pieces_bytes -= sizeof(*piece) + piece->shown.size;
            read->piece = piece;
            call_finish(read, GANGWAY_OK, "");
        } else if (streams->over) {
            call_finish(read, public_code(streams->ending.code), streams->ending.message);
        }
    }
}

/* Hands pieces to reads, and starts the subcalls that are due. Every change ends with this. */
static void streams_advance(gangway_streams *streams)
{
    serve_reads(streams);
    output_advance(streams);
    input_advance(streams);
    /* Starting a subcall can fail, which ends the streams. */
    serve_reads(streams);
}

gangway_call *subcall_start(gangway_streams *streams, const struct operation *operation,
                            result_handler *on_result, void *context)
{
    if (streams->over || streams->client->failure.code)
        return NULL;
    gangway_call *subcall = call_new(streams->client);
    if (subcall) {
        subcall->abandoned = true;
        subcall->on_result = on_result;
        subcall->context = context;
        if (call_set_operation(subcall, operation)) {
            call_move(&subcall->record, &streams->subcalls);
            call_queue(subcall);
            return subcall;
        }
        call_run_out_of_memory(subcall);
    }
    streams_end(streams, ERROR_NO_MEMORY, "out of memory");
    return NULL;
}

gangway_streams *subcall_streams(gangway_call *subcall)
{
    if (subcall->record.chain)
        return CONTAINER_OF(subcall->record.chain, gangway_streams, subcalls);
    call_finish(subcall, GANGWAY_OK, "");
    return NULL;
}

void subcall_finish(gangway_streams *streams, gangway_call *subcall)
{
    call_finish(subcall, GANGWAY_OK, "");
    streams_advance(streams);
}

void subcall_retry(gangway_call *subcall)
{
    call_move(&subcall->place, &subcall->client->delayed);
}

gangway_streams *gangway_streams_open(gangway_client *client, const char *job_id, int32_t rank,
                                      int32_t attempt, unsigned flags)
{
    return gangway_streams_open_tail(client, job_id, rank, attempt, flags, -1);
}

gangway_streams *gangway_streams_open_tail(gangway_client *client, const char *job_id, int32_t rank,
                                           int32_t attempt, unsigned flags, int64_t lines)
{
    gangway_streams *streams = malloc(sizeof(*streams));
    if (!streams)
        return NULL;
    *streams = (gangway_streams){.client = client,
                                 .rank = {rank >= 0, rank},
                                 .flags = flags,
                                 .tail = {lines >= 0, lines},
                                 .sought = attempt < 0 ? GANGWAY_NEWEST : attempt};
    if (in_forked_child())
        return streams;
    client->references++;
    streams->over = !convert_id(job_id, "job", &streams->job, &streams->ending);
    pthread_mutex_lock(&client->lock);
    output_seek(streams);
    client_unlock(client);
    return streams;
}

/* Takes over `piece`, which is what a write sends. */
static gangway_call *start_waiting(gangway_streams *streams, struct chain *chain,
                                   struct piece *piece)
{
    pthread_mutex_lock(&streams->client->lock);
    gangway_call *call = call_new(streams->client);
    if (call && call->code == GANGWAY_PENDING) {
        call->piece = piece;
        call_move(&call->place, chain);
        streams_advance(streams);
    } else {
        free(piece);
    }
    client_unlock(streams->client);
    return call;
}

gangway_call *gangway_streams_read(gangway_streams *streams)
{
    if (!streams)
        return NULL;
    return in_forked_child() ? call_refuse(NULL, NULL)
                             : start_waiting(streams, &streams->reads, NULL);
}

static gangway_call *start_write(gangway_streams *streams, struct maybe_int attempt,
                                 const void *data, size_t size)
{
    if (!streams)
        return NULL;
    if (in_forked_child())
        return call_refuse(NULL, NULL);
    struct piece *piece = piece_new(
        (struct gangway_piece){.attempt = (uint32_t)attempt.value, .data = data, .size = size});
    if (!piece)
        return NULL;
    piece->for_attempt = attempt.set;
    return start_waiting(streams, &streams->input.writes, piece);
}

gangway_call *gangway_streams_write(gangway_streams *streams, const void *data, size_t size)
{
    return start_write(streams, (struct maybe_int){0}, data, size);
}

gangway_call *gangway_streams_write_attempt(gangway_streams *streams, uint32_t attempt,
                                            const void *data, size_t size)
{
    return start_write(streams, (struct maybe_int){true, attempt}, data, size);
}

void gangway_streams_resize(gangway_streams *streams, uint16_t rows, uint16_t columns)
{
    if (!streams || !rows || !columns || in_forked_child())
        return;
    pthread_mutex_lock(&streams->client->lock);
    streams->input.rows = rows;
    streams->input.columns = columns;
    streams->input.resized = true;
    streams_advance(streams);
    client_unlock(streams->client);
}

void gangway_streams_close(gangway_streams *streams)
{
    static const char message[] = "the streams were closed";
    if (!streams || in_forked_child())
        return;
    gangway_client *client = streams->client;
    pthread_mutex_lock(&client->lock);
    EACH_IN_CHAIN (subcall, streams->subcalls, gangway_call, record.link)
        call_move(&subcall->record, NULL);
    EACH_IN_CHAIN (read, streams->reads, gangway_call, place.link)
        call_finish(read, GANGWAY_CLOSED, message);
    EACH_IN_CHAIN (write, streams->input.writes, gangway_call, place.link)
        call_finish(write, GANGWAY_CLOSED, message);
    client_unlock(client);

    EACH_IN_CHAIN (piece, streams->pieces, struct piece, link)
        free(piece);
    output_drop_sources(streams);
    buffer_free(&streams->input.kept);
    free(streams->attempt);
    free(streams);
    client_release(client);
}
