/*
 * What the files of the agent's core share.
 *
 * 1. A bundle is deducted from the node's ledger from its prepare until its last lease has ended.
 * 2. A lease is deducted from its bundle's ledger until it is ENDED, and it is ENDED only when it
 *    has no process. It then takes nothing, and is kept until it is forgotten.
 * 3. A command that is refused changes nothing.
 * 4. Reports are queued only within a session; the next inventory stands for those that were not.
 * 5. What outlasts a session also outlasts a restart: see handover.h.
 */
#pragma once

#include "agent/core/handover.h"
#include "agent/core/health_state.h"
#include "protocol/message.h"
#include "protocol/outbox.h"

#include <uthash.h>

/* The phantom resource of a bundle is 1000, and a lease takes 0.001 of it. */
enum {
    PHANTOM_TOTAL = 1000,
    LEASES_PER_PHANTOM_UNIT = 1000,
};

struct held_bundle {
    struct prepare_command *terms;
    enum bundle_status status;
    struct ledger ledger; /* what its leases draw on */
    struct chain leases;  /* those that have not ended */
    struct chain_link in_group;
    UT_hash_handle hh;
};

/* A group's committed bundles on this node. */
struct held_group {
    struct id id;
    struct chain bundles;
    UT_hash_handle hh;
};

/* A round's leases on this node. */
struct held_round {
    struct round_key key;
    struct chain leases;
    bool failed; /* here or elsewhere, so that the node is examined */
    /* From the start command until the last of its processes has been started: */
    struct start_command *start;
    struct arena start_arena;
    uint32_t local_size;
    uint32_t unstarted;
    const char *peer_gpus;
    const char *interface;
    UT_hash_handle hh;
};

struct held_lease {
    struct rank_key key;
    struct lease_command *terms;
    struct held_round *round;
    struct held_bundle *bundle; /* NULL once ENDED */
    struct lease_report report; /* owns its detail; `end` is set as soon as it is stopping */
    char stuck_name[16];
    uint32_t local_rank;
    int64_t started_us; /* its process; until then, when it was told to */
    bool has_process;
    bool stopping;
    bool forgotten;
    struct index_list gpus;   /* by position; if it takes nothing, its bundle's */
    int64_t awaited_question; /* while it is examined, it waits for these two */
    int64_t awaited_check;
    struct chain_link in_examined;
    struct chain_link in_round;
    struct chain_link in_bundle;
    int32_t usage_pause_ms;
    int64_t usage_due_us; /* its figures are not sent again before */
    struct chain_link in_starts;
    struct chain_link in_measured;
    struct chain_link among_running;
    UT_hash_handle hh;
};

/* A client's query, until it is answered. */
struct inquiry {
    struct query *query;
    int64_t due_us;
    struct chain_link link;
};

/* The connection, and the session on it. */
struct uplink {
    bool up;
    char local[MAX_NAME_BYTES + 1];
    char remote[MAX_NAME_BYTES + 1];
    int64_t heartbeat_us;
    int64_t session; /* never restarts, so that no answer to an earlier id can match */
    bool awaits_welcome;
    int64_t join_due_us;
    int64_t join_patience_us;
    int64_t renewal_allowed_us;
    bool may_be_known; /* a join was sent under this id, so a goodbye is owed */
    bool declared_dead;
    bool complained; /* the log says why it has no session */

    int64_t poll;
    int64_t poll_sent_us;
    bool poll_answered;
    int64_t next_command;
    int64_t next_report;
    struct outbox reports;

    bool saying_goodbye;
    int64_t goodbye_due_us;
    int64_t goodbye_ends_us;
};

struct remembered {
    struct by_id nodes[MAX_PREDECESSORS + 1]; /* the last is the present id, once that is saved */
    uint32_t count;
    struct store_mark seen;
    bool seen_is_saved;
};

struct agent {
    struct agent_io io;
    struct agent_status status;
    struct node_spec *spec;
    struct {
        struct text_list environment;
        const char *coordinator_address;
        const char *token_file;
        const char *token;
        struct arena arena;
    } settings;
    struct remembered identity;
    struct uplink uplink;
    int64_t contact_us; /* when the newest answered poll was sent */
    char *leaving;      /* the reason, once it is */

    struct ledger ledger;
    struct held_bundle *bundles;
    struct held_group *groups;
    struct held_round *rounds;
    struct held_lease *leases;
    struct live_attempt *attempts;
    struct chain starts; /* RUNNING leases whose process has yet to be started */
    uint32_t processes;
    struct chain with_processes; /* leases that have them, and have been measured */
    struct chain measured;       /* of those, the ones with figures that have not been sent */
    enum enforcement enforcement;
    const char *enforcement_reason;
    struct health health;

    struct chain ready_inquiries;
    struct chain parked_inquiries;
    struct attempt_memory *memories; /* what questions have left with an attempt */
};

static inline void agent_report(struct agent *agent, const struct report *report)
{
    if (agent->status.in_session)
        outbox_push(&agent->uplink.reports, &report_schema, report);
}

/* Each file calls only those that are listed before it, and handover.c comes last. */

/* identity.c */
void identity_load(struct agent *agent, const struct node_identity *saved);
/* Saves the present id, if that has not been done. It may not join before. */
bool identity_save_id(struct agent *agent, struct error *error);
struct by_id_list identity_predecessors(struct agent *agent);
void identity_note_mark(struct agent *agent, const struct store_mark *mark);
void identity_save_mark(struct agent *agent);

