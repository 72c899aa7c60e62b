/* The life of a call: made, queued, finished, waited for and freed. */
#include "client/lib/client.h"
#include "common/clock.h"
#include "protocol/transport/backup_file.h"

#include <stdio.h>
#include <sys/eventfd.h>

enum gangway_code public_code(enum error_code code)
{
    static const enum gangway_code codes[] = {
        [ERROR_NONE] = GANGWAY_OK,
        [ERROR_FAILED] = GANGWAY_FAILED,
        [ERROR_INVALID] = GANGWAY_INVALID,
        [ERROR_NOT_FOUND] = GANGWAY_NOT_FOUND,
        [ERROR_REFUSED] = GANGWAY_REFUSED,
        [ERROR_GONE] = GANGWAY_GONE,
        [ERROR_TIMEOUT] = GANGWAY_TIMEOUT,
        [ERROR_STALE] = GANGWAY_STALE,
        [ERROR_UNAVAILABLE] = GANGWAY_UNAVAILABLE,
        [ERROR_UNREACHABLE] = GANGWAY_UNREACHABLE,
        [ERROR_TOKEN] = GANGWAY_TOKEN,
        [ERROR_VERSION] = GANGWAY_VERSION_MISMATCH,
        [ERROR_NO_MEMORY] = GANGWAY_NO_MEMORY,
    };
    return code < COUNT_OF(codes) ? codes[code] : GANGWAY_FAILED;
}

bool publish_error(struct gangway_error *to, const struct error *from)
{
    if (to) {
        to->code = public_code(from->code);
        snprintf(to->message, sizeof(to->message), "%s", from->message);
    }
    return false;
}

void call_move(struct membership *membership, struct chain *chain)
{
    if (membership->chain)
        chain_remove(membership->chain, &membership->link);
    membership->chain = chain;
    if (chain)
        chain_append(chain, &membership->link);
}

gangway_call *call_new(gangway_client *client)
{
    gangway_call *call = calloc(1, sizeof(*call));
    if (!call)
        return NULL;
    client->references++;
    call->client = client;
    call->code = GANGWAY_PENDING;
    call->serial = client->calls_made++;
    call->made_us = clock_now().steady_us;
    chain_append(&client->unfinished, &call->unfinished);
    if (client->failure.code)
        call_finish(call, client->failure.code, client->failure.message);
    return call;
}

bool call_set_operation(gangway_call *call, const struct operation *operation)
{
    struct operation *copy = schema_clone(&operation_schema, operation);
    if (!copy)
        return false;
    free(call->operation);
    call->operation = copy;
    return true;
}

void call_queue(gangway_call *call)
{
    call_move(&call->place, &call->client->queued);
    call->client->wakes_thread |= !client_batches(call->client);
}

void call_send(gangway_call *call, const struct operation *operation)
{
    if (call_set_operation(call, operation))
        call_queue(call);
    else
        call_run_out_of_memory(call);
}

void call_leave_flight(gangway_call *call)
{
    if (call->number)
        HASH_DELETE(hh, call->client->in_flight, call);
    call->number = 0;
}

gangway_call *call_start(gangway_client *client, const struct operation *operation,
                         result_handler *on_result, const struct id *made)
{
    if (in_forked_child())
        return call_refuse(client, NULL);
    pthread_mutex_lock(&client->lock);
    gangway_call *call = call_new(client);
    if (call && made)
        call->id = id_text(*made);
    if (call && call->code == GANGWAY_PENDING) {
        call->on_result = on_result;
        call->changes = operation_changes(operation);
        client->owns |= operation_makes_owned(operation);
        call_send(call, operation);
    }
    client_unlock(client);
    return call;
}

gangway_call *call_refuse(gangway_client *client, const struct error *error)
{
    gangway_call *call = calloc(1, sizeof(*call));
    if (!call)
        return NULL;
    bool forked = !error || in_forked_child();
    call->code = forked ? GANGWAY_CLOSED : public_code(error->code);
    call->message = strdup(forked ? FORKED_MESSAGE : error->message);
    if (!forked) {
        client->references++;
        call->client = client;
    }
    return call;
}

static void destroy(gangway_call *call)
{
    EACH_IN_CHAIN (part, call->parts, struct part, link)
        free(part);
    json_decref(call->tree);
    free(call->json);
    free(call->piece);
    free(call->message);
    free(call->no_group);
    free(call);
}

static void add_to_finished(gangway_call *call)
{
    gangway_client *client = call->client;
    if (client->finished.count == 0)
        eventfd_write(client->descriptor, 1);
    call_move(&call->record, &client->finished);
}

static void remove_from_finished(gangway_call *call)
{
    gangway_client *client = call->client;
    eventfd_t unused;
    if (call->record.chain == &client->finished && client->finished.count == 1)
        eventfd_read(client->descriptor, &unused);
    call_move(&call->record, NULL);
}

void call_finish(gangway_call *call, enum gangway_code code, const char *message)
{
    gangway_client *client = call->client;
    call_leave_flight(call);
    call_move(&call->place, NULL);
    call_move(&call->record, NULL);
    chain_remove(&client->unfinished, &call->unfinished);
    free(call->operation);
    call->operation = NULL;
    backup_file_close(call->backup);
    call->backup = NULL;
    if (call->abandoned) {
        /* This is never the last reference: closing a client finishes every call first. */
        client->references--;
        destroy(call);
        return;
    }
    if (code != GANGWAY_OK && (call->message = strdup(message)))
        text_make_printable(call->message);
    call->code = code;
    if (call->watched)
        add_to_finished(call);
    client->wakes_callers |= call->awaited;
}

