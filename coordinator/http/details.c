/* Asks the core to show a job or node, and leaves out last lines that the key does not open. */
#include "coordinator/http/details.h"

#include "common/memory.h"

struct details {
    struct asker asker;
    struct chores *chores;
    struct visitor visitor;
    bool shows_output;
};

static void on_told(struct asker *asker, const struct refusal *refusal,
                    const struct payload *payload)
{
    struct details *details = CONTAINER_OF(asker, struct details, asker);
    struct payload shown = payload ? *payload : (struct payload){0};
    struct rank_failure failure;
    if (shown.kind == PAYLOAD_JOB && shown.job.failure && !details->shows_output) {
        failure = *shown.job.failure;
        failure.stderr_tail = "";
        shown.job.failure = &failure;
    }
    struct result result =
        payload ? (struct result){.payload = &shown} : (struct result){.refusal = *refusal};
    printing_answer(details->chores, &result_schema, &result, details->visitor);
    asker_close(asker);
    free(details);
}

void details_read(struct askers *askers, struct chores *chores, struct dashboard_pass pass,
                  const struct operation *show, struct visitor visitor)
{
    struct details *details = NEW(struct details);
    *details =
        (struct details){.chores = chores, .visitor = visitor, .shows_output = pass.shows_output};
    asker_open(&details->asker, askers, pass.principal, on_told);
    asker_ask(&details->asker, show);
}
