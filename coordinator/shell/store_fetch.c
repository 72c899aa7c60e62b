/* Polls for one piece after another, and writes them to the file. */
#include "coordinator/shell/store_fetch.h"

#include "common/memory.h"
#include "protocol/message.h"
#include "protocol/transport/backup_file.h"
#include "protocol/transport/heads_notice.h"

struct store_fetch {
    struct link *link;
    struct backup_file *file;
    struct id client;
    int64_t polls;
    store_fetched *done;
    void *context;
};

void store_fetch_cancel(struct store_fetch *fetch)
{
    if (!fetch)
        return;
    link_close(fetch->link);
    backup_file_close(fetch->file);
    free(fetch);
}

static void finish(struct store_fetch *fetch, const struct error *failure)
{
    struct store_fetch ended = *fetch;
    store_fetch_cancel(fetch);
    ended.done(ended.context, failure);
}

/* Without a call, the poll only waits for the result of the last. */
static void send_poll(struct store_fetch *fetch, bool with_call)
{
    struct call call = {.number = ++fetch->polls,
                        .operation = {OPERATION_BACKUP, .backup = fetch->file->next}};
    struct message poll = {MESSAGE_CLIENT_POLL, .client_poll = {fetch->polls, {&call, with_call}}};
    struct buffer encoded = {0};
    if (!message_encode(fetch->client, &poll, &encoded, NULL))
        out_of_memory();
    link_send(fetch->link, buffer_bytes(&encoded));
    buffer_free(&encoded);
}

static void on_up(void *fetch, const struct link_ends *ends)
{
    (void)ends;
    send_poll(fetch, true);
}

static void on_down(void *fetch, const struct error *why)
{
    finish(fetch, why);
}

static void on_message(void *context, struct bytes bytes)
{
    struct store_fetch *fetch = context;
    struct arena arena = {0};
    struct envelope envelope;
    struct error error = {ERROR_FAILED, "the leader sent no results"};
    const struct result_list *results = &envelope.body.results.items;
    if (!message_decode(bytes, &arena, &envelope, &error) ||
        envelope.body.kind != MESSAGE_RESULTS ||
        (results->count && !backup_file_take(fetch->file, results->items, &error)))
        finish(fetch, &error);
    else if (fetch->file->is_whole)
        finish(fetch, NULL);
    else
        send_poll(fetch, results->count > 0);
    arena_clear(&arena);
}

static void on_heads(void *fetch, const struct heads *heads)
{
    if (!heads_sender_leads(heads))
        finish(fetch, &(struct error){ERROR_UNAVAILABLE, "that head does not lead"});
}

struct store_fetch *store_fetch_start(struct ev_loop *loop, const struct address *leader,
                                      struct credentials *credentials, const char *path,
                                      store_fetched *done, void *context, struct error *error)
{
    static const struct link_handlers HANDLERS = {on_up, on_down, on_message};
    struct store_fetch *fetch = NEW(struct store_fetch);
    *fetch = (struct store_fetch){.client = id_random(), .done = done, .context = context};
    fetch->file = backup_file_open(path, error);
    if (fetch->file)
        fetch->link =
            link_open(loop, leader, credentials, CHANNEL_REQUESTS, &HANDLERS, fetch, error);
    if (!fetch->link) {
        store_fetch_cancel(fetch);
        return NULL;
    }
    link_hear_of_heads(fetch->link, on_heads);
    return fetch;
}
