#include "client/cli/usage_view.h"

#include "common/clock.h"

#include <stdio.h>

struct usage_texts usage_texts(const struct rank_usage *usage)
{
    struct usage_texts out = {0};
    if (!usage)
        return out;
    out.cpu_time = duration_text((int64_t)(usage->cpu_seconds * 1000));
    snprintf(out.cpus.text, sizeof(out.cpus.text), "%.1f", usage->cpus);
    out.memory = amount_text(RESOURCE_MEMORY, usage->memory);
    out.peak_memory = amount_text(RESOURCE_MEMORY, usage->peak_memory);
    if (usage->gpu_utilization.set)
        snprintf(out.gpu_utilization.text, sizeof(out.gpu_utilization.text), "%d%%",
                 (int)usage->gpu_utilization.value);
    if (usage->gpu_memory.set)
        out.gpu_memory = amount_text(RESOURCE_MEMORY, usage->gpu_memory.value);
    if (usage->last_output_at)
        snprintf(out.last_output.text, sizeof(out.last_output.text), "%.30s ago",
                 age_text(usage->last_output_at).text);
    return out;
}

void print_rank_usage(const struct rank_view_list *ranks)
{
    struct table table =
        table_begin("RANK\tPID\tCPU\tCPU TIME\tMEMORY\tPEAK\tGPU USE\tGPU MEMORY\tLAST OUTPUT");
    EACH (rank, *ranks) {
        if (!rank->usage)
            continue;
        struct usage_texts used = usage_texts(rank->usage);
        bool runs = rank->state == RANK_RUNNING;
        table_add(&table, "%u", rank->rank);
        table_add(&table, "%s", maybe_integer_text(rank->pid).text);
        table_add(&table, "%s", runs ? used.cpus.text : "");
        table_add(&table, "%s", used.cpu_time.text);
        table_add(&table, "%s", runs ? used.memory.text : "");
        table_add(&table, "%s", used.peak_memory.text);
        table_add(&table, "%s", used.gpu_utilization.text);
        table_add(&table, "%s", used.gpu_memory.text);
        table_add(&table, "%s", used.last_output.text);
    }
    table_end_apart(&table);
}
