/* Why a group or job waits, in numbers. None of this is on the scheduling path. */
#include "coordinator/core/report/explain.h"
#include "coordinator/core/cluster/blame.h"
#include "coordinator/core/jobs/leases.h"
#include "coordinator/core/jobs/stuck.h"
#include "coordinator/core/report/holders.h"
#include "coordinator/core/report/shares.h"
#include "coordinator/core/report/ties.h"
#include "coordinator/core/schedule/claims.h"
#include "coordinator/core/schedule/forecast.h"
#include "coordinator/core/schedule/job_earmarks.h"
#include "coordinator/core/schedule/job_queue.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/schedule/shares.h"
#include "coordinator/core/state/state.h"
#include "coordinator/core/state/titles.h"

enum {
    /* A listing looks for holders among this many bundles; `group explain`, among all. */
    BUNDLES_FOR_REASON = 2000,
    NAMED_HOLDERS = 3,
};

enum scheduling_state view_scheduling_state(const struct coordinator *core,
                                            const struct group *group)
{
    if (group->state == GROUP_REMOVED)
        return SCHEDULING_REMOVED;
    if (group_is_held(group))
        return SCHEDULING_QUEUED;
    if (group->want == WANT_NOTHING || (group->want == WANT_MOVE && group->state == GROUP_CREATED))
        return SCHEDULING_FINISHED;
    if (group->phase != ATTEMPT_NONE)
        return SCHEDULING_STARTED;
    if (timer_is_set(&group->retry))
        return SCHEDULING_FAILED_TO_COMMIT;
    if (!group->line || group->line->waiter.awake)
        return SCHEDULING_QUEUED;
    return line_feasible(core, group->line) == PLACEMENT_NONE ? SCHEDULING_INFEASIBLE
                                                              : SCHEDULING_NO_RESOURCES;
}

static void explain_attempt(const struct group *group, struct sentence *why)
{
    bool preparing = group->phase == ATTEMPT_PREPARING;
    EACH (bundle, group->bundles) {
        if (bundle->next &&
            bundle->next->state == (preparing ? ALLOCATION_PREPARING : ALLOCATION_COMMITTING)) {
            const struct node *node = bundle->next->node;
            sentence_add(why, "%u bundle%s still to be %s, the first on node %s (%s)",
                         group->unanswered, group->unanswered == 1 ? " is" : "s are",
                         preparing ? "prepared" : "committed", node->entry.name,
                         node_state_names.items[node->state]);
            return;
        }
    }
}

static const char *holder_title(const struct coordinator *core, const struct holder_view *holder)
{
    const struct group *group = AS_GROUP(catalog_find(&core->groups.catalog, holder->id));
    return SCRATCH_TEXT(core, "%s", group_describe(core, group).text);
}

static void explain_holders(const struct coordinator *core, const struct explanation *explanation,
                            bool complete, struct sentence *why)
{
    uint32_t named = MIN(explanation->held_by.count, (uint32_t)NAMED_HOLDERS);
    uint32_t others = explanation->held_by.count - named + explanation->other_holders;
    for (uint32_t i = 0; i < named; i++) {
        const struct holder_view *holder = &explanation->held_by.items[i];
        sentence_add(why, "%s%s (", i ? ", " : "; the room is held by ",
                     holder_title(core, holder));
        resources_describe(&holder->resources, why);
        sentence_add(why, ")");
    }
    if (named && !complete)
        sentence_add(why, " and maybe others, which `gangway group explain` lists");
    else if (others)
        sentence_add(why, " and %u more", others);
    EACH (holder, explanation->earmarked_by) {
        sentence_add(why, "; ");
        resources_describe(&holder->resources, why);
        sentence_add(why, " is earmarked for %s, which is ahead of it", holder_title(core, holder));
        const struct claim *dated = dated_earmark(core);
        if (dated && id_equal(dated->group->entry.id, holder->id))
            explain_backfill(core, dated->start_ms, why);
    }
}

