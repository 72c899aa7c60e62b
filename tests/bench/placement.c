/* Times placement and the waitlist on their own, in processor time, and prints Markdown tables. */
#include "common/random.h"
#include "coordinator/placement/waitlist.h"
#include "tests/unit/placement/workloads.h"

#include <assert.h>
#include <stdio.h>
#include <time.h>

enum {
    SAMPLES = 9,
    SAMPLE_US = 5000,
    SIZE_COUNT = 3,
};

static const uint32_t SIZES[SIZE_COUNT] = {100, 1000, 10000};

static double processor_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double time_calls(void (*call)(void *context), void *context, long calls)
{
    double start = processor_us();
    for (long i = 0; i < calls; i++)
        call(context);
    return (processor_us() - start) / (double)calls;
}

/* Microseconds a call: the median of several samples, after a call that builds the index. */
static double measure(void (*call)(void *context), void *context)
{
    call(context);
    long calls = 1 + (long)(SAMPLE_US / time_calls(call, context, 1));
    double samples[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        samples[i] = time_calls(call, context, calls);
    qsort(samples, SAMPLES, sizeof(*samples), compare_doubles);
    return samples[SAMPLES / 2];
}

struct placing {
    struct cluster *cluster;
    struct placement_request request;
    enum placement_outcome expected;
    uint64_t steps;
};

static void find_once(void *context)
{
    struct placing *placing = context;
    struct arena arena = {0};
    struct placement placement = placement_find(placing->cluster->fleet, &placing->request, &arena);
    assert(placement.outcome == placing->expected);
    placing->steps = placement.steps;
    arena_clear(&arena);
}

/* Two placements that each follow a change, so that mending the index is part of the time. */
static void find_take_find_give(void *context)
{
    struct placing *placing = context;
    struct arena arena = {0};
    struct placement placement = placement_find(placing->cluster->fleet, &placing->request, &arena);
    bool taken =
        placement.spots && take_spots(placing->cluster, &placing->request, placement.spots);
    assert(taken);
    find_once(placing);
    give_spots(placing->cluster, &placing->request, placement.spots);
    arena_clear(&arena);
}

static void print_row(struct cluster *clusters, const char *name, const struct usual_group *group,
                      void (*call)(void *context), int placements)
{
    printf("| %s |", name);
    for (int size = 0; size < SIZE_COUNT; size++) {
        struct placing placing = {&clusters[size], usual_request(&clusters[size], group),
                                  group->fits ? PLACEMENT_FOUND : PLACEMENT_NONE, 0};
        printf(" %.1f |", measure(call, &placing) / placements);
    }
    printf("\n");
}

static void time_usual_groups(void)
{
    struct cluster clusters[SIZE_COUNT];
    for (int size = 0; size < SIZE_COUNT; size++) {
        cluster_open(&clusters[size]);
        add_busy_hosts(&clusters[size], SIZES[size]);
    }
    printf("| Microseconds a placement | 100 nodes | 1,000 | 10,000 |\n|---|---:|---:|---:|\n");
    EACH (group, usual_groups)
        print_row(clusters, group->name, group, find_once, 1);
    print_row(clusters, "one CPU bundle, after a change", usual_groups.items, find_take_find_give,
              2);
    for (int size = 0; size < SIZE_COUNT; size++)
        cluster_close(&clusters[size]);
}

static void time_large_group(const char *name, struct cluster *cluster,
                             struct placement_request request, enum placement_outcome expected)
{
    struct placing placing = {cluster, request, expected, 0};
    double elapsed_us = measure(find_once, &placing);
    printf("| %s | %.1f | %llu |\n", name, elapsed_us / 1000, (unsigned long long)placing.steps);
}

static void time_large_groups(void)
{
    struct cluster cluster;
    cluster_open(&cluster);
    add_hosts(&cluster, 1000, "CPU=128,GPU=8,memory=5e11", "");
    printf("\n| Group | Milliseconds | Steps |\n|---|---:|---:|\n");
    time_large_group("PACK of 8,000 equal GPU bundles on 1,000 nodes", &cluster,
                     make_request(&cluster, STRATEGY_PACK, "8000:CPU=1,GPU=1"), PLACEMENT_FOUND);
    time_large_group("SPREAD of 65,536 equal bundles on 1,000 nodes", &cluster,
                     make_request(&cluster, STRATEGY_SPREAD, "65536:CPU=1"), PLACEMENT_FOUND);
    time_large_group("PACK of 65,536 different bundles on 1,000 nodes", &cluster,
                     different_bundles(&cluster, STRATEGY_PACK, MAX_BUNDLES), PLACEMENT_FOUND);
    cluster_close(&cluster);
    cluster_open(&cluster);
    time_large_group("a search that gives up: 64 bundles on 8 nodes", &cluster,
                     hopeless_group(&cluster, STRATEGY_PACK), PLACEMENT_GAVE_UP);
    cluster_close(&cluster);
}

struct waiting {
    struct waitlist waitlist;
    struct waiter *last; /* the only one that fits the room */
    struct footprint room;
};

static void serve_and_queue_again(void *context)
{
    struct waiting *waiting = context;
    struct waiter *next = waitlist_next(&waiting->waitlist, NULL, &waiting->room);
    assert(next == waiting->last);
    waitlist_remove(&waiting->waitlist, next);
    next->order.serial++;
    waitlist_insert(&waiting->waitlist, next);
}

static double time_waitlist(uint32_t count)
{
    uint64_t random = 1;
    struct waiter *waiters = must_allocate(count, sizeof(*waiters));
    struct waiting waiting = {.last = &waiters[count - 1]};
    waiting.room.slots[FOOTPRINT_GPU] = AMOUNT_ONE;
    waiting.room.slots[FOOTPRINT_CPU] = 64 * AMOUNT_ONE;
    for (uint32_t i = 0; i < count; i++) {
        int64_t gpus = i + 1 < count ? random_between(&random, 2, 8) : 1;
        waiters[i].order.serial = i;
        waiters[i].need.slots[FOOTPRINT_GPU] = gpus * AMOUNT_ONE;
        waiters[i].need.slots[FOOTPRINT_CPU] = random_between(&random, 1, 64 * AMOUNT_ONE);
        waitlist_insert(&waiting.waitlist, &waiters[i]);
    }
    double elapsed_us = measure(serve_and_queue_again, &waiting);
    free(waiters);
    return elapsed_us;
}

int main(void)
{
    time_usual_groups();
    time_large_groups();
    printf("\n| Microseconds a release | 100 waiting | 1,000 | 10,000 |\n|---|---:|---:|---:|\n"
           "| find the one group that fits, last in the queue, and replace it |");
    for (int size = 0; size < SIZE_COUNT; size++)
        printf(" %.2f |", time_waitlist(SIZES[size]));
    printf("\n");
    return EXIT_SUCCESS;
}
