/*
 * The rules that allocation after every step, numbered as in docs/architecture.md. Where it can, a
 * check goes by the disk, the process table or what a client was told, rather than by the books.
 */
#include "coordinator/core/jobs/commands.h"
#include "coordinator/core/persist/format.h"
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/state/state.h"
#include "tests/sim/sim.h"

enum {
    MOST_INSTANCES = 4,
};

/* Sums of allocations, made without the ledger's code. */
struct load {
    int64_t cpu;
    int64_t memory;
    int64_t gpus[MOST_INSTANCES];
};

static void add_load(struct load *load, const struct resource_list *resources,
                     const struct index_list *picks)
{
    int64_t gpu = resources_get(resources, RESOURCE_GPU);
    load->cpu += resources_get(resources, RESOURCE_CPU);
    load->memory += resources_get(resources, RESOURCE_MEMORY);
    require(picks->count == (gpu + AMOUNT_ONE - 1) / AMOUNT_ONE,
            "rule 1: the wrong number of devices");
    EACH (pick, *picks)
        load->gpus[*pick] += MIN(gpu, AMOUNT_ONE);
}

static struct load capacity_of(const struct node_spec *spec)
{
    struct load load = {.cpu = resources_get(&spec->capacity, RESOURCE_CPU),
                        .memory = resources_get(&spec->capacity, RESOURCE_MEMORY)};
    for (int64_t i = 0; i < resources_get(&spec->capacity, RESOURCE_GPU) / AMOUNT_ONE; i++)
        load.gpus[i] = AMOUNT_ONE;
    return load;
}

static bool is_within(const struct load *load, struct load limit)
{
    for (int i = 0; i < MOST_INSTANCES; i++)
        if (load->gpus[i] > limit.gpus[i])
            return false;
    return load->cpu <= limit.cpu && load->memory <= limit.memory;
}

static void check_ledger(const struct ledger *ledger, const struct load *load, const char *whose)
{
    EACH (account, *ledger) {
        int64_t taken = strcmp(account->name, RESOURCE_CPU) == 0 ? load->cpu : load->memory;
        require(account->instances.count || account->total - account->free == taken,
                "rule 6: the %s in the ledger of %s is not that of its bundles", account->name,
                whose);
        EACH (instance, account->instances)
            require(instance->total - instance->free == load->gpus[instance->index],
                    "rule 6: GPU %u in the ledger of %s is not that of its bundles",
                    instance->index, whose);
    }
}

static bool same_key(const struct bundle_key *a, const struct bundle_key *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

static bool was_stored(const struct bundle_key *key)
{
    for (uint32_t i = world.stored_keys.count; i-- > 0;)
        if (same_key(&world.stored_keys.items[i], key))
            return true;
    return false;
}

static void check_bundle(const struct machine *machine, const struct agent_books *books,
                         const struct bundle_report *bundle)
{
    struct load own = {0};
    struct load leased = {0};
    add_load(&own, &bundle->resources, &bundle->picks);
    EACH (lease, books->leases)
        if (lease->report.status != LEASE_ENDED && same_key(&lease->terms->bundle, &bundle->key))
            add_load(&leased, &lease->terms->resources, &lease->terms->picks);
    require(is_within(&leased, own), "rule 1: a bundle of %s is over capacity",
            NAME(bundle->key.group));
    require(bundle->status != BUNDLE_COMMITTED || was_stored(&bundle->key),
            "rule 4: %s committed a bundle of %s whose placement is not on disk",
            machine->place.name, NAME(bundle->key.group));
}

/* The coordinator's node, if its books and the agent's have been squared and nothing can have been
 * missed. */
static const struct node *reconciled_node(const struct machine *machine)
{
    const struct node *node =
        world.head.core ? node_find(world.head.core, machine->last_node) : NULL;
    return node && node->session.reconciled ? node : NULL;
}

static void check_books_agree(const struct machine *machine, const struct agent_books *books)
{
    const struct node *node = reconciled_node(machine);
    if (!node || !agent_status(machine->agent)->in_session)
        return;
    EACH (bundle, books->bundles)
        require(allocation_find(world.head.core, &bundle->key),
                "rule 6: %s holds a bundle of %s that is in no books", machine->place.name,
                NAME(bundle->key.group));
    EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node) {
        bool committed = false;
        EACH (bundle, books->bundles)
            committed |= bundle->status == BUNDLE_COMMITTED &&
                         same_key(&bundle->key, &allocation->terms->key);
        require(committed || allocation->state != ALLOCATION_COMMITTED,
                "rule 2: %s lacks a committed bundle of %s", machine->place.name,
                NAME(allocation->terms->key.group));
    }
}

