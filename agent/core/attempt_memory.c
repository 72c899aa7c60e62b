#include "agent/core/attempt_memory.h"

#include "agent/core/state.h"
#include "common/memory.h"

enum {
    /* A question is repeated within seconds, so only the newest signals need be known. */
    REMEMBERED_SIGNALS = 1024,
    MAX_BULLETIN_BYTES = 256 << 20,
};

struct attempt_memory {
    struct attempt_memory *next;
    struct id job;
    uint32_t attempt;
    struct rank_key lease; /* one of the attempt's, with which this is forgotten */

    VECTOR(struct sent_signal) signals;
    uint32_t signals_sent;

    VECTOR(struct note) notes;
    VECTOR(int64_t) newest_by_author;
    struct arena note_data;
};

static bool belongs(const struct held_lease *lease, struct id job, uint32_t attempt)
{
    return !lease->forgotten && lease->terms->attempt == attempt &&
           id_equal(lease->key.round.job, job);
}

/* NULL, with the refusal in `out`, unless this node has a lease of the attempt. */
static struct attempt_memory *recall(struct agent *agent, struct id job, uint32_t attempt,
                                     struct answer *out)
{
    for (struct attempt_memory *memory = agent->memories; memory; memory = memory->next)
        if (memory->attempt == attempt && id_equal(memory->job, job))
            return memory;
    const struct held_lease *lease = agent->leases;
    while (lease && !belongs(lease, job, attempt))
        lease = lease->hh.next;
    if (!lease) {
        *out = (struct answer){ANSWER_REFUSAL, .refusal = {ERROR_GONE, "the attempt is over"}};
        return NULL;
    }
    struct attempt_memory *memory = NEW(struct attempt_memory);
    *memory = (struct attempt_memory){agent->memories, job, attempt, .lease = lease->key};
    return agent->memories = memory;
}

void attempt_memories_prune(struct agent *agent)
{
    for (struct attempt_memory **link = &agent->memories, *memory; (memory = *link);) {
        const struct held_lease *lease;
        HASH_FIND(hh, agent->leases, &memory->lease, sizeof(memory->lease), lease);
        if (lease && !lease->forgotten) {
            link = &memory->next;
            continue;
        }
        *link = memory->next;
        VECTOR_FREE(memory->signals);
        VECTOR_FREE(memory->notes);
        VECTOR_FREE(memory->newest_by_author);
        arena_clear(&memory->note_data);
        free(memory);
    }
}

static bool is_addressed(const struct held_lease *lease, const struct send_signal *send)
{
    return belongs(lease, send->job, send->attempt) &&
           (!send->rank.set || send->rank.value == lease->key.rank);
}

static bool has_rank_to_start(const struct agent *agent, const struct send_signal *send)
{
    for (const struct held_lease *lease = agent->leases; lease; lease = lease->hh.next)
        if (is_addressed(lease, send) && lease->report.status != LEASE_ENDED && !lease->has_process)
            return true;
    return false;
}

static void remember_signal(struct attempt_memory *memory, struct sent_signal sent)
{
    if (memory->signals.count < REMEMBERED_SIGNALS)
        VECTOR_PUSH(memory->signals, sent);
    memory->signals.items[memory->signals_sent++ % REMEMBERED_SIGNALS] = sent;
}

void attempt_send_signal(struct agent *agent, const struct send_signal *send, struct answer *out)
{
    struct attempt_memory *memory = recall(agent, send->job, send->attempt, out);
    if (!memory)
        return;
    EACH (sent, memory->signals) {
        if (id_equal(sent->id, send->id)) {
            *out = (struct answer){ANSWER_SIGNAL, .signal.ranks = sent->ranks};
            return;
        }
    }
    if (!send->signal) {
        *out = (struct answer){ANSWER_REFUSAL, .refusal = {ERROR_INVALID, "no signal is named"}};
        return;
    }
    if (has_rank_to_start(agent, send)) {
        *out = (struct answer){ANSWER_REFUSAL,
                               .refusal = {ERROR_UNAVAILABLE, "its ranks have yet to start"}};
        return;
    }
    struct sent_signal sent = {.id = send->id};
    for (const struct held_lease *lease = agent->leases; lease; lease = lease->hh.next) {
        if (is_addressed(lease, send) && lease->has_process) {
            agent->io.signal(agent->io.context, lease->key, (int)send->signal);
            sent.ranks++;
        }
    }
    remember_signal(memory, sent);
    *out = (struct answer){ANSWER_SIGNAL, .signal.ranks = sent.ranks};
}

