/* The books of a node with 8 CPUs and 4 GPUs, and of its bundles. */
#include "common/ledger.h"
#include "common/random.h"
#include "tests/unit/test.h"

enum {
    GPUS = 4,
    MOST_HELD = 64,
};

#define ONE AMOUNT_ONE
#define PICKS(...) \
    (&(struct index_list){(uint32_t[]){__VA_ARGS__}, COUNT_OF(((uint32_t[]){__VA_ARGS__}))})

static const char *gpu_ids[GPUS] = {"a", "b", "c", "d"};
static struct device_set gpu_set = {"GPU", {gpu_ids, GPUS}};
static const struct device_set_list devices = {&gpu_set, 1};
static struct arena arena;

static struct resource_list *asking(int64_t cpus, int64_t gpus)
{
    struct resource_list *request = ARENA_NEW(&arena, struct resource_list, 1);
    request->items = ARENA_NEW(&arena, struct resource, 2);
    if (cpus)
        request->items[request->count++] = (struct resource){"CPU", cpus};
    if (gpus)
        request->items[request->count++] = (struct resource){"GPU", gpus};
    return request;
}

static struct ledger new_node(void)
{
    return ledger_for_node(asking(8 * ONE, GPUS * ONE), &devices);
}

static struct instance *gpu(const struct ledger *ledger, int position)
{
    return &ledger_account(ledger, "GPU")->instances.items[position];
}

/* Plans and takes. Returns the first pick, or -1 if there is no room. */
static int take(struct ledger *ledger, const struct resource_list *request)
{
    struct picks_buffer buffer = {0};
    struct index_list picks;
    if (!ledger_plan(ledger, request, &buffer, &picks))
        return -1;
    ck_assert(ledger_take(ledger, request, &picks));
    return (int)buffer.items[0];
}

static bool same_books(const struct ledger *a, const struct ledger *b)
{
    bool same = a->items[0].free == b->items[0].free && a->items[1].free == b->items[1].free;
    for (int i = 0; i < GPUS; i++)
        same &= gpu(a, i)->free == gpu(b, i)->free;
    return same;
}

TEST(a_take_that_lacks_one_resource_takes_nothing)
{
    struct ledger node = new_node();
    ck_assert_int_eq(take(&node, asking(0, 4 * ONE)), 0);
    struct ledger before = ledger_copy(&node, &arena);
    ck_assert(!ledger_take(&node, asking(ONE, ONE), PICKS(0)));
    ck_assert(same_books(&node, &before));
    ledger_free(&node);
}

TEST(a_fraction_goes_to_the_fullest_instance_with_room)
{
    struct ledger node = new_node();
    ck_assert_int_eq(take(&node, asking(0, 5000)), 0);
    ck_assert_int_eq(take(&node, asking(0, 7000)), 1);
    ck_assert_int_eq(take(&node, asking(0, 2000)), 1);
    ck_assert_int_eq(take(&node, asking(0, 2000)), 0);
    ck_assert_int_eq(take(&node, asking(0, 2 * ONE)), 2);
    ck_assert_int_eq(ledger_account(&node, "GPU")->free, 4000);
    ck_assert_int_eq(take(&node, asking(0, 4000)), -1);
    ledger_free(&node);
}

TEST(wrong_picks_are_refused)
{
    struct ledger node = new_node();
    struct ledger before = ledger_copy(&node, &arena);
    const struct index_list *wrong[] = {
        &(struct index_list){0}, PICKS(0),      PICKS(0, 0), PICKS(1, 0), PICKS(0, 4),
        PICKS(0, UINT32_MAX),    PICKS(0, 1, 2)};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        ck_assert(!ledger_take(&node, asking(ONE, 2 * ONE), wrong[i]));
    ck_assert(!ledger_take(&node, asking(0, 15000), PICKS(0)));
    ck_assert(!ledger_take(&node, &(struct resource_list){&(struct resource){"disk", 1}, 1},
                           &(struct index_list){0}));
    ck_assert(same_books(&node, &before));
    ledger_free(&node);
}

TEST(plans_keep_off_closed_and_overdrawn_room)
{
    struct ledger node = new_node();
    ck_assert_int_eq(take(&node, asking(6 * ONE, ONE)), 0);
    ledger_overdraw(&node, asking(4 * ONE, ONE), PICKS(0));
    gpu(&node, 1)->closed = true;
    ck_assert_uint_eq(ledger_room(&node, asking(1, 0)), 0);
    ck_assert_uint_eq(ledger_room(&node, asking(0, ONE)), 2);
    ck_assert_uint_eq(ledger_room_when_empty(&node, asking(ONE, ONE)), 4);
    ck_assert_int_eq(take(&node, asking(0, 5000)), 2);
    ck_assert(ledger_uses_closed(&node, asking(ONE, 2 * ONE), PICKS(0, 1)));
    ck_assert(!ledger_uses_closed(&node, asking(ONE, 2 * ONE), PICKS(0, 2)));

    struct ledger empty = ledger_copy_empty(&node, &arena);
    ck_assert_uint_eq(ledger_room(&empty, asking(2 * ONE, ONE)), 4);
    ledger_give(&node, asking(6 * ONE, ONE), PICKS(0));
    ck_assert_uint_eq(ledger_room(&node, asking(ONE, 0)), 4);
    ck_assert_int_eq(gpu(&node, 0)->free, 0);
    ledger_free(&node);
}

