/* The waitlist against a plain sorted array, and the footprints that it goes by. */
#include "common/random.h"
#include "coordinator/placement/waitlist.h"
#include "tests/unit/placement/fixture.h"

enum {
    WAITERS = 60,
    CHANGES = 400,
};

static struct footprint random_footprint(uint64_t *random, int least)
{
    struct footprint footprint = {0};
    footprint.slots[FOOTPRINT_CPU] = random_between(random, least, 8);
    footprint.slots[FOOTPRINT_SLOTS - 1] = random_between(random, 0, 3);
    return footprint;
}

static struct waiter *plain_next(struct waiter *waiters, const bool *listed,
                                 const struct queue_order *after, const struct footprint *room)
{
    struct waiter *first = NULL;
    for (int i = 0; i < WAITERS; i++) {
        struct waiter *waiter = &waiters[i];
        if (listed[i] && (!after || queue_order_compare(waiter->order, *after) > 0) &&
            (waiter->awake || (room && footprint_fits(&waiter->need, room))) &&
            (!first || queue_order_compare(waiter->order, first->order) < 0))
            first = waiter;
    }
    return first;
}

TEST_REPEATED(the_waitlist_agrees_with_a_plain_list, 5)
{
    uint64_t random = (uint64_t)_i;
    struct waiter waiters[WAITERS];
    bool listed[WAITERS] = {0};
    struct waitlist waitlist = {0};
    for (int change = 0; change < CHANGES; change++) {
        int64_t i = random_between(&random, 0, WAITERS - 1);
        if (listed[i]) {
            waitlist_remove(&waitlist, &waiters[i]);
        } else {
            waiters[i].order = (struct queue_order){(int32_t)random_between(&random, -1, 1),
                                                    random_between(&random, 0, 1), .serial = i};
            waiters[i].need = random_footprint(&random, 1);
            waiters[i].awake = random_between(&random, 0, 9) == 0;
            waitlist_insert(&waitlist, &waiters[i]);
        }
        listed[i] = !listed[i];

        struct footprint freed = random_footprint(&random, 0);
        const struct footprint *room = change % 5 ? &freed : NULL;
        const struct waiter *next = NULL;
        do {
            const struct queue_order *after = next ? &next->order : NULL;
            next = waitlist_next(&waitlist, after, room);
            ck_assert_ptr_eq(next, plain_next(waiters, listed, after, room));
        } while (next);
    }
}

TEST(the_queue_goes_by_guarantee_priority_recovery_standing_and_arrival)
{
    const struct queue_order orders[] = {
        {.guaranteed = true, .priority = INT32_MIN, .standing = 3, .serial = 10},
        {.priority = INT32_MAX, .standing = 2, .serial = 9},
        {.recovering = true, .standing = 1, .serial = 7},
        {.recovering = true, .standing = 1, .serial = 8},
        {.serial = 3},
        {.standing = 1, .serial = 2},
        {.priority = INT32_MIN, .recovering = true, .serial = 1}};
    for (size_t i = 1; i < COUNT_OF(orders); i++) {
        ck_assert_int_lt(queue_order_compare(orders[i - 1], orders[i]), 0);
        ck_assert_int_gt(queue_order_compare(orders[i], orders[i - 1]), 0);
    }
}

static bool is_woken(struct cluster *cluster, const struct host *host, const char *bundles)
{
    struct placement_request request = make_request(cluster, STRATEGY_PACK, bundles);
    struct footprint need = footprint_of_request(&request);
    struct footprint room = {0};
    footprint_cover_host(&room, host);
    return footprint_fits(&need, &room);
}

TEST(a_host_wakes_those_that_it_could_give_a_bundle)
{
    struct cluster *cluster = fresh_cluster();
    struct host *host = add_host(cluster, "CPU=8,GPU=2,disk=2", "");
    use_host(cluster, host, "CPU=6,GPU=0.6");
    use_host(cluster, host, "GPU=0.5");
    ck_assert(is_woken(cluster, host, "9:CPU=2,GPU=0.5,disk=2"));
    ck_assert(is_woken(cluster, host, "GPU=2 CPU=1"));
    ck_assert(!is_woken(cluster, host, "CPU=3"));
    ck_assert(!is_woken(cluster, host, "GPU=0.6"));
    ck_assert(!is_woken(cluster, host, "disk=3"));
}
