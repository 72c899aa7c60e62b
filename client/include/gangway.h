/*
 * libgangway: reserve groups of resource bundles across machines, and run commands in them.
 *
 *     struct gangway_error error;
 *     gangway_client *client = gangway_open(NULL, &error);
 *     struct gangway_bundles bundles = {8, GANGWAY_RESOURCES({"CPU", 4}, {"GPU", 1})};
 *     struct gangway_group_spec spec = {.bundles = &bundles, .bundles_count = 1};
 *     gangway_call *create = gangway_group_create(client, &spec);
 *     gangway_call *ready = gangway_group_wait(client, gangway_call_id(create), 30000, 0);
 *     if (gangway_finish(create, GANGWAY_FOREVER, &error) == GANGWAY_OK &&
 *         gangway_finish(ready, GANGWAY_FOREVER, &error) == GANGWAY_OK) ...
 *     gangway_close(client);
 *
 * Every operation checks and copies its input, returns a call at once, and goes on in the
 * background. Block on the call with gangway_call_wait or gangway_finish, or collect many through
 * gangway_descriptor. Calls made in a row share messages and are served in the order they were
 * made; one that waits does not hold up those behind it.
 *
 * Once connected, a client rides out a coordinator outage of any length: it dials again and
 * repeats what had no answer, which never does anything twice. Groups, leases and jobs that are
 * not detached last as long as their client.
 *
 * Any thread may call any function. The library never prints, exits or touches signal handlers,
 * and its threads block all signals. In a child forked after gangway_open, everything fails with
 * GANGWAY_CLOSED and nothing of the parent's is released; exec a new program to use it again.
 *
 * Texts are UTF-8. A list of texts ends with NULL, and a NULL list is empty. A parameter named
 * `id` takes a whole id, and one named `reference` also a name or a unique prefix of an id. In a
 * spec, zero or NULL gives the default. Results have the JSON shapes of the `gangway` command.
 *
 * The structs that a caller fills never change, except those named `_extras`, which take all new
 * settings. Such a struct starts with its size, and grows at its end:
 *
 *     struct gangway_job_extras extras = {.size = sizeof(extras), .flags = ...};
 *
 * A library takes the fields that a smaller one lacks as zero. It refuses a flag that it does not
 * know, and a larger struct that is not zero past the fields that it does.
 */
#ifndef GANGWAY_H
#define GANGWAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* As a timeout or deadline: none. */
#define GANGWAY_FOREVER (-1)
/* As a bundle index or rank: whichever. */
#define GANGWAY_ANY (-1)
/* As an attempt or event number: the latest. */
#define GANGWAY_NEWEST (-1)

enum gangway_code {
    GANGWAY_OK,
    GANGWAY_PENDING,     /* the call has not finished yet */
    GANGWAY_FAILED,      /* the system said no: a file, a thread, a disk */
    GANGWAY_INVALID,     /* bad input, or input past a limit */
    GANGWAY_NOT_FOUND,   /* no such group, job or node */
    GANGWAY_REFUSED,     /* well formed, but not possible as things stand */
    GANGWAY_GONE,        /* the group was removed, the lease was lost, or the node is dead */
    GANGWAY_TIMEOUT,     /* a wait ran out; the message says what it was waiting for */
    GANGWAY_STALE,       /* after an outage, the coordinator cannot tell whether it did this */
    GANGWAY_UNAVAILABLE, /* cannot be served now; trying again is safe */
    GANGWAY_UNREACHABLE, /* no connection to the coordinator */
    GANGWAY_TOKEN,       /* no token, a revoked one, or another cluster's */
    GANGWAY_VERSION_MISMATCH,
    GANGWAY_NO_MEMORY,
    GANGWAY_CLOSED, /* the client was disconnected, or this is a forked child */
};

/* Wherever one is taken, it may be NULL. */
struct gangway_error {
    enum gangway_code code;
    char message[1024]; /* a printable sentence that names the cause */
};

