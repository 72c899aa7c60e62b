/*
 * What a host's free GPUs are worth to the mix, and so what it costs to put a load there. The
 * worth is the sum of two amounts of GPU:
 *
 * - what a bundle that is drawn from the mix could use: nothing if it does not fit, and
 * otherwise all but the fragments that are too small for it. That is the measure of Weng et al.,
 * "Beware of Fragmentation", ATC 2023;
 * - what the free CPUs and memory could feed, at the mix's mean for each GPU. The first amount
 *   looks only one bundle ahead, and so notices too late that CPUs run out before GPUs.
 *
 * Taking room never raises the worth, so no cost is negative.
 */
#include "coordinator/placement/problem.h"

#include <math.h>
#include <sys/param.h>

/* A choice that comes later in the order must cost less by this much, so that near ties keep it. */
#define LEAST_GAIN (0.01 * AMOUNT_ONE)

enum {
    MOST_DEVICE_CHOICES = 8,
    HOST_TICKS = 6,
    KINDS_PER_TICK = 4,
};

/* One host: what it has free, and the part of the mix that it could serve were it empty. */
struct appraisal {
    struct problem *problem;
    const struct account *gpus;
    int64_t cpus;
    int64_t memory;
    uint32_t devices;
    int64_t free[MAX_NODE_INSTANCES]; /* of each GPU */

    struct common_kinds served;
    double gpus_asked; /* by those, in all */
    double cpus_asked;
    double memory_asked;
};

static struct account plain_account(const struct ledger *ledger, const char *name)
{
    const struct account *account = ledger_account(ledger, name);
    return account ? *account : (struct account){0};
}

static void appraise(struct appraisal *host, struct problem *problem, const struct bin *bin,
                     const struct ledger *ledger)
{
    struct account cpus = plain_account(ledger, RESOURCE_CPU);
    struct account memory = plain_account(ledger, RESOURCE_MEMORY);
    host->problem = problem;
    host->gpus = ledger_account(ledger, RESOURCE_GPU);
    host->cpus = MAX(cpus.free, 0);
    host->memory = MAX(memory.free, 0);
    for (host->devices = 0; host->devices < host->gpus->instances.count; host->devices++) {
        const struct instance *instance = &host->gpus->instances.items[host->devices];
        host->free[host->devices] = instance->closed ? 0 : MAX(instance->free, 0);
    }

    host->served.count = 0;
    host->served.bundles = 0;
    host->gpus_asked = host->cpus_asked = host->memory_asked = 0;
    problem->scan.spent += HOST_TICKS + problem->mix->count / KINDS_PER_TICK;
    for (uint32_t i = 0; i < problem->mix->count; i++) {
        const struct kind *kind = problem->mix->items[i];
        if (kind->gpus > host->gpus->total || kind->cpus > cpus.total ||
            kind->memory > memory.total ||
            (kind->selectors->count &&
             !problem_matches(problem, kind->selectors, bin->entry->host)))
            continue;
        host->served.items[host->served.count++] = kind;
        host->served.bundles += kind->count;
        host->gpus_asked += (double)kind->count * (double)kind->gpus;
        host->cpus_asked += (double)kind->count * (double)kind->cpus;
        host->memory_asked += (double)kind->count * (double)kind->memory;
    }
}

static double gpus_fed(const struct appraisal *host, int64_t gpus)
{
    double fed = (double)gpus;
    if (host->cpus_asked > 0)
        fed = MIN(fed, (double)host->cpus * host->gpus_asked / host->cpus_asked);
    if (host->memory_asked > 0)
        fed = MIN(fed, (double)host->memory * host->gpus_asked / host->memory_asked);
    return fed;
}

static double worth(const struct appraisal *host)
{
    int64_t fragments[MAX_NODE_INSTANCES];
    uint32_t fragment_count = 0;
    int64_t whole = 0;
    int64_t all = 0;
    for (uint32_t i = 0; i < host->devices; i++) {
        all += host->free[i];
        if (host->free[i] == AMOUNT_ONE)
            whole += AMOUNT_ONE;
        else if (host->free[i] > 0)
            fragments[fragment_count++] = host->free[i];
    }
    host->problem->scan.spent += 1 + host->served.count * (1 + fragment_count / 4) / KINDS_PER_TICK;

    double sum = (double)host->served.bundles * gpus_fed(host, all);
    for (uint32_t i = 0; i < host->served.count; i++) {
        const struct kind *kind = host->served.items[i];
        if (kind->cpus > host->cpus || kind->memory > host->memory)
            continue;
        int64_t usable = whole >= kind->gpus ? whole : 0;
        for (uint32_t j = 0; j < fragment_count; j++)
            usable += fragments[j] >= kind->gpus ? fragments[j] : 0;
        sum += (double)kind->count * (double)usable;
    }
    return sum / (double)host->problem->mix->bundles;
}

