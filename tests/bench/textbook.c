/*
 * Jobs start in order until one does not fit. EASY then works out when limits will let that one
 * start, its shadow time. A later job starts if it fits now, and either ends by the shadow time or
 * takes only GPUs that the first can then do without.
 */
#include "tests/bench/textbook.h"
#include "coordinator/placement/what_if.h"
#include "tests/unit/placement/cluster.h"

#include <assert.h>
#include <sys/param.h>

enum {
    MOST_MODEL_NODES = 256,
    MOST_JOB_GPUS = 256,
};

/* Free GPUs on each node. */
struct room {
    uint32_t free[MOST_MODEL_NODES];
};

struct run {
    const struct philly_job *job;
    int64_t end_s;
    int64_t limit_s;
    const struct spot *spots;
};

static struct model {
    struct cluster cluster;
    struct placement_request requests[MOST_JOB_GPUS + 1]; /* by a job's GPUs */
    struct group_spec specs[MOST_JOB_GPUS + 1];
    int64_t limit_factor;
    int64_t now_s;
    int64_t *starts_s;
    struct room room;
    VECTOR(struct run) runs;
    VECTOR(const struct philly_job *) queue;
} model;

static uint32_t bundle_gpus(const struct philly_job *job)
{
    return howmany(job->gpus, job->bundles);
}

static uint32_t bundles_in(const struct room *room, const struct philly_job *job)
{
    uint32_t bundles = 0;
    for (uint32_t node = 0; node < model.cluster.hosts.count; node++)
        bundles += room->free[node] / bundle_gpus(job);
    return bundles;
}

static void change_room(struct room *room, const struct run *run, int times)
{
    for (uint32_t i = 0; i < run->job->bundles; i++)
        room->free[run->spots[i].host->serial] += (uint32_t)times * bundle_gpus(run->job);
}

/* Closes the nodes on which all of the job's bundles could cost the first too much of the shadow.
 */
static void keep_off_shadow(struct what_if *what_if, const struct philly_job *job,
                            const struct room *shadow, const struct philly_job *first)
{
    uint32_t spare = bundles_in(shadow, first) - first->bundles;
    EACH (host, model.cluster.hosts) {
        uint32_t free = shadow->free[(*host)->serial];
        if (model.room.free[(*host)->serial] < bundle_gpus(job))
            continue;
        uint32_t lost = free / bundle_gpus(first) - (free - bundle_gpus(job)) / bundle_gpus(first);
        if (lost * job->bundles > spare)
            what_if_set_open(what_if, *host, false);
    }
}

/* If `shadow` is not NULL, it must leave room for the `first` in that. */
static bool try_start(const struct philly_job *job, struct room *shadow,
                      const struct philly_job *first)
{
    const struct placement_request *request = &model.requests[job->gpus];
    struct what_if what_if = {0};
    if (bundles_in(&model.room, job) < job->bundles)
        return false;
    if (shadow)
        keep_off_shadow(&what_if, job, shadow, first);
    struct placement placement = placement_find(model.cluster.fleet, request, &model.cluster.arena);
    what_if_end(&what_if);
    if (placement.outcome != PLACEMENT_FOUND)
        return false;
    struct run run = {job, model.now_s + job->duration_s,
                      model.now_s + job->duration_s * model.limit_factor, placement.spots};
    bool taken = take_spots(&model.cluster, request, run.spots);
    assert(taken);
    change_room(&model.room, &run, -1);
    if (shadow)
        change_room(shadow, &run, -1);
    model.starts_s[job - philly.jobs.items] = model.now_s;

    /* They stay in the order of their limits. */
    uint32_t place = model.runs.count;
    VECTOR_PUSH(model.runs, run);
    for (; place && model.runs.items[place - 1].limit_s > run.limit_s; place--)
        model.runs.items[place] = model.runs.items[place - 1];
    model.runs.items[place] = run;
    return true;
}

/* The shadow time, and what is free then. */
static int64_t find_shadow(const struct philly_job *first, struct room *shadow)
{
    int64_t shadow_s = model.now_s;
    *shadow = model.room;
    EACH (run, model.runs) {
        if (run->limit_s > shadow_s && bundles_in(shadow, first) >= first->bundles)
            break;
        shadow_s = run->limit_s;
        change_room(shadow, run, 1);
    }
    return shadow_s;
}

static void serve_queue(void)
{
    const struct philly_job *first = NULL;
    struct room shadow;
    int64_t shadow_s = 0;
    uint32_t too_many[2] = {UINT32_MAX,
                            UINT32_MAX}; /* for a long job's bundle, and a short one's */
    uint32_t kept = 0;
    EACH (next, model.queue) {
        const struct philly_job *job = *next;
        bool is_short = !first || model.now_s + job->duration_s * model.limit_factor <= shadow_s;
        bool is_tried = !first || (model.limit_factor && bundle_gpus(job) < too_many[is_short]);
        if (is_tried && try_start(job, is_short ? NULL : &shadow, first))
            continue;
        model.queue.items[kept++] = job;
        if (is_tried && job->bundles == 1)
            too_many[is_short] = job->gpus;
        if (!first && model.limit_factor)
            shadow_s = find_shadow(job, &shadow);
        first = first ?: job;
    }
    model.queue.count = kept;
}

static void arrive(const struct philly_job *job)
{
    assert(job->gpus <= MOST_JOB_GPUS);
    struct cluster *nodes = &model.cluster;
    struct placement_request *request = &model.requests[job->gpus];
    if (!request->wanted.count) {
        *request =
            make_request(nodes, STRATEGY_PACK,
                         arena_format(&nodes->arena, "%u:GPU=%u", job->bundles, bundle_gpus(job)));
        model.specs[job->gpus] = spec_of(nodes, request);
    }
    mix_add(fleet_mix(nodes->fleet), &model.specs[job->gpus]);
    VECTOR_PUSH(model.queue, job);
}

static void end_runs(void)
{
    uint32_t kept = 0;
    EACH (run, model.runs) {
        if (run->end_s > model.now_s) {
            model.runs.items[kept++] = *run;
            continue;
        }
        change_room(&model.room, run, 1);
        give_spots(&model.cluster, &model.requests[run->job->gpus], run->spots);
        mix_remove(fleet_mix(model.cluster.fleet), &model.specs[run->job->gpus]);
    }
    model.runs.count = kept;
}

void textbook_replay(uint32_t nodes, int64_t limit_factor, int64_t *starts_s)
{
    assert(nodes <= MOST_MODEL_NODES);
    model = (struct model){.limit_factor = limit_factor};
    model.starts_s = starts_s;
    cluster_open(&model.cluster);
    add_hosts(&model.cluster, nodes,
              arena_format(&model.cluster.arena, "CPU=64,GPU=%d", BARE_AGENT_GPUS), "");
    for (uint32_t node = 0; node < nodes; node++)
        model.room.free[node] = BARE_AGENT_GPUS;
    for (uint32_t next = 0; next < philly.jobs.count || model.queue.count;) {
        int64_t arrival_s =
            next < philly.jobs.count ? philly.jobs.items[next].arrival_s : INT64_MAX;
        int64_t end_s = INT64_MAX;
        EACH (run, model.runs)
            end_s = MIN(end_s, run->end_s);
        model.now_s = MIN(arrival_s, end_s);
        if (end_s <= arrival_s)
            end_runs();
        else
            arrive(&philly.jobs.items[next++]);
        serve_queue();
    }
    VECTOR_FREE(model.runs);
    VECTOR_FREE(model.queue);
    cluster_close(&model.cluster);
}
