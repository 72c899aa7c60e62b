/* Who may do what, and what becomes of a token. */
#include "coordinator/core/api/operations.h"
#include "coordinator/core/coordinator.h"
#include "tests/unit/coordinator/fixture.h"

static struct operation user_call(enum operation_kind kind, struct change_user terms)
{
    terms.change = world_new_id();
    return (struct operation){kind, .user_add = terms};
}

static struct principal add_user(const char *name, bool admin)
{
    struct operation add =
        user_call(OPERATION_USER_ADD, (struct change_user){name, .admin = {true, admin}});
    change(add);
    return (struct principal){PRINCIPAL_USER, add.user_add.change};
}

static void revoke_user(const char *name)
{
    change(user_call(OPERATION_USER_REVOKE, (struct change_user){.name = name}));
}

static const struct result *call_as(struct client *client, struct operation operation)
{
    struct ticket ticket = ask_as(client, operation);
    settle();
    return result_of(ticket);
}

static void do_as(struct principal principal, struct operation operation)
{
    expect_ok(call_as(client_new_as(principal), operation));
}

static struct principal rank_of(const char *job)
{
    return (struct principal){PRINCIPAL_JOB, job_id(job)};
}

static void add_node_of(const char *name, const char *account)
{
    struct machine *added = machine_new(name, "CPU=16", "");
    added->spec.account = account;
    added->spec.switches_accounts = !account;
    machine_boot(added);
    settle();
}

static struct principal alice;
static struct principal bob;
static struct id sweep_id;

/* Alice has the group "room", the running job "train", the ended "done" and the array "sweep". */
static void begin_with_people(void)
{
    begin();
    add_node_of("n1", NULL);
    alice = add_user("alice", false);
    bob = add_user("bob", false);
    change((struct operation){OPERATION_TEAM_SET, .team_set.terms.name = "vision"});
    do_as(alice, creation("room", "2:CPU=1"));
    do_as(alice, submission("train", "CPU=1"));
    do_as(alice, submission("done", "CPU=1"));
    struct operation sweep = submission("sweep", "CPU=100");
    sweep.job_submit.spec.array = &(struct array_spec){{(uint32_t[]){0, 9}, 2}, .limit = 1};
    sweep_id = sweep.job_submit.id = array_id_from(sweep.job_submit.id);
    do_as(alice, sweep);
    process_exit(rank("done", 0), 3, "a secret");
    settle();
}

enum caller_kind {
    AS_CLUSTER = 1 << 0,
    AS_ADMIN = 1 << 1,
    AS_OWNER = 1 << 2,
    AS_OWNERS_RANK = 1 << 3,
    AS_OTHER = 1 << 4,
    AS_OTHERS_RANK = 1 << 5,
    AS_REVOKED = 1 << 6,
    AS_REVOKED_ADMINS_RANK = 1 << 7,
    AS_ENDED_RANK = 1 << 8,
    AS_UNKNOWN = 1 << 9,

    ADMINS = AS_CLUSTER | AS_ADMIN,
    OWNERS = ADMINS | AS_OWNER | AS_OWNERS_RANK,
    ANYONE = OWNERS | AS_OTHER | AS_OTHERS_RANK,
};

static struct principal make_caller(enum caller_kind kind)
{
    switch (kind) {
    case AS_CLUSTER:
        return CLUSTER_PRINCIPAL;
    case AS_ADMIN:
        return add_user("carol", true);
    case AS_OWNER:
        return alice;
    case AS_OWNERS_RANK:
        return rank_of("train");
    case AS_OTHER:
        return bob;
    case AS_OTHERS_RANK:
        do_as(bob, submission("bobs", "CPU=1"));
        return rank_of("bobs");
    case AS_REVOKED:
        revoke_user("alice");
        return alice;
    case AS_REVOKED_ADMINS_RANK:
        do_as(add_user("carol", true), submission("carols", "CPU=1"));
        revoke_user("carol");
        add_user("carol", true);
        return rank_of("carols");
    case AS_ENDED_RANK:
        return rank_of("done");
    default:
        return (struct principal){PRINCIPAL_USER, world_new_id()};
    }
}

