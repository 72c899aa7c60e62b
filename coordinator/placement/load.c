/* Whether some bundles fit one host together, which for fractions is a packing of its own. */
#include "coordinator/placement/problem.h"

#include <sys/param.h>

struct term {
    const struct resource *resource;
    uint32_t count;
};

static int compare_terms(const void *first, const void *second)
{
    const struct resource *a = ((const struct term *)first)->resource;
    const struct resource *b = ((const struct term *)second)->resource;
    int order = strcmp(a->name, b->name);
    return order ? order : COMPARE(b->amount, a->amount);
}

static void add_term(struct need *need, int64_t amount, uint32_t count)
{
    need->total += amount * count;
    if (amount >= AMOUNT_ONE) {
        need->wholes += amount / AMOUNT_ONE * count;
        need->uneven |= amount % AMOUNT_ONE != 0;
        return;
    }
    struct fraction *fractions = need->fractions.items;
    if (need->fractions.count == 0 || fractions[need->fractions.count - 1].amount != amount)
        fractions[need->fractions.count++].amount = amount;
    fractions[need->fractions.count - 1].count += count;
}

struct load load_of(const struct layout *layout, struct arena *arena)
{
    size_t term_count = 0;
    EACH (portion, *layout)
        term_count += portion->shape->resources->count;
    struct {
        struct term *items;
        uint32_t count;
    } terms = {ARENA_NEW(arena, struct term, term_count), 0};
    EACH (portion, *layout)
        EACH (resource, *portion->shape->resources)
            terms.items[terms.count++] = (struct term){resource, portion->count};
    if (layout->count > 1)
        SORT(terms, compare_terms);

    struct load load = {ARENA_NEW(arena, struct need, terms.count), 0};
    struct fraction *fractions = ARENA_NEW(arena, struct fraction, terms.count);
    struct need *need = NULL;
    EACH (term, terms) {
        if (!need || strcmp(need->name, term->resource->name) != 0) {
            need = &load.items[load.count++];
            need->name = term->resource->name;
            need->fractions.items = &fractions[term - terms.items];
        }
        add_term(need, term->resource->amount, term->count);
    }
    return load;
}

static int compare_name_to_need(const void *name, const void *need)
{
    return strcmp(name, ((const struct need *)need)->name);
}

const struct need *load_need(const struct load *load, const char *name)
{
    return bsearch(name, load->items, load->count, sizeof(struct need), compare_name_to_need);
}

struct offer load_offer(const struct load *load)
{
    struct offer offer = {0};
    EACH (need, *load)
        footprint_raise(&offer.sum, need->name, need->total);
    const struct need *gpus = load_need(load, RESOURCE_GPU);
    if (gpus)
        offer.gpu_piece = gpus->wholes ? gpus->wholes * AMOUNT_ONE : gpus->fractions.items->amount;
    return offer;
}

/* What each instance has left for fractions once the first whole ones are taken. */
static void take_wholes(const struct account *account, int64_t wholes, int64_t *free,
                        uint32_t *picks)
{
    for (uint32_t i = 0; i < account->instances.count; i++) {
        const struct instance *instance = &account->instances.items[i];
        free[i] = instance->closed ? 0 : MAX(instance->free, 0);
        if (wholes == 0 || free[i] < AMOUNT_ONE)
            continue;
        wholes--;
        free[i] = 0;
        if (picks)
            *picks++ = i;
    }
}

static uint32_t *repeat_pick(uint32_t *picks, uint32_t instance, int64_t count)
{
    for (; picks && count > 0; count--)
        *picks++ = instance;
    return picks;
}

/* Largest first, each to the fullest instance with room. */
static bool fit_fullest(const struct need *need, int64_t *free, uint32_t instances,
                        struct effort *effort, uint32_t *picks)
{
    EACH (fraction, need->fractions) {
        for (int64_t left = fraction->count; left > 0;) {
            int64_t *fullest = NULL;
            for (uint32_t i = 0; i < instances; i++)
                if (free[i] >= fraction->amount && (!fullest || free[i] < *fullest))
                    fullest = &free[i];
            effort->spent += 1 + instances / 8;
            if (!fullest)
                return false;
            int64_t here = MIN(left, *fullest / fraction->amount);
            *fullest -= here * fraction->amount;
            left -= here;
            picks = repeat_pick(picks, (uint32_t)(fullest - free), here);
        }
    }
    return true;
}

static enum placement_outcome search_fractions(const struct need *need, const int64_t *free,
                                               uint32_t instances, struct effort *effort,
                                               uint32_t *picks)
{
    struct arena arena = {0};
    struct puzzle puzzle;
    if (effort_exhausted(effort) ||
        !puzzle_init(&puzzle, need->fractions.count, instances, 1, &arena))
        return PLACEMENT_GAVE_UP;
    for (uint32_t kind = 0; kind < puzzle.kind_count; kind++) {
        puzzle.sizes[kind] = need->fractions.items[kind].amount;
        puzzle.counts[kind] = need->fractions.items[kind].count;
        for (uint32_t i = 0; i < instances; i++) {
            puzzle.bins[i].capacity[0] = free[i];
            puzzle.bins[i].room[kind] = (uint32_t)(free[i] / puzzle.sizes[kind]);
        }
    }
    enum placement_outcome outcome = puzzle_solve(&puzzle, effort);
    for (uint32_t kind = 0; outcome == PLACEMENT_FOUND && kind < puzzle.kind_count; kind++)
        for (uint32_t i = 0; i < instances; i++)
            picks = repeat_pick(picks, i, puzzle.bins[i].taken[kind]);
    arena_clear(&arena);
    return outcome;
}

enum placement_outcome need_fits(const struct need *need, const struct account *account,
                                 struct effort *effort, uint32_t *picks)
{
    struct usable usable = account_usable(account);
    uint32_t instances = account->instances.count;
    if (need->total > usable.sum)
        return PLACEMENT_NONE;
    if (instances == 0)
        return PLACEMENT_FOUND;
    if (need->uneven || need->wholes * AMOUNT_ONE > usable.piece)
        return PLACEMENT_NONE;

    int64_t free[MAX_NODE_INSTANCES];
    uint32_t *fraction_picks = picks ? picks + need->wholes : NULL;
    take_wholes(account, need->wholes, free, picks);
    if (fit_fullest(need, free, instances, effort, fraction_picks))
        return PLACEMENT_FOUND;
    if (need->fractions.count == 1)
        return PLACEMENT_NONE;
    take_wholes(account, need->wholes, free, picks);
    return search_fractions(need, free, instances, effort, fraction_picks);
}

enum placement_outcome load_fits(const struct load *load, const struct ledger *ledger,
                                 struct effort *effort)
{
    enum placement_outcome outcome = PLACEMENT_FOUND;
    EACH (need, *load) {
        const struct account *account = ledger_account(ledger, need->name);
        enum placement_outcome here =
            account ? need_fits(need, account, effort, NULL) : PLACEMENT_NONE;
        if (here == PLACEMENT_NONE)
            return here;
        if (here == PLACEMENT_GAVE_UP)
            outcome = here;
    }
    return outcome;
}
