/*
 * A deterministic simulator. It runs the real coordinator and agent cores, through the real codec,
 * on a fake clock, network, disk and process table. One seed decides everything: the cluster, the
 * workload, the faults and every delay. The rules are checked after each step.
 */
#pragma once

#include "agent/core/agent.h"
#include "common/memory.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/core/state/state.h"
#include "tests/unit/coordinator/world/disk.h"

enum {
    MOST_MACHINES = 5,
    MOST_GPUS = 4,
    MOST_CLIENTS = 3,
    HEADS = 3, /* where there are standbys */
    MOST_ITEMS = 96,
    MOST_GROUP_BUNDLES = 32,
    MOST_NOTES_EACH = 8,
    TIME_LIMIT_MS = 3000,
    WARNING_SIGNAL = MAX_SIGNAL, /* clients send only the others */
};

#define NAME(id) id_short_text(id).text
#define SECONDS(count) ((int64_t)((count)*SECOND_US))

/* Anything with a clock of its own, which can be paused or cut off from the head. */
struct place {
    char name[16];
    int64_t clock_offset_us;
    int64_t wall_offset_ms; /* by which its wall clock has jumped */
    int64_t drift_ppm;
    int64_t paused_until_us;
    int64_t mute_until_us;          /* what it sends does not arrive */
    int64_t deaf_until_us;          /* what it is sent does not arrive */
    int64_t parted_until_us[HEADS]; /* from that one of several heads, both ways */
    int64_t turn_us;                /* when its core is next turned */
};

/* The dialling end of connections: an agent, a sentinel or a client. */
struct dialer {
    struct place *place;
    void (*up)(struct dialer *dialer);
    void (*down)(struct dialer *dialer);
    void (*receive)(struct dialer *dialer, struct bytes bytes);
    struct principal principal;
    bool wanted;
    uint32_t connection; /* zero without one */
    int64_t dials;       /* a timer of an earlier one is stale */
    int64_t heard_us;
};

struct process {
    struct rank_key key;
    uint32_t attempt;
    struct id node;

    int64_t grace_us;
    int64_t fence_after_us;
    int64_t fence_us; /* on the machine's clock */
    int64_t end_us;
    uint32_t exit_code;
    uint32_t gpus;              /* a bit for each */
    int64_t output_us;          /* when it last wrote, on the machine's clock */
    uint64_t signals;           /* a bit for each that it got */
    int64_t unwatched_until_us; /* its supervisor is stopped: only the kernel's fence still acts */
    int64_t stuck_until_us;     /* in the kernel: once killed it does nothing, but does not go */
    bool stopped;               /* it was told to, before it ended by itself */
    bool lost;                  /* its supervisor was killed */
    bool gone;                  /* it runs no more, but its agent has not heard so yet */
    bool fenced;
    bool orphaned; /* its agent is dead */
    struct rank_usage usage;
    int64_t reserved_memory;
    bool killed;      /* for memory */
    bool known_stuck; /* to its agent */
    int64_t number;
    struct chain_link link;
};

struct sim_gpu {
    bool watched;
    int64_t question;
    bool has_error;  /* of which its agent has yet to hear */
    bool reported;   /* its present agent has heard of one */
    bool has_failed; /* at any time */
    int64_t stalled_until_us;
    int64_t outsider_until_us;
    int64_t held_until_us; /* its last user's memory is */
    bool hold_shows;       /* the agent can tell that from another user's */
};

struct sim_health {
    struct sim_gpu gpus[MOST_GPUS];
    bool lists_processes;
    int64_t sick_until_us; /* its check fails */
    int64_t check_interval_ms;
    int64_t checks;
    int64_t check; /* the one that runs, or zero */
};

struct machine {
    struct place place;
    struct dialer dialer;
    struct dialer sentinel;
    struct node_spec *spec;
    struct node_identity *identity; /* on its disk */
    struct agent *agent;            /* NULL while there is none */
    struct id last_node;
    struct chain processes;
    uint32_t ports;
    bool is_the_head; /* whether or not its agent was started with the coordinator */
    bool refuses_ports;
    bool starting;
    bool was_drained;
    bool was_resumed;
    struct sim_health health;
    bool failed_a_rank; /* or ran one that may hang, so a restart may have left it */
};

