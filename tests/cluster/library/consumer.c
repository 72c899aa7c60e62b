/*
 * Uses libgangway as another project would. test_library.py runs one scenario of it at a time, on a
 * node of 8 CPUs and 2 GPUs. It prints only "ready", and reads a line, where the test is to act.
 */
#include <gangway.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 60000,
    THREADS = 16,
    ROUNDS = 10,
    PIPELINED_GROUPS = 2000,
    GROUPS_ACROSS_RESTART = 100,
};

#define CHECK(condition) check(condition, __LINE__, #condition)
#define EXPECT(code, call) expect(code, call, __LINE__)

static gangway_client *client;

static void check(bool holds, int line, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s\n", line, what);
    _exit(1);
}

static gangway_call *expect(enum gangway_code code, gangway_call *call, int line)
{
    bool met = gangway_call_wait(call, PATIENCE_MS) == code;
    check(met, line, *gangway_call_message(call) ? gangway_call_message(call) : "no failure came");
    return call;
}

static bool has_text(gangway_call *call, const char *path, const char *wanted)
{
    const char *text = gangway_call_text(call, path);
    return text && strcmp(text, wanted) == 0;
}

static void let_the_test_act(void)
{
    char line[16];
    puts("ready");
    fflush(stdout);
    CHECK(fgets(line, sizeof(line), stdin) != NULL);
}

static gangway_call *create(const char *resource, double amount)
{
    struct gangway_bundles bundles = {1, GANGWAY_RESOURCES({resource, amount}), NULL};
    struct gangway_group_spec spec = {.bundles = &bundles, .bundles_count = 1};
    return gangway_group_create(client, &spec);
}

static gangway_call *wait_for(gangway_call *group)
{
    return gangway_group_wait(client, gangway_call_id(group), GANGWAY_FOREVER, 0);
}

static gangway_call *acquire(gangway_call *group, const char *resource, double amount)
{
    return gangway_lease_acquire(client, gangway_call_id(group),
                                 GANGWAY_RESOURCES({resource, amount}), GANGWAY_ANY,
                                 GANGWAY_FOREVER);
}

static size_t count_live_groups(void)
{
    gangway_call *list = EXPECT(GANGWAY_OK, gangway_group_list(client, NULL));
    size_t count = gangway_call_count(list, "");
    gangway_call_free(list);
    return count;
}

/* With more threads than the node has CPUs, they also wait for each other's groups. */
static void *use_groups(void *shared_status)
{
    for (int round = 0; round < ROUNDS; round++) {
        gangway_call *group = create("CPU", 1);
        gangway_call_free(EXPECT(GANGWAY_OK, wait_for(group)));
        gangway_call *lease = EXPECT(GANGWAY_OK, acquire(group, "CPU", 0.5));
        CHECK(has_text(lease, "group", gangway_call_id(group)));
        gangway_call *watch = gangway_lease_watch(client, gangway_call_id(lease));
        gangway_call_free(gangway_group_remove(client, gangway_call_id(group)));
        gangway_call_free(EXPECT(GANGWAY_GONE, watch));
        gangway_call_free(lease);
        gangway_call_free(group);
    }
    CHECK(gangway_call_number(EXPECT(GANGWAY_OK, shared_status), "resources.CPU.total") == 8);
    return NULL;
}

static void threads(void)
{
    pthread_t started[THREADS];
    gangway_call *status = gangway_status(client);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&started[i], NULL, use_groups, status) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(started[i], NULL);
    gangway_call_free(status);
    CHECK(count_live_groups() == 0);
}

static void pipeline(void)
{
    static gangway_call *groups[PIPELINED_GROUPS];
    struct pollfd finished = {.fd = gangway_descriptor(client), .events = POLLIN};
    for (int i = 0; i < PIPELINED_GROUPS; i++) {
        groups[i] = create("CPU", 0.001);
        gangway_call_watch(wait_for(groups[i]), &groups[i]);
    }
    for (int left = PIPELINED_GROUPS; left > 0;) {
        CHECK(poll(&finished, 1, PATIENCE_MS) == 1);
        void *context;
        for (gangway_call *ready; (ready = gangway_next_finished(client, &context)); left--) {
            gangway_call **group = context;
            CHECK(*group && gangway_call_wait(ready, 0) == GANGWAY_OK);
            gangway_call_free(ready);
            gangway_call_free(*group);
            *group = NULL;
        }
    }
    CHECK(poll(&finished, 1, 0) == 0);
    CHECK(count_live_groups() == PIPELINED_GROUPS);
}

static void restart(void)
{
    gangway_call *held = create("GPU", 1);
    gangway_call *lease = EXPECT(GANGWAY_OK, acquire(held, "GPU", 1));
    gangway_call *watch = gangway_lease_watch(client, gangway_call_id(lease));
    let_the_test_act(); /* it freezes the coordinator */

    gangway_call *waits[GROUPS_ACROSS_RESTART];
    for (int i = 0; i < GROUPS_ACROSS_RESTART; i++) {
        gangway_call *group = create("CPU", 0.01);
        waits[i] = wait_for(group);
        gangway_call_free(group);
    }
    let_the_test_act(); /* it kills the coordinator and starts another */

    for (int i = 0; i < GROUPS_ACROSS_RESTART; i++)
        gangway_call_free(EXPECT(GANGWAY_OK, waits[i]));
    CHECK(count_live_groups() == GROUPS_ACROSS_RESTART + 1);
    CHECK(gangway_call_wait(watch, 0) == GANGWAY_PENDING);
    gangway_call_free(watch);
    gangway_call_free(lease);
    gangway_call_free(held);
}

