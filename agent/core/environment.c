/* A rank's environment. Weakest first: the caller's, ours, the node's --env, the job's --env. */
#include "agent/core/state.h"

#include "common/memory.h"

#include <ctype.h>
#include <sys/param.h>

#define DEVICES_PREFIX "GANGWAY_DEVICES_"

enum {
    /* A text shorter than any real token would be found in values by chance. */
    MIN_SOUGHT_TOKEN_BYTES = 16,
};

struct variable {
    const char *text; /* NAME=VALUE */
    uint32_t strength;
};

struct builder {
    VECTOR(struct variable) variables;
    const char *token;
    struct arena *arena;
};

static void add(struct builder *builder, const char *text)
{
    if (text_starts_with(text, "GANGWAY_TOKEN=") ||
        (strlen(builder->token) >= MIN_SOUGHT_TOKEN_BYTES && strstr(text, builder->token)))
        return;
    struct variable variable = {text, builder->variables.count};
    VECTOR_PUSH(builder->variables, variable);
}

static void set_text(struct builder *builder, const char *name, const char *value)
{
    add(builder, arena_format(builder->arena, "%s=%s", name, value));
}

static void set_number(struct builder *builder, const char *name, long long value)
{
    add(builder, arena_format(builder->arena, "%s=%lld", name, value));
}

static const char *join_ids(const struct text_list *ids, struct arena *arena)
{
    char *joined = arena_allocate(arena, ids->count + 1, MAX_NAME_BYTES + 1);
    char *end = joined;
    EACH (id, *ids)
        end = stpcpy(stpcpy(end, end == joined ? "" : ","), *id);
    return joined;
}

static struct device_set_list devices_of(const struct agent *agent, const struct held_lease *lease,
                                         struct arena *arena)
{
    return picked_devices(&agent->spec->devices, &lease->terms->resources, &lease->terms->picks,
                          arena);
}

/* Ranks that share a GPU name it once: CUDA takes a list with a repeat for no devices at all. */
const char *rank_peer_gpus(const struct agent *agent, struct held_lease *const *by_local_rank,
                           uint32_t count, struct arena *arena)
{
    const char *ids[MAX_NODE_INSTANCES];
    struct text_list all = {ids, 0};
    for (uint32_t i = 0; i < count; i++) {
        struct device_set_list devices = devices_of(agent, by_local_rank[i], arena);
        const struct device_set *gpus = devices_find(&devices, RESOURCE_GPU);
        if (!gpus)
            continue;
        EACH (id, gpus->ids)
            if (!texts_hold(&all, *id))
                ids[all.count++] = *id;
    }
    return join_ids(&all, arena);
}

static void set_devices(struct builder *builder, const struct agent *agent,
                        const struct held_lease *lease)
{
    struct device_set_list devices = devices_of(agent, lease, builder->arena);
    const char *visible = "";
    EACH (set, devices) {
        /* A shell passes on only the variables whose names it could have set itself. */
        char *name = arena_format(builder->arena, DEVICES_PREFIX "%s", set->name);
        for (char *letter = name; *letter; letter++)
            if (!isalnum((unsigned char)*letter))
                *letter = '_';
        const char *ids = join_ids(&set->ids, builder->arena);
        set_text(builder, name, ids);
        if (strcmp(set->name, RESOURCE_GPU) == 0)
            visible = ids;
    }
    if (lease->round->start->launch.gpu_visibility == GPU_VISIBILITY_PEERS)
        visible = lease->round->peer_gpus;
    set_text(builder, "CUDA_VISIBLE_DEVICES", visible);
    set_text(builder, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
}

static void set_rendezvous(struct builder *builder, const struct held_lease *lease)
{
    const struct start_command *start = lease->round->start;
    set_number(builder, "RANK", lease->key.rank);
    set_number(builder, "WORLD_SIZE", start->world_size);
    set_number(builder, "LOCAL_RANK", lease->local_rank);
    set_number(builder, "LOCAL_WORLD_SIZE", lease->round->local_size);
    set_number(builder, "GROUP_RANK", start->node_rank);
    set_number(builder, "GROUP_WORLD_SIZE", start->node_count);
    set_number(builder, "NODE_RANK", start->node_rank);
    set_text(builder, "MASTER_ADDR", start->master_address);
    set_number(builder, "MASTER_PORT", start->master_port);
    if (lease->round->interface)
        set_text(builder, "GLOO_SOCKET_IFNAME", lease->round->interface);
}

static void set_whereabouts(struct builder *builder, const struct agent *agent,
                            const struct held_lease *lease)
{
    const struct lease_command *terms = lease->terms;
    set_text(builder, "GANGWAY_NODE", agent->spec->name);
    set_text(builder, "GANGWAY_JOB_ID", id_text(terms->key.job).text);
    set_text(builder, "GANGWAY_GROUP_ID", id_text(terms->bundle.group).text);
    set_number(builder, "GANGWAY_BUNDLE_INDEX", terms->bundle.index);
    set_number(builder, "GANGWAY_ATTEMPT", terms->attempt);
    set_text(builder, "GANGWAY_ADDRESS", agent->settings.coordinator_address);
    set_text(builder, "GANGWAY_TOKEN_FILE", agent->settings.token_file);
    if (lease->round->start->launch.directory[0] == '/')
        set_text(builder, "PWD", lease->round->start->launch.directory);
}

static int compare_names(const struct variable *a, const struct variable *b)
{
    size_t a_length = strcspn(a->text, "=");
    size_t b_length = strcspn(b->text, "=");
    int order = memcmp(a->text, b->text, MIN(a_length, b_length));
    return order ? order : COMPARE(a_length, b_length);
}

static int compare_variables(const void *left, const void *right)
{
    const struct variable *a = left;
    const struct variable *b = right;
    int order = compare_names(a, b);
    return order ? order : COMPARE(b->strength, a->strength);
}

static struct text_list keep_strongest(struct builder *builder)
{
    SORT(builder->variables, compare_variables);
    struct text_list list = {ARENA_NEW(builder->arena, const char *, builder->variables.count), 0};
    EACH (variable, builder->variables)
        if (variable == builder->variables.items || compare_names(variable - 1, variable) != 0)
            list.items[list.count++] = variable->text;
    VECTOR_FREE(builder->variables);
    return list;
}

struct text_list rank_environment(const struct agent *agent, const struct held_lease *lease,
                                  struct arena *arena)
{
    const struct launch *launch = &lease->round->start->launch;
    struct builder builder = {.token = agent->settings.token, .arena = arena};

    int64_t cpus = resources_get(&lease->terms->resources, RESOURCE_CPU) / AMOUNT_ONE;
    set_number(&builder, "OMP_NUM_THREADS", MAX(cpus, 1));
    /* A caller that is itself a rank has devices that this rank does not. */
    EACH (variable, launch->environment)
        if (!text_starts_with(*variable, DEVICES_PREFIX))
            add(&builder, *variable);
    set_rendezvous(&builder, lease);
    set_devices(&builder, agent, lease);
    set_whereabouts(&builder, agent, lease);
    EACH (variable, agent->settings.environment)
        add(&builder, *variable);
    EACH (variable, launch->overrides)
        add(&builder, *variable);
    return keep_strongest(&builder);
}
