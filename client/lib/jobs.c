/* Operations on jobs. */
#include "client/lib/operations.h"

#include "protocol/checks.h"

bool gangway_job_check(const struct gangway_job_spec *spec, struct gangway_error *error)
{
    struct short_text any_id = id_text(id_random());
    struct gangway_job_spec checked = *spec;
    if (checked.group_id)
        checked.group_id = any_id.text;
    struct arena arena = {.fallible = true};
    struct job_spec converted;
    struct error cause;
    bool valid = convert_job(&checked, NULL, NULL, &arena, &converted, &cause);
    arena_clear(&arena);
    return valid || publish_error(error, &cause);
}

gangway_call *gangway_job_submit(gangway_client *client, const struct gangway_job_spec *spec)
{
    return gangway_job_submit_with(client, spec, NULL);
}

static bool convert_job_extras(const struct gangway_job_extras *given, struct submit_job *submit,
                               struct error *error)
{
    struct gangway_job_extras extras;
    if (!convert_extras(given, &extras, sizeof(extras), error))
        return false;
    submit->spec.launch.memory_limit = extras.memory_limit;
    submit->outlives_silence = extras.flags & GANGWAY_SUBMIT_OUTLIVES_SILENCE;
    return !(extras.flags & ~(uint64_t)GANGWAY_SUBMIT_OUTLIVES_SILENCE) ||
           refuse_newer_setting(error);
}

gangway_call *gangway_job_submit_with(gangway_client *client, const struct gangway_job_spec *spec,
                                      const struct gangway_job_extras *extras)
{
    struct arena arena = {.fallible = true};
    struct error error;
    struct operation operation = {OPERATION_JOB_SUBMIT, .job_submit.id = id_random()};
    struct submit_job *submit = &operation.job_submit;
    gangway_call *call =
        convert_job(spec, client->user, client->token.text, &arena, &submit->spec, &error) &&
                convert_job_extras(extras, submit, &error) && job_spec_check(&submit->spec, &error)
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
    return start_by_reference(client, OPERATION_JOB_SHOW, reference);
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
