/* The coordinator's shell and disk. A crash can come between any two of a turn's effects. */
#include "tests/sim/sim.h"

static struct head *const head = &world.head;

static bool has_crashed(void)
{
    return head->effects_until_crash == 0;
}

/* False if the crash comes before this effect. */
static bool survives(void)
{
    if (head->effects_until_crash > 0)
        head->effects_until_crash--;
    return !has_crashed();
}

static void send_bytes(void *context, uint32_t connection, struct bytes bytes)
{
    (void)context;
    if (survives())
        network_answer(connection, bytes);
}

/* A watcher that is there from the first broadcast on gets each later event once, and in order. */
static void watch_events(struct bytes bytes)
{
    struct arena arena = {0};
    struct envelope envelope;
    require(message_decode(bytes, &arena, &envelope, NULL), "a broadcast cannot be read");
    const struct event_page *page = &envelope.body.events;
    if (head->event_heard < 0)
        head->event_heard = page->items.count ? page->items.items[0].seq - 1 : page->newest;
    EACH (event, page->items)
        require(event->seq == ++head->event_heard,
                "a watcher has missed an event, or got it twice");
    arena_clear(&arena);
}

static void publish(void *context, enum broadcast broadcast, struct bytes bytes)
{
    (void)context;
    if (broadcast == BROADCAST_EVENTS && world.plan.watchers)
        watch_events(bytes);
    if (broadcast == BROADCAST_BEACON && survives())
        network_broadcast(NULL, bytes);
}

static void close_connection(void *context, uint32_t connection)
{
    (void)context;
    if (survives())
        network_close(connection);
}

static void start_again(void *subject, int64_t incarnation)
{
    (void)subject;
    if (incarnation == head->incarnation)
        head_start();
}

void head_crash(void)
{
    if (!head->core)
        return;
    trace(&head->place, "CRASHES");
    coverage.head_crashes++;
    EACH (item, world.items)
        item->coming_key = 0;
    coordinator_free(head->core);
    head->core = NULL;
    head->batch = NULL;
    head->search = NULL;
    head->place.turn_us = NEVER_US;
    network_lose_head(NULL, !world.chaos || chance(80));
    int64_t longest_us = chance(70) ? SECONDS(0.3) : SECONDS(6);
    after(between(1000, longest_us), NULL, start_again, NULL, ++head->incarnation);
}

static void turn(void *subject, int64_t planned_us)
{
    if (planned_us != head->place.turn_us)
        return;
    head->place.turn_us = NEVER_US;
    int64_t next_us = coordinator_turn(head->core, place_now(&head->place));
    if (has_crashed()) {
        head_crash();
        return;
    }
    head->resumes_at_once = next_us <= place_now(&head->place).steady_us;
    check_coordinator();
    shares_check_turn();
    place_turn_by(&head->place, place_world_us(&head->place, next_us), turn, subject);
}

/* Not always at once, so that a turn may have several inputs. */
static void turn_soon(void)
{
    shares_note_input();
    place_turn_by(&head->place, world.now_us + between(0, 500), turn, NULL);
}

/* The end of a write. A crash during it leaves the batch on the disk, or not. */
static void synced(void *subject, int64_t incarnation)
{
    (void)subject;
    if (incarnation != head->incarnation)
        return;
    bool fails = head->disk_full_until_us > world.now_us || head->store_vanished;
    if (survives() && !head->store_vanished && (!fails || head->writes_anyway)) {
        for (size_t i = 0; i < head->batch_count; i++)
            check_stored(&head->batch[i]);
        disk_write(&head->disk, head->batch, head->batch_count, NULL);
        shares_note_stored();
        head->jump_unstored &= head->batch_jumps != coverage.clock_jumps;
    }
    if (!survives()) {
        head_crash();
        return;
    }
    head->batch = NULL;
    coordinator_stored(head->core, place_now(&head->place),
                       fails ? &(struct error){ERROR_FAILED, "the disk is full"} : NULL);
    turn_soon();
}

static void store(void *context, const struct record_change *changes, size_t count)
{
    (void)context;
    require(!head->batch && !head->search, "the store has two tasks at once");
    head->batch = changes;
    head->batch_count = count;
    /* One that is offered again knows of no later jump of the clock. */
    if (!journal_is_failing(head->core)) {
        head->batch_jumps = coverage.clock_jumps;
        shares_note_batch();
    }
    bool slow = world.chaos && chance(2);
    coverage.slow_syncs += slow;
    int64_t longest_us = slow ? SECONDS(5) : chance(70) ? 500 : 20000;
    after(between(1, longest_us), &head->place, synced, NULL, head->incarnation);
}

