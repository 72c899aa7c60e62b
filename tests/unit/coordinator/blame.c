/* Nodes and devices on which jobs keep failing, and programs that fail wherever they run. */
#include "tests/unit/coordinator/fixture.h"

#include <sys/param.h>

enum {
    FAILS_AFTER_MS = 5,
};

/* How ranks end. Those of the program "broken" fail anywhere, and those of "service" never end. */
static struct {
    const char *node;
    const char *gpu; /* or NULL for all of them */
    int64_t work_ms;
} fault;

static VECTOR(const char *) programs; /* of the jobs j0, j1 and so on */

static struct client *submitter; /* NULL for the cluster's token */

static void begin_cluster(int nodes, const char *broken_node, int64_t work_ms)
{
    begin();
    submitter = NULL;
    world.watching = true;
    add_nodes(nodes, "GPU=4");
    fault.node = broken_node;
    fault.gpu = NULL;
    fault.work_ms = work_ms;
    programs = (__typeof__(programs)){ARENA_NEW(&world.arena, const char *, 256), 0, 256};
}

static const char *submit_one(struct job_terms terms)
{
    terms.name = text("j%u", programs.count);
    terms.resources = "GPU=1";
    VECTOR_PUSH(programs, terms.command ?: "train");
    struct ticket ticket = ask_as(submitter ?: fixture.user, job_call(terms));
    settle();
    expect_ok(result_of(ticket));
    return terms.name;
}
#define submit_next(...) submit_one((struct job_terms){__VA_ARGS__})

static const char *program_in(const struct process *process)
{
    for (uint32_t i = 0; i < programs.count; i++)
        if (id_equal(fixture.jobs.items[i].id, process->key.round.job))
            return programs.items[i];
    ck_abort_msg("a rank is of no job");
}

static bool is_doomed(const struct process *process)
{
    return text_starts_with(program_in(process), "broken") ||
           (strcmp(process->machine->spec.name, fault.node) == 0 &&
            (!fault.gpu || strcmp(variable(process, "GANGWAY_DEVICES_GPU"), fault.gpu) == 0));
}

/* Ends the ranks that are due, and returns the time until the next is. */
static int64_t end_due_ranks(void)
{
    int64_t next_ms = SECOND_MS;
    EACH (machine, world.machines) {
        EACH (each, (*machine)->processes) {
            struct process *process = *each;
            if (process->ended_us || strcmp(program_in(process), "service") == 0)
                continue;
            int64_t left_ms = (is_doomed(process) ? FAILS_AFTER_MS : fault.work_ms) -
                              (world.now.steady_us - process->started_us) / MILLISECOND_US;
            if (left_ms <= 0)
                process_exit(process, is_doomed(process), "");
            next_ms = MIN(next_ms, MAX(left_ms, 1));
        }
    }
    return next_ms;
}

static void work_for(int64_t duration_ms)
{
    for (int64_t step_ms; duration_ms > 0; duration_ms -= step_ms) {
        step_ms = end_due_ranks();
        step_ms = MIN(step_ms, duration_ms);
        pass(step_ms);
    }
}

static int64_t count_jobs(enum job_state state)
{
    return status()->jobs.items[state].count;
}

static enum blame_level level_of(const char *name)
{
    return node(name)->blame ? node(name)->blame->level : BLAME_NONE;
}

static const char *newest_node_event(void)
{
    pass(SECOND_MS);
    for (uint32_t i = world.events.count; i-- > 0;)
        if (world.events.items[i]->kind == EVENT_NODE)
            return text("%s %s", world.events.items[i]->name, world.events.items[i]->reason);
    return "";
}

enum arrival {
    ALL_AT_ONCE,
    IN_A_STREAM,
    ONE_AFTER_ANOTHER,
    ARRIVALS
};

static void submit_many(int count, enum arrival arrival, const char *command, bool differ)
{
    for (int i = 0; i < count; i++) {
        const char *name =
            submit_next(.command = differ ? text("%s-%c%c", command, 'a' + i / 26, 'a' + i % 26)
                                          : text("%s --seed %d", command, i));
        if (arrival == IN_A_STREAM)
            work_for(2 * FAILS_AFTER_MS);
        while (arrival == ONE_AFTER_ANOTHER && job(name)->state <= JOB_RUNNING)
            work_for(2 * FAILS_AFTER_MS);
    }
}

