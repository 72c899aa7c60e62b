#include "tests/fuzz/etcd_values.h"

#include "coordinator/heads/keys.h"

#include <assert.h>
#include <sys/param.h>

enum {
    MOST_PAIRS = 8,
};

struct shell {
    struct election *election;
    struct instant now;
    bool asks;
    bool applies;
    bool copies;
    struct log_position position;
};

static void ask(void *context, const struct etcd_request *request)
{
    struct shell *shell = context;
    assert(!shell->asks && (request->compact_to || request->success.count));
    shell->asks = true;
}

static void apply(void *context, struct log_batch_list batches, struct log_position position)
{
    struct shell *shell = context;
    assert(batches.count && position_compare(batches.items[0].after, shell->position) == 0 &&
           position_compare(position, shell->position) > 0);
    shell->position = position;
    shell->applies = true;
}

static void copy(void *context, const char *address, bool diverged)
{
    struct shell *shell = context;
    assert(*address && (!diverged || shell->position.term));
    shell->copies = true;
}

static void lead(void *context, int64_t term)
{
    assert(term > ((struct shell *)context)->position.term);
}

static void stop_leading(void *context, const char *reason)
{
    assert(context && *reason);
}

static void step(struct shell *shell, const struct etcd_answer *answer)
{
    if (shell->applies)
        election_applied(shell->election, shell->now, NULL);
    if (shell->copies)
        election_copied(shell->election, shell->now, shell->position, NULL);
    if (shell->asks)
        election_answered(shell->election, shell->now, answer, NULL);
    shell->asks = shell->applies = shell->copies = false;
    shell->now.steady_us += 400 * MILLISECOND_US;
    election_turn(shell->election, shell->now);
    struct election_view view = election_view(shell->election, shell->now);
    assert(view.role != ELECTION_REFUSED || *view.trouble);
}

void try_etcd_values(struct span text)
{
    struct shell shell = {.now = {SECOND_US, 1}};
    shell.election =
        election_new(&(struct election_options){.address = "a", .may_begin = true},
                     &(struct election_io){&shell, ask, apply, copy, lead, stop_leading});
    struct arena arena = {0};
    struct etcd_pair pairs[MOST_PAIRS];
    struct etcd_answer answer = {.pairs.items = pairs};
    struct log_position next = {0};
    step(&shell, &answer);
    for (size_t at = 0; at + 2 <= text.size;) {
        char letter = text.start[at];
        struct bytes value = {(const uint8_t *)text.start + at + 2,
                              MIN((uint8_t)text.start[at + 1], text.size - at - 2)};
        at += 2 + value.size;
        const char *key = letter == 't'   ? TERM_KEY
                          : letter == 'm' ? MEMBER_KEYS "b"
                          : letter == 'e' ? end_key(shell.position.term, &arena)
                          : letter == 'c' ? log_key(next.offset, &arena)
                                          : NULL;
        struct log_chunk chunk;
        if (letter == 'c' && chunk_decode(value, &arena, &chunk))
            next = position_after(next, &chunk);
        if (key && answer.pairs.count < MOST_PAIRS) {
            pairs[answer.pairs.count++] = (struct etcd_pair){key, value};
        } else {
            answer.succeeded = letter == 's';
            step(&shell, &answer);
            answer.pairs.count *= (uint8_t)letter % 2;
        }
    }
    election_free(shell.election);
    arena_clear(&arena);
}
