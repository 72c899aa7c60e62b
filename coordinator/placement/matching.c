/* STRICT_SPREAD: a matching of bundles to hosts, by best fit and then by augmenting paths. */
#include "coordinator/placement/problem.h"

#include <sys/param.h>

enum {
    NOBODY = -1,
    MAX_REMEMBERED_FITS = 1 << 24,
    LOOKS_PER_TICK = 4,
};

enum fit {
    FIT_UNKNOWN,
    FIT_YES,
    FIT_NO,
};

/* How a path reached a shape: `taker` would take `bin` from it. */
struct step {
    uint32_t round;
    int32_t taker;
    uint32_t bin;
};

/* Shapes and bins go by their positions. A bin's `score` is its position in the shortlist. */
struct matching {
    struct problem *problem;
    int32_t *holders; /* for each bin, a shape or NOBODY */
    uint32_t latest;  /* the bin that was last taken by best fit */
    uint8_t *fits;    /* for each shape, each bin; NULL if too many */
    struct step *steps;
    int32_t *queue;
    uint32_t round;
};

static bool fits(struct matching *matching, int32_t shape, uint32_t bin)
{
    struct problem *problem = matching->problem;
    uint8_t unremembered = FIT_UNKNOWN;
    uint8_t *fit = matching->fits ? &matching->fits[(size_t)shape * problem->shortlist.count + bin]
                                  : &unremembered;
    if (*fit == FIT_UNKNOWN) {
        const struct bin *host = problem->shortlist.items[bin];
        bool yes = !host->survivors && bin_room(problem, host, &problem->shapes.items[shape]);
        *fit = yes ? FIT_YES : FIT_NO;
    }
    return *fit == FIT_YES;
}

/* Gives the shape the fullest hosts that nobody holds. Returns how many more it needs. */
static uint32_t take_unheld(struct matching *matching, int32_t shape)
{
    struct problem *problem = matching->problem;
    struct bin_list bins = shortlist_for(problem, &problem->shapes.items[shape]);
    uint32_t window = shortlist_window(problem);
    uint32_t start = matching->latest > window ? matching->latest - window : 0;
    if (bins.items != problem->shortlist.items)
        start = 0;
    uint32_t left = problem->shapes.items[shape].members.count;
    uint32_t looks = 0;
    for (; left > 0 && looks < bins.count; looks++) {
        uint32_t bin = (uint32_t)bins.items[(start + looks) % bins.count]->score;
        if (matching->holders[bin] == NOBODY && fits(matching, shape, bin)) {
            matching->holders[bin] = shape;
            matching->latest = bin;
            left--;
        }
    }
    problem->scan.spent += looks / LOOKS_PER_TICK;
    return left;
}

static void shift_along_path(struct matching *matching, int32_t taker, uint32_t bin)
{
    while (taker != NOBODY) {
        matching->holders[bin] = taker;
        bin = matching->steps[taker].bin;
        taker = matching->steps[taker].taker;
    }
}

/* Finds one more host for a shape by moving others aside, along the shortest chain. */
static enum placement_outcome augment(struct matching *matching, int32_t needy)
{
    struct problem *problem = matching->problem;
    uint32_t queued = 0;
    matching->queue[queued++] = needy;
    matching->steps[needy] = (struct step){++matching->round, NOBODY, 0};
    for (uint32_t next = 0; next < queued; next++) {
        problem->search.spent += problem->shortlist.count / LOOKS_PER_TICK;
        if (effort_exhausted(&problem->search) || effort_exhausted(&problem->scan))
            return PLACEMENT_GAVE_UP;
        int32_t shape = matching->queue[next];
        for (uint32_t bin = 0; bin < problem->shortlist.count; bin++) {
            int32_t holder = matching->holders[bin];
            bool reached = holder != NOBODY && matching->steps[holder].round == matching->round;
            if (reached || !fits(matching, shape, bin))
                continue;
            if (holder == NOBODY) {
                shift_along_path(matching, shape, bin);
                return PLACEMENT_FOUND;
            }
            matching->steps[holder] = (struct step){matching->round, shape, bin};
            matching->queue[queued++] = holder;
        }
    }
    return PLACEMENT_NONE;
}

static enum placement_outcome match_shapes(struct matching *matching)
{
    struct problem *problem = matching->problem;
    for (int32_t shape = 0; shape < (int32_t)problem->shapes.count; shape++) {
        if (shape > 0 && effort_exhausted(&problem->scan))
            return PLACEMENT_GAVE_UP;
        for (uint32_t left = take_unheld(matching, shape); left > 0; left--) {
            enum placement_outcome outcome = shape ? augment(matching, shape) : PLACEMENT_NONE;
            if (outcome != PLACEMENT_FOUND)
                return outcome;
        }
    }
    return PLACEMENT_FOUND;
}

enum placement_outcome match_shortlist(struct problem *problem, struct layout *layout)
{
    uint32_t bins = problem->shortlist.count;
    if (bins < problem->request->wanted.count)
        return PLACEMENT_NONE;
    SORT(problem->shortlist, bins_compare_preference);
    *layout = layout_begin(problem);
    struct arena *arena = &problem->scratch;
    uint64_t pairs = (uint64_t)problem->shapes.count * bins;
    struct matching matching = {
        .problem = problem,
        .holders = ARENA_NEW(arena, int32_t, bins),
        .fits = pairs <= MAX_REMEMBERED_FITS ? must_allocate(pairs, 1) : NULL,
        .steps = ARENA_NEW(arena, struct step, problem->shapes.count),
        .queue = ARENA_NEW(arena, int32_t, problem->shapes.count),
    };
    for (uint32_t bin = 0; bin < bins; bin++) {
        matching.holders[bin] = NOBODY;
        problem->shortlist.items[bin]->score = bin;
    }
    enum placement_outcome outcome = match_shapes(&matching);
    for (uint32_t bin = 0; outcome == PLACEMENT_FOUND && bin < bins; bin++)
        if (matching.holders[bin] != NOBODY)
            layout->items[layout->count++] = (struct portion){
                problem->shortlist.items[bin], &problem->shapes.items[matching.holders[bin]], 1};
    free(matching.fits);
    return outcome;
}

enum placement_outcome place_strict_spread(struct problem *problem, struct layout *layout)
{
    shortlist_begin(problem);
    shortlist_add_fullest(problem);
    return match_shortlist(problem, layout);
}
