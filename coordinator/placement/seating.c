/* From a layout to a spot for each bundle: devices, a last move off GPU hosts, and rank order. */
#include "coordinator/placement/problem.h"

#include <assert.h>
#include <sys/param.h>

/* A place for some bundle of a shape. Which bundle gets it is settled last. */
struct seat {
    const struct shape *shape;
    struct bin *bin;
    struct index_list picks;
};

struct seating {
    struct problem *problem;
    struct arena *arena; /* the caller's */
    struct seat *items;
    uint32_t count;
};

static struct index_list keep_picks(const struct index_list *picks, struct arena *arena)
{
    if (picks->count == 0)
        return (struct index_list){0};
    struct index_list kept = {ARENA_NEW(arena, uint32_t, picks->count), picks->count};
    memcpy(kept.items, picks->items, picks->count * sizeof(*picks->items));
    return kept;
}

static void occupy(struct seating *seating, struct seat *seat, const struct shape *shape,
                   struct bin *bin, const struct index_list *picks)
{
    bool taken = ledger_take(bin_ledger(seating->problem, bin), shape->resources, picks);
    assert(taken);
    bin->load++;
    *seat = (struct seat){shape, bin, keep_picks(picks, seating->arena)};
}

enum device_choice {
    DEVICE_CHEAPEST,
    DEVICE_FULLEST, /* as the ledger would */
};

/* Seats a bin's portions in their order. If that fails, seats nobody. */
static bool seat_in_order(struct seating *seating, const struct layout *contents,
                          enum device_choice choice)
{
    struct bin *bin = contents->items[0].bin;
    uint32_t before = seating->count;
    EACH (portion, *contents) {
        for (uint32_t i = 0; i < portion->count; i++) {
            struct picks_buffer buffer;
            struct index_list picks;
            if (!ledger_plan(&bin->work, portion->shape->resources, &buffer, &picks)) {
                seating->count = before;
                bin_reset(bin);
                return false;
            }
            if (choice == DEVICE_CHEAPEST)
                choose_device(seating->problem, bin, portion->shape, &picks);
            occupy(seating, &seating->items[seating->count++], portion->shape, bin, &picks);
        }
    }
    return true;
}

/* The instances that need_fits chose for one resource, as queues that bundles draw from. */
struct device_plan {
    const uint32_t *wholes; /* NULL for a resource without instances */
    const uint32_t **fractions;
};

static struct device_plan plan_devices(struct problem *problem, const struct need *need,
                                       const struct bin *bin, uint32_t bundles)
{
    const struct account *account = ledger_account(&bin->start, need->name);
    if (account->instances.count == 0)
        return (struct device_plan){0};
    /* This repeats a search that has succeeded within the bound. */
    struct effort unbounded = {.limit = UINT64_MAX};
    uint32_t *picks = ARENA_NEW(&problem->scratch, uint32_t, need->wholes + bundles);
    enum placement_outcome outcome = need_fits(need, account, &unbounded, picks);
    assert(outcome == PLACEMENT_FOUND);

    struct device_plan plan = {
        picks, ARENA_NEW(&problem->scratch, const uint32_t *, need->fractions.count)};
    picks += need->wholes;
    for (uint32_t i = 0; i < need->fractions.count; i++) {
        plan.fractions[i] = picks;
        picks += need->fractions.items[i].count;
    }
    return plan;
}

static void draw_picks(struct device_plan *plan, const struct need *need, int64_t amount,
                       struct index_list *picks)
{
    if (!plan->wholes)
        return;
    for (int64_t i = 0; i < amount / AMOUNT_ONE; i++)
        picks->items[picks->count++] = *plan->wholes++;
    for (uint32_t i = 0; i < need->fractions.count; i++)
        if (need->fractions.items[i].amount == amount)
            picks->items[picks->count++] = *plan->fractions[i]++;
}

