/* What every part of the library needs of a client: its lock, its reference count, and forks. */
#include "client/lib/client.h"

#include <stdio.h>
#include <unistd.h>

static bool forked;

static void note_fork(void)
{
    forked = true;
}

static void install_fork_handler(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

void watch_for_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_fork_handler);
}

bool in_forked_child(void)
{
    return forked;
}

void client_release(gangway_client *client)
{
    if (atomic_fetch_sub(&client->references, 1) > 1)
        return;
    if (client->loop)
        ev_loop_destroy(client->loop);
    if (client->descriptor >= 0)
        close(client->descriptor);
    pthread_cond_destroy(&client->progress);
    explicit_bzero(&client->token, sizeof(client->token));
    free(client);
}

void client_unlock(gangway_client *client)
{
    bool wakes_thread = client->wakes_thread;
    bool wakes_callers = client->wakes_callers;
    client->wakes_thread = client->wakes_callers = false;
    pthread_mutex_unlock(&client->lock);
    if (wakes_thread)
        ev_async_send(client->loop, &client->wake);
    if (wakes_callers)
        pthread_cond_broadcast(&client->progress);
}

bool client_batches(const gangway_client *client)
{
    const struct connection *connection = &client->connection;
    const gangway_call *next = CHAIN_ITEM(client->queued.first, gangway_call, place.link);
    return connection->newest_poll - connection->answered_poll >= MAX_OPEN_POLLS ||
           (client->queued.count < client->gathers && next &&
            traits_of(next->operation)->batches) ||
           (connection->storing_poll > connection->answered_poll && next &&
            traits_of(next->operation)->batches && client->queued.count < BATCHED_CALLS);
}

void client_refuse_new_calls(gangway_client *client, enum gangway_code code, const char *message)
{
    if (client->failure.code)
        return;
    client->failure.code = code;
    snprintf(client->failure.message, sizeof(client->failure.message), "%s", message);
}
