/* Bundles, leases and group labels. */
#include "tests/unit/agent/rig.h"

static const struct agent_view *inspect(uint32_t most_labels)
{
    return &rig_ask((struct question){QUESTION_INSPECT, .inspect = {most_labels}})->agent;
}

/* "available/total", or "none". `prefix` is a label's name without the group's id. */
static const char *label(const char *prefix)
{
    const char *name = arena_format(&rig.arena, "%s%s", prefix, id_text(RIG_GROUP).text);
    const struct agent_view *view = inspect(1000);
    EACH (each, view->group_resources)
        if (strcmp(each->name, name) == 0)
            return arena_format(&rig.arena, "%.15g/%.15g", each->available, each->total);
    return "none";
}

TEST(every_bundle_command_can_be_repeated)
{
    rig_start();
    for (int i = 0; i < 2; i++)
        ck_assert_str_eq(rig_command(prepare(0, "CPU=1,GPU=0.5", "1")), "b0:PREPARED");
    for (int i = 0; i < 2; i++)
        ck_assert_str_eq(rig_command(commit(0)), "b0:COMMITTED");
    ck_assert_str_eq(rig_command(prepare(0, "CPU=1,GPU=0.5", "1")), "b0:PREPARED");
    ck_assert_str_eq(label("bundle_group_"), "1000/1000");
    ck_assert_double_eq(rig_free("CPU"), 3);
    ck_assert_double_eq(rig_free("GPU"), 1.5);
    for (int i = 0; i < 2; i++)
        ck_assert_str_eq(rig_command(release(0)), "b0:GONE");
    ck_assert_str_eq(rig_command(commit(0)), "b0:REFUSED");
    ck_assert_double_eq(rig_free("GPU"), 2);
}

TEST(a_prepared_bundle_takes_room_but_shows_no_label_and_gives_no_lease)
{
    rig_start();
    rig_command(prepare(0, "CPU=3", ""));
    ck_assert_str_eq(rig_command(prepare(1, "CPU=2", "")), "b1:REFUSED");
    ck_assert_str_eq(label("bundle_group_0_"), "none");
    ck_assert_str_eq(rig_command(lease(0, 0, "", "")), "r0:refused");
    ck_assert_str_eq(rig_command((struct command){COMMAND_ABORT, .abort = key_of(0)}), "b0:GONE");
    ck_assert_str_eq(rig_command(prepare(1, "CPU=2", "")), "b1:PREPARED");
}

TEST(a_lease_of_nothing_fits_a_full_bundle_and_takes_only_of_the_phantom)
{
    rig_start();
    rig_reserve(0, "CPU=1", "");
    rig_reserve(1, "CPU=0.01", "");
    ck_assert_str_eq(rig_command(lease(0, 0, "CPU=1", "")), "r0:HELD");
    ck_assert_str_eq(rig_command(lease(1, 0, "CPU=0.01", "")), "r1:refused");
    ck_assert_str_eq(rig_command(lease(1, 0, "", "")), "r1:HELD");
    ck_assert_str_eq(label("bundle_group_0_"), "999.998/1000");
    ck_assert_str_eq(label("bundle_group_1_"), "1000/1000");
    ck_assert_str_eq(label("bundle_group_"), "1999.998/2000");
    ck_assert_str_eq(label("CPU_group_0_"), "0/1");
    ck_assert_str_eq(label("CPU_group_"), "0.01/1.01");

    ck_assert_str_eq(rig_command(stop()), "r0:stopped r1:stopped");
    ck_assert_str_eq(label("bundle_group_"), "2000/2000");
    ck_assert_str_eq(label("CPU_group_0_"), "1/1");
    rig_command(release(0));
    rig_command(release(1));
    ck_assert_uint_eq(inspect(1000)->group_resources.count, 0);
}

TEST(what_half_fits_takes_nothing)
{
    rig_start();
    rig_reserve(0, "b=1", "");
    ck_assert_str_eq(rig_command(prepare(1, "a=1,b=1", "")), "b1:REFUSED");
    ck_assert_double_eq(rig_free("a"), 1);

    rig_command(release(0));
    rig_reserve(1, "a=1,b=1", "");
    rig_command(lease(0, 1, "b=1", ""));
    ck_assert_str_eq(rig_command(lease(1, 1, "a=1,b=1", "")), "r1:refused");
    ck_assert_str_eq(label("a_group_1_"), "1/1");
}

TEST(a_malformed_request_is_refused)
{
    rig_start();
    struct command negative = prepare(0, "CPU=1", "");
    negative.prepare.resources.items[0].amount = -AMOUNT_ONE;
    ck_assert_str_eq(rig_command(negative), "b0:REFUSED");
    ck_assert_str_eq(rig_command(prepare(0, "CPU=3,CPU=3", "")), "b0:REFUSED");
    ck_assert_str_eq(rig_command(prepare(0, "GPU=1", "2")), "b0:REFUSED");
    rig_reserve(0, "GPU=1", "1");
    ck_assert_str_eq(rig_command(lease(0, 0, "GPU=1", "0")), "r0:refused");
    ck_assert_double_eq(rig_free("CPU"), 4);
}

TEST(a_groups_labels_are_shown_whole_or_counted_as_left_out)
{
    rig_start();
    rig_reserve(0, "CPU=1", "");
    struct command other = prepare(0, "CPU=1", "");
    other.prepare.key.group = id_of(7);
    rig_command(other);
    rig_command((struct command){COMMAND_COMMIT, .commit = other.prepare.key});
    ck_assert_uint_eq(inspect(7)->group_resources.count, 4);
    ck_assert_uint_eq(inspect(7)->groups_left_out, 1);
    ck_assert_uint_eq(inspect(8)->groups_left_out, 0);
}

