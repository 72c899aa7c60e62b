/*
 * The shells and disks of several heads, and the judge of their log: there is one history of
 * batches, every store holds a beginning of it, and a new leader's holds all of it. A batch joins
 * that history, and `world.head.disk`, when the first head is told to apply it.
 */
#include "tests/sim/heads.h"

#include "common/random.h"
#include "coordinator/heads/keys.h"

struct sim_heads heads;

/* In etcd it is its number, and filling that follows from that. */
struct batch {
    struct record_change *changes;
    size_t count;
    struct bytes bytes;
    struct log_position after;
    int64_t batches_before;
    bool is_history;
};

static VECTOR(struct batch) batches;
static struct arena batch_memory;
static const struct sim_head *running; /* whose core */

static bool is_judged(const struct sim_head *head)
{
    return head->core && head->core == world.head.core;
}

bool heads_deposed_is_running(void)
{
    return running && !is_judged(running);
}

/* False if the crash comes before this effect. */
static bool survives(struct sim_head *head)
{
    if (head->effects_until_crash > 0)
        head->effects_until_crash--;
    return head->effects_until_crash != 0;
}

static void send_bytes(void *context, uint32_t connection, struct bytes bytes)
{
    coverage.deposed_answers += !is_judged(context);
    if (survives(context))
        network_answer(connection, bytes);
}

static void publish(void *context, enum broadcast broadcast, struct bytes bytes)
{
    if (broadcast == BROADCAST_BEACON && survives(context))
        network_broadcast(context, bytes);
}

static void close_connection(void *context, uint32_t connection)
{
    if (survives(context))
        network_close(connection);
}

static struct record_change copy_change(struct record_change change)
{
    if (change.bytes.size)
        change.bytes.data =
            (uint8_t *)arena_copy(&batch_memory, change.bytes.data, change.bytes.size);
    if (change.filed) {
        struct history_terms *terms = ARENA_NEW(&batch_memory, struct history_terms, 1);
        *terms = *change.filed;
        terms->name = arena_format(&batch_memory, "%s", terms->name);
        terms->user = arena_format(&batch_memory, "%s", terms->user);
        change.filed = terms;
    }
    return change;
}

static void store(void *context, const struct record_change *changes, size_t count)
{
    struct sim_head *head = context;
    require(!head->batch && !head->search, "the store has two tasks at once");
    struct batch batch = {.changes = ARENA_NEW(&batch_memory, struct record_change, count),
                          .count = count,
                          .after = head->disk_is_busy ? head->target : head->position,
                          .batches_before = head->batches_held + head->disk_is_busy};
    for (size_t i = 0; i < count; i++)
        batch.changes[i] = copy_change(changes[i]);
    uint64_t *words = ARENA_NEW(&batch_memory, uint64_t, count + 1);
    uint64_t random = words[0] = batches.count + 1;
    for (size_t i = 1; i <= count; i++)
        words[i] = random_next(&random);
    batch.bytes = (struct bytes){(uint8_t *)words, (count + 1) * sizeof(*words)};
    VECTOR_PUSH(batches, batch);
    head->batch = batches.count;
    head->batch_is_new = true;
}

static struct batch *batch_of(const struct log_batch *given)
{
    uint64_t number = 0;
    memcpy(&number, given->bytes.data, MIN(sizeof(number), given->bytes.size));
    require(number >= 1 && number <= batches.count &&
                bytes_equal(given->bytes, batches.items[number - 1].bytes),
            "a batch has come out of the log damaged");
    struct batch *batch = &batches.items[number - 1];
    require(position_compare(given->after, batch->after) == 0,
            "a batch has come out of the log in another place");
    return batch;
}

static void begin_input(const struct sim_head *head)
{
    running = head;
}

static void end_input(struct sim_head *head)
{
    running = NULL;
    head->core_turn_us = world.now_us;
    if (is_judged(head)) {
        note_coming_keys();
        shares_note_input();
    }
    heads_turn_soon(head);
}

