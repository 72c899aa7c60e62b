/* Follows each rank from its lease to its end, and decides which end the job is blamed on. */
#include "coordinator/core/jobs/launches.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/jobs/commands.h"
#include "coordinator/core/jobs/evidence.h"
#include "coordinator/core/jobs/excuses.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/jobs/kills.h"
#include "coordinator/core/jobs/leases.h"
#include "coordinator/core/jobs/limits.h"
#include "coordinator/core/jobs/restarts.h"
#include "coordinator/core/jobs/stuck.h"
#include "coordinator/core/state/state.h"
#include "protocol/roles.h"

enum {
    MOST_TRIES_FOR_A_PORT = 8, /* with the pauses between them, 13 s */
    SAME_TIME_MS = 1000,       /* nodes time their ranks from starts that can be this far apart */
};

static bool has_lease(const struct rank_record *rank)
{
    return rank->state == RANK_PENDING || rank->state == RANK_RUNNING;
}

static uint32_t number_of(const struct job_launch *launch, const struct rank_record *rank)
{
    return (uint32_t)(rank - launch->record->ranks.items);
}

static bool has_done_its_work(const struct job_launch *launch, const struct rank_record *rank)
{
    return rank->state == RANK_SUCCEEDED &&
           !rank_is_service(launch->job->spec, number_of(launch, rank));
}

static bool is_active_at(const struct rank_record *rank, const struct launch_node *site)
{
    return &site->launch->sites[rank->site] == site && has_lease(rank);
}

void launch_free(struct job_launch *launch)
{
    if (!launch)
        return;
    free(launch->record);
    free(launch->named);
    VECTOR_FREE(launch->setbacks.failed_at);
    free(launch->sites);
    free(launch->ranks);
    free(launch);
}

static struct job_launch *launch_new(struct job *job, uint32_t most_sites)
{
    struct job_launch *last = job->launch;
    struct job_launch *launch = job->launch = NEW(struct job_launch);
    if (last) {
        assert(!timer_is_set(&last->hang) && !timer_is_set(&last->proof));
        launch->setbacks = last->setbacks;
        last->setbacks = (struct job_setbacks){0};
        launch_free(last);
    }
    launch->job = job;
    launch->working = job->spec->ranks;
    EACH (role, job->spec->roles)
        launch->working -= role->service ? role->ranks : 0;
    launch->sites = must_allocate(most_sites, sizeof(struct launch_node));
    launch->ranks = must_allocate(job->spec->ranks, sizeof(struct rank_flags));
    return launch;
}

static void open_site(struct job_launch *launch, uint32_t index, struct node *node)
{
    launch->sites[index] = (struct launch_node){.launch = launch, .node = node};
    chain_append(&node->sites, &launch->sites[index].of_node);
}

/* While a launch's sites are being opened, a node's part in it is the last that the node has. */
static const struct launch_node *opened_site(const struct job_launch *launch,
                                             const struct node *node)
{
    const struct launch_node *newest = CHAIN_ITEM(node->sites.last, struct launch_node, of_node);
    return newest && newest->launch == launch ? newest : NULL;
}

static void close_site(struct launch_node *site)
{
    chain_remove(&site->node->sites, &site->of_node);
    site->node = NULL;
}

void launch_begin(struct coordinator *core, struct job *job, const struct lease *leases)
{
    assert(job->progress.state == JOB_PENDING && !job_has_active_launch(job));
    uint32_t count = job->spec->ranks;
    uint32_t most_sites = MIN(count, core->nodes.catalog.live.count);
    struct job_launch *launch = launch_new(job, most_sites);
    struct launch_record record = {
        .sites.items = ARENA_NEW(&core->work->scratch, struct site_record, most_sites),
        .ranks = {ARENA_NEW(&core->work->scratch, struct rank_record, count), count}};
    for (uint32_t rank = 0; rank < count; rank++) {
        struct node *node = leases[rank].allocation->node;
        const struct launch_node *site = opened_site(launch, node);
        if (!site) {
            site = &launch->sites[record.sites.count];
            open_site(launch, record.sites.count, node);
            record.sites.items[record.sites.count++] =
                (struct site_record){.node = node->entry.id,
                                     .name = node->entry.name,
                                     .address = node_address(core, node)};
        }
        record.ranks.items[rank] =
            (struct rank_record){.site = (uint32_t)(site - launch->sites),
                                 .bundle = leases[rank].allocation->terms->key,
                                 .picks = leases[rank].picks};
        launch->ranks[rank].booked = true;
        evidence_room_taken(core, job, node, lease_resources(job->spec, leases[rank].allocation),
                            &leases[rank].picks);
    }
    launch->record = schema_must_clone(&launch_record_schema, &record);
    launch->unheld = launch->unended = count;
    job->progress.rounds++;
    journal_change(core, &job->entry.stored);
    for (uint32_t rank = 0; rank < count; rank++)
        launch_send_lease(core, launch, rank, leases[rank].allocation);
}