struct trial {
    unsigned allowed;
    struct operation operation;
};

/* Each operation on what is Alice's, and who may do it. False past the last. */
static bool trial_at(size_t index, struct trial *trial)
{
    struct id n1 = node("n1")->id;
    struct id room = group_id("room");
    struct id train = job_id("train");
    static uint32_t part[] = {3, 5};
    static struct by_id both[2];
    both[0].id = sweep_id;
    both[1].id = train;
#define ASK(kind, ...)                                                \
    {                                                                 \
        OPERATION_NODE_ASK, .node_ask = { "n1", {kind, __VA_ARGS__} } \
    }
    const struct trial trials[] = {
        {ANYONE, {.kind = OPERATION_STATUS}},
        {ANYONE, {.kind = OPERATION_EVENTS}},
        {ANYONE, {.kind = OPERATION_GOODBYE}},
        {ADMINS, {OPERATION_SHUT_DOWN, .shut_down = {true}}},
        {ANYONE, {.kind = OPERATION_WHOAMI}},
        {ANYONE, {.kind = OPERATION_USER_LIST}},
        {ADMINS, user_call(OPERATION_USER_ADD, (struct change_user){.name = "dave"})},
        {ADMINS,
         user_call(OPERATION_USER_SET, (struct change_user){"alice", .admin = {true, true}})},
        {ADMINS, user_call(OPERATION_USER_REVOKE, (struct change_user){.name = "alice"})},
        {ANYONE, {.kind = OPERATION_NODE_LIST}},
        {ANYONE, {OPERATION_NODE_SHOW, .node_show = {"n1"}}},
        {ADMINS, {OPERATION_NODE_REMOVE, .node_remove = {n1}}},
        {ADMINS, {OPERATION_NODE_DRAIN, .node_drain = {.id = n1}}},
        {ADMINS, {OPERATION_NODE_RESUME, .node_resume = {.id = n1}}},
        {ANYONE, ASK(QUESTION_INSPECT, .inspect = {1})},
        {OWNERS, ASK(QUESTION_READ_OUTPUT, .read_output = {.job = train})},
        {OWNERS, ASK(QUESTION_WRITE_INPUT, .write_input = {.job = train})},
        {OWNERS, ASK(QUESTION_SEND_SIGNAL, .send_signal = {train, .id = n1, .signal = 10})},
        {OWNERS, ASK(QUESTION_POST_NOTE, .post_note = {.job = train})},
        {OWNERS, ASK(QUESTION_READ_NOTES, .read_notes = {.job = train})},
        {ANYONE, creation("new", "CPU=1")},
        {ADMINS, creation("urgent", "CPU=1", .priority = 1)},
        {ANYONE, {.kind = OPERATION_GROUP_LIST}},
        {ANYONE, {OPERATION_GROUP_SHOW, .group_show = {"room"}}},
        {ANYONE, {OPERATION_GROUP_EXPLAIN, .group_explain = {"room"}}},
        {ANYONE, {OPERATION_GROUP_WAIT, .group_wait = {.id = room}}},
        {OWNERS, {OPERATION_GROUP_WAIT, .group_wait = {room, .remove_on_timeout = true}}},
        {OWNERS, resize_call("room", "CPU=1", NULL)},
        {OWNERS, {OPERATION_GROUP_REMOVE, .group_remove = {room}}},
        {ADMINS, {OPERATION_BACKUP, .backup.id = room}},
        {ANYONE, {.kind = OPERATION_TOP}},
        {ANYONE, {.kind = OPERATION_USAGE}},
        {ANYONE, {.kind = OPERATION_TEAM_LIST}},
        {ADMINS, {OPERATION_TEAM_SET, .team_set.terms.name = "speech"}},
        {ADMINS, {OPERATION_TEAM_REMOVE, .team_remove = {"vision"}}},
        {ANYONE, submission("own", "CPU=1")},
        {ADMINS, submission("rushed", "CPU=1", .priority = 1)},
        {OWNERS, submission("guest", "CPU=1", .group = "room")},
        {OWNERS, submission("lease", "CPU=1", .group = "room", .bare = true)},
        {ANYONE, {.kind = OPERATION_JOB_LIST}},
        {ANYONE, {OPERATION_JOB_SHOW, .job_show = {"train"}}},
        {ANYONE, {OPERATION_JOB_WAIT, .job_wait = {.id = job_id("done")}}},
        {ANYONE, {OPERATION_JOB_EXPLAIN, .job_explain = {"train"}}},
        {OWNERS, {OPERATION_JOB_UPDATE, .job_update = {train, .priority = {true, -1}}}},
        {ADMINS, {OPERATION_JOB_UPDATE, .job_update = {train, .priority = {true, 1}}}},
        {AS_OWNER | AS_OWNERS_RANK,
         {OPERATION_JOB_RERUN,
          .job_rerun = {world_new_id(), job_id("done"), .own_group = world_new_id()}}},
        {OWNERS, {OPERATION_JOB_CANCEL, .job_cancel = {train}}},
        {OWNERS, {OPERATION_JOB_CANCEL, .job_cancel = {member_id(sweep_id, 7)}}},
        {OWNERS, {OPERATION_JOBS_CANCEL, .jobs_cancel = {{both, 2}}}},
        {OWNERS, {OPERATION_ARRAY_CANCEL, .array_cancel = {sweep_id, {part, 2}}}},
        {OWNERS, {OPERATION_JOB_DETACH, .job_detach = {train}}},
        {OWNERS, {OPERATION_JOB_FORGET, .job_forget = {job_id("done")}}},
    };
    if (index < COUNT_OF(trials))
        *trial = trials[index];
    return index < COUNT_OF(trials);
}

