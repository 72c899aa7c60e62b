/* Follows each rank from its lease to its end, and decides which end the job is blamed on. */
#include "coordinator/core/jobs/launches.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/jobs/commands.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/jobs/leases.h"
#include "coordinator/core/jobs/stuck.h"
#include "coordinator/core/state/state.h"

enum {
    MOST_TRIES_FOR_A_PORT = 8, /* with the pauses between them, 13 s */
};

static bool has_lease(const struct rank_record *rank)
{
    return rank->state == RANK_PENDING || rank->state == RANK_RUNNING;
}

static uint32_t number_of(const struct round *round, const struct rank_record *rank)
{
    return (uint32_t)(rank - round->record->ranks.items);
}

static bool is_active_at(const struct rank_record *rank, const struct site *site)
{
    return &site->round->sites[rank->site] == site && has_lease(rank);
}

void round_free(struct round *round)
{
    if (!round)
        return;
    free(round->record);
    free(round->sites);
    free(round->ranks);
    free(round);
}

static struct round *round_new(struct job *job, uint32_t most_sites)
{
    round_free(job->round);
    struct round *round = job->round = NEW(struct round);
    round->job = job;
    round->sites = must_allocate(most_sites, sizeof(struct site));
    round->ranks = must_allocate(job->spec->ranks, sizeof(struct rank_flags));
    return round;
}

static void open_site(struct round *round, uint32_t index, struct node *node)
{
    round->sites[index] = (struct site){.round = round, .node = node};
    chain_append(&node->sites, &round->sites[index].of_node);
}

/* While a round's sites are being opened, a node's part in it is the last that the node has. */
static const struct site *opened_site(const struct round *round, const struct node *node)
{
    const struct site *newest = CHAIN_ITEM(node->sites.last, struct site, of_node);
    return newest && newest->round == round ? newest : NULL;
}

static void close_site(struct site *site)
{
    chain_remove(&site->node->sites, &site->of_node);
    site->node = NULL;
}

void round_begin(struct coordinator *core, struct job *job, const struct lease *leases)
{
    assert(job->progress.state == JOB_PENDING && !job_has_active_round(job));
    uint32_t count = job->spec->ranks;
    uint32_t most_sites = MIN(count, core->nodes.catalog.live.count);
    struct round *round = round_new(job, most_sites);
    struct round_record record = {
        .sites.items = ARENA_NEW(&core->work->scratch, struct site_record, most_sites),
        .ranks = {ARENA_NEW(&core->work->scratch, struct rank_record, count), count}};
    for (uint32_t rank = 0; rank < count; rank++) {
        struct node *node = leases[rank].hold->node;
        const struct site *site = opened_site(round, node);
        if (!site) {
            site = &round->sites[record.sites.count];
            open_site(round, record.sites.count, node);
            record.sites.items[record.sites.count++] =
                (struct site_record){.node = node->entry.id, .name = node->entry.name};
        }
        record.ranks.items[rank] = (struct rank_record){.site = (uint32_t)(site - round->sites),
                                                        .bundle = leases[rank].hold->terms->key,
                                                        .picks = leases[rank].picks};
        round->ranks[rank].booked = true;
    }
    round->record = schema_must_clone(&round_record_schema, &record);
    round->unheld = round->unended = count;
    job->progress.rounds++;
    journal_change(core, &job->entry.stored);
    for (uint32_t rank = 0; rank < count; rank++)
        round_send_lease(core, round, rank, leases[rank].hold);
}

void round_restore(struct coordinator *core, struct job *job, const struct round_record *record)
{
    struct round *round = round_new(job, record->sites.count);
    round->record = schema_must_clone(&round_record_schema, record);
    if (record->over)
        return;
    for (uint32_t i = 0; i < record->sites.count; i++) {
        struct node *node = node_find(core, record->sites.items[i].node);
        if (node && entry_is_live(&node->entry) && !opened_site(round, node))
            open_site(round, i, node);
    }
    EACH (rank, round->record->ranks) {
        struct hold *hold = hold_find(core, &rank->bundle);
        round->ranks[number_of(round, rank)].booked =
            has_lease(rank) && hold && lease_book(job->spec, hold, &rank->picks);
        round->unended += has_lease(rank);
    }
    round->unheld = record->ranks.count;
}

bool round_uses(const struct round *round, const struct bundle_key *bundle)
{
    EACH (rank, round->record->ranks)
        if (has_lease(rank) && memcmp(&rank->bundle, bundle, sizeof(rank->bundle)) == 0)
            return true;
    return false;
}

