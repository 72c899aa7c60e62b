/* Finding and ending this process's descendants. Each test runs in a process of its own. */
#include "agent/supervisor/process_tree.h"
#include "tests/unit/test.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LIFE_S = 30,
};

static int ready[2];

static _Noreturn void report_and_wait(void)
{
    if (write(ready[1], "", 1) == 1)
        sleep(LIFE_S);
    _exit(0);
}

static void *fork_from_thread(void *unused)
{
    (void)unused;
    if (fork() == 0)
        setsid();
    report_and_wait();
}

/* A child with two threads, of which the second has a child in a session of its own. */
static pid_t start_family(void)
{
    pid_t child = fork();
    if (child == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, fork_from_thread, NULL);
        report_and_wait();
    }
    char byte;
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(read(ready[0], &byte, 1), 1);
    return child;
}

static bool is_that_one(void *context, pid_t child)
{
    return child == *(const pid_t *)context;
}

static uint32_t count_of(struct tree_selection selection)
{
    struct processes processes = tree_list(selection);
    uint32_t count = processes.all.count;
    VECTOR_FREE(processes.all);
    return count;
}

TEST(the_children_of_every_thread_are_found_and_killed)
{
    ck_assert(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && pipe(ready) == 0);
    pid_t spared = start_family();
    start_family();
    struct tree_selection others = {.spare = is_that_one, .context = &spared};
    ck_assert_uint_eq(count_of((struct tree_selection){0}), 4);
    ck_assert_uint_eq(count_of((struct tree_selection){.most_threads = 1}), 1);

    ck_assert_uint_eq(tree_signal(SIGKILL, others), 2);
    ck_assert(wait(NULL) != spared && wait(NULL) != spared);
    ck_assert_uint_eq(count_of(others), 0);
    ck_assert_uint_eq(tree_signal(SIGKILL, (struct tree_selection){0}), 2);
    ck_assert(wait(NULL) > 0 && wait(NULL) > 0 && wait(NULL) < 0);
}
