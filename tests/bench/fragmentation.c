/*
 * bench-fragmentation FOLDER [LIST...]: fills Alibaba's nodes from each of its lists of tasks,
 * through the real cores, and prints the share of GPUs that is allocated at the end.
 * docs/performance.md has the method.
 */
#include "common/random.h"
#include "coordinator/core/state/state.h"
#include "tests/bench/bare_cluster.h"

#include <glob.h>
#include <stdio.h>

#define LIST_PREFIX "openb_pod_list_"
#define MODEL_LABEL "model"
#define MILLI (AMOUNT_ONE / 1000)
#define MIB (INT64_C(1) << 20)

enum {
    SEEDS = 10,
    ASKED_PERCENT = 130,
    MOST_MODELS = 16,
};

/* The means of ten seeds, as the authors of FGD publish them with their simulator. */
static const struct published {
    const char *list;
    double best_fit;
    double fgd;
} PUBLISHED[] = {
    {"cpu050", 93.79, 95.21},     {"cpu100", 93.44, 95.35},     {"cpu200", 92.40, 95.05},
    {"cpu250", 91.45, 93.41},     {"default", 93.08, 95.39},    {"gpushare40", 91.69, 94.15},
    {"gpushare60", 89.36, 91.40}, {"gpushare80", 87.01, 89.31}, {"gpushare100", 85.01, 86.90},
    {"gpuspec10", 93.31, 94.95},  {"gpuspec20", 93.30, 94.84},  {"gpuspec25", 93.23, 94.74},
    {"gpuspec33", 93.09, 94.55},  {"multigpu20", 93.93, 95.65}, {"multigpu30", 94.72, 96.46},
    {"multigpu40", 95.24, 96.99}, {"multigpu50", 95.74, 97.18},
};

/* A node or a task. */
struct row {
    const char *name;
    struct resource_list resources;
    int64_t gpus;
    struct text_list models; /* a node's one, or those that a task accepts */
};

typedef VECTOR(struct row) row_vector;

static struct arena arena;

static int64_t next_number(char **rest)
{
    const char *field = strsep(rest, ",");
    return field ? strtoll(field, NULL, 10) : 0;
}

/* name,cpu_milli,memory_mib,gpu,model for a node; a task has gpu_milli after its count of GPUs. */
static struct row parse_row(char *rest, bool is_task)
{
    struct row row = {.name = strsep(&rest, ",")};
    int64_t cpus = next_number(&rest) * MILLI;
    int64_t memory = next_number(&rest) * MIB;
    row.gpus = next_number(&rest);
    row.gpus *= is_task ? next_number(&rest) * MILLI : AMOUNT_ONE;
    row.resources = (struct resource_list){ARENA_NEW(&arena, struct resource, 3), 3};
    row.resources.items[0] = (struct resource){RESOURCE_CPU, cpus};
    row.resources.items[1] = (struct resource){RESOURCE_GPU, row.gpus};
    row.resources.items[2] = (struct resource){RESOURCE_MEMORY, memory};
    resources_normalize(&row.resources, NULL);
    row.models.items = ARENA_NEW(&arena, const char *, MOST_MODELS);
    for (char *models = strsep(&rest, ","); models && *models && row.models.count < MOST_MODELS;)
        row.models.items[row.models.count++] = strsep(&models, "|");
    return row;
}

static row_vector read_rows(const char *path, bool are_tasks)
{
    row_vector rows = {0};
    FILE *file = fopen(path, "re");
    char line[512];
    for (uint32_t number = 0; file && fgets(line, sizeof(line), file); number++)
        if (number > 0)
            VECTOR_PUSH(rows,
                        parse_row(arena_copy(&arena, line, strcspn(line, "\r\n")), are_tasks));
    if (file)
        fclose(file);
    if (rows.count == 0) {
        fprintf(stderr, "bench-fragmentation: %s is missing or empty\n", path);
        exit(EXIT_FAILURE);
    }
    return rows;
}

static int64_t sum_gpus(const row_vector *rows)
{
    int64_t sum = 0;
    EACH (row, *rows)
        sum += row->gpus;
    return sum;
}

static void join(uint32_t number, const struct row *node)
{
    const char *ids[] = {"0", "1", "2", "3", "4", "5", "6", "7"};
    struct device_set gpus = {RESOURCE_GPU, {ids, (uint32_t)(node->gpus / AMOUNT_ONE)}};
    assert(number <= MOST_BARE_NODES && gpus.ids.count <= COUNT_OF(ids) && node->models.count);
    struct label labels[] = {{NODE_LABEL, node->name}, {MODEL_LABEL, node->models.items[0]}};
    struct agent_options options = {.spec = {.name = node->name,
                                             .switches_accounts = true,
                                             .labels = {labels, COUNT_OF(labels)},
                                             .capacity = node->resources,
                                             .devices = {&gpus, 1}}};
    struct agent_io io = cluster_machine(number);
    cluster.nodes[number].agent = agent_new(&options, &io);
    cluster_connect(number);
}

