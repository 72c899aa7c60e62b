/*
 * A rank's environment. Weakest first: our defaults, the caller's, what we know of the rank, the
 * node's --env, and the job's --env and --unset-env. `rules` says which of the caller's pass.
 */
#include "agent/core/state.h"

#include "common/memory.h"
#include "protocol/roles.h"

#include <ctype.h>
#include <sys/param.h>

#define DEVICES_PREFIX "GANGWAY_DEVICES_"
/* The defaults that fit one rank only, so that a job which the rank submits does not inherit them.
 */
#define DEFAULTS_VARIABLE "GANGWAY_DEFAULTS"

enum {
    /* A text shorter than any real token would be found in values by chance. */
    MIN_SOUGHT_TOKEN_BYTES = 16,
};

enum treatment {
    PASS,
    DROP,
    /* Dropped, and ours is set unless the rank starts its own workers. */
    WORKERS_ONLY,
};

/* The first rule with the variable's name holds, and one without a rule passes. */
static const struct rule {
    enum treatment treatment;
    const char *names[12]; /* a final * stands for anything */
} rules[] = {
    /* The caller's machine and login. With one NCCL_HOSTID, NCCL takes all nodes for one. */
    {DROP, {"HOSTNAME", "TMPDIR", "DISPLAY", "SSH_*", "XDG_RUNTIME_DIR", "NCCL_HOSTID"}},
    /* The caller's devices. ROCm heeds its own variables before CUDA_VISIBLE_DEVICES. */
    {DROP,
     {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "NVIDIA_VISIBLE_DEVICES",
      "JAX_LOCAL_DEVICE_IDS", "GANGWAY_DEVICES_*", DEFAULTS_VARIABLE}},
    /* The time limit and the roles of the job that the caller runs in. */
    {DROP, {"GANGWAY_ROLE_*", "GANGWAY_DEADLINE"}},
    /*
     * These say that a launcher has started a process for each GPU. Seeing them, Lightning starts
     * no workers, and accelerate and the Transformers Trainer use one GPU. With
     * TORCHELASTIC_USE_AGENT_STORE, PyTorch would wait for a store that nobody serves.
     */
    {WORKERS_ONLY,
     {"LOCAL_RANK", "LOCAL_WORLD_SIZE", "ROLE_NAME", "ROLE_RANK", "ROLE_WORLD_SIZE",
      "TORCHELASTIC_*"}},
    /* Where an outer torchrun, DeepSpeed, JAX or NCCL meets, and its ranks. */
    {DROP,
     {"PET_NODE_RANK", "PET_MASTER_*", "PET_RDZV_ENDPOINT", "CROSS_RANK", "CROSS_SIZE",
      "LOCAL_SIZE", "JAX_COORDINATOR_*", "NCCL_COMM_ID"}},
    /* The ranks of an outer Horovod, Flux, Cray PALS or mpirun_rsh. */
    {DROP,
     {"HOROVOD_RANK", "HOROVOD_SIZE", "HOROVOD_LOCAL_*", "HOROVOD_CROSS_*", "FLUX_TASK_*",
      "FLUX_JOB_*", "FLUX_PMI_*", "PALS_*", "MPIRUN_*"}},
    /* What a batch script chooses its work by, and how it finds Slurm. */
    {PASS, {"SLURM_ARRAY_*", "SLURM_SUBMIT_DIR", "SLURM_CONF"}},
    /* Lightning, JAX and Open MPI take their world from a batch system as soon as they see one. */
    {DROP,
     {"SLURM_*", "SLURMD_*", "JSM_*", "LSB_JOBID", "LSB_DJOB_*", "PBS_JOBID", "PBS_NODEFILE"}},
    /* What mpirun, or we, pass to a rank in the form of settings. */
    {DROP,
     {"OMPI_MCA_ess*", "OMPI_MCA_orte_*", "OMPI_MCA_pmix", "OMPI_MCA_schizo", "OMPI_MCA_num_procs",
      "OMPI_MCA_initial_wdir", "OMPI_MCA_cpu_type", "OMPI_MCA_shmem_RUNTIME_QUERY_hint",
      "OMPI_MCA_PREFIXES", "OMPI_MCA_btl_vader_backing_directory", "OPAL_USER_PARAMS_GIVEN"}},
    /* The user's own tuning of MPI, and the compilers that mpicc calls. */
    {PASS,
     {"OMPI_MCA_*", "PMIX_MCA_*", "PRTE_MCA_*", "OMPI_ALLOW_RUN_AS_ROOT*", "OMPI_CC", "OMPI_CXX",
      "OMPI_FC"}},
    /* An outer MPI's ranks and servers. accelerate, DeepSpeed and JAX read them too. */
    {DROP,
     {"OMPI_*", "PMI_*", "PMIX_*", "PRTE_*", "MPI_LOCAL*", "MV2_COMM_WORLD_*", "HYDI_*",
      "MPIR_CVAR_CH3_INTERFACE_HOSTNAME"}},
};

