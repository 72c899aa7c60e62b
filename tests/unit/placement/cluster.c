#include "tests/unit/placement/cluster.h"

#include <assert.h>
#include <string.h>

void cluster_open(struct cluster *cluster)
{
    *cluster = (struct cluster){.fleet = fleet_new()};
}

void cluster_close(struct cluster *cluster)
{
    fleet_free(cluster->fleet);
    EACH (host, cluster->hosts)
        ledger_free(&(*host)->ledger);
    VECTOR_FREE(cluster->hosts);
    arena_clear(&cluster->arena);
}

static struct text_list split(struct cluster *cluster, const char *text, const char *separator)
{
    size_t most = 1;
    for (const char *letter = text; *letter; letter++)
        most += *letter == *separator;
    struct text_list parts = {ARENA_NEW(&cluster->arena, const char *, most), 0};
    char *rest = arena_copy(&cluster->arena, text, strlen(text));
    for (char *part; (part = strsep(&rest, separator));)
        if (*part)
            parts.items[parts.count++] = part;
    return parts;
}

static struct label_list parse_pairs(struct cluster *cluster, const char *text)
{
    struct text_list parts = split(cluster, text, ",");
    struct label_list pairs = {ARENA_NEW(&cluster->arena, struct label, parts.count), 0};
    EACH (part, parts) {
        struct text_list halves = split(cluster, *part, "=");
        pairs.items[pairs.count++] = (struct label){halves.items[0], halves.items[1]};
    }
    return pairs;
}

struct resource_list *parse_resources(struct cluster *cluster, const char *text)
{
    struct label_list pairs = parse_pairs(cluster, text);
    struct resource_list *resources = ARENA_NEW(&cluster->arena, struct resource_list, 1);
    resources->items = ARENA_NEW(&cluster->arena, struct resource, pairs.count);
    bool valid = true;
    EACH (pair, pairs) {
        struct resource *resource = &resources->items[resources->count++];
        resource->name = pair->key;
        valid &= amount_from_number(pair->key, strtod(pair->value, NULL), &resource->amount, NULL);
    }
    valid &= resources_normalize(resources, NULL);
    assert(valid);
    return resources;
}

struct selector_list *parse_selectors(struct cluster *cluster, const char *text)
{
    struct label_list pairs = parse_pairs(cluster, text);
    struct selector_list *selectors = ARENA_NEW(&cluster->arena, struct selector_list, 1);
    selectors->items = ARENA_NEW(&cluster->arena, struct selector, pairs.count);
    EACH (pair, pairs) {
        bool negated = *pair->value == '!';
        selectors->items[selectors->count++] =
            (struct selector){pair->key, split(cluster, pair->value + negated, "|"), negated};
    }
    return selectors;
}

struct host *add_host(struct cluster *cluster, const char *resources, const char *labels)
{
    struct resource_list *capacity = parse_resources(cluster, resources);
    struct device_set sets[2];
    struct device_set_list devices = {sets, 0};
    EACH (resource, *capacity)
        if (strcmp(resource->name, "GPU") == 0 || strcmp(resource->name, "TPU") == 0)
            sets[devices.count++] = (struct device_set){
                resource->name, {.count = (uint32_t)(resource->amount / AMOUNT_ONE)}};

    struct host *host = ARENA_NEW(&cluster->arena, struct host, 1);
    host->serial = cluster->hosts.count;
    host->name = arena_format(&cluster->arena, "n%u", cluster->hosts.count);
    host->labels = parse_pairs(
        cluster, arena_format(&cluster->arena, NODE_LABEL "=%s,%s", host->name, labels));
    host->ledger = ledger_for_node(capacity, &devices);
    host->open = true;
    VECTOR_PUSH(cluster->hosts, host);
    fleet_add(cluster->fleet, host);
    return host;
}

void add_hosts(struct cluster *cluster, uint32_t count, const char *resources, const char *labels)
{
    for (uint32_t i = 0; i < count; i++)
        add_host(cluster, resources, labels);
}

struct index_list use_host(struct cluster *cluster, struct host *host, const char *resources)
{
    struct resource_list *request = parse_resources(cluster, resources);
    struct picks_buffer buffer;
    struct index_list picks;
    bool taken = ledger_plan(&host->ledger, request, &buffer, &picks) &&
                 ledger_take(&host->ledger, request, &picks);
    assert(taken);
    fleet_touch(cluster->fleet, host);
    picks.items = (void *)arena_copy(&cluster->arena, picks.items, picks.count * sizeof(uint32_t));
    return picks;
}

