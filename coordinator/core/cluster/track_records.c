/* A bounded table of programs, each with the last few nodes that ran it. */
#include "coordinator/core/cluster/track_records.h"

#include <ctype.h>

enum {
    KEPT_PROGRAMS = 1024,
    KEPT_RUNS = 16,
    HASHED_BYTES = 1024,
    /* An older job may have run an older version of the program. */
    COMPARABLE_MS = 10 * 60 * 1000,
    /* A job that is submitted this long after a failure may be of a mended program, or node. */
    TIME_TO_MEND_MS = 1000,
};

struct run {
    int64_t node; /* its serial; zero if there is no run */
    struct id job;
    int64_t submitted_at;
    enum run_news news;
    int64_t heard_at;
};

struct track_record {
    uint32_t program;
    uint32_t next; /* the run to be replaced */
    struct run runs[KEPT_RUNS];
    UT_hash_handle hh;
};

static size_t add_without_numbers(char *bytes, size_t size, const char *text)
{
    for (; text && *text && size < HASHED_BYTES; text++)
        if (!isdigit((unsigned char)*text) && *text != '.')
            bytes[size++] = *text;
    return size;
}

uint32_t program_of(const struct job_spec *spec)
{
    char bytes[HASHED_BYTES] = "";
    size_t size = add_without_numbers(bytes, 0, spec->user);
    size = add_without_numbers(bytes, size, spec->launch.directory);
    EACH (argument, spec->launch.command)
        size = add_without_numbers(bytes, size, *argument);
    uint32_t hash;
    HASH_VALUE(bytes, size, hash);
    return hash == ANY_PROGRAM ? ~hash : hash;
}

static struct track_record *find(const struct coordinator *core, uint32_t program)
{
    struct track_record *record;
    HASH_FIND(hh, core->blames.track_records, &program, sizeof(program), record);
    return record;
}

static struct track_record *use(struct coordinator *core, uint32_t program)
{
    struct track_record *record = find(core, program);
    if (!record && HASH_COUNT(core->blames.track_records) == KEPT_PROGRAMS)
        record = core->blames.track_records;
    if (record)
        HASH_DELETE(hh, core->blames.track_records, record);
    else
        record = NEW(struct track_record);
    if (record->program != program)
        *record = (struct track_record){.program = program};
    HASH_ADD(hh, core->blames.track_records, program, sizeof(program), record);
    return record;
}

static bool is_comparable(const struct run *run, int64_t submitted_at)
{
    return run->node && run->submitted_at >= submitted_at - COMPARABLE_MS;
}

/* That a job has started says little, and so replaces only news that is out of date. */
static bool replaces(const struct run *run, const struct run *known)
{
    return run->news != RUN_STARTED || known->news == RUN_STARTED ||
           !is_comparable(known, run->submitted_at) ||
           (known->news == RUN_FAILED && run->submitted_at >= known->heard_at + TIME_TO_MEND_MS);
}

static void add_run(struct track_record *record, struct run run)
{
    struct run *known = record->runs;
    while (known < record->runs + KEPT_RUNS && known->node != run.node)
        known++;
    if (known == record->runs + KEPT_RUNS)
        record->runs[record->next++ % KEPT_RUNS] = run;
    else if (replaces(&run, known))
        *known = run;
}

void track_record_add(struct coordinator *core, const struct job *job, const struct node *node,
                      enum run_news news)
{
    struct run run = {node->entry.stored.serial, job->entry.id, job->progress.created_at, news,
                      core->now.wall_ms};
    add_run(use(core, job->program), run);
    add_run(use(core, ANY_PROGRAM), run);
}

void track_record_withdraw(struct coordinator *core, const struct job *job)
{
    struct track_record *records[] = {find(core, job->program), find(core, ANY_PROGRAM)};
    for (size_t i = 0; i < COUNT_OF(records); i++)
        for (size_t j = 0; records[i] && j < KEPT_RUNS; j++) {
            struct run *run = &records[i]->runs[j];
            if (run->news != RUN_FAILED && id_equal(run->job, job->entry.id))
                *run = (struct run){0};
        }
}

struct comparison track_record_elsewhere(const struct coordinator *core, uint32_t program,
                                         const struct node *node, int64_t submitted_at)
{
    struct comparison comparison = {0};
    const struct track_record *record = find(core, program);
    for (size_t i = 0; record && i < KEPT_RUNS; i++) {
        const struct run *run = &record->runs[i];
        if (run->node != node->entry.stored.serial && is_comparable(run, submitted_at))
            ++*(run->news == RUN_FAILED ? &comparison.failed : &comparison.good);
    }
    return comparison;
}

void track_records_free(struct coordinator *core)
{
    struct track_record *record = core->blames.track_records;
    HASH_CLEAR(hh, core->blames.track_records);
    for (struct track_record *next; record; record = next) {
        next = record->hh.next;
        free(record);
    }
}
