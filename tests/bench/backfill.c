/*
 * bench-backfill philly.csv: replays the trace as jobs of one user through the real cores, at two
 * loads and with three kinds of time limit, beside the models of textbook.c. docs/performance.md
 * has the method.
 */
#include "coordinator/core/state/state.h"
#include "tests/bench/textbook.h"

#include <math.h>
#include <stdio.h>

enum {
    LARGE_GPUS = 16,
};

struct rank {
    struct bare_node *node;
    struct rank_key key;
    int64_t end_us;
};

static struct {
    int64_t began_us;
    int64_t *starts_s;
    uint32_t started;
    VECTOR(struct rank) ranks;
} replay;

static bool start_rank(void *context, const struct rank_start *start, struct error *error)
{
    (void)error;
    uint32_t number = philly_number(start->key.round.job);
    int64_t now_us = cluster.now.steady_us;
    replay.starts_s[number] = (now_us - replay.began_us) / US_A_SECOND;
    replay.started += start->key.rank == 0;
    VECTOR_PUSH(replay.ranks,
                (struct rank){context, start->key,
                              now_us + philly.jobs.items[number].duration_s * US_A_SECOND});
    return true;
}

static uint16_t take_port(void *context)
{
    (void)context;
    return 1;
}

static void equip(struct agent_io *io)
{
    io->start = start_rank;
    io->take_port = take_port;
}

static void submit(uint32_t number, int64_t limit_factor)
{
    static const char *command[] = {"train"};
    const struct philly_job *job = &philly.jobs.items[number];
    struct resource gpus = {RESOURCE_GPU, AMOUNT_ONE * howmany(job->gpus, job->bundles)};
    struct group_spec group = {
        .bundles = {&(struct bundle_run){job->bundles, .resources = {&gpus, 1}}, 1}};
    struct job_spec spec = {.detached = true,
                            .group = id_random(),
                            .own_group = &group,
                            .ranks = job->bundles,
                            .resources = {&gpus, 1},
                            .time_limit_ms = {limit_factor > 0, job->duration_s * limit_factor *
                                                                    US_A_SECOND / MILLISECOND_US},
                            .launch.command = {command, 1}};
    cluster_call((struct operation){OPERATION_JOB_SUBMIT,
                                    .job_submit = {.id = philly_id(number), .spec = spec}});
}

/* Gives the time of the next end. */
static int64_t end_ranks(void)
{
    uint32_t kept = 0;
    EACH (rank, replay.ranks) {
        if (rank->end_us > cluster.now.steady_us) {
            replay.ranks.items[kept++] = *rank;
            continue;
        }
        agent_rank_ended(rank->node->agent, rank->key, &(struct rank_outcome){.end = END_EXITED});
        agent_turn(rank->node->agent, cluster.now);
    }
    replay.ranks.count = kept;
    cluster_settle();
    int64_t next_us = NEVER_US;
    EACH (rank, replay.ranks)
        next_us = MIN(next_us, rank->end_us);
    return next_us;
}

static void gangway_replay(uint32_t nodes, int64_t limit_factor, int64_t *starts_s)
{
    philly_begin(nodes, equip);
    replay.began_us = cluster.now.steady_us;
    replay.starts_s = starts_s;
    replay.started = 0;
    for (uint32_t next = 0; replay.started < philly.jobs.count;) {
        int64_t due_us = MIN(end_ranks(), cluster.due_us);
        int64_t arrival_us = next < philly.jobs.count
                                 ? replay.began_us + philly.jobs.items[next].arrival_s * US_A_SECOND
                                 : NEVER_US;
        if (arrival_us <= cluster.now.steady_us)
            submit(next++, limit_factor);
        else
            cluster_pass(MIN(due_us, arrival_us) - cluster.now.steady_us);
    }
    VECTOR_FREE(replay.ranks);
    cluster_end();
}

static void print_row(double load, const char *limits, const char *policy, uint32_t nodes,
                      const int64_t *starts_s)
{
    double *waits = must_allocate(philly.jobs.count, sizeof(double));
    double sum = 0;
    double longest_of_large = 0;
    double gpu_seconds = 0;
    for (uint32_t i = 0; i < philly.jobs.count; i++) {
        const struct philly_job *job = &philly.jobs.items[i];
        sum += waits[i] = (double)(starts_s[i] - job->arrival_s) / HOUR_S;
        if (job->gpus >= LARGE_GPUS)
            longest_of_large = MAX(longest_of_large, waits[i]);
        int64_t ran_s = MIN(job->duration_s, philly.last_arrival_s - starts_s[i]);
        gpu_seconds += (double)(MAX(ran_s, 0) * job->gpus);
    }
    printf("| %.0f %% | %s | %s | %.1f %% | %.2f | %.1f | %.1f |\n", 100 * load, limits, policy,
           100 * gpu_seconds / (double)(philly.last_arrival_s * nodes * BARE_AGENT_GPUS),
           sum / philly.jobs.count, percentile(waits, philly.jobs.count, 99), longest_of_large);
    fflush(stdout);
    free(waits);
}

static void compare_at(double load)
{
    static const struct {
        const char *title;
        int64_t factor;
    } limits[] = {{"none", 0}, {"exact", 1}, {"3 times", 3}};
    double gpus = 0;
    EACH (job, philly.jobs)
        gpus += (double)(job->duration_s * job->gpus) / (double)philly.last_arrival_s;
    uint32_t nodes = (uint32_t)round(gpus / load / BARE_AGENT_GPUS);
    int64_t *starts_s = must_allocate(philly.jobs.count, sizeof(int64_t));
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        textbook_replay(nodes, limits[i].factor, starts_s);
        print_row(load, limits[i].title, limits[i].factor ? "EASY" : "FCFS", nodes, starts_s);
        gangway_replay(nodes, limits[i].factor, starts_s);
        print_row(load, limits[i].title, "Gangway", nodes, starts_s);
    }
    free(starts_s);
}

int main(int count, char **words)
{
    if (count != 2 || !philly_read(words[1])) {
        fprintf(stderr, "usage: bench-backfill philly.csv\n");
        return EXIT_FAILURE;
    }
    printf(
        "| Load | Time limits | Queue | Use | Mean wait, hours | 99th percentile | Longest of 16 "
        "GPUs or more |\n| --- | --- | --- | --- | --- | --- | --- |\n");
    compare_at(0.7);
    compare_at(0.9);
    VECTOR_FREE(philly.jobs);
    return EXIT_SUCCESS;
}
