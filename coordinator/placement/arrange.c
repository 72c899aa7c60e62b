/* Puts the shapes and the shortlist to the exact search as a puzzle, and reads its answer. */
#include "common/random.h"
#include "coordinator/placement/problem.h"

#include <sys/param.h>

enum {
    ADMIT_TICKS = 10, /* for each portion */
};

/* Sums do not say whether fractions fit the devices. */
static enum placement_outcome devices_admit(const struct puzzle *puzzle, uint32_t bin)
{
    struct problem *problem = puzzle->context;
    const uint32_t *taken = puzzle->bins[bin].taken;
    struct arena arena = {0};
    struct layout contents = {ARENA_NEW(&arena, struct portion, puzzle->kind_count), 0};
    for (uint32_t kind = 0; kind < puzzle->kind_count; kind++)
        if (taken[kind])
            contents.items[contents.count++] =
                (struct portion){.shape = &problem->shapes.items[kind], .count = taken[kind]};
    struct load load = load_of(&contents, &arena);
    problem->search.spent += ADMIT_TICKS * (contents.count + 1);
    enum placement_outcome outcome =
        load_fits(&load, &problem->shortlist.items[bin]->start, &problem->search);
    arena_clear(&arena);
    return outcome;
}

/* The same for devices with the same amounts free, in any order. */
static uint64_t flavor_of(const struct account *account, uint32_t dimension)
{
    uint64_t flavor = 0;
    EACH (instance, account->instances) {
        uint64_t state = instance->closed ? 0 : (uint64_t)MAX(instance->free, 0);
        state |= (uint64_t)dimension << 32;
        flavor += random_next(&state);
    }
    return flavor;
}

static void describe_bin(struct problem *problem, const struct bin *bin, struct puzzle *puzzle,
                         struct puzzle_bin *out)
{
    out->residents = bin->survivors;
    for (uint32_t kind = 0; kind < puzzle->kind_count; kind++)
        out->room[kind] = bin_room(problem, bin, &problem->shapes.items[kind]);
    EACH (account, bin->start) {
        const struct need *need = load_need(&problem->load, account->name);
        if (!need)
            continue;
        uint32_t dimension = (uint32_t)(need - problem->load.items);
        struct usable usable = account_usable(account);
        bool divides_devices = account->instances.count && need->fractions.count;
        int64_t capacity = divides_devices ? usable.sum : usable.piece;
        out->capacity[dimension] = MIN(capacity, need->total);
        if (divides_devices) {
            out->flavor += flavor_of(account, dimension);
            puzzle->admits = devices_admit;
        }
    }
}

static bool describe_shapes(const struct problem *problem, uint32_t bins, struct puzzle *puzzle,
                            struct arena *arena)
{
    if (effort_exhausted(&problem->search) || effort_exhausted(&problem->scan) ||
        !puzzle_init(puzzle, problem->shapes.count, bins, problem->load.count, arena))
        return false;
    for (uint32_t kind = 0; kind < puzzle->kind_count; kind++) {
        const struct shape *shape = &problem->shapes.items[kind];
        int64_t *size = &puzzle->sizes[(size_t)kind * puzzle->dimension_count];
        puzzle->counts[kind] = shape->members.count;
        EACH (resource, *shape->resources)
            size[load_need(&problem->load, resource->name) - problem->load.items] =
                resource->amount;
    }
    return true;
}

static void read_answer(const struct problem *problem, const struct puzzle *puzzle,
                        struct layout *layout)
{
    for (uint32_t i = 0; i < puzzle->bin_count; i++)
        for (uint32_t kind = 0; kind < puzzle->kind_count; kind++)
            if (puzzle->bins[i].taken[kind])
                layout->items[layout->count++] =
                    (struct portion){problem->shortlist.items[i], &problem->shapes.items[kind],
                                     puzzle->bins[i].taken[kind]};
}

