/* What goes wrong, at random, while there is chaos. */
#include "tests/sim/heads.h"

/* Mostly short of the node timeout or around it, sometimes far past it. */
int64_t fault_end_us(void)
{
    int64_t longest_us = !world.plan.loose_cables && chance(75) ? SECONDS(3) : SECONDS(10);
    int64_t end_us = world.now_us + between(1000, longest_us);
    return MIN(end_us, world.plan.chaos_us);
}

static void cut_off(struct place *place, int64_t until_us, bool mute, bool deaf)
{
    trace(place, "is CUT OFF (%s%s) until %.3f", mute ? "mute" : "", deaf ? " deaf" : "",
          (double)until_us / SECOND_US);
    if (mute)
        place->mute_until_us = MAX(place->mute_until_us, until_us);
    if (deaf)
        place->deaf_until_us = MAX(place->deaf_until_us, until_us);
}

static void partition(struct place *place)
{
    int64_t ways = between(1, 3);
    cut_off(place, fault_end_us(), ways & 1, ways & 2);
}

static void pause_place(struct place *place)
{
    int64_t until_us = fault_end_us();
    place->paused_until_us = MAX(place->paused_until_us, until_us);
    trace(place, "is PAUSED until %.3f", (double)place->paused_until_us / SECOND_US);
}

static void isolate_head(void)
{
    /* A node that misses the gap between two of these was really silent while others were heard. */
    int64_t last_us = world.clients.items[0].place.mute_until_us;
    if (world.plan.head_faults_only && last_us && world.now_us < last_us + SECONDS(5))
        return;
    /* Nor can the head tell its own trouble from a node's until it has stored the others. */
    uint32_t stored_nodes = 0;
    for (const struct record *record = world.head.disk.records; record; record = record->hh.next)
        stored_nodes += record->key >> RECORD_SERIAL_BITS == RECORD_NODE;
    if (world.plan.head_faults_only && stored_nodes < world.machines.count)
        return;
    int64_t until_us = fault_end_us();
    EACH (machine, world.machines)
        if (!machine->is_the_head)
            cut_off(&machine->place, until_us, true, true);
    EACH (client, world.clients)
        cut_off(&client->place, until_us, true, true);
}

static void harm_head(void)
{
    struct head *head = &world.head;
    int64_t roll = between(0, 99);
    if (roll < 8) {
        head_jump_clock(between(2000, 100000000) * (chance(70) ? 1 : -1));
    } else if (roll < 12 && head->core) {
        coordinator_set_lack_of_room(head->core, chance(50) ? "the disk is nearly full" : NULL);
    } else if (roll < 45) {
        head->effects_until_crash = between(1, 12);
    } else if (roll < 55) {
        head_crash();
    } else if (roll < 70) {
        pause_place(&head->place);
    } else if (roll < 85) {
        head->disk_full_until_us = fault_end_us();
        head->writes_anyway = chance(25);
        trace(&head->place, "has a FULL DISK until %.3f",
              (double)head->disk_full_until_us / SECOND_US);
    } else if (roll < 95 && world.machines.count >= 3) {
        isolate_head();
    } else if (world.plan.may_wipe && chance(50)) {
        head_lose_files(fault_end_us());
    } else if (world.plan.may_wipe) {
        head_crash();
        head_lose_store(false);
    }
}

static void remove_node(const struct machine *machine)
{
    struct client *client = PICK(world.clients);
    if (!client->alive || client->leaving)
        return;
    VECTOR_PUSH(world.removed_nodes, machine->last_node);
    client_call(client, NULL,
                &(struct operation){OPERATION_NODE_REMOVE, .node_remove = {machine->last_node}});
}

static void harm_machine(struct machine *machine)
{
    int64_t roll = between(0, 99);
    if (world.plan.bad_hardware && chance(50))
        health_harm(machine, fault_end_us());
    else if (machine->processes.count && chance(30))
        machine_harm_rank(machine, fault_end_us());
    else if (roll < 35)
        partition(&machine->place);
    else if (roll < 50)
        pause_place(&machine->place);
    else if (roll < 65)
        machine_kill_agent(machine);
    else if (roll < 75)
        machine_lose_power(machine);
    else if (roll < 82)
        machine_stop_agent(machine);
    else if (roll < 86)
        remove_node(machine);
    else if (roll < 90)
        machine->refuses_ports = !machine->refuses_ports;
    else
        dialer_reset(&machine->dialer);
}

static void harm_client(struct client *client)
{
    int64_t roll = between(0, 99);
    if (roll < 25)
        partition(&client->place);
    else if (roll < 40)
        pause_place(&client->place);
    else if (roll < 70)
        client_vanish(client, chance(50));
    else
        dialer_reset(&client->dialer);
}

static void strike(void *subject, int64_t detail)
{
    if (!world.chaos)
        return;
    /* Often right after the last, so that faults meet the recovery from others. */
    int64_t longest_us = chance(30) ? 20000 : 2 * world.plan.fault_period_us;
    after(between(0, longest_us), NULL, strike, subject, detail);
    if (heads_strand_a_node())
        return;
    /* It is no fault, so it comes beside them, also where nothing may be lost. */
    if (chance(40))
        machine_restart_agent(PICK(world.machines));
    int64_t roll = between(0, 99);
    if (world.plan.standbys && (chance(50) || roll < 30 || world.plan.head_faults_only))
        heads_harm();
    else if (world.plan.loose_cables && chance(60))
        partition(&PICK(world.machines)->place);
    else if (roll < 30 || world.plan.head_faults_only)
        harm_head();
    else if (roll < 85)
        harm_machine(PICK(world.machines));
    else
        harm_client(PICK(world.clients));
}

void faults_begin(void)
{
    after(between(SECONDS(0.3), SECONDS(2)), NULL, strike, NULL, 0);
}

void faults_end(void)
{
    trace(NULL, "the faults end");
    world.chaos = false;
    world.head.effects_until_crash = -1;
    (world.plan.standbys ? heads_start : head_start)();
    EACH (machine, world.machines) {
        machine->refuses_ports = false;
        machine_start(machine);
    }
}
