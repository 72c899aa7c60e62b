/* What the dashboard is given, and that it stays bounded in a crowded cluster. */
#include "coordinator/core/report/overview.h"

#include "tests/unit/coordinator/world/world.h"
#include "tests/unit/test.h"

static struct client *client;
static struct overview *overview;

static void begin(void)
{
    world_begin((struct coordinator_options){0});
    client = client_new();
}

static void end(void)
{
    free(overview);
    overview = NULL;
    world_end();
}

static struct machine *add_node(const char *name, const char *resources)
{
    struct machine *machine = machine_new(name, resources, "rack=r1");
    machine_boot(machine);
    world_settle();
    return machine;
}

static struct id ask_for_group(const char *name, uint32_t bundles, struct resource resource)
{
    struct bundle_run run = {.count = bundles, .resources = {&resource, 1}};
    struct create_group create = {world_new_id(), {.name = name, .bundles = {&run, 1}}};
    client_ask(client, (struct operation){OPERATION_GROUP_CREATE, .group_create = create});
    return create.id;
}

static void run_in_first_bundle(struct id group, const char *word)
{
    struct job_spec spec = {.group = group,
                            .whole_bundles = true,
                            .bundle_indices = {(uint32_t[]){0}, 1},
                            .launch.command = {&word, 1}};
    client_ask(client, (struct operation){OPERATION_JOB_SUBMIT,
                                          .job_submit = {.id = world_new_id(), .spec = spec}});
}

static void look(void)
{
    world_settle();
    free(overview);
    overview = overview_take(world.core);
}

static const struct device_run_list *first_gpus(void)
{
    return &overview->nodes.items[0].devices.items[0].runs;
}

/* As in "0-1 train 1/0; 2-7": each run's devices, and each share's group, reserved and used. */
static struct sentence describe_gpus(void)
{
    struct sentence out = {0};
    EACH (run, *first_gpus()) {
        sentence_add(&out, "%s%s-%s", out.length ? "; " : "", run->ids.items[0],
                     run->ids.items[run->ids.count - 1]);
        EACH (share, run->shares)
            sentence_add(&out, " %s %g/%g",
                         share->holder.set ? overview->holders.items[share->holder.value].name
                                           : "?",
                         share->reserved, share->used);
    }
    return out;
}

TEST(devices_show_who_holds_and_uses_them)
{
    begin();
    struct machine *machine = add_node("n1", "GPU=8");
    struct id train = ask_for_group("train", 2, (struct resource){RESOURCE_GPU, 2 * AMOUNT_ONE});
    ask_for_group("serve", 2, (struct resource){RESOURCE_GPU, AMOUNT_ONE / 4});
    ask_for_group("embed", 1, (struct resource){RESOURCE_GPU, AMOUNT_ONE / 10});
    run_in_first_bundle(train, "work");
    look();
    ck_assert_str_eq(describe_gpus().text,
                     "0-1 train 1/1; 2-3 train 1/0; 4-4 serve 0.5/0 embed 0.1/0; 5-7");
    const struct resource_usage *usage = &overview->nodes.items[0].resources.items[0];
    ck_assert_double_eq(usage->reserved, 4.6);
    ck_assert_double_eq(usage->used, 2);

    /* Until its rank has gone, a removed group's devices are not shown as free. */
    machine->frozen = true;
    client_ask(client, (struct operation){OPERATION_GROUP_REMOVE, .group_remove = {train}});
    look();
    assert_contains(describe_gpus().text, "0-1 ? 1/1; 2-3 ? 1/0; 4-4 serve");
    end();
}

TEST(a_device_with_very_many_holders_still_adds_up)
{
    begin();
    add_node("n1", "GPU=1");
    for (int i = 0; i < 500; i++)
        ask_for_group("", 1, (struct resource){RESOURCE_GPU, AMOUNT_ONE / 1000});
    look();
    const struct overview_share_list *shares = &first_gpus()->items[0].shares;
    ck_assert_uint_eq(shares->count, 10);
    ck_assert(!shares->items[9].holder.set);
    double reserved = 0;
    EACH (share, *shares)
        reserved += share->reserved;
    ck_assert_double_eq_tol(reserved, 0.5, 1e-9);
    end();
}

TEST(a_crowd_of_small_groups_hides_neither_the_queue_nor_the_largest)
{
    begin();
    add_node("n1", "CPU=1000,GPU=8");
    struct id small = ask_for_group("small", 1, (struct resource){RESOURCE_GPU, AMOUNT_ONE});
    ask_for_group("large", 6, (struct resource){RESOURCE_GPU, AMOUNT_ONE});
    ask_for_group("waiting", 1, (struct resource){RESOURCE_GPU, 16 * AMOUNT_ONE});
    for (int i = 0; i < 1000; i++) {
        ask_for_group("", 1, (struct resource){RESOURCE_CPU, AMOUNT_ONE});
        run_in_first_bundle(small, "work");
    }
    look();
    ck_assert_uint_eq(overview->groups.count, 200);
    ck_assert_str_eq(overview->groups.items[0].name, "waiting");
    assert_contains(overview->groups.items[0].reason, "16 GPU");
    ck_assert_str_eq(overview->groups.items[1].name, "large");
    ck_assert_uint_eq(overview->groups.items[1].nodes.count, 1);
    ck_assert_str_eq(overview->groups.items[2].name, "small");
    ck_assert_uint_eq(overview->jobs.count, 200);
    ck_assert_int_eq(overview->jobs.items[0].state, JOB_RUNNING);
    ck_assert_uint_eq(overview->events.count, 100);
    ck_assert_int_eq(overview->events.items[0].seq, overview->events.items[99].seq + 99);
    end();
}

TEST(a_command_is_cut_short_and_made_printable)
{
    begin();
    add_node("n1", "CPU=1");
    char word[5000] = "a\033b";
    memset(word + 3, 'x', sizeof(word) - 4);
    run_in_first_bundle(ask_for_group("", 1, (struct resource){RESOURCE_CPU, AMOUNT_ONE}), word);
    look();
    const char *command = overview->jobs.items[0].command;
    assert_contains(command, "a?bxxx");
    ck_assert_str_eq(command + 300, "...");
    end();
}

TEST(a_dead_node_is_shown_once_and_only_until_it_is_back)
{
    begin();
    struct machine *machine = add_node("n1", "GPU=2");
    for (int round = 0; round < 2; round++) {
        machine_crash(machine);
        look();
        ck_assert_uint_eq(overview->nodes.count, 1);
        ck_assert_int_eq(overview->nodes.items[0].state, NODE_DEAD);
        ck_assert_str_eq(describe_gpus().text, "0-1");
        machine_boot(machine);
        look();
        ck_assert_uint_eq(overview->nodes.count, 1);
        ck_assert_int_eq(overview->nodes.items[0].state, NODE_ALIVE);
    }
    end();
}
