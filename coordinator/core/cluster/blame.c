/*
 * A node keeps a strike for each job that has failed there since one last did well. A strike alone
 * says nothing, since most failures are the program's. It gets its weight from how things go on
 * other nodes, and loses it again when they go no better.
 *
 *     NONE <-> PLACED_LAST <-> PROBATION (probation.c)
 *
 * Anybody can make jobs fail. So one user's strikes bring a verdict only on that user's own work.
 *
 * Blame never drains, and never stops or moves anything.
 */
#include "coordinator/core/cluster/blame.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/cluster/probation.h"
#include "coordinator/core/cluster/track_records.h"

/* After the last strike. A node that is placed last may get no job with which to clear itself. */
#define EXPIRY_US (6 * 3600 * SECOND_US)

enum {
    KEPT_STRIKES = 8,
    PLACED_LAST_WEIGHT = 5,
    PROBATION_WEIGHT = 8,
    /* What one user's strikes weigh for others at most: no verdict, and half of a probation. */
    USERS_WEIGHT = 4,
    /* A program that has failed on so many other nodes, and mostly fails, earns no more strikes. */
    NODES_OF_A_BROKEN_PROGRAM = 4,
};

static const uint32_t WEIGHTS[] = {
    [EVIDENCE_NONE] = 0,
    [EVIDENCE_OTHERS_DO_WELL] = 2,
    [EVIDENCE_PROGRAM_DOES_WELL] = 3,
    [EVIDENCE_JOB_DID_BETTER] = 5,
};

/* When more nodes seem broken than not, the fault is more likely in what they share. */
static bool may_have_probation(const struct coordinator *core, const struct blame *blame,
                               const struct user *user)
{
    uint32_t count = 1;
    EACH_IN_CHAIN (other, core->blames.all, struct blame, link)
        count += blame_level_for(other, user) == BLAME_PROBATION;
    return blame_level_for(blame, user) == BLAME_PROBATION ||
           2 * count <= core->nodes.catalog.live.count;
}

static enum blame_level level_at(const struct coordinator *core, const struct blame *blame,
                                 const struct user *user, uint32_t weight)
{
    if (weight >= PROBATION_WEIGHT && may_have_probation(core, blame, user))
        return BLAME_PROBATION;
    return weight >= PLACED_LAST_WEIGHT ? BLAME_PLACED_LAST : BLAME_NONE;
}

struct weighing {
    uint32_t all;
    uint32_t for_others;
    const struct user *heaviest; /* the user with the most, if that is past USERS_WEIGHT */
    device_mask shared;          /* by the strikes that count */
};

static struct weighing weigh(const struct coordinator *core, const struct blame *blame)
{
    struct weighing weighing = {.shared = host_all_devices(&blame->node->host)};
    uint32_t weights[KEPT_STRIKES];
    uint32_t most = USERS_WEIGHT;
    for (uint32_t i = 0; i < blame->strikes.count; i++) {
        const struct strike *strike = &blame->strikes.items[i];
        weights[i] = WEIGHTS[strike_evidence(core, blame, strike)];
        uint32_t before = 0;
        for (uint32_t j = 0; j < i; j++)
            before += blame->strikes.items[j].user == strike->user ? weights[j] : 0;
        uint32_t left = USERS_WEIGHT - MIN(before, (uint32_t)USERS_WEIGHT);
        weighing.all += weights[i];
        weighing.for_others += strike->user ? MIN(weights[i], left) : weights[i];
        if (weights[i])
            weighing.shared &= strike->devices;
        if (strike->user && before + weights[i] > most) {
            most = before + weights[i];
            weighing.heaviest = strike->user;
        }
    }
    return weighing;
}

static void judge(struct coordinator *core, struct blame *blame)
{
    struct weighing weighing = weigh(core, blame);
    enum blame_level was = blame->level;
    enum blame_level others_level = level_at(core, blame, NULL, weighing.for_others);
    enum blame_level level =
        MAX(level_at(core, blame, weighing.heaviest, weighing.all), others_level);
    const struct user *accuser = level > others_level ? weighing.heaviest : NULL;
    bool is_partial = weighing.shared != host_all_devices(&blame->node->host);
    device_mask devices = level == BLAME_PROBATION && is_partial ? weighing.shared : 0;
    if (level == was && devices == blame->devices && accuser == blame->accuser &&
        others_level == blame->others_level)
        return;

    blame->level = level;
    blame->accuser = accuser;
    blame->others_level = others_level;
    blame->devices = devices;
    blame->since = core->now.wall_ms;
    if (level == BLAME_PROBATION)
        probation_pause(core, blame);
    else if (was == BLAME_PROBATION)
        probation_end(core, blame);
    node_announce(core, blame->node,
                  level ? blame_reason(core, blame->node)
                        : "it is no longer blamed: jobs do no better on other nodes");
}

