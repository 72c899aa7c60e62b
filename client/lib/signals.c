/*
 * Signalling a job's ranks: find their nodes, and ask each in turn. Every question carries one id,
 * so a repeat sends nothing twice. A node that does not answer is asked again after the others.
 */
#define SCHEMA_TABLES
#include "client/lib/operations.h"
#include "client/lib/results.h"
#include "common/clock.h"

enum {
    SILENCE_PATIENCE_MS = 10000,
};

/* clang-format off */
/* The call keeps this in place of a result, until it has one. */
SCHEMA_STRUCT(signalling,
    (STRUCT, question, send_signal),
    (TEXTS, nodes, MAX_NAME_BYTES), /* that have yet to answer */
    (TEXT, missed, MAX_NAME_BYTES), /* the first that was given up */
    (COUNT, ranks, MAX_BUNDLES),
    (INT, began_us, ));
/* clang-format on */

static struct signalling *signalling_of(gangway_call *call)
{
    return (struct signalling *)CHAIN_ITEM(call->parts.first, struct part, link)->value;
}

static void drop_signalling(gangway_call *call)
{
    free(CHAIN_ITEM(call->parts.first, struct part, link));
    call->parts = (struct chain){0};
}

static void fail_with(gangway_call *call, const struct error *error)
{
    drop_signalling(call);
    call_finish(call, public_code(error->code), error->message);
}

static void go_on(gangway_call *call, struct chain *queue)
{
    const struct signalling *state = signalling_of(call);
    const struct send_signal *send = &state->question;
    struct signal_view view = {send->job, send->attempt, send->signal, state->ranks};
    struct error error;
    if (state->nodes.count) {
        struct question question = {QUESTION_SEND_SIGNAL, .send_signal = *send};
        if (call_set_operation(call,
                               &(struct operation){OPERATION_NODE_ASK,
                                                   .node_ask = {state->nodes.items[0], question}}))
            call_move(&call->place, queue);
        else
            call_run_out_of_memory(call);
    } else if (view.ranks) {
        drop_signalling(call);
        call_finish_with(call, &signal_view_schema, &view);
    } else {
        if (send->rank.set)
            error_set(&error, ERROR_REFUSED, "rank %lld is not running",
                      (long long)send->rank.value);
        else
            error_set(&error, ERROR_REFUSED, "no rank of the job is running");
        fail_with(call, &error);
    }
}

/* A node that is dead, or where the attempt is over, has no rank to signal. */
static void on_sent(gangway_call *call, const struct result *result)
{
    if (result->refusal.code == ERROR_REFUSED || result->refusal.code == ERROR_TOKEN) {
        call_finish(call, public_code(result->refusal.code), result->refusal.message);
        return;
    }
    struct signalling *state = signalling_of(call);
    struct refusal refusal = {0};
    const struct answer *answer = answer_in(result, ANSWER_SIGNAL, &refusal);
    const char *node = state->nodes.items[0];
    memmove(state->nodes.items, state->nodes.items + 1, --state->nodes.count * sizeof(node));
    state->ranks += answer ? answer->signal.ranks : 0;
    if (!answer && refusal.code != ERROR_GONE) {
        bool patient =
            clock_now().steady_us - state->began_us < SILENCE_PATIENCE_MS * MILLISECOND_US;
        if (patient && refusal.code == ERROR_UNAVAILABLE) {
            state->nodes.items[state->nodes.count++] = node;
            go_on(call, &call->client->delayed);
            return;
        }
        if (!*state->missed)
            state->missed = node;
    }
    if (state->nodes.count || !*state->missed) {
        go_on(call, &call->client->queued);
        return;
    }
    struct error error;
    error_set(&error, ERROR_FAILED,
              "%u rank%s got the signal, but those on node %s may not have: it does not answer",
              state->ranks, plural(state->ranks), state->missed);
    fail_with(call, &error);
}

static bool check_running(const struct job_view *job, const struct send_signal *send,
                          struct error *error)
{
    if (job->array)
        return fail(error, ERROR_REFUSED, "an array has no ranks of its own: signal its jobs");
    if (send->rank.set && job->ranks.count && send->rank.value >= job->ranks.count)
        return fail(error, ERROR_NOT_FOUND, "the job has no rank %lld",
                    (long long)send->rank.value);
    return (job->state == JOB_RUNNING && job->attempts.count) ||
           fail(error, ERROR_REFUSED, "the job is %s, so it has no rank to signal",
                job_state_names.items[job->state]);
}

static void on_job(gangway_call *call, const struct result *result)
{
    struct signalling state = {signalling_of(call)->question, .began_us = clock_now().steady_us};
    drop_signalling(call);
    const struct payload *payload = call_expect(call, result, PAYLOAD_JOB);
    if (!payload)
        return;
    const struct job_view *job = &payload->job;
    struct error error;
    if (!check_running(job, &state.question, &error)) {
        call_finish(call, public_code(error.code), error.message);
        return;
    }
    const struct attempt_view *attempt = &job->attempts.items[job->attempts.count - 1];
    state.question.attempt = attempt->attempt;
    state.nodes = attempt->nodes;
    if (state.question.rank.set && job->ranks.count)
        state.nodes = (struct text_list){&job->ranks.items[state.question.rank.value].node, 1};
    call->on_result = on_sent;
    if (call_keep(call, &signalling_schema, &state))
        go_on(call, &call->client->queued);
    else
        call_run_out_of_memory(call);
}

gangway_call *gangway_job_signal(gangway_client *client, const char *id, int signal, int32_t rank)
{
    struct signalling state = {
        .question = {.id = id_random(), .signal = (uint32_t)signal, .rank = {rank >= 0, rank}}};
    struct error error;
    if (signal < 1 || signal > MAX_SIGNAL) {
        error_set(&error, ERROR_INVALID, "a signal's number is from 1 to %d, not %d", MAX_SIGNAL,
                  signal);
        return call_refuse(client, &error);
    }
    if (!convert_id(id, "job", &state.question.job, &error))
        return call_refuse(client, &error);
    if (in_forked_child())
        return call_refuse(client, NULL);
    pthread_mutex_lock(&client->lock);
    gangway_call *call = call_new(client);
    if (call && call->code == GANGWAY_PENDING) {
        call->on_result = on_job;
        if (call_keep(call, &signalling_schema, &state) &&
            call_set_operation(call,
                               &(struct operation){OPERATION_JOB_SHOW, .job_show.reference = id}))
            call_queue(call);
        else
            call_run_out_of_memory(call);
    }
    client_unlock(client);
    return call;
}