/* inquiries.c */
void inquiry_accept(struct agent *agent, struct instant now, const struct query *query);
/* Makes those that have waited long enough ready. Returns when the next will have. */
int64_t inquiries_expire(struct agent *agent, struct instant now);
/* For one that is in neither queue. */
void inquiry_park(struct agent *agent, struct inquiry *inquiry);
void inquiry_free(struct inquiry *inquiry);
/* Makes the parked ones of that job and kind ready. */
void inquiries_wake(struct agent *agent, struct id job, enum question_kind kind);
void inquiries_drop(struct agent *agent);

/* bundles.c */
struct held_bundle *held_bundle_find(const struct agent *agent, const struct bundle_key *key);
void held_bundle_prepare(struct agent *agent, const struct prepare_command *prepare);
void held_bundle_commit(struct agent *agent, const struct bundle_key *key);
/* Its leases must have been stopped. */
void held_bundle_release(struct agent *agent, const struct bundle_key *key);
/* Completes a release, if that waited only for the lease that has just ended. */
void held_bundle_settle(struct agent *agent, struct held_bundle *bundle);
/* Its leases must have been freed. */
void held_bundle_free(struct agent *agent, struct held_bundle *bundle);
bool held_bundle_take_over(struct agent *agent, const struct handed_bundle *handed);

/* group_labels.c */
struct agent_view group_labels_view(const struct agent *agent, uint32_t most_labels,
                                    struct arena *arena);

/* worlds.c */
struct rank_world {
    const struct start_command *start; /* as if the job had only these ranks */
    const char *role;                  /* or NULL */
    uint32_t rank;
    uint32_t local_rank;
    uint32_t local_size;
    const char *peer_gpus;
};
struct rank_world rank_world_of(const struct agent *agent, const struct held_lease *lease,
                                struct arena *arena);

/* environment.c */
const char *rank_peer_gpus(const struct agent *agent, struct held_lease *const *by_local_rank,
                           uint32_t count, struct arena *arena);
struct text_list rank_environment(const struct agent *agent, const struct held_lease *lease,
                                  const struct rank_world *world, struct arena *arena);

/* findings.c */
/* Copies as much of the text as a report can hold. */
void finding_set(char finding[static MAX_FINDING_BYTES + 1], const char *text);
struct gpu_finding finding_of(const struct watched_gpu *gpu, struct arena *arena);
void findings_report(struct agent *agent);

/* gpus.c */
void gpus_take_verdicts(struct agent *agent, const struct gpu_verdicts *verdicts);
/* The lease's processes are gone, so its GPUs are asked whether its memory is. */
void gpus_note_end(struct agent *agent, const struct held_lease *lease);
/* Adds what the lease's GPUs were last seen to do. */
void gpus_measure(const struct agent *agent, const struct held_lease *lease,
                  struct rank_usage *usage);
/* True if a rank may start on the lease's GPUs now. */
bool gpus_are_ready(const struct agent *agent, const struct held_lease *lease);
/* True if no question up to this one is open. */
bool gpus_have_answered(const struct agent *agent, int64_t question);
int64_t gpus_turn(struct agent *agent, struct instant now);

/* health.c */
void health_init(struct agent *agent, const struct health_options *options);
void health_free(struct agent *agent);
/* For a lease that has just ended, before that is reported. */
void health_examine(struct agent *agent, struct held_lease *lease);
/* For one whose examination a restart has cut short. */
void health_examine_again(struct agent *agent, struct held_lease *lease);
int64_t health_turn(struct agent *agent, struct instant now);

/* health_handover.c */
struct handed_health health_hand_over(const struct agent *agent, struct arena *arena);
void health_take_over(struct agent *agent, const struct handed_health *handed);

/* leases.c */
struct held_lease *held_lease_find(const struct agent *agent, struct rank_key key);
void held_lease_grant(struct agent *agent, const struct lease_command *terms);
/* May free the lease, and complete its bundle's release. */
void held_lease_stop(struct agent *agent, struct held_lease *lease, enum lease_end why,
                     bool at_once);
void held_leases_stop_all(struct agent *agent, bool at_once);
/* Starts the next few processes whose GPUs are ready. */
void held_leases_launch(struct agent *agent, struct instant now);
bool held_leases_can_launch(const struct agent *agent);
void held_leases_free_all(struct agent *agent);
bool held_lease_take_over(struct agent *agent, const struct handed_lease *handed);
/* After its leases. */
void held_start_take_over(struct agent *agent, const struct handed_start *handed);
int held_lease_compare_ranks(const void *a, const void *b); /* of pointers to leases */
void held_round_start(struct agent *agent, struct instant now, const struct start_command *start);
void held_round_note_failure(struct agent *agent, const struct round_key *key);
void held_round_stop(struct agent *agent, const struct round_key *key, bool forget);
void held_round_listen(struct agent *agent, struct instant now,
                       const struct listen_command *listen);
/* True while a lease of the attempt is HELD or RUNNING here. */
bool held_attempt_is_live(const struct agent *agent, struct id job, uint32_t attempt);

/* usage.c */
/* The new figures that a poll should carry. */
struct usage_report_list usage_take_due(struct agent *agent, struct instant now,
                                        struct arena *arena);

/* answers.c */
/* A batch of answers to the ready inquiries. Those that have nothing to say yet are parked. */
struct query_answer_list inquiries_answer(struct agent *agent, struct instant now,
                                          struct arena *arena);

/* holdings.c */
void holdings_apply(struct agent *agent, struct instant now, const struct command *command);
/* Reports everything that the node holds, as a session begins. */
void holdings_report(struct agent *agent);
/* Ends every lease and frees all. Only when no process is left. */
void holdings_drop(struct agent *agent);
/* Calls no callback. */
void holdings_free(struct agent *agent);

/* uplink.c */
void uplink_init(struct uplink *uplink);
int64_t uplink_turn(struct agent *agent, struct instant now);

/* agent.c */
struct agent *agent_make(const struct agent_options *options, const struct agent_io *io,
                         struct id node);
