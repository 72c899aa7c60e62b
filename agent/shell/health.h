/* Measures the machine's health for the core: a watcher for each GPU, and the site's own check. */
#pragma once

#include "agent/core/agent.h"
#include "agent/hardware/gpus.h"
#include "protocol/start_messages.h"

#include <ev.h>
#include <sys/types.h>

/* clang-format off */
SCHEMA_STRUCT(gpu_address, (COUNT, position, MAX_NODE_INSTANCES), (COUNT, nvml_index, UINT32_MAX));

/* What the shell starts from. A restart hands it on, and the earlier watchers then end. */
SCHEMA_STRUCT(health_setup,
    (LIST, gpus, gpu_address),
    (INDEXES, watchers, ),      /* process ids */
    (COUNT, check, INT32_MAX)); /* that of a check which is under way, and is to be killed */
/* clang-format on */

/* For a new node: those of its GPUs that NVML has listed. */
struct health_setup health_setup_for(const struct node_spec *spec, const struct gpu_list *present,
                                     struct arena *arena);

/*
 * Fills in `options->health`, for the spec there. `*core` is told what is found, once it has asked.
 * The settings, and what the spec and the setup point to, must last.
 */
struct health_shell *health_shell_new(struct ev_loop *loop, const struct agent_settings *settings,
                                      const struct health_setup *setup, struct agent **core,
                                      struct agent_options *options, struct error *error);
struct health_setup health_shell_hand_over(const struct health_shell *shell);

/* True for a child of this process that watches or checks. */
bool health_shell_owns(const struct health_shell *shell, pid_t child);

/* Before this process ends. The watchers end with it by themselves. */
void health_shell_stop(struct health_shell *shell);
