/* Decides whose bytes are written next, and holds the other ranks' lines meanwhile. */
#include "client/cli/merge.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    STREAMS = 2,
    BLOCK_BYTES = 4096,
    REDRAW_PATIENCE_MS = 200,
};

/* One stream of one rank. */
struct writer {
    uint32_t rank;
    struct chain_link link;
    int64_t since_ms;
    char *held;
    size_t size;
    size_t capacity;
    size_t whole_size; /* of the finished lines among them */
    uint64_t total;    /* ever written */
    bool broken;       /* its line was ended for it, so a newline that comes next is not needed */
};

static bool ends_line(char character)
{
    return character == '\n' || character == '\r';
}

void merger_break_line(struct merger *merger)
{
    if (merger->line == LINE_FRESH)
        return;
    merger->write(merger->context, "\n", 1);
    merger->line = LINE_FRESH;
    if (merger->last)
        merger->last->broken = true;
}

static void put(struct merger *merger, const char *data, size_t size)
{
    merger->write(merger->context, data, size);
    size_t start = size;
    while (start && !ends_line(data[start - 1]))
        start--;
    if (start || merger->line != LINE_OPEN)
        merger->redrawn = start ? data[start - 1] == '\r' : merger->line == LINE_RETURNED;
    if (start < size)
        merger->line = LINE_OPEN;
    else
        merger->line = data[size - 1] == '\r' ? LINE_RETURNED : LINE_FRESH;
}

static void put_tagged(struct merger *merger, uint32_t rank, const char *data, size_t size)
{
    char tag[16];
    size_t tag_size = (size_t)snprintf(tag, sizeof(tag), "[%u] ", rank);
    for (const char *end = data + size; data < end;) {
        const char *last = data;
        while (last + 1 < end && !ends_line(*last))
            last++;
        if (merger->line == LINE_FRESH ? *data != '\r'
                                       : merger->line == LINE_RETURNED && !ends_line(*data))
            put(merger, tag, tag_size);
        put(merger, data, (size_t)(last + 1 - data));
        data = last + 1;
    }
}

/* Writes the first `size` bytes that the writer holds: its finished lines, or all. */
static void release(struct merger *merger, struct writer *writer, size_t size)
{
    if (size == 0)
        return;
    size_t skipped = writer->broken && writer->held[0] == '\n';
    writer->broken = false;
    if (size > skipped) {
        if (merger->last != writer)
            merger_break_line(merger);
        merger->last = writer;
        if (merger->tagged)
            put_tagged(merger, writer->rank, writer->held + skipped, size - skipped);
        else
            put(merger, writer->held + skipped, size - skipped);
    }
    merger->held_bytes -= size;
    writer->size -= size;
    writer->whole_size = 0;
    memmove(writer->held, writer->held + size, writer->size);
    if (writer->size == 0) {
        chain_remove(&merger->waiting, &writer->link);
        free(writer->held);
        writer->held = NULL;
        writer->capacity = 0;
    }
}

/*
 * A stream that stops at a whole block is a buffer that filled, not a prompt. The rest of its line
 * may be long in coming, and the others should not wait for it.
 */
static bool shows_unfinished(const struct merger *merger, const struct writer *writer)
{
    return merger->alone || writer->total % BLOCK_BYTES != 0 || writer->size > BLOCK_BYTES;
}

static bool is_out_of_patience(const struct merger *merger, int64_t now_ms)
{
    int64_t patience_ms = merger->redrawn ? REDRAW_PATIENCE_MS : merger->patience_ms;
    EACH_IN_CHAIN (writer, merger->waiting, struct writer, link)
        if (writer->whole_size || shows_unfinished(merger, writer))
            return merger->held_bytes > MAX_HELD_BYTES ||
                   now_ms - MAX(writer->since_ms, merger->busy_ms) >= patience_ms;
    return false;
}

void merger_advance(struct merger *merger, int64_t now_ms)
{
    struct writer *owner = merger->line == LINE_OPEN ? merger->last : NULL;
    if (owner)
        release(merger, owner, owner->whole_size ?: owner->size);
    if (merger->line == LINE_OPEN && !is_out_of_patience(merger, now_ms))
        return;
    EACH_IN_CHAIN (writer, merger->waiting, struct writer, link) {
        if (writer->whole_size)
            writer->since_ms = now_ms;
        release(merger, writer, writer->whole_size);
    }
    EACH_IN_CHAIN (writer, merger->waiting, struct writer, link) {
        if (shows_unfinished(merger, writer)) {
            release(merger, writer, writer->size);
            merger->busy_ms = now_ms;
            return;
        }
    }
}

static struct writer *writer_for(struct merger *merger, uint32_t rank, int stream)
{
    uint32_t index = rank * STREAMS + (uint32_t)stream;
    while (merger->writers.count <= index)
        VECTOR_PUSH(merger->writers, NULL);
    if (!merger->writers.items[index]) {
        merger->writers.items[index] = NEW(struct writer);
        merger->writers.items[index]->rank = rank;
    }
    return merger->writers.items[index];
}

static void hold(struct merger *merger, struct writer *writer, const char *data, size_t size)
{
    if (!writer->held || writer->size + size > writer->capacity) {
        writer->capacity = writer->size + writer->size / 2 + size;
        writer->held = must_resize(writer->held, writer->capacity, 1);
    }
    memcpy(writer->held + writer->size, data, size);
    size_t whole = size;
    while (whole && !ends_line(data[whole - 1]))
        whole--;
    if (whole)
        writer->whole_size = writer->size + whole;
    writer->size += size;
    writer->total += size;
    merger->held_bytes += size;
    chain_append(&merger->waiting, &writer->link);
}

void merger_add(struct merger *merger, uint32_t rank, int stream, const char *data, size_t size,
                int64_t now_ms)
{
    if (size == 0)
        return;
    if (merger->alone && !merger->tagged) {
        put(merger, data, size);
        return;
    }
    struct writer *writer = writer_for(merger, rank, stream);
    if (writer->whole_size == 0)
        writer->since_ms = now_ms;
    if (writer == merger->last && size >= BLOCK_BYTES)
        merger->busy_ms = now_ms;
    hold(merger, writer, data, size);
    merger_advance(merger, now_ms);
}

void merger_flush(struct merger *merger)
{
    if (merger->last)
        release(merger, merger->last, merger->last->size);
    EACH_IN_CHAIN (writer, merger->waiting, struct writer, link)
        release(merger, writer, writer->size);
    EACH (writer, merger->writers)
        free(*writer);
    VECTOR_FREE(merger->writers);
    merger->last = NULL;
}
