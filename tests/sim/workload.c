/* What users ask for: every kind of call, at random. */
#include "tests/sim/sim.h"

enum {
    MOST_RUNS = 2,
    MOST_OWN_BUNDLES = 3,
};

struct item *item_find(struct id id)
{
    EACH (item, world.items)
        if (id_equal(item->id, id))
            return item;
    return NULL;
}

struct entry *item_entry(const struct item *item)
{
    const struct coordinator *core = world.head.core;
    return item->is_job ? (struct entry *)job_find(core, item->id)
                        : catalog_find(&core->groups.catalog, item->id);
}

static struct item *item_new(struct client *owner, bool is_job)
{
    struct item *item = &world.items.items[world.items.count++];
    *item = (struct item){.id = new_id(),
                          .is_job = is_job,
                          .owner = owner,
                          .made_owned = owner != NULL,
                          .asked_us = world.now_us};
    return item;
}

struct item *pick_item(bool is_job)
{
    for (int tries = 0; tries < 20 && world.items.count; tries++) {
        struct item *item = PICK(world.items);
        if (item->is_job == is_job && !item->lost && (!item->ended || chance(item->filed ? 20 : 5)))
            return item;
    }
    return NULL;
}

static struct resource_list random_resources(struct arena *arena, bool may_be_empty)
{
    static const int64_t cpus[] = {0, 5000, 10000, 10000, 20000, 30000};
    static const int64_t gpus[] = {0, 0, 3000, 5000, 10000, 10000, 20000};
    struct resource_list list = {ARENA_NEW(arena, struct resource, 3), 0};
    int64_t cpu = cpus[between(0, COUNT_OF(cpus) - 1)];
    int64_t gpu = gpus[between(0, COUNT_OF(gpus) - 1)];
    if (cpu || (!gpu && !may_be_empty))
        list.items[list.count++] = (struct resource){RESOURCE_CPU, cpu ? cpu : AMOUNT_ONE};
    if (gpu)
        list.items[list.count++] = (struct resource){RESOURCE_GPU, gpu};
    if (chance(25))
        list.items[list.count++] = (struct resource){RESOURCE_MEMORY, between(1, 4)};
    return list;
}

static struct bundle_run_list random_runs(struct arena *arena, uint32_t *bundles)
{
    struct bundle_run_list runs = {ARENA_NEW(arena, struct bundle_run, MOST_RUNS),
                                   chance(75) ? 1 : MOST_RUNS};
    EACH (run, runs) {
        run->count = (uint32_t)between(1, runs.count == 1 ? 3 : 2);
        run->resources = random_resources(arena, false);
        *bundles += run->count;
    }
    return runs;
}

static struct group_spec random_policy(void)
{
    static const char *racks[] = {"r1"};
    static struct selector in_first_rack = {"rack", {racks, 1}, false};
    struct group_spec spec = {.strategy = (enum strategy)between(0, STRATEGY_STRICT_SPREAD)};
    spec.selectors = (struct selector_list){&in_first_rack, chance(10)};
    spec.same = chance(10) ? "rack" : "";
    spec.priority = chance(60) ? 0 : between(-1, 2);
    spec.preemptible = chance(30);
    spec.on_loss = chance(50) ? ON_LOSS_YIELD : ON_LOSS_KEEP;
    if (world.plan.crowded)
        spec = (struct group_spec){.strategy = STRATEGY_SPREAD, .on_loss = ON_LOSS_YIELD};
    return spec;
}

static void wait_for(struct client *client, struct item *item)
{
    struct maybe_int timeout_ms = {true, between(0, 2000)};
    if (item->is_job) {
        client_call(client, item,
                    &(struct operation){OPERATION_JOB_WAIT,
                                        .job_wait = {item->id, {chance(50), 0}, timeout_ms}});
        return;
    }
    struct wait_group wait = {item->id, timeout_ms, .view = true};
    wait.remove_on_timeout = chance(10);
    wait.grown = chance(50);
    item->end_requests += wait.remove_on_timeout;
    client_call(client, item, &(struct operation){OPERATION_GROUP_WAIT, .group_wait = wait});
}

