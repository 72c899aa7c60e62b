/* The two failures that earmarks must avoid: the starved big group, and the idled cluster. */
#include "tests/unit/coordinator/fixture.h"

enum {
    LIMIT_MS = 10 * SECOND_MS,
};

static void begin_on(int nodes, const char *resources)
{
    begin_with((struct coordinator_options){.earmark_limit_ms = LIMIT_MS});
    add_nodes(nodes, resources);
}

/* How long a small group has to wait, to a tenth of a second. It is removed again. */
static int64_t small_group_waits_ms(void)
{
    int64_t waited_ms = 0;
    create("small", "CPU=1");
    for (; group("small")->state != GROUP_CREATED && waited_ms < 10 * LIMIT_MS; waited_ms += 100)
        pass(100);
    remove_group("small");
    return waited_ms;
}

/* Leaves `big` waiting for nothing but `resident`, which has passed it. */
static void let_a_resident_pass(const char *big_bundles)
{
    create("older", "CPU=1");
    create("big", big_bundles);
    create("resident", "CPU=1");
    expect_state("resident", "CREATED");
    remove_group("older");
}

TEST(a_big_group_gets_its_turn_while_small_ones_come_and_go)
{
    enum {
        SMALL = 6
    };
    begin_on(2, "CPU=4");
    for (int i = 0; i < SMALL; i++)
        create(text("small%d", i), "CPU=1");
    create("big", "2:CPU=4");

    int gone = 0;
    for (; group("big")->state != GROUP_CREATED && gone < 100; gone++) {
        create(text("small%d", gone + SMALL), "CPU=1");
        remove_group(text("small%d", gone));
        pass(100);
    }
    /* Those that were there first leave, and then those that passed it meanwhile. */
    ck_assert_int_le(gone, 2 * SMALL);
    remove_group("big");
    expect_state(text("small%d", gone), "CREATED");
}

TEST(a_big_group_gets_its_turn_although_each_small_one_outlasts_the_first_limit)
{
    enum {
        SMALL = 6,
        LIFETIME_S = 3 * LIMIT_MS / SECOND_MS
    };
    begin_on(2, "CPU=4");
    int ages_s[SMALL];
    for (int i = 0; i < SMALL; i++) {
        create(text("small%d", i), "CPU=1");
        ages_s[i] = i * LIFETIME_S / SMALL;
    }
    create("big", "2:CPU=4");

    for (int second = 0; second < 10 * LIFETIME_S; second++) {
        for (int i = 0; i < SMALL; i++) {
            const char *name = text("small%d", i);
            if (group(name)->state == GROUP_CREATED && ++ages_s[i] == LIFETIME_S) {
                remove_group(name);
                create(name, "CPU=1");
                ages_s[i] = 0;
            }
        }
        pass(SECOND_MS);
    }
    expect_state("big", "CREATED");
}

TEST(nothing_is_earmarked_behind_an_older_group_that_stays)
{
    begin_on(2, "CPU=4");
    create("older", "CPU=1");
    create("big", "2:CPU=4");
    create("resident", "CPU=1");
    for (int i = 0; i < 5; i++) {
        ck_assert_int_eq(small_group_waits_ms(), 0);
        pass(LIMIT_MS);
    }
}

TEST(a_later_group_that_stays_holds_small_ones_up_for_one_limit)
{
    begin_on(2, "CPU=4");
    let_a_resident_pass("2:CPU=4");
    ck_assert_int_eq(small_group_waits_ms(), LIMIT_MS);
    ck_assert_int_eq(small_group_waits_ms(), 0);

    pass(SECOND_MS);
    restart_head();
    ck_assert_int_eq(small_group_waits_ms(), 0);
    remove_group("resident");
    expect_state("big", "CREATED");
}

TEST(one_limit_is_all_however_many_big_groups_queue)
{
    begin_on(2, "CPU=4");
    create("older", "CPU=1");
    for (int i = 0; i < 20; i++)
        create(text("big%d", i), text("CPU=4 CPU=%.2f", 4 - 0.01 * (i % 10)));
    create("resident", "CPU=1");
    remove_group("older");
    ck_assert_int_eq(small_group_waits_ms(), LIMIT_MS);
    ck_assert_int_eq(small_group_waits_ms(), 0);
}

