/* Marking records as changed. persist/journal.c writes them. */
#include "coordinator/core/state/changes.h"
#include "coordinator/core/state/state.h"

#define JOURNAL_DELAY_US SECOND_US
#define POSTPONEMENT_US (100 * MILLISECOND_US)

int64_t record_key(enum record_kind kind, int64_t serial)
{
    return (int64_t)kind << RECORD_SERIAL_BITS | serial;
}

static void delay_passed(struct coordinator *core, struct timer *timer)
{
    (void)timer;
    core->journal.urgent = true;
}

void journal_start_delay(struct coordinator *core)
{
    if (!timer_is_set(&core->journal.delay))
        timer_set(&core->timers, &core->journal.delay, core->now.steady_us + JOURNAL_DELAY_US,
                  delay_passed);
}

static void add_changed(struct journal *journal, struct stored *stored)
{
    if (stored->postponed)
        chain_remove(&journal->postponed, &stored->changed);
    stored->postponed = false;
    chain_append(&journal->changed, &stored->changed);
}

void journal_change(struct coordinator *core, struct stored *stored)
{
    add_changed(&core->journal, stored);
    core->journal.urgent = true;
}

void journal_note(struct coordinator *core, struct stored *stored)
{
    add_changed(&core->journal, stored);
    journal_start_delay(core);
}

void journal_hurry(struct coordinator *core)
{
    EACH_IN_CHAIN (stored, core->journal.postponed, struct stored, changed)
        add_changed(&core->journal, stored);
    core->journal.urgent |= core->journal.changed.count > 0;
}

static void postponement_passed(struct coordinator *core, struct timer *timer)
{
    (void)timer;
    journal_hurry(core);
}

void journal_postpone(struct coordinator *core, struct stored *stored)
{
    struct journal *journal = &core->journal;
    if (stored->postponed || chain_holds(&journal->changed, &stored->changed))
        return;
    stored->postponed = true;
    chain_append(&journal->postponed, &stored->changed);
    if (!timer_is_set(&journal->postponement))
        timer_set(&core->timers, &journal->postponement, core->now.steady_us + POSTPONEMENT_US,
                  postponement_passed);
}

void journal_submitted(struct coordinator *core)
{
    struct loop_of_submissions *loop = &core->journal.loop;
    loop->runs = core->now.steady_us < loop->until_us;
    loop->revision = journal_next_revision(core);
}

void journal_end_rest(struct coordinator *core)
{
    timer_cancel(&core->timers, &core->journal.loop.rest);
}

void journal_unmark(struct coordinator *core, struct stored *stored)
{
    chain_remove(stored->postponed ? &core->journal.postponed : &core->journal.changed,
                 &stored->changed);
}

void journal_delete(struct coordinator *core, struct stored *stored)
{
    journal_unmark(core, stored);
    VECTOR_PUSH(core->journal.deleted, record_key(stored->kind, stored->serial));
    core->journal.urgent = true;
}

int64_t journal_next_revision(const struct coordinator *core)
{
    return core->counters.revision + (core->journal.batch.count > 0) + 1;
}

int64_t journal_needed_revision(const struct coordinator *core)
{
    return journal_next_revision(core) - !core->journal.urgent;
}

int64_t gate_update(const struct coordinator *core, struct gate *gate, int64_t count)
{
    int64_t stored = core->counters.revision;
    int64_t needed = journal_needed_revision(core);
    if (gate->revision <= stored)
        gate->open = gate->waiting;
    /* Later items must not put off those that wait already, or a busy store would starve them. */
    if (gate->open == gate->waiting || gate->revision == needed) {
        gate->waiting = count;
        gate->revision = needed;
    }
    if (needed == stored)
        gate->open = count;
    return gate->open;
}

void gate_pass(struct gate *gate, int64_t count)
{
    gate->open = MAX(gate->open - count, 0);
    gate->waiting = MAX(gate->waiting - count, 0);
}

bool journal_is_failing(const struct coordinator *core)
{
    return core->journal.failure.code != ERROR_NONE;
}