/* The library's version, such as "1.2.3". */
const char *gangway_version(void);

/* ---- Clients ---- */

typedef struct gangway_client gangway_client;
typedef struct gangway_call gangway_call;

struct gangway_options {
    const char *address;    /* HOST[:PORT],... or "auto"; else GANGWAY_ADDRESS, else the saved */
    const char *token;      /* the token itself, or: */
    const char *token_file; /* else GANGWAY_TOKEN, else GANGWAY_TOKEN_FILE, else the saved one */
    /* For the first connection. By default 9 s, or 1 s while nothing listens at the address. */
    int64_t connect_timeout_ms;
};

/*
 * Finds the address and token and starts to connect; `options` may be NULL. If the first connection
 * fails, so does every call, with the cause. To learn that early, wait for gangway_ping.
 */
gangway_client *gangway_open(const struct gangway_options *options, struct gangway_error *error);

/* The HOST:PORT that it was opened with; those of several heads have commas between them. */
const char *gangway_address(const gangway_client *client);

/* Whether the coordinator answers at present, and if not, why: at first, GANGWAY_PENDING. */
bool gangway_connected(gangway_client *client, struct gangway_error *why);

/*
 * Sends the changes that are still queued and gives up what the client owns, waiting a few seconds
 * at most. Calls that are unfinished then, and later ones, fail with GANGWAY_CLOSED.
 */
void gangway_disconnect(gangway_client *client);

/* Disconnects and frees the client. Its calls stay readable until they are freed. Accepts NULL. */
void gangway_close(gangway_client *client);

/* ---- Calls ---- */

/*
 * An operation returns NULL only when memory runs out, and these functions take NULL for a call
 * that failed so. What they return is valid until the call is freed.
 */

/* The call's outcome, or GANGWAY_PENDING if it has none after `timeout_ms`, which may be zero. */
enum gangway_code gangway_call_wait(gangway_call *call, int64_t timeout_ms);

/* Why a finished call failed; otherwise "". */
const char *gangway_call_message(const gangway_call *call);

/* The id of the group, lease or job that the call makes, known at once; otherwise "". */
const char *gangway_call_id(const gangway_call *call);

/* A finished call's result as JSON: "null" if it has none, NULL when memory runs out. */
const char *gangway_call_json(gangway_call *call);

/*
 * One value of that result, by a path of keys and indices such as "bundles.0.node"; "" is the
 * whole. Where there is no such value they give NULL, NaN and zero. True and false count as 1 and
 * 0.
 */
const char *gangway_call_text(gangway_call *call, const char *path);
double gangway_call_number(gangway_call *call, const char *path);
size_t gangway_call_count(gangway_call *call, const char *path); /* of an array or object */

/* Forgets the call. A change that has not finished is still made; a wait is withdrawn. */
void gangway_call_free(gangway_call *call);

/* Waits and frees, for a call whose result is not needed. GANGWAY_TIMEOUT if it is unfinished. */
enum gangway_code gangway_finish(gangway_call *call, int64_t timeout_ms,
                                 struct gangway_error *error);

/*
 * For event loops. Once a watched call has finished, the descriptor is readable until
 * gangway_next_finished has handed out that call and every other such. Do not read or close it.
 */
void gangway_call_watch(gangway_call *call, void *context);
int gangway_descriptor(const gangway_client *client);

/* NULL if there is none now. `context`, unless NULL, is set to what the call was watched with. */
gangway_call *gangway_next_finished(gangway_client *client, void **context);

/* ---- The cluster ---- */

/* Finishes when the coordinator has served every earlier call that does not wait. */
gangway_call *gangway_ping(gangway_client *client);

/* Gives the heads, counts by state, the use of each resource, and what waits. */
gangway_call *gangway_status(gangway_client *client);

/*
 * Gives an array: for each running job, what it has reserved and what it is measured to use; and
 * the groups that hold GPUs on which nothing runs. With `mine`, only those of this process's login.
 */
