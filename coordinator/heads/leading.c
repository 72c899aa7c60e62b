/*
 * The leader. Each of its writes swaps the term's key, and so confirms it, and tells the others
 * that it lives. A write may carry one chunk of a batch; the log's end moves with the last.
 */
#include "coordinator/heads/state.h"

#define BEAT_US (200 * MILLISECOND_US)

static void confirm(struct election *election)
{
    election->leader.confirmed_until_us = election->asked_us + election->options.confirmation_us;
    election->leader.write_us = election->asked_us + BEAT_US;
    term_note(election, buffer_bytes(&election->proposed_value));
}

void leader_begin(struct election *election)
{
    assert(!election->leader.leads && !election->shell_leads);
    confirm(election);
    election->follower.is_authority = false;
    election->leader.leads = !election->refusal.code && !election->term->closed;
    election->register_us = 0;
    follower_rewind(election);
}

void leader_stop(struct election *election, const char *reason)
{
    if (!election->leader.leads)
        return;
    log_warning("this head stops leading: %s", reason);
    error_set(&election->why_it_stopped, ERROR_UNAVAILABLE, "%s", reason);
    buffer_free(&election->leader.batch);
    election->leader = (struct leader){0};
    election->follower.read_us = 0;
}

void election_append(struct election *election, struct bytes batch)
{
    struct leader *leader = &election->leader;
    if (!leader->leads)
        return;
    assert(!leader->has_batch && batch.size);
    buffer_set(&leader->batch, batch);
    leader->has_batch = true;
    leader->sent_bytes = 0;
    leader->after = leader->next = election->term->end;
}

static struct log_chunk next_chunk(const struct election *election)
{
    const struct leader *leader = &election->leader;
    struct bytes batch = buffer_bytes(&leader->batch);
    size_t left = batch.size - leader->sent_bytes;
    size_t size = MIN(left, election->options.chunk_bytes);
    return (struct log_chunk){election->term->term,
                              leader->next.term,
                              size == left,
                              {batch.data + leader->sent_bytes, size}};
}

static void add_upkeep(struct election *election, struct etcd_operation_list *operations)
{
    struct leader *leader = &election->leader;
    members_forget(election, operations);
    members_ask(election, operations);
    leader->trimming = MAX(leader->trimmed, members_trim_offset(election));
    if (leader->trimming > leader->trimmed)
        request_add(
            election, operations,
            (struct etcd_operation){ETCD_DELETE, LOG_KEYS,
                                    .range_end = log_key(leader->trimming, &election->scratch)});
}

int64_t leader_ask(struct election *election)
{
    struct leader *leader = &election->leader;
    if (!leader->is_undecided) {
        leader->has_chunk = leader->has_batch && !leader->is_whole;
        if (!leader->has_chunk && election->now.steady_us < leader->write_us)
            return leader->write_us;
    }
    struct term_record record = *election->term;
    struct log_chunk chunk = leader->has_chunk ? next_chunk(election) : (struct log_chunk){0};
    record.writes++;
    if (chunk.last) {
        record.end = position_after(leader->next, &chunk);
        record.loading = false;
    }
    struct etcd_request request = request_swap(election, &record);
    if (leader->has_chunk)
        request_add(election, &request.success,
                    (struct etcd_operation){
                        ETCD_PUT, log_key(leader->next.offset, &election->scratch),
                        .value = value_encode(&log_chunk_schema, &chunk, &election->scratch)});
    leader->trimming = leader->trimmed;
    if (election->now.steady_us >= election->register_us)
        add_upkeep(election, &request.success);
    request_add(election, &request.failure, (struct etcd_operation){ETCD_GET, .key = TERM_KEY});
    leader->is_undecided = true;
    request_send(election, ASKED_WRITE, &request);
    return NEVER_US;
}

void leader_take_answer(struct election *election, const struct etcd_answer *answer)
{
    struct leader *leader = &election->leader;
    struct bytes found = answer_value(answer, TERM_KEY);
    /* If what it finds is what it meant to write, an earlier sending has landed. */
    if (!answer->succeeded && !bytes_equal(found, buffer_bytes(&election->proposed_value))) {
        int64_t term = election->term->term;
        term_note(election, found);
        leader_stop(election, election->term && election->term->term > term
                                  ? "another head has taken over"
                                  : "etcd has lost what this head wrote");
        return;
    }
    if (leader->has_chunk) {
        struct log_chunk chunk = next_chunk(election);
        leader->sent_bytes += chunk.bytes.size;
        leader->next = position_after(leader->next, &chunk);
        leader->is_whole = chunk.last;
    }
    leader->is_undecided = false;
    confirm(election);
    if (answer->succeeded && answer->pairs.count) {
        leader->trimmed = leader->trimming;
        members_note(election, answer);
    }
}

int64_t leader_turn(struct election *election)
{
    struct leader *leader = &election->leader;
    if (!leader->leads)
        return NEVER_US;
    if (leader->is_whole && election->replica.task == STORE_IDLE) {
        replica_add(election, (struct log_batch){leader->after, buffer_bytes(&leader->batch)});
        replica_apply(election, leader->next);
        buffer_free(&leader->batch);
        leader->has_batch = leader->is_whole = false;
    }
    if (election->now.steady_us < leader->confirmed_until_us)
        return leader->confirmed_until_us;
    int64_t gives_up_us =
        MAX(leader->confirmed_until_us + ELECTION_HOPE_US, election->lenient_until_us);
    if (election->now.steady_us < gives_up_us)
        return gives_up_us;
    leader_stop(election, "etcd has not confirmed its term");
    return NEVER_US;
}