/* The first of the fullest GPUs that are partly used and have more than `above` free, or NULL. */
static int64_t *next_fragment(struct appraisal *host, int64_t above)
{
    int64_t *next = NULL;
    for (int64_t *free = host->free; free < host->free + host->devices; free++)
        if (*free > above && *free < (next ? *next : AMOUNT_ONE))
            next = free;
    return next;
}

static double worth_without(struct appraisal *host, int64_t *device, int64_t fraction)
{
    *device -= fraction;
    double left = worth(host);
    *device += fraction;
    return left;
}

/* The partly used GPU for a fraction, or `fullest` if there is no choice among such. */
static uint32_t best_device(struct appraisal *host, int64_t fraction, uint32_t fullest)
{
    int64_t *best = &host->free[fullest];
    int64_t *other = next_fragment(host, *best);
    double most = other ? worth_without(host, best, fraction) : 0;
    for (int choices = 1; other && choices < MOST_DEVICE_CHOICES; choices++) {
        double left = worth_without(host, other, fraction);
        if (left > most + LEAST_GAIN) {
            most = left;
            best = other;
        }
        other = next_fragment(host, *other);
    }
    return (uint32_t)(best - host->free);
}

void choose_device(struct problem *problem, const struct bin *bin, const struct shape *shape,
                   struct index_list *picks)
{
    if (!shape->wants_gpus || !problem_heeds_mix(problem) || effort_exhausted(&problem->scan))
        return;
    int64_t fraction = resources_get(shape->resources, RESOURCE_GPU);
    if (fraction >= AMOUNT_ONE)
        return;
    struct appraisal host;
    appraise(&host, problem, bin, &bin->work);
    host.cpus -= resources_get(shape->resources, RESOURCE_CPU);
    host.memory -= resources_get(shape->resources, RESOURCE_MEMORY);
    uint32_t *pick = ledger_picks_of(&bin->work, shape->resources, picks, RESOURCE_GPU).items;
    *pick = best_device(&host, fraction, *pick);
}

/* Several fractions are taken to go where they are known to fit. False if that search gave up. */
static bool take_gpus(struct appraisal *host, const struct need *need)
{
    struct problem *problem = host->problem;
    size_t fractions = 0;
    EACH (fraction, need->fractions)
        fractions += fraction->count;
    uint32_t *pick = ARENA_NEW(&problem->scratch, uint32_t, need->wholes + fractions);
    if (need_fits(need, host->gpus, &problem->search, pick) != PLACEMENT_FOUND)
        return false;
    for (int64_t i = 0; i < need->wholes; i++)
        host->free[*pick++] = 0;
    if (fractions == 1)
        *pick = best_device(host, need->fractions.items->amount, *pick);
    EACH (fraction, need->fractions)
        for (uint32_t i = 0; i < fraction->count; i++)
            host->free[*pick++] -= fraction->amount;
    return true;
}

static int64_t total_of(const struct load *load, const char *name)
{
    const struct need *need = load_need(load, name);
    return need ? need->total : 0;
}

static double cost_on(struct problem *problem, const struct bin *bin, const struct load *load)
{
    if (bin->standing->offer.sum.slots[FOOTPRINT_GPU] == 0)
        return 0;
    struct appraisal host;
    appraise(&host, problem, bin, &bin->start);
    double before = worth(&host);
    host.cpus -= total_of(load, RESOURCE_CPU);
    host.memory -= total_of(load, RESOURCE_MEMORY);
    const struct need *gpus = load_need(load, RESOURCE_GPU);
    return !gpus || take_gpus(&host, gpus) ? before - worth(&host) : INFINITY;
}

/* The hosts of one group mostly get equal contents, and so meet the same choices again. */
static double known_cost_on(struct problem *problem, struct bin *bin, const struct layout *contents,
                            const struct load *load)
{
    if (contents->count > 1)
        return cost_on(problem, bin, load);
    const struct portion *only = contents->items;
    if (bin->costed_shape != only->shape || bin->costed_count != only->count) {
        bin->costed_shape = only->shape;
        bin->costed_count = only->count;
        bin->cost = cost_on(problem, bin, load);
    }
    return bin->cost;
}

struct bin *cheapest_bin(struct problem *problem, const struct bin_list *bins,
                         const struct layout *contents, const struct load *load)
{
    struct bin *best = bins->items[0];
    double least = bins->count > 1 ? known_cost_on(problem, best, contents, load) : 0;
    for (uint32_t i = 1; i < bins->count && least > LEAST_GAIN; i++) {
        double cost = known_cost_on(problem, bins->items[i], contents, load);
        if (cost < least - LEAST_GAIN) {
            least = cost;
            best = bins->items[i];
        }
    }
    return best;
}
