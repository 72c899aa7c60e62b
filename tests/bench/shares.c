/*
 * bench-shares philly.csv: replays the trace through the real cores, with its virtual clusters as
 * teams, in three ways: with shares, in fixed partitions, and in one plain queue.
 * docs/performance.md has the method.
 */
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/state/state.h"
#include "tests/bench/philly.h"

#include <math.h>
#include <stdio.h>

#define LOAD 0.65 /* of a team's nodes, on average */
#define DAY_S INT64_C(86400)

enum {
    MOST_TEAMS = 32,
    LEAST_JOBS_SHOWN = 100,
    BUSY_FROM_DAY = 14,
    BUSY_UNTIL_DAY = 70,
};

enum policy {
    SHARES,
    PARTITIONS,
    ONE_QUEUE,
    POLICIES,
};

struct traced_team {
    char name[16];
    uint32_t jobs;
    uint32_t nodes;
    double gpu_seconds;
};

struct traced_job {
    const struct philly_job *traced;
    struct traced_team *team;

    struct id id;
    int64_t left_us;
    int64_t end_us; /* while it runs */
    double wait_s[POLICIES];
    struct chain_link running;
};

static struct {
    struct traced_team items[MOST_TEAMS];
    uint32_t count;
} teams;
static VECTOR(struct traced_job) jobs;
static struct period {
    const char *title;
    int64_t from_s;
    int64_t until_s;
    double gpu_seconds[POLICIES];
} periods[] = {{.title = "up to the last arrival"},
               {"days 15 to 70", BUSY_FROM_DAY *DAY_S, .until_s = BUSY_UNTIL_DAY * DAY_S}};
static uint32_t preemptions[POLICIES];

static struct traced_team *team_called(const char *name)
{
    EACH (team, teams)
        if (strcmp(team->name, name) == 0)
            return team;
    assert(teams.count < MOST_TEAMS);
    snprintf(teams.items[teams.count].name, sizeof(teams.items->name), "%s", name);
    return &teams.items[teams.count++];
}

static void form_teams(void)
{
    EACH (traced, philly.jobs) {
        struct traced_team *team = team_called(traced->team);
        team->jobs++;
        team->gpu_seconds += (double)(traced->duration_s * traced->gpus);
        team->nodes = MAX(team->nodes, traced->bundles);
        VECTOR_PUSH(jobs, (struct traced_job){.traced = traced, .team = team});
    }
    EACH (team, teams)
        team->nodes =
            MAX(team->nodes, (uint32_t)round(team->gpu_seconds / (double)philly.last_arrival_s /
                                             LOAD / BARE_AGENT_GPUS));
}

static void begin(uint32_t nodes, bool has_teams)
{
    philly_begin(nodes, NULL);
    for (uint32_t i = 0; has_teams && i < teams.count; i++) {
        const char *name = teams.items[i].name;
        struct resource gpus = {RESOURCE_GPU, AMOUNT_ONE * teams.items[i].nodes * BARE_AGENT_GPUS};
        struct team_terms terms = {
            name, {&gpus, 1}, .min_runtime_ms = DEFAULT_MIN_RUNTIME_MS / SPEED};
        cluster_call((struct operation){
            OPERATION_TEAM_SET, .team_set = {terms, .guarantee = true, .min_runtime = true}});
        user_put(cluster.coordinator, &(struct user_record){name, name, name, .key = id_random()});
    }
}

/* Past the table of operations, since the bare cluster's one client has the cluster's token. */
static void submit(struct traced_job *job, bool has_teams)
{
    job->id = philly_id((uint32_t)(job - jobs.items));
    job->left_us = job->traced->duration_s * US_A_SECOND;
    uint32_t bundles = job->traced->bundles;
    struct resource gpus = {RESOURCE_GPU, AMOUNT_ONE * howmany(job->traced->gpus, bundles)};
    const char *user = has_teams ? job->team->name : "";
    struct group_spec spec = {
        .user = user,
        .account = user,
        .detached = true,
        .bundles = {&(struct bundle_run){bundles, .resources = {&gpus, 1}}, 1}};
    group_create(cluster.coordinator, job->id, &spec);
    cluster.due_us = cluster.now.steady_us;
    cluster_settle();
}

/* Starts and stops jobs as their groups are created and preempted. */
static void follow_events(int64_t *seen, struct chain *running, enum policy policy)
{
    const struct coordinator *core = cluster.coordinator;
    assert(core->counters.event - *seen < KEPT_EVENTS);
    while (*seen < core->counters.event) {
        const struct event *event = core->events.ring[++*seen % KEPT_EVENTS];
        if (event->kind != EVENT_GROUP)
            continue;
        struct traced_job *job = &jobs.items[philly_number(event->id)];
        bool runs = chain_holds(running, &job->running);
        if (!runs && strcmp(event->state, "CREATED") == 0) {
            job->end_us = cluster.now.steady_us + job->left_us;
            chain_append(running, &job->running);
        } else if (runs && strcmp(event->state, "RESCHEDULING") == 0) {
            job->left_us = job->end_us - cluster.now.steady_us;
            chain_remove(running, &job->running);
            preemptions[policy]++;
        }
    }
}