/* With standbys, `core` is the newest leader's, and `disk` has all that any head has applied. */
struct head {
    struct place place;
    struct coordinator *core; /* NULL while it is down */
    struct disk disk;
    struct disk backup;
    const struct record_change *batch; /* on its way to the disk */
    size_t batch_count;
    const struct history_search *search; /* that the disk is making */
    uint64_t batch_jumps;                /* the jumps of the clock that it knows of */
    int64_t event_heard;                 /* by a watcher of this incarnation, or negative */
    int64_t incarnation;
    int64_t effects_until_crash; /* negative unless a crash is on its way */
    int64_t disk_full_until_us;
    bool writes_anyway; /* a write that fails may still have reached the disk */
    bool store_vanished;
    bool jump_unstored;   /* of its wall clock */
    bool clock_misled;    /* it started without knowing of one */
    bool resumes_at_once; /* its last turn left work over */
    bool store_is_lost;   /* wiped or restored at least once */
};

/* What clients have learnt of the notes of a job's newest attempt. Each client is an author. */
struct bulletin {
    uint32_t attempt;
    uint32_t taken[MOST_CLIENTS];
    uint32_t authors[MOST_CLIENTS * MOST_NOTES_EACH]; /* in the order in which they were read */
    uint32_t read;
};

/* A group or job that a client has asked for, and what is known of it from outside the core. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by where each is known from */
struct item {
    struct id id;
    bool is_job;
    bool is_lease;
    bool filed; /* in the history, then or still */
    bool is_own_group;
    bool has_own_group;
    bool may_restart;
    uint64_t services; /* a bit for each rank of a service */
    bool may_requeue;
    uint32_t updates;      /* that were asked for */
    int64_t time_limit_ms; /* on disk */
    bool was_stored;
    bool requeues; /* an own group that goes back into the queue with its job */
    bool watches_for_hangs;
    bool restartable;       /* a group in which a job with restarts was submitted */
    struct client *owner;   /* NULL if it is detached */
    struct item *after;     /* the job that must succeed first, and */
    struct item *after_any; /* the one that must end */
    struct item *array;     /* that it is a member of */
    uint32_t members;       /* if it is an array; they are the items that follow it */
    uint32_t limit;
    bool abandoned; /* by its owner */
    bool made_owned;
    uint32_t maker; /* the number of an ordinary user, or zero */
    int64_t asked_us;
    uint32_t end_requests; /* these three leave out those that were refused */
    uint32_t detach_requests;
    uint32_t forget_requests;
    uint32_t signals_asked;
    struct id signal_id;   /* of the last of them */
    uint32_t most_bundles; /* if each resize that was asked for is made once */
    bool lost;             /* with the store */

    /* From what clients were told. */
    bool acknowledged;
    bool refused;
    bool told_cancelled;
    struct bulletin bulletin;

    /* From the disk. */
    int64_t key;
    int64_t coming_key; /* it may be forgotten before it was ever written */
    bool ended;
    bool ended_on_request;
    bool forgotten;
    bool detached;
    bool was_detached; /* later than it was made */
    uint64_t bundles;
    struct job_progress progress;
    uint32_t started_round;
    struct {
        struct bundle_key key; /* of the bundle's committed place, or zero */
        struct id node;
    } places[MOST_GROUP_BUNDLES];
    bool was_turned_out; /* as borrowed or revoked work, since those were checked */

    int64_t sheltered_serial; /* of its placement, if its team was within its guarantee last turn */

    /* From the process table. */
    bool misjudged; /* it ran on a node that the operator removed */
    bool killed_for_memory;
    uint32_t attempt;
    uint64_t ranks_started; /* these two in that attempt */
    uint64_t ranks_succeeded;
    uint64_t signals_delivered;
    int64_t active_us;          /* when a rank last started or wrote */
    int64_t longest_silence_us; /* in that attempt, before then */
};

