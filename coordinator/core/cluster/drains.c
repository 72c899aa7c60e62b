/* The drains of each node name are one record, which every change replaces whole. */
#include "coordinator/core/cluster/drains.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/state/state.h"
#include "protocol/checks.h"

static struct drains *find(const struct coordinator *core, const char *name)
{
    struct drains *drains;
    HASH_FIND(hh, core->drains, name, strlen(name), drains);
    return drains;
}

struct drain_list drains_of(const struct coordinator *core, const struct node *node)
{
    const struct drains *drains = find(core, node->spec->name);
    return drains ? drains->record->drains : (struct drain_list){0};
}

static bool is_of_whole_node(const struct drain *drain)
{
    return !*drain->resource;
}

/* Its position among the node's devices of that resource, or -1. */
static int find_device(const struct node *node, const char *resource, const char *device)
{
    const struct device_set *set = devices_find(&node->spec->devices, resource);
    for (uint32_t i = 0; set && i < set->ids.count; i++)
        if (strcmp(set->ids.items[i], device) == 0)
            return (int)i;
    return -1;
}

/* Empty if it is not known. */
static const char *uuid_of(const struct node *node, const char *resource, const char *device)
{
    const struct text_list *uuids = &node->spec->gpu_uuids;
    int position = strcmp(resource, RESOURCE_GPU) == 0 ? find_device(node, resource, device) : -1;
    return position >= 0 && (uint32_t)position < uuids->count ? uuids->items[position] : "";
}

bool drains_close(const struct node *node, struct drain_list drains, int64_t overdue_at,
                  struct ledger *ledger)
{
    bool whole = false;
    EACH (account, *ledger)
        EACH (instance, account->instances)
            instance->closed = false;
    EACH (drain, drains) {
        if (overdue_at && (!drain->deadline || drain->deadline > overdue_at))
            continue;
        int device = find_device(node, drain->resource, drain->device);
        if (is_of_whole_node(drain))
            whole = true;
        else if (device >= 0)
            ledger_account(ledger, drain->resource)->instances.items[device].closed = true;
    }
    return whole;
}

void drains_apply(struct coordinator *core, struct node *node)
{
    node->drained = drains_close(node, drains_of(core, node), 0, &node->host.ledger);
    fleet_touch(core->nodes.fleet, &node->host);
    node_refresh(core, node);
    RECORD(core, NODE_DRAINS_CHANGED, .subject = &node->entry);
}

static void set_record(struct coordinator *core, struct drains *drains,
                       const struct drains_record *record)
{
    drains->record = schema_must_clone(&drains_record_schema, record);
    HASH_ADD_KEYPTR(hh, core->drains, drains->record->node, strlen(record->node), drains);
}

void drains_restore(struct coordinator *core, int64_t serial, const struct drains_record *record)
{
    struct drains *drains = NEW(struct drains);
    drains->stored = (struct stored){.kind = RECORD_DRAINS, .serial = serial};
    set_record(core, drains, record);
}

static void destroy(struct coordinator *core, struct drains *drains)
{
    HASH_DELETE(hh, core->drains, drains);
    free(drains->record);
    free(drains);
}

static void replace(struct coordinator *core, const char *name, struct drain_list list)
{
    struct drains *previous = find(core, name);
    if (list.count) {
        struct drains *drains = NEW(struct drains);
        drains->stored = (struct stored){.kind = RECORD_DRAINS, .serial = ++core->counters.serial};
        set_record(core, drains, &(struct drains_record){name, list});
        journal_change(core, &drains->stored);
    }
    if (previous) {
        journal_delete(core, &previous->stored);
        destroy(core, previous);
    }
    core->counters.drained_revision = journal_next_revision(core);
    core->journal.urgent = true;
    struct node *node = AS_NODE(catalog_find_live_name(&core->nodes.catalog, name));
    if (node)
        drains_apply(core, node);
}

/* What the drain's GPU is called on this node. One that is missing goes by its UUID. */
static const char *present_id(const struct node *node, const struct drain *drain)
{
    const struct device_set *gpus = devices_find(&node->spec->devices, RESOURCE_GPU);
    for (uint32_t i = 0; gpus && i < node->spec->gpu_uuids.count; i++)
        if (strcmp(node->spec->gpu_uuids.items[i], drain->uuid) == 0)
            return gpus->ids.items[i];
    return *uuid_of(node, drain->resource, drain->device) ? drain->uuid : drain->device;
}

void drains_follow_gpus(struct coordinator *core, const struct node *node)
{
    struct drain_list drains = drains_of(core, node);
    if (!drains.count || !node->spec->gpu_uuids.count)
        return;
    drains.items =
        (void *)arena_copy(&core->work->scratch, drains.items, drains.count * sizeof(struct drain));
    EACH (drain, drains) {
        if (*drain->uuid)
            drain->device = present_id(node, drain);
        else
            drain->uuid = uuid_of(node, drain->resource, drain->device);
    }
    replace(core, node->spec->name, drains);
}

