/*
 * Opening a client, which finds the cluster and starts the background thread, and closing it, which
 * first gives up what it owns.
 */
#include "client/lib/client.h"
#include "common/clock.h"

#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    GOODBYE_PATIENCE_MS = 3000,
};

const char *gangway_version(void)
{
    return GANGWAY_VERSION;
}

static void find_user(char *user, size_t size)
{
    char buffer[4096];
    struct passwd entry;
    struct passwd *found = NULL;
    const char *name = getenv("USER");
    if (!name || !*name) {
        getpwuid_r(geteuid(), &entry, buffer, sizeof(buffer), &found);
        name = found ? found->pw_name : NULL;
    }
    if (name)
        snprintf(user, size, "%s", name);
    else
        snprintf(user, size, "%u", geteuid());
    text_make_printable(user);
}

static bool find_cluster(gangway_client *client, const struct gangway_options *options,
                         struct error *error)
{
    if (!home_find_address(options->address, &client->addresses, error))
        return false;
    client->address_text = address_list_text(&client->addresses);
    if (!home_path("", &client->home, NULL))
        client->home.text[0] = '\0';
    return options->token ? token_from_text(options->token, "the token", &client->token, error)
                          : home_find_token(options->token_file, &client->token, error);
}

static bool start_thread(gangway_client *client, struct error *error)
{
    client->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (client->descriptor >= 0)
        client->loop = ev_loop_new(EVFLAG_NOENV | EVFLAG_NOSIGMASK | EVFLAG_NOTIMERFD);
    if (!client->loop)
        return fail(error, ERROR_FAILED, "cannot make a client: %m");
    ev_async_init(&client->wake, connection_wake);
    ev_async_start(client->loop, &client->wake);

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&client->thread, NULL, connection_run, client);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause == 0 || fail(error, ERROR_FAILED, "cannot start a thread: %s", strerror(cause));
}

static gangway_client *client_new(const struct gangway_options *options)
{
    gangway_client *client = malloc(sizeof(*client));
    if (!client)
        return NULL;
    *client = (gangway_client){.id = id_random(),
                               .opened_us = clock_now().steady_us,
                               .connect_timeout_ms = options->connect_timeout_ms,
                               .descriptor = -1,
                               .references = 1,
                               .leaving = PTHREAD_MUTEX_INITIALIZER,
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&client->progress, &steady);
    pthread_condattr_destroy(&steady);
    find_user(client->user, sizeof(client->user));
    return client;
}

gangway_client *gangway_open(const struct gangway_options *options, struct gangway_error *error)
{
    static const struct gangway_options defaults;
    if (in_forked_child()) {
        if (error)
            *error = (struct gangway_error){GANGWAY_CLOSED, FORKED_MESSAGE};
        return NULL;
    }
    options = options ? options : &defaults;
    struct error cause = {ERROR_NO_MEMORY, "out of memory"};
    gangway_client *client = client_new(options);
    if (client && find_cluster(client, options, &cause)) {
        watch_for_forks();
        if (start_thread(client, &cause))
            return client;
    }
    if (client)
        client_release(client);
    publish_error(error, &cause);
    return NULL;
}

const char *gangway_address(const gangway_client *client)
{
    return client->address_text.text;
}

int gangway_descriptor(const gangway_client *client)
{
    return in_forked_child() ? -1 : client->descriptor;
}

bool gangway_connected(gangway_client *client, struct gangway_error *why)
{
    struct gangway_error cause = {GANGWAY_CLOSED, FORKED_MESSAGE};
    if (!in_forked_child()) {
        pthread_mutex_lock(&client->lock);
        cause = client->failure;
        if (!cause.code && !client->ever_heard)
            cause = (struct gangway_error){GANGWAY_PENDING, "the first connection is being made"};
        else if (!cause.code && (!client->heard || client->undecided))
            publish_error(&cause, &client->outage);
        client_unlock(client);
    }
    if (why)
        *why = cause;
    return cause.code == GANGWAY_OK;
}

/* The call whose answer means that nothing more needs sending, or NULL if that is so already. */
static gangway_call *queue_last_call(gangway_client *client)
{
    bool needed = client->owns;
    EACH_IN_CHAIN (call, client->unfinished, gangway_call, unfinished)
        needed = needed || (call->operation && operation_changes(call->operation));
    gangway_call *last = needed && !client->failure.code ? call_new(client) : NULL;
    if (!last)
        return NULL;
    last->on_result = call_take_result;
    call_send(last, &(struct operation){.kind = OPERATION_GOODBYE});
    return last;
}

/* A long queue may take longer than the patience, so that starts again while the queue shrinks. */
static void await_last_call(gangway_client *client, gangway_call *last)
{
    for (uint32_t before = UINT32_MAX; client->unfinished.count < before;) {
        before = client->unfinished.count;
        client_unlock(client);
        bool finished = gangway_call_wait(last, GOODBYE_PATIENCE_MS) != GANGWAY_PENDING;
        pthread_mutex_lock(&client->lock);
        if (finished)
            return;
    }
}

void gangway_disconnect(gangway_client *client)
{
    static const char message[] = "the client was closed";
    if (in_forked_child())
        return;
    pthread_mutex_lock(&client->leaving);
    if (!client->left) {
        pthread_mutex_lock(&client->lock);
        gangway_call *last = queue_last_call(client);
        client_refuse_new_calls(client, GANGWAY_CLOSED, message);
        if (last)
            await_last_call(client, last);
        client_stop(client, GANGWAY_CLOSED, message);
        client_unlock(client);
        gangway_call_free(last);
        pthread_join(client->thread, NULL);
        client->left = true;
    }
    pthread_mutex_unlock(&client->leaving);
}

void gangway_close(gangway_client *client)
{
    if (!client || in_forked_child())
        return;
    gangway_disconnect(client);
    client_release(client);
}
