/* Joining, numbering, verdicts, fences and leaving. */
#include "tests/unit/agent/rig.h"

static void deliver_orders(struct orders orders)
{
    rig_deliver((struct message){MESSAGE_ORDERS, .orders = orders});
}

static void reconnect(void)
{
    agent_link_down(rig.agent);
    agent_link_up(rig.agent, "10.0.0.2", "10.0.0.1");
    ck_assert_int_eq(rig_turn(), MESSAGE_JOIN);
}

static void deliver_another_version(void)
{
    struct buffer buffer = {0};
    ck_assert(message_encode(id_of(100), &(struct message){0}, &buffer, NULL));
    buffer.packed.data[1] = PROTOCOL_VERSION + 1;
    agent_receive(rig.agent, rig.now, buffer_bytes(&buffer));
    buffer_free(&buffer);
}

TEST(a_join_says_where_the_node_is)
{
    static const struct {
        const char *stated, *local, *remote, *address;
        bool beside_head;
    } cases[] = {
        {"", "10.0.0.2", "10.0.0.1", "10.0.0.2", false},
        {"", "10.0.0.1", "10.0.0.1", "10.0.0.1", true},
        {"", "127.0.0.1", "127.0.1.1", "127.0.0.1", true},
        {"10.9.9.9", "127.0.0.1", "127.0.0.1", "10.9.9.9", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig_boot((struct agent_options){.spec.address = cases[i].stated});
        agent_link_up(rig.agent, cases[i].local, cases[i].remote);
        ck_assert_int_eq(rig_turn(), MESSAGE_JOIN);
        const struct node_spec *spec = &rig.sent.body.join.spec;
        ck_assert_str_eq(spec->address, cases[i].address);
        ck_assert_str_eq(spec->head_address, cases[i].remote);
        ck_assert_int_eq(spec->beside_head, cases[i].beside_head);
        ck_assert_int_eq(spec->local, i > 0);
    }
}

TEST(a_welcome_from_an_earlier_epoch_than_one_that_was_seen_is_refused)
{
    rig_start();
    reconnect();
    rig.mark.epoch--;
    ck_assert_str_eq(rig_welcome(), "");
    ck_assert(!agent_status(rig.agent)->in_session);
    rig.mark.epoch += 2;
    ck_assert_str_eq(rig_welcome(), "listed");
}

TEST(an_unanswered_join_is_repeated_ever_later_and_only_the_newest_welcome_counts_once)
{
    rig_boot((struct agent_options){0});
    rig_turn();
    ck_assert_int_eq(rig_turn_after(999), MESSAGE_NONE);
    ck_assert_int_eq(rig_turn_after(1), MESSAGE_JOIN);
    ck_assert_int_eq(rig_turn_after(1999), MESSAGE_NONE);
    ck_assert_int_eq(rig_turn_after(1), MESSAGE_JOIN);
    ck_assert_int_eq(rig.session, 3);
    rig.session = 2;
    ck_assert_str_eq(rig_welcome(), "");
    rig.session = 3;
    ck_assert_str_eq(rig_welcome(), "listed");
    ck_assert_str_eq(rig_welcome(), "");
}

TEST(a_new_session_starts_with_the_inventory_and_numbers_afresh)
{
    rig_start();
    rig_run_rank(0);
    rig_command(prepare(1, "GPU=1", "1"));
    rig.kept = (struct by_id_list){&(struct by_id){RIG_JOB}, 1};
    reconnect();
    ck_assert(rig.sent.body.join.holding);
    ck_assert_str_eq(rig_end(0, (struct rank_outcome){0}), "");
    ck_assert_str_eq(rig_welcome(), "b0:COMMITTED b1:PREPARED r0:exited listed kept");
    ck_assert_int_eq(rig.poll.number, 1);
    ck_assert_int_eq(rig.poll.first_report, 1);
    ck_assert_uint_eq(rig.poll.reports.items[1].bundle.picks.items[0], 1);
    ck_assert_uint_eq(rig.poll.reports.items[3].listed.bundles, 2);
    ck_assert_str_eq(rig_command(commit(1)), "b1:COMMITTED");
    ck_assert_int_eq(rig.poll.first_report, 6);
}

TEST(a_long_inventory_goes_in_batches_without_a_gap)
{
    enum {
        BUNDLES = 20000,
    };
    rig_start();
    struct orders orders = rig_orders();
    orders.commands =
        (struct command_list){ARENA_NEW(&rig.arena, struct command, BUNDLES), BUNDLES};
    struct command model = prepare(0, "CPU=0.0001", "");
    EACH (command, orders.commands) {
        *command = model;
        model.prepare.key.index++;
    }
    deliver_orders(orders);
    reconnect();
    rig_welcome();
    while (rig.due_us == rig.now.steady_us) {
        int64_t next = rig.poll.first_report + rig.poll.reports.count;
        rig_turn();
        ck_assert_int_eq(rig.poll.first_report, next);
    }
    ck_assert_int_gt(rig.poll.number, 1);
    ck_assert_int_eq(rig.poll.first_report + rig.poll.reports.count - 1, BUNDLES + 1);
}

TEST(it_polls_when_the_newest_poll_is_answered_or_two_heartbeats_have_passed)
{
    rig_start();
    struct orders stale = rig_orders();
    ck_assert_int_eq(rig_turn_after(2 * RIG_HEARTBEAT_MS - 1), MESSAGE_NONE);
    ck_assert_int_eq(rig.due_us, rig.now.steady_us + MILLISECOND_US);
    ck_assert_int_eq(rig_turn_after(1), MESSAGE_AGENT_POLL);
    ck_assert_int_eq(rig.poll.first_report, 2);
    deliver_orders(stale);
    ck_assert_int_eq(rig_turn(), MESSAGE_NONE);
    deliver_orders(rig_orders());
    ck_assert_int_eq(rig_turn(), MESSAGE_AGENT_POLL);
}

TEST(repeated_commands_are_skipped_and_a_gap_leads_to_a_new_session)
{
    rig_start();
    struct command commands[] = {prepare(0, "CPU=1", ""), release(0), prepare(1, "CPU=1", "")};
    rig_command(commands[0]);
    rig_command(commands[1]);
    struct orders orders = rig_orders();
    orders.first_command = 1;
    orders.commands = (struct command_list){commands, 3};
    deliver_orders(orders);
    ck_assert_str_eq(rig_reports(), "b1:PREPARED");

    rig.next_command = 5;
    rig_command(release(1));
    ck_assert_int_eq(rig.sent.body.kind, MESSAGE_JOIN);
    ck_assert_int_eq(rig.session, 2);
    ck_assert_str_eq(rig_welcome(), "b1:PREPARED listed");
}

TEST(what_is_meant_for_another_node_session_or_epoch_is_ignored)
{
    rig_start();
    rig_run_rank(0);
    struct command command = release(0);
    struct orders orders[] = {rig_orders(), rig_orders(), rig_orders()};
    orders[0].session++;
    orders[1].mark.epoch++;
    orders[2].mark.cluster = id_of(9);
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        orders[i].commands = (struct command_list){&command, 1};
        deliver_orders(orders[i]);
    }
    rig_deliver((struct message){MESSAGE_DISMISSAL, .dismissal = {id_of(9), 1, VERDICT_DEAD, ""}});
    rig_deliver((struct message){MESSAGE_DISMISSAL, .dismissal = {id_of(1), 2, VERDICT_DEAD, ""}});
    agent_receive(rig.agent, rig.now, (struct bytes){(const uint8_t *)"junk", 4});
    ck_assert_int_eq(rig_turn(), MESSAGE_NONE);
    ck_assert_int_eq(rig.ranks.items[0].stops, 0);
    ck_assert(agent_status(rig.agent)->alive);
}