static void count_use(enum policy policy, uint32_t gpus, int64_t from_us, int64_t until_us)
{
    for (struct period *period = periods; period < periods + COUNT_OF(periods); period++) {
        int64_t span_us = MIN(until_us, period->until_s * US_A_SECOND) -
                          MAX(from_us, period->from_s * US_A_SECOND);
        period->gpu_seconds[policy] += (double)(MAX(span_us, 0) * gpus) / US_A_SECOND;
    }
}

/* Of one team's jobs, or of all. */
static void replay(enum policy policy, const struct traced_team *only, uint32_t nodes)
{
    begin(nodes, policy == SHARES);
    int64_t began_us = cluster.now.steady_us;
    int64_t seen = cluster.coordinator->counters.event;
    struct chain running = {0};
    uint32_t unfinished = only ? only->jobs : jobs.count;
    for (uint32_t next = 0; unfinished;) {
        int64_t now_us = cluster.now.steady_us;
        int64_t due_us = NEVER_US;
        for (; next < jobs.count; next++) {
            struct traced_job *job = &jobs.items[next];
            if (only && job->team != only)
                continue;
            if (began_us + job->traced->arrival_s * US_A_SECOND > now_us) {
                due_us = began_us + job->traced->arrival_s * US_A_SECOND;
                break;
            }
            submit(job, policy == SHARES);
        }
        follow_events(&seen, &running, policy);
        EACH_IN_CHAIN (job, running, struct traced_job, running) {
            if (job->end_us > now_us)
                continue;
            chain_remove(&running, &job->running);
            job->wait_s[policy] = (double)(now_us - began_us) / US_A_SECOND -
                                  (double)(job->traced->arrival_s + job->traced->duration_s);
            unfinished--;
            cluster_call((struct operation){OPERATION_GROUP_REMOVE, .group_remove = {job->id}});
        }
        follow_events(&seen, &running, policy);
        uint32_t gpus = 0;
        EACH_IN_CHAIN (job, running, struct traced_job, running) {
            gpus += job->traced->gpus;
            due_us = MIN(due_us, job->end_us);
        }
        due_us = MIN(due_us, cluster.due_us);
        count_use(policy, gpus, now_us - began_us, due_us - began_us);
        cluster_pass(due_us - now_us);
    }
    cluster_end();
}

static void print_waits(const struct traced_team *only, uint32_t nodes)
{
    printf("| %s | %u | %u |", only ? only->name : "all", only ? only->jobs : jobs.count,
           nodes * BARE_AGENT_GPUS);
    for (int policy = 0; policy < POLICIES; policy++) {
        VECTOR(double) waits = {0};
        double sum_s = 0;
        EACH (job, jobs) {
            if (!only || job->team == only) {
                VECTOR_PUSH(waits, job->wait_s[policy]);
                sum_s += job->wait_s[policy];
            }
        }
        printf(" %.2f / %.2f |", sum_s / waits.count / HOUR_S,
               percentile(waits.items, waits.count, 95) / HOUR_S);
        VECTOR_FREE(waits);
    }
    printf("\n");
}

int main(int count, char **words)
{
    if (count != 2 || !philly_read(words[1])) {
        fprintf(stderr, "usage: bench-shares philly.csv\n");
        return EXIT_FAILURE;
    }
    form_teams();
    periods[0].until_s = philly.last_arrival_s;
    uint32_t nodes = 0;
    EACH (team, teams) {
        replay(PARTITIONS, team, team->nodes);
        nodes += team->nodes;
    }
    replay(ONE_QUEUE, NULL, nodes);
    replay(SHARES, NULL, nodes);

    printf("| Hours of waiting: mean / 95th percentile | Jobs | GPUs | Shares | Fixed partitions | "
           "One queue |\n| --- | --- | --- | --- | --- | --- |\n");
    EACH (team, teams)
        if (team->jobs >= LEAST_JOBS_SHOWN)
            print_waits(team, team->nodes);
    print_waits(NULL, nodes);
    for (struct period *period = periods; period < periods + COUNT_OF(periods); period++) {
        printf("| GPUs in use, %s | | |", period->title);
        for (int policy = 0; policy < POLICIES; policy++)
            printf(" %.1f %% |",
                   100 * period->gpu_seconds[policy] /
                       (double)((period->until_s - period->from_s) * nodes * BARE_AGENT_GPUS));
        printf("\n");
    }
    printf("| preemptions | | | %u | %u | %u |\n", preemptions[SHARES], preemptions[PARTITIONS],
           preemptions[ONE_QUEUE]);
    VECTOR_FREE(jobs);
    VECTOR_FREE(philly.jobs);
    return EXIT_SUCCESS;
}
