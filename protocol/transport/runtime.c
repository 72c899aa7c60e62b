#include "protocol/transport/runtime.h"

#include "protocol/transport/tls_engine.h"

#include <nng/nng.h>
#include <nng/supplemental/tls/tls.h>
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

enum {
    MAX_TASK_THREADS = 4,
    OTHER_THREADS = 6, /* nng's poller, reaper, timer and resolver, and two dials */
};

int runtime_task_threads(void)
{
    return MAX(2, MIN(get_nprocs(), MAX_TASK_THREADS));
}

static void *pass_through(void *gate)
{
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

/* nng hangs or crashes if one of its threads cannot start, so as many are tried out first. */
static bool has_room_for(int count, struct error *error)
{
    pthread_t threads[MAX_TASK_THREADS + OTHER_THREADS];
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

static bool start(struct error *error)
{
    if (!has_room_for(runtime_task_threads() + OTHER_THREADS, error) || !tls_engine_install(error))
        return false;
    nng_init_set_parameter(NNG_INIT_NUM_TASK_THREADS, (uint64_t)runtime_task_threads());
    nng_init_set_parameter(NNG_INIT_NUM_EXPIRE_THREADS, 1);
    nng_init_set_parameter(NNG_INIT_NUM_RESOLVER_THREADS, 1); /* it is given only numbers */
    nng_tls_engine_name(); /* as any first call does, this starts the threads */
    return true;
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
        started = start(error);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    bool result = started;
    pthread_mutex_unlock(&lock);
    return result;
}