/* For fractions that fit only if some do not go to the fullest device. */
static void seat_by_search(struct seating *seating, const struct layout *contents)
{
    struct problem *problem = seating->problem;
    struct bin *bin = contents->items[0].bin;
    uint32_t bundles = 0;
    EACH (portion, *contents)
        bundles += portion->count;
    struct load load = load_of(contents, &problem->scratch);
    struct device_plan *plans = ARENA_NEW(&problem->scratch, struct device_plan, load.count);
    for (uint32_t i = 0; i < load.count; i++)
        plans[i] = plan_devices(problem, &load.items[i], bin, bundles);

    EACH (portion, *contents) {
        for (uint32_t i = 0; i < portion->count; i++) {
            struct picks_buffer buffer;
            struct index_list picks = {buffer.items, 0};
            EACH (resource, *portion->shape->resources) {
                const struct need *need = load_need(&load, resource->name);
                draw_picks(&plans[need - load.items], need, resource->amount, &picks);
            }
            occupy(seating, &seating->items[seating->count++], portion->shape, bin, &picks);
        }
    }
}

static int compare_first_members(const void *a, const void *b)
{
    return COMPARE(((const struct portion *)a)->shape->members.items[0],
                   ((const struct portion *)b)->shape->members.items[0]);
}

/* The order of the indices reads best. A first fit is sure to work in the order of the shapes. */
static void seat_bin(struct seating *seating, struct layout *contents)
{
    SORT(*contents, compare_first_members);
    if (seat_in_order(seating, contents, DEVICE_CHEAPEST))
        return;
    layout_sort(contents);
    if (!seat_in_order(seating, contents, DEVICE_FULLEST))
        seat_by_search(seating, contents);
}

static bool serves_as_well(enum strategy strategy, const struct bin *from, const struct bin *to)
{
    uint32_t held = to->survivors + to->load;
    return strategy == STRATEGY_PACK ? held > 0 : held < from->survivors + from->load;
}

static void move_seat(struct seating *seating, struct seat *seat, struct bin *to)
{
    struct picks_buffer buffer;
    struct index_list picks;
    ledger_plan(&to->work, seat->shape->resources, &buffer, &picks);
    ledger_give(&seat->bin->work, seat->shape->resources, &seat->picks);
    seat->bin->load--;
    occupy(seating, seat, seat->shape, to, &picks);
}

/* Moves each bundle without GPUs off a GPU host, if another host serves the strategy as well. */
static void leave_gpu_hosts(struct seating *seating)
{
    struct problem *problem = seating->problem;
    enum strategy strategy = problem->request->strategy;
    struct bin_list others = {0};
    EACH (bin, problem->bins) {
        bool eligible =
            (*bin)->load > 0 || ((*bin)->survivors ? home_is_usable(problem, *bin)
                                                   : (*bin)->listing == problem->listing);
        if (eligible && !(*bin)->standing->has_gpus)
            bins_append(problem, &others, *bin);
    }
    SORT(others, bins_compare_preference);
    EACH (seat, *seating) {
        if (seat->shape->wants_gpus || !seat->bin->standing->has_gpus)
            continue;
        if (effort_exhausted(&problem->scan))
            return;
        EACH (other, others) {
            problem->scan.spent++;
            if (serves_as_well(strategy, seat->bin, *other) &&
                bin_room(problem, *other, seat->shape)) {
                move_seat(seating, seat, *other);
                break;
            }
        }
    }
}

/* Those moves may leave a bundle alone on a GPU host, which PACK can then trade for any other. */
static bool trade_gpu_hosts(struct seating *seating)
{
    struct problem *problem = seating->problem;
    bool traded = false;
    problem->without_gpus = true;
    problem->visit++;
    EACH (seat, *seating)
        seat->bin->visit = problem->visit;
    EACH (seat, *seating) {
        if (seat->shape->wants_gpus || !seat->bin->standing->has_gpus ||
            seat->bin->survivors + seat->bin->load > 1 || effort_exhausted(&problem->scan))
            continue;
        struct layout alone = {&(struct portion){.shape = seat->shape, .count = 1}, 1};
        struct load load = load_of(&alone, &problem->scratch);
        struct bin *other;
        if (find_one_host(problem, &alone, &load, &other) == PLACEMENT_FOUND) {
            move_seat(seating, seat, other);
            other->visit = problem->visit;
            traded = true;
        }
    }
    problem->without_gpus = false;
    return traded;
}

