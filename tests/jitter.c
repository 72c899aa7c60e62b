/*
 * Preloaded by jitter.sh. Holds a process at random when it starts, forks, or makes a system call
 * that another process can see, as a busy machine does now and then. Some processes are held often
 * and some never, so that either side of a race can win.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    LONGEST_HOLD_US = 700000,
    /* A process is held for at most a third of its time, once it has used up its first allowance.
     */
    TIME_PER_HOLD = 3,
    ALLOWANCE_US = 1200000,
};

static uint32_t calls_per_hold; /* zero for never */
static _Atomic int64_t paid_at_us;

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* It has no state, so threads, signal handlers and both sides of a fork can call it. */
static uint32_t below(uint32_t limit)
{
    uint64_t mixed = (uint64_t)now_ns() * 0x9E3779B97F4A7C15;
    return (uint32_t)(((mixed ^ (mixed >> 31)) * 0xBF58476D1CE4E5B9) >> 32) % limit;
}

static int64_t hold(void)
{
    uint32_t share = below(100);
    int64_t us = below(share < 50   ? 5000
                       : share < 85 ? 40000
                       : share < 97 ? 200000
                                    : LONGEST_HOLD_US);
    int saved = errno;
    syscall(SYS_nanosleep, &(struct timespec){us / 1000000, us % 1000000 * 1000}, NULL);
    errno = saved;
    return us;
}

static void maybe_hold(void)
{
    if (!calls_per_hold || below(calls_per_hold))
        return;
    int64_t now_us = now_ns() / 1000;
    if (paid_at_us < now_us)
        paid_at_us = now_us;
    if (paid_at_us - now_us < ALLOWANCE_US)
        paid_at_us += TIME_PER_HOLD * hold();
}

__attribute__((constructor)) static void begin_process(void)
{
    static const uint32_t TEMPERS[] = {0, 0, 0, 0, 60, 60, 60, 12, 12, 4};
    calls_per_hold = TEMPERS[below(sizeof(TEMPERS) / sizeof(*TEMPERS))];
    paid_at_us = 0;
    if (below(5) == 0)
        hold();
}

pid_t fork(void)
{
    pid_t (*real)(void) = dlsym(RTLD_NEXT, "fork");
    pid_t pid = real();
    if (pid == 0)
        begin_process();
    else if (below(4) == 0)
        hold();
    return pid;
}

/* Each of these takes at most six arguments, and gets them in registers. */
typedef long any_call(long, long, long, long, long, long);

#define HELD(name)                                                   \
    any_call held_##name __asm__(#name);                             \
    long held_##name(long a, long b, long c, long d, long e, long f) \
    {                                                                \
        static any_call *real;                                       \
        if (!real)                                                   \
            real = dlsym(RTLD_NEXT, #name);                          \
        maybe_hold();                                                \
        long result = real(a, b, c, d, e, f);                        \
        maybe_hold();                                                \
        return result;                                               \
    }

/* clang-format off */
HELD(write) HELD(writev) HELD(readv) HELD(send) HELD(sendmsg) HELD(splice)
HELD(connect) HELD(listen) HELD(accept4) HELD(poll) HELD(epoll_wait)
HELD(rename) HELD(unlink) HELD(mkdir) HELD(flock) HELD(fsync) HELD(fdatasync)
HELD(setsid) HELD(execve) HELD(kill) HELD(waitpid) HELD(waitid) HELD(wait3) HELD(wait4)
    /* clang-format on */
