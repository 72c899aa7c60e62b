/* Operations on a job that exists: explaining it, changing it, and running it again. */
#include "client/lib/arrays.h"
#include "client/lib/operations.h"

gangway_call *gangway_job_explain(gangway_client *client, const char *reference)
{
    return start_by_job_reference(client, OPERATION_JOB_EXPLAIN, reference);
}

static bool convert_update(const struct gangway_update_extras *given, struct update_job *update,
                           struct error *error)
{
    struct gangway_update_extras extras;
    if (!convert_extras(given, &extras, sizeof(extras), error))
        return false;
    if (extras.flags & ~(uint64_t)(GANGWAY_UPDATE_PRIORITY | GANGWAY_UPDATE_TIME_LIMIT))
        return refuse_newer_setting(error);
    if (extras.flags & GANGWAY_UPDATE_PRIORITY)
        update->priority = (struct maybe_int){true, extras.priority};
    if (extras.flags & GANGWAY_UPDATE_TIME_LIMIT)
        update->time_limit_ms = (struct maybe_int){true, extras.time_limit_ms};
    return job_update_check(update, error);
}

gangway_call *gangway_job_update(gangway_client *client, const char *id,
                                 const struct gangway_update_extras *extras)
{
    struct operation operation = {.kind = OPERATION_JOB_UPDATE};
    struct error error;
    if (!convert_id(id, "job", &operation.job_update.id, &error) ||
        !convert_update(extras, &operation.job_update, &error))
        return call_refuse(client, &error);
    return call_start(client, &operation, call_take_result, NULL);
}

static bool convert_rerun(const struct gangway_rerun_extras *given, const char *token,
                          struct arena *arena, struct rerun_job *rerun, struct error *error)
{
    struct gangway_rerun_extras extras;
    if (!convert_extras(given, &extras, sizeof(extras), error))
        return false;
    if (extras.flags & ~(uint64_t)GANGWAY_SUBMIT_OUTLIVES_SILENCE)
        return refuse_newer_setting(error);
    rerun->outlives_silence = extras.flags & GANGWAY_SUBMIT_OUTLIVES_SILENCE;
    rerun->overrides = convert_texts(extras.overrides);
    return convert_environment(extras.environment, token, arena, &rerun->environment, error) &&
           (schema_clone_size(&rerun_job_schema, rerun) <= MAX_LAUNCH_BYTES ||
            fail(error, ERROR_INVALID, "the environment is past the limit of %d MiB",
                 MAX_LAUNCH_BYTES >> 20));
}

gangway_call *gangway_job_rerun(gangway_client *client, const char *id, bool detached,
                                const struct gangway_rerun_extras *extras)
{
    struct arena arena = {.fallible = true};
    struct error error;
    /* The original may turn out to be an array. */
    struct operation operation = {OPERATION_JOB_RERUN,
                                  .job_rerun = {.id = array_id_from(id_random()),
                                                .own_group = id_random(),
                                                .user = client->user,
                                                .detached = detached}};
    struct rerun_job *rerun = &operation.job_rerun;
    gangway_call *call = convert_id(id, "job", &rerun->original, &error) &&
                                 convert_rerun(extras, client->token.text, &arena, rerun, &error)
                             ? call_start(client, &operation, call_take_result, &rerun->id)
                             : call_refuse(client, &error);
    arena_clear(&arena);
    return call;
}
