/* Counts hosts and amounts for explain.c, which finds the words. */
#include "coordinator/placement/survey.h"

#include <ctype.h>
#include <sys/param.h>

/* Whether the host passes the group's selectors, `same`, and the selectors of `shape` if any. */
static bool admits(const struct problem *problem, const struct shape *shape,
                   const struct host *host)
{
    return request_admits(problem->request, host) &&
           (!shape || selectors_match(shape->selectors, &host->labels));
}

uint32_t survey_room(struct problem *problem, const struct shape *shape, struct host_entry *entry)
{
    const struct bin *bin = problem_bin(problem, entry);
    bool own_host = problem->request->strategy == STRATEGY_STRICT_SPREAD;
    if (!bin->standing->listed || (own_host && bin->survivors) ||
        !request_admits(problem->request, entry->host))
        return 0;
    return bin_room(problem, bin, shape);
}

static int64_t shortfall(const struct ledger *ledger, const struct resource *resource)
{
    const struct account *account = ledger_account(ledger, resource->name);
    if (!account)
        return resource->amount;
    int64_t piece = account_usable(account).piece;
    if (account->instances.count && resource->amount >= AMOUNT_ONE && piece < AMOUNT_ONE)
        piece = 0;
    return MAX(resource->amount - piece, 0);
}

struct miss {
    const struct host *host;
    const struct ledger *ledger;
    double distance;
};

static void note_miss(struct miss *nearest, const struct host *host, const struct ledger *ledger,
                      const struct shape *shape)
{
    double distance = 0;
    EACH (resource, *shape->resources)
        distance += (double)shortfall(ledger, resource) / (double)resource->amount;
    if (!nearest->host || distance < nearest->distance ||
        (distance == nearest->distance && host->serial < nearest->host->serial))
        *nearest = (struct miss){host, ledger, distance};
}

static void describe_miss(const struct miss *miss, const struct shape *shape,
                          struct shape_explanation *figures, struct arena *arena)
{
    figures->nearest_node = miss->host ? miss->host->name : "";
    if (!miss->host)
        return;
    struct resource_list *lacks = &figures->nearest_lacks;
    lacks->items = ARENA_NEW(arena, struct resource, shape->resources->count);
    EACH (resource, *shape->resources) {
        int64_t amount = shortfall(miss->ledger, resource);
        if (amount)
            lacks->items[lacks->count++] = (struct resource){resource->name, amount};
    }
}

struct shape_explanation survey_shape(const struct problem *problem, const struct shape *shape,
                                      struct arena *arena)
{
    struct shape_explanation figures = {
        .first_index = problem->request->wanted.items[shape->members.items[0]].index,
        .count = shape->members.count,
        .resources = *shape->resources,
        .nodes = problem->fleet->all.members.count,
    };
    bool own_host = problem->request->strategy == STRATEGY_STRICT_SPREAD;
    struct miss small = {0};
    struct miss busy = {0};
    uint64_t room_for = 0;
    EACH_IN_CHAIN (member, problem->fleet->all.members, struct member, link) {
        const struct host_entry *entry = member->entry;
        const struct host *host = entry->host;
        uint32_t room = ledger_room(host_shown_ledger(host), shape->resources);
        if (!admits(problem, shape, host)) {
            figures.excluded_by_selector++;
        } else if (ledger_room(&entry->empty, shape->resources) == 0) {
            figures.too_small++;
            note_miss(&small, host, &entry->empty, shape);
        } else if (!host_shown_open(host)) {
            figures.unavailable++;
        } else if (own_host && entry->bin && entry->bin->survivors) {
            figures.in_use++;
        } else if (room == 0) {
            figures.in_use++;
            note_miss(&busy, host, host_shown_ledger(host), shape);
        } else {
            figures.with_room++;
            room_for += own_host ? 1 : room;
        }
    }
    figures.room_for = (uint32_t)MIN(room_for, UINT32_MAX);
    describe_miss(busy.host ? &busy : &small, shape, &figures, arena);
    return figures;
}

struct stock survey_stock(struct problem *problem, struct pool *pool, const struct shape *shape,
                          const char *resource)
{
    struct stock stock = {0};
    EACH_IN_CHAIN (member, pool->members, struct member, link) {
        const struct bin *bin = problem_bin(problem, member->entry);
        const struct account *account = ledger_account(&bin->start, resource);
        problem->scan.spent += 4;
        if (!account || !bin->standing->listed || !admits(problem, shape, member->entry->host))
            continue;
        struct usable usable = account_usable(account);
        stock.hosts++;
        stock.divided += account->instances.count > 0;
        stock.sum += usable.sum;
        stock.greatest_sum = MAX(stock.greatest_sum, usable.sum);
        stock.greatest_piece = MAX(stock.greatest_piece, usable.piece);
    }
    return stock;
}

struct vacancy survey_vacancy(struct problem *problem, struct pool *pool, const struct shape *shape)
{
    struct vacancy vacancy = {0};
    EACH_IN_CHAIN (member, pool->members, struct member, link) {
        uint32_t room = shape ? survey_room(problem, shape, member->entry) : 0;
        for (uint32_t i = problem->shapes.count; !shape && room == 0 && i-- > 0;) {
            /* Out of time, a host counts as usable, so that no shortage is claimed falsely. */
            room = effort_exhausted(&problem->scan) ||
                   survey_room(problem, &problem->shapes.items[i], member->entry);
        }
        vacancy.hosts += room > 0;
        vacancy.room += room;
    }
    return vacancy;
}

static size_t fold(const char *name, char *folded)
{
    size_t length = 0;
    for (; *name && length < MAX_NAME_BYTES; name++)
        if (!strchr("_-. ", *name))
            folded[length++] = (char)tolower((unsigned char)*name);
    return length;
}

/* 0 if only case and punctuation differ, 1 if one letter does too, and otherwise 2. */
static int spelling_distance(const char *first, const char *second)
{
    enum {
        SHORTEST_GUESS = 4, /* CPU is no misspelling of GPU */
    };
    char a[MAX_NAME_BYTES + 1] = "";
    char b[MAX_NAME_BYTES + 1] = "";
    size_t a_length = fold(first, a);
    size_t b_length = fold(second, b);
    if (strcmp(a, b) == 0)
        return 0;
    size_t same = 0;
    while (a[same] == b[same])
        same++;
    bool close = strcmp(a + same + (a_length >= b_length), b + same + (b_length >= a_length)) == 0;
    return close && MAX(a_length, b_length) >= SHORTEST_GUESS ? 1 : 2;
}

const char *survey_similar_resource(const struct fleet *fleet, const char *name)
{
    const char *best = NULL;
    int best_distance = 2;
    EACH_IN_CHAIN (member, fleet->all.members, struct member, link) {
        EACH (account, member->entry->empty) {
            int distance = spelling_distance(name, account->name);
            if (distance < best_distance ||
                (best && distance == best_distance && strcmp(account->name, best) < 0)) {
                best = account->name;
                best_distance = distance;
            }
        }
    }
    return best;
}
