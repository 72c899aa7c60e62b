/* When reads and writes are answered, and when they wait. */
#include "tests/unit/agent/rig.h"

static struct question read_attempt(uint32_t attempt, bool wait)
{
    return (struct question){QUESTION_READ_OUTPUT,
                             .read_output = {.job = RIG_JOB, .attempt = attempt, .wait = wait}};
}

static void offer_output(size_t size, bool more)
{
    struct output_chunk *chunk = ARENA_NEW(&rig.arena, struct output_chunk, 1);
    chunk->data = (struct bytes){ARENA_NEW(&rig.arena, uint8_t, size), size};
    rig.output = (struct output){.chunks = {chunk, 1}, .more = more};
}

TEST(a_waiting_read_is_answered_when_its_job_writes)
{
    rig_start();
    rig_run_rank(0);
    ck_assert(!rig_ask(read_attempt(2, false))->output.finished);
    ck_assert_ptr_null(rig_ask(read_attempt(2, true)));
    agent_streams_moved(rig.agent, RIG_JOB);
    ck_assert_int_eq(rig_turn(), MESSAGE_NONE);
    offer_output(5, false);
    agent_streams_moved(rig.agent, id_of(9));
    ck_assert_ptr_null(rig_answer());
    agent_streams_moved(rig.agent, RIG_JOB);
    ck_assert_uint_eq(rig_answer()->output.chunks.count, 1);
}

TEST(a_waiting_read_is_answered_in_time_if_only_with_nothing)
{
    rig_start();
    rig_run_rank(0);
    int64_t asked_us = rig.now.steady_us;
    const struct answer *answer = rig_ask(read_attempt(2, true));
    while (!answer && rig.now.steady_us - asked_us < MAX_QUERY_WAIT_MS * MILLISECOND_US) {
        rig.now.steady_us = rig.due_us;
        answer = rig_answer();
    }
    ck_assert(answer && !answer->output.finished);
}

TEST(output_is_finished_when_no_lease_of_the_attempt_is_live_and_all_is_read)
{
    rig_start();
    rig_run_rank(0);
    rig_command(lease(1, 0, "", ""));
    ck_assert(rig_ask(read_attempt(1, true))->output.finished);
    ck_assert_ptr_null(rig_ask(read_attempt(2, true)));
    rig_end(0, (struct rank_outcome){0});
    ck_assert_uint_eq(rig.poll.answers.count, 0);
    rig_command(stop());
    ck_assert(rig.poll.answers.items[0].answer.output.finished);
    offer_output(5, true);
    ck_assert(!rig_ask(read_attempt(2, true))->output.finished);
}

TEST(many_readers_are_answered_a_few_at_a_time)
{
    enum {
        READERS = 20,
    };
    rig_start();
    offer_output(MAX_OUTPUT_ANSWER_BYTES, true);
    struct query queries[READERS];
    struct orders orders = rig_orders();
    orders.queries = (struct query_list){queries, READERS};
    EACH (query, orders.queries)
        *query = (struct query){1, read_attempt(2, true)};
    rig_deliver((struct message){MESSAGE_ORDERS, .orders = orders});
    uint32_t answered = 0;
    for (; rig_turn() == MESSAGE_AGENT_POLL; answered += rig.poll.answers.count)
        ck_assert_uint_le(rig.poll.answers.count, 3);
    ck_assert_uint_eq(answered, READERS);
}

TEST(input_waits_for_room_and_is_closed_when_the_attempt_ends)
{
    rig_start();
    rig_run_rank(0);
    struct question write = {
        QUESTION_WRITE_INPUT,
        .write_input = {.job = RIG_JOB, .attempt = 2, .data = {(const uint8_t *)"abc", 3}}};
    ck_assert_ptr_null(rig_ask(write));
    rig.input.offset = 2;
    agent_streams_moved(rig.agent, RIG_JOB);
    ck_assert_int_eq(rig_answer()->input.offset, 2);
    write.write_input.offset = 2;
    ck_assert_ptr_null(rig_ask(write));
    rig_end(0, (struct rank_outcome){0});
    ck_assert(rig.poll.answers.items[0].answer.input.closed);
}

static struct question signal_numbered(uint8_t id)
{
    return (struct question){QUESTION_SEND_SIGNAL,
                             .send_signal = {RIG_JOB, 2, id_of(id), .signal = 10}};
}

TEST(a_signal_that_is_asked_for_again_is_sent_once_and_counted_the_same)
{
    rig_start();
    rig_run_rank(0);
    ck_assert_uint_eq(rig_ask(signal_numbered(1))->signal.ranks, 1);
    ck_assert_uint_eq(rig_ask(signal_numbered(2))->signal.ranks, 1);
    ck_assert_uint_eq(rig_ask(signal_numbered(1))->signal.ranks, 1);
    ck_assert_int_eq(rig.ranks.items[0].signals, 2);
    rig_end(0, (struct rank_outcome){0});
    ck_assert_uint_eq(rig_ask(signal_numbered(2))->signal.ranks, 1);
    ck_assert_uint_eq(rig_ask(signal_numbered(3))->signal.ranks, 0);
    ck_assert_int_eq(rig.ranks.items[0].signals, 2);
}

TEST(a_signal_is_not_lost_on_a_rank_that_has_yet_to_start)
{
    rig_start();
    rig_reserve(0, "CPU=1", "");
    rig_command(lease(0, 0, "", ""));
    ck_assert_int_eq(rig_ask(signal_numbered(1))->refusal.code, ERROR_UNAVAILABLE);
    rig_command(start());
    ck_assert_uint_eq(rig_ask(signal_numbered(1))->signal.ranks, 1);
}

static struct question note_by(uint32_t author, int64_t number)
{
    return (struct question){
        QUESTION_POST_NOTE,
        .post_note = {RIG_JOB, 2, {author, number, {(const uint8_t *)"abc", 3}}}};
}

static struct question notes_after(uint32_t known)
{
    return (struct question){QUESTION_READ_NOTES, .read_notes = {RIG_JOB, 2, known}};
}

TEST(a_note_wakes_its_readers_and_a_repeat_adds_nothing)
{
    rig_start();
    rig_run_rank(0);
    ck_assert_ptr_null(rig_ask(notes_after(0)));
    struct query post = {2, note_by(1, 1)};
    struct orders orders = rig_orders();
    orders.queries = (struct query_list){&post, 1};
    rig_deliver((struct message){MESSAGE_ORDERS, .orders = orders});
    rig_turn();
    ck_assert_uint_eq(rig.poll.answers.count, 2);
    ck_assert_uint_eq(rig.poll.answers.items[1].answer.notes.items.count, 1);
    rig_ask(note_by(0, 1));
    rig_ask(note_by(1, 1));
    rig_ask(note_by(1, 2));
    struct note_list notes = rig_ask(notes_after(1))->notes.items;
    ck_assert_uint_eq(notes.count, 2);
    ck_assert_uint_eq(notes.items[0].author, 0);
    ck_assert_int_eq(notes.items[1].number, 2);
}

TEST(notes_outlast_this_nodes_ranks_until_the_attempt_is_forgotten)
{
    rig_start();
    ck_assert_int_eq(rig_ask(note_by(0, 1))->refusal.code, ERROR_GONE);
    rig_run_rank(0);
    rig_ask(note_by(0, 1));
    rig_end(0, (struct rank_outcome){0});
    ck_assert_uint_eq(rig_ask(notes_after(0))->notes.items.count, 1);
    rig_command(forget());
    ck_assert_int_eq(rig_ask(notes_after(0))->refusal.code, ERROR_GONE);
}
