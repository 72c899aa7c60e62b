/* Sorts a request's bundles into shapes, and keeps the bins and layouts that the steps share. */
#include "coordinator/placement/problem.h"

#include <sys/param.h>

enum {
    SEARCH_TICKS = 6000000,
    SCAN_TICKS = 3000000,
    SCAN_TICKS_PER_SHAPE = 200,
    ROOM_TICKS = 2, /* for each resource */
};

const char *request_domain(const struct placement_request *request)
{
    bool pinned = *request->same && request->survivors.count;
    return pinned ? labels_get(&request->survivors.items->host->labels, request->same) : NULL;
}

bool request_suits_account(const struct placement_request *request, const struct host *host)
{
    return !request->account || !host->only_account ||
           strcmp(request->account, host->only_account) == 0;
}

bool request_admits(const struct placement_request *request, const struct host *host)
{
    if (*request->same) {
        const char *value = labels_get(&host->labels, request->same);
        const char *wanted = request->survivors.count ? request_domain(request) : value;
        if (!value || !wanted || strcmp(value, wanted) != 0)
            return false;
    }
    return request_suits_account(request, host) &&
           selectors_match(request->selectors, &host->labels);
}

static int compare_selector(const struct selector *a, const struct selector *b)
{
    if (a->negated != b->negated)
        return COMPARE(a->negated, b->negated);
    if (a->values.count != b->values.count)
        return COMPARE(a->values.count, b->values.count);
    int order = strcmp(a->key, b->key);
    for (uint32_t i = 0; order == 0 && i < a->values.count; i++)
        order = strcmp(a->values.items[i], b->values.items[i]);
    return order;
}

/* Zero for equal bundles. */
static int compare_contents(const struct shape *a, const struct shape *b)
{
    int order = resources_compare(a->resources, b->resources);
    if (order == 0)
        order = COMPARE(a->selectors->count, b->selectors->count);
    for (uint32_t i = 0; order == 0 && i < a->selectors->count; i++)
        order = compare_selector(&a->selectors->items[i], &b->selectors->items[i]);
    return order;
}

static int compare_runs(const void *first, const void *second)
{
    const struct shape *a = first;
    const struct shape *b = second;
    int order = compare_contents(a, b);
    return order ? order : COMPARE(a->members.items[0], b->members.items[0]);
}

static bool continues_run(const struct wanted_bundle *bundles, uint32_t position)
{
    return position > 0 && bundles[position].resources == bundles[position - 1].resources &&
           bundles[position].selectors == bundles[position - 1].selectors;
}

/* A shape for each run of neighbours that share their pointers, so that few need comparing. */
static struct shape_list find_runs(const struct placement_request *request, struct arena *arena)
{
    const struct wanted_bundle *bundles = request->wanted.items;
    uint32_t count = 0;
    for (uint32_t i = 0; i < request->wanted.count; i++)
        count += !continues_run(bundles, i);
    struct shape_list runs = {ARENA_NEW(arena, struct shape, count), 0};
    uint32_t *positions = ARENA_NEW(arena, uint32_t, request->wanted.count);
    for (uint32_t i = 0; i < request->wanted.count; i++) {
        positions[i] = i;
        if (!continues_run(bundles, i))
            runs.items[runs.count++] = (struct shape){
                .resources = bundles[i].resources,
                .selectors = bundles[i].selectors,
                .members = {&positions[i], 0},
                .wants_gpus = resources_get(bundles[i].resources, RESOURCE_GPU) > 0,
            };
        runs.items[runs.count - 1].members.count++;
    }
    return runs;
}

static struct shape_list find_shapes(const struct placement_request *request, struct arena *arena)
{
    struct shape_list runs = find_runs(request, arena);
    if (runs.count == 1)
        return runs;
    SORT(runs, compare_runs);
    struct shape_list shapes = {runs.items, 0};
    uint32_t *positions = ARENA_NEW(arena, uint32_t, request->wanted.count);
    EACH (run, runs) {
        struct index_list members = run->members;
        if (shapes.count == 0 || compare_contents(&shapes.items[shapes.count - 1], run) != 0) {
            shapes.items[shapes.count] = *run;
            shapes.items[shapes.count++].members = (struct index_list){positions, 0};
        }
        memcpy(positions, members.items, members.count * sizeof(*positions));
        positions += members.count;
        shapes.items[shapes.count - 1].members.count += members.count;
    }
    return shapes;
}

/* Those with fewer hosts to choose from come first, and then the large ones. */
static int compare_hardness(const void *first, const void *second)
{
    const struct shape *a = first;
    const struct shape *b = second;
    if ((a->selectors->count > 0) != (b->selectors->count > 0))
        return COMPARE(b->selectors->count, a->selectors->count);
    if (a->wants_gpus != b->wants_gpus)
        return COMPARE(b->wants_gpus, a->wants_gpus);
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    return COMPARE(a->members.items[0], b->members.items[0]);
}

static void list_whole(struct problem *problem)
{
    problem->whole.count = 0;
    EACH (shape, problem->shapes)
        problem->whole.items[problem->whole.count++] =
            (struct portion){.shape = shape, .count = shape->members.count};
}

static void weigh_shapes(struct problem *problem)
{
    problem->whole.items = ARENA_NEW(&problem->scratch, struct portion, problem->shapes.count);
    list_whole(problem);
    problem->load = load_of(&problem->whole, &problem->scratch);
    EACH (shape, problem->shapes)
        EACH (resource, *shape->resources)
            shape->weight +=
                (double)resource->amount / (double)load_need(&problem->load, resource->name)->total;
    SORT(problem->shapes, compare_hardness);
    list_whole(problem);
}

