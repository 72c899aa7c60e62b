/* Operations on jobs. */
#include "client/lib/arrays.h"
#include "client/lib/operations.h"

#include "protocol/checks.h"

#include <sys/param.h>

static bool convert_job_extras(const struct gangway_job_extras *given, struct arena *arena,
                               struct submit_job *submit, struct error *error)
{
    const uint64_t known_flags =
        GANGWAY_SUBMIT_OUTLIVES_SILENCE | GANGWAY_SUBMIT_REQUEUE | GANGWAY_SUBMIT_PER_BUNDLE;
    struct gangway_job_extras extras;
    if (!convert_extras(given, &extras, sizeof(extras), error))
        return false;
    struct job_spec *spec = &submit->spec;
    spec->launch.memory_limit = extras.memory_limit;
    spec->hang_timeout_ms = extras.hang_timeout_ms;
    /* What does not fit the protocol's fields stays out of range, for the check that follows. */
    spec->warning_signal = (uint32_t)MIN((uint64_t)extras.signal, UINT32_MAX);
    spec->warning_ms = extras.signal_before_ms;
    spec->no_restart_on = (struct index_list){
        (uint32_t *)extras.no_restart_on, (uint32_t)MIN(extras.no_restart_on_count, UINT32_MAX)};
    spec->requeue = extras.flags & GANGWAY_SUBMIT_REQUEUE;
    spec->per_bundle = extras.flags & GANGWAY_SUBMIT_PER_BUNDLE;
    submit->outlives_silence = extras.flags & GANGWAY_SUBMIT_OUTLIVES_SILENCE;
    return (!(extras.flags & ~known_flags) || refuse_newer_setting(error)) &&
           convert_ties(&extras, arena, submit, error);
}

/* With a rank in each bundle, the coordinator counts them. */
static bool leave_ranks_open(const struct gangway_job_spec *given, struct job_spec *spec,
                             struct error *error)
{
    if (!spec->per_bundle)
        return true;
    spec->ranks = 0;
    return (!given->ranks && given->group_id) ||
           fail(error, ERROR_INVALID,
                "one rank in each bundle needs a group, and no number of ranks");
}

/* `client` is NULL for a check alone. */
static bool convert_submission(const gangway_client *client, const struct gangway_job_spec *spec,
                               const struct gangway_job_extras *extras, struct arena *arena,
                               struct submit_job *submit, struct error *error)
{
    return convert_job_with_roles(spec, extras, client ? client->user : NULL,
                                  client ? client->token.text : NULL, arena, &submit->spec,
                                  error) &&
           convert_job_extras(extras, arena, submit, error) &&
           leave_ranks_open(spec, &submit->spec, error) && job_spec_check(&submit->spec, error);
}

bool gangway_job_check(const struct gangway_job_spec *spec, struct gangway_error *error)
{
    return gangway_job_check_with(spec, NULL, error);
}

bool gangway_job_check_with(const struct gangway_job_spec *spec,
                            const struct gangway_job_extras *extras, struct gangway_error *error)
{
    struct short_text any_id = id_text(id_random());
    struct gangway_job_spec checked = *spec;
    if (checked.group_id)
        checked.group_id = any_id.text;
    struct arena arena = {.fallible = true};
    struct submit_job converted = {0};
    struct error cause;
    bool valid = convert_submission(NULL, &checked, extras, &arena, &converted, &cause);
    arena_clear(&arena);
    return valid || publish_error(error, &cause);
}

gangway_call *gangway_job_submit(gangway_client *client, const struct gangway_job_spec *spec)
{
    return gangway_job_submit_with(client, spec, NULL);
}

gangway_call *gangway_job_submit_with(gangway_client *client, const struct gangway_job_spec *spec,
                                      const struct gangway_job_extras *extras)
{
    struct arena arena = {.fallible = true};
    struct error error;
    struct operation operation = {OPERATION_JOB_SUBMIT, .job_submit.id = id_random()};
    struct submit_job *submit = &operation.job_submit;
    gangway_call *call = convert_submission(client, spec, extras, &arena, submit, &error)
                             ? call_start(client, &operation, call_take_result, &submit->id)
                             : call_refuse(client, &error);
    arena_clear(&arena);
    return call;
}

gangway_call *gangway_job_wait(gangway_client *client, const char *id, int64_t timeout_ms)
{
    struct operation operation = {.kind = OPERATION_JOB_WAIT};
    struct error error;
    if (!convert_id(id, "job", &operation.job_wait.id, &error) ||
        !convert_timeout(timeout_ms, "timeout", &operation.job_wait.timeout_ms, &error))
        return call_refuse(client, &error);
    return call_start(client, &operation, call_take_result, NULL);
}

gangway_call *gangway_job_list(gangway_client *client, const struct gangway_filter *filter)
{
    return gangway_job_list_with(client, filter, NULL);
}

gangway_call *gangway_job_list_with(gangway_client *client, const struct gangway_filter *filter,
                                    const struct gangway_filter_extras *extras)
{
    return start_listing(client, OPERATION_JOB_LIST, filter, extras, &job_state_names);
}

gangway_call *gangway_job_show(gangway_client *client, const char *reference)
{
    return start_by_job_reference(client, OPERATION_JOB_SHOW, reference);
}

gangway_call *gangway_job_cancel(gangway_client *client, const char *id)
{
    return start_by_id(client, OPERATION_JOB_CANCEL, "job", id);
}

gangway_call *gangway_job_forget(gangway_client *client, const char *id)
{
    return start_by_id(client, OPERATION_JOB_FORGET, "job", id);
}

gangway_call *gangway_job_detach(gangway_client *client, const char *id)
{
    return start_by_id(client, OPERATION_JOB_DETACH, "job", id);
}
