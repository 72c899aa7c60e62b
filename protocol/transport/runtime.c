#include "protocol/transport/runtime.h"

#include <nng/nng.h>
#include <nng/supplemental/tls/tls.h>
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* Uncapped, nng starts two task threads and one expiry thread for each processor, up to: */
    NNG_TASK_THREADS = 16,
    NNG_EXPIRY_THREADS = 256,
    OTHER_THREADS = 11, /* nng's seven, and those of our dials and the task gate */
    MOST_THREADS = NNG_TASK_THREADS + NNG_EXPIRY_THREADS + OTHER_THREADS,
};

#ifdef NNG_CAPS_THREADS
static int plan_threads(void)
{
    nng_init_set_parameter(NNG_INIT_MAX_TASK_THREADS, MAX_TASK_THREADS);
    nng_init_set_parameter(NNG_INIT_MAX_EXPIRE_THREADS, 1);
    nng_init_set_parameter(NNG_INIT_MAX_POLLER_THREADS, 1);
    return MAX_TASK_THREADS + 1 + OTHER_THREADS;
}
#else
static int plan_threads(void)
{
    int processors = (int)sysconf(_SC_NPROCESSORS_ONLN);
    return MIN(2 * processors, NNG_TASK_THREADS) + MIN(processors, NNG_EXPIRY_THREADS) +
           OTHER_THREADS;
}
#endif

static void *pass_through(void *gate)
{
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

/* nng hangs or crashes if one of its threads cannot start, so as many are tried out first. */
static bool has_room_for(int count, struct error *error)
{
    pthread_t threads[MOST_THREADS];
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&gate);
    int started = 0;
    while (started < count && pthread_create(&threads[started], NULL, pass_through, &gate) == 0)
        started++;
    pthread_mutex_unlock(&gate);
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    return started == count ||
           fail(error, ERROR_FAILED,
                "the connection needs %d threads, and only %d can start: raise `ulimit -u` or "
                "`ulimit -v`, or the container's limit on processes",
                count, started);
}

bool runtime_start(struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool started;
    pthread_mutex_lock(&lock);
    if (!started) {
        /* The new threads must not take the program's signals. */
        sigset_t all;
        sigset_t before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        started = has_room_for(plan_threads(), error);
        if (started)
            nng_tls_engine_name(); /* as any first call does, this starts them */
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    bool result = started;
    pthread_mutex_unlock(&lock);
    return result;
}
