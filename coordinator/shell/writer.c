/* The loop posts work under the lock, and the thread clears each piece when it has done it. */
#include "coordinator/shell/writer.h"

#include "common/log.h"
#include "common/memory.h"

#include <pthread.h>
#include <string.h>

struct writer {
    struct ev_loop *loop;
    struct store *store;
    writer_callback *written;
    writer_found *found;
    void *context;
    ev_async done;
    pthread_t thread;

    pthread_mutex_t lock; /* of all below */
    pthread_cond_t changed;
    const struct record_change *changes; /* NULL unless a batch waits or is being written */
    size_t count;
    const struct history_search *search; /* likewise */
    struct store_reading *reading;
    bool tidying;
    bool stopping;
    bool has_outcome; /* the rest are then the loop's to read */
    bool searched;
    struct history_found answer;
    bool stored;
    struct error failure;
    int64_t took_us;
};

static bool has_work(const struct writer *writer)
{
    return writer->changes || writer->search || writer->reading || writer->tidying;
}

static void *work(void *context)
{
    struct writer *writer = context;
    log_mute_thread(); /* a core that is being loaded may have something to say */
    pthread_mutex_lock(&writer->lock);
    while (writer->changes || !writer->stopping) {
        bool writes = writer->changes;
        bool searches = writer->search;
        struct store_reading *reading = writer->reading;
        if (!has_work(writer)) {
            pthread_cond_wait(&writer->changed, &writer->lock);
            continue;
        }
        pthread_mutex_unlock(&writer->lock);
        if (writes) {
            int64_t began_us = clock_now().steady_us;
            writer->stored =
                store_apply(writer->store, writer->changes, writer->count, &writer->failure);
            writer->took_us = clock_now().steady_us - began_us;
        } else if (searches) {
            store_search(writer->store, writer->search, &writer->answer);
        } else if (reading) {
            reading->succeeded =
                store_read(writer->store, reading->read, reading->context, &reading->failure);
        } else {
            store_tidy(writer->store);
        }
        pthread_mutex_lock(&writer->lock);
        if (writes || searches) {
            writer->changes = NULL;
            writer->search = NULL;
            writer->searched = searches;
            writer->has_outcome = true;
        } else if (reading) {
            writer->reading = NULL;
        } else {
            writer->tidying = false;
        }
        pthread_mutex_unlock(&writer->lock);
        pthread_cond_broadcast(&writer->changed);
        ev_async_send(writer->loop, &writer->done);
        pthread_mutex_lock(&writer->lock);
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

static void on_done(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop, (void)events;
    struct writer *writer = CONTAINER_OF(watcher, struct writer, done);
    pthread_mutex_lock(&writer->lock);
    bool has_outcome = writer->has_outcome;
    writer->has_outcome = false;
    pthread_mutex_unlock(&writer->lock);
    if (has_outcome && writer->searched)
        writer->found(writer->context, &writer->answer);
    else if (has_outcome)
        writer->written(writer->context, writer->stored ? NULL : &writer->failure, writer->took_us);
}

struct writer *writer_start(struct ev_loop *loop, struct store *store, writer_callback *written,
                            writer_found *found, void *context, struct error *error)
{
    struct writer *writer = NEW(struct writer);
    *writer = (struct writer){loop,
                              store,
                              written,
                              found,
                              context,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    ev_async_init(&writer->done, on_done);
    int cause = pthread_create(&writer->thread, NULL, work, writer);
    if (cause) {
        error_set(error, ERROR_FAILED, "cannot start the store's thread: %s", strerror(cause));
        free(writer);
        return NULL;
    }
    ev_async_start(loop, &writer->done);
    return writer;
}

static void unlock_and_wake(struct writer *writer)
{
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_broadcast(&writer->changed);
}

void writer_write(struct writer *writer, const struct record_change *changes, size_t count)
{
    pthread_mutex_lock(&writer->lock);
    writer->changes = changes;
    writer->count = count;
    unlock_and_wake(writer);
}

void writer_search(struct writer *writer, const struct history_search *search)
{
    pthread_mutex_lock(&writer->lock);
    writer->search = search;
    unlock_and_wake(writer);
}

void writer_read(struct writer *writer, struct store_reading *reading)
{
    pthread_mutex_lock(&writer->lock);
    writer->reading = reading;
    unlock_and_wake(writer);
}

void writer_tidy(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    writer->tidying = true;
    unlock_and_wake(writer);
}

void writer_change_store(struct writer *writer, struct store *store)
{
    pthread_mutex_lock(&writer->lock);
    writer->store = store;
    pthread_mutex_unlock(&writer->lock);
}

bool writer_is_idle(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    bool idle = !has_work(writer);
    pthread_mutex_unlock(&writer->lock);
    return idle;
}

void writer_wait(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    while (has_work(writer))
        pthread_cond_wait(&writer->changed, &writer->lock);
    pthread_mutex_unlock(&writer->lock);
    on_done(writer->loop, &writer->done, 0);
}

void writer_stop(struct writer *writer)
{
    if (!writer)
        return;
    pthread_mutex_lock(&writer->lock);
    writer->stopping = true;
    unlock_and_wake(writer);
    pthread_join(writer->thread, NULL);
    ev_async_stop(writer->loop, &writer->done);
    free(writer);
}