/* A host of the group. `pin` is the lowest position of a bundle that selectors have tied to it. */
struct used_host {
    struct bin *bin;
    uint32_t pin;
};
DECLARE_LIST(used_host);

enum {
    NOT_PINNED = MAX_BUNDLES,
};

static int compare_hosts(const void *first, const void *second)
{
    const struct used_host *a = first;
    const struct used_host *b = second;
    if (a->pin != b->pin)
        return COMPARE(a->pin, b->pin);
    if (a->bin->load != b->bin->load)
        return COMPARE(b->bin->load, a->bin->load);
    return COMPARE(a->bin->standing->serial, b->bin->standing->serial);
}

/* Pinned hosts by their pins, and then the others with the most bundles first. */
static struct used_host_list list_hosts(const struct seating *seating)
{
    struct problem *problem = seating->problem;
    struct used_host_list hosts = {
        ARENA_NEW(&problem->scratch, struct used_host, problem->bins.count), 0};
    EACH (bin, problem->bins) {
        (*bin)->order = hosts.count;
        if ((*bin)->load)
            hosts.items[hosts.count++] = (struct used_host){*bin, NOT_PINNED};
    }
    EACH (seat, *seating) {
        struct used_host *host = &hosts.items[seat->bin->order];
        if (seat->shape->selectors->count && seat->shape->members.count == 1)
            host->pin = MIN(host->pin, seat->shape->members.items[0]);
    }
    SORT(hosts, compare_hosts);
    return hosts;
}

/* Each host is to get a run of positions, so a pinned one goes before any that would pass its pin.
 */
static void order_hosts(const struct seating *seating)
{
    struct used_host_list hosts = list_hosts(seating);
    const struct used_host *end = hosts.items + hosts.count;
    const struct used_host *pinned = hosts.items;
    const struct used_host *loose = hosts.items;
    while (loose < end && loose->pin != NOT_PINNED)
        loose++;
    const struct used_host *pinned_end = loose;
    for (uint32_t position = 0; pinned < pinned_end || loose < end;) {
        bool is_due =
            loose == end || (pinned < pinned_end && pinned->pin < position + loose->bin->load);
        struct bin *bin = (is_due ? pinned++ : loose++)->bin;
        bin->order = position;
        position += bin->load;
    }
}

/* Within a shape: by host, and on a host by rising devices. */
static int compare_seats(const void *first, const void *second)
{
    const struct seat *a = first;
    const struct seat *b = second;
    if (a->shape != b->shape)
        return COMPARE(a->shape, b->shape);
    if (a->bin != b->bin)
        return COMPARE(a->bin->order, b->bin->order);
    for (uint32_t i = 0; i < a->picks.count; i++)
        if (a->picks.items[i] != b->picks.items[i])
            return COMPARE(a->picks.items[i], b->picks.items[i]);
    return 0;
}

struct spot *seat_layout(struct problem *problem, struct layout *layout, struct arena *arena)
{
    uint32_t count = problem->request->wanted.count;
    struct seating seating = {problem, arena, ARENA_NEW(&problem->scratch, struct seat, count), 0};
    EACH (bin, problem->bins)
        bin_reset(*bin);
    layout_sort(layout);
    for (uint32_t first = 0; first < layout->count;) {
        struct layout contents = layout_of_bin(layout, first);
        seat_bin(&seating, &contents);
        first += contents.count;
    }
    assert(seating.count == count);
    if (problem->request->strategy != STRATEGY_STRICT_PACK)
        leave_gpu_hosts(&seating);
    while (problem->request->strategy == STRATEGY_PACK && trade_gpu_hosts(&seating))
        leave_gpu_hosts(&seating);

    order_hosts(&seating);
    SORT(seating, compare_seats);
    struct spot *spots = ARENA_NEW(arena, struct spot, count);
    const struct seat *seat = seating.items;
    EACH (shape, problem->shapes) {
        EACH (position, shape->members) {
            spots[*position] = (struct spot){seat->bin->entry->host, seat->picks};
            seat++;
        }
    }
    return spots;
}