/* The list shuffled, and then cut or filled up with samples of itself until it asks for `gpus`. */
static row_vector draw_arrivals(const row_vector *tasks, int64_t gpus, uint64_t random)
{
    row_vector arrivals = {0};
    EACH (task, *tasks) {
        VECTOR_PUSH(arrivals, *task);
        struct row *other = &arrivals.items[random_between(&random, 0, arrivals.count - 1)];
        arrivals.items[arrivals.count - 1] = *other;
        *other = *task;
    }
    int64_t asked = sum_gpus(tasks);
    assert(asked > 0 && arrivals.count > 0);
    while (asked <= gpus) {
        const struct row *sample = &tasks->items[random_between(&random, 0, tasks->count - 1)];
        VECTOR_PUSH(arrivals, *sample);
        asked += sample->gpus;
    }
    while (asked > gpus)
        asked -= arrivals.items[--arrivals.count].gpus;
    return arrivals;
}

/* False if it did not fit at once, and so was dropped. */
static bool submit(const struct row *task)
{
    struct group_spec spec = {
        .detached = true,
        .bundles = {&(struct bundle_run){1, .resources = task->resources}, 1},
        .selectors = {&(struct selector){MODEL_LABEL, task->models, false}, task->models.count > 0},
    };
    struct id id = id_random();
    cluster_call((struct operation){OPERATION_GROUP_CREATE, .group_create = {id, spec}});
    if (AS_GROUP(catalog_find(&cluster.coordinator->groups.catalog, id))->state == GROUP_CREATED)
        return true;
    cluster_call((struct operation){OPERATION_GROUP_REMOVE, .group_remove = {id}});
    return false;
}

static double percent_allocated(const row_vector *nodes, const row_vector *tasks, uint64_t seed)
{
    cluster_begin(NULL);
    for (uint32_t i = 0; i < nodes->count; i++)
        join(i + 1, &nodes->items[i]);
    cluster_settle();
    row_vector arrivals = draw_arrivals(tasks, sum_gpus(nodes) * ASKED_PERCENT / 100, seed);
    int64_t allocated = 0;
    EACH (task, arrivals)
        allocated += submit(task) ? task->gpus : 0;
    VECTOR_FREE(arrivals);
    cluster_end();
    return 100.0 * (double)allocated / (double)sum_gpus(nodes);
}

static void print_list(const row_vector *nodes, const char *folder, const char *list)
{
    row_vector tasks =
        read_rows(arena_format(&arena, "%s/" LIST_PREFIX "%s.csv", folder, list), true);
    double sum = 0;
    double least = 100;
    double most = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        double percent = percent_allocated(nodes, &tasks, seed);
        sum += percent;
        least = MIN(least, percent);
        most = MAX(most, percent);
    }
    VECTOR_FREE(tasks);
    const char *peers = "| | |";
    for (const struct published *known = PUBLISHED; known < PUBLISHED + COUNT_OF(PUBLISHED);
         known++)
        if (strcmp(known->list, list) == 0)
            peers = arena_format(&arena, "%.2f | %.2f | %s |", known->best_fit, known->fgd,
                                 sum / SEEDS > known->fgd ? "met" : "**missed**");
    printf("| %s | %.2f (%.2f to %.2f) | %s\n", list, sum / SEEDS, least, most, peers);
    fflush(stdout);
}

int main(int count, char **words)
{
    if (count < 2) {
        fprintf(stderr, "usage: bench-fragmentation FOLDER [LIST...]\n");
        return EXIT_FAILURE;
    }
    const char *folder = words[1];
    row_vector nodes =
        read_rows(arena_format(&arena, "%s/openb_node_list_gpu_node.csv", folder), false);
    printf("| Percent of GPUs allocated | Gangway | Best fit | FGD | |\n"
           "| --- | --- | --- | --- | --- |\n");
    for (int i = 2; i < count; i++)
        print_list(&nodes, folder, words[i]);
    glob_t found = {0};
    if (count == 2)
        glob(arena_format(&arena, "%s/" LIST_PREFIX "*.csv", folder), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *list = strrchr(found.gl_pathv[i], '/') + 1 + strlen(LIST_PREFIX);
        *strrchr(list, '.') = '\0';
        print_list(&nodes, folder, list);
    }
    globfree(&found);
    VECTOR_FREE(nodes);
    arena_clear(&arena);
    return EXIT_SUCCESS;
}