TEST(a_rejoin_verdict_or_another_epochs_beacon_stops_nothing)
{
    rig_start();
    rig_run_rank(0);
    ck_assert_int_eq(rig_dismiss(VERDICT_REJOIN), MESSAGE_JOIN);
    rig_welcome();
    rig_deliver((struct message){MESSAGE_BEACON, .beacon.mark = rig.mark});
    ck_assert_int_eq(rig_turn(), MESSAGE_NONE);
    rig.mark.epoch++;
    rig_deliver((struct message){MESSAGE_BEACON, .beacon = {.mark = rig.mark, .shut_down = true}});
    ck_assert_int_eq(rig_turn(), MESSAGE_JOIN);
    ck_assert(id_equal(rig.sent.sender, id_of(1)));
    ck_assert_int_eq(rig.ranks.items[0].stops, 0);
}

TEST(a_dead_node_names_its_old_id_only_once_its_processes_are_gone)
{
    rig_start();
    rig_run_rank(0);
    ck_assert_int_eq(rig_dismiss(VERDICT_DEAD), MESSAGE_NONE);
    ck_assert_int_eq(rig.ranks.items[0].stops, 1);
    agent_link_up(rig.agent, "10.0.0.2", "10.0.0.1");
    ck_assert_int_eq(rig_turn_after(60000), MESSAGE_NONE);
    rig_end(0, (struct rank_outcome){0});
    const struct join *join = &rig.sent.body.join;
    ck_assert(id_equal(rig.sent.sender, id_of(2)));
    ck_assert_uint_eq(join->predecessors.count, 1);
    ck_assert(id_equal(join->predecessors.items[0].id, id_of(1)));
    ck_assert(!join->holding);
    ck_assert_int_eq(join->seen.epoch, 1);
    ck_assert_double_eq(rig_free("CPU"), 4);
}