void launch_restore(struct coordinator *core, struct job *job, const struct launch_record *record)
{
    struct job_launch *launch = launch_new(job, record->sites.count);
    launch->record = schema_must_clone(&launch_record_schema, record);
    if (record->over)
        return;
    for (uint32_t i = 0; i < record->sites.count; i++) {
        struct node *node = node_find(core, record->sites.items[i].node);
        if (node && entry_is_live(&node->entry) && !opened_site(launch, node))
            open_site(launch, i, node);
    }
    EACH (rank, launch->record->ranks) {
        struct allocation *allocation = allocation_find(core, &rank->bundle);
        launch->ranks[number_of(launch, rank)].booked =
            has_lease(rank) && allocation && lease_book(job->spec, allocation, &rank->picks);
        launch->unended += has_lease(rank);
        launch->working -= has_done_its_work(launch, rank);
    }
    launch->unheld = record->ranks.count;
}

bool launch_uses(const struct job_launch *launch, const struct bundle_key *bundle)
{
    EACH (rank, launch->record->ranks)
        if (has_lease(rank) && memcmp(&rank->bundle, bundle, sizeof(rank->bundle)) == 0)
            return true;
    return false;
}

bool launch_can_end(const struct job_launch *launch)
{
    EACH (rank, launch->record->ranks)
        if (has_lease(rank) && !launch->sites[rank->site].node)
            return false;
    return launch->unended > 0;
}

bool launch_is_seen_running(const struct job_launch *launch)
{
    EACH (rank, launch->record->ranks) {
        const struct node *node = launch->sites[rank->site].node;
        if (has_lease(rank) && node && node_is_reachable(node))
            return true;
    }
    return false;
}

void launch_assume_gone(const struct coordinator *core, const struct job_launch *launch,
                        struct ledger *copies, struct arena *arena)
{
    EACH (rank, launch->record->ranks) {
        const struct allocation *allocation = allocation_find(core, &rank->bundle);
        if (!allocation || !allocation->group || !has_lease(rank) ||
            !launch->ranks[number_of(launch, rank)].booked)
            continue;
        struct ledger *copy = &copies[rank->bundle.index];
        if (!copy->items)
            *copy = ledger_copy(&allocation->ledger, arena);
        ledger_give(copy, lease_resources(launch->job->spec, allocation), &rank->picks);
    }
}

bool launch_succeeded(const struct job_launch *launch)
{
    EACH (rank, launch->record->ranks)
        if (rank->state == RANK_FAILED)
            return false;
    return launch->working == 0;
}

static void send_stop(struct coordinator *core, const struct launch_node *site)
{
    if (site->node->health && site->launch->job->progress.cause == STOP_FAILURE)
        session_command(core, site->node,
                        &(struct command){COMMAND_EXAMINE, .examine = round_key(site->launch)});
    session_command(core, site->node,
                    &(struct command){COMMAND_STOP, .stop = round_key(site->launch)});
}

void launch_stop(struct coordinator *core, struct job_launch *launch)
{
    if (launch->record->started_at)
        launch->ran_ms = MAX(core->now.wall_ms - launch->record->started_at, 0);
    for (uint32_t i = 0; i < launch->record->sites.count; i++) {
        struct launch_node *site = &launch->sites[i];
        if (site->node) {
            site->doubted = site->node->state == NODE_SUSPECT;
            send_stop(core, site);
        }
    }
}

static void start(struct coordinator *core, struct job_launch *launch)
{
    assert(!launch->record->started_at && !launch->unheld);
    launch->record->started_at = core->now.wall_ms;
    EACH (rank, launch->record->ranks)
        rank->state = RANK_RUNNING;
    job_launch_started(core, launch->job);
    launch_send_start(core, launch, NULL);
}

