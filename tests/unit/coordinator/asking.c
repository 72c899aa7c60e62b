/* The fixture's calls. */
#include "client/parse/values.h"
#include "tests/unit/coordinator/fixture.h"

#include <signal.h>

static struct error error;

static void must(bool parsed)
{
    if (!parsed)
        ck_abort_msg("%s", error.message);
}

static struct resource_list read_resources(const char *list)
{
    struct resource_list resources = {0};
    must(!list || !*list || parse_resources(list, &world.arena, &resources, &error));
    return resources;
}

static struct index_list read_indices(const char *list)
{
    struct index_list indices = {0};
    must(!list || parse_indices(list, "indices", &world.arena, &indices, &error));
    return indices;
}

static struct bundle_run_list read_bundles(const char *bundles)
{
    char *rest = bundles ? text("%s", bundles) : NULL;
    struct bundle_run_list runs = {
        ARENA_NEW(&world.arena, struct bundle_run, rest ? strlen(rest) : 0), 0};
    for (char *word; (word = strsep(&rest, " "));) {
        const char *colon = strchr(word, ':');
        runs.items[runs.count++] =
            (struct bundle_run){.count = colon ? (uint32_t)strtoul(word, NULL, 10) : 1,
                                .resources = read_resources(colon ? colon + 1 : word)};
    }
    return runs;
}

static struct id find_id(const struct named_id *ids, uint32_t count, const char *name)
{
    while (count-- > 0)
        if (strcmp(ids[count].name, name) == 0)
            return ids[count].id;
    ck_abort_msg("nothing was made under the name %s", name);
}

struct id group_id(const char *name)
{
    return find_id(fixture.groups.items, fixture.groups.count, name);
}

struct id job_id(const char *name)
{
    return find_id(fixture.jobs.items, fixture.jobs.count, name);
}

struct operation group_call(struct group_terms terms)
{
    struct group_spec spec = {.name = terms.name,
                              .user = terms.user,
                              .detached = !terms.owner,
                              .strategy = terms.strategy,
                              .bundles = read_bundles(terms.bundles),
                              .same = terms.same,
                              .priority = terms.priority,
                              .preemptible = terms.preemptible,
                              .on_loss = terms.on_loss};
    if (terms.selector) {
        spec.selectors = (struct selector_list){ARENA_NEW(&world.arena, struct selector, 1), 1};
        must(parse_selector(terms.selector, &world.arena, spec.selectors.items, &error));
    }
    struct id id = world_new_id();
    VECTOR_PUSH(fixture.groups, (struct named_id){terms.name, id});
    return (struct operation){OPERATION_GROUP_CREATE, .group_create = {id, spec}};
}

static struct group_spec *own_group(const struct job_terms *terms, uint32_t ranks)
{
    struct group_spec *spec = ARENA_NEW(&world.arena, struct group_spec, 1);
    *spec =
        creation(terms->name, text("%u:%s", ranks, terms->resources), .strategy = terms->strategy,
                 .selector = terms->selector, .priority = terms->priority,
                 .preemptible = terms->preemptible, .on_loss = ON_LOSS_YIELD)
            .group_create.spec;
    return spec;
}

