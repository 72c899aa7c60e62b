/* Appending, following, trimming and copying; and logs that begin, end or are lost. */
#include "tests/unit/heads/rig.h"

#define USUAL ((struct election_options){0})

TEST(an_append_whose_answer_is_lost_is_made_once)
{
    begin_with_three(USUAL);
    A->cable = CABLE_DROPS_ANSWERS;
    append(A, "2", 1000);
    ck_assert_str_eq(A->store, "1");
    ck_assert_str_eq(B->store, "12");
    A->cable = CABLE_WORKS;
    pass(10);
    append(A, "3", 200);
    expect_stores("123");
}

TEST(a_request_that_lands_after_later_ones_changes_nothing)
{
    begin_with_three(USUAL);
    append(A, "2", 1);
    struct etcd_request late = A->request;
    pass(10);
    append(A, "3", 10);
    ck_assert(!etcd_execute(&rig.etcd, &late, &rig.arena).succeeded);
    append(A, "4", 200);
    expect_stores("1234");
}

TEST_REPEATED(a_batch_in_chunks_counts_whole_or_not_at_all, 16)
{
    begin_with_three((struct election_options){.chunk_bytes = 2});
    append(A, "abcdefghijklmnopqrstuvw", _i);
    bool was_applied = strlen(A->store) > 1;
    crash(A);
    pass(2500);
    append(leader(), "xyz", 200);
    bool counts = was_applied || strlen(B->store) > 4;
    expect_stores(counts ? "1abcdefghijklmnopqrstuvwxyz" : "1xyz");
    ck_assert(_i != 5 || !counts);
    ck_assert(_i != 15 || counts);
}

TEST(the_log_is_kept_for_a_head_that_is_away_for_a_moment_and_not_for_longer)
{
    begin_with_three(USUAL);
    crash(C);
    append(A, "2", 10000);
    start(C);
    pass(3000);
    expect_stores("12");
    ck_assert_int_eq(C->copies, 0);
    ck_assert_uint_eq(etcd_size(&rig.etcd, LOG_KEYS), 0);

    crash(C);
    append(A, "3", 10);
    crash(A);
    pass(2500);
    start(A);
    append(B, "4", 70000);
    ck_assert_uint_eq(etcd_size(&rig.etcd, LOG_KEYS), 0);
    start(C);
    pass(200);
    expect_stores("1234");
    ck_assert(C->copies == 1 && !C->was_set_aside);
}

TEST(what_only_one_head_holds_stays_in_the_log_up_to_its_limit)
{
    begin_with_three((struct election_options){.most_log_bytes = 10 * (CHUNK_OVERHEAD_BYTES + 1)});
    crash(B);
    crash(C);
    append(A, "2", 70000);
    size_t one = etcd_size(&rig.etcd, LOG_KEYS);
    ck_assert_uint_gt(one, 0);
    for (int i = 0; i < 100; i++)
        append(A, "3", 5);
    pass(2000);
    ck_assert_uint_eq(etcd_size(&rig.etcd, LOG_KEYS), 10 * one);
}

TEST(a_head_that_is_too_far_behind_never_takes_over)
{
    begin_with_three(USUAL);
    crash(C);
    append(A, "2", 70000);
    crash(A);
    crash(B);
    start(C);
    pass(30000);
    ck_assert_int_eq(C->terms, 0);
    ck_assert_int_eq(view(C).role, ELECTION_COPYING);
    start(B);
    pass(4000);
    expect_stores("12");
}

TEST(etcds_history_is_compacted)
{
    begin_with_three(USUAL);
    for (int round = 0; round < 3; round++) {
        rig.etcd.revision += 10000;
        pass(1000);
    }
    ck_assert_int_gt(rig.etcd.compacted_revision, 20000);
    ck_assert_int_lt(rig.etcd.compacted_revision, 30000);
}

TEST(a_head_that_has_been_silent_for_an_hour_leaves_the_register)
{
    begin_with_three(USUAL);
    crash(B);
    crash(C);
    rig.now.steady_us += 3601 * SECOND_US;
    pass(3000);
    ck_assert_uint_eq(view(A).heads.count, 1);
}

TEST(a_store_that_ran_alone_begins_the_log_and_empty_heads_copy_it)
{
    begin(USUAL);
    start(B);
    start(C);
    pass(500);
    A->store = "old";
    start(A);
    pass(10);
    append(A, "1", 2000);
    expect_stores("old1");
    ck_assert(B->copies == 1 && !B->was_set_aside);
}

TEST_REPEATED(a_store_that_ran_alone_replaces_a_log_only_when_told_to, 2)
{
    begin_with_three(USUAL);
    crash(C);
    C->store = "backup";
    C->position = (struct log_position){0};
    rig.options.replaces_log = _i;
    start(C);
    pass(500);
    if (!_i) {
        ck_assert_int_eq(view(C).role, ELECTION_REFUSED);
        ck_assert_ptr_eq(leader(), A);
        return;
    }
    append(C, "2", 2000);
    expect_stores("backup2");
    ck_assert(A->was_set_aside && B->was_set_aside);
}

TEST_REPEATED(after_etcd_is_wiped_or_restored_the_newest_store_begins_it_anew, 2)
{
    struct memory_etcd earlier = {0};
    begin_with_three(USUAL);
    if (_i)
        etcd_copy(&earlier, &rig.etcd);
    crash(B);
    append(A, "2", 200);
    crash(A);
    etcd_copy(&rig.etcd, &earlier);
    etcd_wipe(&earlier);
    start(B);
    pass(5500);
    ck_assert_ptr_eq(leader(), C);
    append(C, "3", 2000);
    start(A);
    pass(200);
    expect_stores("123");
}