gangway_call *gangway_top(gangway_client *client, bool mine);

/*
 * Gives {"items": [event, ...], "newest": N} once there are events after number `after`; pass N
 * to the next call. With GANGWAY_NEWEST it gives no items, at once, but the N to start from.
 */
gangway_call *gangway_events(gangway_client *client, int64_t after);

/* Stops the coordinator and every agent. Without `force` it is refused while ranks run. */
gangway_call *gangway_shut_down(gangway_client *client, bool force);

/*
 * Copies the coordinator's store to a file here, of mode 0600, and gives {"file", "bytes"}. What is
 * at `path` is replaced only by a whole copy. For administrators.
 */
gangway_call *gangway_backup(gangway_client *client, const char *path);

/* What a listing holds; NULL is all that has not ended. A listing gives an array. */
struct gangway_filter {
    bool all;          /* removed groups and ended jobs too */
    bool mine;         /* only those made under this process's login */
    const char *state; /* only this one, such as "PENDING" */
};

struct gangway_filter_extras {
    uint64_t size;
    const char *name;     /* only those of this name, ended or not */
    const char *user;     /* only those made under this login, in place of `mine` */
    const char *group_id; /* only the jobs in this group */
};

/* ---- People ---- */

/* Gives the user whose token this is. That of the cluster's own token is named "administrator". */
gangway_call *gangway_whoami(gangway_client *client);

enum gangway_user_flags {
    GANGWAY_USER_ADMIN = 1 << 0,
    GANGWAY_USER_NO_ADMIN = 1 << 1,
    GANGWAY_USER_MAX_PRIORITY = 1 << 2, /* `max_priority` is given */
};

/* What is NULL or not flagged stays as it is, or in a new user gets its default. */
struct gangway_user_terms {
    uint64_t size;
    uint64_t flags;
    const char *account; /* the Unix account of their ranks; by default, their name */
    const char *team;    /* "" is none */
    int64_t max_priority;
};

/* Gives {"name", "token"}. `terms` may be NULL. */
gangway_call *gangway_user_add(gangway_client *client, const char *name,
                               const struct gangway_user_terms *terms);

/* These two give the user. */
gangway_call *gangway_user_set(gangway_client *client, const char *name,
                               const struct gangway_user_terms *terms);
gangway_call *gangway_user_revoke(gangway_client *client, const char *name);

/* Gives an array, with the revoked ones. */
gangway_call *gangway_user_list(gangway_client *client);

/* ---- Nodes ---- */

gangway_call *gangway_node_list(gangway_client *client);
gangway_call *gangway_node_show(gangway_client *client, const char *reference);

/* Asks the agent itself: gives {"enforcement", "available", "group_resources"}. */
gangway_call *gangway_node_inspect(gangway_client *client, const char *name);

/* Declares the node dead. */
gangway_call *gangway_node_remove(gangway_client *client, const char *id);

/*
 * Keeps new work off a node, or off one device such as "GPU=3", and stops what still runs there
 * after `deadline_ms`. `device` and `reason` may be NULL.
 */
gangway_call *gangway_node_drain(gangway_client *client, const char *id, const char *device,
                                 const char *reason, int64_t deadline_ms);
gangway_call *gangway_node_resume(gangway_client *client, const char *id, const char *device);

/*
 * Until no rank or lease is left on a drained node, or in the bundles that have its drained
 * devices. Gives the node. GANGWAY_REFUSED if it has no drain, or is resumed; GANGWAY_GONE if it
 * dies.
 */
gangway_call *gangway_node_wait_drained(gangway_client *client, const char *id);

/* ---- Groups ---- */

/* Amounts count in steps of 0.0001, and "memory" in bytes. A list ends with a NULL name. */
struct gangway_resource {
    const char *name;
    double amount;
};
#define GANGWAY_RESOURCES(...) ((const struct gangway_resource[]){__VA_ARGS__, {NULL, 0}})

