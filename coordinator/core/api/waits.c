/*
 * A wait is listed with its caller and with its target, and ends with either or with its timeout.
 */
#include "coordinator/core/api/waits.h"
#include "coordinator/core/api/results.h"
#include "coordinator/core/api/timeouts.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/report/views.h"
#include "coordinator/core/state/state.h"

#define INSPECT_TIME_US (2 * SECOND_US)
#define QUERY_TIME_US (MAX_QUERY_WAIT_MS * MILLISECOND_US + 5 * SECOND_US)

enum {
    MAX_UNSENT_QUERY_BYTES = 32 << 20,
};

struct wait {
    struct caller caller;
    struct entry *target;
    union {
        struct wait_group group;
        struct wait_job job;
        int64_t query;
    };
    struct timer timeout;
    struct extension extension;
    struct chain_link of_peer;
    struct chain_link of_target;
};

static void destroy(struct coordinator *core, struct wait *wait)
{
    timer_cancel(&core->timers, &wait->timeout);
    chain_remove(&wait->caller.peer->waits, &wait->of_peer);
    chain_remove(&wait->target->waits, &wait->of_target);
    free(wait);
}

/* Replies with the group or job as it is now, and ends the wait. */
static void finish(struct coordinator *core, struct wait *wait, const struct error *error)
{
    struct payload payload = {0};
    if (wait->target->stored.kind == RECORD_JOB)
        payload = (struct payload){PAYLOAD_JOB, .job = view_job(core, AS_JOB(wait->target))};
    else if (wait->target->stored.kind == RECORD_GROUP && wait->group.view)
        payload =
            (struct payload){PAYLOAD_GROUP, .group = view_group(core, AS_GROUP(wait->target))};
    peer_reply(core, wait->caller, error, payload.kind ? &payload : NULL);
    destroy(core, wait);
}

static bool finish_if_ready(struct coordinator *core, struct wait *wait)
{
    struct entry *target = wait->target;
    struct error gone;
    const struct error *error = NULL;
    if (target->stored.kind == RECORD_JOB) {
        const struct maybe_int *attempt = &wait->job.attempt;
        if (entry_is_live(target) &&
            !(attempt->set && job_has_started(AS_JOB(target), attempt->value)))
            return false;
    } else if (!entry_is_live(target)) {
        error_set(&gone, ERROR_GONE, "group %s was removed%s%s", entry_title(target).text,
                  target->note ? ": " : "", target->note ? target->note : "");
        error = &gone;
    } else if (AS_GROUP(target)->state != GROUP_CREATED ||
               (wait->group.grown && group_wants(AS_GROUP(target), WANT_ADDED))) {
        return false;
    }
    finish(core, wait, error);
    return true;
}

static void give_up_answer(struct coordinator *core, struct wait *wait)
{
    struct error error;
    bool live = entry_is_live(wait->target);
    error_set(&error, live ? ERROR_UNAVAILABLE : ERROR_GONE, "node %s %s", wait->target->name,
              live ? "does not answer" : "is dead");
    finish(core, wait, &error);
}

static void time_out(struct coordinator *core, struct timer *timer);

static void time_out_group(struct coordinator *core, struct wait *wait)
{
    struct group *group = AS_GROUP(wait->target);
    bool removes =
        wait->group.remove_on_timeout && !group->progress.was_created && !journal_is_failing(core);
    int64_t until_us =
        removes ? extension_until_us(core, &wait->extension, group, (struct room_in_motion){0}) : 0;
    if (until_us) {
        timer_set(&core->timers, &wait->timeout, until_us, time_out);
        return;
    }
    const char *waited = SCRATCH_TEXT(core, "was not ready within %s: %s",
                                      duration_text(wait->group.timeout_ms.value).text,
                                      view_group_reason(core, group));
    struct error error;
    error_set(&error, ERROR_TIMEOUT, "group %s %s", entry_title(&group->entry).text, waited);
    if (removes) {
        /* This wait is told of the timeout; only the others are told of the removal. */
        chain_remove(&group->entry.waits, &wait->of_target);
        jobs_remove_group(core, group, SCRATCH_TEXT(core, "it %s", waited));
    }
    finish(core, wait, &error);
}

