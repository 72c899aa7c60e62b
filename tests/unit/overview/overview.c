/* What the dashboard is given, and that it stays bounded in a crowded cluster. */
#include "coordinator/core/report/overview.h"
#include "coordinator/core/report/charts.h"

#include "tests/unit/coordinator/world/world.h"
#include "tests/unit/test.h"

static struct client *client;
static struct arena kept;
static struct overview whole;
static const struct overview *const overview = &whole;
static uint32_t pieces;
static VECTOR(struct overview *) taken;

static void begin(void)
{
    world_begin((struct coordinator_options){0});
    client = client_new();
}

static void end(void)
{
    arena_clear(&kept);
    EACH (piece, taken)
        free(*piece);
    VECTOR_FREE(taken);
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

static void *join(const void *items, uint32_t count, const void *more, uint32_t added, size_t size)
{
    char *both = arena_allocate(&kept, count + added, size);
    if (count)
        memcpy(both, items, count * size);
    if (added)
        memcpy(both + count * size, more, added * size);
    return both;
}

#define JOIN(list)                                                                  \
    (whole.list.items = join(whole.list.items, whole.list.count, piece->list.items, \
                             piece->list.count, sizeof(*piece->list.items)),        \
     whole.list.count += piece->list.count)

static void take_piece(struct overview_cursor *cursor)
{
    struct overview *piece = overview_next(world.core, cursor);
    VECTOR_PUSH(taken, piece);
    pieces++;
    whole.status = piece->status ?: whole.status;
    JOIN(nodes);
    JOIN(holders);
    JOIN(groups);
    JOIN(jobs);
    JOIN(users);
    JOIN(events);
}

static void search(const char *sought)
{
    world_settle();
    whole = (struct overview){0};
    pieces = 0;
    for (struct overview_cursor cursor = {.sought = sought}; cursor.stage != OVERVIEW_DONE;)
        take_piece(&cursor);
}

static void look(void)
{
    search(NULL);
}

static const char *holder_name(struct id id)
{
    EACH (holder, overview->holders)
        if (id_equal(holder->id, id))
            return holder->name;
    return "?";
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
            sentence_add(&out, " %s %g/%g", holder_name(share->holder), share->reserved,
                         share->used);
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
    ck_assert(!id_is_set(shares->items[9].holder));
    double reserved = 0;
    EACH (share, *shares)
        reserved += share->reserved;
    ck_assert_double_eq_tol(reserved, 0.5, 1e-9);
    end();
}

TEST(a_crowd_hides_neither_what_runs_nor_what_waits_and_a_search_finds_the_rest)
{
    begin();
    add_node("n1", "CPU=3000,GPU=8");
    struct id small = ask_for_group("Small", 1, (struct resource){RESOURCE_GPU, AMOUNT_ONE});
    ask_for_group("waiting", 1, (struct resource){RESOURCE_GPU, 16 * AMOUNT_ONE});
    for (int i = 0; i < 3000; i++) {
        ask_for_group("", 1, (struct resource){RESOURCE_CPU, AMOUNT_ONE});
        if (i < 1000)
            run_in_first_bundle(small, i == 1 ? "./needle.py" : "work");
    }
    look();
    ck_assert_uint_gt(pieces, OVERVIEW_DONE);
    ck_assert_uint_eq(overview->groups.count, 151);
    ck_assert_str_eq(overview->groups.items[150].name, "waiting");
    assert_contains(overview->groups.items[150].reason, "16 GPU");
    ck_assert_uint_eq(overview->jobs.count, 31);
    ck_assert_int_eq(overview->jobs.items[30].state, JOB_RUNNING);
    ck_assert_uint_eq(overview->events.count, 100);
    ck_assert_int_eq(overview->events.items[0].seq, overview->events.items[99].seq + 99);
    int64_t cpus = 0;
    EACH (user, overview->users)
        cpus += resources_get(&user->held, RESOURCE_CPU);
    ck_assert_int_eq(cpus, 3000 * AMOUNT_ONE);

    const struct {
        const char *sought;
        uint32_t groups, jobs;
    } SEARCHES[] = {{"NEEDLE", 0, 1},  {"\"needle\"", 0, 0}, {"mal", 1, 31},  {"\"small\"", 1, 31},
                    {"running", 0, 1}, {"\"n1\"", 150, 1},   {"\"n\"", 0, 0}, {"\"", 0, 0}};
    for (size_t i = 0; i < COUNT_OF(SEARCHES); i++) {
        search(SEARCHES[i].sought);
        ck_assert_msg(overview->groups.count == SEARCHES[i].groups &&
                          overview->jobs.count == SEARCHES[i].jobs,
                      "%s finds %u groups and %u jobs", SEARCHES[i].sought, overview->groups.count,
                      overview->jobs.count);
    }
    end();
}

TEST(a_walk_goes_on_when_the_group_at_which_it_stopped_is_removed)
{
    begin();
    add_node("n1", "CPU=3000");
    for (int i = 0; i < 3000; i++)
        ask_for_group("", 1, (struct resource){RESOURCE_CPU, AMOUNT_ONE});
    world_settle();
    whole = (struct overview){0};
    struct overview_cursor cursor = {.stage = OVERVIEW_GROUPS};
    take_piece(&cursor);
    ck_assert(id_is_set(cursor.next));
    client_ask(client, (struct operation){OPERATION_GROUP_REMOVE, .group_remove = {cursor.next}});
    world_settle();
    while (cursor.stage != OVERVIEW_DONE)
        take_piece(&cursor);
    uint32_t groups = 0;
    EACH (user, overview->users)
        groups += user->groups;
    ck_assert_uint_eq(groups, 2999);
    end();
}

TEST(a_long_command_is_cut_between_two_letters)
{
    begin();
    add_node("n1", "CPU=1");
    char word[5000] = {0};
    memset(word, 'x', sizeof(word) - 1);
    memcpy(word + 299, "é", strlen("é") + 1);
    run_in_first_bundle(ask_for_group("", 1, (struct resource){RESOURCE_CPU, AMOUNT_ONE}), word);
    look();
    ck_assert(overview->jobs.items[0].command_is_cut);
    ck_assert_str_eq(overview->jobs.items[0].command.items[0] + 298, "x?");
    end();
}

static struct charts *sample_at(struct charts *before, int64_t minute)
{
    world_settle();
    struct instant now = world.core->now;
    world.core->now.wall_ms = (INT64_C(30000) * 24 * 60 + minute) * 60 * 1000;
    struct charts *after = charts_extend(world.core, before);
    world.core->now = now;
    free(before);
    return after;
}

TEST(a_chart_has_the_mean_of_each_step_within_its_span)
{
    begin();
    add_node("n1", "GPU=8");
    struct charts *charts = sample_at(NULL, 0);
    ask_for_group("", 6, (struct resource){RESOURCE_GPU, AMOUNT_ONE});
    ask_for_group("", 6, (struct resource){RESOURCE_GPU, AMOUNT_ONE});
    charts = sample_at(sample_at(charts, 1), 2);
    ck_assert_uint_eq(charts->items.items[0].points.count, 3);
    const struct chart_point_list *day = &charts->items.items[1].points;
    ck_assert_uint_eq(day->count, 1);
    ck_assert_double_eq(day->items[0].gpus, 8);
    ck_assert_double_eq(day->items[0].reserved_gpus, 4);
    ck_assert_double_eq_tol(day->items[0].queued_groups, 2.0 / 3, 1e-9);

    for (int64_t hour = 1; hour < 200; hour++)
        charts = sample_at(charts, 60 * hour);
    const uint32_t counts[] = {1, 24, 168};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        ck_assert_uint_eq(charts->items.items[i].points.count, counts[i]);

    charts = sample_at(charts, INT64_C(60) * 33); /* the clock is set back */
    ck_assert_uint_eq(charts->items.items[2].points.count, 2);
    free(charts);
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
