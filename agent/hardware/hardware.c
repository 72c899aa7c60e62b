#include "agent/hardware/hardware.h"

#include "agent/hardware/cgroup.h"
#include "agent/hardware/gpus.h"
#include "protocol/checks.h"

#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum {
    MAX_KERNEL_CPUS = 16384,
    DETECTED_RESOURCES = 4, /* CPU, GPU, its type, and memory */
    OWN_LABELS = 2,
    NVML_PATIENCE_S = 120, /* without persistence mode, it starts each GPU first */
};

static int64_t affinity_cpus(void)
{
    cpu_set_t mask[MAX_KERNEL_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof(mask), mask) != 0)
        return get_nprocs() * AMOUNT_ONE;
    return CPU_COUNT_S(sizeof(mask), mask) * AMOUNT_ONE;
}

static int64_t physical_memory(void)
{
    return MIN((int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), MAX_AMOUNT);
}

static void add_resource(struct node_spec *spec, const char *name, int64_t amount)
{
    spec->capacity.items[spec->capacity.count++] = (struct resource){name, amount};
}

static void add_devices(struct node_spec *spec, struct device_set set)
{
    set.name = resource_spelling(set.name);
    spec->devices.items[spec->devices.count++] = set;
    add_resource(spec, set.name, set.ids.count * AMOUNT_ONE);
}

static void add_label_if_absent(struct node_spec *spec, const char *key, const char *value)
{
    if (!labels_get(&spec->labels, key))
        spec->labels.items[spec->labels.count++] = (struct label){key, value};
}

static void add_cpus(struct node_spec *spec, struct maybe_int stated, int64_t limit)
{
    int64_t allowed = affinity_cpus();
    if (!devices_find(&spec->devices, RESOURCE_CPU))
        add_resource(spec, RESOURCE_CPU, stated.set ? stated.value : MIN(allowed, limit));
}

/* As in Ray, the node has one of it, and work that needs the model asks for a thousandth. */
static void add_accelerator_type(struct node_spec *spec, const char *model, struct arena *arena)
{
    static const char prefix[] = "accelerator_type:";
    EACH (resource, spec->capacity)
        if (text_starts_with(resource->name, prefix))
            return;
    add_resource(spec, arena_format(arena, "%s%s", prefix, gpus_accelerator_type(model, arena)),
                 AMOUNT_ONE);
}

static bool add_gpus(struct node_spec *spec, struct maybe_int stated,
                     const struct hardware_sources *sources, struct arena *arena,
                     struct error *error)
{
    const struct device_set *named = devices_find(&spec->devices, RESOURCE_GPU);
    if (stated.set && stated.value == 0)
        return true;
    struct gpu_list present;
    if (!nvml_list(sources->nvml_library, NVML_PATIENCE_S, arena, &present, error))
        return false;
    if (sources->listed)
        *sources->listed = present;
    struct text_list ids;
    if (named)
        ids = named->ids;
    else if (!stated.set)
        ids = gpus_visible(&present, sources->visible_devices, arena);
    else if (!gpus_stated(&present, (uint32_t)(stated.value / AMOUNT_ONE), sources->visible_devices,
                          arena, &ids, error))
        return false;
    if (!named && ids.count)
        add_devices(spec, (struct device_set){RESOURCE_GPU, ids});
    const char *model = gpus_model(&present, &ids);
    if (model) {
        add_label_if_absent(spec, GPU_MODEL_LABEL, model);
        add_accelerator_type(spec, model, arena);
    }
    spec->gpu_uuids = gpus_uuids(&present, &ids, arena);
    return true;
}

static struct node_spec stated_spec(const struct agent_settings *settings, struct arena *arena)
{
    uint32_t resources = settings->resources.count + settings->devices.count + DETECTED_RESOURCES;
    struct node_spec spec = {
        .name = settings->name,
        .address = settings->node_address,
        .head = settings->head,
        .labels.items = ARENA_NEW(arena, struct label, settings->labels.count + OWN_LABELS),
        .capacity.items = ARENA_NEW(arena, struct resource, resources),
        .devices.items = ARENA_NEW(arena, struct device_set, settings->devices.count + 1),
    };
    EACH (label, settings->labels)
        spec.labels.items[spec.labels.count++] = *label;
    add_label_if_absent(&spec, NODE_LABEL, settings->name);
    EACH (resource, settings->resources)
        add_resource(&spec, resource->name, resource->amount);
    EACH (set, settings->devices)
        add_devices(&spec, *set);
    return spec;
}

bool hardware_describe(const struct agent_settings *settings,
                       const struct hardware_sources *sources, struct arena *arena,
                       struct node_spec *spec, struct error *error)
{
    *spec = stated_spec(settings, arena);
    struct cgroup_limits limits = cgroup_limits(sources->root);
    int64_t installed = physical_memory();
    add_resource(spec, RESOURCE_MEMORY,
                 settings->memory.set ? settings->memory.value : MIN(installed, limits.memory));
    add_cpus(spec, settings->cpus, limits.cpus);
    return add_gpus(spec, settings->gpus, sources, arena, error) &&
           resources_normalize(&spec->capacity, error) && node_spec_check(spec, error);
}