static void time_out(struct coordinator *core, struct timer *timer)
{
    struct wait *wait = CONTAINER_OF(timer, struct wait, timeout);
    struct entry *target = wait->target;
    if (target->stored.kind == RECORD_NODE) {
        give_up_answer(core, wait);
    } else if (target->stored.kind == RECORD_GROUP) {
        time_out_group(core, wait);
    } else {
        const char *reason = view_job_reason(core, AS_JOB(target));
        struct error error;
        error_set(&error, ERROR_TIMEOUT, "job %s is still %s%s%s", entry_title(target).text,
                  job_state_names.items[AS_JOB(target)->progress.state], *reason ? ": " : "",
                  reason);
        finish(core, wait, &error);
    }
}

static struct wait *park(struct coordinator *core, struct wait terms, int64_t timeout_us)
{
    struct wait *wait = NEW(struct wait);
    *wait = terms;
    chain_append(&wait->caller.peer->waits, &wait->of_peer);
    chain_append(&wait->target->waits, &wait->of_target);
    if (timeout_us != NEVER_US)
        timer_set(&core->timers, &wait->timeout, core->now.steady_us + timeout_us, time_out);
    return wait;
}

static int64_t to_timeout_us(struct maybe_int timeout_ms)
{
    return timeout_ms.set ? timeout_ms.value * MILLISECOND_US : NEVER_US;
}

void wait_for_group(struct coordinator *core, struct caller caller, struct entry *group,
                    const struct wait_group *terms)
{
    struct wait wait = {.caller = caller, .target = group, .group = *terms};
    finish_if_ready(core, park(core, wait, to_timeout_us(terms->timeout_ms)));
}

void wait_for_job(struct coordinator *core, struct caller caller, struct entry *job,
                  const struct wait_job *terms)
{
    struct wait wait = {.caller = caller, .target = job, .job = *terms};
    finish_if_ready(core, park(core, wait, to_timeout_us(terms->timeout_ms)));
}

void waits_check(struct coordinator *core, struct entry *entry)
{
    EACH_IN_CHAIN (wait, entry->waits, struct wait, of_target)
        finish_if_ready(core, wait);
}

bool wait_for_answer(struct coordinator *core, struct caller caller, const struct ask_agent *ask,
                     struct error *error)
{
    struct node *node = AS_NODE(catalog_find_live_name(&core->nodes.catalog, ask->node));
    if (!node)
        return fail(error, ERROR_GONE, "no live node is named %s", ask->node);
    if (!node_is_reachable(node) || node->session.queries.size > MAX_UNSENT_QUERY_BYTES)
        return fail(error, ERROR_UNAVAILABLE, "node %s does not answer", ask->node);

    struct query query = {++node->session.last_query, ask->question};
    outbox_push(&node->session.queries, &query_schema, &query);
    peer_wake(core, node->session.peer);
    park(core, (struct wait){.caller = caller, .target = &node->entry, .query = query.number},
         ask->question.kind == QUESTION_INSPECT ? INSPECT_TIME_US : QUERY_TIME_US);
    return true;
}

void waits_take_answer(struct coordinator *core, struct entry *node,
                       const struct query_answer *answer)
{
    EACH_IN_CHAIN (wait, node->waits, struct wait, of_target) {
        if (wait->query == answer->number) {
            peer_reply(core, wait->caller, NULL,
                       &(struct payload){PAYLOAD_ANSWER, .answer = answer->answer});
            destroy(core, wait);
            return;
        }
    }
}

void waits_give_up_answers(struct coordinator *core, struct entry *node)
{
    EACH_IN_CHAIN (wait, node->waits, struct wait, of_target)
        give_up_answer(core, wait);
}

void wait_withdraw(struct coordinator *core, struct caller caller)
{
    /* From both ends: a client mostly gives up its newest wait, or all of them in order. */
    struct chain_link *ends[] = {caller.peer->waits.first, caller.peer->waits.last};
    for (uint32_t i = 0; i < caller.peer->waits.count; i++) {
        struct wait *wait = CONTAINER_OF(ends[i % 2], struct wait, of_peer);
        if (wait->caller.number == caller.number) {
            destroy(core, wait);
            return;
        }
        ends[i % 2] = i % 2 ? wait->of_peer.previous : wait->of_peer.next;
    }
}

void waits_drop(struct coordinator *core, struct peer *peer)
{
    EACH_IN_CHAIN (wait, peer->waits, struct wait, of_peer)
        destroy(core, wait);
}