TEST(another_store_stops_nothing_and_is_joined_afresh_when_nothing_runs)
{
    rig_start();
    rig_run_rank(0);
    reconnect();
    ck_assert_int_eq(rig_dismiss(VERDICT_FOREIGN), MESSAGE_NONE);
    ck_assert_int_eq(rig_turn_after(RIG_HEARTBEAT_MS), MESSAGE_JOIN);
    ck_assert(id_equal(rig.sent.sender, id_of(1)));
    ck_assert_int_eq(rig.ranks.items[0].stops, 0);

    rig_end(0, (struct rank_outcome){0});
    ck_assert_int_eq(rig_dismiss(VERDICT_FOREIGN), MESSAGE_JOIN);
    const struct join *join = &rig.sent.body.join;
    ck_assert(id_equal(rig.sent.sender, id_of(2)));
    ck_assert(!join->holding && !join->predecessors.count && !id_is_set(join->seen.cluster));
    ck_assert(rig.saved.nodes.count == 1 && !id_is_set(rig.saved.seen.cluster));
    ck_assert_int_eq(rig_dismiss(VERDICT_FOREIGN), MESSAGE_NONE);
}

TEST(a_removed_node_kills_its_ranks_at_once_and_finishes)
{
    rig_start();
    rig_run_rank(0);
    rig_dismiss(VERDICT_REMOVED);
    ck_assert(rig.ranks.items[0].at_once);
    rig_end(0, (struct rank_outcome){0});
    rig_dismiss(VERDICT_REMOVED);
    ck_assert(agent_status(rig.agent)->finished);
    ck_assert_int_eq(agent_status(rig.agent)->failure.code, ERROR_NONE);
}

TEST_REPEATED(a_refusal_or_another_version_is_fatal_at_the_start, 2)
{
    rig_boot((struct agent_options){0});
    rig_turn();
    if (_i)
        deliver_another_version();
    ck_assert_int_eq(_i ? rig_turn() : rig_dismiss(VERDICT_REFUSED), MESSAGE_NONE);
    const struct agent_status *status = agent_status(rig.agent);
    ck_assert(status->finished);
    ck_assert_int_eq(status->failure.code, _i ? ERROR_VERSION : ERROR_REFUSED);
    assert_contains(status->failure.message, _i ? "upgrade" : "because");
}

TEST_REPEATED(after_a_later_refusal_or_another_version_ranks_run_on_and_it_keeps_trying, 2)
{
    rig_start();
    rig_run_rank(0);
    reconnect();
    for (int tries = 0; tries < 5; tries++) {
        if (_i)
            deliver_another_version();
        ck_assert_int_eq(_i ? rig_turn() : rig_dismiss(VERDICT_REFUSED), MESSAGE_NONE);
        ck_assert_int_eq(rig_turn_after(RIG_HEARTBEAT_MS), MESSAGE_JOIN);
    }
    ck_assert_int_eq(rig.ranks.items[0].stops, 0);
    ck_assert_str_eq(rig_welcome(), "b0:COMMITTED r0:RUNNING listed");
}

TEST(a_successor_names_the_newest_of_its_predecessors_and_the_mark)
{
    rig_start();
    for (int i = 0; i < 20; i++) {
        rig_boot((struct agent_options){.identity = rig.saved});
        rig_turn();
    }
    const struct join *join = &rig.sent.body.join;
    ck_assert_uint_eq(join->predecessors.count, MAX_PREDECESSORS);
    ck_assert(id_equal(join->predecessors.items[MAX_PREDECESSORS - 1].id, id_of(20)));
    ck_assert(id_equal(rig.saved.nodes.items[MAX_PREDECESSORS].id, id_of(21)));
    ck_assert(id_equal(join->seen.cluster, rig.mark.cluster));
}