TEST(a_stale_head_on_a_wiped_etcd_waits_for_those_that_start_a_little_later)
{
    begin_with_three(USUAL);
    crash(B);
    crash(C);
    append(A, "2", 10);
    crash(A);
    etcd_wipe(&rig.etcd);
    start(B);
    pass(4500);
    start(A);
    pass(9000);
    expect_stores("12");
}

TEST(a_log_that_begins_anew_has_a_later_term_than_any_seen_though_the_clock_is_slow)
{
    begin_with_three(USUAL);
    crash(A);
    pass(2500);
    int64_t lost_term = view(leader()).term;
    rig.now.wall_ms -= 100000;
    etcd_wipe(&rig.etcd);
    pass(6000);
    ck_assert_int_gt(view(leader()).term, lost_term);
}

TEST(a_store_that_returns_after_the_log_was_begun_without_it_is_set_aside)
{
    begin_with_three(USUAL);
    crash(B);
    crash(C);
    append(A, "lost", 10);
    crash(A);
    etcd_wipe(&rig.etcd);
    start(B);
    pass(5500);
    append(B, "2", 10);
    start(A);
    pass(200);
    expect_stores("12");
    ck_assert(A->was_set_aside && A->terms == 1);
}

/* The bits: the lost change has a term of its own; the stale head appends; and it appends much. */
TEST_REPEATED(a_store_that_returns_with_what_a_restored_etcd_lacks_is_set_aside, 8)
{
    struct memory_etcd earlier = {0};
    begin_with_three(USUAL);
    etcd_copy(&earlier, &rig.etcd);
    crash(B);
    crash(C);
    if (_i & 1) {
        crash(A);
        start(A);
        pass(10);
    }
    append(A, "lost", 10);
    crash(A);
    etcd_copy(&rig.etcd, &earlier);
    etcd_wipe(&earlier);
    start(B);
    pass(5000);
    if (_i & 2)
        append(B, "2", 10);
    if (_i & 4)
        append(B, "a longer batch", 10);
    start(C);
    pass(70000);
    start(A);
    pass(200);
    expect_stores(B->store);
    ck_assert(A->was_set_aside && !C->was_set_aside);
}

TEST_REPEATED(a_store_that_is_only_behind_is_overwritten_unless_the_log_has_forgotten_its_term, 2)
{
    begin_with_three(USUAL);
    crash(C);
    for (int term = 0; term < 3; term++) {
        append(A, "2", 70000);
        rig.now.wall_ms += _i * INT64_C(31) * 24 * 3600 * 1000;
        crash(A);
        start(A);
        pass(10);
    }
    start(C);
    pass(200);
    expect_stores("1222");
    ck_assert(C->copies == 1 && C->was_set_aside == _i);
}

TEST(an_empty_head_that_comes_first_to_a_wiped_etcd_waits_for_a_store)
{
    begin_with_three(USUAL);
    EACH (head, rig.heads)
        crash(head);
    etcd_wipe(&rig.etcd);
    C->store = "";
    C->position = (struct log_position){0};
    start(C);
    pass(30000);
    assert_contains(view(C).trouble, "--etcd-begin");
    start(B);
    pass(5500);
    append(B, "2", 2000);
    start(A);
    pass(200);
    expect_stores("12");
    ck_assert(!C->terms && !A->was_set_aside && !B->was_set_aside);
}

TEST(a_store_that_has_parted_from_a_log_without_heads_is_kept_and_says_what_to_do)
{
    begin_with_three(USUAL);
    EACH (head, rig.heads)
        crash(head);
    etcd_wipe(&rig.etcd);
    C->store = "";
    C->position = (struct log_position){0};
    rig.options.may_begin = true;
    start(C);
    pass(1500);
    append(C, "new", 10);
    crash(C);
    start(A);
    pass(30000);
    expect_stores("1");
    assert_contains(view(A).trouble, "--etcd-replace");
}

TEST(an_empty_head_begins_nothing_while_another_is_known_to_have_a_store)
{
    begin_with_three(USUAL);
    crash(A);
    crash(C);
    etcd_wipe(&rig.etcd);
    pass(300);
    crash(B);
    C->store = "";
    C->position = (struct log_position){0};
    rig.options.may_begin = true;
    start(C);
    pass(30000);
    ck_assert_int_eq(C->terms, 0);
    assert_contains(view(C).trouble, "waits for one that has the cluster's store");
}

TEST(nobody_takes_over_a_closed_log_until_the_store_that_ran_alone_comes_back)
{
    struct error error;
    begin_with_three(USUAL);
    crash(C);
    ck_assert(!election_close(A->election, rig.now, &error));
    assert_contains(error.message, B->address);
    crash(B);
    pass(6000);
    ck_assert(election_close(A->election, rig.now, &error));
    pass(10);
    ck_assert_int_eq(view(A).role, ELECTION_CLOSED);
    crash(A);
    start(B);
    pass(30000);
    ck_assert_ptr_null(leader());
    assert_contains(view(B).trouble, "closed");

    A->store = "1alone";
    A->position = (struct log_position){0};
    start(A);
    pass(10);
    append(A, "2", 2000);
    expect_stores("1alone2");
}
