/*
 * Ordinary users, who try whatever the workload does, on anybody's work, while the first client
 * revokes them and adds them again. The judge knows who made each thing from the calls alone.
 */
#include "tests/sim/sim.h"

enum {
    MAX_PRIORITY = 1,
};

static const char *const NAMES[MOST_CLIENTS] = {"", "p1", "p2"};

static uint32_t number_of(const struct client *client)
{
    return world.plan.people ? (uint32_t)(client - world.clients.items) : 0;
}

void people_add_users(void)
{
    for (uint32_t i = 1; world.plan.people && i < MOST_CLIENTS; i++)
        if (!user_find(world.head.core, NAMES[i]))
            user_put(world.head.core, &(struct user_record){.name = NAMES[i],
                                                            .account = NAMES[i],
                                                            .max_priority = MAX_PRIORITY,
                                                            .key = new_id()});
}

const char *people_issue_token(void *context, struct principal principal, struct arena *arena,
                               struct error *error)
{
    (void)context, (void)error;
    return arena_format(arena, "%s", id_text(principal.id).text);
}

void people_equip(struct client *client)
{
    if (!number_of(client))
        return;
    client->dialer.principal.kind = PRINCIPAL_USER;
    if (world.head.core)
        client->dialer.principal.id =
            user_find(world.head.core, NAMES[number_of(client)])->record->key;
}

void people_shape_node(struct node_spec *spec)
{
    if (world.plan.people && chance(30)) {
        spec->switches_accounts = false;
        spec->account = NAMES[between(0, MOST_CLIENTS - 1)];
    }
}

/* A user who is shut out loses what is attached, which some plans promise never happens. */
void people_change(struct client *client)
{
    if (world.plan.head_faults_only)
        return;
    struct change_user change = {NAMES[between(1, MOST_CLIENTS - 1)], new_id(),
                                 .max_priority = {true, MAX_PRIORITY}};
    client_call(client, NULL, &(struct operation){OPERATION_USER_REVOKE, .user_revoke = change});
    change.change = new_id();
    if (chance(80))
        client_call(client, NULL, &(struct operation){OPERATION_USER_ADD, .user_add = change});
}

void people_note_stored(const struct user_record *record)
{
    for (uint32_t i = 1; i < MOST_CLIENTS && i < world.clients.count && world.plan.people; i++)
        if (record->revoked_at && strcmp(record->name, NAMES[i]) == 0)
            world.clients.items[i].revoked_key = record->key;
}

void people_note_call(const struct client *client, struct pending_call *pending)
{
    const struct operation *operation = &pending->call->operation;
    pending->is_too_late = id_is_set(client->revoked_key) &&
                           id_equal(client->revoked_key, client->dialer.principal.id);
    /* The new item is the last, but for an array's members and their groups. */
    if (operation->kind == OPERATION_GROUP_CREATE || operation->kind == OPERATION_JOB_SUBMIT)
        for (struct item *item = pending->item; item < world.items.items + world.items.count;
             item++)
            item->maker = number_of(client);
    if (operation->kind == OPERATION_JOB_SUBMIT && operation->job_submit.spec.own_group)
        item_find(operation->job_submit.spec.group)->maker = number_of(client);
    if (operation->kind != OPERATION_JOB_RERUN)
        return;
    pending->item->maker = number_of(client);
    if (id_is_set(operation->job_rerun.own_group))
        item_find(operation->job_rerun.own_group)->maker = number_of(client);
}

static bool is_within_rights(uint32_t user, const struct pending_call *pending)
{
    const struct operation *operation = &pending->call->operation;
    const struct job_spec *job = &operation->job_submit.spec;
    const struct item *item = pending->item;
    switch (operation->kind) {
    case OPERATION_GOODBYE:
        return true;
    case OPERATION_GROUP_CREATE:
        return operation->group_create.spec.priority <= MAX_PRIORITY;
    case OPERATION_JOB_SUBMIT:
        return job->own_group ? job->own_group->priority <= MAX_PRIORITY
                              : item_find(job->group)->maker == user;
    case OPERATION_JOB_FORGET: /* a repeat is content to find nothing */
        return item->maker == user || (pending->call->repeated && (!pending->was_acknowledged ||
                                                                   item->forgotten || item->lost));
    case OPERATION_JOB_RERUN:
        return item_find(operation->job_rerun.original)->maker == user;
    case OPERATION_NODE_ASK:
        return !item || item->maker == user;
    default:
        return !operation_changes(operation) || (item && item->maker == user);
    }
}

void people_check_result(const struct client *client, const struct pending_call *pending,
                         const struct result *result)
{
    uint32_t user = number_of(client);
    if (!user)
        return;
    require(!pending->is_too_late || world.head.store_is_lost,
            "rule 10: %s was served after their revocation was on disk", NAMES[user]);
    bool may = is_within_rights(user, pending);
    require(may || result->refusal.code, "rule 10: %s was allowed a %s past their rights",
            NAMES[user], operation_schema.fields[pending->call->operation.kind - 1].name);
    coverage.denials += !may && result->refusal.code == ERROR_REFUSED;
}

void people_check_start(const struct machine *machine, const struct rank_start *start)
{
    const struct item *job = item_find(start->key.round.job);
    const char *account = start->launch->account;
    if (!world.plan.people)
        return;
    require(strcmp(account, NAMES[job->maker]) == 0, "rule 10: %s runs under the account '%s'",
            NAME(job->id), account);
    require(!*account || machine->spec->switches_accounts ||
                strcmp(account, machine->spec->account) == 0,
            "rule 10: %s starts on a node that cannot switch to its account", NAME(job->id));
}