struct pending_call {
    struct call *call;
    struct item *item;
    bool was_acknowledged; /* the item, when the call was made */
    uint32_t notes_taken;  /* by then */
    int64_t sent_us;
    bool is_too_late; /* its key's revocation was on disk when it was made */
};

struct client {
    struct place place;
    struct dialer dialer;
    struct id id;
    bool alive;
    struct id revoked_key;
    bool knows_revision;
    bool leaving;
    int64_t revision;
    int64_t polls;
    int64_t calls;
    VECTOR(struct pending_call) pending;
};

/* What the seed chose. */
struct plan {
    struct coordinator_options options;
    bool head_faults_only; /* nothing may be lost, whatever the coordinator suffers */
    bool drains;
    bool loose_cables; /* long partitions of nodes that run fenced jobs */
    bool crowded;      /* with spread groups that may yield, so that damaged ones meet */
    bool broken_node;  /* the ranks on the first machine fail at once while faults last */
    bool bad_hardware;
    bool powers_off;
    bool people; /* each client but the first is an ordinary user */
    bool teams;  /* each client is a user */
    bool timed;  /* most work is jobs with time limits */
    bool may_wipe;
    bool restores_backup;
    bool standbys;
    bool long_overlaps; /* a deposed leader goes on for longer than a node's death and a fence take
                         */
    uint32_t watchers;  /* of events */
    int loss_per_mille;
    int repeat_per_mille;
    int delay_per_mille;
    int64_t fault_period_us;
    int64_t chaos_us;
};

struct world {
    uint64_t random;
    int64_t now_us;
    uint64_t steps;
    struct plan plan;
    bool chaos;                /* faults and new work are under way */
    bool restoring;            /* the head has just been started on its backup */
    int64_t first_deadline_us; /* of any drain */
    struct head head;
    struct {
        struct machine items[MOST_MACHINES];
        uint32_t count;
    } machines;
    struct {
        struct client items[MOST_CLIENTS];
        uint32_t count;
    } clients;
    struct {
        struct item items[MOST_ITEMS];
        uint32_t count;
    } items;
    VECTOR(struct id) removed_nodes; /* by the operator, whose word is believed */
    VECTOR(struct bundle_key) stored_keys;
};

extern struct world world;
extern bool tracing;

/* What a run exercised, summed over seeds. */
struct coverage {
    uint64_t steps;
    uint64_t head_crashes;
    uint64_t takeovers;
    uint64_t deposed_answers;
    uint64_t stores_copied;
    uint64_t late_writes;
    uint64_t etcds_lost;
    uint64_t nodes_died;
    uint64_t agents_restarted;
    uint64_t groups_created;
    uint64_t groups_damaged;
    uint64_t preemptions;
    uint64_t reclaims;
    uint64_t denials;
    uint64_t shut_outs;
    uint64_t yields;
    uint64_t earmarks_expired;
    uint64_t backfills;
    uint64_t ranks_started;
    uint64_t dependents_started;
    uint64_t members_started;
    uint64_t members_skipped;
    uint64_t ranks_fenced;
    uint64_t jobs_restarted;
    uint64_t hangs;
    uint64_t warnings;
    uint64_t requeues;
    uint64_t departures;
    uint64_t probations;
    uint64_t acquittals;
    uint64_t stale_refusals;
    uint64_t jobs_updated;
    uint64_t services_stopped;
    uint64_t stores_written_off;
    uint64_t stores_vanished;
    uint64_t slow_syncs;
    uint64_t rows_recalled;
    uint64_t expiries;
    uint64_t supervisors_harmed;
    uint64_t ranks_stuck;
    uint64_t gpus_failed;
    uint64_t memory_held;
    uint64_t checks_failed;
    uint64_t failures_excused;
    uint64_t drains_spared;
    uint64_t powered_off;
    uint64_t clock_jumps;
    uint64_t usage_shown;
    uint64_t memory_kills;
    uint64_t signals;
    uint64_t notes;
};
extern struct coverage coverage;