static void explain_claim(const struct coordinator *core, const struct group *group,
                          struct sentence *why)
{
    if (group->claim && group->claim->start_ms)
        sentence_add(why, "; it has earmarked the room it needs");
    else if (group->claim && group->claim == core->claims->earmark)
        sentence_add(
            why, "; it has earmarked the room it needs, for %s more",
            duration_text((group->earmark.until_us - core->now.steady_us) / MILLISECOND_US).text);
    else if (group->claim)
        sentence_add(why, "; the room it needs is being vacated, and is kept for it");
}

static void explain_probation(const struct coordinator *core, const struct group *group,
                              const struct placement_request *request, struct sentence *why)
{
    EACH_IN_CHAIN (blame, core->blames.all, struct blame, link) {
        const struct node *node = blame->node;
        if (blame_level_for(blame, user_of(core, &group->entry)) == BLAME_PROBATION &&
            !blame->open && placement_could_use(request, &node->host)) {
            sentence_add(why, "; node %s is held back until it is resumed or proves itself (%s)",
                         node->entry.name, blame_reason(core, node));
            return;
        }
    }
}

static void explain_accounts(const struct coordinator *core,
                             const struct placement_request *request, struct sentence *why)
{
    uint32_t count = 0;
    if (!request->account)
        return;
    EACH_LIVE_NODE (node, core)
        count += !request_suits_account(request, &node->host);
    if (count)
        sentence_add(why,
                     "; %u of %u nodes take no work of the account %s, since their agents cannot "
                     "switch accounts",
                     count, core->nodes.catalog.live.count, request->account);
}

static void explain_lack(const struct coordinator *core, const struct group *group,
                         uint32_t most_bundles, struct explanation *explanation,
                         struct sentence *why)
{
    struct placement_request request = group_request(group, &core->work->scratch);
    enum placement_outcome feasible = line_feasible(core, group->line);
    if (group->line->outcome == PLACEMENT_GAVE_UP && feasible != PLACEMENT_NONE)
        sentence_add(why, "the search for a placement hit its bound: ");
    claims_keep_off(core, group);
    explanation->shapes =
        placement_explain(core->nodes.fleet, &request, feasible, why, &core->work->scratch);
    claims_lift(core);
    core->work->steps += (uint64_t)explanation->shapes.count * core->nodes.catalog.live.count;
    explain_accounts(core, &request, why);
    if (feasible == PLACEMENT_NONE)
        return;
    bool complete = holders_find(core, group, &request, most_bundles, explanation);
    explain_holders(core, explanation, complete, why);
    explain_claim(core, group, why);
    explain_guarantee(core, group, why);
    explain_probation(core, group, &request, why);
}

static struct explanation explain(const struct coordinator *core, const struct group *group,
                                  uint32_t most_bundles)
{
    struct explanation explanation = {.reason = ""};
    const char *note = group->entry.note;
    if (group->want == WANT_NOTHING) {
        if (group->state == GROUP_REMOVED && note)
            explanation.reason = note;
        else if (group_is_shelved(group))
            explanation.reason = view_shelved_reason(core, &group->entry);
        else if (group_is_held(group))
            explanation.reason = SCRATCH_TEXT(core, "its job is not due: %s",
                                              view_job_reason(core, group_own_job(group)));
        return explanation;
    }

    struct sentence why = {0};
    if (note)
        sentence_add(&why, "%s; ", note);
    if (group->want == WANT_ADDED)
        sentence_add(&why, "its added bundles wait: ");
    else if (group->want == WANT_MOVE && group_is_leaving(group))
        sentence_add(&why, "its idle bundles are leaving the place where a job failed: ");
    else if (group->want == WANT_MOVE)
        sentence_add(&why, "its idle bundles wait to move off a drained node or device: ");

    if (group->phase != ATTEMPT_NONE)
        explain_attempt(group, &why);
    else if (timer_is_set(&group->retry))
        sentence_add(
            &why, "attempt %u failed, and the next is in %s",
            group->progress.stats.scheduling_attempt,
            duration_text(MAX(group->retry.when_us - core->now.steady_us, 0) / MILLISECOND_US)
                .text);
    else if (!group->line || group->line->waiter.awake)
        sentence_add(&why, "it is among %u queued group%s, and about to be judged",
                     core->queue->length, plural(core->queue->length));
    else if (group->line->access == ACCESS_OVER_LIMIT)
        explain_limit(group->line, &why);
    else if (shares_earmark_holds_back(core, group))
        explain_teammate(core, group->line, &why);
    else
        explain_lack(core, group, most_bundles, &explanation, &why);
    explanation.reason = SCRATCH_TEXT(core, "%s", why.text);
    return explanation;
}

