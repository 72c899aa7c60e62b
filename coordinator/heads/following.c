/*
 * A head that does not lead. It reads the log, and claims the next term when the leader is gone.
 * If etcd has less than its store, etcd was wiped or restored, and the log is begun anew from the
 * store that has come furthest. A store is overwritten only if the log is known to have passed
 * through its position; any other is set aside.
 */
#include "common/random.h"
#include "coordinator/heads/state.h"

#define READ_PERIOD_US (100 * MILLISECOND_US)
#define LOADING_US (15 * SECOND_US)
#define GATHERING_US SECOND_US             /* in which all heads that are up show what they hold */
#define WIPED_GATHERING_US (5 * SECOND_US) /* and those that are being started with this one */
#define OVERRULED_US (10 * SECOND_US)
#define END_KEPT_MS (INT64_C(30) * 24 * 3600 * 1000) /* terms follow the clock */

enum {
    CHUNKS_READ_AT_ONCE = 4, /* of the largest size */
};

void follower_rewind(struct election *election)
{
    election->follower.cursor = election->replica.position;
    buffer_free(&election->follower.partial);
}

static bool has_position(const struct election *election)
{
    return election->replica.position.term != 0;
}

static bool is_ahead_of_etcd(const struct election *election)
{
    const struct term_record *term = election->term;
    return !term || position_compare(election->replica.position,
                                     (struct log_position){term->term, term->end.offset}) > 0;
}

static bool has_whole_log(const struct election *election)
{
    return position_compare(election->replica.position, election->term->end) == 0;
}

/* As with epochs, it must be unlike any that a lost log had, even if the clock is slow. */
static int64_t next_term(struct election *election)
{
    int64_t last = MAX(election->replica.position.term, election->highest_term);
    return election->now.wall_ms > last ? election->now.wall_ms
                                        : last + random_between(&election->random, 1, 1 << 10);
}

static void need_copy(struct election *election, bool diverged)
{
    log_warning("this head needs a copy of the leader's store, since its own %s",
                !has_position(election) ? "is empty"
                : diverged              ? "has changes that the log lacks"
                                        : "is behind all that the log still has");
    follower_rewind(election);
    election->follower.needs_copy = true;
    election->follower.is_authority = false;
    election->follower.diverged = diverged && has_position(election);
    election->register_us = 0;
}

/* Gives the store a position in a term of its own, which no other store can reach but by copying.
 */
static void bring_store(struct election *election)
{
    const struct term_record *term = election->term;
    if (term && !term->closed && !election->options.replaces_log) {
        error_set(&election->refusal, ERROR_REFUSED,
                  "this head's store has run without etcd, and etcd has the log of another, which "
                  "%s led last: start with --fresh to set this store aside and join that cluster, "
                  "or with --etcd-replace to make this store the cluster's",
                  term->leader);
        return;
    }
    election->follower.is_authority = true;
    replica_apply(election,
                  (struct log_position){next_term(election), term ? term->end.offset : 0});
}

static void note_being_ahead(struct election *election)
{
    struct follower *follower = &election->follower;
    if (!follower->ahead_since_us) {
        follower->ahead_since_us = election->now.steady_us;
        election->register_us = 0;
    }
    /* Some head has long been at work on that log, so it counts. */
    if (election->term && !follower->is_authority &&
        election->quiet_since_us - follower->ahead_since_us > OVERRULED_US)
        need_copy(election, true);
}

static bool has_diverged(struct election *election, const struct etcd_answer *answer)
{
    struct log_position own = election->replica.position;
    struct log_position end = election->term->end;
    if (end.term != own.term &&
        !end_decode(answer_value(answer, end_key(own.term, &election->scratch)), &election->scratch,
                    &end))
        return true;
    return own.offset > end.offset;
}

static void take_chunks(struct election *election, const struct etcd_answer *answer)
{
    struct follower *follower = &election->follower;
    struct log_position end = election->term->end;
    struct log_position first = follower->cursor;
    struct log_position reached = election->replica.position;
    EACH (pair, answer->pairs) {
        struct log_chunk chunk;
        if (follower->cursor.offset >= end.offset ||
            strcmp(pair->key, log_key(follower->cursor.offset, &election->scratch)) != 0)
            continue;
        if (!chunk_decode(pair->value, &election->scratch, &chunk) ||
            chunk.previous_term != follower->cursor.term)
            break;
        follower->cursor = position_after(follower->cursor, &chunk);
        buffer_add(&follower->partial, chunk.bytes);
        if (chunk.last) {
            replica_add(election, (struct log_batch){reached, buffer_bytes(&follower->partial)});
            buffer_free(&follower->partial);
            reached = follower->cursor;
        }
    }
    if (election->replica.batches.count)
        replica_apply(election, reached);
    else if (follower->cursor.offset == first.offset && position_compare(first, end) != 0)
        need_copy(election, has_diverged(election, answer));
    else if (follower->cursor.offset < end.offset)
        follower->read_us = 0;
}

