/* Uses libgangway as a framework would. test_library.py builds it and names one of its parts. */
#include <gangway.h>

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 4,
    GROUPS_AT_ONCE = 100,
};

static gangway_client *client;

static void check(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        _exit(1);
    }
}

static gangway_call *expect(gangway_call *call, enum gangway_code code)
{
    check(gangway_call_wait(call, 60000) == code, gangway_call_message(call));
    return call;
}

static void done(gangway_call *call, enum gangway_code code)
{
    gangway_call_free(expect(call, code));
}

static gangway_call *create(const char *name, const struct gangway_resource *resources)
{
    struct gangway_bundles bundles = {.count = 1, .resources = resources};
    struct gangway_group_spec spec = {.name = name, .bundles = &bundles, .bundles_count = 1};
    return gangway_group_create(client, &spec);
}

static bool input_has_ended(void)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 1;
}

static void *churn_in_thread(void *unused)
{
    while (!input_has_ended()) {
        gangway_call *made[GROUPS_AT_ONCE];
        gangway_call *ready[GROUPS_AT_ONCE];
        for (int i = 0; i < GROUPS_AT_ONCE; i++) {
            made[i] = create(NULL, GANGWAY_RESOURCES({"CPU", 0.01}));
            ready[i] = gangway_group_wait(client, gangway_call_id(made[i]), GANGWAY_FOREVER, 0);
        }
        for (int i = 0; i < GROUPS_AT_ONCE; i++)
            done(ready[i], GANGWAY_OK);
        for (int i = 0; i < GROUPS_AT_ONCE; i++) {
            gangway_call_free(gangway_group_remove(client, gangway_call_id(made[i])));
            done(made[i], GANGWAY_OK);
        }
        printf("%d\n", GROUPS_AT_ONCE);
    }
    return unused;
}

/* Makes and removes groups from several threads until standard input ends. */
static void churn(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        check(pthread_create(&threads[i], NULL, churn_in_thread, NULL) == 0, "pthread_create");
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    gangway_call *left = expect(gangway_group_list(client, NULL), GANGWAY_OK);
    check(strcmp(gangway_call_json(left), "[]") == 0, "every group was removed");
    gangway_call_free(left);
}

static void lease(void)
{
    gangway_call *made = create("leased", GANGWAY_RESOURCES({"GPU", 1}));
    const char *group = gangway_call_id(made);
    const struct gangway_resource *most = GANGWAY_RESOURCES({"GPU", 0.75});
    gangway_call *held = expect(
        gangway_lease_acquire(client, group, most, GANGWAY_ANY, GANGWAY_FOREVER), GANGWAY_OK);
    done(gangway_lease_acquire(client, group, most, 0, 50), GANGWAY_TIMEOUT);
    gangway_call *lost = gangway_lease_watch(client, gangway_call_id(held));
    gangway_call_watch(lost, NULL);
    printf("%s %s\n", gangway_call_text(held, "node"), gangway_call_text(held, "devices.GPU.0"));

    poll(&(struct pollfd){.fd = gangway_descriptor(client), .events = POLLIN}, 1, -1);
    check(gangway_next_finished(client, NULL) == lost, "the watch is what finished");
    puts(gangway_call_message(lost));
    done(lost, GANGWAY_GONE);
    done(held, GANGWAY_OK);
    done(made, GANGWAY_OK);
}

static void fork_a_child(void)
{
    done(create("parents", GANGWAY_RESOURCES({"CPU", 1})), GANGWAY_OK);
    pid_t child = fork();
    if (child == 0) {
        puts(gangway_call_message(expect(gangway_status(client), GANGWAY_CLOSED)));
        check(!gangway_open(NULL, NULL), "the child opens no client");
        gangway_close(client);
        _exit(0);
    }
    int status;
    check(waitpid(child, &status, 0) == child && status == 0, "the child ended well");
    gangway_call *group = expect(gangway_group_show(client, "parents"), GANGWAY_OK);
    done(gangway_group_wait(client, gangway_call_text(group, "id"), GANGWAY_FOREVER, 0),
         GANGWAY_OK);
    gangway_call_free(group);
}

static void run_a_filter(void)
{
    const char *command[] = {"tr", "a-z", "A-Z", NULL};
    gangway_call *job =
        gangway_job_submit(client, &(struct gangway_job_spec){.command = command, .input = true});
    gangway_streams *streams =
        gangway_streams_open(client, gangway_call_id(job), GANGWAY_ANY, 0, GANGWAY_STREAMS_FOLLOW);
    gangway_call_free(gangway_streams_write(streams, "hello\n", 6));
    gangway_call_free(gangway_streams_write(streams, NULL, 0));
    for (bool more = true; more;) {
        gangway_call *read = expect(gangway_streams_read(streams), GANGWAY_OK);
        const struct gangway_piece *piece = gangway_call_piece(read);
        if (piece && piece->kind == GANGWAY_PIECE_STDOUT)
            fputs(piece->data, stdout);
        more = piece != NULL;
        gangway_call_free(read);
    }
    gangway_streams_close(streams);
    done(job, GANGWAY_OK);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } parts[] = {
        {"churn", churn}, {"lease", lease}, {"fork", fork_a_child}, {"filter", run_a_filter}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct gangway_error error;
    client = gangway_open(NULL, &error);
    check(client != NULL, error.message);
    for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++)
        if (count == 2 && strcmp(arguments[1], parts[i].name) == 0)
            parts[i].run();
    gangway_close(client);
    return 0;
}
