/* A core that takes over from another, and what must stay the same between releases for that. */
#include "agent/shell/restart.h"
#include "agent/supervisor/board.h"
#include "tests/unit/agent/rig.h"

#include <stdio.h>

TEST(a_rank_that_was_being_stopped_still_counts_as_stopped)
{
    rig_start();
    rig_run_rank(0);
    rig_command(release(0));
    ck_assert_str_eq(rig_restart(), "b0:RELEASING r0:RUNNING listed");
    ck_assert_str_eq(rig_end(0, (struct rank_outcome){.end = END_EXITED, .exit_code = 143}),
                     "r0:stopped b0:GONE");
    ck_assert_double_eq(rig_free("CPU"), 4);
}

TEST(a_forgotten_lease_stays_forgotten_and_keeps_its_room)
{
    rig_start();
    rig_run_rank(0);
    rig_command(forget());
    ck_assert_str_eq(rig_restart(), "b0:COMMITTED listed");
    ck_assert_str_eq(rig_command(lease(1, 0, "CPU=1", "")), "r1:refused");
    rig_end(0, (struct rank_outcome){0});
    ck_assert_uint_eq(rig_books().leases.count, 0);
}

TEST(an_exit_that_was_not_reported_yet_is_in_the_inventory)
{
    rig_start();
    rig_run_rank(0);
    agent_rank_ended(rig.agent, rig.ranks.items[0].key,
                     &(struct rank_outcome){.end = END_EXITED, .exit_code = 7, .detail = "why"});
    ck_assert_str_eq(rig_restart(), "b0:COMMITTED r0:exited listed");
    ck_assert_uint_eq(rig.poll.reports.items[1].lease.exit_code, 7);
    ck_assert_str_eq(rig.poll.reports.items[1].lease.detail, "why");
}

TEST(ranks_that_had_yet_to_be_started_are_started_once_and_like_the_others)
{
    enum {
        RANKS = 100
    };
    rig_start();
    rig_reserve(0, "CPU=1", "");
    for (uint32_t rank = 0; rank < RANKS; rank++)
        rig_command(lease(rank, 0, "", ""));
    rig_command(start());
    ck_assert(rig.ranks.count > 0 && rig.ranks.count < RANKS);
    rig_restart();
    while (rig.due_us == rig.now.steady_us)
        rig_turn();
    ck_assert_uint_eq(rig.ranks.count, RANKS);
    const struct text_list *last = &rig.ranks.items[RANKS - 1].environment;
    ck_assert(texts_hold(last, "LOCAL_RANK=99") && texts_hold(last, "LOCAL_WORLD_SIZE=100"));
    ck_assert(texts_hold(last, "CUDA_VISIBLE_DEVICES="));
    ck_assert_uint_eq(last->count, rig.ranks.items[0].environment.count);
}

TEST(a_rank_that_has_not_written_yet_is_silent_since_its_start)
{
    rig_start();
    rig_run_rank(0);
    rig.now.steady_us += 7 * SECOND_US;
    rig_restart();
    rig_command((struct command){COMMAND_LISTEN, .listen.key = the_round()});
    ck_assert_int_eq(rig.poll.reports.items[0].silence.ranks.items[0].silent_ms, 7000);
}

TEST(a_core_does_not_hand_over_before_it_has_joined_or_once_it_is_leaving)
{
    rig_boot((struct agent_options){0});
    ck_assert(!agent_may_hand_over(rig.agent, NULL));
    rig_start();
    ck_assert(agent_may_hand_over(rig.agent, NULL));
    agent_leave(rig.agent, "it was stopped", false);
    ck_assert(!agent_may_hand_over(rig.agent, NULL));
}

TEST_REPEATED(books_that_do_not_add_up_are_not_taken_over, 2)
{
    rig_start();
    rig_run_rank(0);
    struct handed_core handed = agent_hand_over(rig.agent, &rig.arena);
    if (_i)
        handed.bundles.count = 0;
    else
        handed.bundles.items[0].terms = prepare(0, "CPU=5", "").prepare;
    struct error error;
    ck_assert_ptr_null(
        agent_take_over(&handed, &(struct agent_options){0}, &(struct agent_io){0}, &error));
    assert_contains(error.message, "do not fit");
}

TEST_REPEATED(a_state_of_another_version_is_refused, 2)
{
    struct arrival arrival = {.handover.version = _i ? node_state_format.version + 1
                                                     : node_state_format.oldest_version - 1};
    struct handed_node handed;
    struct error error;
    ck_assert(!arrival_read_state(&arrival, &node_state_format, &rig.arena, &handed, &error));
    assert_contains(error.message, "it reads versions");
}

/* Running supervisors have these built in. New fields go at the end: see board.h. */
TEST(the_board_of_this_version_is_laid_out_as_it_was_released)
{
    static const size_t offsets[][2] = {
        {offsetof(struct board, version), 0},
        {offsetof(struct board, fence_us), 8},
        {offsetof(struct board, stop), 16},
        {offsetof(struct board, signals), 24},
        {offsetof(struct board, output_wanted), 36},
        {offsetof(struct board, trouble), 38},
        {offsetof(struct board, deadline_us), 552},
        {offsetof(struct board, stuck_name), 568},
        {offsetof(struct board, ended), 584},
        {offsetof(struct board, exit_code), 592},
        {offsetof(struct board, last_lines), 608},
        {offsetof(struct board, copy_wanted), 2656},
        {offsetof(struct board, output.kept), 2664},
        {offsetof(struct board, output.segment_bytes), 2704},
        {offsetof(struct board, usage.readings), 2712},
        {offsetof(struct board, usage.asked), 2776},
        {offsetof(struct board, usage.kill), 2784},
    };
    ck_assert_int_eq(BOARD_VERSION, 1);
    ck_assert_int_eq(BOARD_BYTES, 8192);
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        ck_assert_uint_eq(offsets[i][0], offsets[i][1]);
}

static const struct field *field_named(const struct schema *schema, const char *name)
{
    for (size_t i = 0; schema && i < schema->field_count; i++)
        if (strcmp(schema->fields[i].name, name) == 0)
            return &schema->fields[i];
    return NULL;
}

/* A line is a path of fields, and then the fields or enum names that are to be found there. */
static void check_names(char *line)
{
    static const struct field ROOTS[] = {
        {"request", .schema = &restart_request_schema},
        {"answer", .schema = &restart_answer_schema},
        {"handover", .schema = &handover_schema},
        {"coordinator", .schema = &coordinator_settings_schema},
        {"node", .schema = &handed_node_schema},
    };
    static const struct schema TOP = {.fields = ROOTS, .field_count = COUNT_OF(ROOTS)};
    const struct field *field = &(struct field){.schema = &TOP};
    char *path = strsep(&line, ":");
    for (const char *step; (step = strsep(&path, "."));) {
        field = field_named(field->schema, step);
        ck_assert_msg(field, "'%s' is gone, which an earlier release hands over", step);
    }
    for (const char *name; (name = strsep(&line, ",\n")) && *name;)
        ck_assert_msg(field->names ? texts_hold(field->names, name)
                                   : field_named(field->schema, name) != NULL,
                      "'%s' is gone from '%s', and an earlier release hands it over", name,
                      field->name);
}

TEST(no_name_that_passes_between_releases_has_gone)
{
    FILE *file = fopen(HANDED_NAMES, "re");
    ck_assert_ptr_nonnull(file);
    int lines = 0;
    for (char line[1024]; fgets(line, sizeof(line), file); lines++)
        if (*line != '#')
            check_names(line);
    fclose(file);
    ck_assert_int_gt(lines, 10);
}
