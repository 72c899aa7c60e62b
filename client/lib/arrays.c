/*
 * The coordinator knows an array's jobs only by their ids. So a reference such as sweep.7 that is
 * no job's name takes two more steps: to the array, and from its id to the job's. Likewise, one
 * that is no group's is tried as a job's, and leads to that job's group.
 */
#include "client/lib/arrays.h"

#include "client/lib/operations.h"
#include "client/parse/values.h"

#include <stdio.h>

static bool convert_ids(const char *const *given, struct arena *arena, struct by_id_list *ids,
                        struct error *error)
{
    struct text_list texts = convert_texts(given);
    *ids = (struct by_id_list){ARENA_NEW(arena, struct by_id, texts.count), 0};
    if (!ids->items)
        return fail_no_memory(error);
    EACH (text, texts)
        if (!convert_id(*text, "job", &ids->items[ids->count++].id, error))
            return false;
    return true;
}

bool convert_ties(const struct gangway_job_extras *extras, struct arena *arena,
                  struct submit_job *submit, struct error *error)
{
    struct job_spec *spec = &submit->spec;
    if (convert_texts(extras->after).count || convert_texts(extras->after_any).count) {
        if (!(spec->after = ARENA_NEW(arena, struct dependencies, 1)))
            return fail_no_memory(error);
        if (!convert_ids(extras->after, arena, &spec->after->succeeded, error) ||
            !convert_ids(extras->after_any, arena, &spec->after->ended, error))
            return false;
    }
    if (extras->array) {
        if (!(spec->array = ARENA_NEW(arena, struct array_spec, 1)))
            return fail_no_memory(error);
        if (!parse_array(extras->array, "the array", arena, &spec->array->ranges,
                         &spec->array->limit, error))
            return false;
        submit->id = array_id_from(submit->id);
    }
    return job_ties_check(submit->id, spec, error);
}

static void ask_next(gangway_call *call, enum operation_kind kind, const char *reference,
                     result_handler *on_result)
{
    call->on_result = on_result;
    call_send(call, &(struct operation){kind, .job_show.reference = reference});
}

static void on_job(gangway_call *call, const struct result *result)
{
    bool found = result->payload && result->payload->kind == PAYLOAD_JOB;
    if (!call->no_group || (!found && result->refusal.code != ERROR_NOT_FOUND))
        call_take_result(call, result);
    else if (found && id_is_set(result->payload->job.group))
        ask_next(call, call->asked_of_group, id_text(result->payload->job.group).text,
                 call_take_result);
    else
        call_finish(call, GANGWAY_NOT_FOUND, call->no_group);
}

static void on_array(gangway_call *call, const struct result *result)
{
    const struct job_view *job =
        result->payload && result->payload->kind == PAYLOAD_JOB ? &result->payload->job : NULL;
    struct arena arena = {.fallible = true};
    struct index_list ranges;
    struct error error;
    if (!job && result->refusal.code != ERROR_NOT_FOUND) {
        call_take_result(call, result);
        return;
    }
    const char *title = call->operation->job_show.reference;
    if (!job || !job->array)
        error_set(&error, ERROR_NOT_FOUND,
                  "there is no job '%s.%u': `gangway job list` shows those there are", title,
                  call->index);
    else
        error_set(&error, ERROR_NOT_FOUND, "array %s has no index %u: it has %.200s", title,
                  call->index, job->array->indices);
    if (job && job->array &&
        parse_array(job->array->indices, "an array", &arena, &ranges, NULL, &error) &&
        ranges_hold(&ranges, call->index))
        ask_next(call, call->asked, id_text(member_id(job->id, call->index)).text, on_job);
    else
        on_job(call, &(struct result){.refusal = {error.code, error.message}});
    arena_clear(&arena);
}

static void on_named(gangway_call *call, const struct result *result)
{
    char title[MAX_NAME_BYTES + 1];
    snprintf(title, sizeof(title), "%s", call->operation->job_show.reference);
    char *dot = strrchr(title, '.');
    int64_t index;
    struct error error;
    if (result->refusal.code != ERROR_NOT_FOUND || !dot || dot == title ||
        !parse_integer(dot + 1, "an index", 0, MAX_ARRAY_INDEX, &index, &error)) {
        on_job(call, result);
        return;
    }
    *dot = '\0';
    call->asked = call->operation->kind;
    call->index = (uint32_t)index;
    ask_next(call, OPERATION_JOB_SHOW, title, on_array);
}

static void on_group(gangway_call *call, const struct result *result)
{
    call->asked_of_group = call->operation->kind;
    if (result->refusal.code != ERROR_NOT_FOUND)
        call_take_result(call, result);
    else if ((call->no_group = strdup(result->refusal.message)))
        ask_next(call, OPERATION_JOB_SHOW, call->operation->group_show.reference, on_named);
    else
        call_run_out_of_memory(call);
}

gangway_call *start_by_group_reference(gangway_client *client, enum operation_kind kind,
                                       const char *reference)
{
    return start_by_reference(client, kind, reference, on_group);
}

gangway_call *start_by_job_reference(gangway_client *client, enum operation_kind kind,
                                     const char *reference)
{
    return start_by_reference(client, kind, reference, on_named);
}

gangway_call *gangway_array_cancel(gangway_client *client, const char *id, const char *indices)
{
    struct arena arena = {.fallible = true};
    struct error error;
    struct operation operation = {.kind = OPERATION_ARRAY_CANCEL};
    struct array_part *part = &operation.array_cancel;
    gangway_call *call =
        convert_id(id, "job", &part->id, &error) && parse_array(indices ?: "", "the part to cancel",
                                                                &arena, &part->ranges, NULL, &error)
            ? call_start(client, &operation, call_take_result, NULL)
            : call_refuse(client, &error);
    arena_clear(&arena);
    return call;
}
