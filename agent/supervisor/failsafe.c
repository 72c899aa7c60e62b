/*
 * When one end of a pipe is closed, the kernel signals the owner of the other end, with a signal of
 * our choice. So this process holds both ends of a pipe whose owner is the group and whose signal
 * is SIGKILL. Its death closes one end before the other.
 */
#include "agent/supervisor/failsafe.h"

#include "agent/supervisor/process_tree.h"
#include "common/clock.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_COVERED_GROUPS = 256,
    /* After the fence. The coordinator waits a second and more before it starts the next attempt.
     */
    DEADLINE_DELAY_MS = 500,
    MIN_PAUSE_MS = 100,
    MAX_PAUSE_MS = 10000,
};

struct cover {
    pid_t group;
    int ends[2];
};

static struct cover covers[MAX_COVERED_GROUPS];
static uint32_t cover_count;
static struct cover first_cover;

static uid_t rank_uid = (uid_t)-1;

void failsafe_set_account(uid_t uid)
{
    if (geteuid() != 0)
        rank_uid = uid;
}

/*
 * The kernel sends the signal only if the owner was set by root or by the processes' own user: here
 * CAP_KILL counts for nothing. The system call changes this thread alone, as libc's would not.
 */
static void set_owner(int end, pid_t group)
{
    uid_t own = geteuid();
    syscall(SYS_setresuid, -1, rank_uid, -1);
    fcntl(end, F_SETOWN, -group);
    syscall(SYS_setresuid, -1, own, -1);
}

static bool open_cover(struct cover *cover)
{
    if (cover_count == MAX_COVERED_GROUPS || pipe2(cover->ends, O_CLOEXEC) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(cover->ends); i++) {
        fcntl(cover->ends[i], F_SETSIG, SIGKILL);
        fcntl(cover->ends[i], F_SETFL, O_ASYNC);
    }
    return true;
}

static void put_cover_on(struct cover cover, pid_t group)
{
    for (size_t i = 0; i < COUNT_OF(cover.ends); i++)
        set_owner(cover.ends[i], group);
    cover.group = group;
    covers[cover_count++] = cover;
}

static void cover_group(pid_t group)
{
    for (uint32_t i = 0; i < cover_count; i++)
        if (covers[i].group == group)
            return;
    struct cover cover;
    if (open_cover(&cover))
        put_cover_on(cover, group);
}

bool failsafe_prepare(struct error *error)
{
    return open_cover(&first_cover) || fail(error, ERROR_FAILED, "cannot make a pipe: %m");
}

void failsafe_cover_first(pid_t first)
{
    put_cover_on(first_cover, first);
}

/* Never the first: its process may have yet to make its group, and holds the pipe until it execs.
 */
static void drop_covers_of_ended_groups(void)
{
    for (uint32_t i = cover_count; i-- > 1;) {
        if (kill(-covers[i].group, 0) == 0)
            continue;
        fcntl(covers[i].ends[1], F_SETFL, 0);
        close(covers[i].ends[0]);
        close(covers[i].ends[1]);
        covers[i] = covers[--cover_count];
    }
}

static void cover_descendants(void)
{
    drop_covers_of_ended_groups();
    struct processes processes = tree_list((struct tree_selection){0});
    EACH (process, processes.all)
        if (process->group != getpgrp())
            cover_group(process->group);
    VECTOR_FREE(processes.all);
}

/* Zero calls it off. */
static void set_deadline(struct board *board, int64_t deadline_us)
{
    static timer_t timer;
    static bool made;
    if (board->deadline_us == deadline_us)
        return;
    board->deadline_us = deadline_us;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    made = made || timer_create(CLOCK_BOOTTIME, &event, &timer) == 0;
    struct itimerspec when = {
        .it_value = {deadline_us / SECOND_US, deadline_us % SECOND_US * 1000}};
    if (made)
        timer_settime(timer, TIMER_ABSTIME, &when, NULL);
}

int64_t failsafe_follow_fence(struct board *board, int64_t started_us, int64_t now_us)
{
    static int64_t cover_us;
    int64_t fence_us = board->fence_us;
    set_deadline(board, fence_us + DEADLINE_DELAY_MS * MILLISECOND_US);
    /* Ever less often: a rank starts its workers early. */
    if (now_us >= cover_us) {
        if (cover_us)
            cover_descendants();
        cover_us = now_us + MIN(MAX((now_us - started_us) / 2, MIN_PAUSE_MS * MILLISECOND_US),
                                MAX_PAUSE_MS * MILLISECOND_US);
    }
    /* Well ahead of the deadline, so that waking late does not let it pass. */
    return MIN(cover_us, now_us + MAX((fence_us - now_us) / 2, MIN_PAUSE_MS * MILLISECOND_US));
}

void failsafe_drop_fence(struct board *board)
{
    set_deadline(board, 0);
}
