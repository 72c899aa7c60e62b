#include "agent/output/copy.h"

#include "agent/supervisor/descriptors.h"
#include "agent/supervisor/files.h"
#include "agent/supervisor/login.h"
#include "common/memory.h"
#include "protocol/codec.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_LINE_BYTES = 64 << 10,
    STEP_BYTES = 2 * MAX_LINE_BYTES,
    /* Past the first the rank waits for the file; past the second, output is dropped. */
    BRISK_BACKLOG_BYTES = 256 << 10,
    MAX_BACKLOG_BYTES = 16 << 20,
    HUNG_AFTER_S = 10,
};

struct copy {
    const char *path;
    int socket;
    bool is_shared;
    copy_trouble *trouble;
    void *context;
    struct buffer open_lines[2]; /* kept back from a shared file, by stream */
    int file;                    /* the thread's */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct buffer waiting;
    size_t backlog_bytes;    /* with what is being written */
    struct timespec hung_at; /* unless that write is done by then */
};

static void restart_patience(struct copy *copy)
{
    clock_gettime(CLOCK_MONOTONIC, &copy->hung_at);
    copy->hung_at.tv_sec += HUNG_AFTER_S;
}

/* NFS keeps the appends of different machines apart only under a lock. */
static void set_lock(const struct copy *copy, short type)
{
    if (copy->is_shared)
        fcntl(copy->file, F_OFD_SETLKW, &(struct flock){.l_type = type});
}

static void note_progress(struct copy *copy, size_t size)
{
    pthread_mutex_lock(&copy->lock);
    copy->backlog_bytes -= size;
    restart_patience(copy);
    pthread_cond_broadcast(&copy->changed);
    pthread_mutex_unlock(&copy->lock);
}

static int open_file(const struct copy *copy)
{
    if (copy->socket < 0)
        return files_open_to_append(copy->path, 0666);
    /* With capabilities, a write could pass a quota or keep a set-user-id bit. */
    if (!login_drop_capabilities())
        return -1;
    int files[MAX_PASSED_DESCRIPTORS] = {-1};
    descriptors_receive(copy->socket, files, MSG_DONTWAIT);
    errno = ENOSPC; /* the only cause for which a rank starts without it */
    return files[0];
}

/* In steps, so that a slow file is not taken for a hung one. */
static void write_out(struct copy *copy, struct bytes rest)
{
    if (copy->file < 0)
        copy->file = open_file(copy);
    if (copy->file >= 0)
        set_lock(copy, F_WRLCK);
    while (rest.size) {
        const uint8_t *newline =
            rest.size > STEP_BYTES ? memrchr(rest.data, '\n', STEP_BYTES) : NULL;
        size_t step =
            newline ? (size_t)(newline + 1 - rest.data) : MIN(rest.size, (size_t)STEP_BYTES);
        ssize_t count = copy->file < 0 ? -1 : write(copy->file, rest.data, step);
        if (count < 0)
            copy->trouble(copy->context, strerror(errno));
        step = count < 0 ? rest.size : (size_t)count;
        rest = (struct bytes){rest.data + step, rest.size - step};
        if (!rest.size)
            set_lock(copy, F_UNLCK);
        note_progress(copy, step);
    }
}

static void *run(void *context)
{
    struct copy *copy = context;
    for (;;) {
        pthread_mutex_lock(&copy->lock);
        while (!copy->backlog_bytes)
            pthread_cond_wait(&copy->changed, &copy->lock);
        struct buffer taken = copy->waiting;
        copy->waiting = (struct buffer){0};
        pthread_mutex_unlock(&copy->lock);
        write_out(copy, buffer_bytes(&taken));
        buffer_free(&taken);
    }
    return NULL;
}

struct copy *copy_start(const struct rank_orders *orders, const char *path, int socket,
                        copy_trouble *trouble, void *context, struct error *error)
{
    struct copy *copy = NEW(struct copy);
    *copy = (struct copy){path,
                          socket,
                          files_copy_is_shared(orders),
                          trouble,
                          context,
                          .file = -1,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER};
    pthread_t thread;
    int result = pthread_create(&thread, NULL, run, copy);
    if (result == 0)
        return copy;
    error_set(error, ERROR_FAILED, "cannot start a thread for --output: %s", strerror(result));
    free(copy);
    return NULL;
}

/* With the lock held. Waits until the backlog is that small, or the file hangs. */
static void await_backlog(struct copy *copy, size_t most_bytes)
{
    for (int expired = 0; copy->backlog_bytes > most_bytes && !expired;) {
        struct timespec until = copy->hung_at;
        expired = pthread_cond_clockwait(&copy->changed, &copy->lock, CLOCK_MONOTONIC, &until);
    }
}

static void append(struct buffer *buffer, const void *data, size_t size)
{
    if (!buffer_append(buffer, (struct bytes){data, size}))
        out_of_memory();
}

/* Queues the open line and these bytes after it. */
static void queue(struct copy *copy, struct buffer *line, const char *data, size_t size)
{
    struct bytes before = buffer_bytes(line);
    pthread_mutex_lock(&copy->lock);
    await_backlog(copy, BRISK_BACKLOG_BYTES);
    if (copy->backlog_bytes > MAX_BACKLOG_BYTES) {
        copy->trouble(copy->context, "the file hangs");
    } else {
        if (!copy->backlog_bytes)
            restart_patience(copy);
        append(&copy->waiting, before.data, before.size);
        append(&copy->waiting, data, size);
        copy->backlog_bytes += before.size + size;
        pthread_cond_broadcast(&copy->changed);
    }
    pthread_mutex_unlock(&copy->lock);
    buffer_free(line);
}

void copy_add(struct copy *copy, enum stream stream, const char *data, size_t size)
{
    struct buffer *line = &copy->open_lines[stream];
    size_t whole = size;
    while (copy->is_shared && whole && data[whole - 1] != '\n' && data[whole - 1] != '\r')
        whole--;
    if (!whole && buffer_bytes(line).size + size > MAX_LINE_BYTES)
        whole = size;
    if (whole)
        queue(copy, line, data, whole);
    append(line, data + whole, size - whole);
}

void copy_finish(struct copy *copy)
{
    for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++)
        queue(copy, &copy->open_lines[stream], NULL, 0);
    pthread_mutex_lock(&copy->lock);
    await_backlog(copy, 0);
    if (copy->backlog_bytes)
        copy->trouble(copy->context, "the file hangs");
    pthread_mutex_unlock(&copy->lock);
}
