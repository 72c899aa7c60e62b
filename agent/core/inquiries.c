/*
 * Clients' queries. One is answered only as its answer can be sent, so output is never queued in
 * memory. One that must wait is parked until its job's streams move or its time is up.
 */
#include "agent/core/attempt_memory.h"
#include "agent/core/state.h"
#include "common/memory.h"

enum {
    MAX_INQUIRIES = 4096,
    /* Less than the promise, since the answer has yet to travel. */
    PARKED_MS = MAX_QUERY_WAIT_MS * 4 / 5,
};

struct inquiry {
    struct query *query;
    int64_t due_us;
    struct chain_link link;
};

static void free_inquiry(struct inquiry *inquiry)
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
static void park(struct agent *agent, struct inquiry *inquiry)
{
    struct chain_link *previous = agent->parked_inquiries.last;
    while (previous && CHAIN_ITEM(previous, struct inquiry, link)->due_us > inquiry->due_us)
        previous = previous->previous;
    chain_insert(&agent->parked_inquiries, previous, &inquiry->link);
}

static struct id job_of(const struct question *question)
{
    switch (question->kind) {
    case QUESTION_READ_OUTPUT:
        return question->read_output.job;
    case QUESTION_WRITE_INPUT:
        return question->write_input.job;
    case QUESTION_READ_NOTES:
        return question->read_notes.job;
    default:
        return (struct id){0};
    }
}

static void wake_for(struct agent *agent, struct id job, enum question_kind kind)
{
    EACH_IN_CHAIN (inquiry, agent->parked_inquiries, struct inquiry, link) {
        const struct question *question = &inquiry->query->question;
        if (question->kind == kind && id_equal(job, job_of(question)))
            wake(agent, inquiry);
    }
}

void agent_streams_moved(struct agent *agent, struct id job)
{
    wake_for(agent, job, QUESTION_READ_OUTPUT);
    wake_for(agent, job, QUESTION_WRITE_INPUT);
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

static bool answer_read(struct agent *agent, const struct read_output *read, struct arena *arena,
                        struct output *output)
{
    *output = agent->io.read_output(agent->io.context, agent->identity.seen.cluster, read, arena);
    output->finished = !output->more && !held_attempt_is_live(agent, read->job, read->attempt);
    return !read->wait || output->chunks.count || output->more || output->finished;
}

static bool answer_write(struct agent *agent, const struct write_input *write,
                         struct input_taken *taken)
{
    *taken = agent->io.write_input(agent->io.context, write);
    taken->closed |= !held_attempt_is_live(agent, write->job, write->attempt);
    bool has_news = write->data.size || write->end;
    bool got_nowhere = taken->offset == write->offset && has_news;
    return taken->closed || !got_nowhere;
}

/* False if a later answer would be better than this one. */
static bool answer(struct agent *agent, const struct question *question, struct arena *arena,
                   struct answer *out)
{
    switch (question->kind) {
    case QUESTION_INSPECT:
        out->kind = ANSWER_AGENT;
        out->agent = group_labels_view(agent, question->inspect.most_labels, arena);
        return true;
    case QUESTION_READ_OUTPUT:
        out->kind = ANSWER_OUTPUT;
        return answer_read(agent, &question->read_output, arena, &out->output);
    case QUESTION_WRITE_INPUT:
        out->kind = ANSWER_INPUT;
        return answer_write(agent, &question->write_input, &out->input);
    case QUESTION_SEND_SIGNAL:
        attempt_send_signal(agent, &question->send_signal, out);
        return true;
    case QUESTION_POST_NOTE:
        attempt_post_note(agent, &question->post_note, out);
        wake_for(agent, question->post_note.job, QUESTION_READ_NOTES);
        return true;
    case QUESTION_READ_NOTES:
        return attempt_read_notes(agent, &question->read_notes, arena, out);
    default:
        *out = (struct answer){ANSWER_REFUSAL, .refusal = {ERROR_INVALID, "the query is empty"}};
        return true;
    }
}

struct query_answer_list inquiries_answer(struct agent *agent, struct instant now,
                                          struct arena *arena)
{
    /* A note makes those ready that wait for it. */
    uint32_t most = agent->ready_inquiries.count + agent->parked_inquiries.count;
    struct query_answer_list answers = {ARENA_NEW(arena, struct query_answer, most), 0};
    size_t full = arena->size + BATCH_BYTES;
    while (agent->ready_inquiries.first && arena->size < full) {
        struct inquiry *inquiry = CHAIN_ITEM(agent->ready_inquiries.first, struct inquiry, link);
        chain_remove(&agent->ready_inquiries, &inquiry->link);
        struct query_answer item = {.number = inquiry->query->number};
        if (answer(agent, &inquiry->query->question, arena, &item.answer) ||
            now.steady_us >= inquiry->due_us) {
            answers.items[answers.count++] = item;
            free_inquiry(inquiry);
        } else {
            park(agent, inquiry);
        }
    }
    return answers;
}

static void drop_all(struct chain *inquiries)
{
    EACH_IN_CHAIN (inquiry, *inquiries, struct inquiry, link)
        free_inquiry(inquiry);
    *inquiries = (struct chain){0};
}

void inquiries_drop(struct agent *agent)
{
    drop_all(&agent->ready_inquiries);
    drop_all(&agent->parked_inquiries);
}