static void end_rank(struct coordinator *core, struct job_launch *launch, struct rank_record *rank,
                     enum rank_state state)
{
    struct allocation *allocation = allocation_find(core, &rank->bundle);
    if (allocation && launch->ranks[number_of(launch, rank)].booked)
        lease_return(core, launch->job->spec, allocation, &rank->picks);
    assert(has_lease(rank) && launch->unended > 0);
    rank->state = state;
    launch->unended--;
    launch->working -= has_done_its_work(launch, rank);
    launch->active_us = core->now.steady_us;
    /* The agent will say it again if this is lost. */
    journal_note(core, &launch->job->entry.stored);
}

static void finish_if_ended(struct coordinator *core, struct job_launch *launch)
{
    if (launch->unended > 0)
        return;
    launch->record->over = true;
    timer_cancel(&core->timers, &launch->hang);
    for (uint32_t i = 0; i < launch->record->sites.count; i++) {
        struct launch_node *site = &launch->sites[i];
        if (!site->node)
            continue;
        /* A restart's leases follow, and a message to each node before them would hold them up. */
        struct command forget = {COMMAND_FORGET, .forget = round_key(launch)};
        if (launch->job->progress.cause == STOP_FAILURE)
            session_command_later(site->node, &forget);
        else
            session_command(core, site->node, &forget);
        close_site(site);
    }
    job_launch_over(core, launch->job);
}

static const char *rank_title(struct coordinator *core, const struct job *job, uint32_t rank)
{
    const struct role *role = role_of_rank(job->spec, rank);
    return role ? SCRATCH_TEXT(core, "rank %u (%s %s)", rank, role->service ? "service" : "role",
                               role->name)
                : SCRATCH_TEXT(core, "rank %u", rank);
}

/* After an outage or a pause, ends are not heard of in the order in which they came. */
static bool is_late(const struct coordinator *core, const struct node *node)
{
    return !node->session.reconciled || core->now.steady_us < core->liveness->late_news_until_us;
}

static void blame_rank(struct coordinator *core, struct job *job, const struct node *node,
                       const struct lease_report *report)
{
    if (is_late(core, node) && job->progress.cause == STOP_FAILURE && job->history->failure &&
        report->ran_ms < job->launch->failed_after_ms)
        job->progress.cause = STOP_NONE;
    /* A rank that is killed takes a while to free its memory, and its peers may fail meanwhile. */
    bool took_too_much = report->kill.cause != KILLED_FOR_NOTHING;
    if (took_too_much && job->progress.cause == STOP_FAILURE && job->launch->culprit.set)
        job->progress.cause = STOP_NONE;
    if (job->progress.cause != STOP_NONE)
        return;
    if (job->launch->warned && job->spec->requeue &&
        !restart_is_pointless(job, report->exit_code)) {
        job_reach_limit(
            core, job,
            SCRATCH_TEXT(core,
                         "rank %u exited with code %u after the signal that its time was nearly up",
                         report->rank, report->exit_code));
        return;
    }
    job->launch->failed_after_ms = report->ran_ms;
    /* That says nothing against its node. */
    job->launch->culprit = (struct maybe_int){!took_too_much, report->rank};
    job_record_failure(job, &(struct rank_failure){report->rank,
                                                   node->entry.name,
                                                   report->exit_code,
                                                   {report->signal != 0, report->signal},
                                                   report->detail});
    job_stop(core, job, STOP_FAILURE, (int)report->exit_code,
             kill_reason(core, job, node, report)
                 ?: SCRATCH_TEXT(core, "%s on node %s %s %u", rank_title(core, job, report->rank),
                                 node->entry.name,
                                 report->signal ? "was killed by signal" : "exited with code",
                                 report->signal ? report->signal : report->exit_code));
}

static const char *describe_loss(struct coordinator *core, const struct node *node,
                                 const struct lease_report *report)
{
    bool refused = report->end == END_REFUSED || report->end == END_NO_PORT;
    bool has_cause = report->detail && *report->detail && (refused || report->end == END_LOST);
    char *text = SCRATCH_TEXT(core, "node %s %s rank %u%s%.200s", node->entry.name,
                              refused && has_cause ? "could not take" : "lost", report->rank,
                              has_cause ? ": " : "", has_cause ? report->detail : "");
    text_make_printable(text);
    return text;
}

static void note_time_of_end(struct coordinator *core, struct job_launch *launch,
                             const struct node *node, const struct lease_report *report)
{
    launch->heard_late |= is_late(core, node);
    if (report->end != END_EXITED)
        return;
    if (!rank_is_service(launch->job->spec, report->rank))
        launch->work_ms = MAX(launch->work_ms, report->ran_ms);
    else if (!launch->service_ran_ms.set || report->ran_ms < launch->service_ran_ms.value)
        launch->service_ran_ms = (struct maybe_int){true, report->ran_ms};
}