void follower_take_read(struct election *election, const struct etcd_answer *answer)
{
    term_note(election, answer_value(answer, TERM_KEY));
    members_note(election, answer);
    if (election->refusal.code || !election->follower.reads_log)
        return;
    if (!has_position(election) && (election->options.ran_alone || election->options.replaces_log))
        bring_store(election);
    else if (is_ahead_of_etcd(election))
        note_being_ahead(election);
    else if (!election->term->closed)
        take_chunks(election, answer);
}

static void add_read(struct election *election, struct etcd_operation_list *operations)
{
    struct follower *follower = &election->follower;
    follower->read_us = election->now.steady_us + READ_PERIOD_US;
    follower->reads_log = election->replica.task == STORE_IDLE && !follower->needs_copy;
    request_add(election, operations, (struct etcd_operation){ETCD_GET, .key = TERM_KEY});
    members_ask(election, operations);
    int64_t from = follower->cursor.offset;
    int64_t to = from + CHUNKS_READ_AT_ONCE *
                            ((int64_t)election->options.chunk_bytes + CHUNK_OVERHEAD_BYTES);
    if (!follower->reads_log)
        return;
    const char *own_end = end_key(election->replica.position.term, &election->scratch);
    request_add(election, operations, (struct etcd_operation){ETCD_GET, .key = own_end});
    request_add(election, operations,
                (struct etcd_operation){ETCD_GET, log_key(from, &election->scratch),
                                        .range_end = log_key(to, &election->scratch)});
}

/* When this head may claim the next term, as things stand. */
static int64_t claim_us(const struct election *election)
{
    const struct follower *follower = &election->follower;
    const struct term_record *term = election->term;
    if (!election->was_answered || election->etcd_failure.code ||
        election->replica.task != STORE_IDLE || follower->needs_copy)
        return NEVER_US;

    /* Better stores go first. There are none unless etcd has lost something. */
    uint32_t ahead = members_ahead(election);
    if (is_ahead_of_etcd(election)) {
        if (follower->is_authority)
            return 0;
        if (!has_position(election) && (ahead || !election->options.may_begin))
            return NEVER_US;
        int64_t gathering_us = !term && has_position(election) ? WIPED_GATHERING_US : GATHERING_US;
        return MAX(election->quiet_since_us + gathering_us, election->lenient_until_us) +
               ahead * (gathering_us + SECOND_US);
    }
    if (term->closed || !has_whole_log(election))
        return NEVER_US;
    if (election->now.steady_us < follower->hurries_until_us && !ahead)
        return 0;
    /* An etcd that is just back may have been restored, as the others' next records would show. */
    if (term->term == follower->own_term && !ahead)
        return election->lenient_until_us - 2 * READ_PERIOD_US;
    int64_t silent_us = election->quiet_since_us + (term->loading ? LOADING_US : SILENCE_US);
    return MAX(silent_us, election->lenient_until_us) + ahead * SILENCE_US;
}

/* Of a log that begins anew, nothing is known but the term in which this store stands. */
static void add_end(struct election *election, struct etcd_operation_list *operations, bool anew)
{
    struct arena *arena = &election->scratch;
    struct log_position end = election->replica.position;
    int64_t oldest = anew ? end.term : MAX(end.term - END_KEPT_MS, 0);
    request_add(
        election, operations,
        (struct etcd_operation){ETCD_DELETE, END_KEYS, .range_end = end_key(oldest, arena)});
    request_add(election, operations,
                (struct etcd_operation){ETCD_PUT, end_key(end.term, arena),
                                        .value = value_encode(&log_position_schema, &end, arena)});
    request_add(election, operations,
                (struct etcd_operation){ETCD_DELETE, end_key(end.term + 1, arena),
                                        .range_end = END_KEYS_END});
}

static void claim(struct election *election)
{
    struct term_record record = {.term = next_term(election),
                                 .leader = election->options.address,
                                 .end = election->replica.position,
                                 .loading = true,
                                 .closed = election->closes};
    bool anew = is_ahead_of_etcd(election);
    if (anew && has_position(election) && !election->follower.is_authority)
        log_warning("etcd has lost changes that this head's store has, so it was wiped or "
                    "restored: the log begins anew from this store");
    election->follower.claimed_term = record.term;
    struct etcd_request request = request_swap(election, &record);
    /* Past the end there may be chunks of a batch that was never finished. */
    const char *useless = anew ? LOG_KEYS : log_key(record.end.offset, &election->scratch);
    request_add(election, &request.success,
                (struct etcd_operation){ETCD_DELETE, useless, .range_end = LOG_KEYS_END});
    add_end(election, &request.success, anew);
    add_read(election, &request.failure);
    request_send(election, ASKED_CLAIM, &request);
}

int64_t follower_ask(struct election *election)
{
    int64_t now_us = election->now.steady_us;
    int64_t claims_us = claim_us(election);
    if (now_us >= claims_us) {
        claim(election);
    } else if (now_us >= election->follower.read_us) {
        struct etcd_request request = {0};
        add_read(election, &request.success);
        request_send(election, ASKED_READ, &request);
    } else {
        return MIN(claims_us, election->follower.read_us);
    }
    return NEVER_US;
}