static void create_group(struct client *client, struct arena *arena)
{
    struct group_spec spec = random_policy();
    spec.detached = chance(60);
    spec.name = chance(20) ? arena_format(arena, "g%d", (int)between(0, 2)) : "";
    struct item *item = item_new(spec.detached ? NULL : client, false);
    spec.bundles = random_runs(arena, &item->most_bundles);
    client_call(client, item,
                &(struct operation){OPERATION_GROUP_CREATE, .group_create = {item->id, spec}});
    if (chance(50))
        wait_for(client, item);
}

static void give_own_group(struct job_spec *spec, struct arena *arena)
{
    struct item *group = item_new(NULL, false);
    group->is_own_group = true;
    group->most_bundles = spec->ranks = (uint32_t)between(1, MOST_OWN_BUNDLES);
    spec->group = group->id;
    spec->resources = random_resources(arena, false);
    spec->own_group = ARENA_NEW(arena, struct group_spec, 1);
    *spec->own_group = random_policy();
    if (world.plan.drains && chance(10))
        spec->resources.count = 0;
    spec->own_group->bundles = (struct bundle_run_list){ARENA_NEW(arena, struct bundle_run, 1), 1};
    spec->own_group->bundles.items[0] =
        (struct bundle_run){.count = spec->ranks, .resources = spec->resources};
}

/* Rank 0 is one role, and the others a second. Gives the ranks of the one that may be a service. */
static uint64_t give_roles(struct job_spec *spec, struct arena *arena)
{
    struct role *roles = ARENA_NEW(arena, struct role, 2);
    struct bundle_run *runs = ARENA_NEW(arena, struct bundle_run, 2);
    int64_t service = between(0, 2);
    for (int i = 0; i < 2; i++) {
        roles[i] = (struct role){.name = i ? "second" : "first",
                                 .ranks = i ? spec->ranks - 1 : 1,
                                 .service = i == service,
                                 .command = spec->launch.command};
        runs[i] = (struct bundle_run){.count = roles[i].ranks,
                                      .resources = random_resources(arena, false)};
    }
    spec->roles = (struct role_list){roles, 2};
    spec->own_group->bundles = (struct bundle_run_list){runs, 2};
    spec->whole_bundles = true;
    spec->resources.count = 0;
    return service == 0 ? 1 : service == 1 ? (UINT64_C(1) << spec->ranks) - 2 : 0;
}

static void submit_job(struct client *client, struct arena *arena)
{
    static const char *command[] = {"train"};
    static uint32_t first_bundle;
    static uint32_t backwards[] = {1, 0};
    struct job_spec spec = {.launch = {.command = {command, 1}, .grace_ms = between(0, 1500)}};
    const struct item *group = chance(world.plan.timed ? 5 : 50) ? pick_item(false) : NULL;
    uint64_t services = 0;
    if (!group) {
        give_own_group(&spec, arena);
        if (spec.ranks > 1 && chance(30))
            services = give_roles(&spec, arena);
    } else if (chance(40)) {
        spec.group = group->id;
        spec.whole_bundles = true;
    } else {
        spec.group = group->id;
        spec.ranks = (uint32_t)between(1, 2);
        spec.resources = random_resources(arena, true);
        spec.bundle_indices = (struct index_list){&first_bundle, chance(20)};
        spec.per_bundle = chance(25);
        if (spec.per_bundle) {
            spec.ranks = 0;
            spec.bundle_indices = (struct index_list){backwards, chance(50) ? 2 : 0};
        }
    }
    if (spec.ranks == 1 && group && chance(40)) {
        spec.launch.command.count = 0;
    } else if (world.plan.loose_cables || chance(world.plan.timed ? 20 : 60)) {
        item_find(spec.group)->restartable = true;
        spec.max_restarts = (uint32_t)between(1, 2);
        spec.launch.fence_after_ms = between(2000, world.plan.loose_cables ? 12000 : 6000);
    }
    spec.detached = chance(60);
    spec.timeout_ms = (struct maybe_int){chance(10), 2000};
    spec.time_limit_ms = (struct maybe_int){chance(15), TIME_LIMIT_MS};
    if (world.plan.timed && chance(90))
        spec.time_limit_ms = (struct maybe_int){true, TIME_LIMIT_MS * between(1, 4)};
    limits_choose(&spec);
    static const char *variables[] = {"A=1", "B=2"};
    spec.launch.environment = (struct text_list){variables, (uint32_t)between(0, 2)};
    struct item *item = item_new(spec.detached ? NULL : client, true);
    item->watches_for_hangs = spec.hang_timeout_ms;
    item->is_lease = !spec.launch.command.count;
    item->has_own_group = spec.own_group;
    item->may_restart = spec.max_restarts;
    item->services = services;
    item->may_requeue = spec.requeue;
    ties_choose(item, &spec, arena);
    client_call(
        client, item,
        &(struct operation){OPERATION_JOB_SUBMIT, .job_submit = {item->id, spec, chance(50)}});
}