bool round_can_end(const struct round *round)
{
    EACH (rank, round->record->ranks)
        if (has_lease(rank) && !round->sites[rank->site].node)
            return false;
    return round->unended > 0;
}

bool round_is_seen_running(const struct round *round)
{
    EACH (rank, round->record->ranks) {
        const struct node *node = round->sites[rank->site].node;
        if (has_lease(rank) && node && node_is_reachable(node))
            return true;
    }
    return false;
}

void round_assume_gone(const struct coordinator *core, const struct round *round,
                       struct ledger *copies, struct arena *arena)
{
    EACH (rank, round->record->ranks) {
        const struct hold *hold = hold_find(core, &rank->bundle);
        if (!hold || !hold->group || !has_lease(rank) ||
            !round->ranks[number_of(round, rank)].booked)
            continue;
        struct ledger *copy = &copies[rank->bundle.index];
        if (!copy->items)
            *copy = ledger_copy(&hold->ledger, arena);
        ledger_give(copy, lease_resources(round->job->spec, hold), &rank->picks);
    }
}

bool round_succeeded(const struct round *round)
{
    EACH (rank, round->record->ranks)
        if (rank->state != RANK_SUCCEEDED)
            return false;
    return true;
}

static void send_stop(struct coordinator *core, const struct site *site)
{
    session_command(core, site->node,
                    &(struct command){COMMAND_STOP, .stop = round_key(site->round)});
}

void round_stop(struct coordinator *core, struct round *round)
{
    for (uint32_t i = 0; i < round->record->sites.count; i++) {
        struct site *site = &round->sites[i];
        if (site->node) {
            site->doubted = site->node->state == NODE_SUSPECT;
            send_stop(core, site);
        }
    }
}

static void start(struct coordinator *core, struct round *round)
{
    assert(!round->record->started_at && !round->unheld);
    round->record->started_at = core->now.wall_ms;
    EACH (rank, round->record->ranks)
        rank->state = RANK_RUNNING;
    job_round_started(core, round->job);
    round_send_start(core, round, NULL);
}

static void end_rank(struct coordinator *core, struct round *round, struct rank_record *rank,
                     enum rank_state state)
{
    struct hold *hold = hold_find(core, &rank->bundle);
    if (hold && round->ranks[number_of(round, rank)].booked)
        lease_return(core, round->job->spec, hold, &rank->picks);
    assert(has_lease(rank) && round->unended > 0);
    rank->state = state;
    round->unended--;
    /* The agent will say it again if this is lost. */
    journal_note(core, &round->job->entry.stored);
}

static void finish_if_ended(struct coordinator *core, struct round *round)
{
    if (round->unended > 0)
        return;
    round->record->over = true;
    for (uint32_t i = 0; i < round->record->sites.count; i++) {
        struct site *site = &round->sites[i];
        if (site->node) {
            session_command(core, site->node,
                            &(struct command){COMMAND_FORGET, .forget = round_key(round)});
            close_site(site);
        }
    }
    job_round_over(core, round->job);
}

