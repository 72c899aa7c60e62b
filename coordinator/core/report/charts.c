/* Samples the load, and blends the sample into the newest point of each chart. */
#define SCHEMA_TABLES
#include "coordinator/core/report/charts.h"
#include "coordinator/core/report/ties.h"
#include "coordinator/core/report/top.h"
#include "coordinator/core/schedule/queue.h"

#define MINUTE_MS (INT64_C(60) * 1000)
#define HOUR_MS (60 * MINUTE_MS)

static const struct chart EMPTY[] = {
    {.span_ms = HOUR_MS, .step_ms = MINUTE_MS / 2},
    {.span_ms = 24 * HOUR_MS, .step_ms = 10 * MINUTE_MS},
    {.span_ms = CHART_POINTS * HOUR_MS, .step_ms = HOUR_MS},
};

static struct chart_point take_sample(const struct coordinator *core)
{
    int64_t total = 0;
    int64_t free = 0;
    EACH_LIVE_NODE (node, core) {
        const struct account *gpus = ledger_account(&node->host.ledger, RESOURCE_GPU);
        total += gpus ? gpus->total : 0;
        free += gpus ? gpus->free : 0;
    }
    return (struct chart_point){
        .time = core->now.wall_ms,
        .samples = 1,
        .gpus = amount_to_number(RESOURCE_GPU, total),
        .reserved_gpus = amount_to_number(RESOURCE_GPU, total - free),
        .measured_gpus = view_ranks_totals(core).busy_gpus,
        .waiting_jobs = view_job_counts(core)[JOB_PENDING],
        .queued_groups = core->queue->length + core->groups.backing_off.count,
    };
}

static void blend(struct chart_point *mean, const struct chart_point *sample)
{
    double count = (double)mean->samples++ + 1;
    mean->gpus += (sample->gpus - mean->gpus) / count;
    mean->reserved_gpus += (sample->reserved_gpus - mean->reserved_gpus) / count;
    mean->measured_gpus += (sample->measured_gpus - mean->measured_gpus) / count;
    mean->waiting_jobs += (sample->waiting_jobs - mean->waiting_jobs) / count;
    mean->queued_groups += (sample->queued_groups - mean->queued_groups) / count;
}

/* Points that lie ahead, as after the clock was set back, are dropped. */
static void extend(struct chart *chart, struct chart_point_list old, struct chart_point sample,
                   struct arena *arena)
{
    sample.time -= sample.time % chart->step_ms;
    struct chart_point_list *points = &chart->points;
    points->items = ARENA_NEW(arena, struct chart_point, CHART_POINTS);
    int64_t earliest = sample.time - chart->span_ms + chart->step_ms;
    EACH (point, old) {
        if (point->time < earliest || point->time > sample.time || point->time % chart->step_ms)
            continue;
        points->items[points->count++] = *point;
        earliest = point->time + chart->step_ms;
    }
    if (earliest > sample.time)
        blend(&points->items[points->count - 1], &sample);
    else
        points->items[points->count++] = sample;
}

struct charts *charts_extend(const struct coordinator *core, const struct charts *before)
{
    struct chart all[COUNT_OF(EMPTY)];
    struct chart_point sample = take_sample(core);
    for (uint32_t i = 0; i < COUNT_OF(all); i++) {
        all[i] = EMPTY[i];
        bool is_known = before && i < before->items.count;
        extend(&all[i], is_known ? before->items.items[i].points : all[i].points, sample,
               &core->work->scratch);
    }
    struct charts *charts =
        schema_must_clone(&charts_schema, &(struct charts){sample.time, {all, COUNT_OF(all)}});
    arena_clear(&core->work->scratch);
    return charts;
}