TEST(a_bundle_keeps_the_node_s_instance_numbers)
{
    struct ledger node = new_node();
    struct ledger whole = ledger_for_bundle(&node, asking(ONE, 2 * ONE), PICKS(1, 3));
    ck_assert_int_eq(take(&whole, asking(0, 6000)), 1);
    ck_assert_int_eq(take(&whole, asking(0, 6000)), 3);
    ck_assert(!ledger_take(&whole, asking(0, 1000), PICKS(0)));

    struct ledger half = ledger_for_bundle(&node, asking(0, 5000), PICKS(2));
    ck_assert_int_eq(take(&half, asking(0, ONE)), -1);
    ck_assert_uint_eq(ledger_room(&half, asking(0, 2500)), 2);
    ck_assert_int_eq(take(&half, asking(0, 5000)), 2);

    struct device_set_list ids =
        picked_devices(&devices, asking(ONE, 2 * ONE), PICKS(1, 3), &arena);
    ck_assert_uint_eq(ids.count, 1);
    ck_assert_str_eq(ids.items->ids.items[0], "b");
    ck_assert_str_eq(ids.items->ids.items[1], "d");
    ledger_free(&half);
    ledger_free(&whole);
    ledger_free(&node);
}

TEST(picks_that_do_not_match_name_no_devices)
{
    const struct index_list *wrong[] = {PICKS(0), PICKS(0, GPUS), PICKS(0, 1, 2)};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        ck_assert_uint_eq(picked_devices(&devices, asking(ONE, 2 * ONE), wrong[i], &arena).count,
                          0);
    const struct device_set_list none = {0};
    ck_assert_uint_eq(picked_devices(&none, asking(0, ONE), PICKS(0), &arena).count, 0);
}

struct allocation {
    struct resource_list *request;
    struct index_list picks;
};

/* What is free is the total less what is held, worked out afresh. */
static void check_books(const struct ledger *node, const struct allocation *held, int count)
{
    int64_t cpus = 8 * ONE;
    int64_t gpus[GPUS] = {ONE, ONE, ONE, ONE};
    for (int i = 0; i < count; i++) {
        cpus -= resources_get(held[i].request, "CPU");
        EACH (pick, held[i].picks)
            gpus[*pick] -= resources_get(held[i].request, "GPU") / held[i].picks.count;
    }
    struct resource_list available = ledger_available(node, &arena);
    bool right = cpus >= 0 && resources_get(&available, "CPU") == cpus &&
                 resources_get(&available, "GPU") == gpus[0] + gpus[1] + gpus[2] + gpus[3];
    for (int i = 0; i < GPUS; i++)
        right &= gpus[i] >= 0 && gpu(node, i)->free == gpus[i];
    ck_assert(right);
}

/* The room is how often a plan succeeds, and taking copies at once comes to the same. */
static void check_room(const struct ledger *node, const struct resource_list *request)
{
    struct ledger singly = ledger_copy(node, &arena);
    for (uint32_t copies = 1; copies <= ledger_room(node, request); copies++) {
        struct ledger at_once = ledger_copy(node, &arena);
        ledger_take_copies(&at_once, request, copies);
        ck_assert(take(&singly, request) >= 0 && same_books(&singly, &at_once));
    }
    ck_assert_int_eq(take(&singly, request), -1);
}

TEST_REPEATED(the_books_balance_under_random_takes_and_gives, 4)
{
    uint64_t random = (uint64_t)_i;
    struct ledger node = new_node();
    struct allocation held[MOST_HELD];
    int count = 0;
    for (int step = 0; step < 500; step++) {
        int64_t size = random_between(&random, 0, 11);
        struct resource_list *request = asking(random_between(&random, ONE / 4, 2 * ONE),
                                               size < 10 ? size * 1111 : (size - 9) * ONE);
        check_room(&node, request);
        struct index_list picks;
        if (ledger_plan(&node, request, ARENA_NEW(&arena, struct picks_buffer, 1), &picks)) {
            ck_assert(ledger_take(&node, request, &picks));
            held[count++] = (struct allocation){request, picks};
        } else {
            struct allocation *given = &held[random_between(&random, 0, count - 1)];
            ledger_give(&node, given->request, &given->picks);
            *given = held[--count];
        }
        check_books(&node, held, count);
    }
    ledger_free(&node);
}