TEST_REPEATED(one_broken_node_of_three_fails_at_most_eight_jobs_of_forty, 2 * ARRIVALS)
{
    for (int broken = 1; broken <= 3; broken++) {
        begin_cluster(3, "", 200);
        fault.node = text("n%d", broken);
        submit_many(40, _i % ARRIVALS, "train", _i >= ARRIVALS);
        work_for(2 * SECOND_MS);
        ck_assert_int_ge(count_jobs(JOB_SUCCEEDED), 32);
        ck_assert_int_eq(count_jobs(JOB_SUCCEEDED) + count_jobs(JOB_FAILED), 40);
        for (int other = 1; other <= 3; other++)
            ck_assert(other == broken || !node(text("n%d", other))->blame);
    }
}

TEST(failures_of_an_earlier_version_of_the_program_do_not_excuse_a_broken_node)
{
    begin_cluster(3, "n1", 200);
    submit_many(12, ALL_AT_ONCE, "train", false);
    for (int i = 0; i < 12; i++)
        process_exit(rank(text("j%d", i), 0), 1, "");
    work_for(5 * SECOND_MS);
    submit_many(40, ALL_AT_ONCE, "train", false);
    work_for(2 * SECOND_MS);
    ck_assert_int_ge(count_jobs(JOB_SUCCEEDED), 32);
}

TEST(two_broken_nodes_do_not_excuse_each_other)
{
    begin_cluster(6, "n1", 200);
    for (int i = 0; i < 20; i++) {
        const char *name = submit_next();
        if (rank(name, 0)->machine == machine("n2"))
            process_exit(rank(name, 0), 1, "");
        work_for(250);
    }
    ck_assert_int_eq(count_jobs(JOB_FAILED), 4);
}

TEST_REPEATED(jobs_that_fail_everywhere_end_promptly_and_leave_no_node_blamed, 2 * ARRIVALS)
{
    begin_cluster(3, "", 200);
    submit_many(100, _i % ARRIVALS, "broken", _i >= ARRIVALS);
    work_for(200);
    ck_assert_int_eq(count_jobs(JOB_FAILED), 100);
    ck_assert_uint_eq(status()->troubled_nodes.count, 0);
}

TEST(a_broken_program_does_not_get_the_only_free_node_blamed)
{
    begin_cluster(3, "", 200);
    for (int i = 0; i < 8; i++)
        submit_next(.command = "service");
    submit_many(100, ALL_AT_ONCE, "broken", false);
    work_for(200);
    ck_assert_int_eq(count_jobs(JOB_FAILED), 100);
    ck_assert_int_eq(level_of("n3"), BLAME_NONE);
}

TEST(jobs_that_were_sent_to_a_node_are_no_evidence_against_it)
{
    begin_cluster(2, "n2", 200);
    submit_next();
    for (int i = 0; i < 8; i++)
        submit_next(.selector = NODE_LABEL "=n2");
    work_for(SECOND_MS);
    ck_assert_int_eq(count_jobs(JOB_FAILED), 8);
    ck_assert_ptr_null(node("n2")->blame);
}

TEST(a_node_is_placed_last_when_the_job_that_failed_there_does_better_elsewhere)
{
    begin_cluster(2, "n1", 10 * MINUTE_MS);
    submit_next(.max_restarts = 1);
    work_for(MINUTE_MS - SECOND_MS);
    ck_assert_int_eq(level_of("n1"), BLAME_NONE);
    work_for(2 * SECOND_MS);
    ck_assert_str_eq(newest_node_event(), "n1 placed last: job j0 failed there, and the same job "
                                          "then did better elsewhere");
    cancel_job("j0");
    create("first", "GPU=4");
    create("second", "GPU=4");
    expect_group("first", "CREATED n2");
    expect_group("second", "CREATED n1");

    pass(6 * 60 * MINUTE_MS);
    ck_assert_ptr_null(node("n1")->blame);
}