const char *view_group_reason(const struct coordinator *core, const struct group *group)
{
    return explain(core, group, BUNDLES_FOR_REASON).reason;
}

static int64_t queue_position(const struct coordinator *core, const struct group *group)
{
    int64_t position = 1;
    struct queue_order order = group_order(group);
    order.guaranteed = group->line->waiter.order.guaranteed;
    for (const struct line *line = queue_next_line(core, NULL);
         line && queue_order_compare(line->waiter.order, order) < 0;
         line = queue_next_line(core, &line->waiter.order))
        EACH_IN_CHAIN (other, line->groups, struct group, in_line) {
            struct queue_order place = line->waiter.order;
            place.serial = group_order(other).serial;
            position += queue_order_compare(place, order) < 0;
        }
    return position;
}

struct explanation view_explanation(const struct coordinator *core, const struct group *group)
{
    struct explanation explanation = explain(core, group, UINT32_MAX);
    explanation.id = group->entry.id;
    explanation.name = group->entry.name;
    explanation.state = group->state;
    explanation.scheduling_state = view_scheduling_state(core, group);
    explanation.queue_length = core->queue->length;
    explanation.estimated_start = group_estimated_start(core, group);
    if (group->line)
        explanation.queue_position = (struct maybe_int){true, queue_position(core, group)};
    return explanation;
}

static void explain_waiting_job(const struct coordinator *core, const struct job *job,
                                struct sentence *why)
{
    const struct group *group = job->group;
    if (job->entry.note)
        sentence_add(why, "%s; ", job->entry.note);
    if (job_held_until_us(core, job, why) > core->now.steady_us)
        return;
    const struct job *ahead = job_behind(core, job);
    if (group->state != GROUP_CREATED)
        sentence_add(why, "its group is %s: %s", group_state_names.items[group->state],
                     view_group_reason(core, group));
    else if (ahead)
        sentence_add(
            why, "%s came first, and has earmarked the room in group %s for up to %s",
            job_describe(ahead).text, entry_title(&group->entry).text,
            duration_text((ahead->earmark.until_us - core->now.steady_us) / MILLISECOND_US).text);
    else
        leases_explain(job, why);
}

const char *view_job_reason(const struct coordinator *core, const struct job *job)
{
    const char *note = job->entry.note ? job->entry.note : "";
    if (!entry_is_live(&job->entry))
        return note;
    struct sentence why = {0};
    if (!job_wants_room(job))
        explain_ties(core, job, &why);
    else if (!job_has_active_launch(job))
        explain_waiting_job(core, job, &why);
    else if (job->progress.cause != STOP_NONE)
        sentence_add(&why, "%s; %u rank%s still being stopped", note, job->launch->unended,
                     job->launch->unended == 1 ? " is" : "s are");
    else if (job->progress.state == JOB_PENDING)
        sentence_add(&why, "its nodes have yet to confirm %u lease%s", job->launch->unheld,
                     plural(job->launch->unheld));
    const char *stuck = job->launch && chain_holds(&core->jobs.stuck, &job->launch->among_stuck)
                            ? stuck_describe(core, job)
                            : NULL;
    if (stuck)
        sentence_add(&why, "%s%s", why.length ? ": " : "", stuck);
    return SCRATCH_TEXT(core, "%s", why.text);
}

struct job_explanation view_job_explanation(const struct coordinator *core, const struct job *job)
{
    struct job_explanation view = {.id = job->entry.id,
                                   .name = job->spec->name,
                                   .state = job->progress.state,
                                   .reason = view_job_reason(core, job),
                                   .estimated_start = job_estimated_start(core, job)};
    if (job->progress.state == JOB_PENDING && job_wants_room(job) && job->group &&
        job->group->state != GROUP_CREATED) {
        view.group = ARENA_NEW(&core->work->scratch, struct explanation, 1);
        *view.group = view_explanation(core, job->group);
    }
    return view;
}
