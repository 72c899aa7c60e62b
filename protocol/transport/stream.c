#include "protocol/transport/stream.h"

#include "common/bounds.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READ_BYTES = 32 << 10,
    MAX_KEPT_BYTES = 1 << 20, /* by a queue that is empty */
};

/* Holds the bytes from `start` to `end`. */
struct queue {
    uint8_t *data;
    size_t start;
    size_t end;
    size_t capacity;
};

struct stream {
    struct ev_loop *loop;
    const struct stream_handlers *handlers;
    void *context;
    bool serves;
    bool delivering;
    bool closed;
    ev_io reader;
    ev_io writer;
    struct queue in;
    struct queue out;
};

static size_t queued(const struct queue *queue)
{
    return queue->end - queue->start;
}

static bool make_room(struct queue *queue, size_t size)
{
    if (queue->start && queue->capacity - queue->end < size) {
        memmove(queue->data, queue->data + queue->start, queued(queue));
        queue->end -= queue->start;
        queue->start = 0;
    }
    if (queue->capacity - queue->end >= size)
        return true;
    size_t capacity = MAX(queue->end + size, 2 * queue->capacity);
    uint8_t *data = realloc(queue->data, capacity);
    if (data)
        *queue = (struct queue){.data = data, .end = queue->end, .capacity = capacity};
    return data;
}

static void consume(struct queue *queue, size_t size)
{
    queue->start += size;
    if (queued(queue))
        return;
    queue->start = queue->end = 0;
    if (queue->capacity > MAX_KEPT_BYTES) {
        free(queue->data);
        *queue = (struct queue){0};
    }
}

static bool must_wait(void)
{
    return errno == EAGAIN || errno == EINTR;
}

/* After a failure the reader still gets what has arrived, and then finds the end. */
static void break_off(struct stream *stream)
{
    shutdown(stream->reader.fd, SHUT_RDWR);
    consume(&stream->out, queued(&stream->out));
}

static void flush(struct stream *stream)
{
    struct queue *out = &stream->out;
    ssize_t sent = send(stream->writer.fd, out->data + out->start, queued(out), MSG_NOSIGNAL);
    if (sent >= 0)
        consume(out, (size_t)sent);
    else if (!must_wait())
        break_off(stream);
    (queued(out) ? ev_io_start : ev_io_stop)(stream->loop, &stream->writer);
    (queued(out) && stream->serves ? ev_io_stop : ev_io_start)(stream->loop, &stream->reader);
}

void stream_send(struct stream *stream, struct bytes bytes)
{
    struct queue *out = &stream->out;
    uint32_t size = (uint32_t)bytes.size;
    if (!make_room(out, sizeof(size) + size)) {
        break_off(stream);
        return;
    }
    memcpy(mempcpy(out->data + out->end, &size, sizeof(size)), bytes.data, size);
    out->end += sizeof(size) + size;
    if (!ev_is_active(&stream->writer))
        flush(stream);
}

static void on_writable(struct ev_loop *loop, ev_io *writer, int events)
{
    (void)loop, (void)events;
    flush(CONTAINER_OF(writer, struct stream, writer));
}

/* False if the stream cannot go on. */
static bool receive(struct stream *stream)
{
    struct queue *in = &stream->in;
    if (!make_room(in, READ_BYTES))
        return false;
    ssize_t got = read(stream->reader.fd, in->data + in->end, in->capacity - in->end);
    if (got <= 0)
        return got < 0 && must_wait();
    in->end += (size_t)got;
    for (uint32_t size; !stream->closed && queued(in) >= sizeof(size);) {
        memcpy(&size, in->data + in->start, sizeof(size));
        if (size > MAX_MESSAGE_BYTES)
            return false;
        if (queued(in) < sizeof(size) + size)
            break;
        stream->handlers->message(stream->context,
                                  (struct bytes){in->data + in->start + sizeof(size), size});
        consume(in, sizeof(size) + size);
    }
    return true;
}

static void destroy(struct stream *stream)
{
    free(stream->in.data);
    free(stream->out.data);
    free(stream);
}

static void on_readable(struct ev_loop *loop, ev_io *reader, int events)
{
    (void)loop, (void)events;
    struct stream *stream = CONTAINER_OF(reader, struct stream, reader);
    stream->delivering = true;
    if (!receive(stream))
        stream->handlers->ended(stream->context);
    stream->delivering = false;
    if (stream->closed)
        destroy(stream);
}

struct stream *stream_open(struct ev_loop *loop, int descriptor, bool serves,
                           const struct stream_handlers *handlers, void *context)
{
    struct stream *stream = malloc(sizeof(*stream));
    if (!stream) {
        close(descriptor);
        return NULL;
    }
    *stream =
        (struct stream){.loop = loop, .handlers = handlers, .context = context, .serves = serves};
    ev_io_init(&stream->reader, on_readable, descriptor, EV_READ);
    ev_io_init(&stream->writer, on_writable, descriptor, EV_WRITE);
    ev_io_start(loop, &stream->reader);
    return stream;
}

void stream_close(struct stream *stream)
{
    ev_io_stop(stream->loop, &stream->reader);
    ev_io_stop(stream->loop, &stream->writer);
    shutdown(stream->reader.fd, SHUT_RDWR); /* a forked child may hold the descriptor too */
    close(stream->reader.fd);
    stream->closed = true;
    if (!stream->delivering)
        destroy(stream);
}
