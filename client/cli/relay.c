/* Reads a job's pieces, merges them into lines, and writes those with notes in between. */
#include "client/cli/relay.h"

#include "client/cli/merge.h"
#include "client/cli/terminal.h"
#include "common/clock.h"
#include "common/pipes.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* How long lines wait behind another rank's unfinished one. */
    TERMINAL_PATIENCE_MS = 1000,
    FILE_PATIENCE_MS = 5000,
    SINK_BYTES = 64 << 10,
};

/* Not stdio, which loses bytes when another program has made the descriptor non-blocking. */
struct sink {
    int descriptor;
    uint64_t total;
    size_t size;
    char bytes[SINK_BYTES];
};

struct outputs {
    struct sink sinks[2];
    struct merger mergers[2];
    bool same_file; /* so one merger serves both streams */
    int64_t waited_us;
};

static void write_all(int descriptor, const char *data, size_t size)
{
    while (size) {
        ssize_t written = write(descriptor, data, size);
        if (written >= 0) {
            data += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            int cause = errno;
            terminal_restore();
            if (cause == EPIPE)
                leave(SIGNAL_EXIT_BASE + SIGPIPE);
            quit_with(EXIT_REFUSED, "cannot write the job's output: %s", strerror(cause));
        }
    }
}

static void sink_flush(struct sink *sink)
{
    write_all(sink->descriptor, sink->bytes, sink->size);
    sink->size = 0;
}

static void sink_write(void *context, const char *data, size_t size)
{
    struct sink *sink = context;
    sink->total += size;
    pipe_widen_for_flood(sink->descriptor, size, sink->total);
    if (sink->size + size > SINK_BYTES)
        sink_flush(sink);
    if (size > SINK_BYTES) {
        write_all(sink->descriptor, data, size);
    } else {
        memcpy(sink->bytes + sink->size, data, size);
        sink->size += size;
    }
}

static struct outputs *outputs_new(const struct relay *relay)
{
    struct outputs *outputs = NEW(struct outputs);
    struct stat files[2] = {0};
    for (int stream = 0; stream < 2; stream++) {
        int descriptor = stream || relay->spares_stdout ? STDERR_FILENO : STDOUT_FILENO;
        fstat(descriptor, &files[stream]);
        outputs->sinks[stream].descriptor = descriptor;
        outputs->mergers[stream] = (struct merger){
            .write = sink_write,
            .context = &outputs->sinks[stream],
            .alone = relay->alone,
            .tagged = relay->tagged,
            .patience_ms = isatty(descriptor) ? TERMINAL_PATIENCE_MS : FILE_PATIENCE_MS,
        };
    }
    outputs->same_file = files[0].st_dev == files[1].st_dev && files[0].st_ino == files[1].st_ino;
    return outputs;
}

static struct merger *merger_for(struct outputs *outputs, int stream)
{
    return &outputs->mergers[outputs->same_file ? 1 : stream];
}

static void outputs_advance(struct outputs *outputs)
{
    for (int stream = 0; stream < 2; stream++) {
        merger_advance(&outputs->mergers[stream], outputs->waited_us / MILLISECOND_US);
        sink_flush(&outputs->sinks[stream]);
    }
}

static void tell(struct outputs *outputs, const char *sentence)
{
    merger_break_line(merger_for(outputs, 1));
    sink_flush(&outputs->sinks[1]);
    complain("%s", sentence);
    if (terminal_is_raw())
        write_all(STDERR_FILENO, "\r", 1);
}

static void take_piece(struct relay *relay, struct outputs *outputs, struct waiting *waiting,
                       const struct gangway_piece *piece)
{
    int stream = piece->kind == GANGWAY_PIECE_STDERR;
    switch (piece->kind) {
    case GANGWAY_PIECE_STDOUT:
    case GANGWAY_PIECE_STDERR:
        relay->wrote_stderr |= stream;
        merger_add(merger_for(outputs, stream), piece->rank, stream, piece->data, piece->size,
                   outputs->waited_us / MILLISECOND_US);
        break;
    case GANGWAY_PIECE_STARTED:
        waiting->show = NULL;
        if (relay->on_start)
            relay->on_start(relay, piece->attempt);
        relay->started = true;
        relay->lost_stdout = false;
        break;
    case GANGWAY_PIECE_ENDED:
        merger_flush(&outputs->mergers[0]);
        merger_flush(&outputs->mergers[1]);
        gangway_call_free(waiting->asking);
        *waiting = (struct waiting){.client = relay->client, .id = relay->job};
        waiting->show = relay->follows ? gangway_job_show : NULL;
        break;
    default:
        relay->incomplete |= piece->kind == GANGWAY_PIECE_MISSING;
        tell(outputs, piece->data);
    }
}

/* Only the time spent here counts for the mergers, so a slow reader breaks no line. */
static void await_piece(const struct relay *relay, struct outputs *outputs, struct waiting *waiting,
                        gangway_call *read)
{
    for (bool arrived = false; !arrived;) {
        outputs_advance(outputs);
        int64_t start_us = clock_now().steady_us;
        arrived = (relay->follows ? gangway_call_wait(read, NEWS_EVERY_MS) : await_answer(read)) !=
                  GANGWAY_PENDING;
        outputs->waited_us += relay->follows ? clock_now().steady_us - start_us : 0;
        const char *news = arrived ? NULL : waiting_news(waiting);
        if (news)
            tell(outputs, news);
    }
}

void relay_output(struct relay *relay)
{
    struct outputs *outputs = outputs_new(relay);
    struct waiting waiting = {.client = relay->client, .show = gangway_job_show, .id = relay->job};
    gangway_call *read;
    for (;;) {
        read = gangway_streams_read(relay->streams);
        await_piece(relay, outputs, &waiting, read);
        if (!gangway_call_piece(read))
            break;
        take_piece(relay, outputs, &waiting, gangway_call_piece(read));
        relay->lost_stdout |= call_lost_stdout(read);
        gangway_call_free(read);
    }
    merger_flush(&outputs->mergers[0]);
    merger_flush(&outputs->mergers[1]);
    outputs_advance(outputs);
    relay->left_line_open = merger_for(outputs, 1)->line != LINE_FRESH;
    free(outputs);
    gangway_call_free(waiting.asking);
    terminal_restore();
    require_success(read);
    gangway_call_free(read);
}