/* By the times of the ends, once all other roles have succeeded. */
static bool has_service_ended_first(const struct job_launch *launch)
{
    return launch->service_ran_ms.set &&
           launch->service_ran_ms.value < launch->work_ms - SAME_TIME_MS;
}

/* Once all other roles have succeeded: takes back a failure that only seemed to come before that.
 */
static void stop_services(struct coordinator *core, struct job *job)
{
    struct job_launch *launch = job->launch;
    bool forgives = launch->heard_late && job->progress.cause == STOP_FAILURE &&
                    !has_service_ended_first(launch);
    /* One that was judged before a restart has yet to say when it ended. */
    EACH (rank, launch->record->ranks)
        forgives &= rank->state != RANK_FAILED || launch->service_ran_ms.set;
    if (forgives) {
        EACH (rank, launch->record->ranks)
            if (rank->state == RANK_FAILED)
                rank->state = RANK_STOPPED;
        job_record_failure(job, NULL);
    }
    /* With all its work done, a job that is stopped for this cause succeeds. */
    if (forgives || (launch->unended && job->progress.cause == STOP_NONE))
        job_stop(core, job, STOP_DISPLACED, 0, "only its services are left");
}

/* A service has to outlast the other roles, whatever its exit code. */
static enum rank_state judge_service_exit(struct coordinator *core, struct job *job,
                                          const struct node *node,
                                          const struct lease_report *report)
{
    if (!job->launch->working) {
        if (!job->launch->heard_late || !has_service_ended_first(job->launch))
            return RANK_STOPPED;
        if (job->progress.cause == STOP_DISPLACED && !job->progress.exit_code.value)
            job->progress.cause = STOP_NONE;
    }
    if (report->exit_code || (job->launch->warned && job->spec->requeue))
        blame_rank(core, job, node, report);
    else
        job_stop(core, job, STOP_FAILURE, EXIT_FAILURE,
                 SCRATCH_TEXT(core,
                              "%s on node %s exited with code 0 before the other roles had ended",
                              rank_title(core, job, report->rank), node->entry.name));
    return RANK_FAILED;
}

/* Stops the job as this end of a rank demands, and returns the state that the rank is left in. */
static enum rank_state judge_end(struct coordinator *core, struct job *job, const struct node *node,
                                 const struct lease_report *report)
{
    bool ran = job->progress.state == JOB_RUNNING;
    if (ran && report->end == END_EXITED) {
        if (rank_is_service(job->spec, report->rank))
            return judge_service_exit(core, job, node, report);
        if (report->exit_code == 0)
            return RANK_SUCCEEDED;
        blame_rank(core, job, node, report);
        return RANK_FAILED;
    }
    if (report->end == END_FENCED) {
        /* Ranks that failed first most likely did so for want of this one. */
        if (job->progress.cause == STOP_FAILURE)
            job_record_failure(job, NULL);
        job_stop(core, job, STOP_DISPLACED, EXIT_LOST,
                 SCRATCH_TEXT(
                     core, "rank %u was fenced, as node %s could not reach the coordinator for %s",
                     report->rank, node->entry.name,
                     duration_text(job->spec->launch.fence_after_ms).text));
        return RANK_STOPPED;
    }
    bool asked_for = job->progress.cause != STOP_NONE && report->end != END_LOST;
    bool hopeless = report->end == END_NO_PORT &&
                    job->launch->setbacks.withdrawals + 1 >= MOST_TRIES_FOR_A_PORT;
    job_stop(core, job, hopeless ? STOP_FAILED : STOP_FAILURE, EXIT_LOST,
             core->exit_us ? "the cluster was stopped" : describe_loss(core, node, report));
    return asked_for ? RANK_STOPPED : RANK_LOST;
}