TEST(an_id_that_could_not_be_saved_does_not_join)
{
    rig_boot((struct agent_options){0});
    rig.disk_full = true;
    ck_assert_int_eq(rig_turn(), MESSAGE_NONE);
    ck_assert_int_eq(rig_turn(), MESSAGE_NONE);
    ck_assert(agent_status(rig.agent)->finished);
    assert_contains(agent_status(rig.agent)->failure.message, "full");
}

TEST(the_mark_is_on_disk_before_a_rank_starts)
{
    rig_start();
    rig.mark.revision = 40;
    rig_reserve(1, "CPU=1", "");
    ck_assert_int_eq(rig.saved.seen.revision, 1);
    rig_run_rank(0);
    ck_assert_int_eq(rig.ranks.items[0].saved_mark.revision, 40);
}

TEST(a_fence_counts_from_the_sending_of_the_newest_answered_poll)
{
    rig_start();
    int64_t first_us = rig.now.steady_us;
    rig_run_rank(5000);
    ck_assert_int_eq(rig.ranks.items[0].fence_us, first_us + 5 * SECOND_US);
    struct orders older = rig_orders();
    rig_turn_after(1000);
    struct orders newer = rig_orders();
    rig_turn_after(1000);
    deliver_orders(newer);
    deliver_orders(older);
    ck_assert_int_eq(rig.contact_us, first_us + SECOND_US);

    rig_deliver((struct message){MESSAGE_BEACON, .beacon.mark = rig.mark});
    rig_dismiss(VERDICT_REJOIN);
    rig_welcome();
    ck_assert_int_eq(rig.contact_us, first_us + SECOND_US);
    ck_assert_str_eq(rig_end(0, (struct rank_outcome){END_FENCED, 137, 9, NULL, 0}), "r0:fenced");
}

TEST(a_start_that_arrives_past_its_fence_runs_nothing)
{
    rig_start();
    rig_reserve(0, "CPU=1", "");
    rig_command(lease(0, 0, "CPU=1", ""));
    struct command late = start();
    late.start.launch.fence_after_ms = 5000;
    rig.now.steady_us += 5 * SECOND_US;
    ck_assert_str_eq(rig_command(late), "r0:fenced");
    ck_assert_uint_eq(rig.ranks.count, 0);
}

TEST(a_node_that_is_leaving_takes_no_work_and_says_goodbye_after_its_last_process)
{
    rig_start();
    rig_run_rank(0);
    ck_assert_int_eq(rig.ranks.items[0].fence_us, NEVER_US);
    rig_command(lease(1, 0, "", ""));
    struct orders orders = rig_orders();
    orders.shut_down = true;
    deliver_orders(orders);
    ck_assert_str_eq(rig_reports(), "r1:lost");
    ck_assert(rig.ranks.items[0].stops == 1 && !rig.ranks.items[0].at_once);
    ck_assert_str_eq(rig_command(prepare(1, "CPU=1", "")), "b1:REFUSED");
    ck_assert_str_eq(rig_command(lease(2, 0, "", "")), "r2:refused");
    agent_leave(rig.agent, "in a hurry", true);
    ck_assert(rig.ranks.items[0].at_once);

    ck_assert_str_eq(rig_end(0, (struct rank_outcome){0}), "r0:lost");
    ck_assert_int_eq(rig.due_us, rig.now.steady_us);
    ck_assert_int_eq(rig_turn(), MESSAGE_GOODBYE);
    ck_assert(!agent_status(rig.agent)->finished);
    rig_dismiss(VERDICT_DEAD);
    ck_assert(agent_status(rig.agent)->finished);
}

TEST(an_unanswered_goodbye_is_repeated_for_a_few_seconds_only)
{
    rig_start();
    agent_leave(rig.agent, "stopped", false);
    int64_t began_us = rig.now.steady_us;
    int goodbyes = 0;
    for (; rig_turn() == MESSAGE_GOODBYE; goodbyes++)
        rig.now.steady_us = rig.due_us;
    ck_assert_int_gt(goodbyes, 1);
    ck_assert(agent_status(rig.agent)->finished);
    ck_assert_int_le(rig.now.steady_us - began_us, 5 * SECOND_US);
}
