/*
 * The queue of clients' queries. One is answered only as its answer can be sent, so output is never
 * queued in memory. One that must wait is parked until its job's streams move or its time is up.
 */
#include "agent/core/state.h"

#include "common/memory.h"

enum {
    MAX_INQUIRIES = 4096,
    /* Less than the promise, since the answer has yet to travel. */
    PARKED_MS = MAX_QUERY_WAIT_MS * 4 / 5,
};

void inquiry_free(struct inquiry *inquiry)
{
    free(inquiry->query);
    free(inquiry);
}

/* A query may be lost, and so it is when there are too many. */
void inquiry_accept(struct agent *agent, struct instant now, const struct query *query)
{
    if (agent->ready_inquiries.count + agent->parked_inquiries.count == MAX_INQUIRIES)
        return;
    struct inquiry *inquiry = NEW(struct inquiry);
    inquiry->query = schema_must_clone(&query_schema, query);
    inquiry->due_us = now.steady_us + PARKED_MS * MILLISECOND_US;
    chain_append(&agent->ready_inquiries, &inquiry->link);
}

static void wake(struct agent *agent, struct inquiry *inquiry)
{
    chain_remove(&agent->parked_inquiries, &inquiry->link);
    chain_append(&agent->ready_inquiries, &inquiry->link);
}

/* The parked ones are in the order in which they fall due. */
void inquiry_park(struct agent *agent, struct inquiry *inquiry)
{
    struct chain_link *previous = agent->parked_inquiries.last;
    while (previous && CHAIN_ITEM(previous, struct inquiry, link)->due_us > inquiry->due_us)
        previous = previous->previous;
    chain_insert(&agent->parked_inquiries, previous, &inquiry->link);
}

void inquiries_wake(struct agent *agent, struct id job, enum question_kind kind)
{
    EACH_IN_CHAIN (inquiry, agent->parked_inquiries, struct inquiry, link) {
        const struct question *question = &inquiry->query->question;
        if (question->kind == kind && id_equal(job, question_job(question)))
            wake(agent, inquiry);
    }
}

void agent_streams_moved(struct agent *agent, struct id job)
{
    inquiries_wake(agent, job, QUESTION_READ_OUTPUT);
    inquiries_wake(agent, job, QUESTION_WRITE_INPUT);
}

int64_t inquiries_expire(struct agent *agent, struct instant now)
{
    EACH_IN_CHAIN (inquiry, agent->parked_inquiries, struct inquiry, link) {
        if (inquiry->due_us > now.steady_us)
            return inquiry->due_us;
        wake(agent, inquiry);
    }
    return NEVER_US;
}

static void drop_all(struct chain *inquiries)
{
    EACH_IN_CHAIN (inquiry, *inquiries, struct inquiry, link)
        inquiry_free(inquiry);
    *inquiries = (struct chain){0};
}

void inquiries_drop(struct agent *agent)
{
    drop_all(&agent->ready_inquiries);
    drop_all(&agent->parked_inquiries);
}