static void failures(void)
{
    gangway_call *invalid = EXPECT(GANGWAY_INVALID, create("GPU", 1.5));
    CHECK(strstr(gangway_call_message(invalid), "GPU") != NULL);
    gangway_call_free(invalid);
    gangway_call_free(EXPECT(GANGWAY_NOT_FOUND, gangway_group_show(client, "absent")));

    struct gangway_error error;
    gangway_call *group = create("CPU", 9);
    gangway_call *wait = gangway_group_wait(client, gangway_call_id(group), 10, 0);
    CHECK(gangway_finish(wait, PATIENCE_MS, &error) == GANGWAY_TIMEOUT);
    CHECK(strstr(error.message, "CPU") != NULL);
    wait = wait_for(group);
    gangway_disconnect(client);
    CHECK(gangway_finish(wait, 0, &error) != GANGWAY_TIMEOUT && error.code != GANGWAY_OK);
    gangway_call_free(EXPECT(GANGWAY_CLOSED, gangway_ping(client)));
    gangway_call_free(group);

    struct gangway_options options = {.token = "0123456789abcdef0123456789abcdef"};
    gangway_client *stranger = gangway_open(&options, &error);
    check(stranger != NULL, __LINE__, error.message);
    gangway_call_free(EXPECT(GANGWAY_TOKEN, gangway_ping(stranger)));
    gangway_close(stranger);
}

static void forked_child(void)
{
    gangway_call *group = create("CPU", 1);
    gangway_call_free(EXPECT(GANGWAY_OK, wait_for(group)));
    pid_t child = fork();
    if (child == 0) {
        EXPECT(GANGWAY_CLOSED, gangway_group_remove(client, gangway_call_id(group)));
        CHECK(gangway_open(NULL, NULL) == NULL);
        gangway_close(client);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(count_live_groups() == 1);
    gangway_call_free(group);
}

/* Were it not blocked in every thread of the library, this signal would end the process. */
static void signals(void)
{
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, SIGUSR1);
    gangway_call_free(EXPECT(GANGWAY_OK, gangway_ping(client)));
    pthread_sigmask(SIG_BLOCK, &own, NULL);
    kill(getpid(), SIGUSR1);
    gangway_call_free(EXPECT(GANGWAY_OK, gangway_ping(client)));
    CHECK(sigtimedwait(&own, NULL, &(struct timespec){0}) == SIGUSR1);
    pthread_sigmask(SIG_UNBLOCK, &own, NULL);
}

struct signal_state {
    void (*handlers[NSIG])(int);
    int blocked[NSIG];
};

static void read_signal_state(struct signal_state *state)
{
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    memset(state, 0, sizeof(*state));
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            state->handlers[number] = action.sa_handler;
        state->blocked[number] = sigismember(&mask, number);
    }
}

static void check_signal_state(const struct signal_state *before)
{
    struct signal_state now;
    read_signal_state(&now);
    for (int number = 1; number < NSIG; number++)
        CHECK(now.handlers[number] == before->handlers[number] &&
              now.blocked[number] == before->blocked[number]);
}

/* The test has a job named "holder" running, and one named "large" waiting for it to end. */
static void estimates(void)
{
    const char *start = getenv("EXPECTED_START");
    CHECK(start != NULL);
    gangway_call *(*const questions[])(gangway_client *, const char *) = {
        gangway_job_show, gangway_job_explain, gangway_group_show, gangway_group_explain};
    for (size_t i = 0; i < sizeof(questions) / sizeof(questions[0]); i++) {
        gangway_call *running = EXPECT(GANGWAY_OK, questions[i](client, "holder"));
        gangway_call *waiting = EXPECT(GANGWAY_OK, questions[i](client, "large"));
        CHECK(!gangway_call_text(running, "estimated_start"));
        CHECK(has_text(waiting, "estimated_start", start));
        gangway_call_free(running);
        gangway_call_free(waiting);
    }
    gangway_call *lists[] = {gangway_job_list(client, NULL), gangway_group_list(client, NULL)};
    for (size_t i = 0; i < sizeof(lists) / sizeof(lists[0]); i++) {
        EXPECT(GANGWAY_OK, lists[i]);
        CHECK(has_text(lists[i], "1.estimated_start", start));
        gangway_call_free(lists[i]);
    }
}

static const struct scenario {
    const char *name;
    void (*run)(void);
} SCENARIOS[] = {
    {"threads", threads},     {"pipeline", pipeline}, {"restart", restart},
    {"failures", failures},   {"fork", forked_child}, {"signals", signals},
    {"estimates", estimates}, {NULL, NULL},
};

int main(int count, char **arguments)
{
    CHECK(count == 2);
    const struct scenario *scenario = SCENARIOS;
    while (scenario->name && strcmp(scenario->name, arguments[1]) != 0)
        scenario++;
    CHECK(scenario->run != NULL);

    struct signal_state before;
    read_signal_state(&before);
    struct gangway_error error;
    client = gangway_open(NULL, &error);
    check(client != NULL, __LINE__, error.message);
    scenario->run();
    check_signal_state(&before);
    gangway_close(client);
    check_signal_state(&before);
    return 0;
}
