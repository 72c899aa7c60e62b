/* Prints the coordinator's processor time for each kind of work, in two sizes of bare cluster. */
#include "common/memory.h"
#include "coordinator/core/cluster/sessions.h"
#include "tests/bench/bare_cluster.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    SMALL = 100,
    LARGE = MOST_BARE_NODES,
    SAMPLES = 5,
    GROUPS_IN_A_SAMPLE = 300,
    IDLE_SECONDS = 6,
};

struct work {
    const char *title;
    enum strategy strategy;
    uint32_t bundles; /* of one CPU and one GPU */
};

static struct id reserve(const struct work *work)
{
    struct resource resources[] = {{RESOURCE_CPU, AMOUNT_ONE}, {RESOURCE_GPU, AMOUNT_ONE}};
    struct bundle_run run = {.count = work->bundles, .resources = {resources, COUNT_OF(resources)}};
    struct group_spec spec = {.detached = true, .strategy = work->strategy, .bundles = {&run, 1}};
    struct id id = id_random();
    cluster_call((struct operation){OPERATION_GROUP_CREATE, .group_create = {id, spec}});
    cluster_call((struct operation){OPERATION_GROUP_WAIT, .group_wait = {.id = id}});
    return id;
}

static void remove_group(struct id id)
{
    cluster_call((struct operation){OPERATION_GROUP_REMOVE, .group_remove = {id}});
}

/* Groups of all sizes take about half of the GPUs, and leave nodes unevenly full. */
static void begin_cluster(uint32_t nodes)
{
    cluster_begin(NULL);
    for (uint32_t i = 1; i <= nodes; i++) {
        struct agent_io io = cluster_machine(i);
        cluster.nodes[i].agent = bare_agent_new(i, &io, (struct agent_options){0});
        cluster_connect(i);
    }
    cluster_settle();
    VECTOR(struct id) passing = {0};
    for (uint32_t i = 0; i < nodes * 3 / 2; i++) {
        struct id id = reserve(&(struct work){.bundles = 1 + i % BARE_AGENT_GPUS});
        if (i % 5 < 2)
            VECTOR_PUSH(passing, id);
    }
    EACH (id, passing)
        remove_group(*id);
    VECTOR_FREE(passing);
    cluster_pass(LINGER_US);
}

/*
 * The least of several samples, since whatever else the machine does only adds to them. So do the
 * heartbeats, which all come at one moment here and have a row of their own.
 */
static double group_cost_us(const struct work *work)
{
    double least_us = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        cluster.spent_us = 0;
        for (int i = 0; i < GROUPS_IN_A_SAMPLE; i++) {
            remove_group(reserve(work));
            cluster_pass(LINGER_US); /* for its releases to go out */
        }
        least_us = sample ? MIN(least_us, cluster.spent_us) : cluster.spent_us;
    }
    return least_us / GROUPS_IN_A_SAMPLE;
}

static double idle_cost_us(uint32_t nodes)
{
    cluster.spent_us = 0;
    cluster_pass(IDLE_SECONDS * SECOND_US);
    return cluster.spent_us / IDLE_SECONDS / nodes;
}

int main(void)
{
    static const uint32_t SIZES[] = {SMALL, LARGE};
    static const struct work WORK[] = {
        {"create and remove one bundle", STRATEGY_PACK, 1},
        {"the same, 16 bundles, PACK", STRATEGY_PACK, 16},
        {"the same, 4 bundles, STRICT_SPREAD", STRATEGY_STRICT_SPREAD, 4},
        {"the same, 16 bundles, SPREAD", STRATEGY_SPREAD, 16},
    };
    double costs_us[COUNT_OF(WORK) + 1][COUNT_OF(SIZES)];
    for (size_t size = 0; size < COUNT_OF(SIZES); size++) {
        begin_cluster(SIZES[size]);
        for (size_t i = 0; i < COUNT_OF(WORK); i++)
            costs_us[i][size] = group_cost_us(&WORK[i]);
        costs_us[COUNT_OF(WORK)][size] = idle_cost_us(SIZES[size]);
        cluster_end();
    }

    printf("| Coordinator's core | %d nodes | %d nodes | Ratio | Target | |\n", SMALL, LARGE);
    puts("| --- | --- | --- | --- | --- | --- |");
    for (size_t i = 0; i < COUNT_OF(costs_us); i++) {
        double ratio = costs_us[i][1] / costs_us[i][0];
        printf("| %s | %.1f µs | %.1f µs | %.2f | under 2 | %s |\n",
               i < COUNT_OF(WORK) ? WORK[i].title : "a second of heartbeats, for each node",
               costs_us[i][0], costs_us[i][1], ratio, ratio < 2 ? "met" : "**missed**");
    }
    return EXIT_SUCCESS;
}
