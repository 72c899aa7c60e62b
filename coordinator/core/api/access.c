/* The checks behind the rules. Nothing here changes the books. */
#include "coordinator/core/api/access.h"

#define REVOKED_ADVICE "an administrator can make a new one with 'gangway user add'"

enum {
    MAX_USERS_GRACE_MS = 15 * 60 * 1000,
};

bool access_identify(const struct coordinator *core, struct principal principal,
                     struct identity *identity, struct error *error)
{
    *identity = (struct identity){.admin = principal.kind == PRINCIPAL_CLUSTER};
    if (principal.kind == PRINCIPAL_CLUSTER)
        return true;
    const struct user *user;
    if (principal.kind == PRINCIPAL_USER) {
        user = user_find_key(core, principal.id);
        if (!user || user->record->revoked_at)
            return fail(error, ERROR_TOKEN, "this token has been revoked: " REVOKED_ADVICE);
    } else {
        const struct job *job = job_find(core, principal.id);
        user = job && entry_is_live(&job->entry) ? user_of(core, &job->entry) : NULL;
        if (!user)
            return fail(error, ERROR_TOKEN, "this token was that of job %s, which has ended",
                        id_short_text(principal.id).text);
        identity->job = principal.id;
        identity->orphaned =
            user->record->revoked_at || job_asked_serial(job) <= user->record->keyed_serial;
    }
    identity->user = user;
    identity->admin = user->record->admin && !identity->orphaned;
    return true;
}

const char *identity_name(const struct identity *identity)
{
    return identity->user ? identity->user->record->name : ADMINISTRATOR;
}

/* What gangway-mpi asks, without which a running job could not finish. */
static bool serves_mpi(const struct operation *operation, struct id job)
{
    const struct question *question = &operation->node_ask.question;
    if (operation->kind == OPERATION_JOB_SHOW)
        return strcmp(operation->job_show.reference, id_text(job).text) == 0;
    return operation->kind == OPERATION_NODE_ASK && id_equal(question_job(question), job) &&
           (question->kind == QUESTION_POST_NOTE || question->kind == QUESTION_READ_NOTES);
}

bool access_check_rule(const struct identity *identity, enum rule rule,
                       const struct operation *operation, struct error *error)
{
    if (identity->orphaned && !serves_mpi(operation, identity->job))
        return fail(error, ERROR_TOKEN, "the token that submitted this job has been revoked");
    return identity->admin || rule > RULE_ADMINISTRATORS ||
           fail(error, ERROR_REFUSED, "only an administrator may do that, and %s is none",
                identity_name(identity));
}

static bool owns(const struct coordinator *core, const struct identity *identity,
                 const struct entry *entry)
{
    return identity->admin || user_of(core, entry) == identity->user;
}

bool access_check_owner(const struct coordinator *core, const struct identity *identity,
                        const struct entry *entry, struct error *error)
{
    if (owns(core, identity, entry))
        return true;
    const struct user *owner = user_of(core, entry);
    return fail(error, ERROR_REFUSED,
                "%s %s belongs to %s: only its owner or an administrator may do that",
                entry->stored.kind == RECORD_GROUP ? "group" : "job", entry_title(entry).text,
                owner ? owner->record->name : "the " ADMINISTRATOR);
}

bool access_check_priority(const struct identity *identity, int64_t priority, struct error *error)
{
    return identity->admin || priority <= identity->user->record->max_priority ||
           fail(error, ERROR_REFUSED,
                "the priority %lld is past %s's highest, %lld: an administrator can raise that "
                "with 'gangway user set --max-priority'",
                (long long)priority, identity_name(identity),
                (long long)identity->user->record->max_priority);
}

static void claim(const struct identity *identity, const char **name, const char **account)
{
    *account = identity->user ? identity->user->record->account : "";
    if (identity->user)
        *name = identity_name(identity);
}

bool access_claim_group(const struct identity *identity, struct group_spec *spec,
                        struct error *error)
{
    claim(identity, &spec->user, &spec->account);
    return access_check_priority(identity, spec->priority, error);
}

/* A rank may use all of it, so it puts off a cancel, a time limit and another team's guarantee. */
static bool check_grace(const struct identity *identity, int64_t grace_ms, struct error *error)
{
    return identity->admin || grace_ms <= MAX_USERS_GRACE_MS ||
           fail(error, ERROR_REFUSED, "only an administrator may ask for a grace time past %s",
                duration_text(MAX_USERS_GRACE_MS).text);
}

bool access_claim_job(const struct identity *identity, struct job_spec *spec, struct arena *arena,
                      struct error *error)
{
    claim(identity, &spec->user, &spec->launch.account);
    if (!check_grace(identity, spec->launch.grace_ms, error))
        return false;
    if (!spec->own_group)
        return true;
    struct group_spec *group = ARENA_NEW(arena, struct group_spec, 1);
    *group = *spec->own_group;
    spec->own_group = group;
    return access_claim_group(identity, group, error);
}

bool access_may_speak_as(const struct coordinator *core, const struct peer *peer,
                         const struct identity *identity, struct id client)
{
    struct owner *owner;
    if (peer->owner || !identity->user)
        return true;
    HASH_FIND(hh, core->owners, &client, sizeof(client), owner);
    if (!owner)
        return true;
    if (owner->peer)
        return owner->peer->principal.kind == peer->principal.kind &&
               id_equal(owner->peer->principal.id, peer->principal.id);
    return !owner->owned.first ||
           owns(core, identity, CHAIN_ITEM(owner->owned.first, struct entry, owned));
}

static void hide_last_lines(const struct identity *identity, struct job_view *job,
                            struct arena *arena)
{
    bool is_own =
        identity->user && *job->account && strcmp(job->user, identity_name(identity)) == 0;
    if (is_own || !job->failure)
        return;
    struct rank_failure *failure = ARENA_NEW(arena, struct rank_failure, 1);
    *failure = *job->failure;
    failure->stderr_tail = "";
    job->failure = failure;
}

const struct payload *access_hide_output(struct coordinator *core, struct principal principal,
                                         const struct payload *payload)
{
    struct identity identity;
    if (payload->kind != PAYLOAD_JOB && payload->kind != PAYLOAD_JOBS)
        return payload;
    if (access_identify(core, principal, &identity, NULL) && identity.admin)
        return payload;
    struct arena *scratch = &core->work->scratch;
    struct payload *copy = ARENA_NEW(scratch, struct payload, 1);
    *copy = *payload;
    if (copy->kind == PAYLOAD_JOB) {
        hide_last_lines(&identity, &copy->job, scratch);
    } else {
        EACH (job, copy->jobs.items)
            hide_last_lines(&identity, job, scratch);
    }
    return copy;
}