static const struct lease_command *lease_of(const struct agent_books *books,
                                            const struct process *process)
{
    EACH (lease, books->leases)
        if (lease->report.status == LEASE_RUNNING && lease->terms->rank == process->key.rank &&
            memcmp(&lease->terms->key, &process->key.round, sizeof(struct round_key)) == 0)
            return lease->terms;
    broken("rule 1: rank %u of %s runs without a lease", process->key.rank,
           NAME(process->key.round.job));
}

void check_machine(struct machine *machine)
{
    struct arena arena = {0};
    struct agent_books books = agent_books(machine->agent, &arena);
    struct load reserved = {0};
    EACH (bundle, books.bundles) {
        add_load(&reserved, &bundle->resources, &bundle->picks);
        check_bundle(machine, &books, bundle);
    }
    require(is_within(&reserved, capacity_of(machine->spec)), "rule 1: %s is over capacity",
            machine->place.name);
    check_ledger(books.ledger, &reserved, machine->place.name);

    struct load running = {0};
    EACH_IN_CHAIN (process, machine->processes, struct process, link) {
        const struct lease_command *terms = lease_of(&books, process);
        add_load(&running, &terms->resources, &terms->picks);
    }
    require(is_within(&running, reserved), "rule 1: the processes on %s use more than its bundles",
            machine->place.name);
    check_books_agree(machine, &books);
    arena_clear(&arena);
}

static bool was_removed(struct id node)
{
    EACH (id, world.removed_nodes)
        if (id_equal(*id, node))
            return true;
    return false;
}

void check_process_start(const struct machine *machine, const struct rank_start *start)
{
    struct item *job = item_find(start->key.round.job);
    require(job->lost || job->started_round >= start->key.round.round,
            "rule 4: a rank of %s started before its start was on disk", NAME(job->id));
    require(!job->lost || !world.restoring || !world.head.core->written_off,
            "rule 8: job %s of a store that was written off ran again", NAME(job->id));
    coverage.ranks_started++;
    ties_check_start(job);
    people_check_start(machine, start);

    /* An operator who removes a running node has vouched for what is not so. */
    job->misjudged |= was_removed(machine->last_node);
    EACH (other, world.machines) {
        EACH_IN_CHAIN (process, other->processes, struct process, link)
            require(process->gone || !id_equal(process->key.round.job, job->id) ||
                        process->attempt == start->attempt || was_removed(process->node) ||
                        job->misjudged,
                    "rule 8: attempt %u of %s starts on %s while attempt %u runs on %s",
                    start->attempt, NAME(job->id), machine->place.name, process->attempt,
                    other->place.name);
    }
    if (job->misjudged)
        return;
    require(start->attempt >= job->attempt, "rule 8: an old attempt of %s starts", NAME(job->id));
    if (start->attempt > job->attempt) {
        coverage.jobs_restarted++;
        job->attempt = start->attempt;
        job->ranks_started = job->ranks_succeeded = 0;
    }
    require(!(job->ranks_started >> start->key.rank & 1),
            "rule 5: rank %u of %s starts twice in attempt %u", start->key.rank, NAME(job->id),
            start->attempt);
    job->ranks_started |= UINT64_C(1) << start->key.rank;
}

static struct item *note_stored_entry(int64_t key, const struct entry_record *entry)
{
    struct item *item = item_find(entry->id);
    if (item->lost)
        return NULL;
    require(!item->key || item->key == key, "rule 5: %s was created twice", NAME(item->id));
    require(!item->ended || entry->ended_serial, "rule 4: %s came back to life", NAME(item->id));
    item->key = key;
    item->ended = entry->ended_serial != 0;
    return item;
}

static bool may_have_lost_its_owner(const struct item *item)
{
    return item->abandoned ||
           (item->owner && (item->owner->leaving || !world.plan.head_faults_only));
}