TEST(repeating_a_lease_or_a_start_runs_nothing_twice)
{
    rig_start();
    rig_run_rank(0);
    ck_assert_str_eq(rig_command(lease(0, 0, "CPU=1", "")), "r0:RUNNING");
    ck_assert_str_eq(rig_command(start()), "r0:RUNNING");
    ck_assert_str_eq(rig_end(0, (struct rank_outcome){END_EXITED, 3, 0, "oops", 0}), "r0:exited");
    ck_assert_str_eq(rig_command(lease(0, 0, "CPU=1", "")), "r0:exited");
    ck_assert_str_eq(rig_command(start()), "r0:exited");
    ck_assert_str_eq(rig_command(stop()), "r0:exited");
    ck_assert_uint_eq(rig.poll.reports.items[0].lease.exit_code, 3);
    ck_assert_str_eq(rig.poll.reports.items[0].lease.detail, "oops");
    ck_assert_uint_eq(rig.ranks.count, 1);
    ck_assert_str_eq(rig_command(forget()), "");
    ck_assert_uint_eq(rig_books().leases.count, 0);
}

TEST(a_released_bundle_keeps_its_room_until_its_processes_are_gone)
{
    rig_start();
    rig_run_rank(0);
    ck_assert_str_eq(rig_command(release(0)), "");
    ck_assert_str_eq(rig_command(release(0)), "");
    ck_assert_int_eq(rig.ranks.items[0].stops, 1);
    ck_assert(!rig.ranks.items[0].at_once);
    ck_assert_str_eq(rig_command(prepare(1, "CPU=4", "")), "b1:REFUSED");
    ck_assert_str_eq(rig_command(lease(1, 0, "", "")), "r1:refused");
    ck_assert_str_eq(rig_command(commit(0)), "b0:REFUSED");
    ck_assert_str_eq(rig_end(0, (struct rank_outcome){END_EXITED, 143, 15, NULL, 0}),
                     "r0:stopped b0:GONE");
    ck_assert_double_eq(rig_free("CPU"), 4);
}

TEST(a_forgotten_lease_keeps_its_room_until_its_processes_are_gone)
{
    rig_start();
    rig_run_rank(0);
    ck_assert_str_eq(rig_command(forget()), "");
    ck_assert_int_eq(rig.ranks.items[0].stops, 1);
    ck_assert_str_eq(label("CPU_group_0_"), "0/1");
    ck_assert_str_eq(rig_end(0, (struct rank_outcome){0}), "");
    ck_assert_str_eq(label("CPU_group_0_"), "1/1");
    ck_assert_uint_eq(rig_books().leases.count, 0);
}

TEST(a_port_is_held_as_long_as_its_lease_and_without_one_there_is_no_lease)
{
    rig_start();
    rig_reserve(0, "CPU=1", "");
    struct command wanting = lease(0, 0, "CPU=1", "");
    wanting.lease.wants_port = true;
    ck_assert_str_eq(rig_command(wanting), "r0:no port");
    rig.ports_left = 1;
    for (int i = 0; i < 2; i++) {
        ck_assert_str_eq(rig_command(wanting), "r0:HELD");
        ck_assert_uint_eq(rig.poll.reports.items[0].lease.port, 20001);
    }
    ck_assert_int_eq(rig.ports_left, 0);
    rig_command(stop());
    ck_assert_int_eq(rig.ports_left, 1);
}

TEST(a_lease_without_a_command_runs_until_it_is_stopped)
{
    rig_start();
    rig_reserve(0, "CPU=1", "");
    rig_command(lease(0, 0, "CPU=1", ""));
    struct command empty = start();
    empty.start.launch.command.count = 0;
    ck_assert_str_eq(rig_command(empty), "r0:RUNNING");
    ck_assert_uint_eq(rig.ranks.count, 0);
    ck_assert_str_eq(rig_command(release(0)), "r0:stopped b0:GONE");
}

TEST(a_rank_that_cannot_be_started_exits_with_126)
{
    rig_start();
    rig_reserve(0, "CPU=1", "");
    rig_command(lease(0, 0, "CPU=1", ""));
    rig.cannot_start = true;
    ck_assert_str_eq(rig_command(start()), "r0:RUNNING r0:exited");
    ck_assert_uint_eq(rig.poll.reports.items[1].lease.exit_code, 126);
    ck_assert_str_eq(rig.poll.reports.items[1].lease.detail, "too many processes");
}

TEST(many_ranks_start_over_several_turns_and_a_stop_spares_the_rest_the_trouble)
{
    rig_start();
    rig_reserve(0, "CPU=1", "");
    for (uint32_t rank = 0; rank < 100; rank++)
        rig_command(lease(rank, 0, "", ""));
    rig_command(start());
    ck_assert_int_eq(rig.due_us, rig.now.steady_us);
    rig_turn();
    uint32_t started = rig.ranks.count;
    ck_assert(started > 1 && started < 100);
    rig_command(stop());
    ck_assert_uint_eq(rig.poll.reports.count, 100 - started);
    ck_assert_uint_eq(rig.ranks.count, started);
    ck_assert_int_gt(rig.due_us, rig.now.steady_us);
}

TEST(purge_names_the_job_to_the_shell)
{
    rig_start();
    ck_assert_str_eq(rig_command((struct command){COMMAND_PURGE, .purge = {RIG_JOB}}), "");
    ck_assert(id_equal(rig.purged, RIG_JOB));
}