static void searched(void *subject, int64_t reign)
{
    struct sim_head *head = subject;
    if (reign != head->reign)
        return;
    if (head->disk_is_busy) {
        after(between(1000, 20000), &head->place, searched, head, reign);
        return;
    }
    struct arena arena = {0};
    struct history_found found =
        disk_search(&head->disk, head->search, (uint32_t)between(1, 4), &arena);
    head->search = NULL;
    begin_input(head);
    coordinator_found(head->core, place_now(&head->place), &found);
    end_input(head);
    arena_clear(&arena);
}

static void search_history(void *context, const struct history_search *search)
{
    struct sim_head *head = context;
    head->search = search;
    after(between(1, 500), &head->place, searched, head, head->reign);
}

static void write_batches(struct sim_head *head)
{
    EACH (given, head->applying) {
        const struct batch *batch = batch_of(given);
        require(batch->batches_before == head->batches_held++,
                "rule 4: %s is given a batch that does not follow its store", head->place.name);
        disk_write(&head->disk, batch->changes, batch->count, NULL);
    }
    head->position = head->target;
}

static void synced(void *subject, int64_t incarnation)
{
    struct sim_head *head = subject;
    if (incarnation != head->incarnation)
        return;
    bool fails = head->disk_full_until_us > world.now_us;
    if (survives(head) && !fails)
        write_batches(head);
    if (!survives(head)) {
        heads_crash(head);
        return;
    }
    head->disk_is_busy = false;
    election_applied(head->election, place_now(&head->place), fails ? "the disk is full" : NULL);
    heads_turn_soon(head);
}

static void add_to_history(struct batch *batch)
{
    require(batch->batches_before == heads.batches_applied++,
            "rule 4: the log has a batch that was made without knowing of the one before");
    batch->is_history = true;
    for (size_t i = 0; i < batch->count; i++)
        check_stored(&batch->changes[i]);
    disk_write(&world.head.disk, batch->changes, batch->count, NULL);
}

static int64_t disk_time_us(void)
{
    return between(1, heads_are_at_risk() && chance(1) ? SECONDS(3) : chance(70) ? 500 : 20000);
}

static void apply(void *context, struct log_batch_list given, struct log_position position)
{
    struct sim_head *head = context;
    require(!head->disk_is_busy, "the store has two tasks at once");
    EACH (each, given)
        if (!batch_of(each)->is_history)
            add_to_history(batch_of(each));
    if (head->core) {
        require(head->batch && given.count == 1 &&
                    batch_of(given.items) == &batches.items[head->batch - 1],
                "a leader is given a batch that is not its own");
        head->batch_is_safe = true;
    }
    head->applying = given;
    head->target = position;
    head->disk_is_busy = true;
    after(disk_time_us(), &head->place, synced, head, head->incarnation);
}

static void copied(void *subject, int64_t detail)
{
    struct sim_head *head = subject;
    if (detail / HEADS != head->incarnation)
        return;
    const struct sim_head *source = &heads.items[detail % HEADS];
    bool works = source->core && source->place.paused_until_us <= world.now_us &&
                 head->disk_full_until_us <= world.now_us;
    if (works) {
        trace(&head->place, "has copied the store of %s", source->place.name);
        coverage.stores_copied++;
        disk_wipe(&head->disk);
        head->disk = disk_copy(&source->disk);
        head->position = source->position;
        head->batches_held = source->batches_held;
    }
    head->disk_is_busy = false;
    election_copied(head->election, place_now(&head->place), head->position,
                    works ? NULL : "it does not answer");
    heads_turn_soon(head);
}

static void copy(void *context, const char *address, bool diverged)
{
    struct sim_head *head = context;
    require(!head->disk_is_busy && !head->core, "a store is replaced while it is in use");
    require(!diverged || world.head.store_is_lost || heads.truce_until_us,
            "a store is set aside, though etcd has lost nothing");
    head->disk_is_busy = true;
    EACH (source, heads)
        if (strcmp(source->place.name, address) == 0)
            after(disk_time_us(), &head->place, copied, head,
                  head->incarnation * HEADS + (source - heads.items));
}