static void check_stored_group(int64_t key, const struct group_record *record)
{
    EACH (placed, record->placed) {
        struct bundle_key stored = {record->entry.id, placed->epoch, placed->number, placed->index};
        if (!was_stored(&stored))
            VECTOR_PUSH(world.stored_keys, stored);
    }
    struct item *item = note_stored_entry(key, &record->entry);
    if (!item)
        return;
    told_stored_group(item, record);
    require(item->bundles <= item->most_bundles, "rule 5: a resize of %s was made twice",
            NAME(item->id));
    require(!item->ended || item->end_requests || item->is_own_group ||
                may_have_lost_its_owner(item),
            "rule 7: %s was removed unasked: %s", NAME(item->id), record->entry.note);
}

static void check_stored_job(int64_t key, const struct job_record *record)
{
    struct item *item = note_stored_entry(key, &record->entry);
    if (item)
        told_stored_job(item, record);
    if (!item || !record->round)
        return;
    if (record->round->started_at)
        item->started_round = record->progress.rounds;
    require(record->progress.restarts <= record->spec.max_restarts, "%s restarted too often",
            NAME(item->id));
    if (!world.plan.head_faults_only)
        return;
    require(!strstr(record->entry.note, "its owner") || may_have_lost_its_owner(item) ||
                strstr(record->entry.note, "its group"),
            "rule 7: %s was stopped: %s", NAME(item->id), record->entry.note);
    EACH (rank, record->round->ranks)
        require(rank->state != RANK_LOST, "rule 7: a rank of %s was lost: %s", NAME(item->id),
                record->entry.note);
}

static void check_stored_node(const struct node_record *record)
{
    require(!record->entry.ended_serial || !world.plan.head_faults_only,
            "rule 7: %s was declared dead for the head's own trouble", record->spec.name);
    require(!record->progress.removed || was_removed(record->entry.id) ||
                was_powered_off(record->entry.id),
            "%s was removed by a call that was refused", record->spec.name);
}

void note_coming_keys(void)
{
    EACH (item, world.items) {
        const struct entry *entry = item->key || item->forgotten ? NULL : item_entry(item);
        if (entry)
            item->coming_key =
                (int64_t)entry->stored.kind << RECORD_SERIAL_BITS | entry->stored.serial;
    }
}

void check_stored(const struct record_change *change)
{
    int64_t key = change->key;
    struct bytes bytes = change->bytes;
    enum record_kind kind = (enum record_kind)(key >> RECORD_SERIAL_BITS);
    if (change->is_charge)
        return;
    if (!bytes.size) {
        EACH (item, world.items) {
            if ((item->key ? item->key : item->coming_key) == key && !item->lost) {
                item->ended = item->forgotten = true;
                told_deleted(item);
                ties_deleted(item);
            }
        }
        return;
    }
    struct arena arena = {0};
    struct group_record group;
    struct job_record job;
    struct node_record node;
    struct drains_record drains;
    struct user_record user;
    const struct schema *schema = stored_schema((int)kind);
    if (kind == RECORD_GROUP && codec_decode(schema, bytes, &arena, &group, NULL))
        check_stored_group(key, &group);
    else if (kind == RECORD_JOB && codec_decode(schema, bytes, &arena, &job, NULL))
        check_stored_job(key, &job);
    else if (kind == RECORD_NODE && codec_decode(schema, bytes, &arena, &node, NULL))
        check_stored_node(&node);
    else if (kind == RECORD_DRAINS && codec_decode(schema, bytes, &arena, &drains, NULL))
        told_stored_drains(&drains);
    else if (kind == RECORD_USER && codec_decode(schema, bytes, &arena, &user, NULL))
        people_note_stored(&user);
    else
        require(kind < RECORD_DRAINS || kind == RECORD_ENVIRONMENT || kind > RECORD_USER,
                "rule 4: a record cannot be read back");
    if (change->filed)
        item_find(change->filed->id)->filed = true;
    arena_clear(&arena);
}

static const struct machine *machine_named(const char *name)
{
    EACH (machine, world.machines)
        if (strcmp(machine->place.name, name) == 0)
            return machine;
    broken("there is no machine %s", name);
}

