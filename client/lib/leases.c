/* Leases without a process. To the coordinator, each is a job with one rank and no command. */
#define SCHEMA_TABLES
#include "client/lib/operations.h"

/* clang-format off */
SCHEMA_STRUCT(lease_view,
    (ID, id, ),
    (ID, group, ),
    (MAYBE_INT, bundle_index, ),
    (TEXT, node, MAX_NAME_BYTES),
    (TEXT, address, MAX_NAME_BYTES),
    (MAP, devices, device_set));
/* clang-format on */

static void finish_ended(gangway_call *call, const struct job_view *job)
{
    call_finish(call, job->exit_code.value == EXIT_TIMED_OUT ? GANGWAY_TIMEOUT : GANGWAY_GONE,
                *job->reason ? job->reason : "the lease has ended");
}

static void on_granted(gangway_call *call, const struct result *result)
{
    const struct payload *payload = call_expect(call, result, PAYLOAD_JOB);
    if (!payload)
        return;
    const struct job_view *job = &payload->job;
    if (job->state != JOB_RUNNING || job->ranks.count != 1) {
        finish_ended(call, job);
        return;
    }
    const struct rank_view *rank = &job->ranks.items[0];
    struct lease_view lease = {job->id,    job->group,    rank->bundle_index,
                               rank->node, rank->address, rank->devices};
    call_finish_with(call, &lease_view_schema, &lease);
}

static void on_submitted(gangway_call *call, const struct result *result)
{
    struct operation wait = {OPERATION_JOB_WAIT,
                             .job_wait = {call->operation->job_submit.id, .attempt = {true, 0}}};
    call->on_result = on_granted;
    if (result->refusal.code)
        call_take_result(call, result);
    else
        call_send(call, &wait);
}

gangway_call *gangway_lease_acquire(gangway_client *client, const char *group_id,
                                    const struct gangway_resource *resources, int32_t bundle_index,
                                    int64_t timeout_ms)
{
    struct arena arena = {.fallible = true};
    struct error error;
    uint32_t index = (uint32_t)bundle_index;
    struct operation operation = {OPERATION_JOB_SUBMIT, .job_submit.id = id_random()};
    struct job_spec *spec = &operation.job_submit.spec;
    *spec = (struct job_spec){
        .user = client->user, .ranks = 1, .bundle_indices = {&index, bundle_index != GANGWAY_ANY}};
    bool valid = (bundle_index >= GANGWAY_ANY ||
                  fail(&error, ERROR_INVALID, "a bundle index cannot be %d", bundle_index)) &&
                 convert_id(group_id, "group", &spec->group, &error) &&
                 convert_resources(resources, &arena, &spec->resources, &error) &&
                 convert_timeout(timeout_ms, "timeout", &spec->timeout_ms, &error) &&
                 job_spec_check(spec, &error);
    gangway_call *call =
        valid ? call_start(client, &operation, on_submitted, &operation.job_submit.id)
              : call_refuse(client, &error);
    arena_clear(&arena);
    return call;
}

static void on_ended(gangway_call *call, const struct result *result)
{
    const struct payload *payload = call_expect(call, result, PAYLOAD_JOB);
    if (payload)
        finish_ended(call, &payload->job);
}

gangway_call *gangway_lease_watch(gangway_client *client, const char *id)
{
    struct operation operation = {.kind = OPERATION_JOB_WAIT};
    struct error error;
    if (!convert_id(id, "lease", &operation.job_wait.id, &error))
        return call_refuse(client, &error);
    return call_start(client, &operation, on_ended, NULL);
}

gangway_call *gangway_lease_release(gangway_client *client, const char *id)
{
    return start_by_id(client, OPERATION_JOB_CANCEL, "lease", id);
}
