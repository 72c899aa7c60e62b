/*
 * Loading the store. A stored placement counts as committed. A record that does not square with
 * those before it is refused, for books that are wrong could give one GPU to two jobs.
 */
#include "coordinator/core/cluster/drains.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/core/groups/allocations.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/groups/teams.h"
#include "coordinator/core/jobs/arrays.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/jobs/launches.h"
#include "coordinator/core/persist/format.h"
#include "coordinator/core/state/state.h"
#include "protocol/checks.h"

static bool contradicts(struct error *error)
{
    return fail(error, ERROR_INVALID, "it contradicts other records");
}

/* A counter that can go on rising, and whose serials fit a key. */
static bool is_count(int64_t value)
{
    return value >= 0 && value < INT64_C(1) << (RECORD_SERIAL_BITS - 1);
}

static bool is_new(const struct catalog *catalog, const struct entry_record *entry,
                   struct error *error)
{
    return (id_is_set(entry->id) && !catalog_find(catalog, entry->id)) || contradicts(error);
}

static bool load_node(struct coordinator *core, int64_t serial, const struct node_record *record,
                      struct error *error)
{
    if (!node_spec_check(&record->spec, error) ||
        !is_new(&core->nodes.catalog, &record->entry, error))
        return false;
    EACH (parting, record->partings)
        if (!resources_check_request(&parting->amounts, error))
            return false;
    struct node *node = node_restore(core, serial, record);
    if (entry_is_live(&node->entry))
        VECTOR_PUSH(core->loaded_nodes, node);
    return true;
}

static int compare_node_serial(const void *serial, const void *node)
{
    return COMPARE(*(const int64_t *)serial, (*(struct node *const *)node)->entry.stored.serial);
}

static bool place_bundle(struct coordinator *core, struct group *group,
                         const struct placed_bundle *placed)
{
    if (placed->index >= group->bundles.count || !core->loaded_nodes.count)
        return false;
    struct node **node = bsearch(&placed->node, core->loaded_nodes.items, core->loaded_nodes.count,
                                 sizeof(struct node *), compare_node_serial);
    struct bundle *bundle = &group->bundles.items[placed->index];
    if (!node || bundle->allocation)
        return false;
    struct prepare_command terms = {{group->entry.id, placed->epoch, placed->number, placed->index},
                                    bundle_run(group, bundle)->resources,
                                    placed->picks};
    bundle->allocation = allocation_new(core, *node, group, &terms);
    if (bundle->allocation)
        bundle->allocation->state = ALLOCATION_COMMITTING;
    return bundle->allocation;
}

static bool is_unplaced(const struct group *group, uint32_t index)
{
    return index < group->bundles.count && !group->bundles.items[index].allocation;
}

/*
 * uthash grows late and in many steps, and misses the cache for each entry that it moves or passes.
 * That would be much of a takeover's time. So a table that proves large gets ample room at once.
 */
static void make_room(UT_hash_table *table)
{
    enum {
        LARGE_TABLE_ITEMS = 8192,
        AMPLE_BUCKETS = 1 << 17,
    };
    while (table->num_items >= LARGE_TABLE_ITEMS && table->num_buckets < AMPLE_BUCKETS)
        HASH_EXPAND_BUCKETS(hh, table, unused);
}

static bool load_group(struct coordinator *core, int64_t serial, const struct group_record *record,
                       struct error *error)
{
    if (!job_group_check(&record->spec, error) ||
        !is_new(&core->groups.catalog, &record->entry, error))
        return false;
    struct group *group = group_restore(core, serial, record);
    EACH (placed, record->placed)
        if (!entry_is_live(&group->entry) || !place_bundle(core, group, placed))
            return contradicts(error);
    make_room(group->entry.by_id.tbl);
    if (record->placed.count)
        make_room(core->allocations.by_key->hh.tbl);
    EACH (index, record->added) {
        if (!is_unplaced(group, *index))
            return contradicts(error);
        group->bundles.items[*index].added = true;
    }
    EACH (index, record->dropped) {
        if (!is_unplaced(group, *index))
            return contradicts(error);
        group->bundles.items[*index].dropped = true;
    }
    return true;
}

static bool launch_is_sound(const struct job_record *record)
{
    const struct launch_record *launch = record->round;
    bool live = !record->entry.ended_serial;
    if (live != (record->progress.state <= JOB_RUNNING) || (!live && launch && !launch->over))
        return false;
    if (record->array)
        return !launch;
    if (!launch)
        return !record->progress.started_at && record->progress.state != JOB_RUNNING;
    EACH (rank, launch->ranks)
        if (rank->site >= launch->sites.count)
            return false;
    bool runs = record->progress.state == JOB_RUNNING;
    return launch->ranks.count == record->spec.ranks &&
           runs == (launch->started_at && !launch->over) &&
           (!runs || record->history.attempts.count);
}

static bool ties_are_sound(const struct job_record *record)
{
    const struct array_record *array = record->array;
    if (record->progress.held && !record->entry.ended_serial &&
        (record->round || record->progress.state != JOB_PENDING ||
         !(record->spec.after || spec_is_member(&record->spec))))
        return false;
    if (!array)
        return !spec_is_array(&record->spec);
    return spec_is_array(&record->spec) && ranges_are_sound(&array->waiting) &&
           ranges_are_sound(&array->failed) && ranges_are_sound(&array->cancelled) &&
           (!record->entry.ended_serial || !array->waiting.count);
}