/* `count` equal bundles. A selector is KEY=V, KEY=!V, KEY=in(A,B) or KEY=!in(A,B). */
struct gangway_bundles {
    uint32_t count;
    const struct gangway_resource *resources;
    const char *const *selectors;
};

enum gangway_strategy {
    GANGWAY_PACK,
    GANGWAY_SPREAD,
    GANGWAY_STRICT_PACK,
    GANGWAY_STRICT_SPREAD,
};

/* What a group that lost bundles does with the rest. */
enum gangway_on_loss {
    GANGWAY_ON_LOSS_DEFAULT, /* keep; for a job's own group, yield */
    GANGWAY_ON_LOSS_KEEP,
    GANGWAY_ON_LOSS_YIELD, /* gives them up when that makes an earlier damaged group whole */
};

struct gangway_policy {
    enum gangway_strategy strategy;
    const char *const *selectors; /* for every bundle */
    const char *same;             /* a label whose value all the group's nodes share */
    int32_t priority;             /* higher goes first */
    bool preemptible;
    enum gangway_on_loss on_loss;
};

struct gangway_group_spec {
    const char *name;
    const struct gangway_bundles *bundles;
    size_t bundles_count; /* entries of `bundles` */
    struct gangway_policy policy;
    bool detached; /* outlives this client */
};

/* The checks that gangway_group_create makes before it sends anything. */
bool gangway_group_check(const struct gangway_group_spec *spec, struct gangway_error *error);

/* Finishes when the group is stored, placed or not. See gangway_call_id. */
gangway_call *gangway_group_create(gangway_client *client, const struct gangway_group_spec *spec);

enum gangway_wait_flags {
    GANGWAY_WAIT_VIEW = 1,   /* give the group, also when the wait fails */
    GANGWAY_WAIT_GROWN = 2,  /* wait for bundles added by a resize too */
    GANGWAY_WAIT_REMOVE = 4, /* remove the group if the time runs out */
};

/* Until the group is CREATED. GANGWAY_GONE if it is removed, or GANGWAY_TIMEOUT. */
gangway_call *gangway_group_wait(gangway_client *client, const char *id, int64_t timeout_ms,
                                 unsigned flags);

gangway_call *gangway_group_list(gangway_client *client, const struct gangway_filter *filter);
gangway_call *gangway_group_list_with(gangway_client *client, const struct gangway_filter *filter,
                                      const struct gangway_filter_extras *extras);
gangway_call *gangway_group_show(gangway_client *client, const char *reference);

/* Gives, in numbers, why the group waits. */
gangway_call *gangway_group_explain(gangway_client *client, const char *reference);

/* Adds bundles, all or nothing, and drops others by index. Gives {"first_added": index}. */
gangway_call *gangway_group_resize(gangway_client *client, const char *id,
                                   const struct gangway_bundles *add, size_t add_count,
                                   const uint32_t *drop, size_t drop_count);

/* Stops what runs in the group. Removing a removed group succeeds. */
gangway_call *gangway_group_remove(gangway_client *client, const char *id);

/* ---- Teams and usage ---- */

#define GANGWAY_NO_TIME (-1)

/* What is zero or NULL stays as it is. An empty list or GANGWAY_NO_TIME clears a term. */
struct gangway_team_terms {
    uint64_t size; /* of this struct */
    const struct gangway_resource *guarantee;
    const struct gangway_resource *limit; /* an amount of zero forbids the resource */
    int64_t min_runtime_ms;
    int64_t default_time_limit_ms;
    int64_t max_time_limit_ms;
};

gangway_call *gangway_team_set(gangway_client *client, const char *name,
                               const struct gangway_team_terms *terms);
gangway_call *gangway_team_list(gangway_client *client);
gangway_call *gangway_team_remove(gangway_client *client, const char *name);

/*
 * Gives [{"name", "hours": {"GPU": 12.5}}, ...] for the last `since_ms`, or with GANGWAY_FOREVER
 * for all time. `by` is "user" or NULL, "team" or "job".
 */
