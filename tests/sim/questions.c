/*
 * Signals and MPI's notes, which the coordinator relays to a rank's agent and may lose or repeat.
 * A rank gets a signal at most once, and all who read an attempt's notes see one order.
 */
#include "tests/sim/sim.h"

/* Each signal of a job has a number of its own, by which a process tells it from others. */
static struct question signal_question(struct item *job, const struct process *process)
{
    if (!job->signals_asked || (job->signals_asked + 1 < WARNING_SIGNAL && chance(70))) {
        job->signals_asked++;
        job->signal_id = new_id();
    }
    return (struct question){
        QUESTION_SEND_SIGNAL,
        .send_signal = {job->id, process->attempt, job->signal_id, .signal = job->signals_asked}};
}

static struct question note_question(struct item *job, const struct process *process,
                                     uint32_t author)
{
    struct bulletin *bulletin = &job->bulletin;
    if (bulletin->attempt < process->attempt)
        *bulletin = (struct bulletin){.attempt = process->attempt};
    if (chance(40) || bulletin->taken[author] == MOST_NOTES_EACH)
        return (struct question){QUESTION_READ_NOTES, .read_notes = {job->id, process->attempt, 0}};
    struct note note = {author, .number = bulletin->taken[author] + 1};
    return (struct question){QUESTION_POST_NOTE, .post_note = {job->id, process->attempt, note}};
}

void questions_ask(struct client *client)
{
    struct machine *machine = PICK(world.machines);
    const struct process *process = CHAIN_ITEM(machine->processes.first, struct process, link);
    if (!process)
        return;
    struct item *job = item_find(process->key.round.job);
    uint32_t author = (uint32_t)(client - world.clients.items);
    for (int64_t left = between(1, 4); left > 0 && !job->lost; left--) {
        struct question question = process->key.rank == 0 && chance(70)
                                       ? note_question(job, process, author)
                                       : signal_question(job, process);
        client_call(
            client, job,
            &(struct operation){OPERATION_NODE_ASK, .node_ask = {machine->place.name, question}});
    }
}

void questions_check_signal(struct process *process, int number)
{
    uint64_t bit = UINT64_C(1) << (number - 1);
    require(!(process->signals & bit), "rank %u of %s got one signal twice", process->key.rank,
            NAME(process->key.round.job));
    process->signals |= bit;
    if (number == WARNING_SIGNAL)
        limits_check_warning(process);
    item_find(process->key.round.job)->signals_delivered |= bit;
    coverage.signals++;
}

uint32_t bulletin_taken(const struct bulletin *bulletin)
{
    uint32_t sum = 0;
    for (int author = 0; author < MOST_CLIENTS; author++)
        sum += bulletin->taken[author];
    return sum;
}

static void check_notes(struct item *job, const struct note_list *notes, uint32_t taken_before)
{
    struct bulletin *bulletin = &job->bulletin;
    require(notes->count >= taken_before, "a note of %s was taken and is gone", NAME(job->id));
    int64_t counts[MOST_CLIENTS] = {0};
    for (uint32_t i = 0; i < notes->count; i++) {
        const struct note *note = &notes->items[i];
        require(note->number == ++counts[note->author], "a note of %s is repeated or missing",
                NAME(job->id));
        if (i == bulletin->read)
            bulletin->authors[bulletin->read++] = note->author;
        require(bulletin->authors[i] == note->author, "the notes of %s have two orders",
                NAME(job->id));
        coverage.notes++;
    }
}

void questions_check_answer(const struct pending_call *pending, const struct answer *answer)
{
    struct item *job = pending->item;
    const struct question *question = &pending->call->operation.node_ask.question;
    if (answer->kind == ANSWER_SIGNAL)
        require(!answer->signal.ranks ||
                    job->signals_delivered >> (question->send_signal.signal - 1) & 1,
                "a client was told of a signal to %s that no rank got", NAME(job->id));
    if (answer->kind != ANSWER_NOTES || job->misjudged)
        return;
    const struct note *posted = &question->post_note.note;
    if (question->kind == QUESTION_READ_NOTES &&
        question->read_notes.attempt == job->bulletin.attempt)
        check_notes(job, &answer->notes.items, pending->notes_taken);
    else if (question->kind == QUESTION_POST_NOTE &&
             question->post_note.attempt == job->bulletin.attempt)
        job->bulletin.taken[posted->author] =
            MAX(job->bulletin.taken[posted->author], (uint32_t)posted->number);
}
