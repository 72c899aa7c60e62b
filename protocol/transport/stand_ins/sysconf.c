/*
 * nng 1.5 has no setting for its threads, and would start 280 on a machine with 256 processors. So
 * it is told of only a few. Gangway's own code counts them with get_nprocs or sched_getaffinity.
 */
#include "protocol/transport/runtime.h"

#include <sys/param.h>
#include <unistd.h>

/* By its other name, since dlsym is not safe everywhere that sysconf is. */
long real_sysconf(int name) __asm__("__sysconf");

__attribute__((visibility("default"))) long sysconf(int name)
{
    long value = real_sysconf(name);
    return name == _SC_NPROCESSORS_ONLN ? MIN(value, MAX_TASK_THREADS / 2) : value;
}