TEST(every_operation_has_a_rule_and_a_trial)
{
    begin_with_people();
    uint64_t tried = 0;
    uint64_t asked = 0;
    struct trial trial;
    for (size_t i = 0; trial_at(i, &trial); i++) {
        tried |= UINT64_C(1) << (trial.operation.kind - 1);
        if (trial.operation.kind == OPERATION_NODE_ASK)
            asked |= UINT64_C(1) << (trial.operation.node_ask.question.kind - 1);
    }
    ck_assert_msg(asked + 1 == UINT64_C(1) << question_schema.field_count,
                  "a question has no trial");
    for (unsigned i = 0; i < operation_schema.field_count; i++) {
        const char *name = operation_schema.fields[i].name;
        ck_assert_msg(operation_rule(i + 1) != RULE_MISSING, "%s has no rule in operations.c",
                      name);
        ck_assert_msg(tried >> i & 1, "%s has no row in trial_at", name);
    }
}

/* False if there is no such trial. */
static bool try_as(enum caller_kind kind, size_t index)
{
    begin_with_people();
    struct client *client = client_new_as(make_caller(kind));
    struct trial trial;
    if (!trial_at(index, &trial))
        return false;
    pass(2 * SECOND_MS);
    int64_t revision = world.core->counters.revision;
    struct ticket ticket = ask_as(client, trial.operation);
    settle();
    if (trial.operation.kind == OPERATION_NODE_ASK)
        pass(MAX_QUERY_WAIT_MS);
    const char *told = client->shut_out ? "TOKEN: " : result_text(result_of(ticket));
    const char *due = trial.allowed & kind ? "OK" : kind & ANYONE ? "REFUSED: " : "TOKEN: ";
    ck_assert_msg(text_starts_with(told, due), "trial %zu, %s, by caller %#x: %s", index,
                  operation_schema.fields[trial.operation.kind - 1].name, kind, told);
    if (!(trial.allowed & kind))
        ck_assert_int_eq(world.core->counters.revision, revision);
    return true;
}

TEST(every_operation_is_tried_with_every_kind_of_credential)
{
    for (unsigned kind = AS_CLUSTER; kind <= AS_UNKNOWN; kind <<= 1)
        for (size_t index = 0; try_as(kind, index); index++)
            continue;
}