/* n2 is full of jobs that do well, n1 has failed all that it was given, and others wait. */
static void begin_with_n1_on_probation(void)
{
    begin_cluster(2, "n1", MAX_DURATION_MS);
    submit_many(20, ALL_AT_ONCE, "train", false);
    work_for(SECOND_MS);
    ck_assert_int_eq(level_of("n1"), BLAME_PROBATION);
    ck_assert_int_eq(count_jobs(JOB_RUNNING), 4);
}

TEST(the_evidence_is_shown_and_a_waiting_job_says_why_a_free_node_is_not_used)
{
    begin_with_n1_on_probation();
    expect_node("n1", "ALIVE");
    assert_contains(node("n1")->reason, "on probation, next trial in 29");
    assert_contains(status()->troubled_nodes.items[0].reason,
                    "jobs failed there, and the same program does not fail elsewhere");
    assert_contains(newest_node_event(), "n1 on probation");
    const struct blamed_failure *first = node("n1")->blame->failures.items;
    ck_assert_str_eq(first->name, "j0");
    ck_assert_str_eq(first->reason, "rank 0 on node n1 exited with code 1");
    assert_contains(job("j19")->reason, "node n1 is held back");
}

TEST(a_node_on_probation_tries_one_job_after_each_of_its_growing_pauses)
{
    begin_with_n1_on_probation();
    struct machine *n1 = machine("n1");
    struct process *last = n1->processes.items[n1->processes.count - 1];
    const int64_t pauses_s[] = {30, 240, 1920, 3600};
    for (size_t i = 0; i < COUNT_OF(pauses_s); i++) {
        uint32_t before = n1->processes.count;
        pass(pauses_s[i] * SECOND_MS);
        ck_assert_uint_eq(n1->processes.count, before + 1);
        ck_assert_int_eq(n1->processes.items[before]->started_us - last->ended_us,
                         pauses_s[i] * SECOND_US);
        last = n1->processes.items[before];
        process_exit(last, 1, "");
    }
}

TEST_REPEATED(a_trial_that_succeeds_or_lasts_clears_the_node, 2)
{
    begin_with_n1_on_probation();
    fault.node = "";
    work_for(30 * SECOND_MS);
    ck_assert_int_eq(count_jobs(JOB_RUNNING), 5);
    struct machine *n1 = machine("n1");
    if (_i)
        process_exit(n1->processes.items[n1->processes.count - 1], 0, "");
    work_for(_i ? 1 : MINUTE_MS);
    ck_assert_int_eq(count_jobs(JOB_RUNNING), 8);
    ck_assert_ptr_null(node("n1")->blame);
    assert_contains(newest_node_event(), "did well there");
}

TEST(a_trial_that_is_cancelled_is_followed_by_the_next)
{
    begin_with_n1_on_probation();
    fault.node = "";
    work_for(30 * SECOND_MS);
    const char *trial = text("j%lld", (long long)count_jobs(JOB_FAILED) + 4);
    ck_assert_ptr_eq(rank(trial, 0)->machine, machine("n1"));
    cancel_job(trial);
    pass(LINGER_MS);
    ck_assert_int_eq(count_jobs(JOB_RUNNING), 5);
    ck_assert_int_eq(level_of("n1"), BLAME_PROBATION);
}

TEST(a_resume_ends_a_probation)
{
    begin_with_n1_on_probation();
    resume_node("n1", (struct drain_node){0});
    ck_assert_int_eq(count_jobs(JOB_RUNNING), 8);
    ck_assert_ptr_null(node("n1")->blame);
    assert_contains(newest_node_event(), "resumed by an operator");
}

TEST(a_job_that_names_the_node_need_not_wait_for_a_trial)
{
    begin_with_n1_on_probation();
    expect_job(submit_next(.selector = NODE_LABEL "=n1"), "RUNNING");
}

TEST(a_probation_ends_when_the_program_fails_elsewhere_too)
{
    begin_with_n1_on_probation();
    process_exit(rank("j4", 0), 1, "");
    settle();
    ck_assert_int_eq(level_of("n1"), BLAME_NONE);
    ck_assert_int_eq(count_jobs(JOB_RUNNING), 8);
}

TEST(a_node_that_dies_on_probation_comes_back_without_blame)
{
    begin_with_n1_on_probation();
    machine_crash(machine("n1"));
    machine_boot(machine("n1"));
    settle();
    ck_assert_int_eq(count_jobs(JOB_RUNNING), 8);
}