static void blame_rank(struct coordinator *core, struct job *job, const struct node *node,
                       const struct lease_report *report)
{
    /* After an outage or a pause, failures are not heard of in the order in which they came. */
    bool is_late =
        !node->session.reconciled || core->now.steady_us < core->liveness->late_news_until_us;
    if (is_late && job->progress.cause == STOP_FAILURE && job->history->failure &&
        report->ran_ms < job->round->failed_after_ms)
        job->progress.cause = STOP_NONE;
    if (job->progress.cause != STOP_NONE)
        return;
    job->round->failed_after_ms = report->ran_ms;
    job_record_failure(job, &(struct rank_failure){report->rank,
                                                   node->entry.name,
                                                   report->exit_code,
                                                   {report->signal != 0, report->signal},
                                                   report->detail});
    job_stop(core, job, STOP_FAILURE, (int)report->exit_code,
             SCRATCH_TEXT(core, "rank %u on node %s %s %u", report->rank, node->entry.name,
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

/* Stops the job as this end of a rank demands, and returns the state that the rank is left in. */
static enum rank_state judge_end(struct coordinator *core, struct job *job, const struct node *node,
                                 const struct lease_report *report)
{
    bool ran = job->progress.state == JOB_RUNNING;
    if (ran && report->end == END_EXITED) {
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
    bool hopeless = report->end == END_NO_PORT && job->withdrawals + 1 >= MOST_TRIES_FOR_A_PORT;
    job_stop(core, job, hopeless ? STOP_FAILED : STOP_FAILURE, EXIT_LOST,
             core->exit_us ? "the cluster was stopped" : describe_loss(core, node, report));
    return asked_for ? RANK_STOPPED : RANK_LOST;
}

bool round_take_report(struct coordinator *core, struct node *node,
                       const struct lease_report *report)
{
    struct job *job = job_find(core, report->key.job);
    if (!job || !job_has_active_round(job) || job->progress.rounds != report->key.round ||
        report->rank >= job->spec->ranks)
        return false;
    struct round *round = job->round;
    struct rank_record *rank = &round->record->ranks.items[report->rank];
    struct rank_flags *flags = &round->ranks[report->rank];
    if (round->sites[rank->site].node != node)
        return false;
    flags->listed = true;
    if (!has_lease(rank))
        return true;

    if (report->status == LEASE_ENDED) {
        if (round->record->started_at && report->end != END_LOST && job->spec->launch.command.count)
            rank->exit_code = (struct maybe_int){true, report->exit_code};
        end_rank(core, round, rank, judge_end(core, job, node, report));
        finish_if_ended(core, round);
    } else if (report->stuck_pid) {
        stuck_note(core, round, report);
    } else if (!flags->held && !round->record->started_at) {
        flags->held = true;
        if (report->rank == 0)
            round->record->port = report->port;
        if (--round->unheld == 0 && job->progress.cause == STOP_NONE)
            start(core, round);
    }
    return true;
}

void rounds_expect_inventory(struct node *node)
{
    EACH_IN_CHAIN (site, node->sites, struct site, of_node)
        EACH (rank, site->round->record->ranks)
            if (is_active_at(rank, site))
                site->round->ranks[number_of(site->round, rank)].listed = false;
}

static void reconcile_site(struct coordinator *core, struct site *site)
{
    struct round *round = site->round;
    struct job *job = round->job;
    EACH (rank, round->record->ranks) {
        uint32_t number = number_of(round, rank);
        if (!is_active_at(rank, site) || round->ranks[number].listed)
            continue;
        const struct hold *hold = hold_find(core, &rank->bundle);
        if (hold && hold->group && !round->record->started_at && job->progress.cause == STOP_NONE)
            round_send_lease(core, round, number, hold);
        else
            end_rank(core, round, rank,
                     judge_end(core, job, site->node,
                               &(struct lease_report){.rank = number, .end = END_REFUSED}));
    }
    if (job->progress.cause != STOP_NONE)
        send_stop(core, site);
    else if (round->record->started_at)
        round_send_start(core, round, site);
    finish_if_ended(core, round);
}

void rounds_reconcile(struct coordinator *core, struct node *node)
{
    EACH_IN_CHAIN (site, node->sites, struct site, of_node)
        reconcile_site(core, site);
}

static void lose_site(struct coordinator *core, struct site *site)
{
    struct round *round = site->round;
    struct job *job = round->job;
    struct node *node = site->node;
    close_site(site);
    uint32_t lost = 0;
    EACH (rank, round->record->ranks) {
        if (is_active_at(rank, site)) {
            end_rank(core, round, rank, RANK_LOST);
            lost++;
        }
    }
    if (!lost)
        return;

    bool unaccounted = round->record->started_at && !node->progress.vacated;
    round->record->sites.items[site - round->sites].unaccounted = unaccounted;
    journal_change(core, &job->entry.stored);
    /* A rank that failed while this node was already in doubt was only the first to notice. */
    if (site->doubted && job->progress.cause == STOP_FAILURE && job->history->failure) {
        job->progress.cause = STOP_NONE;
        job_record_failure(job, NULL);
    }
    /* Without a fence nothing will ever prove those ranks gone, so the job cannot run again. */
    job->progress.last_attempt |= unaccounted && !job->spec->launch.fence_after_ms;
    job_stop(core, job,
             job->progress.last_attempt && job->progress.cause == STOP_DISPLACED ? STOP_FAILED
                                                                                 : STOP_FAILURE,
             EXIT_LOST,
             SCRATCH_TEXT(core, "node %s died (%s)", node->entry.name, node->entry.note));
    finish_if_ended(core, round);
}

void rounds_lose_node(struct coordinator *core, struct node *node)
{
    EACH_IN_CHAIN (site, node->sites, struct site, of_node)
        lose_site(core, site);
}
