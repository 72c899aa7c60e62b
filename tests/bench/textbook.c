/*
 * Jobs start in order until one does not fit. EASY then works out when limits will let that one
 * start, its shadow time, and starts each later job that fits now and does not put that off.
 */
#include "tests/bench/textbook.h"

#include <string.h>
#include <sys/param.h>

enum {
    MOST_NODES = 256,
    MOST_JOB_BUNDLES = 16,
};

struct room {
    uint32_t free[MOST_NODES];
};

struct run {
    const struct philly_job *job;
    int64_t end_s;
    int64_t limit_s;
    uint32_t nodes[MOST_JOB_BUNDLES];
};

static struct model {
    uint32_t nodes;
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

static bool fits(const struct room *room, const struct philly_job *job)
{
    uint32_t bundles = 0;
    for (uint32_t node = 0; node < model.nodes; node++)
        bundles += room->free[node] / bundle_gpus(job);
    return bundles >= job->bundles;
}

static void give_back(struct room *room, const struct run *run)
{
    for (uint32_t i = 0; i < run->job->bundles; i++)
        room->free[run->nodes[i]] += bundle_gpus(run->job);
}

static bool leaves_room(struct room *shadow, uint32_t node, uint32_t gpus,
                        const struct philly_job *first)
{
    shadow->free[node] -= gpus;
    bool leaves = fits(shadow, first);
    shadow->free[node] += gpus;
    return leaves;
}

/* If `shadow` is not NULL, only on nodes that leave room for the `first` in it. */
static bool try_start(const struct philly_job *job, struct room *shadow,
                      const struct philly_job *first)
{
    uint32_t gpus = bundle_gpus(job);
    struct room room = model.room;
    struct room later = shadow ? *shadow : room;
    struct run run = {job, model.now_s + job->duration_s,
                      .limit_s = model.now_s + job->duration_s * model.limit_factor};
    for (uint32_t i = 0; i < job->bundles; i++) {
        uint32_t best = MOST_NODES;
        for (uint32_t node = 0; node < model.nodes; node++)
            if (room.free[node] >= gpus &&
                (best == MOST_NODES || room.free[node] < room.free[best]) &&
                (!shadow || leaves_room(&later, node, gpus, first)))
                best = node;
        if (best == MOST_NODES)
            return false;
        room.free[best] -= gpus;
        later.free[best] -= gpus;
        run.nodes[i] = best;
    }
    model.room = room;
    if (shadow)
        *shadow = later;
    model.starts_s[job - philly.jobs.items] = model.now_s;
    VECTOR_PUSH(model.runs, run);
    return true;
}

static int compare_limits(const void *a, const void *b)
{
    return COMPARE(((const struct run *)a)->limit_s, ((const struct run *)b)->limit_s);
}

/* The shadow time, and what is free then. */
static int64_t find_shadow(const struct philly_job *first, struct room *shadow)
{
    int64_t shadow_s = model.now_s;
    *shadow = model.room;
    SORT(model.runs, compare_limits);
    EACH (run, model.runs) {
        if (run->limit_s > shadow_s && fits(shadow, first))
            break;
        shadow_s = run->limit_s;
        give_back(shadow, run);
    }
    return shadow_s;
}

static void serve_queue(void)
{
    const struct philly_job *first = NULL;
    struct room shadow;
    int64_t shadow_s = 0;
    uint32_t too_many[2] = {UINT32_MAX, UINT32_MAX}; /* GPUs, for a long job and for a short one */
    uint32_t kept = 0;
    EACH (next, model.queue) {
        const struct philly_job *job = *next;
        bool is_short = !first || model.now_s + job->duration_s * model.limit_factor <= shadow_s;
        bool is_tried = !first || (model.limit_factor && job->gpus < too_many[is_short]);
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

void textbook_replay(uint32_t nodes, int64_t limit_factor, int64_t *starts_s)
{
    model = (struct model){.nodes = nodes, .limit_factor = limit_factor};
    model.starts_s = starts_s;
    for (uint32_t node = 0; node < nodes; node++)
        model.room.free[node] = BARE_AGENT_GPUS;
    for (uint32_t next = 0; next < philly.jobs.count || model.queue.count;) {
        model.now_s = next < philly.jobs.count ? philly.jobs.items[next].arrival_s : INT64_MAX;
        EACH (run, model.runs)
            model.now_s = MIN(model.now_s, run->end_s);
        uint32_t kept = 0;
        EACH (run, model.runs) {
            if (run->end_s <= model.now_s)
                give_back(&model.room, run);
            else
                model.runs.items[kept++] = *run;
        }
        model.runs.count = kept;
        for (; next < philly.jobs.count && philly.jobs.items[next].arrival_s <= model.now_s; next++)
            VECTOR_PUSH(model.queue, &philly.jobs.items[next]);
        serve_queue();
    }
    VECTOR_FREE(model.runs);
    VECTOR_FREE(model.queue);
}
