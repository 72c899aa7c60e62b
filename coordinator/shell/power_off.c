/* Each node has a run of its own, so that a slow one delays no other. */
#include "coordinator/shell/power_off.h"

#include "common/bounds.h"
#include "common/daemon/site_command.h"
#include "common/memory.h"

#include <stdio.h>

enum {
    POWER_OFF_LIMIT_MS = 2 * 60 * 1000,
};

struct run {
    struct site_command command;
    struct power_switch *power;
    struct id node;
    struct chain_link link;
};

static void destroy(struct run *run)
{
    site_command_forget(&run->command);
    chain_remove(&run->power->runs, &run->link);
    free(run);
}

static void on_ended(struct site_command *command, const char *failure)
{
    struct run *run = CONTAINER_OF(command, struct run, command);
    run->power->ended(run->power->context, run->node, failure);
    destroy(run);
}

void power_switch_turn_off(struct power_switch *power, struct id node, const char *name)
{
    struct run *run = NEW(struct run);
    run->power = power;
    run->node = node;
    chain_append(&power->runs, &run->link);
    char variable[sizeof("GANGWAY_NODE=") + MAX_NAME_BYTES];
    snprintf(variable, sizeof(variable), "GANGWAY_NODE=%s", name);
    site_command_run(&run->command, power->loop, power->command,
                     &(struct text_list){(const char *[]){variable}, 1}, POWER_OFF_LIMIT_MS,
                     on_ended);
}

void power_switch_close(struct power_switch *power)
{
    EACH_IN_CHAIN (run, power->runs, struct run, link)
        destroy(run);
    free(power->command);
}
