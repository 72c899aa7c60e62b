/* What leader and follower share in talking to etcd: the swap of the term's key, and compaction. */
#include "coordinator/heads/state.h"

enum {
    MOST_OPERATIONS = 8,
    COMPACTION_REVISIONS = 10000,
    COMPACTION_BYTES = 8 << 20,
};

void buffer_add(struct buffer *buffer, struct bytes bytes)
{
    if (bytes.size && !buffer_append(buffer, bytes))
        out_of_memory();
}

void buffer_set(struct buffer *buffer, struct bytes bytes)
{
    buffer_free(buffer);
    buffer_add(buffer, bytes);
}

void request_add(struct election *election, struct etcd_operation_list *operations,
                 struct etcd_operation operation)
{
    if (!operations->items)
        operations->items = ARENA_NEW(&election->scratch, struct etcd_operation, MOST_OPERATIONS);
    assert(operations->count < MOST_OPERATIONS);
    operations->items[operations->count++] = operation;
    election->written_bytes += (int64_t)operation.value.size;
}

struct etcd_request request_swap(struct election *election, const struct term_record *record)
{
    struct etcd_request request = {.compared = TERM_KEY,
                                   .expected = buffer_bytes(&election->term_value)};
    struct bytes value = value_encode(&term_record_schema, record, &election->scratch);
    buffer_set(&election->proposed_value, value);
    request_add(election, &request.success,
                (struct etcd_operation){ETCD_PUT, TERM_KEY, .value = value});
    return request;
}

void request_send(struct election *election, enum question question,
                  const struct etcd_request *request)
{
    assert(election->asked == ASKED_NOTHING);
    election->asked = question;
    election->asked_us = election->now.steady_us;
    election->io.ask(election->io.context, request);
}

/* It stays one round behind, for the sake of others who may watch the same etcd. */
bool request_compaction(struct election *election)
{
    if (election->revision < election->noted_revision)
        election->noted_revision = 0;
    if (election->revision - election->noted_revision < COMPACTION_REVISIONS &&
        election->written_bytes < COMPACTION_BYTES)
        return false;
    struct etcd_request request = {.compact_to = election->noted_revision};
    election->noted_revision = election->revision;
    election->written_bytes = 0;
    if (request.compact_to)
        request_send(election, ASKED_COMPACTION, &request);
    return request.compact_to;
}

void term_note(struct election *election, struct bytes value)
{
    if (election->was_answered && bytes_equal(value, buffer_bytes(&election->term_value)))
        return;
    struct term_record record = {0};
    if (value.size && !term_decode(value, &election->scratch, &record)) {
        error_set(&election->refusal, ERROR_REFUSED,
                  "etcd's key '" TERM_KEY
                  "' under this cluster's prefix was not written by a head");
        return;
    }
    struct follower *follower = &election->follower;
    if (record.term != (election->term ? election->term->term : 0)) {
        follower->needs_copy = follower->diverged = false;
        follower->hurries_until_us = follower->ahead_since_us = 0;
        if (value.size && !record.closed)
            log_info("term %lld is led by %s", (long long)record.term, record.leader);
    }
    bool names_this_head = value.size && strcmp(record.leader, election->options.address) == 0;
    if (names_this_head && (!election->was_answered || record.term == follower->claimed_term))
        follower->own_term = record.term;
    if (!names_this_head) {
        follower->own_term = 0;
        election->closes = false;
    }
    election->was_answered = true;
    election->highest_term = MAX(election->highest_term, record.term);
    election->quiet_since_us = election->now.steady_us;
    free(election->term);
    election->term = value.size ? schema_must_clone(&term_record_schema, &record) : NULL;
    buffer_set(&election->term_value, value);
}