enum blame_level blame_level_of_job(const struct blame *blame, const struct job *job)
{
    bool is_accusers = blame->accuser && job && *job->spec->launch.account &&
                       strcmp(job->spec->user, blame->accuser->record->name) == 0;
    return blame_level_for(blame, is_accusers ? blame->accuser : NULL);
}

static void expire(struct coordinator *core, struct timer *timer)
{
    blame_clear(core, CONTAINER_OF(timer, struct blame, expiry)->node,
                SCRATCH_TEXT(core, "no job has failed there for %s",
                             duration_text(EXPIRY_US / MILLISECOND_US).text));
}

static void add_strike(struct blame *blame, const struct strike *strike)
{
    uint32_t kept = 0;
    EACH (old, blame->strikes)
        if (!id_equal(old->job, strike->job))
            blame->strikes.items[kept++] = *old;
    if (kept == KEPT_STRIKES)
        memmove(blame->strikes.items, blame->strikes.items + 1, --kept * sizeof(*strike));
    blame->strikes.count = kept;
    VECTOR_PUSH(blame->strikes, *strike);
}

void blame_strike(struct coordinator *core, struct node *node, const struct strike *strike)
{
    assert(entry_is_live(&node->entry));
    struct comparison elsewhere =
        track_record_elsewhere(core, strike->program, node, strike->submitted_at);
    if (elsewhere.failed >= NODES_OF_A_BROKEN_PROGRAM && !does_well(elsewhere))
        return;
    if (!node->blame) {
        node->blame = NEW(struct blame);
        node->blame->node = node;
        chain_append(&core->blames.all, &node->blame->link);
    }
    struct blame *blame = node->blame;
    add_strike(blame, strike);
    timer_set(&core->timers, &blame->expiry, core->now.steady_us + EXPIRY_US, expire);
    bool was_trial = id_equal(blame->trial, strike->job);
    blame->failed_trials += was_trial;
    judge(core, blame);
    if (was_trial && id_is_set(blame->trial)) {
        probation_pause(core, blame);
        node_announce(core, node, blame_reason(core, node));
    }
}

void blame_acquit(struct coordinator *core, struct node *node, const struct job *job,
                  device_mask devices)
{
    const struct blame *blame = node->blame;
    /* An attempt from before the trouble may have been past whatever the others fail at. */
    if (blame && job->launch->record->started_at >= blame->strikes.items[0].started_at &&
        (!blame->devices || blame->devices & devices))
        blame_clear(core, node,
                    SCRATCH_TEXT(core, "job %s did well there", entry_title(&job->entry).text));
}

void blame_confirm(struct node *node, struct id job)
{
    if (!node->blame)
        return;
    EACH (strike, node->blame->strikes)
        strike->job_did_better |= id_equal(strike->job, job);
}

void blame_reconsider(struct coordinator *core, uint32_t program)
{
    EACH_IN_CHAIN (blame, core->blames.all, struct blame, link) {
        bool concerned =
            blame->level != BLAME_NONE ||
            blame->strikes.count * WEIGHTS[EVIDENCE_OTHERS_DO_WELL] >= PLACED_LAST_WEIGHT;
        EACH (strike, blame->strikes)
            concerned |= strike->program == program;
        if (concerned && entry_is_live(&blame->node->entry))
            judge(core, blame);
    }
}

void blame_forget(struct coordinator *core, struct node *node)
{
    struct blame *blame = node->blame;
    if (!blame)
        return;
    what_if_end(&blame->closed);
    timer_cancel(&core->timers, &blame->pause);
    timer_cancel(&core->timers, &blame->expiry);
    chain_remove(&core->blames.all, &blame->link);
    VECTOR_FREE(blame->strikes);
    free(blame);
    node->blame = NULL;
}

void blame_clear(struct coordinator *core, struct node *node, const char *why)
{
    enum blame_level level = node->blame ? node->blame->level : BLAME_NONE;
    if (level == BLAME_PROBATION)
        probation_end(core, node->blame);
    blame_forget(core, node);
    if (level != BLAME_NONE)
        node_announce(core, node, SCRATCH_TEXT(core, "it is no longer blamed: %s", why));
}

void blames_free(struct coordinator *core)
{
    EACH_IN_CHAIN (blame, core->blames.all, struct blame, link)
        blame_forget(core, blame->node);
    track_records_free(core);
}