/* world.c: time, chance and the trace */

typedef void action(void *subject, int64_t detail);

/* Not while `place`, which may be NULL, is paused. */
void after(int64_t delay_us, struct place *place, action *act, void *subject, int64_t detail);
void run_for(int64_t duration_us);
void world_clear_agenda(void);

int64_t between(int64_t low, int64_t high);
bool chance(int percent);
struct id new_id(void);
#define PICK(list) (&(list).items[between(0, (list).count - 1)])

void place_init(struct place *place, const char *kind, uint32_t number);
struct instant place_now(const struct place *place);

/* The world's time when the place's clock shows `steady_us`. */
int64_t place_world_us(const struct place *place, int64_t steady_us);

/* Has `turn` called by then, unless it is to be called sooner. It gets that time as its detail. */
void place_turn_by(struct place *place, int64_t world_us, action *turn, void *subject);

#define trace(place, ...) (tracing ? trace_line((place), __VA_ARGS__) : (void)0)
void trace_line(const struct place *place, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void trace_message(const struct place *place, const char *what, struct bytes bytes);

_Noreturn void broken(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define require(condition, ...) ((condition) ? (void)0 : broken(__VA_ARGS__))

/* network.c */

void dialer_start(struct dialer *dialer);

/* `says_so`: the head gets to see the connection close. */
void dialer_stop(struct dialer *dialer, bool says_so);
void dialer_reset(struct dialer *dialer);
void dialer_send(struct dialer *dialer, struct bytes bytes);
void dialer_send_message(struct dialer *dialer, struct id sender, const struct message *message);
void network_answer(uint32_t number, struct bytes bytes);

/* `head` is NULL where there is only one. */
struct sim_head;
void network_broadcast(const struct sim_head *head, struct bytes bytes);
void network_close(uint32_t number);
void network_lose_head(const struct sim_head *head, bool noticed);
void network_free(void);

/* head.c */

void head_start(void);
void head_crash(void);
void head_receive(struct principal principal, uint32_t connection, struct bytes bytes);
void head_disconnected(uint32_t connection, bool by_peer);
void head_powered_off(struct id node, const char *failure);
void head_take_backup(void);
void head_jump_clock(int64_t by_ms);

/* Its files are deleted under it. In time it is started again, empty. */
void head_lose_files(int64_t until_us);

/* While it is down: the backup, or nothing, replaces the store. */
void head_lose_store(bool restore_backup);
void head_free(void);

/* machine.c */

void machine_init(struct machine *machine, uint32_t number);
void machine_start(struct machine *machine);
void machine_turn_soon(struct machine *machine);
void machine_kill_agent(struct machine *machine);
void machine_restart_agent(struct machine *machine);
void machine_lose_power(struct machine *machine);
void machine_stop_agent(struct machine *machine);

/* Kills or stops the supervisor of one of its ranks, or has the rank hang in the kernel. */
void machine_harm_rank(struct machine *machine, int64_t until_us);
void machine_kill_rank(struct machine *machine, struct process *process);
void machine_end_ranks(struct machine *machine);
void machine_free(struct machine *machine);
struct process *machine_find_process(const struct machine *machine, int64_t number);

/* The one whose agent has this node id now, or NULL. */
struct machine *machine_of(struct id node);

/* usage.c */

void usage_begin(struct machine *machine, const struct process *process);
void usage_end(const struct machine *machine, struct process *process);
void usage_check_shown(const struct job_view *job);
const char *usage_unsettled(const struct machine *machine);

/* people.c */

void people_add_users(void);
const char *people_issue_token(void *context, struct principal principal, struct arena *arena,
                               struct error *error);

/* Gives a client that starts its user's present token. */
void people_equip(struct client *client);
void people_shape_node(struct node_spec *spec);
void people_change(struct client *client);
void people_note_stored(const struct user_record *record);
void people_note_call(const struct client *client, struct pending_call *pending);
void people_check_result(const struct client *client, const struct pending_call *pending,
                         const struct result *result);
void people_check_start(const struct machine *machine, const struct rank_start *start);

/* shares.c */

void shares_add_users(void);
struct principal shares_principal(uint32_t client);
void shares_change(struct client *client);
void shares_take_log_line(const char *line);
void shares_note_input(void);
void shares_note_batch(void);
void shares_note_stored(void);
void shares_check_start(void);
void shares_check_turn(void);
bool shares_limit_holds_back(const struct group *group);
bool shares_would_pass_limit(const struct group *group, int64_t freed_gpus);
const char *shares_unsettled(struct coordinator *core, const struct group *group);

/* starts.c */

/* `is_served`: the turn has placed all that it could. */
void starts_check_turn(bool is_served);
void starts_take_log_line(const char *line);

/* health.c */

struct health_options health_boot(struct machine *machine);
struct health_options health_restart(struct machine *machine);
void health_harm(struct machine *machine, int64_t until_us);

/* Returns a bit for each of the rank's GPUs. */
uint32_t health_check_start(struct machine *machine, const struct rank_start *start);
void health_note_end(struct machine *machine, uint32_t gpus, bool failed);
const char *health_unsettled(const struct machine *machine, const struct node *node);

void health_power_off(void *context, struct id node, const char *name);
bool was_powered_off(struct id node);
void health_forget_runs(void);

/* client.c */

void client_init(struct client *client, uint32_t number);
void client_start(struct client *client);
void client_vanish(struct client *client, bool says_so);
void client_call(struct client *client, struct item *item, const struct operation *operation);
void client_drop_calls(struct client *client);

/* ties.c */

/* Sometimes makes the newest item an array, or has it wait for others. */
void ties_choose(struct item *item, struct job_spec *spec, struct arena *arena);
void ties_cancel_part(struct client *client, struct item *array);
void ties_check_start(const struct item *job);
void ties_check_stored(struct item *item, const struct job_record *record);
void ties_deleted(struct item *item);

/* For a live job that is held, or is an array, once the faults have ended. */
void ties_check_at_rest(const struct job *job);

/* workload.c */

/* Usually one that is still there; or NULL. */
struct item *pick_item(bool is_job);

struct item *item_find(struct id id);

/* What the running coordinator has of it, or NULL. */
struct entry *item_entry(const struct item *item);
void workload_begin(void);

/* Asks for whatever is left to be ended. */
void workload_end_everything(void);

/* questions.c */

void questions_ask(struct client *client);
void questions_check_signal(struct process *process, int number);
void questions_check_answer(const struct pending_call *pending, const struct answer *answer);
uint32_t bulletin_taken(const struct bulletin *bulletin);

/* limits.c */

void limits_choose(struct job_spec *spec);
void limits_begin(struct machine *machine, const struct process *process);
int64_t limits_last_output_us(void *context, struct rank_key key);
void limits_check_stored(struct item *item, const struct job_record *record);
void limits_check_warning(const struct process *process);
const char *limits_unsettled(const struct job *job);

/* mix.c */

void mix_check(struct coordinator *core);

/* faults.c */

int64_t fault_end_us(void);
void faults_begin(void);
void faults_end(void);

/* rules.c: after every step */

void rules_take_log_line(const char *line);
void note_coming_keys(void);
void check_coordinator(void);
void check_machine(struct machine *machine);
void check_process_start(const struct machine *machine, const struct rank_start *start);
void check_stored(const struct record_change *change);

/* told.c: what clients were told, against what is stored and what ran */

void told_result(const struct pending_call *pending, const struct result *result);
void told_stored_group(struct item *item, const struct group_record *record);
void told_stored_job(struct item *item, const struct job_record *record);
void told_stored_drains(const struct drains_record *record);
void told_deleted(const struct item *item);
void told_of_deadline(const char *line); /* of the log */
void told_free(void);

/* rest.c: once the faults have ended. Each is NULL, or what is not so yet. */

const char *unsettled(void);
const char *not_empty(void);