static void lead(void *context, int64_t term)
{
    struct sim_head *head = context;
    trace(&head->place, "LEADS in term %lld", (long long)term);
    struct coordinator_io io = {head,  send_bytes,     publish, close_connection,
                                store, search_history, NULL,    people_issue_token};
    struct coordinator_options options = world.plan.options;
    options.new_cluster = new_id();
    options.seed = (uint64_t)between(0, INT32_MAX);
    head->core = coordinator_new(&options, &io, place_now(&head->place));
    /* It may hear of its victory only after the next head has had one. */
    if (term > heads.newest_term) {
        require(head->batches_held == heads.batches_applied,
                "rule 4: %s takes over without all that was stored", head->place.name);
        coverage.takeovers += heads.newest_term != 0;
        heads.newest_term = term;
        world.head.core = head->core;
        world.head.incarnation++;
        EACH (item, world.items)
            item->coming_key = 0;
    }
    begin_input(head);
    struct error error;
    require(disk_load(&head->disk, head->core, &error), "rule 4: the store does not load: %s",
            error.message);
    coordinator_begin(head->core, place_now(&head->place));
    coordinator_set_watchers(head->core, world.plan.watchers);
    if (is_judged(head)) {
        shares_check_start();
        shares_add_users();
        people_add_users();
    }
    end_input(head);
}

static void end_core(struct sim_head *head, bool noticed)
{
    if (is_judged(head))
        world.head.core = NULL;
    coordinator_free(head->core);
    head->core = NULL;
    head->reign++;
    head->batch = 0;
    head->batch_is_new = head->batch_is_safe = false;
    head->search = NULL;
    network_lose_head(head, noticed);
}

static void stop_leading(void *context, const char *reason)
{
    require(*reason, "a head stops leading and does not say why");
    end_core(context, true);
}

static void ask(void *context, const struct etcd_request *request)
{
    if (survives(context))
        etcd_ask(context, request);
}

static void turn_core(struct sim_head *head, struct instant now)
{
    running = head;
    int64_t next_us = coordinator_turn(head->core, now);
    running = NULL;
    head->core_turn_us = place_world_us(&head->place, next_us);
    if (is_judged(head) && head->effects_until_crash) {
        world.head.resumes_at_once = next_us <= now.steady_us;
        check_coordinator();
        shares_check_turn();
    }
    if (head->batch_is_new)
        election_append(head->election, batches.items[head->batch - 1].bytes);
    head->batch_is_new = false;
}

static void turn(void *subject, int64_t planned_us)
{
    struct sim_head *head = subject;
    if (planned_us != head->place.turn_us)
        return;
    head->place.turn_us = NEVER_US;
    struct instant now = place_now(&head->place);
    if (head->core && head->core_turn_us <= world.now_us &&
        election_is_confirmed(head->election, now))
        turn_core(head, now);
    int64_t next_us = place_world_us(&head->place, election_turn(head->election, now));
    if (!head->effects_until_crash) {
        heads_crash(head);
        return;
    }
    if (head->batch_is_safe) {
        head->batch = 0;
        head->batch_is_safe = false;
        begin_input(head);
        coordinator_stored(head->core, now, NULL);
        end_input(head);
    }
    if (election_is_confirmed(head->election, now))
        next_us = MIN(next_us, head->core_turn_us);
    place_turn_by(&head->place, next_us, turn, head);
}

void heads_turn_soon(struct sim_head *head)
{
    place_turn_by(&head->place, world.now_us + between(0, 500), turn, head);
}

static void start(void *subject, int64_t incarnation)
{
    struct sim_head *head = subject;
    if (incarnation != head->incarnation || head->election)
        return;
    trace(&head->place, "starts, with %lld batches", (long long)head->batches_held);
    struct election_options options = {.address = head->place.name,
                                       .seed = (uint64_t)between(0, INT32_MAX),
                                       .position = head->position,
                                       .ran_alone = head->has_backup,
                                       .replaces_log = head->has_backup,
                                       .may_begin = !heads.batches_applied,
                                       .confirmation_us = world.plan.options.overlap_us,
                                       .chunk_bytes = heads.chunk_bytes,
                                       .most_log_bytes = heads.most_log_bytes};
    head->has_backup = false;
    head->effects_until_crash = -1;
    head->place.paused_until_us = 0;
    head->election =
        election_new(&options, &(struct election_io){head, ask, apply, copy, lead, stop_leading});
    heads_turn_soon(head);
}

