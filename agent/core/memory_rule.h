/*
 * Who is killed when memory runs out. A reservation is a guarantee and no ceiling: when the ranks
 * together pass what the node offers, the one furthest over its reservation goes, and never one
 * within it.
 */
#pragma once

#include "agent/core/agent.h"

/* The machine can run out before the ranks have reached what the node offers. */
struct machine_memory {
    int64_t ceiling; /* what a container leaves for the ranks */
    bool is_short;   /* the kernel is about to kill something */
    int64_t taken;   /* by all programs and the kernel */
};

struct victim {
    struct rank_key key;
    struct rank_kill kill;
};

/*
 * True if a rank must be killed, going by the figures that the core has been given. With `unseen`
 * above zero: if one might have to be, had any rank taken that much since it was measured.
 */
bool agent_find_victim(const struct agent *agent, const struct machine_memory *machine,
                       int64_t unseen, struct victim *victim);

/* The shell, a supervisor or the kernel is killing a rank that has processes. The first cause
 * holds. */
void agent_rank_killed(struct agent *agent, struct rank_key key, const struct rank_kill *kill);

/* For `node show`. `reason` says why there are no cgroups, and must outlast the core. */
void agent_set_enforcement(struct agent *agent, enum enforcement how, const char *reason);