struct placement_request make_request(struct cluster *cluster, enum strategy strategy,
                                      const char *bundles)
{
    VECTOR(struct wanted_bundle) wanted = {0};
    struct text_list runs = split(cluster, bundles, " ");
    EACH (run, runs) {
        struct text_list halves = split(cluster, *run, "@");
        const char *colon = strchr(*run, ':');
        struct wanted_bundle bundle = {
            .resources = parse_resources(cluster, halves.items[0] + (colon ? colon + 1 - *run : 0)),
            .selectors = parse_selectors(cluster, halves.count > 1 ? halves.items[1] : ""),
        };
        for (long count = colon ? strtol(*run, NULL, 10) : 1; count > 0; count--) {
            bundle.index = wanted.count;
            VECTOR_PUSH(wanted, bundle);
        }
    }
    struct placement_request request = {
        .strategy = strategy,
        .selectors = parse_selectors(cluster, ""),
        .same = "",
        .wanted = {(void *)arena_copy(&cluster->arena, wanted.items,
                                      wanted.count * sizeof(struct wanted_bundle)),
                   wanted.count},
    };
    VECTOR_FREE(wanted);
    return request;
}

void add_survivor(struct cluster *cluster, struct placement_request *request, struct host *host,
                  const char *resources)
{
    struct survivor *all =
        ARENA_NEW(&cluster->arena, struct survivor, request->survivors.count + 1);
    for (uint32_t i = 0; i < request->survivors.count; i++)
        all[i] = request->survivors.items[i];
    all[request->survivors.count++] = (struct survivor){host, parse_resources(cluster, resources),
                                                        use_host(cluster, host, resources)};
    request->survivors.items = all;
}

struct group_spec spec_of(struct cluster *cluster, const struct placement_request *request)
{
    struct bundle_run_list runs = {
        ARENA_NEW(&cluster->arena, struct bundle_run, request->wanted.count), 0};
    EACH (bundle, request->wanted) {
        if (runs.count == 0 || bundle->resources != bundle[-1].resources)
            runs.items[runs.count++] =
                (struct bundle_run){0, *bundle->resources, *bundle->selectors};
        runs.items[runs.count - 1].count++;
    }
    return (struct group_spec){
        .strategy = request->strategy, .bundles = runs, .selectors = *request->selectors};
}

void add_to_mix(struct cluster *cluster, const char *bundles)
{
    struct placement_request request = make_request(cluster, STRATEGY_PACK, bundles);
    struct group_spec spec = spec_of(cluster, &request);
    mix_add(fleet_mix(cluster->fleet), &spec);
}

bool take_spots(struct cluster *cluster, const struct placement_request *request,
                const struct spot *spots)
{
    for (uint32_t i = 0; i < request->wanted.count; i++) {
        if (!ledger_take(&spots[i].host->ledger, request->wanted.items[i].resources,
                         &spots[i].picks))
            return false;
        fleet_touch(cluster->fleet, spots[i].host);
    }
    return true;
}

void give_spots(struct cluster *cluster, const struct placement_request *request,
                const struct spot *spots)
{
    for (uint32_t i = 0; i < request->wanted.count; i++) {
        ledger_give(&spots[i].host->ledger, request->wanted.items[i].resources, &spots[i].picks);
        fleet_touch(cluster->fleet, spots[i].host);
    }
}

const char *spots_text(struct cluster *cluster, const struct placement_request *request,
                       const struct spot *spots)
{
    struct sentence text = {0};
    for (uint32_t i = 0; i < request->wanted.count; i++) {
        const struct spot *spot = &spots[i];
        sentence_add(&text, "%s%s", i ? " " : "", spot->host->name);
        EACH (pick, spot->picks)
            sentence_add(&text, "%c%u", pick == spot->picks.items ? '/' : '+', *pick);
    }
    return arena_copy(&cluster->arena, text.text, text.length);
}

const char *place_request(struct cluster *cluster, const struct placement_request *request)
{
    struct placement placement = placement_find(cluster->fleet, request, &cluster->arena);
    if (placement.outcome != PLACEMENT_FOUND)
        return placement.outcome == PLACEMENT_NONE ? "none" : "gave up";
    if (!take_spots(cluster, request, placement.spots))
        return "over capacity";
    return spots_text(cluster, request, placement.spots);
}

const char *place(struct cluster *cluster, enum strategy strategy, const char *bundles)
{
    struct placement_request request = make_request(cluster, strategy, bundles);
    return place_request(cluster, &request);
}

uint32_t count_hosts(const struct cluster *cluster, const struct placement_request *request,
                     const struct spot *spots)
{
    bool *used = must_allocate(cluster->hosts.count, sizeof(bool));
    uint32_t count = 0;
    for (uint32_t i = 0; i < request->wanted.count; i++) {
        count += !used[spots[i].host->serial];
        used[spots[i].host->serial] = true;
    }
    free(used);
    return count;
}
