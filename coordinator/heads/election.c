/* The order of a head's turn, where etcd's answers go, and what the head says of itself. */
#include "coordinator/heads/state.h"

#define RETRY_US (50 * MILLISECOND_US)
#define HURRY_US SECOND_US
#define PAUSE_US (500 * MILLISECOND_US) /* a turn that is this late shows one */
#define LENIENCE_US SECOND_US           /* enough for the leader to get a write through */
#define LASTING_FAILURE_US SECOND_US    /* longer than it takes to turn to another member */
#define OUTAGE_US (5 * SECOND_US)

enum {
    DEFAULT_CHUNK_BYTES = 512 << 10,
    DEFAULT_MOST_LOG_BYTES = 256 << 20,
};

struct election *election_new(const struct election_options *options, const struct election_io *io)
{
    struct election *election = NEW(struct election);
    election->options = *options;
    election->options.address = must_copy_text(options->address);
    election->options.confirmation_us = options->confirmation_us ?: ELECTION_CONFIRMATION_US;
    election->options.chunk_bytes = options->chunk_bytes ?: DEFAULT_CHUNK_BYTES;
    election->options.most_log_bytes = options->most_log_bytes ?: DEFAULT_MOST_LOG_BYTES;
    election->io = *io;
    election->random = options->seed;
    election->planned_us = NEVER_US;
    election->replica.position = election->follower.cursor = options->position;
    return election;
}

void election_free(struct election *election)
{
    if (!election)
        return;
    members_free(election);
    VECTOR_FREE(election->replica.batches);
    arena_clear(&election->replica.batch_bytes);
    arena_clear(&election->scratch);
    buffer_free(&election->follower.partial);
    buffer_free(&election->leader.batch);
    buffer_free(&election->term_value);
    buffer_free(&election->proposed_value);
    free(election->term);
    free((char *)election->options.address);
    free(election);
}

static int64_t ask(struct election *election)
{
    if (election->asked != ASKED_NOTHING)
        return NEVER_US;
    if (election->now.steady_us < election->ask_us)
        return election->ask_us;
    if (request_compaction(election))
        return NEVER_US;
    return election->leader.leads ? leader_ask(election) : follower_ask(election);
}

static void tell_shell(struct election *election)
{
    if (election->shell_leads == election->leader.leads)
        return;
    election->shell_leads = election->leader.leads;
    if (election->shell_leads)
        election->io.lead(election->io.context, election->term->term);
    else
        election->io.stop_leading(election->io.context, election->why_it_stopped.message);
}

int64_t election_turn(struct election *election, struct instant now)
{
    election->now = now;
    if (now.steady_us - PAUSE_US > election->planned_us)
        election->lenient_until_us = now.steady_us + LENIENCE_US;
    int64_t next_us = leader_turn(election);
    tell_shell(election);
    if (!election->refusal.code) {
        int64_t store_us = replica_turn(election);
        int64_t ask_us = ask(election);
        next_us = MIN(next_us, MIN(store_us, ask_us));
    }
    arena_clear(&election->scratch);
    election->planned_us = MIN(next_us, now.steady_us + PAUSE_US);
    return election->planned_us;
}

static bool etcd_has_failed_for(const struct election *election, int64_t duration_us)
{
    return election->etcd_failure.code &&
           election->now.steady_us - election->failing_since_us >= duration_us;
}

static void note_failure(struct election *election, const char *failure)
{
    if (!election->etcd_failure.code) {
        log_warning("a request to etcd has failed: %s", failure);
        election->failing_since_us = election->asked_us;
    }
    error_set(&election->etcd_failure, ERROR_UNAVAILABLE,
              "etcd has no quorum, or this head cannot reach it: %s", failure);
    election->ask_us = election->now.steady_us + RETRY_US;
    election->follower.read_us = election->register_us = 0;
}

/*
 * A write that shows only after etcd's own election may be the last of a leader that went with
 * etcd's, so it does not begin the silence anew. One that lives writes again during the lenience.
 */
static void take_read(struct election *election, const struct etcd_answer *answer, bool is_late)
{
    struct term_record before = election->term ? *election->term : (struct term_record){0};
    int64_t quiet_since_us = election->quiet_since_us;
    follower_take_read(election, answer);
    const struct term_record *term = election->term;
    if (is_late && term && term->term == before.term && term->writes > before.writes)
        election->quiet_since_us = quiet_since_us;
}

