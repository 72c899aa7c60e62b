/* This head's store: one task at a time, which is tried again each second if it fails. */
#include "coordinator/heads/state.h"

#define RETRY_US SECOND_US

void replica_add(struct election *election, struct log_batch batch)
{
    struct replica *replica = &election->replica;
    assert(replica->task == STORE_IDLE);
    batch.bytes.data =
        (uint8_t *)arena_copy(&replica->batch_bytes, batch.bytes.data, batch.bytes.size);
    VECTOR_PUSH(replica->batches, batch);
}

void replica_apply(struct election *election, struct log_position target)
{
    struct replica *replica = &election->replica;
    assert(replica->task == STORE_IDLE);
    replica->task = STORE_TO_APPLY;
    replica->target = target;
    replica->retry_us = 0;
}

static bool can_copy(const struct election *election)
{
    const struct term_record *term = election->term;
    return election->follower.needs_copy && term && !term->closed &&
           strcmp(term->leader, election->options.address) != 0;
}

int64_t replica_turn(struct election *election)
{
    struct replica *replica = &election->replica;
    bool copies = replica->task == STORE_IDLE && can_copy(election);
    if (!copies && replica->task != STORE_TO_APPLY)
        return NEVER_US;
    if (election->now.steady_us < replica->retry_us)
        return replica->retry_us;
    replica->task = copies ? STORE_COPYING : STORE_APPLYING;
    if (copies)
        election->io.copy(election->io.context, election->term->leader,
                          election->follower.diverged);
    else
        election->io.apply(election->io.context,
                           (struct log_batch_list){replica->batches.items, replica->batches.count},
                           replica->target);
    return NEVER_US;
}

static void note_failure(struct election *election, const char *what, const char *failure)
{
    struct replica *replica = &election->replica;
    if (!replica->failure.code)
        log_error("%s: %s", what, failure);
    error_set(&replica->failure, ERROR_FAILED, "%s: %s", what, failure);
    replica->retry_us = election->now.steady_us + RETRY_US;
}

static void move_to(struct election *election, struct log_position position)
{
    election->replica.task = STORE_IDLE;
    election->replica.position = position;
    election->replica.failure.code = ERROR_NONE;
}

void election_applied(struct election *election, struct instant now, const char *failure)
{
    struct replica *replica = &election->replica;
    assert(replica->task == STORE_APPLYING);
    election->now = now;
    if (failure) {
        replica->task = STORE_TO_APPLY;
        note_failure(election, "this head cannot write its store", failure);
        leader_stop(election, replica->failure.message);
        return;
    }
    move_to(election, replica->target);
    replica->batches.count = 0;
    arena_clear(&replica->batch_bytes);
    /* The cursor may be further on, within a batch, unless these did not come by reading. */
    if (position_compare(election->follower.cursor, replica->position) < 0)
        follower_rewind(election);
    if (election->term && position_compare(replica->position, election->term->end) < 0)
        election->follower.read_us = 0;
}

void election_copied(struct election *election, struct instant now, struct log_position position,
                     const char *failure)
{
    assert(election->replica.task == STORE_COPYING);
    election->now = now;
    if (failure) {
        election->replica.task = STORE_IDLE;
        note_failure(election, "this head cannot copy the leader's store", failure);
        return;
    }
    log_info("the leader's store has been copied");
    move_to(election, position);
    follower_rewind(election);
    election->replica.retry_us = now.steady_us + RETRY_US;
    election->follower.needs_copy = election->follower.diverged = false;
    election->follower.read_us = election->register_us = 0;
}
