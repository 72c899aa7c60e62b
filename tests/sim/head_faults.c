/* What befalls several heads and their etcd. None of it may lose anything that was acknowledged. */
#include "tests/sim/heads.h"

#define TRUCE_US SECONDS(8)

bool heads_are_at_risk(void)
{
    return world.chaos && world.now_us >= heads.truce_until_us;
}

static struct sim_head *pick_victim(void)
{
    EACH (head, heads)
        if (head->core && head->core == world.head.core && chance(70))
            return head;
    return PICK(heads);
}

static void cut_off_from_etcd(struct sim_head *head, int64_t until_us)
{
    int64_t ways = between(1, 3);
    trace(&head->place, "is CUT OFF from etcd (%s%s) until %.3f", ways & 1 ? "mute" : "",
          ways & 2 ? " deaf" : "", (double)until_us / SECOND_US);
    if (ways & 1)
        head->place.mute_until_us = MAX(head->place.mute_until_us, until_us);
    if (ways & 2)
        head->place.deaf_until_us = MAX(head->place.deaf_until_us, until_us);
}

static void part(struct place *place, const struct sim_head *head, int64_t until_us)
{
    trace(place, "is PARTED from %s until %.3f", head->place.name, (double)until_us / SECOND_US);
    place->parted_until_us[head - heads.items] = until_us;
}

/* The network splits. The head is without etcd, and with some of the nodes and clients. */
static void split(struct sim_head *head)
{
    int64_t until_us = fault_end_us();
    cut_off_from_etcd(head, until_us);
    if (world.plan.head_faults_only)
        return;
    EACH (machine, world.machines)
        if (chance(65))
            part(&machine->place, head, until_us);
    EACH (client, world.clients)
        if (chance(50))
            part(&client->place, head, until_us);
}

static bool runs_fenced_rank(const struct machine *machine)
{
    EACH_IN_CHAIN (process, machine->processes, struct process, link)
        if (process->fence_after_us && process->end_us == NEVER_US && !process->orphaned)
            return true;
    return false;
}

/* The leader is left with one node, and goes on renewing its fences. Clients reach both sides. */
static void strand(struct sim_head *leader, const struct machine *stranded)
{
    int64_t until_us = heads.stranded_until_us = world.plan.chaos_us;
    cut_off_from_etcd(leader, until_us);
    EACH (machine, world.machines)
        EACH (head, heads)
            if ((head == leader) != (machine == stranded))
                part(&machine->place, head, until_us);
}

bool heads_strand_a_node(void)
{
    if (!world.plan.long_overlaps)
        return false;
    EACH (head, heads)
        EACH (machine, world.machines)
            if (!heads.stranded_until_us && head->core && head->core == world.head.core &&
                runs_fenced_rank(machine))
                strand(head, machine);
    if (heads.stranded_until_us)
        dialer_reset(&PICK(world.clients)->dialer);
    return heads.stranded_until_us;
}

static bool is_well(const struct sim_head *head)
{
    const struct place *place = &head->place;
    return head->election && head->effects_until_crash < 0 && !head->disk_is_busy &&
           MAX(MAX(place->paused_until_us, head->disk_full_until_us),
               MAX(place->mute_until_us, place->deaf_until_us)) +
                   ELECTION_REQUEST_TIMEOUT_US <
               world.now_us;
}

static bool holds_everything(const struct sim_head *head)
{
    return head->batches_held == heads.batches_applied;
}

/* While some store has everything, and its head is there to say so. */
static void lose_etcd(void)
{
    bool is_held = false;
    EACH (head, heads) {
        if (!is_well(head) || !head->position.term || (head->core && head->core != world.head.core))
            return;
        struct election_view view = election_view(head->election, place_now(&head->place));
        if (view.term != heads.newest_term)
            return;
        is_held |= holds_everything(head) && view.role != ELECTION_COPYING;
    }
    if (is_held && etcd_lose_keys())
        heads.truce_until_us = world.now_us + TRUCE_US;
}

static void lose_disk(struct sim_head *head)
{
    EACH (other, heads) {
        if (other == head || !holds_everything(other))
            continue;
        heads_crash(head);
        trace(&head->place, "has its store WIPED");
        disk_wipe(&head->disk);
        head->position = (struct log_position){0};
        head->batches_held = 0;
        return;
    }
}

void heads_harm(void)
{
    if (!heads_are_at_risk())
        return;
    struct sim_head *head = pick_victim();
    int64_t roll = between(0, 99);
    if (world.plan.may_wipe && chance(50)) {
        if (chance(30))
            etcd_take_snapshot();
        else
            lose_etcd();
    } else if (roll < 25) {
        split(head);
        if (chance(50))
            heads_report_lost(head);
    } else if (roll < 40) {
        head->effects_until_crash = between(1, 20);
    } else if (roll < 50) {
        heads_crash(head);
    } else if (roll < 65) {
        head->place.paused_until_us = fault_end_us();
        trace(&head->place, "is PAUSED until %.3f",
              (double)head->place.paused_until_us / SECOND_US);
    } else if (roll < 75) {
        heads_report_lost(head);
    } else if (roll < 83) {
        etcd_lose_quorum(fault_end_us());
    } else if (roll < 91) {
        head->disk_full_until_us = fault_end_us();
        trace(&head->place, "has a FULL DISK until %.3f",
              (double)head->disk_full_until_us / SECOND_US);
    } else {
        lose_disk(head);
    }
}