static void add_undecided(const gangway_call *call, struct sentence *message)
{
    sentence_add(message, "; it is undecided whether this takes effect");
    if (*call->id.text)
        sentence_add(message, ", under the id %s", call->id.text);
}

void call_give_up(gangway_call *call, enum gangway_code code, const char *cause)
{
    struct sentence message = {0};
    sentence_add(&message, "%s", cause);
    if (call->changes && (call->number || call->may_have_run))
        add_undecided(call, &message);
    call_finish(call, code, message.text);
}

void call_run_out_of_memory(gangway_call *call)
{
    call_finish(call, GANGWAY_NO_MEMORY, "out of memory");
}

bool call_keep(gangway_call *call, const struct schema *schema, const void *value)
{
    struct part *part = malloc(sizeof(*part) + schema_clone_size(schema, value));
    if (!part)
        return false;
    *part = (struct part){.schema = schema};
    schema_clone_into(schema, value, part->value);
    chain_append(&call->parts, &part->link);
    return true;
}

void call_finish_with(gangway_call *call, const struct schema *schema, const void *value)
{
    if (call_keep(call, schema, value))
        call_finish(call, GANGWAY_OK, "");
    else
        call_run_out_of_memory(call);
}

const struct field *payload_field(const struct payload *payload)
{
    return &payload_schema.fields[payload->kind - 1];
}

void call_take_result(gangway_call *call, const struct result *result)
{
    if (result->payload && result->payload->kind != PAYLOAD_NONE) {
        const struct field *field = payload_field(result->payload);
        if (!call_keep(call, field->schema, (const char *)result->payload + field->offset)) {
            call_run_out_of_memory(call);
            return;
        }
    }
    call_finish(call, public_code(result->refusal.code), result->refusal.message);
}

void call_take_listing(gangway_call *call, const struct result *result)
{
    call->is_listing = true;
    call_take_result(call, result);
}

const struct payload *call_expect(gangway_call *call, const struct result *result,
                                  enum payload_kind kind)
{
    if (result->refusal.code)
        call_finish(call, public_code(result->refusal.code), result->refusal.message);
    else if (!result->payload || result->payload->kind != kind)
        call_finish(call, GANGWAY_FAILED, "the coordinator answered another question");
    else
        return result->payload;
    return NULL;
}

static void stop_gathering(gangway_client *client)
{
    if (client->gathers && client->queued.count) {
        client->gathers = 0;
        ev_async_send(client->loop, &client->wake);
    }
}

enum gangway_code gangway_call_wait(gangway_call *call, int64_t timeout_ms)
{
    if (!call)
        return GANGWAY_NO_MEMORY;
    if (call->code == GANGWAY_PENDING && in_forked_child()) {
        call->message = strdup(FORKED_MESSAGE);
        call->code = GANGWAY_CLOSED;
    }
    if (call->code != GANGWAY_PENDING || timeout_ms == 0)
        return call->code;

    bool bounded = timeout_ms > 0 && timeout_ms <= MAX_DURATION_MS;
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + (bounded ? timeout_ms * 1000000 : 0);
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};

    gangway_client *client = call->client;
    pthread_mutex_lock(&client->lock);
    call->awaited = true;
    stop_gathering(client);
    for (int expired = 0; call->code == GANGWAY_PENDING && !expired;)
        expired = bounded ? pthread_cond_timedwait(&client->progress, &client->lock, &until)
                          : pthread_cond_wait(&client->progress, &client->lock);
    client_unlock(client);
    return call->code;
}

void gangway_call_free(gangway_call *call)
{
    gangway_client *client = call ? call->client : NULL;
    if (!client) {
        if (call)
            destroy(call);
        return;
    }
    if (in_forked_child())
        return;
    pthread_mutex_lock(&client->lock);
    bool finished = call->code != GANGWAY_PENDING;
    call->abandoned = true;
    /* An unfinished call may finish and drop its reference at any time, so take one of our own. */
    client->references += !finished;
    remove_from_finished(call);
    if (call->number && operation_waits(call->operation) && !operation_changes(call->operation)) {
        call_move(&call->place, &client->withdrawals);
        client->wakes_thread = true;
    }
    client_unlock(client);
    if (finished)
        destroy(call);
    client_release(client);
}

enum gangway_code gangway_finish(gangway_call *call, int64_t timeout_ms,
                                 struct gangway_error *error)
{
    enum gangway_code code = gangway_call_wait(call, timeout_ms);
    struct sentence late = {0};
    const char *message = code == GANGWAY_PENDING ? late.text : gangway_call_message(call);
    if (code == GANGWAY_PENDING) {
        code = GANGWAY_TIMEOUT;
        sentence_add(&late, "the call has not finished in time");
        if (call->changes)
            add_undecided(call, &late);
    }
    if (error) {
        error->code = code;
        snprintf(error->message, sizeof(error->message), "%.*s", (int)sizeof(error->message) - 1,
                 message);
    }
    gangway_call_free(call);
    return code;
}

void gangway_call_watch(gangway_call *call, void *context)
{
    if (!call || in_forked_child())
        return;
    pthread_mutex_lock(&call->client->lock);
    call->watched = true;
    call->context = context;
    if (call->code != GANGWAY_PENDING)
        add_to_finished(call);
    else
        stop_gathering(call->client);
    client_unlock(call->client);
}

gangway_call *gangway_next_finished(gangway_client *client, void **context)
{
    if (in_forked_child())
        return NULL;
    pthread_mutex_lock(&client->lock);
    gangway_call *call = CHAIN_ITEM(client->finished.first, gangway_call, record.link);
    if (call)
        remove_from_finished(call);
    if (call && context)
        *context = call->context;
    client_unlock(client);
    return call;
}