void election_answered(struct election *election, struct instant now,
                       const struct etcd_answer *answer, const char *failure)
{
    enum question question = election->asked;
    assert(question != ASKED_NOTHING);
    election->asked = ASKED_NOTHING;
    election->now = now;
    /* It fails if another head has compacted further. */
    if (question == ASKED_COMPACTION)
        return;
    if (!answer) {
        note_failure(election, failure);
        return;
    }
    bool is_late = election->etcd_failure.code && !etcd_has_failed_for(election, OUTAGE_US);
    if (election->etcd_failure.code) {
        log_info("etcd answers again");
        election->lenient_until_us = now.steady_us + LENIENCE_US / 2;
    }
    election->etcd_failure.code = ERROR_NONE;
    election->revision = answer->revision;
    if (question == ASKED_CLAIM && answer->succeeded)
        leader_begin(election);
    else if (question != ASKED_WRITE)
        take_read(election, answer, is_late);
    else if (election->leader.leads)
        leader_take_answer(election, answer);
    arena_clear(&election->scratch);
}

void election_lost(struct election *election, struct instant now, const char *address)
{
    if (!election->term || strcmp(election->term->leader, address) != 0)
        return;
    election->follower.hurries_until_us = now.steady_us + HURRY_US;
    election->follower.read_us = 0;
}

bool election_is_confirmed(const struct election *election, struct instant now)
{
    return election->leader.leads && now.steady_us < election->leader.confirmed_until_us;
}

bool election_close(struct election *election, struct instant now, struct error *error)
{
    election->now = now;
    if (!election->leader.leads)
        return fail(error, ERROR_REFUSED, "this head does not lead");
    EACH (member, election->members)
        if (member_is_other(election, member) && member_is_heard(election, member))
            return fail(error, ERROR_REFUSED, "the head at %s is still running", member->address);
    election->closes = true;
    leader_stop(election, "it is to run alone");
    return true;
}

static enum election_role role_of(const struct election *election)
{
    const struct term_record *term = election->term;
    if (election->refusal.code)
        return ELECTION_REFUSED;
    if (election->leader.leads)
        return ELECTION_LEADER;
    if (!election->was_answered)
        return ELECTION_STARTING;
    if (term && term->closed && term->term == election->follower.own_term &&
        position_compare(election->replica.position, term->end) == 0)
        return ELECTION_CLOSED;
    return election->follower.needs_copy ? ELECTION_COPYING : ELECTION_STANDBY;
}

static const char *leader_at_work(const struct election *election)
{
    const struct term_record *term = election->term;
    if (election->leader.leads)
        return election->options.address;
    bool is_heard = term && !term->closed && term->term != election->follower.own_term &&
                    (election->now.steady_us - election->quiet_since_us < SILENCE_US ||
                     (term->loading && !election->etcd_failure.code));
    return is_heard ? term->leader : "";
}

static const char *trouble_of(const struct election *election)
{
    if (election->refusal.code)
        return election->refusal.message;
    if (etcd_has_failed_for(election, LASTING_FAILURE_US))
        return election->etcd_failure.message;
    if (election_is_confirmed(election, election->now))
        return "";
    if (election->leader.leads)
        return "etcd has not confirmed that this head still leads";
    if (!election->was_answered)
        return "etcd has not answered yet";
    if (election->follower.diverged &&
        (election->replica.failure.code || !*leader_at_work(election)))
        return "this head's store has changes that the log in etcd lacks, and the store of that "
               "log cannot be copied: bring back a head that has it, or start this one again with "
               "--etcd-replace to make its own the cluster's";
    if (election->replica.failure.code)
        return election->replica.failure.message;
    if (election->term && election->term->closed)
        return "the cluster has gone back to one head, and its log in etcd is closed";
    if (election->follower.needs_copy)
        return *leader_at_work(election)
                   ? "this head is copying the leader's store"
                   : "this head's store cannot follow the log, and waits for a head whose can";
    if (!election->term && !election->replica.position.term && members_ahead(election))
        return "etcd has no log, and this head waits for one that has the cluster's store";
    if (!election->term && !election->replica.position.term && !election->options.may_begin &&
        election->replica.task == STORE_IDLE)
        return "etcd has no log, and this head has no store: start a head that has the cluster's "
               "store, or, if the cluster is new, start this one again with --etcd-begin";
    return "";
}

struct election_view election_view(struct election *election, struct instant now)
{
    election->now = now;
    arena_clear(&election->scratch);
    const struct term_record *term = election->term;
    struct election_view view = {
        .role = role_of(election),
        .term = term ? term->term : 0,
        .leader = leader_at_work(election),
        .trouble = trouble_of(election),
        .in_outage = etcd_has_failed_for(election, OUTAGE_US),
        .quiet_us = term ? now.steady_us - election->quiet_since_us : 0,
        .position = election->replica.position,
        .heads.items = ARENA_NEW(&election->scratch, struct member_view, election->members.count)};
    EACH (member, election->members)
        view.heads.items[view.heads.count++] = (struct member_view){
            member->address, member_is_heard(election, member), member->record.needs_copy};
    return view;
}