/* A probation always has an end in sight: a timer, or a trial that runs. */
static void check_blame(const struct node *node)
{
    const struct blame *blame = node->blame;
    bool closed = blame && blame->level == BLAME_PROBATION && !blame->open;
    require(host_shown_open(&node->host) ==
                (node->state == NODE_ALIVE && !(closed && !blame->devices && !blame->accuser)),
            "rule 9: %s is open or closed without a cause", node->entry.name);
    const struct job *trial = closed ? job_find(world.head.core, blame->trial) : NULL;
    require(!closed || timer_is_set(&blame->pause) || (trial && job_has_active_launch(trial)),
            "rule 9: nothing will end the probation of %s", node->entry.name);
    require(!blame || !blame->level || machine_named(node->entry.name)->failed_a_rank,
            "%s is blamed, and no rank has failed there", node->entry.name);
}

static void check_use(const struct node *node)
{
    EACH (account, node->host.ledger) {
        int64_t used = 0;
        EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node) {
            const struct account *own = ledger_account(&allocation->ledger, account->name);
            used += own ? own->total - own->free : 0;
        }
        require(used == node->used[account - node->host.ledger.items],
                "rule 6: the %s in use on %s is miscounted", account->name, node->entry.name);
    }
}

static void check_node(const struct node *node)
{
    struct load load = {0};
    uint32_t leases = 0;
    EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node) {
        if (allocation->booked)
            add_load(&load, &allocation->terms->resources, &allocation->terms->picks);
        leases += allocation->leases;
        require((allocation->state == ALLOCATION_RELEASING) == !allocation->group,
                "rule 6: a hold has no group and is not released");
        const struct bundle *bundle =
            allocation->group ? &allocation->group->bundles.items[allocation->terms->key.index]
                              : NULL;
        require(!bundle || bundle->allocation == allocation || bundle->next == allocation,
                "rule 3: %s has a hold of an attempt that it does not know",
                NAME(allocation->group->entry.id));
    }
    require(is_within(&load, capacity_of(node->spec)), "rule 1: the books of %s are over capacity",
            node->entry.name);
    require(leases == node->leases, "rule 6: the leases of %s are miscounted", node->entry.name);
    check_ledger(&node->host.ledger, &load, node->entry.name);
    check_use(node);
    check_blame(node);
}

static void check_strategy(const struct group *group)
{
    const struct group_spec *spec = group->spec;
    EACH (bundle, group->bundles) {
        const struct allocation *allocation = bundle->next ? bundle->next : bundle->allocation;
        if (!allocation)
            continue;
        const struct label_list *labels = &allocation->node->spec->labels;
        require(selectors_match(&spec->selectors, labels), "%s ignores its selector",
                NAME(group->entry.id));
        for (const struct bundle *earlier = group->bundles.items; earlier < bundle; earlier++) {
            const struct allocation *other = earlier->next ? earlier->next : earlier->allocation;
            if (!other)
                continue;
            require(spec->strategy != (other->node == allocation->node ? STRATEGY_STRICT_SPREAD
                                                                       : STRATEGY_STRICT_PACK),
                    "%s breaks its strategy", NAME(group->entry.id));
            require(!*spec->same || strcmp(labels_get(labels, spec->same),
                                           labels_get(&other->node->spec->labels, spec->same)) == 0,
                    "%s is in two racks", NAME(group->entry.id));
        }
    }
}

/* A group's note will not do: an attempt that fails before the next check replaces it. */
void rules_take_log_line(const char *line)
{
    bool was_borrowed = world.plan.teams && strstr(line, "room was borrowed");
    if (!text_starts_with(line, "group ") || (!was_borrowed && !strstr(line, "user was revoked")))
        return;
    EACH (item, world.items)
        if (text_starts_with(line + strlen("group "), id_text(item->id).text))
            item->was_turned_out |= was_borrowed || item->maker;
}

