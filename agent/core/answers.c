/* Answers clients' queries: about the node's books, a job's output and input, signals and notes. */
#include "agent/core/attempt_memory.h"
#include "agent/core/state.h"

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
        out->agent.enforcement = agent->enforcement;
        out->agent.enforcement_reason = agent->enforcement_reason;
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
        inquiries_wake(agent, question->post_note.job, QUESTION_READ_NOTES);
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
            inquiry_free(inquiry);
        } else {
            inquiry_park(agent, inquiry);
        }
    }
    return answers;
}
