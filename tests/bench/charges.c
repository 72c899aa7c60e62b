/*
 * bench-charges FOLDER COUNT: adds to the record of usage, in the store of a head that is stopped,
 * that many jobs of an hour each. They are of 20 users in 5 teams, and ended over the last 30 days.
 */
#include "coordinator/core/state/charges.h"
#include "common/clock.h"
#include "coordinator/shell/store.h"

#include <stdio.h>

#define HOUR_MS INT64_C(3600000)
#define PERIOD_MS (HOUR_MS * 24 * 30)

enum {
    BATCH = 10000,
    USERS = 20,
    TEAMS = 5,
};

static bool skip_record(void *context, int64_t key, struct bytes bytes, struct error *error)
{
    (void)context, (void)key, (void)bytes, (void)error;
    return true;
}

static struct record_change job_ending_at(int64_t ended_ms, int64_t number, struct arena *arena)
{
    struct resource amounts[] = {{RESOURCE_CPU, 4 * AMOUNT_ONE},
                                 {RESOURCE_GPU, AMOUNT_ONE},
                                 {RESOURCE_MEMORY, (1 + number % 64) << 30}};
    struct charge charge = {ended_ms - HOUR_MS,
                            ended_ms,
                            id_random(),
                            arena_format(arena, "sweep-%lld", (long long)number),
                            arena_format(arena, "user-%d", (int)(number % USERS)),
                            arena_format(arena, "team-%d", (int)(number % TEAMS)),
                            {amounts, COUNT_OF(amounts)}};
    return (struct record_change){charge_least_key(ended_ms), charge_encode(&charge, arena),
                                  .is_charge = true};
}

int main(int count, char **words)
{
    static struct record_change batch[BATCH];
    struct error error = {.message = "usage: bench-charges FOLDER COUNT"};
    struct store *store = count == 3 ? store_open(words[1], skip_record, NULL, &error) : NULL;
    int64_t jobs = store ? strtol(words[2], NULL, 10) : 0;
    int64_t first_ms = clock_now().wall_ms - HOUR_MS - PERIOD_MS;
    bool stored = store;
    for (int64_t number = 0; stored && number < jobs;) {
        struct arena arena = {0};
        size_t size = 0;
        for (; size < BATCH && number < jobs; number++)
            batch[size++] = job_ending_at(first_ms + PERIOD_MS * number / jobs, number, &arena);
        stored = store_apply(store, batch, size, &error);
        arena_clear(&arena);
    }
    store_close(store);
    if (!stored)
        fprintf(stderr, "%s\n", error.message);
    return stored ? EXIT_SUCCESS : EXIT_FAILURE;
}