static void searched(void *subject, int64_t incarnation)
{
    (void)subject;
    if (incarnation != head->incarnation)
        return;
    struct arena arena = {0};
    struct history_found found =
        disk_search(&head->disk, head->search, (uint32_t)between(1, 4), &arena);
    if (world.chaos && chance(3))
        found = (struct history_found){.failure = {ERROR_FAILED, "the disk cannot be read"}};
    coverage.rows_recalled += found.rows.count;
    head->search = NULL;
    coordinator_found(head->core, place_now(&head->place), &found);
    arena_clear(&arena);
    note_coming_keys();
    turn_soon();
}

static void search_history(void *context, const struct history_search *search)
{
    (void)context;
    require(!head->batch && !head->search, "the store has two tasks at once");
    head->search = search;
    int64_t longest_us = world.chaos && chance(2) ? SECONDS(2) : 500;
    after(between(1, longest_us), &head->place, searched, NULL, head->incarnation);
}

void head_start(void)
{
    struct coordinator_io io = {NULL,
                                send_bytes,
                                publish,
                                close_connection,
                                store,
                                search_history,
                                world.plan.powers_off ? health_power_off : NULL,
                                people_issue_token};
    if (head->core)
        return;
    trace(&head->place, "starts, with %u records", HASH_COUNT(head->disk.records));
    if (head->store_vanished)
        head_lose_store(false);
    head->clock_misled |= head->jump_unstored;
    head->incarnation++;
    head->effects_until_crash = -1;
    head->place.paused_until_us = 0;
    struct coordinator_options options = world.plan.options;
    options.new_cluster = new_id();
    options.seed = (uint64_t)between(0, INT32_MAX);
    head->core = coordinator_new(&options, &io, place_now(&head->place));
    head->event_heard = -1;
    struct error error;
    require(disk_load(&head->disk, head->core, &error), "rule 4: the store does not load: %s",
            error.message);
    coordinator_begin(head->core, place_now(&head->place));
    coordinator_set_watchers(head->core, world.plan.watchers);
    shares_check_start();
    shares_add_users();
    people_add_users();
    turn_soon();
}

void head_receive(struct principal principal, uint32_t connection, struct bytes bytes)
{
    coordinator_receive(head->core, place_now(&head->place), connection, principal, bytes);
    note_coming_keys();
    turn_soon();
}

void head_powered_off(struct id node, const char *failure)
{
    coordinator_powered_off(head->core, place_now(&head->place), node, failure);
    turn_soon();
}

void head_disconnected(uint32_t connection, bool by_peer)
{
    coordinator_disconnected(head->core, place_now(&head->place), connection, by_peer);
    turn_soon();
}

void head_jump_clock(int64_t by_ms)
{
    trace(&head->place, "has its CLOCK moved by %lld ms", (long long)by_ms);
    coverage.clock_jumps++;
    head->place.wall_offset_ms += by_ms;
    head->jump_unstored = true;
}

static void give_up_files(void *subject, int64_t detail)
{
    (void)subject, (void)detail;
    if (head->store_vanished)
        head_crash();
}

void head_lose_files(int64_t until_us)
{
    trace(&head->place, "has its store DELETED");
    coverage.stores_vanished++;
    head->store_vanished = true;
    after(until_us - world.now_us, NULL, give_up_files, NULL, 0);
}

void head_take_backup(void)
{
    trace(&head->place, "is backed up");
    disk_wipe(&head->backup);
    head->backup = disk_copy(&head->disk);
}

void head_lose_store(bool restore_backup)
{
    trace(&head->place, "%s", restore_backup ? "gets its BACKUP back" : "has its store WIPED");
    head->store_is_lost = true;
    head->store_vanished = false;
    head->clock_misled = true;
    disk_wipe(&head->disk);
    if (restore_backup)
        disk_restore(&head->disk, &head->backup);
    EACH (item, world.items)
        item->lost = true;
    EACH (client, world.clients)
        client_drop_calls(client);
}

void head_free(void)
{
    coordinator_free(head->core);
    disk_wipe(&head->disk);
    disk_wipe(&head->backup);
}