static void find_homes(struct problem *problem)
{
    EACH (survivor, problem->request->survivors) {
        struct bin *home = problem_bin(problem, survivor->host->entry);
        if (home->survivors++ == 0) {
            bins_append(problem, &problem->homes, home);
            if (problem->view == VIEW_EMPTY)
                home->work = home->start = ledger_copy(&home->start, &problem->scratch);
        }
        if (problem->view == VIEW_EMPTY)
            ledger_overdraw(&home->start, survivor->resources, &survivor->picks);
    }
    SORT(problem->homes, bins_compare_preference);
}

void problem_init(struct problem *problem, struct fleet *fleet,
                  const struct placement_request *request, enum view view)
{
    fleet_catch_up(fleet);
    *problem =
        (struct problem){.fleet = fleet, .request = request, .view = view, .domain = &fleet->all};
    problem->mix = mix_common(&fleet->mix);
    problem->shapes = find_shapes(request, &problem->scratch);
    weigh_shapes(problem);
    find_homes(problem);
    problem->search.limit = SEARCH_TICKS;
    problem->scan.limit = SCAN_TICKS + (uint64_t)SCAN_TICKS_PER_SHAPE * problem->shapes.count;
}

void problem_clear(struct problem *problem)
{
    EACH (bin, problem->bins)
        (*bin)->entry->bin = NULL;
    arena_clear(&problem->scratch);
}

uint64_t problem_ration(struct problem *problem, uint32_t parts)
{
    struct effort *search = &problem->search;
    uint64_t limit = search->limit;
    if (!effort_exhausted(search))
        search->limit = search->spent + (limit - search->spent) / parts;
    return limit;
}

bool problem_matches(struct problem *problem, const struct selector_list *selectors,
                     const struct host *host)
{
    EACH (selector, *selectors)
        problem->scan.spent += 1 + (selector->values.count + host->labels.count) / 2;
    return selectors_match(selectors, &host->labels);
}

struct bin *problem_bin(struct problem *problem, struct host_entry *entry)
{
    if (!entry->bin) {
        struct bin *bin = entry->bin = ARENA_NEW(&problem->scratch, struct bin, 1);
        bin->entry = entry;
        bin->standing = &entry->standings[problem->view];
        bin->work = bin->start =
            problem->view == VIEW_NOW ? *host_shown_ledger(entry->host) : entry->empty;
        bins_append(problem, &problem->bins, bin);
    }
    return entry->bin;
}

void bins_append(struct problem *problem, struct bin_list *bins, struct bin *bin)
{
    if (bins->count == bins->capacity) {
        bins->capacity = MAX(bins->capacity * 4, 4);
        struct bin **items = ARENA_NEW(&problem->scratch, struct bin *, bins->capacity);
        for (uint32_t i = 0; i < bins->count; i++)
            items[i] = bins->items[i];
        bins->items = items;
    }
    bins->items[bins->count++] = bin;
}

int bins_compare_preference(const void *a, const void *b)
{
    return standing_compare((*(struct bin *const *)a)->standing,
                            (*(struct bin *const *)b)->standing);
}

uint32_t bin_room(struct problem *problem, const struct bin *bin, const struct shape *shape)
{
    problem->scan.spent += ROOM_TICKS * shape->resources->count;
    if (!problem_matches(problem, shape->selectors, bin->entry->host))
        return 0;
    uint32_t room = ledger_room(&bin->work, shape->resources);
    return MIN(room, shape->members.count);
}

void bin_reset(struct bin *bin)
{
    bin->work = bin->start;
    bin->load = 0;
}

struct ledger *bin_ledger(struct problem *problem, struct bin *bin)
{
    if (bin->work.items == bin->start.items)
        bin->work = ledger_copy(&bin->start, &problem->scratch);
    return &bin->work;
}

struct layout layout_begin(struct problem *problem)
{
    EACH (bin, problem->shortlist)
        bin_reset(*bin);
    uint64_t pairs = (uint64_t)problem->shapes.count * problem->shortlist.count;
    size_t most = MIN(pairs, problem->request->wanted.count);
    return (struct layout){ARENA_NEW(&problem->scratch, struct portion, most), 0};
}

void layout_take(struct problem *problem, struct layout *layout, struct portion portion)
{
    if (portion.count == 0)
        return;
    ledger_take_copies(bin_ledger(problem, portion.bin), portion.shape->resources, portion.count);
    portion.bin->load += portion.count;
    layout->items[layout->count++] = portion;
    problem->scan.spent += 4 * ROOM_TICKS * portion.shape->resources->count;
}

static int compare_portions(const void *first, const void *second)
{
    const struct portion *a = first;
    const struct portion *b = second;
    return a->bin != b->bin ? COMPARE(a->bin->standing->serial, b->bin->standing->serial)
                            : COMPARE(a->shape, b->shape);
}

void layout_sort(struct layout *layout)
{
    SORT(*layout, compare_portions);
}

struct layout layout_of_bin(const struct layout *layout, uint32_t first)
{
    struct layout part = {&layout->items[first], 1};
    while (first + part.count < layout->count && part.items[part.count].bin == part.items[0].bin)
        part.count++;
    return part;
}