bool launch_take_report(struct coordinator *core, struct node *node,
                        const struct lease_report *report)
{
    struct job *job = job_find(core, report->key.job);
    if (!job || !job_has_active_launch(job) || job->progress.rounds != report->key.round ||
        report->rank >= job->spec->ranks)
        return false;
    struct job_launch *launch = job->launch;
    struct rank_record *rank = &launch->record->ranks.items[report->rank];
    struct rank_flags *flags = &launch->ranks[report->rank];
    if (launch->sites[rank->site].node != node)
        return false;
    flags->listed = true;
    if (report->status == LEASE_ENDED)
        note_time_of_end(core, launch, node, report);
    if (!has_lease(rank))
        return true;

    if (report->status == LEASE_ENDED) {
        if (launch->record->started_at && report->end != END_LOST &&
            job->spec->launch.command.count)
            rank->exit_code = (struct maybe_int){true, report->exit_code};
        enum rank_state state = judge_end(core, job, node, report);
        /* The other ranks are stopped meanwhile, but what follows waits for the result. */
        if (report->examination == EXAMINATION_PENDING)
            return true;
        const char *excuse =
            report->examination == EXAMINATION_FAILED ? job_take_excuse(core, job, node) : NULL;
        if (excuse)
            job_stop(core, job, STOP_DISPLACED, EXIT_LOST, excuse);
        end_rank(core, launch, rank, state);
        if (!launch->working)
            stop_services(core, job);
        finish_if_ended(core, launch);
    } else if (report->stuck_pid) {
        stuck_note(core, launch, report);
    } else if (!flags->held && !launch->record->started_at) {
        flags->held = true;
        if (job->spec->roles.count)
            rank->port = report->port;
        if (report->rank == 0)
            launch->record->port = report->port;
        if (--launch->unheld == 0 && job->progress.cause == STOP_NONE)
            start(core, launch);
    }
    return true;
}

void launches_expect_inventory(struct node *node)
{
    EACH_IN_CHAIN (site, node->sites, struct launch_node, of_node)
        EACH (rank, site->launch->record->ranks)
            if (is_active_at(rank, site))
                site->launch->ranks[number_of(site->launch, rank)].listed = false;
}

static void reconcile_site(struct coordinator *core, struct launch_node *site)
{
    struct job_launch *launch = site->launch;
    struct job *job = launch->job;
    EACH (rank, launch->record->ranks) {
        uint32_t number = number_of(launch, rank);
        if (!is_active_at(rank, site) || launch->ranks[number].listed)
            continue;
        const struct allocation *allocation = allocation_find(core, &rank->bundle);
        if (allocation && allocation->group && !launch->record->started_at &&
            job->progress.cause == STOP_NONE)
            launch_send_lease(core, launch, number, allocation);
        else
            end_rank(core, launch, rank,
                     judge_end(core, job, site->node,
                               &(struct lease_report){.rank = number, .end = END_REFUSED}));
    }
    if (job->progress.cause != STOP_NONE)
        send_stop(core, site);
    else if (launch->record->started_at)
        launch_send_start(core, launch, site);
    finish_if_ended(core, launch);
}

void launches_reconcile(struct coordinator *core, struct node *node)
{
    EACH_IN_CHAIN (site, node->sites, struct launch_node, of_node)
        reconcile_site(core, site);
}

static void lose_site(struct coordinator *core, struct launch_node *site)
{
    struct job_launch *launch = site->launch;
    struct job *job = launch->job;
    struct node *node = site->node;
    close_site(site);
    uint32_t lost = 0;
    EACH (rank, launch->record->ranks) {
        if (is_active_at(rank, site)) {
            end_rank(core, launch, rank, RANK_LOST);
            lost++;
        }
    }
    if (!lost)
        return;

    bool unaccounted = launch->record->started_at && !node->progress.vacated;
    launch->record->sites.items[site - launch->sites].unaccounted = unaccounted;
    journal_change(core, &job->entry.stored);
    /* A rank that failed while this node was already in doubt was only the first to notice. */
    if (site->doubted && job->progress.cause == STOP_FAILURE && job->history->failure) {
        job->progress.cause = STOP_NONE;
        job_record_failure(job, NULL);
    }
    /* Without a fence nothing will ever prove those ranks gone, so the job cannot run again. */
    job->progress.last_attempt |= unaccounted && !job->spec->launch.fence_after_ms;
    job_stop(core, job,
             job->progress.last_attempt && job->progress.cause == STOP_DISPLACED && launch->working
                 ? STOP_FAILED
                 : STOP_FAILURE,
             EXIT_LOST,
             SCRATCH_TEXT(core, "node %s died (%s)", node->entry.name, node->entry.note));
    finish_if_ended(core, launch);
}

void launches_lose_node(struct coordinator *core, struct node *node)
{
    EACH_IN_CHAIN (site, node->sites, struct launch_node, of_node)
        lose_site(core, site);
}
