/*
 * What ranks write, and the judge of hang timeouts and of the signal before a time limit. A job is
 * stopped as hung only after its ranks were silent, and one that is silent for good is stopped.
 */
#include "tests/sim/sim.h"

enum {
    HANG_TIMEOUT_MS = 1500,
    WARNING_MS = 1000,
};

/* Clocks drift, and silence is counted in whole milliseconds. */
#define EARLIEST_US(duration_ms) ((duration_ms)*MILLISECOND_US * 95 / 100)

void limits_choose(struct job_spec *spec)
{
    static uint32_t code = 1;
    if (!spec->launch.command.count)
        return;
    spec->hang_timeout_ms = chance(20) ? HANG_TIMEOUT_MS : 0;
    spec->no_restart_on = (struct index_list){&code, chance(10)};
    if (spec->time_limit_ms.set && chance(60)) {
        spec->warning_signal = WARNING_SIGNAL;
        spec->warning_ms = WARNING_MS;
    }
    spec->requeue = spec->time_limit_ms.set && chance(50);
    item_find(spec->group)->requeues |= spec->requeue && spec->own_group;
}

static void note_life(struct item *job)
{
    job->longest_silence_us = MAX(job->longest_silence_us, world.now_us - job->active_us);
    job->active_us = world.now_us;
}

static void write_output(void *subject, int64_t number)
{
    struct machine *machine = subject;
    struct process *process = machine_find_process(machine, number);
    if (!process || process->gone)
        return;
    process->output_us = place_now(&machine->place).steady_us;
    /* A rank of an earlier attempt may still run on a node that the operator removed. */
    struct item *job = item_find(process->key.round.job);
    if (process->attempt == job->attempt)
        note_life(job);
    if (world.chaos && chance(90))
        after(between(0, chance(80) ? SECONDS(1) : SECONDS(2)), NULL, write_output, machine,
              number);
}

void limits_begin(struct machine *machine, const struct process *process)
{
    struct item *job = item_find(process->key.round.job);
    machine->failed_a_rank |= job->watches_for_hangs;
    note_life(job);
    if (job->ranks_started == UINT64_C(1) << process->key.rank)
        job->longest_silence_us = 0;
    if (job->watches_for_hangs && chance(80))
        after(between(0, SECONDS(1)), NULL, write_output, machine, process->number);
}

int64_t limits_last_output_us(void *context, struct rank_key key)
{
    EACH_IN_CHAIN (process, ((struct machine *)context)->processes, struct process, link)
        if (memcmp(&process->key, &key, sizeof(key)) == 0)
            return process->output_us;
    broken("an agent asked after a rank that it does not run");
}

void limits_check_stored(struct item *item, const struct job_record *record)
{
    const struct job_progress *progress = &record->progress;
    bool is_new =
        progress->cause != item->progress.cause || progress->attempt != item->progress.attempt;
    if (is_new && text_starts_with(record->entry.note, "it hung") && !item->misjudged) {
        coverage.hangs++;
        require(MAX(item->longest_silence_us, world.now_us - item->active_us) >=
                    EARLIEST_US(HANG_TIMEOUT_MS),
                "%s was stopped as hung while it wrote", NAME(item->id));
    }
    if (progress->requeued_serial != item->progress.requeued_serial) {
        coverage.requeues++;
        require(record->spec.requeue, "%s was requeued unasked", NAME(item->id));
    }
}

void limits_check_warning(const struct process *process)
{
    const struct item *job = item_find(process->key.round.job);
    coverage.warnings++;
    require(world.head.clock_misled ||
                world.now_us >= job->asked_us + EARLIEST_US(TIME_LIMIT_MS - WARNING_MS),
            "%s got the signal before its time limit too early", NAME(job->id));
}

const char *limits_unsettled(const struct job *job)
{
    return job->spec->hang_timeout_ms && job->progress.state == JOB_RUNNING
               ? "a job writes nothing, and is not stopped as hung"
               : NULL;
}