static struct note copy_note(struct note note, struct arena *arena)
{
    note.data.data =
        note.data.size ? (const uint8_t *)arena_copy(arena, note.data.data, note.data.size) : NULL;
    return note;
}

void attempt_post_note(struct agent *agent, const struct post_note *post, struct answer *out)
{
    const struct note *note = &post->note;
    struct attempt_memory *memory = recall(agent, post->job, post->attempt, out);
    if (!memory)
        return;
    while (memory->newest_by_author.count <= note->author)
        VECTOR_PUSH(memory->newest_by_author, 0);
    *out = (struct answer){.kind = ANSWER_NOTES};
    if (note->number <= memory->newest_by_author.items[note->author])
        return;
    size_t taken = memory->note_data.size + memory->notes.count * sizeof(*note);
    if (note->data.size > MAX_NOTE_BYTES || taken > MAX_BULLETIN_BYTES) {
        *out = (struct answer){
            ANSWER_REFUSAL,
            .refusal = {ERROR_REFUSED, "it is past the limit of 8 MiB at once and 256 MiB in all"}};
        return;
    }
    memory->newest_by_author.items[note->author] = note->number;
    VECTOR_PUSH(memory->notes, copy_note(*note, &memory->note_data));
}

bool attempt_read_notes(struct agent *agent, const struct read_notes *read, struct arena *arena,
                        struct answer *out)
{
    const struct attempt_memory *memory = recall(agent, read->job, read->attempt, out);
    if (!memory)
        return true;
    uint32_t end = read->known;
    for (size_t size = 0; end < memory->notes.count && size < MAX_OUTPUT_ANSWER_BYTES; end++)
        size += sizeof(struct note) + memory->notes.items[end].data.size;
    struct note_list page = {ARENA_NEW(arena, struct note, end - read->known), 0};
    for (uint32_t i = read->known; i < end; i++)
        page.items[page.count++] = copy_note(memory->notes.items[i], arena);
    *out = (struct answer){ANSWER_NOTES, .notes.items = page};
    return page.count > 0;
}

struct handed_attempt_list attempt_memories_hand_over(const struct agent *agent,
                                                      struct arena *arena)
{
    uint32_t count = 0;
    for (const struct attempt_memory *memory = agent->memories; memory; memory = memory->next)
        count++;
    /* Oldest first, as they are to be made again. */
    struct handed_attempt_list handed = {ARENA_NEW(arena, struct handed_attempt, count), count};
    for (const struct attempt_memory *memory = agent->memories; memory; memory = memory->next) {
        struct sent_signal_list signals = {
            ARENA_NEW(arena, struct sent_signal, memory->signals.count), memory->signals.count};
        for (uint32_t i = 0; i < signals.count; i++)
            signals.items[i] = memory->signals.items[(memory->signals_sent + i) % signals.count];
        handed.items[--count] = (struct handed_attempt){
            memory->job, memory->attempt, signals, {memory->notes.items, memory->notes.count}};
    }
    return handed;
}

void attempt_memory_take_over(struct agent *agent, const struct handed_attempt *handed)
{
    struct answer answer;
    struct attempt_memory *memory = recall(agent, handed->job, handed->attempt, &answer);
    if (!memory)
        return;
    EACH (sent, handed->signals)
        remember_signal(memory, *sent);
    EACH (note, handed->notes)
        attempt_post_note(agent, &(struct post_note){handed->job, handed->attempt, *note}, &answer);
}
