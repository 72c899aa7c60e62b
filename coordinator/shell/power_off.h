/* Runs `start --head --power-off COMMAND` for the nodes that the core names. */
#pragma once

#include "common/chain.h"
#include "common/id.h"

#include <ev.h>

struct power_switch {
    struct ev_loop *loop;
    char *command;
    void *context;
    void (*ended)(void *context, struct id node, const char *failure); /* NULL: it succeeded */
    struct chain runs;
};

void power_switch_turn_off(struct power_switch *power, struct id node, const char *name);

/* Kills the commands that still run, and frees the command's text. */
void power_switch_close(struct power_switch *power);
