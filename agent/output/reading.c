#include "agent/output/reading.h"

#include "agent/output/segments.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* For one answer, so that a long way back holds the agent up no more than a read does. */
    MAX_SOUGHT_BYTES = 4 << 20,
    SEEK_STEP_BYTES = 16 << 10,
};

/* One stream's segments. */
struct row {
    const struct segment *first;
    const struct segment *end;
};

/* The next part of a stream that a reader has not seen. */
struct unread {
    struct segment segment;
    int64_t offset;
    int64_t size;
    int64_t stream_size;
};

struct reading {
    int folder;
    struct output_cursor_list cursors; /* sorted */
    VECTOR(struct unread) unread;
    int64_t sought_bytes;
    struct output output;
    struct arena *arena;
};

static int compare_cursors(const void *left, const void *right)
{
    const struct output_cursor *a = left;
    const struct output_cursor *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->stream, b->stream);
}

static int compare_chunks(const void *left, const void *right)
{
    const struct output_chunk *a = left;
    const struct output_chunk *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->stream, b->stream);
}

static int compare_sizes(const void *a, const void *b)
{
    return COMPARE(((const struct unread *)a)->size, ((const struct unread *)b)->size);
}

/* -1 if it cannot. A segment that has just been deleted is no trouble: the next read finds a gap.
 */
static ssize_t read_at(struct reading *reading, struct segment segment, int64_t offset, void *data,
                       size_t size)
{
    int file = openat(reading->folder, segment_name(segment).text, O_RDONLY | O_CLOEXEC);
    ssize_t count = file < 0 ? -1 : pread(file, data, size, offset - segment.start);
    if (count < 0 && errno == ENOENT)
        reading->output.more = true;
    else if (count < 0)
        reading->output.trouble =
            arena_format(reading->arena, "cannot read the output of rank %u: %m", segment.rank);
    if (file >= 0)
        close(file);
    return count;
}

static int64_t stream_size(const struct reading *reading, struct row row)
{
    const struct segment *last = row.end - 1;
    return last->start + MAX(segment_size(reading->folder, *last), 0);
}

static void find_unread(struct reading *reading, struct row row, int64_t offset)
{
    const struct segment *at = row.first;
    while (at + 1 < row.end && at[1].start <= offset)
        at++;
    for (; at < row.end; at++) {
        struct segment segment = *at;
        /* A listing can miss a file that is made meanwhile, and yet have a later one. */
        struct segment next = {at->rank, at->stream, offset};
        if (at->start > offset && segment_size(reading->folder, next) > 0)
            segment = next;
        int64_t size = segment_size(reading->folder, segment);
        int64_t from = MAX(offset, segment.start);
        if (size < 0 || (from == offset && segment.start + size <= offset))
            continue;
        VECTOR_PUSH(reading->unread, (struct unread){segment, from, segment.start + size - from,
                                                     stream_size(reading, row)});
        reading->output.more |= at + 1 < row.end || segment.start != at->start;
        return;
    }
}

static void add_chunk(struct reading *reading, const struct unread *unread, int64_t size)
{
    uint8_t *data = ARENA_NEW(reading->arena, uint8_t, (size_t)size + 1);
    ssize_t count = read_at(reading, unread->segment, unread->offset, data, (size_t)size);
    if (count < 0)
        return;
    reading->output.more |= count < unread->size;
    reading->output.chunks.items[reading->output.chunks.count++] =
        (struct output_chunk){unread->segment.rank,
                              unread->segment.stream,
                              unread->offset,
                              {data, (size_t)count},
                              unread->stream_size};
}

