/* Keeps each agent's newest report, and brings the node's drains into line with it. */
#include "coordinator/core/cluster/health.h"
#include "coordinator/core/cluster/drains.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/state/state.h"

/* For sums of thirds and sevenths. */
#define ROUNDING 1e-6

enum {
    NODES_FOR_EACH_DRAINED = 5,
};

static struct text_list gpu_ids(const struct node *node)
{
    const struct device_set *gpus = devices_find(&node->spec->devices, RESOURCE_GPU);
    return gpus ? gpus->ids : (struct text_list){0};
}

/* With "" for the GPU, of the whole node. */
static bool has_drain(const struct coordinator *core, const struct node *node,
                      enum drain_source source, const char *gpu)
{
    return drain_find(core, node, source, gpu) != NULL;
}

static bool is_out_of_service(const struct coordinator *core, const struct node *node,
                              const char *gpu)
{
    return node->drained || has_drain(core, node, DRAIN_BY_GPU, gpu) ||
           has_drain(core, node, DRAIN_BY_DRIVER, gpu);
}

/* How much of the node is out of service on account of findings alone. */
static double drained_share(const struct coordinator *core, const struct node *node)
{
    if (node->drained)
        return !has_drain(core, node, DRAIN_BY_OPERATOR, "");
    struct text_list ids = gpu_ids(node);
    uint32_t drained = 0;
    EACH (id, ids)
        drained += is_out_of_service(core, node, *id);
    return drained ? (double)drained / ids.count : 0;
}

static uint32_t most_drained(const struct coordinator *core)
{
    return MAX(core->nodes.catalog.live.count / NODES_FOR_EACH_DRAINED, 1);
}

static bool has_room(const struct coordinator *core)
{
    double drained = 0;
    for (const struct drains *drains = core->drains; drains; drains = drains->hh.next) {
        struct entry *node = catalog_find_live_name(&core->nodes.catalog, drains->record->node);
        drained += node ? drained_share(core, AS_NODE(node)) : 0;
    }
    return drained + ROUNDING < most_drained(core);
}

/* False if it is spared. The drain of a whole node shows in its state, and needs no other event. */
static bool drain(struct coordinator *core, struct node *node, enum drain_source source,
                  const char *gpu, const char *reason)
{
    const struct drain *present = drain_find(core, node, source, gpu);
    if (present && (source == DRAIN_BY_GPU || strcmp(present->reason, reason) == 0))
        return true;
    if (!is_out_of_service(core, node, gpu) && !has_room(core))
        return false;
    if (*gpu)
        node_announce(core, node, SCRATCH_TEXT(core, "GPU %s is drained: %s", gpu, reason));
    drain_impose(core, node, source, gpu, reason);
    return true;
}

static const struct gpu_finding *finding_of(const struct node *node, uint32_t position)
{
    static const struct gpu_finding nothing = {.fault = "", .stall = ""};
    if (!node->health)
        return &nothing;
    EACH (finding, node->health->gpus)
        if (finding->gpu == position)
            return finding;
    return &nothing;
}

/* Each of these returns what it has had to spare, or NULL. */
static const char *judge_check(struct coordinator *core, struct node *node)
{
    enum check_result result = node->health ? node->health->check : CHECK_NONE;
    if (result == CHECK_NONE || result == CHECK_PASSED)
        drain_lift(core, node, DRAIN_BY_CHECK, "");
    if (result != CHECK_FAILED ||
        drain(core, node, DRAIN_BY_CHECK, "", node->health->check_failure))
        return NULL;
    return SCRATCH_TEXT(core, "its health check fails: %s", node->health->check_failure);
}

static const char *judge_gpu(struct coordinator *core, struct node *node, uint32_t position,
                             const char *id)
{
    const struct gpu_finding *finding = finding_of(node, position);
    const char *trouble = *finding->fault ? finding->fault : finding->stall;
    enum drain_source source = *finding->fault ? DRAIN_BY_GPU : DRAIN_BY_DRIVER;
    bool spared = *trouble && !drain(core, node, source, id, trouble);
    if (!*finding->stall && drain_lift(core, node, DRAIN_BY_DRIVER, id) && !*trouble)
        node_announce(core, node, SCRATCH_TEXT(core, "GPU %s answers again", id));
    return spared ? SCRATCH_TEXT(core, "GPU %s: %s", id, trouble) : NULL;
}

static void send_verdicts(struct coordinator *core, struct node *node)
{
    struct text_list ids = gpu_ids(node);
    struct arena *arena = &core->work->scratch;
    struct gpu_verdicts verdicts = {{ARENA_NEW(arena, uint32_t, ids.count), 0},
                                    {ARENA_NEW(arena, uint32_t, ids.count), 0},
                                    {ARENA_NEW(arena, uint32_t, ids.count), 0}};
    for (uint32_t i = 0; i < ids.count; i++) {
        if (has_drain(core, node, DRAIN_BY_GPU, ids.items[i]))
            verdicts.faulty.items[verdicts.faulty.count++] = i;
        else if (*finding_of(node, i)->fault)
            verdicts.spared.items[verdicts.spared.count++] = i;
        if (node->drained || has_drain(core, node, DRAIN_BY_OPERATOR, ids.items[i]))
            verdicts.closed.items[verdicts.closed.count++] = i;
    }
    if (ids.count)
        session_command(core, node, &(struct command){COMMAND_VERDICTS, .verdicts = verdicts});
}