enum placement_outcome arrange(struct problem *problem, uint32_t open_limit, int64_t spread_below,
                               struct layout *layout)
{
    struct arena arena = {0};
    struct puzzle puzzle;
    if (!describe_shapes(problem, problem->shortlist.count, &puzzle, &arena))
        return PLACEMENT_GAVE_UP;
    puzzle.open_limit = MIN(open_limit, puzzle.bin_count);
    puzzle.spread_below = spread_below;
    puzzle.context = problem;
    /* Of equal bins, the search uses the first. */
    SORT(problem->shortlist, bins_compare_preference);
    struct layout answer = layout_begin(problem);
    for (uint32_t i = 0; i < puzzle.bin_count; i++)
        describe_bin(problem, problem->shortlist.items[i], &puzzle, &puzzle.bins[i]);

    enum placement_outcome outcome = puzzle_solve(&puzzle, &problem->search);
    if (outcome == PLACEMENT_FOUND) {
        read_answer(problem, &puzzle, &answer);
        *layout = answer;
    }
    arena_clear(&arena);
    return outcome;
}

static uint32_t slices_of(const struct bin *bin)
{
    const struct account *gpus = ledger_account(&bin->start, RESOURCE_GPU);
    return gpus ? gpus->instances.count : 1;
}

/* One GPU of a host, with an equal part of everything else. */
static void describe_slice(struct problem *problem, const struct bin *bin, uint32_t slice,
                           const struct puzzle *puzzle, struct puzzle_bin *out)
{
    EACH (account, bin->start) {
        const struct need *need = load_need(&problem->load, account->name);
        if (!need)
            continue;
        int64_t capacity = account_usable(account).sum / slices_of(bin);
        if (strcmp(account->name, RESOURCE_GPU) == 0) {
            const struct instance *gpu = &account->instances.items[slice];
            capacity = gpu->closed ? 0 : MAX(gpu->free, 0);
        }
        out->capacity[need - problem->load.items] = MIN(capacity, need->total);
    }
    for (uint32_t kind = 0; kind < puzzle->kind_count; kind++)
        out->room[kind] = bin_room(problem, bin, &problem->shapes.items[kind]);
}

/* Adds up what the slices of each host took. False if a host does not take that as a whole. */
static bool join_slices(struct problem *problem, const struct puzzle *sliced, struct arena *arena,
                        struct layout *layout)
{
    struct puzzle joined;
    if (!puzzle_init(&joined, sliced->kind_count, problem->shortlist.count, 0, arena))
        return false;
    joined.context = problem;
    const struct puzzle_bin *slice = sliced->bins;
    for (uint32_t i = 0; i < joined.bin_count; i++) {
        for (uint32_t left = slices_of(problem->shortlist.items[i]); left > 0; left--, slice++)
            for (uint32_t kind = 0; kind < joined.kind_count; kind++)
                joined.bins[i].taken[kind] += slice->taken[kind];
        if (devices_admit(&joined, i) != PLACEMENT_FOUND)
            return false;
    }
    read_answer(problem, &joined, layout);
    return true;
}

bool arrange_by_gpu(struct problem *problem, struct layout *layout)
{
    uint32_t slices = 0;
    EACH (bin, problem->shortlist)
        slices += slices_of(*bin);
    struct arena arena = {0};
    struct puzzle puzzle;
    if (!describe_shapes(problem, slices, &puzzle, &arena))
        return false;
    *layout = layout_begin(problem);
    struct puzzle_bin *out = puzzle.bins;
    EACH (bin, problem->shortlist)
        for (uint32_t slice = 0; slice < slices_of(*bin); slice++)
            describe_slice(problem, *bin, slice, &puzzle, out++);
    bool found = puzzle_solve(&puzzle, &problem->search) == PLACEMENT_FOUND &&
                 join_slices(problem, &puzzle, &arena, layout);
    arena_clear(&arena);
    return found;
}