/* The shortest go first, and what they leave of their share goes to the others. */
static void add_chunks(struct reading *reading)
{
    SORT(reading->unread, compare_sizes);
    uint32_t streams_left = reading->unread.count;
    reading->output.chunks.items = ARENA_NEW(reading->arena, struct output_chunk, streams_left);
    int64_t room = MAX_OUTPUT_ANSWER_BYTES;
    EACH (unread, reading->unread) {
        int64_t share = room / streams_left--;
        int64_t size = MIN(unread->size, share);
        add_chunk(reading, unread, size);
        room -= size;
    }
    SORT(reading->output.chunks, compare_chunks);
}

/* Goes back over a few bytes that end at the cursor, or else over the gap that does. */
static void step_back(struct reading *reading, struct row row, struct output_cursor *cursor)
{
    const struct segment *at = row.end - 1;
    while (at > row.first && at->start >= cursor->offset)
        at--;
    int64_t end = MIN(cursor->offset, at->start + MAX(segment_size(reading->folder, *at), 0));
    int64_t start = MAX(at->start, end - SEEK_STEP_BYTES);
    reading->sought_bytes += SEEK_STEP_BYTES;
    char data[SEEK_STEP_BYTES];
    ssize_t count = start < end ? read_at(reading, *at, start, data, (size_t)(end - start)) : 0;
    cursor->offset = start < cursor->offset ? start : 0;
    for (const char *newline; count > 0 && (newline = memrchr(data, '\n', (size_t)count));) {
        count = newline - data;
        if (--cursor->lines_back == 0) {
            cursor->offset = start + count + 1;
            return;
        }
    }
}

static void seek(struct reading *reading, struct row row, struct output_cursor cursor)
{
    while (cursor.lines_back > 0 && cursor.offset > 0 && reading->sought_bytes < MAX_SOUGHT_BYTES)
        step_back(reading, row, &cursor);
    if (cursor.offset == 0)
        cursor.lines_back = 0;
    reading->output.cursors.items[reading->output.cursors.count++] = cursor;
}

/* The last byte is passed over: it ends the last line, whether it is a newline or not. */
static struct output_cursor tail_cursor(const struct reading *reading, struct row row,
                                        int64_t lines)
{
    int64_t offset = stream_size(reading, row) - (lines > 0);
    return (struct output_cursor){row.first->rank, row.first->stream, MAX(offset, 0),
                                  .lines_back = lines};
}

static struct output_cursor cursor_of(const struct reading *reading, struct row row)
{
    struct output_cursor cursor = {.rank = row.first->rank, .stream = row.first->stream};
    const struct output_cursor *given = bsearch(
        &cursor, reading->cursors.items, reading->cursors.count, sizeof(cursor), compare_cursors);
    return given && given->offset > 0 ? *given : cursor;
}

struct output read_segments(int folder, const struct read_output *request, struct arena *arena)
{
    struct reading reading = {folder, .arena = arena};
    reading.cursors.items = ARENA_NEW(arena, struct output_cursor, request->cursors.count);
    EACH (cursor, request->cursors)
        reading.cursors.items[reading.cursors.count++] = *cursor;
    SORT(reading.cursors, compare_cursors);

    struct segments segments = segments_list(folder);
    reading.output.cursors.items = ARENA_NEW(arena, struct output_cursor, segments.all.count);
    for (uint32_t i = 0; i < segments.all.count;) {
        const struct segment *first = &segments.all.items[i];
        struct row row = {first, segments_stream_end(&segments, first)};
        i += (uint32_t)(row.end - first);
        if (request->rank.set && request->rank.value != first->rank)
            continue;
        struct output_cursor cursor = request->tail.set
                                          ? tail_cursor(&reading, row, request->tail.value)
                                          : cursor_of(&reading, row);
        if (request->tail.set || cursor.lines_back > 0)
            seek(&reading, row, cursor);
        else if (!cursor.enough || cursor.offset < cursor.enough)
            find_unread(&reading, row, cursor.offset);
    }
    reading.output.more |= reading.output.cursors.count > 0;
    add_chunks(&reading);
    VECTOR_FREE(reading.unread);
    VECTOR_FREE(segments.all);
    return reading.output;
}
