/* A machine: the real agent core, its node folder, its cable, and ranks that only seem to run. */
#pragma once

#include "agent/core/agent.h"
#include "common/memory.h"
#include "protocol/message.h"
#include "tests/unit/coordinator/world/health.h"

/* Ranks are kept after they have ended, so that a test can count and read them. */
struct process {
    struct machine *machine;
    struct rank_key key;
    uint32_t attempt;
    struct text_list environment;
    int64_t started_us;
    int64_t fence_after_us; /* zero unless it is fenced */
    int64_t fence_us;
    int64_t grace_us;
    int64_t signalled_us; /* when it was first told to stop, or zero */
    int64_t killed_us;    /* when that will end it */
    int64_t ended_us;     /* zero while it runs */
    int64_t output_us;    /* the caller may set it: when it last wrote */
    int signal;           /* the last that was passed on to it, of: */
    int signals;
    struct rank_outcome outcome;
    bool in_kernel; /* the caller may set it: nothing ends the rank meanwhile */
    bool reported;
};

enum cable {
    CABLE_WORKS,
    CABLE_HOLDS, /* messages wait on it, both ways */
    CABLE_DROPS, /* messages are lost, and the connection stays open */
};

/* Messages on their way, oldest first. */
struct wire {
    VECTOR(struct buffer) messages;
};

struct machine {
    /* The caller may change these at any time. */
    enum cable cable;
    bool frozen;   /* the agent does not run; its ranks do */
    bool stubborn; /* its ranks ignore SIGTERM */
    bool out_of_ports;
    struct machine_health health;

    struct node_spec spec; /* read at each boot */
    const char *address;
    struct node_identity *identity;
    struct agent *agent;  /* NULL if there is none */
    struct error failure; /* with which the last one exited */
    int64_t due_us;
    uint16_t ports_taken;
    VECTOR(struct process *) processes;

    uint32_t connection; /* zero if it has none */
    bool linked;         /* as the agent sees it */
    struct wire up;
    struct wire down;
};

/*
 * A machine that is off. Resources and labels are as `gangway start` takes them, and GPUs get the
 * ids 0, 1 and so on. The nth machine is at 10.0.1.n.
 */
struct machine *machine_new(const char *name, const char *resources, const char *labels);
void machine_free(struct machine *machine);

/* Starts an agent on its node folder. */
void machine_boot(struct machine *machine);

/* The agent and the ranks are gone, and nobody is told. */
void machine_power_off(struct machine *machine);

/* As `kill -9` of the agent: the same, but its connection closes and its sentinel says goodbye. */
void machine_crash(struct machine *machine);

/* Both ends learn at once that the connection is gone. */
void machine_reset_connection(struct machine *machine);

/* The rank ends by itself. */
void process_exit(struct process *process, uint32_t exit_code, const char *last_lines);

/* For the world. */
bool machine_step(struct machine *machine);
int64_t machine_due_us(const struct machine *machine);
void machine_post(struct machine *machine, struct bytes bytes);
void machine_lose_connection(struct machine *machine);
