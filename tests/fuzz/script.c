#include "tests/fuzz/script.h"

#include "client/parse/values.h"
#include "coordinator/core/report/charts.h"
#include "coordinator/core/report/metrics.h"
#include "coordinator/core/report/overview.h"
#include "protocol/checks.h"

#include <assert.h>
#include <stdio.h>

enum {
    MACHINES = 3,
    MOST_ACTS = 64,
    KEPT_IDS = 4,
    TIMEOUT_MS = 2000,
};

struct bytes script;

struct recent_ids {
    struct id items[KEPT_IDS];
    uint32_t count;
};

static struct story {
    void (*mischief)(void);
    bool damages_store;
    struct client *client;
    struct recent_ids groups;
    struct recent_ids jobs;
    struct disk backup;
    enum direction tampered;
    uint32_t messages_to_tampering; /* zero if none is planned */
} story;

static uint32_t draw(uint32_t count)
{
    return draw_below(&script, count);
}

static struct machine *draw_machine(void)
{
    return world.machines.items[draw(MACHINES)];
}

static struct id draw_node(void)
{
    const struct machine *machine = draw_machine();
    return machine->agent ? agent_status(machine->agent)->node : world_new_id();
}

static struct id draw_id(const struct recent_ids *ids)
{
    return ids->items[ids->count ? (ids->count - 1 - draw(KEPT_IDS) % ids->count) % KEPT_IDS : 0];
}

static struct id add_id(struct recent_ids *ids)
{
    return ids->items[ids->count++ % KEPT_IDS] = world_new_id();
}

static struct by_reference refer_to(struct id id, struct arena *arena)
{
    return (struct by_reference){arena_format(arena, "%s", id_text(id).text)};
}

static struct maybe_int draw_duration(void)
{
    uint32_t seconds = draw(4);
    return (struct maybe_int){seconds > 0, seconds * 1000};
}

static struct resource_list draw_resources(struct arena *arena)
{
    static const char *const SHAPES[] = {"CPU=1", "CPU=1,GPU=1", "GPU=0.5", "CPU=4", "GPU=2"};
    struct resource_list resources;
    struct error error;
    bool parsed = parse_resources(DRAW_FROM(&script, SHAPES), arena, &resources, &error);
    assert(parsed);
    return resources;
}

static struct bundle_run_list draw_bundles(uint32_t runs, struct arena *arena)
{
    struct bundle_run_list list = {ARENA_NEW(arena, struct bundle_run, runs), runs};
    EACH (run, list) {
        run->count = 1 + draw(3);
        run->resources = draw_resources(arena);
    }
    return list;
}

static struct group_spec draw_group(uint32_t runs, struct arena *arena)
{
    uint8_t bits = draw_byte(&script);
    return (struct group_spec){.strategy = bits & 3,
                               .detached = bits & 4,
                               .preemptible = bits & 8,
                               .on_loss = bits >> 4 & 1,
                               .priority = bits >> 5 & 1,
                               .same = bits >> 6 == 3 ? "rack" : "",
                               .bundles = draw_bundles(runs, arena)};
}

static struct job_spec draw_job(struct arena *arena)
{
    uint8_t bits = draw_byte(&script);
    struct job_spec job = {.ranks = 1 + (bits & 1), .max_restarts = bits >> 1 & 1};
    job.time_limit_ms = draw_duration();
    job.launch = (struct launch){.command = {ARENA_NEW(arena, const char *, 1), bits < 0xe0},
                                 .grace_ms = 500,
                                 .fence_after_ms = job.max_restarts ? MIN_FENCE_AFTER_MS : 0};
    job.launch.command.items[0] = "train";
    if (bits & 4) {
        job.group = draw_id(&story.groups);
        job.whole_bundles = bits & 8;
        if (!job.whole_bundles)
            job.resources = draw_resources(arena);
        return job;
    }
    job.group = add_id(&story.groups);
    job.own_group = ARENA_NEW(arena, struct group_spec, 1);
    *job.own_group = draw_group(1, arena);
    job.ranks = job.own_group->bundles.items[0].count;
    job.resources = job.own_group->bundles.items[0].resources;
    return job;
}

