/* The fixture's views and expectations. */
#include "tests/unit/coordinator/fixture.h"

const struct node_view *node(const char *name)
{
    return &fetch((struct operation){OPERATION_NODE_SHOW, .node_show = {name}})->node;
}

const struct group_view *group(const char *name)
{
    struct short_text id = id_text(group_id(name));
    return &fetch((struct operation){OPERATION_GROUP_SHOW, .group_show = {id.text}})->group;
}

const struct explanation *explain(const char *name)
{
    struct short_text id = id_text(group_id(name));
    return &fetch((struct operation){OPERATION_GROUP_EXPLAIN, .group_explain = {id.text}})
                ->explanation;
}

const struct job_view *job(const char *name)
{
    struct short_text id = id_text(job_id(name));
    return &fetch((struct operation){OPERATION_JOB_SHOW, .job_show = {id.text}})->job;
}

const struct status_view *status(void)
{
    return &fetch((struct operation){.kind = OPERATION_STATUS})->status;
}

const char *first_warning(void)
{
    const struct text_list *warnings = &status()->warnings;
    return warnings->count ? warnings->items[0] : "";
}

const char *resources_text(const struct resource_list *resources)
{
    struct sentence sentence = {0};
    resources_describe(resources, &sentence);
    return text("%s", sentence.text);
}

const char *group_text(const char *name)
{
    const struct group_view *view = group(name);
    struct sentence sentence = {0};
    EACH (bundle, view->bundles)
        sentence_add(&sentence, " %s", *bundle->node ? bundle->node : "-");
    return text("%s%s", group_state_names.items[view->state], sentence.text);
}

const char *job_text(const char *name)
{
    const struct job_view *view = job(name);
    const char *state = job_state_names.items[view->state];
    return view->exit_code.set ? text("%s %d", state, (int)view->exit_code.value) : state;
}

const char *result_text(const struct result *result)
{
    if (!result)
        return "no result";
    const struct refusal *refusal = &result->refusal;
    return refusal->code == ERROR_NONE
               ? "OK"
               : text("%s: %s", error_code_names.items[refusal->code], refusal->message);
}

struct process *rank(const char *job, uint32_t number)
{
    struct id id = job_id(job);
    struct process *newest = NULL;
    EACH (each, world.machines)
        EACH (process, (*each)->processes)
            if (id_equal((*process)->key.round.job, id) && (*process)->key.rank == number &&
                (!newest || (*process)->key.round.round > newest->key.round.round))
                newest = *process;
    if (!newest)
        ck_abort_msg("rank %u of job %s has never run", number, job);
    return newest;
}

static int count_processes(const char *job, bool ended_too)
{
    struct id id = job_id(job);
    int count = 0;
    EACH (each, world.machines)
        EACH (process, (*each)->processes)
            count +=
                id_equal((*process)->key.round.job, id) && (ended_too || !(*process)->ended_us);
    return count;
}

int started(const char *job)
{
    return count_processes(job, true);
}

int running(const char *job)
{
    return count_processes(job, false);
}

const char *variable(const struct process *process, const char *name)
{
    size_t length = strlen(name);
    EACH (entry, process->environment)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return "(not set)";
}

struct bundle_report_list bundles_on(const struct machine *machine)
{
    return agent_books(machine->agent, &world.arena).bundles;
}

void expect_books_agree(void)
{
    EACH (each, world.machines) {
        if (!(*each)->agent)
            continue;
        struct agent_books books = agent_books((*each)->agent, &world.arena);
        struct resource_list available = ledger_available(books.ledger, &world.arena);
        const struct node_view *view = node((*each)->spec.name);
        ck_assert_str_eq(resources_text(&view->available), resources_text(&available));
        ck_assert_uint_eq(view->bundles, books.bundles.count);
        uint32_t leases = 0;
        EACH (lease, books.leases)
            leases += lease->report.status != LEASE_ENDED;
        ck_assert_uint_eq(view->leases, leases);
    }
}
