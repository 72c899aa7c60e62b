/*
 * The agent's core: a state machine without I/O, clock or randomness. Its shell feeds it whatever
 * has happened and then calls agent_turn once; effects come out through `agent_io`. One thread
 * makes all calls. Any number of cores can share a process.
 */
#pragma once

#include "agent/core/health.h"
#include "common/clock.h"
#include "common/ledger.h"
#include "protocol/agent_messages.h"

/* clang-format off */
/* What a node folder remembers from one agent to the next. */
SCHEMA_STRUCT(node_identity,
    (LIST, nodes, by_id),        /* ids that may have joined, oldest first */
    (STRUCT, seen, store_mark));
/* clang-format on */

/* Names a lease and its rank. It has no padding, so it can be hashed. */
struct rank_key {
    struct round_key round;
    uint32_t rank;
};

struct rank_start {
    struct rank_key key;
    uint32_t attempt;
    uint32_t first_rank; /* these three are of its world: its job, or its role */
    uint32_t world_size;
    uint32_t node_count;
    struct id cluster;
    const struct resource_list *resources; /* of its lease */
    const struct launch *launch;
    struct text_list environment; /* all of it: the launch's own lists are merged in */
    int64_t fence_us;             /* NEVER_US unless the job is fenced */
};

/* How a rank ended, once every process of it is gone. */
struct rank_outcome {
    enum lease_end end; /* EXITED, FENCED or LOST; the core knows which ranks it stopped, and why */
    uint32_t exit_code;
    uint32_t signal;
    const char *detail; /* may be NULL; valid UTF-8 of at most MAX_SENTENCE_BYTES */
    int64_t ran_ms;
};

/* Arguments are valid during the call. No callback may call the core, and none may be NULL. */
struct agent_io {
    void *context;
    /* Sends a request on the present connection. Only during a turn, and at most once in it. */
    void (*send)(void *context, struct bytes bytes);
    struct id (*new_id)(void *context);
    /* After true, a new id is on disk; the mark is by the time that a later rank begins. */
    bool (*save)(void *context, const struct node_identity *identity, struct error *error);

    /* After true, agent_rank_ended must follow in time. A rank is killed at its fence. */
    bool (*start)(void *context, const struct rank_start *start, struct error *error);
    /* SIGTERM and then SIGKILL after the grace time, or SIGKILL at once. May be repeated. */
    void (*stop)(void *context, struct rank_key key, bool at_once);
    /* To the program of a rank that was started and has not ended. */
    void (*signal)(void *context, struct rank_key key, int number);
    /* When such a rank last wrote output, as a steady time; zero if it has not. */
    int64_t (*last_output_us)(void *context, struct rank_key key);
    /* Moves the fence of every fenced rank to this time plus its fence_after. It only rises. */
    void (*contact)(void *context, int64_t poll_sent_us);

    /* Sets a free port aside; zero if there is none. */
    uint16_t (*take_port)(void *context);
    void (*give_port)(void *context, uint16_t port);
    /* The name of the network interface that has this address, or NULL. */
    const char *(*interface)(void *context, const char *address, struct arena *arena);

    /*
     * What there is to read now, in `arena`; the core works out `finished`. When more is written
     * after this, the shell calls agent_streams_moved.
     */
    struct output (*read_output)(void *context, struct id cluster, const struct read_output *read,
                                 struct arena *arena);
    /* Takes what fits now. When more would fit, the shell calls agent_streams_moved. */
    struct input_taken (*write_input)(void *context, const struct write_input *write);
    /* The jobs that have output on this node, asked when it has joined that cluster. */
    struct by_id_list (*list_kept)(void *context, struct id cluster, struct arena *arena);
    void (*purge)(void *context, struct id cluster, struct id job);
};

/* Everything but the address is copied. Texts may be NULL. */
struct agent_options {
    /* It has passed node_spec_check. Without an address, each connection's own end is used. */
    struct node_spec spec;
    /* As last saved. Every process that ran under those ids must be gone. */
    struct node_identity identity;
    struct text_list environment;    /* start --env */
    const char *coordinator_address; /* it outlives the core, and may change between calls */
    const char *token_file;
    const char *token; /* only so that it can be kept out of the ranks' environment */
    struct health_options health;
};

struct agent *agent_new(const struct agent_options *options, const struct agent_io *io);

/* Calls no callback: like a crash, it stops nothing. */
void agent_free(struct agent *agent);

/* There is a new connection, with these IP addresses at its ends; or there is none now. */
void agent_link_up(struct agent *agent, const char *local, const char *remote);
void agent_link_down(struct agent *agent);

/* An answer or a beacon. Any bytes are safe. */
void agent_receive(struct agent *agent, struct instant now, struct bytes bytes);

void agent_rank_ended(struct agent *agent, struct rank_key key, const struct rank_outcome *outcome);

/* SIGKILL has not ended this process of the rank. agent_rank_ended still follows, if it ever does.
 */
void agent_rank_stuck(struct agent *agent, struct rank_key key, uint32_t pid, const char *name);

/* New figures of a rank that has processes. `pid` is its first one's. */
void agent_rank_measured(struct agent *agent, struct rank_key key, uint32_t pid,
                         const struct rank_usage *usage);

/* The job has new output, or room for more input. */
void agent_streams_moved(struct agent *agent, struct id job);

/* Stops the ranks, says goodbye and finishes. A later call can only hurry it. */
void agent_leave(struct agent *agent, const char *reason, bool at_once);

/* Starts ranks, fires timers and sends. Returns the steady time at which to call it again. */
int64_t agent_turn(struct agent *agent, struct instant now);

struct agent_status {
    struct id node;
    bool in_session;
    bool alive;           /* the coordinator says so, in this session */
    bool was_alive;       /* at any time since agent_new */
    bool finished;        /* no process is left and nothing more will be sent: exit */
    struct error failure; /* why it gave up, if it did */
};
const struct agent_status *agent_status(const struct agent *agent);

struct agent_lease {
    const struct lease_command *terms;
    struct lease_report report;
    bool forgotten; /* its processes are still dying */
};

/* Everything that the agent holds, oldest first. Valid until the core is next changed. */
struct agent_books {
    const struct ledger *ledger;
    struct bundle_report_list bundles;
    struct {
        struct agent_lease *items;
        uint32_t count;
    } leases;
};
struct agent_books agent_books(const struct agent *agent, struct arena *arena);