static struct drain_node draw_drain(void)
{
    struct drain_node drain = {.id = draw_node()};
    drain.deadline_ms = draw_duration();
    if (draw(2)) {
        drain.resource = RESOURCE_GPU;
        drain.device = "1";
    }
    return drain;
}

static struct resize_group draw_resize(struct arena *arena)
{
    struct resize_group resize = {.id = draw_id(&story.groups), .change = world_new_id()};
    resize.add = draw_bundles(draw(2), arena);
    resize.drop = (struct index_list){ARENA_NEW(arena, uint32_t, 1), draw(2)};
    resize.drop.items[0] = draw(3);
    return resize;
}

struct operation script_operation(struct arena *arena)
{
    /* Half of the calls make something, so that the others have something to work on. */
    static const enum operation_kind MAKERS[] = {OPERATION_GROUP_CREATE, OPERATION_JOB_SUBMIT};
    struct operation call;
    memset(&call, 0, sizeof(call));
    call.kind =
        draw(2) ? 1 + draw((uint32_t)operation_schema.field_count) : DRAW_FROM(&script, MAKERS);
    switch (call.kind) {
    case OPERATION_GROUP_CREATE:
        call.group_create =
            (struct create_group){add_id(&story.groups), draw_group(1 + draw(2), arena)};
        break;
    case OPERATION_JOB_SUBMIT:
        call.job_submit = (struct submit_job){add_id(&story.jobs), .spec = draw_job(arena)};
        break;
    case OPERATION_GROUP_RESIZE:
        call.group_resize = draw_resize(arena);
        break;
    case OPERATION_GROUP_REMOVE:
        call.group_remove.id = draw_id(&story.groups);
        break;
    case OPERATION_GROUP_WAIT:
        call.group_wait = (struct wait_group){draw_id(&story.groups), {true, 500}, .view = true};
        break;
    case OPERATION_GROUP_SHOW:
    case OPERATION_GROUP_EXPLAIN:
        call.group_show = refer_to(draw_id(&story.groups), arena);
        break;
    case OPERATION_JOB_SHOW:
        call.job_show = refer_to(draw_id(&story.jobs), arena);
        break;
    case OPERATION_JOB_WAIT:
        call.job_wait = (struct wait_job){draw_id(&story.jobs), .timeout_ms = {true, 500}};
        break;
    case OPERATION_JOB_CANCEL:
    case OPERATION_JOB_DETACH:
        call.job_cancel.id = draw_id(&story.jobs);
        break;
    case OPERATION_NODE_DRAIN:
    case OPERATION_NODE_RESUME:
        call.node_drain = draw_drain();
        break;
    case OPERATION_NODE_REMOVE:
        call.node_remove.id = draw_node();
        break;
    case OPERATION_NODE_ASK:
        call.node_ask.node = draw_machine()->spec.name;
        call.node_ask.question.kind = 1 + draw((uint32_t)question_schema.field_count);
        break;
    default:
        break;
    }
    return call;
}

void script_mutate(const struct schema *schema, void *value, struct arena *arena)
{
    for (uint32_t left = 1 + draw(3); left > 0; left--)
        mutate(&script, schema, value, arena);
}

void script_garble(struct buffer *message)
{
    struct arena arena = {0};
    struct envelope envelope;
    if (draw(4) && message_decode(buffer_bytes(message), &arena, &envelope, NULL)) {
        script_mutate(&message_schema, &envelope.body, &arena);
        message_encode(envelope.sender, &envelope.body, message, NULL);
    } else {
        corrupt(&script, message);
    }
    arena_clear(&arena);
}

static void intercept(struct machine *machine, enum direction direction, struct buffer *message)
{
    (void)machine;
    if (direction == story.tampered && story.messages_to_tampering &&
        --story.messages_to_tampering == 0)
        script_garble(message);
}

void script_tamper(enum direction direction)
{
    story.tampered = direction;
    story.messages_to_tampering = 1 + draw(8);
}

static void make_a_call(void)
{
    struct arena arena = {0};
    client_ask(story.client, script_operation(&arena));
    client_step(story.client);
    arena_clear(&arena);
}

static void take_some_steps(void)
{
    for (uint32_t left = 1 + draw(16); left > 0; left--)
        world_step();
}

