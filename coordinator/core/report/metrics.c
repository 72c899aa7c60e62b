/* Writes the figures of `status`, the histograms and the process's own figures as text. */
#include "coordinator/core/report/metrics.h"
#include "coordinator/core/report/status.h"
#include "coordinator/core/report/top.h"
#include "coordinator/core/schedule/queue.h"

#include <inttypes.h>
#include <stdio.h>

static void write_heading(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_single(FILE *out, const char *name, const char *type, const char *help,
                         double value)
{
    write_heading(out, name, type, help);
    fprintf(out, "%s %.15g\n", name, value);
}

/* Names are printable, so only these two characters need an escape. */
static void write_labelled(FILE *out, const char *name, const char *label, const char *text,
                           double value)
{
    fprintf(out, "%s{%s=\"", name, label);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', out);
        fputc(*text, out);
    }
    fprintf(out, "\"} %.15g\n", value);
}

static void write_tallies(FILE *out, const char *name, const char *help,
                          const struct tally_list *tallies)
{
    write_heading(out, name, "gauge", help);
    EACH (tally, *tallies)
        write_labelled(out, name, "state", tally->name, (double)tally->count);
}

static void write_resources(FILE *out, const struct resource_usage_list *resources)
{
    static const struct {
        const char *name;
        size_t offset;
        const char *help;
    } gauges[] = {
        {"gangway_resource_capacity", offsetof(struct resource_usage, total),
         "What the live nodes offer. Memory is in bytes."},
        {"gangway_resource_reserved", offsetof(struct resource_usage, reserved),
         "What bundles hold of the capacity."},
        {"gangway_resource_used", offsetof(struct resource_usage, used),
         "What ranks and leases take of what is reserved."},
        {"gangway_resource_out_of_service", offsetof(struct resource_usage, out_of_service),
         "What is unreserved, but drained or on a SUSPECT node."},
        {"gangway_resource_free", offsetof(struct resource_usage, free),
         "What is neither reserved nor out of service."},
    };
    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        write_heading(out, gauges[i].name, "gauge", gauges[i].help);
        EACH (usage, *resources)
            write_labelled(out, gauges[i].name, "resource", usage->name,
                           *(const double *)((const char *)usage + gauges[i].offset));
    }
}

static void write_measured(FILE *out, const struct coordinator *core)
{
    struct measured_totals totals = view_measured_totals(core);
    const char *name = "gangway_resource_measured";
    write_heading(out, name, "gauge", "What running ranks use. A GPU counts by its utilisation.");
    write_labelled(out, name, "resource", RESOURCE_CPU, totals.cpus);
    write_labelled(out, name, "resource", RESOURCE_GPU, totals.busy_gpus);
    write_labelled(out, name, "resource", RESOURCE_MEMORY, totals.memory);
    write_single(out, "gangway_gpu_memory_bytes", "gauge",
                 "The memory in use on running ranks' GPUs.", totals.gpu_memory);
    write_single(out, "gangway_idle_gpus", "gauge",
                 "GPUs that are reserved, and have no rank or do nothing.", totals.idle_gpus);
}

static void write_blame(FILE *out, const struct coordinator *core)
{
    uint32_t counts[BLAME_PROBATION + 1] = {0};
    EACH_IN_CHAIN (blame, core->blames.all, struct blame, link)
        counts[blame->level]++;
    const char *name = "gangway_blamed_nodes";
    write_heading(out, name, "gauge", "Nodes on which jobs keep failing, and not elsewhere.");
    for (enum blame_level level = BLAME_PLACED_LAST; level <= BLAME_PROBATION; level++)
        write_labelled(out, name, "level", blame_level_names.items[level], counts[level]);
}

static void write_histogram(FILE *out, const char *name, const char *help,
                            const struct histogram *histogram)
{
    write_heading(out, name, "histogram", help);
    uint64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(UPPER_BOUNDS_SECONDS); i++) {
        count += histogram->counts[i];
        fprintf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, UPPER_BOUNDS_SECONDS[i], count);
    }
    count += histogram->counts[HISTOGRAM_BUCKETS - 1];
    fprintf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    fprintf(out, "%s_sum %.15g\n", name, histogram->sum_seconds);
    fprintf(out, "%s_count %" PRIu64 "\n", name, count);
}

static void write_cluster(FILE *out, const struct coordinator *core)
{
    struct status_view status = view_status(core);
    write_resources(out, &status.resources);
    write_measured(out, core);
    write_tallies(out, "gangway_nodes", "Nodes, with the dead ones that have not come back.",
                  &status.nodes);
    write_blame(out, core);
    write_tallies(out, "gangway_groups", "Groups, with the removed ones that are kept.",
                  &status.groups);
    write_tallies(out, "gangway_jobs", "Jobs, with the ended ones that are kept.", &status.jobs);
    write_single(out, "gangway_queued_groups", "gauge", "Groups that wait for room or for a retry.",
                 core->queue->length + core->groups.backing_off.count);
    write_single(out, "gangway_warnings", "gauge", "Warnings that 'gangway status' shows.",
                 status.warnings.count);
}

static void write_scheduling(FILE *out, const struct metrics *metrics)
{
    write_histogram(out, "gangway_group_creation_seconds",
                    "From a group's request until it is first CREATED.", &metrics->group_creation);
    write_histogram(out, "gangway_group_wait_seconds",
                    "From a group's request until the attempt that created it began.",
                    &metrics->group_wait);
    write_histogram(out, "gangway_job_wait_seconds",
                    "From a job's submission until it is first RUNNING.", &metrics->job_wait);
    write_single(out, "gangway_group_reschedules_total", "counter",
                 "Times that a group became RESCHEDULING.", (double)metrics->reschedules);
    write_single(out, "gangway_group_failed_attempts_total", "counter",
                 "Attempts that were aborted because a node refused or went silent.",
                 (double)metrics->failed_attempts);
    const char *name = "gangway_ranks_killed_total";
    write_heading(out, name, "counter", "Ranks that failed their job by taking too much.");
    for (size_t cause = KILLED_FOR_NOTHING + 1; cause < COUNT_OF(metrics->kills); cause++)
        write_labelled(out, name, "cause", kill_cause_names.items[cause],
                       (double)metrics->kills[cause]);
}

/* The process_ names are those of Prometheus's own client libraries. */
static void write_process(FILE *out, const struct coordinator *core,
                          const struct process_metrics *process)
{
    write_histogram(out, "gangway_store_sync_seconds",
                    "Writing one transaction and syncing it to disk.", &process->store_sync);
    write_heading(out, "gangway_build_info", "gauge", "The coordinator's version.");
    write_labelled(out, "gangway_build_info", "version", GANGWAY_VERSION, 1);
    write_single(out, "process_start_time_seconds", "gauge",
                 "When the coordinator started, since 1970.", (double)core->started.wall_ms / 1000);
    write_single(out, "process_open_fds", "gauge", "Descriptors that the coordinator has open.",
                 (double)process->open_descriptors);
    write_single(out, "process_max_fds", "gauge", "The limit on those.",
                 (double)process->descriptor_limit);
    write_single(out, "process_resident_memory_bytes", "gauge",
                 "The coordinator's resident memory.", (double)process->resident_bytes);
}

char *metrics_text(const struct coordinator *core, const struct process_metrics *process)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        out_of_memory();
    write_cluster(out, core);
    write_scheduling(out, &core->metrics);
    write_process(out, core, process);
    if (ferror(out) || fclose(out) != 0)
        out_of_memory();
    arena_clear(&core->work->scratch);
    return text;
}