struct variable {
    const char *text; /* NAME=VALUE, or NAME to leave it out */
    uint32_t strength;
};

struct builder {
    VECTOR(struct variable) variables;
    const char *token;
    const struct rank_world *world;
    bool starts_workers;
    struct arena *arena;
};

static bool is_named(const char *variable, const char *name)
{
    while (*name && *name == *variable)
        name++, variable++;
    return *name == '*' || (!*name && *variable == '=');
}

static enum treatment treatment_of(const char *variable)
{
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        for (size_t i = 0; i < COUNT_OF(rule->names) && rule->names[i]; i++)
            if (is_named(variable, rule->names[i]))
                return rule->treatment;
    return PASS;
}

/* NULL if it is not there. */
static const char *value_in(const struct text_list *variables, const char *name)
{
    EACH (variable, *variables)
        if (is_named(*variable, name))
            return *variable + strlen(name) + 1;
    return NULL;
}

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
    const char *text = arena_format(builder->arena, "%s=%s", name, value);
    if (!builder->starts_workers || treatment_of(text) != WORKERS_ONLY)
        add(builder, text);
}

static void set_number(struct builder *builder, const char *name, long long value)
{
    set_text(builder, name, arena_format(builder->arena, "%lld", value));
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

/* A rank that reserves nothing can look at its bundle's GPUs, or in an empty one at the node's. */
static const char *bundle_gpus(const struct agent *agent, const struct held_lease *lease,
                               struct arena *arena)
{
    const struct prepare_command *bundle = lease->bundle->terms;
    struct device_set_list devices = agent->spec->devices;
    if (bundle->resources.count)
        devices = picked_devices(&agent->spec->devices, &bundle->resources, &bundle->picks, arena);
    const struct device_set *gpus = devices_find(&devices, RESOURCE_GPU);
    return gpus ? join_ids(&gpus->ids, arena) : "";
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
    if (builder->world->start->launch.gpu_visibility == GPU_VISIBILITY_PEERS)
        visible = builder->world->peer_gpus;
    if (lease->round->start->sees_bundle)
        visible = bundle_gpus(agent, lease, builder->arena);
    set_text(builder, "CUDA_VISIBLE_DEVICES", visible);
    /* The ids count within the node's ROCR list. PyTorch then heeds only HIP's own variable. */
    if (value_in(&agent->settings.environment, "ROCR_VISIBLE_DEVICES"))
        set_text(builder, "HIP_VISIBLE_DEVICES", visible);
    set_text(builder, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
}

static void set_rendezvous(struct builder *builder, const struct held_lease *lease)
{
    const struct rank_world *world = builder->world;
    const struct start_command *start = world->start;
    set_number(builder, "RANK", world->rank);
    set_number(builder, "WORLD_SIZE", start->world_size);
    set_number(builder, "LOCAL_RANK", world->local_rank);
    set_number(builder, "LOCAL_WORLD_SIZE", world->local_size);
    set_number(builder, "GROUP_RANK", start->node_rank);
    set_number(builder, "GROUP_WORLD_SIZE", start->node_count);
    set_number(builder, "NODE_RANK", start->node_rank);
    set_text(builder, "MASTER_ADDR", start->master_address);
    set_number(builder, "MASTER_PORT", start->master_port);
    set_text(builder, "ROLE_NAME", "default");
    set_number(builder, "ROLE_RANK", world->rank);
    set_number(builder, "ROLE_WORLD_SIZE", start->world_size);
    set_text(builder, "TORCHELASTIC_RUN_ID", id_text(lease->key.round.job).text);
    set_number(builder, "TORCHELASTIC_RESTART_COUNT", start->restarts);
    set_number(builder, "TORCHELASTIC_MAX_RESTARTS", start->max_restarts);
}

static void set_roles(struct builder *builder)
{
    if (!builder->world->role)
        return;
    struct arena *arena = builder->arena;
    add(builder, arena_format(arena, "ROLE_NAME=%s", builder->world->role));
    EACH (role, builder->world->start->roles) {
        struct role_variable name = role_variable(role->role.name);
        add(builder,
            arena_format(arena, "GANGWAY_ROLE_%s_ADDRESS=%s", name.text, role->master_address));
        add(builder, arena_format(arena, "GANGWAY_ROLE_%s_PORT=%u", name.text, role->master_port));
    }
}

static void set_defaults(struct builder *builder, const struct held_lease *lease)
{
    int64_t cpus = resources_get(&lease->terms->resources, RESOURCE_CPU) / AMOUNT_ONE;
    const char *threads =
        arena_format(builder->arena, "OMP_NUM_THREADS=%lld", (long long)MAX(cpus, 1));
    const char *interface = "";
    add(builder, threads);
    if (lease->round->interface) {
        interface = arena_format(builder->arena, "GLOO_SOCKET_IFNAME=%s", lease->round->interface);
        add(builder, interface);
    }
    set_text(builder, DEFAULTS_VARIABLE,
             arena_format(builder->arena, "%s%s%s", threads, *interface ? " " : "", interface));
    /* As under torchrun: a rank that is stopped loses no lines, and one that NCCL fails exits. */
    add(builder, "PYTHONUNBUFFERED=1");
    add(builder, "TORCH_NCCL_ASYNC_ERROR_HANDLING=1");
}

static bool has_word(const char *words, const char *word)
{
    const char *found = strstr(words, word);
    return found && (found == words || found[-1] == ' ') && strchr(" ", found[strlen(word)]);
}

static void add_callers(struct builder *builder, const struct text_list *variables)
{
    const char *defaults = value_in(variables, DEFAULTS_VARIABLE) ?: "";
    EACH (variable, *variables)
        if (treatment_of(*variable) == PASS && !has_word(defaults, *variable))
            add(builder, *variable);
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
    if (lease->round->start->deadline)
        set_number(builder, "GANGWAY_DEADLINE", lease->round->start->deadline / 1000);
    set_text(builder, "GANGWAY_ADDRESS", agent->settings.coordinator_address);
    /* A user's rank gets these when it has taken on its account. */
    static const char *const of_account[] = {"GANGWAY_TOKEN_FILE", "HOME", "USER", "LOGNAME"};
    if (*lease->round->start->launch.account)
        for (size_t i = 0; i < COUNT_OF(of_account); i++)
            add(builder, of_account[i]);
    else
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
        if ((variable == builder->variables.items || compare_names(variable - 1, variable) != 0) &&
            strchr(variable->text, '='))
            list.items[list.count++] = variable->text;
    VECTOR_FREE(builder->variables);
    return list;
}

struct text_list rank_environment(const struct agent *agent, const struct held_lease *lease,
                                  const struct rank_world *world, struct arena *arena)
{
    const struct launch *launch = &world->start->launch;
    struct builder builder = {
        .token = agent->settings.token,
        .world = world,
        .starts_workers = world->start->one_rank_a_node &&
                          resources_get(&lease->terms->resources, RESOURCE_GPU) > AMOUNT_ONE,
        .arena = arena};
    set_defaults(&builder, lease);
    add_callers(&builder, &launch->environment);
    set_rendezvous(&builder, lease);
    set_roles(&builder);
    set_devices(&builder, agent, lease);
    set_whereabouts(&builder, agent, lease);
    EACH (variable, agent->settings.environment)
        add(&builder, *variable);
    EACH (variable, launch->overrides)
        add(&builder, *variable);
    return keep_strongest(&builder);
}