static bool load_job(struct coordinator *core, int64_t serial, const struct job_record *record,
                     struct error *error)
{
    if (!job_spec_check(&record->spec, error) ||
        !job_ties_check(record->entry.id, &record->spec, error))
        return false;
    if (job_find(core, record->entry.id) || !launch_is_sound(record) || !ties_are_sound(record) ||
        (record->environment &&
         (record->entry.ended_serial || !environment_find(core, record->environment))))
        return contradicts(error);
    struct job *job = job_restore(core, serial, record);
    EACH (index, job->spec->bundle_indices)
        if (job->group && *index >= job->group->bundles.count)
            return contradicts(error);
    if (!entry_is_live(&job->entry))
        return true;
    if (spec_is_member(job->spec) && !array_restore_member(core, job))
        return contradicts(error);
    bool ending =
        job->progress.cause >= STOP_FAILED && (job_has_active_launch(job) || record->array);
    return ((job->group || ending || !id_is_set(job_group_id(job))) &&
            (!job_has_active_launch(job) || launch_can_end(job->launch))) ||
           contradicts(error);
}

static bool load_format_1_job(struct coordinator *core, int64_t serial,
                              const struct job_record *record, struct error *error)
{
    if (!load_job(core, serial, record, error))
        return false;
    job_migrate(core, job_find(core, record->entry.id), &record->spec.launch.environment);
    return true;
}

static bool load_counters(struct coordinator *core, const struct counters *counters,
                          struct error *error)
{
    core->counters = *counters;
    core->counters.filed = (struct index_list){0};
    for (uint32_t i = 0; i < MIN(counters->filed.count, (uint32_t)ENDINGS); i++)
        core->history.filed[i] = counters->filed.items[i];
    core->history.loaded_age_ms = counters->age_ms;
    return (is_count(counters->revision) && is_count(counters->serial) &&
            is_count(counters->event) && is_count(counters->age_ms) &&
            is_count(counters->charge_key)) ||
           contradicts(error);
}

/* Nothing that is live, or a lease, is ever filed. */
static bool may_be_filed(enum record_kind kind, const void *record)
{
    const struct job_record *job = record;
    if (kind == RECORD_JOB)
        return job->entry.ended_serial && job->spec.launch.command.count;
    const struct group_record *group = record;
    return kind == RECORD_GROUP && group->entry.ended_serial;
}

static bool load(struct coordinator *core, enum record_kind kind, int64_t serial,
                 struct bytes bytes, struct error *error)
{
    const struct schema *schema = stored_schema((int)kind);
    void *record = arena_allocate(&core->work->scratch, 1, schema->size);
    if (!codec_decode(schema, bytes, &core->work->scratch, record, error))
        return false;
    if (core->history.found && !may_be_filed(kind, record))
        return contradicts(error);
    if ((kind == RECORD_CLUSTER) != (core->cluster == NULL) || serial > core->counters.serial)
        return contradicts(error);

    switch (kind) {
    case RECORD_CLUSTER:
        core->cluster = schema_must_clone(&cluster_record_schema, record);
        EACH (array, core->cluster->forgetting)
            if (!ranges_are_sound(&array->ranges))
                return contradicts(error);
        return (is_count(core->cluster->epoch) && is_count(core->cluster->disowned_epoch)) ||
               contradicts(error);
    case RECORD_COUNTERS:
        return load_counters(core, record, error);
    case RECORD_DRAINS:
        drains_restore(core, serial, record);
        return true;
    case RECORD_USER:
        return (*((struct user_record *)record)->account && user_restore(core, serial, record)) ||
               contradicts(error);
    case RECORD_NODE:
        return load_node(core, serial, record, error);
    case RECORD_GROUP:
        return load_group(core, serial, record, error);
    case RECORD_FORMAT_1_JOB:
        return load_format_1_job(core, serial, record, error);
    case RECORD_TEAM:
        return team_restore(core, serial, &((struct team_record *)record)->terms, error);
    case RECORD_TENANT:
        return tenant_restore(core, serial, record) || contradicts(error);
    case RECORD_ENVIRONMENT:
        return environment_restore(core, serial,
                                   &((struct environment_record *)record)->variables) ||
               contradicts(error);
    default:
        return load_job(core, serial, record, error);
    }
}

bool coordinator_load(struct coordinator *core, int64_t key, struct bytes bytes,
                      struct error *error)
{
    int64_t kind = key >> RECORD_SERIAL_BITS;
    int64_t serial = key & ((INT64_C(1) << RECORD_SERIAL_BITS) - 1);
    if (kind < 0 || kind >= RECORD_KINDS)
        return fail(error, ERROR_INVALID, "a record is of an unknown kind");
    bool loaded = load(core, (enum record_kind)kind, serial, bytes, error);
    core->happenings.list.count = 0; /* no news: every live group is settled at the start */
    arena_clear(&core->work->scratch);
    return loaded || fail(error, ERROR_INVALID, "record %lld cannot be used: %s", (long long)serial,
                          error->message);
}
