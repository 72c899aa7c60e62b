/* Who leads, and from when. */
#include "tests/unit/heads/rig.h"

#define USUAL ((struct election_options){0})

TEST(a_leader_that_is_heard_keeps_its_term_and_all_know_of_all)
{
    begin_with_three(USUAL);
    pass(20000);
    ck_assert_int_eq(A->terms + B->terms + C->terms, 1);
    ck_assert(is_confirmed(A) && !is_confirmed(B));
    struct election_view seen = view(C);
    ck_assert_int_eq(seen.role, ELECTION_STANDBY);
    ck_assert_str_eq(seen.leader, A->address);
    ck_assert_str_eq(seen.trouble, "");
    ck_assert_int_lt(seen.quiet_us, 400 * MILLISECOND_US);
    ck_assert_uint_eq(seen.heads.count, 3);
    EACH (member, seen.heads)
        ck_assert(member->is_heard && !member->needs_copy);
}

TEST(a_lost_leader_is_replaced_at_once_with_all_that_it_appended)
{
    begin_with_three(USUAL);
    append(A, "2", 4);
    ck_assert_str_eq(A->store, "12");
    crash(A);
    election_lost(B->election, rig.now, A->address);
    election_lost(C->election, rig.now, A->address);
    pass(10);
    ck_assert_str_eq(leader()->store, "12");
    append(leader(), "3", 5000);
    ck_assert_int_eq(B->terms + C->terms, 1);
    expect_stores("123");
}

TEST(the_loss_of_a_standby_deposes_nobody)
{
    begin_with_three(USUAL);
    crash(C);
    election_lost(B->election, rig.now, C->address);
    pass(5000);
    ck_assert_int_eq(B->terms, 0);
    ck_assert(!view(A).heads.items[2].is_heard);
}

TEST(a_leader_that_starts_again_does_not_wait_for_its_own_silence)
{
    begin_with_three(USUAL);
    crash(A);
    start(A);
    pass(10);
    ck_assert_ptr_eq(leader(), A);
}

TEST(a_silent_leader_is_no_longer_confirmed_when_its_successor_begins)
{
    begin_with_three(USUAL);
    A->paused = true;
    pass(1700);
    ck_assert(!B->leads && !C->leads);
    ck_assert_int_gt(view(B).quiet_us, 1500 * MILLISECOND_US);
    for (int waited_ms = 0; !B->leads && !C->leads; waited_ms++) {
        ck_assert_int_lt(waited_ms, 500);
        pass(1);
    }
    ck_assert(A->leads && !is_confirmed(A));
    A->paused = false;
    append(A, "late", 200);
    ck_assert_str_eq(A->why_it_stopped, "another head has taken over");
    append(leader(), "2", 200);
    expect_stores("12");
}

TEST(an_answer_that_waited_through_a_pause_confirms_nothing)
{
    begin_with_three(USUAL);
    append(A, "2", 1);
    A->paused = true;
    struct etcd_answer answer = etcd_execute(&rig.etcd, &A->request, &rig.arena);
    pass(3000);
    election_answered(A->election, rig.now, &answer, NULL);
    ck_assert(answer.succeeded && !is_confirmed(A));
}

TEST(a_new_leader_is_given_time_to_load_a_large_store)
{
    begin_with_three(USUAL);
    crash(A);
    election_lost(B->election, rig.now, A->address);
    pass(10);
    B->paused = true;
    pass(10000);
    B->paused = false;
    append(B, "2", 200);
    ck_assert_int_eq(B->terms + C->terms, 1);
    expect_stores("12");
}

TEST(without_a_quorum_nobody_leads_and_each_says_why)
{
    begin_with_three(USUAL);
    A->cable = B->cable = C->cable = CABLE_DROPS_REQUESTS;
    append(A, "2", 1900);
    ck_assert(!is_confirmed(A));
    assert_contains(view(A).trouble, "etcd has no quorum");
    ck_assert(!view(A).in_outage);
    pass(4000);
    ck_assert_ptr_null(leader());
    ck_assert(view(A).in_outage && view(B).in_outage);
    assert_contains(view(A).trouble, "etcd has no quorum");
    assert_contains(view(B).trouble, "timed out");
    ck_assert_str_eq(view(B).leader, "");
    A->cable = B->cable = C->cable = CABLE_WORKS;
    pass(1200);
    ck_assert_ptr_eq(leader(), A);
    ck_assert(!view(A).in_outage);
    append(A, "3", 200);
    expect_stores("13");
}

TEST(a_short_outage_of_etcd_deposes_nobody)
{
    begin_with_three(USUAL);
    A->cable = B->cable = C->cable = CABLE_DROPS_REQUESTS;
    append(A, "2", 3200);
    B->cable = C->cable = CABLE_WORKS;
    A->cable = CABLE_WORKS;
    pass(3000);
    ck_assert_int_eq(A->terms + B->terms + C->terms, 1);
    expect_stores("12");
}

TEST(a_leader_that_is_lost_together_with_etcds_own_is_replaced_within_three_seconds)
{
    begin_with_three(USUAL);
    B->cable = C->cable = CABLE_DROPS_REQUESTS;
    append(A, "2", 10);
    crash(A);
    pass(1500);
    B->cable = C->cable = CABLE_WORKS;
    pass(1490);
    ck_assert_ptr_nonnull(leader());
    expect_stores("12");
}

TEST(a_standby_that_was_without_etcd_for_a_moment_deposes_nobody)
{
    begin_with_three(USUAL);
    B->cable = CABLE_DROPS_ANSWERS;
    pass(3000);
    B->cable = CABLE_WORKS;
    pass(3000);
    ck_assert_int_eq(A->terms + B->terms + C->terms, 1);
}

TEST(a_leader_that_gave_up_leads_again_though_its_last_write_had_landed)
{
    begin_with_three(USUAL);
    crash(B);
    crash(C);
    A->cable = CABLE_DROPS_ANSWERS;
    append(A, "2", 6000);
    ck_assert_ptr_null(leader());
    A->cable = CABLE_WORKS;
    pass(400);
    ck_assert(A->leads);
    expect_stores("12");
}

TEST(a_leader_whose_disk_is_full_gives_way)
{
    begin_with_three(USUAL);
    A->disk_full = true;
    append(A, "2", 2500);
    ck_assert_ptr_ne(leader(), A);
    assert_contains(view(A).trouble, "the disk is full");
    append(leader(), "3", 10);
    A->disk_full = false;
    pass(1500);
    expect_stores("123");
}

TEST(a_term_that_no_head_wrote_is_left_alone)
{
    begin(USUAL);
    etcd_put(&rig.etcd, TERM_KEY, (struct bytes){(const uint8_t *)"autumn", 6});
    start(A);
    pass(5000);
    ck_assert_int_eq(view(A).role, ELECTION_REFUSED);
    ck_assert_uint_eq(etcd_size(&rig.etcd, TERM_KEY), 6);
}