static void rerun_job(struct client *client, const struct item *original)
{
    struct rerun_job rerun = {.original = original->id, .detached = chance(60)};
    if (original->has_own_group) {
        struct item *group = item_new(NULL, false);
        group->is_own_group = true;
        group->most_bundles = MOST_OWN_BUNDLES;
        group->restartable = original->may_restart;
        group->requeues = original->may_requeue;
        rerun.own_group = group->id;
    }
    struct item *item = item_new(rerun.detached ? NULL : client, true);
    item->has_own_group = original->has_own_group;
    item->may_restart = original->may_restart;
    item->services = original->services;
    item->may_requeue = original->may_requeue;
    item->watches_for_hangs = original->watches_for_hangs;
    rerun.id = item->id;
    client_call(client, item, &(struct operation){OPERATION_JOB_RERUN, .job_rerun = rerun});
}

/* Each has a time limit of its own, by which it is known when it is stored. */
static void update_job(struct client *client, struct item *item)
{
    struct update_job update = {item->id, .time_limit_ms = {true, TIME_LIMIT_MS + ++item->updates}};
    update.priority.set = chance(60);
    update.priority.value = between(-1, 2);
    client_call(client, item, &(struct operation){OPERATION_JOB_UPDATE, .job_update = update});
}

static void end_item(struct client *client, struct item *item)
{
    item->end_requests++;
    /* It passes over a job that it does not know, and so cannot always refuse another's. */
    if (item->is_job && item->acknowledged && !item->array && !world.plan.people && chance(25)) {
        struct by_id ids[] = {{new_id()}, {item->id}};
        client_call(client, item,
                    &(struct operation){OPERATION_JOBS_CANCEL, .jobs_cancel = {{ids, 2}}});
        return;
    }
    client_call(client, item,
                item->is_job
                    ? &(struct operation){OPERATION_JOB_CANCEL, .job_cancel = {item->id}}
                    : &(struct operation){OPERATION_GROUP_REMOVE, .group_remove = {item->id}});
}

static void resize_group(struct client *client, struct item *item, struct arena *arena)
{
    uint32_t dropped = (uint32_t)between(0, 3);
    struct resize_group resize = {item->id, new_id(), .drop = {&dropped, chance(50)}};
    if ((!resize.drop.count || chance(30)) && item->most_bundles < MOST_GROUP_BUNDLES / 2)
        resize.add = random_runs(arena, &item->most_bundles);
    client_call(client, item, &(struct operation){OPERATION_GROUP_RESIZE, .group_resize = resize});
}

static void drain_or_resume(struct client *client)
{
    struct machine *machine = PICK(world.machines);
    bool device = chance(40);
    struct short_text reason = id_text(new_id());
    struct drain_node drain = {
        machine->last_node, device ? RESOURCE_GPU : "", device ? "0" : "", reason.text, {0}};
    drain.deadline_ms.set = chance(50);
    drain.deadline_ms.value = between(0, 2000);
    if (drain.deadline_ms.set)
        world.first_deadline_us =
            MIN(world.first_deadline_us, world.now_us + drain.deadline_ms.value * 970);
    bool drains = chance(55);
    machine->was_drained = true;
    machine->was_resumed |= !drains;
    client_call(client, NULL,
                drains ? &(struct operation){OPERATION_NODE_DRAIN, .node_drain = drain}
                       : &(struct operation){OPERATION_NODE_RESUME, .node_resume = drain});
}

