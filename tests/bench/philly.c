#include "tests/bench/philly.h"
#include "coordinator/core/state/state.h"

#include <stdio.h>
#include <time.h>

struct philly philly;

static int compare_arrivals(const void *left, const void *right)
{
    const struct philly_job *a = left;
    const struct philly_job *b = right;
    return COMPARE(a->arrival_s, b->arrival_s) ?: COMPARE(a->row, b->row);
}

/* timestamp,duration,num_gpus,gpu_time,cluster */
bool philly_read(const char *path)
{
    FILE *file = fopen(path, "re");
    for (char line[256]; file && fgets(line, sizeof(line), file);) {
        struct tm time = {0};
        char *rest = strptime(line, "%Y-%m-%d %H:%M:%S,", &time);
        if (!rest)
            continue;
        struct philly_job job = {.arrival_s = timegm(&time), .row = philly.jobs.count};
        job.duration_s = (int64_t)strtod(rest, &rest);
        job.gpus = (uint32_t)strtol(rest + 1, &rest, 10);
        job.bundles = howmany(job.gpus, BARE_AGENT_GPUS);
        rest[strcspn(rest, "\r\n")] = '\0';
        snprintf(job.team, sizeof(job.team), "%s", strrchr(rest, ',') + 1);
        VECTOR_PUSH(philly.jobs, job);
    }
    if (file)
        fclose(file);
    if (philly.jobs.count < 2)
        return false;
    SORT(philly.jobs, compare_arrivals);
    int64_t first_s = philly.jobs.items->arrival_s;
    EACH (job, philly.jobs)
        philly.last_arrival_s = job->arrival_s -= first_s;
    return true;
}

void philly_begin(uint32_t nodes, void (*equip)(struct agent_io *io))
{
    cluster_begin(NULL);
    cluster.coordinator->options.earmark_limit_ms /= SPEED;
    cluster.coordinator->options.half_life_ms /= SPEED;
    for (uint32_t i = 1; i <= nodes; i++) {
        struct agent_io io = cluster_machine(i);
        if (equip)
            equip(&io);
        cluster.nodes[i].agent = bare_agent_new(i, &io, (struct agent_options){0});
        cluster_connect(i);
    }
    cluster_settle();
}

struct id philly_id(uint32_t number)
{
    struct id id = id_random();
    memcpy(id.bytes, &number, sizeof(number));
    return id;
}

uint32_t philly_number(struct id id)
{
    uint32_t number;
    memcpy(&number, id.bytes, sizeof(number));
    return number;
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

double percentile(double *values, uint32_t count, uint32_t percent)
{
    assert(count);
    qsort(values, count, sizeof(*values), compare_numbers);
    return values[(uint64_t)count * percent / 100];
}