void heads_start(void)
{
    EACH (head, heads) {
        head->effects_until_crash = -1;
        start(head, head->incarnation);
    }
}

static void hear_of_loss(void *subject, int64_t lost)
{
    struct sim_head *head = subject;
    if (!head->election)
        return;
    election_lost(head->election, place_now(&head->place), heads.items[lost].place.name);
    heads_turn_soon(head);
}

void heads_report_lost(struct sim_head *head)
{
    trace(&head->place, "is reported LOST");
    EACH (other, heads)
        if (other != head)
            after(between(50, 2000), &other->place, hear_of_loss, other, head - heads.items);
}

static void stop(struct sim_head *head, bool noticed)
{
    end_core(head, noticed);
    election_free(head->election);
    head->election = NULL;
    head->incarnation++;
    head->disk_is_busy = false;
    head->place.turn_us = NEVER_US;
}

void heads_crash(struct sim_head *head)
{
    if (!head->election)
        return;
    trace(&head->place, "CRASHES");
    coverage.head_crashes++;
    bool noticed = chance(70);
    stop(head, noticed);
    if (noticed)
        heads_report_lost(head);
    after(between(1000, chance(50) ? SECONDS(0.3) : SECONDS(6)), NULL, start, head,
          head->incarnation);
}

void heads_restore_backup(void)
{
    EACH (head, heads)
        stop(head, true);
    head_lose_store(true);
    struct sim_head *chosen = PICK(heads);
    disk_wipe(&chosen->disk);
    chosen->disk = disk_copy(&world.head.disk);
    chosen->position = (struct log_position){0};
    chosen->batches_held = ++heads.batches_applied;
    chosen->has_backup = true;
    EACH (head, heads)
        after(head == chosen ? 0 : SECONDS(0.5), NULL, start, head, head->incarnation);
}

bool heads_are_parted(const struct sim_head *head, const struct place *place)
{
    return place->parted_until_us[head - heads.items] > world.now_us;
}

struct sim_head *heads_find_leader(const struct place *from)
{
    int64_t first = between(0, HEADS - 1);
    for (int64_t i = 0; i < HEADS; i++) {
        struct sim_head *head = &heads.items[(first + i) % HEADS];
        if (head->core && head->place.paused_until_us <= world.now_us &&
            !heads_are_parted(head, from))
            return head;
    }
    return NULL;
}

void heads_receive(struct sim_head *head, struct principal principal, uint32_t connection,
                   struct bytes bytes)
{
    begin_input(head);
    coordinator_receive(head->core, place_now(&head->place), connection, principal, bytes);
    end_input(head);
}

void heads_disconnected(struct sim_head *head, uint32_t connection, bool by_peer)
{
    begin_input(head);
    coordinator_disconnected(head->core, place_now(&head->place), connection, by_peer);
    end_input(head);
}

const char *heads_unsettled(void)
{
    EACH (head, heads) {
        if (!head->election || head->batches_held != heads.batches_applied)
            return "a head has not caught up";
        if (head->core && (!is_judged(head) || head->batch || head->search ||
                           head->core_turn_us <= world.now_us + 1000))
            return "a leader is not at rest";
    }
    return etcd_log_is_empty() ? NULL : "the log has not been trimmed";
}

/* Their wall clocks are a little apart, and drift further. */
void heads_init(void)
{
    heads.count = HEADS;
    heads.chunk_bytes = chance(50) ? (uint32_t)between(10, 60) : 0;
    heads.most_log_bytes = chance(50) ? between(1, 20000) : 0;
    world.head.clock_misled = true;
    EACH (head, heads) {
        place_init(&head->place, "head", (uint32_t)(head - heads.items) + 1);
        head->place.wall_offset_ms =
            between(-3000, 3000) - head->place.clock_offset_us / MILLISECOND_US;
    }
    heads_start();
}

void heads_free(void)
{
    EACH (head, heads) {
        stop(head, false);
        disk_wipe(&head->disk);
    }
    heads = (struct sim_heads){0};
    VECTOR_FREE(batches);
    arena_clear(&batch_memory);
    etcd_free();
}
