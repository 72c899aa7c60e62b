/* The threads that the transport starts for itself. */
#include "protocol/transport/thread.h"

#include <pthread.h>
#include <signal.h>

bool thread_start_detached(void *(*work)(void *context), void *context)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_t thread;
    bool started = pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED) == 0 &&
                   pthread_attr_setsigmask_np(&attributes, &all) == 0 &&
                   pthread_create(&thread, &attributes, work, context) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}