static bool is_named(const struct drain *drain, const struct drain_node *terms)
{
    return strcmp(drain->resource, terms->resource) == 0 &&
           strcmp(drain->device, terms->device) == 0;
}

/* The node's drains but those of what `terms` names, from one source or with NULL any. One more
 * fits. */
static struct drain_list other_drains(struct coordinator *core, const struct node *node,
                                      const struct drain_node *terms,
                                      const enum drain_source *source)
{
    struct drain_list all = drains_of(core, node);
    struct drain_list others = {ARENA_NEW(&core->work->scratch, struct drain, all.count + 1), 0};
    EACH (drain, all)
        if (!is_named(drain, terms) || (source && drain->source != *source))
            others.items[others.count++] = *drain;
    return others;
}

static bool names_device(const struct drain_node *terms)
{
    return *terms->resource || *terms->device;
}

static bool check_device(const struct node *node, const struct drain_node *terms,
                         struct error *error)
{
    if (names_device(terms) && find_device(node, terms->resource, terms->device) < 0)
        return fail(error, ERROR_NOT_FOUND,
                    "node %s has no device %s=%s: `gangway node show` lists those it has",
                    node->spec->name, terms->resource, terms->device);
    return true;
}

static void add(struct coordinator *core, const struct node *node, enum drain_source source,
                const struct drain_node *terms)
{
    char *reason = SCRATCH_TEXT(core, "%s", terms->reason);
    text_make_printable(reason);
    struct drain_list drains = other_drains(core, node, terms, &source);
    drains.items[drains.count++] = (struct drain){
        .resource = terms->resource,
        .device = terms->device,
        .source = source,
        .reason = reason,
        .deadline = terms->deadline_ms.set ? core->now.wall_ms + terms->deadline_ms.value : 0,
        .uuid = uuid_of(node, terms->resource, terms->device),
    };
    replace(core, node->spec->name, drains);
}

static struct drain_node gpu_terms(const char *gpu, const char *reason)
{
    return (struct drain_node){
        .resource = *gpu ? RESOURCE_GPU : "", .device = gpu, .reason = reason};
}

const struct drain *drain_find(const struct coordinator *core, const struct node *node,
                               enum drain_source source, const char *gpu)
{
    struct drain_node terms = gpu_terms(gpu, "");
    struct drain_list drains = drains_of(core, node);
    EACH (drain, drains)
        if (drain->source == source && is_named(drain, &terms))
            return drain;
    return NULL;
}

void drain_impose(struct coordinator *core, const struct node *node, enum drain_source source,
                  const char *gpu, const char *reason)
{
    struct drain_node terms = gpu_terms(gpu, reason);
    add(core, node, source, &terms);
}

bool drain_lift(struct coordinator *core, const struct node *node, enum drain_source source,
                const char *gpu)
{
    if (!drain_find(core, node, source, gpu))
        return false;
    struct drain_node terms = gpu_terms(gpu, "");
    replace(core, node->spec->name, other_drains(core, node, &terms, &source));
    return true;
}

bool drain_begin(struct coordinator *core, const struct node *node, const struct drain_node *terms,
                 struct error *error)
{
    if (!check_device(node, terms, error) ||
        !duration_check(terms->deadline_ms.value, "deadline", error))
        return false;
    add(core, node, DRAIN_BY_OPERATOR, terms);
    return true;
}

bool drain_end(struct coordinator *core, const struct node *node, const struct drain_node *terms,
               struct error *error)
{
    struct drain_list drains = other_drains(core, node, terms, NULL);
    bool was_drained = drains.count < drains_of(core, node).count;
    if (!was_drained && !check_device(node, terms, error))
        return false;
    replace(core, node->spec->name, names_device(terms) ? drains : (struct drain_list){0});
    return true;
}

bool drain_is_done(struct coordinator *core, const struct node *node,
                   const struct drain_node *terms, bool drain)
{
    struct drain_list drains = drains_of(core, node);
    EACH (present, drains)
        if (is_named(present, terms) && (!drain || present->source == DRAIN_BY_OPERATOR))
            return drain && terms->deadline_ms.set == (present->deadline != 0) &&
                   strcmp(present->reason, terms->reason) == 0;
    return !drain && (names_device(terms) || !drains.count);
}

const char *drains_reason(const struct coordinator *core, const struct node *node)
{
    const struct drain *drain =
        drain_find(core, node, DRAIN_BY_OPERATOR, "") ?: drain_find(core, node, DRAIN_BY_CHECK, "");
    return drain && *drain->reason ? drain->reason : "it was drained by an operator";
}

void drains_free(struct coordinator *core)
{
    while (core->drains) {
        assert(!core->drains->hh.prev);
        destroy(core, core->drains);
    }
}