static void pass_time(void)
{
    static const int64_t DURATIONS_MS[] = {0, 100, 600, TIMEOUT_MS + 200};
    world_pass_ms(DRAW_FROM(&script, DURATIONS_MS));
}

static void end_a_rank(void)
{
    const struct machine *machine = draw_machine();
    uint32_t count = machine->processes.count;
    if (!count)
        return;
    struct process *process = machine->processes.items[count - 1 - draw(count)];
    process_exit(process, draw(2), "its last words");
}

static void disturb_a_machine(void)
{
    static void (*const BLOWS[])(struct machine *) = {machine_crash, machine_power_off,
                                                      machine_reset_connection};
    struct machine *machine = draw_machine();
    if (!machine->agent)
        machine_boot(machine);
    else if (draw(2))
        machine->cable = draw(CABLE_DROPS + 1);
    else
        DRAW_FROM(&script, BLOWS)(machine);
}

static void restart_the_head(void)
{
    struct error error;
    head_kill();
    if (!head_start(&error) && !story.damages_store) {
        fprintf(stderr, "the coordinator refuses its own store: %s\n", error.message);
        abort();
    }
}

static void disturb_the_head(void)
{
    enum {
        PAUSE,
        FILL_DISK,
        BACK_UP,
        RESTORE,
        LOSE_CLIENT,
        CHOICES = 8
    };
    switch (draw(CHOICES)) {
    case PAUSE:
        world.paused = world.core && !world.paused;
        break;
    case FILL_DISK:
        world.disk.full = !world.disk.full;
        break;
    case BACK_UP:
        disk_wipe(&story.backup);
        story.backup = disk_copy(&world.disk);
        break;
    case RESTORE:
        disk_restore(&world.disk, &story.backup);
        restart_the_head();
        break;
    case LOSE_CLIENT:
        story.client->silent = draw(2);
        client_close(story.client);
        break;
    default:
        restart_the_head();
    }
}

static void do_mischief(void)
{
    story.mischief();
}

static void set_the_scene(void)
{
    world_begin((struct coordinator_options){.node_timeout_ms = TIMEOUT_MS,
                                             .owner_timeout_ms = TIMEOUT_MS,
                                             .earmark_limit_ms = TIMEOUT_MS / 4,
                                             .remembered = 2,
                                             .kept = 4});
    world.intercept = intercept;
    machine_new("n0", "CPU=4,GPU=2", "rack=r0")->spec.head = true;
    machine_new("n1", "CPU=4,GPU=2", "rack=r0")->stubborn = true;
    machine_new("n2", "CPU=2,GPU=1", "rack=r1");
    EACH (machine, world.machines)
        machine_boot(*machine);
    story.client = client_new();
    world_settle();
}

/* Whatever state the story has led to must bear being shown. */
static void look_at_everything(void)
{
    story.client->silent = false;
    client_ask(story.client, (struct operation){.kind = OPERATION_STATUS});
    client_ask(story.client, (struct operation){OPERATION_NODE_LIST, .node_list.all = true});
    client_ask(story.client, (struct operation){OPERATION_GROUP_LIST, .group_list.all = true});
    client_ask(story.client, (struct operation){OPERATION_JOB_LIST, .job_list.all = true});
    world_settle();
    if (world.core) {
        for (int searches = 0; searches < 2; searches++)
            for (struct overview_cursor cursor = {.sought = searches ? "1" : NULL};
                 cursor.stage != OVERVIEW_DONE;)
                free(overview_next(world.core, &cursor));
        free(charts_extend(world.core, NULL));
        free(metrics_text(world.core, &(struct process_metrics){0}));
    }
}

void script_play(struct bytes input, void (*mischief)(void), bool damages_store)
{
    static void (*const ACTS[])(void) = {
        make_a_call, make_a_call, make_a_call, take_some_steps,   pass_time,        world_settle,
        do_mischief, do_mischief, end_a_rank,  disturb_a_machine, disturb_the_head,
    };
    script = input;
    story = (struct story){.mischief = mischief, .damages_store = damages_store};
    set_the_scene();
    for (int acts = 0; script.size && acts < MOST_ACTS; acts++)
        DRAW_FROM(&script, ACTS)();
    look_at_everything();
    restart_the_head();
    disk_wipe(&story.backup);
    world_end();
}