TEST_REPEATED(only_the_device_is_held_back_that_all_the_failures_share, 2)
{
    begin_cluster(2, "n1", SECOND_MS);
    fault.gpu = "0";
    if (_i)
        create("pool", "2:GPU=4");
    for (int i = 0; i < 40; i++)
        submit_next(.group = _i ? "pool" : NULL);
    work_for(2500);
    assert_contains(node("n1")->reason, "GPU=0 on probation");
    ck_assert_int_eq(count_jobs(JOB_RUNNING), 7);
    ck_assert_int_eq(count_jobs(JOB_FAILED), 3);
}

TEST(jobs_in_a_group_keep_off_its_bundles_on_probation_unless_they_need_them)
{
    begin_cluster(3, "n1", 200);
    create("pool", "3:GPU=4");
    for (int i = 0; i < 40; i++)
        submit_next(.group = "pool");
    work_for(100);
    assert_contains(job("j39")->reason, "node n1 is on probation");
    work_for(2 * SECOND_MS);
    ck_assert_int_ge(count_jobs(JOB_SUCCEEDED), 32);
    expect_job(submit_next(.group = "pool", .ranks = 12), "RUNNING");
}

TEST(a_restart_does_not_go_back_to_a_blamed_node)
{
    begin_cluster(2, "n1", MAX_DURATION_MS);
    submit_next(.max_restarts = 2);
    work_for(11 * MINUTE_MS);
    process_exit(rank("j0", 0), 1, "");
    settle();
    ck_assert_uint_eq(rank("j0", 0)->attempt, 2);
    ck_assert_ptr_eq(rank("j0", 0)->machine, machine("n2"));
}

/* Under the account that the nodes' agents have. */
static struct client *add_user(const char *name, bool admin)
{
    struct change_user add = {name, world_new_id(), .account = "lab", .admin = {true, admin}};
    change((struct operation){OPERATION_USER_ADD, .user_add = add});
    return client_new_as((struct principal){PRINCIPAL_USER, add.change});
}

static void begin_lab(int nodes, const char *broken_node, int64_t work_ms)
{
    begin_cluster(0, broken_node, work_ms);
    for (int i = 1; i <= nodes; i++) {
        struct machine *added = machine_new(text("n%d", i), "GPU=4", "");
        added->spec.account = "lab";
        machine_boot(added);
        settle();
    }
}

TEST_REPEATED(one_users_failures_keep_nobody_else_off_a_node_unless_an_administrators, 2)
{
    begin_lab(2, "n1", MAX_DURATION_MS);
    submitter = add_user("mallory", _i);
    submit_many(20, ALL_AT_ONCE, "train", false);
    work_for(SECOND_MS);
    assert_contains(node("n1")->reason,
                    _i ? "on probation, next" : "on probation for the work of mallory, next");
    assert_contains(job("j19")->reason, "node n1 is held back");
    ck_assert_int_eq(count_jobs(JOB_RUNNING), 4);

    submitter = add_user("ann", false);
    expect_job(submit_next(.ranks = 4), _i ? "PENDING" : "RUNNING");
}

TEST(the_failures_of_two_users_put_a_node_on_probation_for_all)
{
    begin_lab(2, "n1", MAX_DURATION_MS);
    submitter = add_user("ann", false);
    submit_many(20, ALL_AT_ONCE, "train", false);
    work_for(SECOND_MS);
    submitter = add_user("bob", false);
    submit_many(2, ALL_AT_ONCE, "other", true);
    work_for(SECOND_MS);
    assert_contains(node("n1")->reason, "on probation, next");
    submitter = add_user("cat", false);
    expect_job(submit_next(), "PENDING");
}

TEST_REPEATED(a_lone_user_loses_at_most_eight_jobs_of_forty_to_a_broken_node, 2 * ARRIVALS)
{
    for (int broken = 1; broken <= 3; broken++) {
        begin_lab(3, "", 200);
        fault.node = text("n%d", broken);
        submitter = add_user("ann", false);
        submit_many(40, _i % ARRIVALS, "train", _i >= ARRIVALS);
        work_for(2 * SECOND_MS);
        ck_assert_int_ge(count_jobs(JOB_SUCCEEDED), 32);
    }
}
