/*
 * The words in which these tests are written, on top of world/world.h. Nodes, groups and jobs go by
 * their names. What changes something lets the world settle, unless the test is stepping; what only
 * looks moves no message but its own. A test fails if two attempts of a job ever overlap.
 */
#pragma once

#include "tests/unit/coordinator/world/world.h"
#include "tests/unit/test.h"

enum {
    SECOND_MS = 1000,
    MINUTE_MS = 60 * SECOND_MS,
    NODE_TIMEOUT_MS = DEFAULT_NODE_TIMEOUT_MS,
    OWNER_TIMEOUT_MS = DEFAULT_OWNER_TIMEOUT_MS,
    LINGER_MS = 1,  /* for which a release that nobody waits for stays back */
    SLACK_MS = 750, /* a heartbeat and a sweep: how far a verdict may be from its nominal time */
    GRACE_MS = 10 * SECOND_MS,
};

/* A prepare, as it reached an agent. */
struct prepare {
    struct machine *machine;
    struct bundle_key key;
    int64_t at_us;
};

struct named_id {
    const char *name;
    struct id id;
};

struct fixture {
    struct client *user;
    bool stepping;
    struct machine *refuser;  /* its agent refuses every prepare */
    struct machine *outdated; /* its agent speaks another protocol version */
    VECTOR(struct prepare) prepares;
    VECTOR(struct named_id) groups;
    VECTOR(struct named_id) jobs;
};

extern struct fixture fixture;

/* fixture.c: the cluster and its time. */

/* An empty cluster, in place of any earlier one. */
void begin(void);
void begin_with(struct coordinator_options options);

struct machine *add_node(const char *name, const char *resources);
struct machine *add_labelled_node(const char *name, const char *resources, const char *labels);
struct machine *add_head_node(const char *name, const char *resources);

/* Named n1, n2 and so on. */
void add_nodes(int count, const char *resources);

/* The first machine that had this name. */
struct machine *machine(const char *name);

void settle(void);
void pass(int64_t duration_ms);

/* Takes that many steps. False if the world had come to rest by then. */
bool take_steps(int count);

void start_head(void);
void restart_head(void);

/* Lasts as long as the cluster. */
#define text(...) arena_format(&world.arena, __VA_ARGS__)

/* asking.c: calls. */

struct group_terms {
    const char *name;
    const char *bundles; /* as in "2:CPU=1,GPU=1 CPU=4" */
    enum strategy strategy;
    const char *selector;
    const char *same;
    int64_t priority;
    bool preemptible;
    enum on_loss on_loss;
    const char *user;
    struct client *owner; /* none: it is detached */
};

/* Without `group`, it gets a group of its own name, with a bundle for each rank. */
struct job_terms {
    const char *name;
    const char *resources; /* of a rank; NULL for a whole bundle */
    uint32_t ranks;        /* zero means one, or one for each whole bundle */
    const char *group;
    const char *indices; /* as in "0-3,7" */
    enum strategy strategy;
    int64_t priority;
    bool preemptible;
    uint32_t max_restarts;
    int64_t fence_after_ms; /* with restarts, zero means five minutes */
    int64_t timeout_ms;
    int64_t time_limit_ms;
    int64_t warning_ms; /* with SIGUSR1 */
    bool requeue;
    int64_t hang_timeout_ms;
    const char *no_restart_on;
    const char *command; /* of one word; by default "train" */
    const char *selector;
    bool bare; /* a lease without a process */
    struct client *owner;
};

#define SECRET_VARIABLE "PASSWORD=swordfish"

/* These only word a call. */
struct operation group_call(struct group_terms terms);
struct operation job_call(struct job_terms terms);
struct operation resize_call(const char *group, const char *add, const char *drop);
#define creation(name_, ...) \
    group_call((struct group_terms){.name = (name_), .bundles = __VA_ARGS__})
#define submission(name_, ...) \
    job_call((struct job_terms){.name = (name_), .resources = __VA_ARGS__})

/* Sends a call, and moves no other message. The result may come later. */
struct ticket {
    struct client *client;
    int64_t number;
};
struct ticket ask_as(struct client *client, struct operation operation);
struct ticket ask(struct operation operation);
const struct result *result_of(struct ticket ticket);

/* A call from a client of its own that is served, but whose result is lost; and its repeat. */
struct ticket ask_and_lose_the_result(struct operation operation);
const struct result *repeat(struct ticket ticket);

/* A call whose result must come at once; and one that must be no refusal. */
const struct result *call(struct operation operation);
const struct payload *fetch(struct operation operation);
void change(struct operation operation);

void create_group(struct group_terms terms);
void submit_job(struct job_terms terms);
#define create(name_, ...) \
    create_group((struct group_terms){.name = (name_), .bundles = __VA_ARGS__})
#define submit(name_, ...) submit_job((struct job_terms){.name = (name_), .resources = __VA_ARGS__})

void remove_group(const char *name);
void cancel_job(const char *name);
void remove_node(const char *name);
void drain_node(const char *name, struct drain_node terms);
void resume_node(const char *name, struct drain_node terms);
struct ticket wait_for(const char *group, struct wait_group terms);

/* Of the newest that was asked for under this name. */
struct id group_id(const char *name);
struct id job_id(const char *name);

/* looking.c: views and expectations. */

const struct node_view *node(const char *name);
const struct group_view *group(const char *name);
const struct explanation *explain(const char *name);
const struct job_view *job(const char *name);
const struct status_view *status(void);
const char *first_warning(void); /* of the status, or "" */

const char *resources_text(const struct resource_list *resources);

/* "CREATED n1 n2": the state, and each bundle's node or "-". */
const char *group_text(const char *name);

/* "RUNNING", or "FAILED 3". */
const char *job_text(const char *name);

/* The newest process of that rank; and how many of the job's have been started, or still run. */
struct process *rank(const char *job, uint32_t number);
int started(const char *job);
int running(const char *job);
const char *variable(const struct process *process, const char *name);

/* As the node's own agent has them. */
struct bundle_report_list bundles_on(const struct machine *machine);

/* Each running agent has just the bundles, leases and free room that the coordinator says. */
void expect_books_agree(void);

#define expect_node(name, expected) \
    ck_assert_str_eq(node_state_names.items[node(name)->state], expected)
#define expect_free(name, expected) \
    ck_assert_str_eq(resources_text(&node(name)->available), expected)
#define expect_group(name, expected) ck_assert_str_eq(group_text(name), expected)
#define expect_state(name, expected) \
    ck_assert_str_eq(group_state_names.items[group(name)->state], expected)
#define expect_scheduling(name, expected) \
    ck_assert_str_eq(scheduling_state_names.items[group(name)->stats.scheduling_state], expected)
#define expect_job(name, expected) ck_assert_str_eq(job_text(name), expected)

/* "OK", "no result", or the error's code and sentence. */
const char *result_text(const struct result *result);
#define expect_ok(result) ck_assert_str_eq(result_text(result), "OK")
#define expect_refusal(result, code, part)         \
    do {                                           \
        const char *refusal = result_text(result); \
        assert_contains(refusal, #code ": ");      \
        assert_contains(refusal, part);            \
    } while (0)