gangway_call *gangway_usage(gangway_client *client, const char *by, int64_t since_ms);

/* ---- Leases ---- */

/*
 * Takes resources from one bundle and starts no process. Finishes when it has them, and gives
 * {"id", "group", "bundle_index", "node", "address", "devices"}. One that can never fit is refused
 * at once. To stop waiting, release it: see gangway_call_id. The timeout is kept by the
 * coordinator, so to give up during an outage, bound gangway_call_wait too.
 */
gangway_call *gangway_lease_acquire(gangway_client *client, const char *group_id,
                                    const struct gangway_resource *resources, int32_t bundle_index,
                                    int64_t timeout_ms);

/* Finishes with GANGWAY_GONE and the cause when the lease is lost, removed or released. */
gangway_call *gangway_lease_watch(gangway_client *client, const char *id);

gangway_call *gangway_lease_release(gangway_client *client, const char *id);

/* ---- Jobs ---- */

enum gangway_gpu_visibility {
    GANGWAY_GPUS_DEFAULT, /* peers if every rank has one whole GPU, else own */
    GANGWAY_GPUS_OWN,
    GANGWAY_GPUS_PEERS, /* the job's GPUs on the rank's node, in local rank order */
};

/* The ranks get the calling process's umask and soft resource limits. */
struct gangway_job_spec {
    const char *name;
    const char *const *command; /* an argument list: no shell */
    uint32_t ranks;             /* by default 1, or one for each whole bundle */
    /* For each rank. NULL: a whole bundle of `group_id`, or else one CPU. */
    const struct gangway_resource *resources;

    /* Either in this group, and perhaps only in these bundles of it, whose order ranks follow, */
    const char *group_id;
    const uint32_t *bundle_indices;
    size_t bundle_indices_count;
    /* or in one that is made for the job and removed with it. */
    struct gangway_policy policy;
    uint32_t ranks_per_node; /* makes it STRICT_SPREAD, with this many ranks in each bundle */

    /* NAME=VALUE. NULL: this process's. What describes this machine or login is left out. */
    const char *const *environment;
    const char *const *overrides; /* NAME=VALUE sets, and NAME alone unsets, whoever set it */
    const char *directory;        /* by default the current one */
    const char *output; /* also write to this file: %j job, %a attempt, %r rank, %i index */
    enum gangway_gpu_visibility gpu_visibility;
    bool input;    /* rank 0 reads what gangway_streams_write sends, not /dev/null */
    bool pty;      /* rank 0 gets a terminal, of this size: */
    uint16_t rows; /* by default 24 by 80 */
    uint16_t columns;

    int64_t timeout_ms;     /* bounds the wait to start */
    int64_t time_limit_ms;  /* bounds each attempt */
    int64_t grace_ms;       /* from SIGTERM to SIGKILL; by default 10 s */
    uint32_t max_restarts;  /* a job that may restart is killed when its node is cut off for: */
    int64_t fence_after_ms; /* by default 5 minutes */
    bool detached;          /* outlives this client */
};

/* The checks that gangway_job_submit makes before it sends anything, but for that of `group_id`. */
bool gangway_job_check(const struct gangway_job_spec *spec, struct gangway_error *error);

/* Finishes when the job is stored. See gangway_call_id. */
gangway_call *gangway_job_submit(gangway_client *client, const struct gangway_job_spec *spec);

enum gangway_submit_flags {
    /*
     * While this client is silent, as when it is suspended or its machine sleeps, the job is
     * detached rather than cancelled. It is the client's again once that is heard.
     */
    GANGWAY_SUBMIT_OUTLIVES_SILENCE = 1,
    /* At its time limit the job waits in the queue again, and uses no restart. */
    GANGWAY_SUBMIT_REQUEUE = 2,
    /* One rank, with `resources`, in each bundle of the group or each of `bundle_indices`. */
    GANGWAY_SUBMIT_PER_BUNDLE = 16,
};