/* A committed bundle leaves its place only for a cause of its own. */
static void check_it_stays(const struct group *group, struct item *item, uint32_t index)
{
    const struct coordinator *core = world.head.core;
    const struct bundle *bundle = &group->bundles.items[index];
    struct bundle_key *known = &item->places[index].key;
    if (known->epoch && !(bundle->allocation && same_key(known, &bundle->allocation->terms->key))) {
        const struct node *node = node_find(core, item->places[index].node);
        const struct machine *machine = machine_of(item->places[index].node);
        require(!node || !machine || !entry_is_live(&node->entry) || machine->was_drained ||
                    (machine->failed_a_rank && item->restartable) || item->requeues ||
                    bundle->dropped || group->spec->preemptible || item->was_turned_out ||
                    (group->spec->on_loss == ON_LOSS_YIELD && !world.plan.head_faults_only) ||
                    (group->spec->on_loss == ON_LOSS_YIELD && world.plan.drains),
                "rule 7: bundle %u of %s left %s for no reason", index, NAME(item->id),
                machine->place.name);
        coverage.departures += bundle->allocation && !world.plan.drains && node &&
                               entry_is_live(&node->entry) && id_is_set(group->departure.job);
        *known = (struct bundle_key){0};
    }
    if (bundle->allocation && bundle->allocation->state == ALLOCATION_COMMITTED) {
        *known = bundle->allocation->terms->key;
        item->places[index].node = bundle->allocation->node->entry.id;
    }
}

static void check_group(const struct coordinator *core, const struct group *group)
{
    struct item *item = item_find(group->entry.id);
    const struct allocation *in_flight = NULL;
    bool must_stay = !item->lost && !journal_is_failing(core);
    EACH (bundle, group->bundles) {
        const struct allocation *allocation = bundle->allocation;
        bool stands = allocation && entry_is_live(&allocation->node->entry) &&
                      (allocation->state == ALLOCATION_COMMITTED ||
                       allocation->terms->key.epoch < core->cluster->epoch);
        require(group->state != GROUP_CREATED || stands || bundle->added || bundle->dropped,
                "rule 2: %s is CREATED without a bundle", NAME(item->id));
        require(group->state != GROUP_PENDING || !allocation,
                "rule 2: %s is PENDING and holds a bundle", NAME(item->id));
        require(!bundle->next || !in_flight ||
                    in_flight->terms->key.number == bundle->next->terms->key.number,
                "rule 3: %s has two attempts in flight", NAME(item->id));
        in_flight = bundle->next ? bundle->next : in_flight;
        if (must_stay)
            check_it_stays(group, item, (uint32_t)(bundle - group->bundles.items));
    }
    item->was_turned_out &= !must_stay;
    int places = (in_flight != NULL) + (group->line != NULL) + timer_is_set(&group->retry);
    require(places == (group->want != WANT_NOTHING) &&
                (group->state == GROUP_CREATED || group_is_held(group) == !places ||
                 (in_flight && group_is_shelved(group))),
            "rule 3: %s is in %d of attempt, queue and back-off", NAME(item->id), places);
    check_strategy(group);
}

/* The queue is served by wake-ups alone, so any that is missed leaves a line that fits. */
static void check_nothing_waits_in_vain(struct coordinator *core)
{
    struct arena arena = {0};
    for (struct line *line = queue_next_line(core, NULL); line;
         line = queue_next_line(core, &line->waiter.order)) {
        const struct group *group = line_first(line);
        struct placement_request request = group_request(group, &arena);
        claims_keep_off(core, group);
        require(timer_is_set(&line->rest) || shares_limit_holds_back(group) ||
                    placement_find(core->nodes.fleet, &request, &arena).outcome != PLACEMENT_FOUND,
                "rule 9: %s fits and still waits", NAME(group->entry.id));
    }
    claims_lift(core);
    arena_clear(&arena);
}

void check_coordinator(void)
{
    static int64_t checked[3];
    struct coordinator *core = world.head.core;
    EACH_LIVE_NODE (node, core)
        check_node(node);
    EACH_IN_CHAIN (group, core->groups.catalog.live, struct group, entry.in_catalog)
        check_group(core, group);

    int64_t progress[] = {core->counters.revision, core->counters.event, core->queue->releases};
    bool is_served = !journal_is_failing(core) && !world.head.resumes_at_once;
    starts_check_turn(is_served);
    if (is_served && memcmp(checked, progress, sizeof(progress)) != 0) {
        memcpy(checked, progress, sizeof(progress));
        mix_check(core);
        check_nothing_waits_in_vain(core);
    }
}
