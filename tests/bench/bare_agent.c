#include "tests/bench/bare_agent.h"

#include <stdio.h>

struct agent *bare_agent_new(uint32_t number, const struct agent_io *io,
                             struct agent_options options)
{
    char name[32];
    snprintf(name, sizeof(name), "bare-%u", number);
    const char *gpus[BARE_AGENT_GPUS] = {"0", "1", "2", "3", "4", "5", "6", "7"};
    struct resource capacity[] = {{RESOURCE_CPU, 64 * AMOUNT_ONE},
                                  {RESOURCE_GPU, BARE_AGENT_GPUS * AMOUNT_ONE}};
    options.spec = (struct node_spec){
        .name = name,
        .switches_accounts = true,
        .labels = {&(struct label){NODE_LABEL, name}, 1},
        .capacity = {capacity, COUNT_OF(capacity)},
        .devices = {&(struct device_set){RESOURCE_GPU, {gpus, BARE_AGENT_GPUS}}, 1},
    };
    return agent_new(&options, io);
}
