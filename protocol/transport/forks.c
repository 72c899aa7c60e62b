#include "protocol/transport/forks.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct chain guards;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* Zero unless it is a socket. */
static ino_t inode_of(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static void close_in_child(void)
{
    EACH_IN_CHAIN (guard, guards, struct fork_guard, link)
        if (guard->inode && guard->inode == inode_of(guard->descriptor))
            close(guard->descriptor);
    unlock();
}

static void watch_forks(void)
{
    pthread_atfork(lock, unlock, close_in_child);
}

void fork_guard_begin(struct fork_guard *guard, int descriptor)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock();
    guard->descriptor = descriptor;
    guard->inode = inode_of(descriptor);
    chain_append(&guards, &guard->link);
    unlock();
}

void fork_guard_end(struct fork_guard *guard)
{
    lock();
    chain_remove(&guards, &guard->link);
    unlock();
}
