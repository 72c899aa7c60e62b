#include "agent/output/copy.h"

#include "agent/supervisor/files.h"
#include "common/chain.h"
#include "common/clock.h"
#include "common/memory.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_LINE_BYTES = 64 << 10,
    /* Past the first the rank waits for the file; past the second, output is dropped. */
    BRISK_BACKLOG_BYTES = 256 << 10,
    MAX_BACKLOG_BYTES = 16 << 20,
    HUNG_AFTER_S = 10,
};

/* Written with one call, so that it is not mixed with what other ranks append. */
struct block {
    struct chain_link link;
    size_t size;
    char bytes[];
};

struct copy {
    const char *path;
    bool is_shared;
    copy_trouble *trouble;
    void *context;
    struct block *open_lines[2]; /* kept back from a shared file, by stream */
    int file;                    /* the thread's */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct chain blocks; /* the first is being written */
    size_t backlog_bytes;
    struct timespec hung_at; /* unless that write is done by then */
};

static void restart_patience(struct copy *copy)
{
    clock_gettime(CLOCK_MONOTONIC, &copy->hung_at);
    copy->hung_at.tv_sec += HUNG_AFTER_S;
}

static void write_block(struct copy *copy, const struct block *block)
{
    if (copy->file < 0)
        copy->file = files_open_to_append(copy->path, 0666);
    for (size_t done = 0; done < block->size;) {
        ssize_t count =
            copy->file < 0 ? -1 : write(copy->file, block->bytes + done, block->size - done);
        if (count < 0) {
            copy->trouble(copy->context, strerror(errno));
            return;
        }
        done += (size_t)count;
    }
}

static void *run(void *context)
{
    struct copy *copy = context;
    pthread_mutex_lock(&copy->lock);
    for (;;) {
        while (!copy->blocks.first)
            pthread_cond_wait(&copy->changed, &copy->lock);
        struct block *block = CHAIN_ITEM(copy->blocks.first, struct block, link);
        pthread_mutex_unlock(&copy->lock);
        write_block(copy, block);
        pthread_mutex_lock(&copy->lock);
        chain_remove(&copy->blocks, &block->link);
        copy->backlog_bytes -= sizeof(*block) + block->size;
        free(block);
        restart_patience(copy);
        pthread_cond_broadcast(&copy->changed);
    }
    return NULL;
}

struct copy *copy_start(const struct rank_orders *orders, const char *path, copy_trouble *trouble,
                        void *context, struct error *error)
{
    struct copy *copy = NEW(struct copy);
    *copy = (struct copy){path,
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

static void queue(struct copy *copy, struct block *block)
{
    pthread_mutex_lock(&copy->lock);
    await_backlog(copy, BRISK_BACKLOG_BYTES);
    if (copy->backlog_bytes > MAX_BACKLOG_BYTES) {
        copy->trouble(copy->context, "the file hangs");
        free(block);
    } else {
        if (!copy->blocks.first)
            restart_patience(copy);
        chain_append(&copy->blocks, &block->link);
        copy->backlog_bytes += sizeof(*block) + block->size;
        pthread_cond_broadcast(&copy->changed);
    }
    pthread_mutex_unlock(&copy->lock);
}

/* `block` may be NULL. */
static struct block *extend(struct block *block, const char *data, size_t size)
{
    size_t before = block ? block->size : 0;
    block = must_resize(block, sizeof(*block) + before + size, 1);
    *block = (struct block){.size = before + size};
    memcpy(block->bytes + before, data, size);
    return block;
}

void copy_add(struct copy *copy, enum stream stream, const char *data, size_t size)
{
    struct block **line = &copy->open_lines[stream];
    size_t whole = size;
    while (copy->is_shared && whole && data[whole - 1] != '\n' && data[whole - 1] != '\r')
        whole--;
    if (!whole && size + (*line ? (*line)->size : 0) > MAX_LINE_BYTES)
        whole = size;
    if (whole) {
        queue(copy, extend(*line, data, whole));
        *line = NULL;
    }
    if (whole < size)
        *line = extend(*line, data + whole, size - whole);
}

void copy_finish(struct copy *copy)
{
    for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++)
        if (copy->open_lines[stream])
            queue(copy, copy->open_lines[stream]);
    pthread_mutex_lock(&copy->lock);
    await_backlog(copy, 0);
    if (copy->backlog_bytes)
        copy->trouble(copy->context, "the file hangs");
    pthread_mutex_unlock(&copy->lock);
}