TEST(whose_work_it_is_comes_from_the_connection)
{
    begin_with_people();
    struct operation posing = submission("posing", "CPU=1");
    posing.job_submit.spec.user = posing.job_submit.spec.own_group->user = "alice";
    posing.job_submit.spec.launch.account = "alice";
    do_as(bob, posing);
    ck_assert_str_eq(job("posing")->user, "bob");
    ck_assert_str_eq(job("posing")->account, "bob");
    ck_assert_str_eq(group("posing")->user, "bob");

    create("labelled", "CPU=1", .user = "alice");
    expect_refusal(call_as(client_new_as(alice), submission("in", "CPU=1", .group = "labelled")),
                   REFUSED, "belongs to the administrator");
}

TEST(a_failed_ranks_last_lines_are_for_its_owner)
{
    begin_with_people();
    struct operation show = {OPERATION_JOB_SHOW, .job_show = {"done"}};
    struct operation list = {OPERATION_JOB_LIST, .job_list = {.state = "FAILED"}};
    struct operation wait = {OPERATION_JOB_WAIT, .job_wait = {.id = job_id("done")}};
    for (int own = 0; own <= 1; own++) {
        struct client *client = client_new_as(own ? alice : bob);
        const char *due = own ? "a secret" : "";
        ck_assert_str_eq(call_as(client, show)->payload->job.failure->stderr_tail, due);
        ck_assert_str_eq(call_as(client, wait)->payload->job.failure->stderr_tail, due);
        ck_assert_str_eq(call_as(client, list)->payload->jobs.items.items->failure->stderr_tail,
                         due);
    }
    ck_assert_ptr_null(strstr(job("done")->reason, "a secret"));
}

TEST(revoking_ends_open_waits_at_once_and_stops_no_detached_job)
{
    begin_with_people();
    struct client *waiter = client_new_as(alice);
    ask_as(waiter, (struct operation){OPERATION_JOB_WAIT, .job_wait = {.id = job_id("train")}});
    revoke_user("alice");
    ck_assert_int_eq(waiter->shut_out, ERROR_TOKEN);
    restart_head();
    pass(MINUTE_MS);
    expect_job("train", "RUNNING");
    struct principal anew = add_user("alice", false);
    ck_assert(!coordinator_admits(world.core, alice));
    ck_assert(!coordinator_admits(world.core, rank_of("train")));
    expect_ok(call_as(client_new_as(rank_of("train")),
                      (struct operation){OPERATION_JOB_SHOW,
                                         .job_show = {text("%s", id_text(job_id("train")).text)}}));
    do_as(anew, (struct operation){OPERATION_JOB_CANCEL, .job_cancel = {job_id("train")}});
}

TEST(a_late_repeat_does_not_bring_a_revoked_token_back)
{
    begin_with_people();
    struct ticket add = ask_and_lose_the_result(
        user_call(OPERATION_USER_ADD, (struct change_user){.name = "dave"}));
    settle();
    revoke_user("dave");
    expect_refusal(repeat(add), STALE, "too old");
}

TEST(who_cancelled_a_job_is_in_the_job_and_its_event_after_a_restart)
{
    begin_with_people();
    machine("n1")->stubborn = true;
    do_as(add_user("carol", true),
          (struct operation){OPERATION_JOB_CANCEL, .job_cancel = {job_id("train")}});
    restart_head();
    world.watching = true;
    pass(2 * GRACE_MS);
    ck_assert_str_eq(job("train")->cancelled_by, "carol");
    const char *author = "no event";
    EACH (event, world.events)
        if ((*event)->kind == EVENT_JOB)
            author = (*event)->author;
    ck_assert_str_eq(author, "carol");
}

TEST(a_node_that_cannot_switch_accounts_takes_only_its_own_accounts_work)
{
    begin();
    add_node_of("n1", "alice");
    do_as(add_user("bob", false), submission("bobs", "CPU=1"));
    do_as(add_user("alice", false), submission("alices", "CPU=1"));
    submit("administrators", "CPU=1");
    expect_job("alices", "RUNNING");
    expect_job("administrators", "RUNNING");
    expect_job("bobs", "PENDING");
    assert_contains(job("bobs")->reason, "cannot switch accounts");
    add_node_of("n2", NULL);
    expect_group("bobs", "CREATED n2");
}