struct operation job_call(struct job_terms terms)
{
    const char **command = ARENA_NEW(&world.arena, const char *, 1);
    *command = terms.command ?: "train";
    static const char *environment[] = {SECRET_VARIABLE};
    if (terms.max_restarts && !terms.fence_after_ms)
        terms.fence_after_ms = 5 * MINUTE_MS;
    struct job_spec spec = {
        .name = terms.name,
        .detached = !terms.owner,
        .ranks = terms.ranks ? terms.ranks : terms.resources != NULL,
        .whole_bundles = !terms.resources,
        .resources = read_resources(terms.resources),
        .bundle_indices = read_indices(terms.indices),
        .timeout_ms = {terms.timeout_ms > 0, terms.timeout_ms},
        .time_limit_ms = {terms.time_limit_ms > 0, terms.time_limit_ms},
        .warning_signal = terms.warning_ms ? SIGUSR1 : 0,
        .warning_ms = terms.warning_ms,
        .requeue = terms.requeue,
        .hang_timeout_ms = terms.hang_timeout_ms,
        .max_restarts = terms.max_restarts,
        .no_restart_on = read_indices(terms.no_restart_on),
        .launch = {.command = {command, !terms.bare},
                   .environment = {environment, 1},
                   .grace_ms = GRACE_MS,
                   .fence_after_ms = terms.fence_after_ms},
    };
    if (!terms.group)
        spec.own_group = own_group(&terms, spec.ranks);
    spec.group = group_id(terms.group ? terms.group : terms.name);
    struct id id = world_new_id();
    VECTOR_PUSH(fixture.jobs, (struct named_id){terms.name, id});
    return (struct operation){OPERATION_JOB_SUBMIT, .job_submit = {.id = id, .spec = spec}};
}

struct operation resize_call(const char *group, const char *add, const char *drop)
{
    return (struct operation){
        OPERATION_GROUP_RESIZE,
        .group_resize = {group_id(group), world_new_id(), read_bundles(add), read_indices(drop)}};
}

struct ticket ask_as(struct client *client, struct operation operation)
{
    struct ticket ticket = {client, client_ask(client, operation)};
    while (client_step(client))
        continue;
    return ticket;
}

struct ticket ask(struct operation operation)
{
    return ask_as(fixture.user, operation);
}

const struct result *result_of(struct ticket ticket)
{
    return client_result(ticket.client, ticket.number);
}

const struct result *call(struct operation operation)
{
    return result_of(ask(operation));
}

static const struct result *insist(struct client *client, struct operation operation)
{
    const struct result *result = result_of(ask_as(client ? client : fixture.user, operation));
    if (!result || result->refusal.code != ERROR_NONE)
        ck_abort_msg("%s: %s", operation_schema.fields[operation.kind - 1].name,
                     result_text(result));
    return result;
}

const struct payload *fetch(struct operation operation)
{
    return insist(NULL, operation)->payload;
}

static void change_as(struct client *client, struct operation operation)
{
    insist(client, operation);
    if (!fixture.stepping)
        settle();
}

void change(struct operation operation)
{
    change_as(NULL, operation);
}

void create_group(struct group_terms terms)
{
    change_as(terms.owner, group_call(terms));
}

void submit_job(struct job_terms terms)
{
    change_as(terms.owner, job_call(terms));
}

void remove_group(const char *name)
{
    change((struct operation){OPERATION_GROUP_REMOVE, .group_remove = {group_id(name)}});
}

void cancel_job(const char *name)
{
    change((struct operation){OPERATION_JOB_CANCEL, .job_cancel = {job_id(name)}});
}

void remove_node(const char *name)
{
    change((struct operation){OPERATION_NODE_REMOVE, .node_remove = {node(name)->id}});
}

void drain_node(const char *name, struct drain_node terms)
{
    terms.id = node(name)->id;
    change((struct operation){OPERATION_NODE_DRAIN, .node_drain = terms});
}

void resume_node(const char *name, struct drain_node terms)
{
    terms.id = node(name)->id;
    change((struct operation){OPERATION_NODE_RESUME, .node_resume = terms});
}

struct ticket wait_for(const char *group, struct wait_group terms)
{
    terms.id = group_id(group);
    return ask((struct operation){OPERATION_GROUP_WAIT, .group_wait = terms});
}

struct ticket ask_and_lose_the_result(struct operation operation)
{
    struct client *client = client_new();
    client->deaf = true;
    struct ticket ticket = ask_as(client, operation);
    client->silent = true;
    return ticket;
}

const struct result *repeat(struct ticket ticket)
{
    ticket.client->deaf = ticket.client->silent = false;
    client_close(ticket.client);
    settle();
    return result_of(ticket);
}