static void set_spared(struct coordinator *core, struct node *node, const char *spared)
{
    if (spared && !node->spared)
        node_announce(
            core, node,
            SCRATCH_TEXT(core, "it is not drained, since too much is already, but %s", spared));
    free(node->spared);
    node->spared = spared ? must_copy_text(spared) : NULL;
}

void health_review(struct coordinator *core, struct node *node)
{
    /* Until then, the lack of a report says nothing. */
    if (!node->health && !node->session.reconciled)
        return;
    const char *spared = judge_check(core, node);
    struct text_list ids = gpu_ids(node);
    for (uint32_t i = 0; i < ids.count; i++)
        spared = judge_gpu(core, node, i, ids.items[i]) ?: spared;
    set_spared(core, node, spared);
    if (node->health)
        send_verdicts(core, node);
}

void health_forget(struct node *node)
{
    free(node->health);
    node->health = NULL;
}

void health_take_report(struct coordinator *core, struct node *node,
                        const struct health_report *report)
{
    health_forget(node);
    node->health = schema_must_clone(&health_report_schema, report);
    text_make_printable((char *)node->health->check_failure);
    EACH (finding, node->health->gpus) {
        text_make_printable((char *)finding->fault);
        text_make_printable((char *)finding->stall);
    }
    health_review(core, node);
}

static void clear(struct node *node, const struct drain_node *terms)
{
    bool whole = !*terms->resource;
    if (whole && node->health->check == CHECK_FAILED)
        node->health->check = CHECK_UNKNOWN;
    struct text_list ids = gpu_ids(node);
    EACH (finding, node->health->gpus)
        if (whole || (strcmp(terms->resource, RESOURCE_GPU) == 0 && finding->gpu < ids.count &&
                      strcmp(terms->device, ids.items[finding->gpu]) == 0))
            finding->fault = finding->stall = "";
}

void health_heed_operator(struct coordinator *core, const char *name,
                          const struct drain_node *resumed)
{
    struct node *node = AS_NODE(catalog_find_live_name(&core->nodes.catalog, name));
    if (!node || !node->health)
        return;
    if (resumed)
        clear(node, resumed);
    health_review(core, node);
}

void health_sweep(struct coordinator *core)
{
    EACH_LIVE_NODE (node, core) {
        if (!node->spared)
            continue;
        if (!has_room(core))
            return;
        health_review(core, node);
    }
}

struct outsider_list health_outsiders(const struct coordinator *core, const struct node *node)
{
    struct text_list ids =
        node->health && entry_is_live(&node->entry) ? gpu_ids(node) : (struct text_list){0};
    struct outsider_list outsiders = {ARENA_NEW(&core->work->scratch, struct outsider, ids.count),
                                      0};
    for (uint32_t i = 0; i < ids.count; i++) {
        const struct gpu_finding *finding = finding_of(node, i);
        if (finding->outsider)
            outsiders.items[outsiders.count++] = (struct outsider){ids.items[i], finding->pids};
    }
    return outsiders;
}

static const char *warn_of_spared(const struct coordinator *core)
{
    const struct node *example = NULL;
    uint32_t count = 0;
    EACH_LIVE_NODE (node, core)
        if (node->spared && count++ == 0)
            example = node;
    if (!example)
        return NULL;
    return SCRATCH_TEXT(core,
                        "automatic drains have reached their limit of %u node%s, so %u more with "
                        "trouble stay%s in service, such as %s: %s",
                        most_drained(core), plural(most_drained(core)), count,
                        count == 1 ? "s" : "", example->entry.name, example->spared);
}

struct text_list health_warnings(const struct coordinator *core, uint32_t most)
{
    struct text_list warnings = {ARENA_NEW(&core->work->scratch, const char *, most + 1), 0};
    const char *spared = warn_of_spared(core);
    if (spared)
        warnings.items[warnings.count++] = spared;
    for (const struct drains *drains = core->drains; drains; drains = drains->hh.next) {
        const char *name = drains->record->node;
        EACH (drain, drains->record->drains)
            if (drain->source != DRAIN_BY_OPERATOR && *drain->device && warnings.count < most &&
                catalog_find_live_name(&core->nodes.catalog, name))
                warnings.items[warnings.count++] =
                    SCRATCH_TEXT(core, "GPU %s of node %s is drained: %.600s", drain->device, name,
                                 drain->reason);
    }
    return warnings;
}