/*
 * Ranks with a command and a world of their own. A job's roles are reserved and started together,
 * in a group of its own, and its spec then has no command, ranks or resources.
 */
struct gangway_role {
    const char *name; /* letters, digits, - and _ */
    const char *const *command;
    uint32_t ranks;                           /* by default 1 */
    const struct gangway_resource *resources; /* for each rank; by default one CPU */
    const char *const *selectors;
    const char *const *overrides; /* as a spec's, and stronger */
    /* It is stopped when the other roles have succeeded, and fails the job if it ends first. */
    bool service;
};

struct gangway_job_extras {
    uint64_t size;
    uint64_t flags;          /* of enum gangway_submit_flags */
    int64_t memory_limit;    /* bytes: a rank that uses more is killed */
    int64_t hang_timeout_ms; /* an attempt in which no rank writes output for so long has failed */
    int64_t signal;          /* is sent to each rank, this long before the time limit: */
    int64_t signal_before_ms;
    const uint32_t *no_restart_on; /* exit codes after which the job is not started again */
    size_t no_restart_on_count;
    const struct gangway_role *roles;
    size_t roles_count;
    /* Ids of jobs or arrays that must have succeeded first, or only have ended. */
    const char *const *after;
    const char *const *after_any;
    const char *array; /* such as "0-199%8": a job for each index, and at most 8 at once */
};

/* `extras` may be NULL. */
bool gangway_job_check_with(const struct gangway_job_spec *spec,
                            const struct gangway_job_extras *extras, struct gangway_error *error);
gangway_call *gangway_job_submit_with(gangway_client *client, const struct gangway_job_spec *spec,
                                      const struct gangway_job_extras *extras);

/* Until the job has ended, well or not. Gives the job: see its "state" and "exit_code". */
gangway_call *gangway_job_wait(gangway_client *client, const char *id, int64_t timeout_ms);

gangway_call *gangway_job_list(gangway_client *client, const struct gangway_filter *filter);
gangway_call *gangway_job_list_with(gangway_client *client, const struct gangway_filter *filter,
                                    const struct gangway_filter_extras *extras);
gangway_call *gangway_job_show(gangway_client *client, const char *reference);
gangway_call *gangway_job_cancel(gangway_client *client, const char *id);

/*
 * Cancels a user's jobs, or with NULL the caller's own, but for the one that this process runs in.
 * `state` is "PENDING", "RUNNING" or NULL for both. Gives [{"id", "name"}]. It takes several
 * steps: if it fails or is freed before the last, only the newest may have been cancelled.
 */
gangway_call *gangway_job_cancel_all(gangway_client *client, const char *user, const char *state);

/*
 * Gives {"id", "name", "state", "reason", "estimated_start", "group"}: the last as
 * gangway_group_explain, or null.
 */
gangway_call *gangway_job_explain(gangway_client *client, const char *reference);

enum gangway_update_flags {
    GANGWAY_UPDATE_PRIORITY = 1,
    GANGWAY_UPDATE_TIME_LIMIT = 2,
};

struct gangway_update_extras {
    uint64_t size;
    uint64_t flags;   /* which of the following to set */
    int64_t priority; /* only for a job with its own group */
    int64_t time_limit_ms;
};

/* Changes a job that waits or runs. It keeps its place among those of its priority. */
gangway_call *gangway_job_update(gangway_client *client, const char *id,
                                 const struct gangway_update_extras *extras);

struct gangway_rerun_extras {
    uint64_t size;
    uint64_t flags;                 /* GANGWAY_SUBMIT_OUTLIVES_SILENCE */
    const char *const *environment; /* these two as in a spec */
    const char *const *overrides;   /* an ended job's values are not kept: give each again */
};

/* Submits a job again, with a new environment. `extras` may be NULL. See gangway_call_id. */
gangway_call *gangway_job_rerun(gangway_client *client, const char *id, bool detached,
                                const struct gangway_rerun_extras *extras);