TEST(each_earmark_that_runs_out_doubles_the_next_limit)
{
    begin_on(1, "CPU=8");
    let_a_resident_pass("CPU=8");
    const char *resident = "resident";
    for (int round = 0; round < 3; round++) {
        ck_assert_int_eq(small_group_waits_ms(), LIMIT_MS << round);
        const char *next = text("resident%d", round);
        create(next, "CPU=1");
        remove_group(resident);
        resident = next;
    }
}

TEST(a_group_that_passes_by_growing_is_in_the_way_at_once)
{
    begin_on(1, "CPU=6");
    create("big", "CPU=1");
    create("later", "CPU=2");
    create("holder", "CPU=3");
    change(resize_call("big", "CPU=4", NULL));
    change(resize_call("later", "CPU=1", NULL));
    create("small", "CPU=1");
    remove_group("holder");
    expect_group("later", "CREATED n1 n1");
    expect_state("small", "PENDING");
}

TEST(an_earmark_leaves_other_nodes_open)
{
    begin_on(1, "CPU=8");
    create("older", "CPU=4");
    create("big", "CPU=6");
    create("resident", "CPU=3");
    remove_group("older");
    create("small", "CPU=3");
    expect_state("small", "PENDING");
    add_node("other", "CPU=3");
    expect_group("small", "CREATED other");
}

TEST(an_earmark_does_not_bind_a_higher_priority)
{
    begin_on(1, "CPU=4");
    let_a_resident_pass("CPU=4");
    create("small", "CPU=1");
    expect_state("small", "PENDING");
    create("urgent", "CPU=1", .priority = 1);
    expect_state("urgent", "CREATED");
}

TEST(an_earmark_goes_with_its_group)
{
    begin_on(1, "CPU=4");
    let_a_resident_pass("CPU=4");
    create("small", "CPU=1");
    expect_state("small", "PENDING");
    remove_group("big");
    expect_state("small", "CREATED");
}

TEST(an_earmark_is_made_again_after_a_restart)
{
    begin_on(1, "CPU=4");
    let_a_resident_pass("CPU=4");
    create("small", "CPU=1");
    restart_head();
    expect_state("small", "PENDING");
    remove_group("resident");
    expect_state("big", "CREATED");
}

TEST(both_sides_of_an_earmark_say_so)
{
    begin_on(1, "CPU=4");
    let_a_resident_pass("CPU=4");
    create("small", "CPU=1");
    pass(4 * SECOND_MS);
    assert_contains(group("big")->reason, "earmarked the room it needs, for 6s more");
    const struct explanation *why = explain("small");
    assert_contains(why->reason, "CPU=4 is earmarked for group big");
    ck_assert_uint_eq(why->earmarked_by.count, 1);
    ck_assert_str_eq(why->earmarked_by.items[0].name, "big");
    expect_free("n1", "CPU=3");
}

TEST(a_big_group_gets_its_turn_behind_jobs_that_last_for_days)
{
    enum {
        APART_MS = 36 * 60 * MINUTE_MS,
    };
    begin();
    add_node("n1", "GPU=8");
    create("job0", "GPU=4");
    create("big", "GPU=8");
    int made = 1;
    /* The first earmark, on the third day, expires. The second holds. */
    for (; group("big")->state != GROUP_CREATED && made < 5; made++) {
        create(text("job%d", made), "GPU=4");
        if (made >= 2)
            remove_group(text("job%d", made - 2));
        /* In leaps, to spare the heartbeats of so many days. */
        for (int hour = 0; hour < 36; hour++) {
            world.paused = machine("n1")->frozen = true;
            pass(APART_MS / 36);
            world.paused = machine("n1")->frozen = false;
            pass(SECOND_MS);
        }
    }
    expect_state("big", "CREATED");
}