TEST(only_an_administrators_empty_job_goes_to_a_drained_node)
{
    begin_with_people();
    drain_node("n1", (struct drain_node){0});
    do_as(bob, submission("bobs", ""));
    submit("repair", "");
    expect_job("bobs", "PENDING");
    expect_job("repair", "RUNNING");
}

TEST(a_user_cannot_take_the_id_of_a_job_in_the_history)
{
    begin_with((struct coordinator_options){.remembered = 1});
    add_node_of("n1", NULL);
    do_as(add_user("alice", false), submission("old", "CPU=1"));
    cancel_job("old");
    pass(3 * SECOND_MS);
    ck_assert_ptr_null(job_find(world.core, job_id("old")));
    struct operation taking = submission("new", "CPU=1");
    taking.job_submit.id = job_id("old");
    struct client *client = client_new_as(add_user("bob", false));
    call_as(client, taking);
    ck_assert_int_eq(running("old"), 0);
    expect_refusal(
        call_as(client,
                (struct operation){
                    OPERATION_NODE_ASK,
                    .node_ask = {"n1", {QUESTION_READ_OUTPUT, .read_output.job = job_id("old")}}}),
        REFUSED, "belongs to alice");
}

TEST(a_user_can_speak_neither_as_a_node_nor_as_anothers_client)
{
    begin_with_people();
    struct client *owner = client_new_as(alice);
    expect_ok(call_as(owner, creation("attached", "CPU=1", .owner = owner)));
    const struct envelope poses[] = {
        {.sender = node("n1")->id, .body = {MESSAGE_GOODBYE, .goodbye = {"bye"}}},
        {.sender = owner->id,
         .body = {MESSAGE_CLIENT_POLL,
                  .client_poll = {1, {&(struct call){1, .operation.kind = OPERATION_GOODBYE}, 1}}}},
    };
    for (size_t i = 0; i < COUNT_OF(poses); i++) {
        struct buffer encoded = {0};
        ck_assert(message_encode(poses[i].sender, &poses[i].body, &encoded, NULL));
        head_receive_from(bob, ++world.connections, buffer_bytes(&encoded));
        buffer_free(&encoded);
    }
    settle();
    expect_node("n1", "ALIVE");
    expect_state("attached", "CREATED");
}

TEST_REPEATED(a_revoked_users_work_starts_no_attempt_until_they_are_added_again, 2)
{
    begin_with_people();
    do_as(alice, submission("again", "CPU=1", .max_restarts = 1));
    do_as(alice, submission("first", "CPU=1", .group = "room", .ranks = 2));
    do_as(alice, submission("second", "CPU=1", .group = "room"));
    do_as(alice, submission("large", "CPU=100"));
    do_as(alice, creation("larger", "CPU=101"));
    revoke_user("alice");
    if (_i)
        restart_head();
    process_exit(rank("again", 0), 1, "");
    process_exit(rank("first", 0), 0, "");
    process_exit(rank("first", 1), 0, "");
    struct machine *large = machine_new("n2", "CPU=400", "");
    large->spec.switches_accounts = true;
    machine_boot(large);
    pass(MINUTE_MS);

    expect_job("train", "RUNNING");
    expect_free("n1", "CPU=13");
    expect_free("n2", "CPU=400");
    const char *waiting[] = {"again", "second", "large", "sweep"};
    for (size_t i = 0; i < COUNT_OF(waiting); i++) {
        const struct job_view *view =
            &fetch((struct operation){OPERATION_JOB_SHOW, .job_show = {waiting[i]}})->job;
        ck_assert_int_eq(view->state, JOB_PENDING);
        assert_contains(view->reason, "user alice is revoked");
    }
    assert_contains(explain("larger")->reason, "user alice is revoked");

    add_user("alice", false);
    pass(SECOND_MS);
    for (size_t i = 0; i < COUNT_OF(waiting); i++)
        ck_assert_int_eq(
            fetch((struct operation){OPERATION_JOB_SHOW, .job_show = {waiting[i]}})->job.state,
            JOB_RUNNING);
    expect_state("larger", "CREATED");
}