/*
 * An array is shown, waited for, cancelled, updated and forgotten as a job, and a rerun takes its
 * failed jobs. Output and signals are for one of its jobs, whose id gangway_job_show gives for the
 * reference ARRAY.7. This cancels those with some indices, such as "100-199,250".
 */
gangway_call *gangway_array_cancel(gangway_client *client, const char *id, const char *indices);

/* Lets the job outlive the client that made it. */
gangway_call *gangway_job_detach(gangway_client *client, const char *id);

/*
 * Sends a signal once to one running rank, or with GANGWAY_ANY to each. Gives {"id", "attempt",
 * "signal", "ranks": how many got it}. Wait for it: freeing the call ends it where it stands.
 */
gangway_call *gangway_job_signal(gangway_client *client, const char *id, int signal, int32_t rank);

/* Deletes an ended job and its output. One that has not ended is refused. */
gangway_call *gangway_job_forget(gangway_client *client, const char *id);

/* ---- A job's output and input ---- */

typedef struct gangway_streams gangway_streams;

enum gangway_streams_flags {
    GANGWAY_STREAMS_FOLLOW = 1,   /* wait for the attempt to start, and read until it ends */
    GANGWAY_STREAMS_RESTARTS = 2, /* go on with later attempts */
    GANGWAY_STREAMS_TYPED = 4,    /* a person types the input, so a later attempt gets no replay */
};

enum gangway_piece_kind {
    GANGWAY_PIECE_STDOUT,
    GANGWAY_PIECE_STDERR,
    GANGWAY_PIECE_STARTED, /* an attempt's output begins */
    GANGWAY_PIECE_ENDED,   /* and it is over */
    GANGWAY_PIECE_NOTE,    /* a sentence: why there is a new attempt */
    GANGWAY_PIECE_MISSING, /* a sentence: some output cannot be had, and why */
};

struct gangway_piece {
    enum gangway_piece_kind kind;
    uint32_t attempt;
    uint32_t rank;
    const char *data; /* bytes as they were written, cut anywhere; a NUL follows them */
    size_t size;
};

/*
 * Reads one rank's output, or with GANGWAY_ANY every rank's, from the start of an attempt. It
 * fetches only a little ahead of the reader. NULL only when memory runs out; any other failure is
 * that of the first read.
 */
gangway_streams *gangway_streams_open(gangway_client *client, const char *job_id, int32_t rank,
                                      int32_t attempt, unsigned flags);

/* The same, from the last `lines` lines of each rank's two streams. Negative means all. */
gangway_streams *gangway_streams_open_tail(gangway_client *client, const char *job_id, int32_t rank,
                                           int32_t attempt, unsigned flags, int64_t lines);

/* Finishes with the next piece, for gangway_call_piece, which gives NULL after the last. */
gangway_call *gangway_streams_read(gangway_streams *streams);
const struct gangway_piece *gangway_call_piece(const gangway_call *call);

/*
 * Sends standard input to rank 0 of a followed job that was submitted with `input`; zero bytes end
 * it. Finishes when the node has taken them, or with GANGWAY_GONE when the job ends first. A later
 * attempt is sent all the input again. If that is more than 64 MiB, reading fails instead.
 */
gangway_call *gangway_streams_write(gangway_streams *streams, const void *data, size_t size);

/*
 * In place of that, for input that the caller can give again, such as a file. Write it from its
 * start at each GANGWAY_PIECE_STARTED. Nothing is kept, so there is no limit. A write to an attempt
 * that has been followed by another fails with GANGWAY_GONE.
 */
gangway_call *gangway_streams_write_attempt(gangway_streams *streams, uint32_t attempt,
                                            const void *data, size_t size);

/* Gives rank 0's terminal a new size. */
void gangway_streams_resize(gangway_streams *streams, uint16_t rows, uint16_t columns);

/* Unfinished reads and writes fail with GANGWAY_CLOSED. The job runs on. Accepts NULL. */
void gangway_streams_close(gangway_streams *streams);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