static void look(struct client *client)
{
    const struct item *group = pick_item(false);
    struct short_text id = id_text(group ? group->id : new_id());
    const struct item *job = pick_item(true);
    struct short_text job_id = id_text(job ? job->id : new_id());
    struct operation looks[] = {
        {OPERATION_STATUS, .status = {0}},
        {OPERATION_EVENTS, .events = {{true, 0}}},
        {OPERATION_NODE_LIST, .node_list = {.all = true}},
        {OPERATION_GROUP_LIST, .group_list = {.all = true}},
        {OPERATION_JOB_LIST, .job_list = {.all = true}},
        {OPERATION_USAGE, .usage = {.by = USAGE_BY_JOB}},
        {OPERATION_TEAM_LIST, .team_list = {0}},
        {OPERATION_TOP, .top = {.user = ""}},
        {OPERATION_GROUP_EXPLAIN, .group_explain = {id.text}},
        {OPERATION_JOB_EXPLAIN, .job_explain = {job_id.text}},
        {OPERATION_GROUP_SHOW, .group_show = {job_id.text}},
        {OPERATION_NODE_ASK,
         .node_ask = {PICK(world.machines)->place.name, {QUESTION_INSPECT, .inspect = {100}}}},
    };
    client_call(client, NULL, &looks[between(0, COUNT_OF(looks) - 1)]);
}

static void act_on_item(struct client *client, struct item *item, struct arena *arena)
{
    int64_t roll = between(0, 99);
    if (roll < (world.plan.crowded || world.plan.loose_cables ? 15 : 55)) {
        end_item(client, item);
    } else if (roll < 75) {
        wait_for(client, item);
    } else if (!item->is_job) {
        resize_group(client, item, arena);
    } else if (item->array || (item->members && roll >= 82 && roll < 92)) {
        ties_cancel_part(client, item->array ?: item);
    } else if (roll < 85 && !item->is_lease) {
        update_job(client, item);
    } else if (roll < 92 && !item->is_lease && world.items.count + 2 <= MOST_ITEMS) {
        rerun_job(client, item);
    } else {
        item->detach_requests++;
        client_call(client, item,
                    &(struct operation){OPERATION_JOB_DETACH, .job_detach = {item->id}});
    }
}

static void forget_job(struct client *client)
{
    struct item *item = world.items.count ? PICK(world.items) : NULL;
    /* A lease that came and went within one step would leave no trace to judge by. */
    if (!item || !item->is_job || item->lost || ((item->is_lease || item->array) && !item->key))
        return;
    for (uint32_t i = 0; i <= item->members; i++)
        item[i].forget_requests++;
    client_call(client, item, &(struct operation){OPERATION_JOB_FORGET, .job_forget = {item->id}});
}

static void act(void *subject, int64_t detail)
{
    if (!world.chaos)
        return;
    int64_t longest_us = chance(30) ? 3000 : SECONDS(0.6);
    after(between(0, longest_us), NULL, act, subject, detail);
    struct client *client = PICK(world.clients);
    if (!client->alive || client->leaving || client->place.paused_until_us > world.now_us)
        return;

    if (world.plan.teams && chance(world.now_us < SECONDS(1) ? 80 : 6))
        shares_change(client);
    if (world.plan.people && chance(4))
        people_change(client);
    if (chance(20))
        questions_ask(client);
    struct arena arena = {0};
    bool has_room = world.items.count + 2 <= MOST_ITEMS;
    int64_t roll = between(0, 99);
    struct item *item = pick_item(chance(40));
    if (roll < (world.plan.loose_cables || world.plan.broken_node || world.plan.timed ? 5 : 22) &&
        has_room)
        create_group(client, &arena);
    else if (roll < (world.plan.timed ? 65 : 45) && has_room)
        submit_job(client, &arena);
    else if (roll < 80 && item)
        act_on_item(client, item, &arena);
    else if (roll < 85)
        forget_job(client);
    else if (roll < 92 && world.plan.drains)
        drain_or_resume(client);
    else if (roll < 99)
        look(client);
    else
        client_call(client, NULL, &(struct operation){.kind = OPERATION_GOODBYE});
    arena_clear(&arena);
}

void workload_begin(void)
{
    after(between(0, SECONDS(0.2)), NULL, act, NULL, 0);
}

void workload_end_everything(void)
{
    struct client *client = &world.clients.items[0];
    if (!world.head.core || !client->alive || client->leaving || client->pending.count)
        return;
    EACH (item, world.items) {
        const struct entry *entry = item_entry(item);
        if (entry && entry_is_live(entry) && !item->is_own_group)
            end_item(client, item);
    }
}
