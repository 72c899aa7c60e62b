/*
 * Leases, and the ranks that run on them.
 *
 *     lease -> HELD -> start -> RUNNING -> its processes are gone -> ENDED -> forget -> dropped
 *
 * A lease without a process ends the moment it is stopped.
 */
#include "agent/core/state.h"

#include "common/log.h"
#include "common/memory.h"

#include <assert.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    /* So that a start of many ranks does not hold a heartbeat up. */
    MAX_STARTS_PER_TURN = 16,
};

struct attempt_key {
    struct id job;
    uint32_t attempt;
};

/* Counts the leases of one attempt that have not ended. Withdrawn rounds share its number. */
struct live_attempt {
    struct attempt_key key;
    uint32_t leases;
    UT_hash_handle hh;
};

static struct live_attempt *find_attempt(const struct agent *agent, struct id job, uint32_t number)
{
    struct attempt_key key = {job, number};
    struct live_attempt *attempt;
    HASH_FIND(hh, agent->attempts, &key, sizeof(key), attempt);
    return attempt;
}

bool held_attempt_is_live(const struct agent *agent, struct id job, uint32_t attempt)
{
    return find_attempt(agent, job, attempt) != NULL;
}

static void count_in(struct agent *agent, const struct lease_command *terms)
{
    struct live_attempt *attempt = find_attempt(agent, terms->key.job, terms->attempt);
    if (!attempt) {
        attempt = NEW(struct live_attempt);
        attempt->key = (struct attempt_key){terms->key.job, terms->attempt};
        HASH_ADD(hh, agent->attempts, key, sizeof(attempt->key), attempt);
    }
    attempt->leases++;
}

/* True if that was the attempt's last. */
static bool count_out(struct agent *agent, const struct lease_command *terms)
{
    struct live_attempt *attempt = find_attempt(agent, terms->key.job, terms->attempt);
    assert(attempt);
    if (--attempt->leases)
        return false;
    HASH_DEL(agent->attempts, attempt);
    free(attempt);
    return true;
}

static struct held_round *find_round(const struct agent *agent, const struct round_key *key)
{
    struct held_round *round;
    HASH_FIND(hh, agent->rounds, key, sizeof(*key), round);
    return round;
}

struct held_lease *held_lease_find(const struct agent *agent, struct rank_key key)
{
    struct held_lease *lease;
    HASH_FIND(hh, agent->leases, &key, sizeof(key), lease);
    return lease;
}

static void report(struct agent *agent, const struct held_lease *lease)
{
    if (!lease->forgotten)
        agent_report(agent, &(struct report){REPORT_LEASE, .lease = lease->report});
}

static void queue_start(struct agent *agent, struct held_lease *lease, uint32_t local_rank)
{
    lease->local_rank = local_rank;
    lease->round->unstarted++;
    chain_append(&agent->starts, &lease->in_starts);
}

static void leave_starts(struct agent *agent, struct held_lease *lease)
{
    if (!chain_holds(&agent->starts, &lease->in_starts))
        return;
    chain_remove(&agent->starts, &lease->in_starts);
    if (--lease->round->unstarted == 0) {
        arena_clear(&lease->round->start_arena);
        lease->round->start = NULL;
    }
}

static void free_lease(struct agent *agent, struct held_lease *lease)
{
    struct held_round *round = lease->round;
    chain_remove(&round->leases, &lease->in_round);
    if (round->leases.count == 0) {
        HASH_DEL(agent->rounds, round);
        free(round);
    }
    HASH_DEL(agent->leases, lease);
    chain_remove(&agent->health.examined, &lease->in_examined);
    free(lease->gpus.items);
    free((char *)lease->report.detail);
    free(lease->terms);
    free(lease);
}

void held_leases_free_all(struct agent *agent)
{
    while (agent->leases) {
        struct held_lease *lease = agent->leases;
        leave_starts(agent, lease);
        if (lease->bundle)
            count_out(agent, lease->terms);
        free_lease(agent, lease);
    }
}

static void end_lease(struct agent *agent, struct held_lease *lease,
                      const struct rank_outcome *outcome)
{
    struct held_bundle *bundle = lease->bundle;
    assert(bundle && !lease->has_process);
    leave_starts(agent, lease);
    ledger_give(&bundle->ledger, &lease->terms->resources, &lease->terms->picks);
    chain_remove(&bundle->leases, &lease->in_bundle);
    lease->bundle = NULL;
    if (lease->report.port)
        agent->io.give_port(agent->io.context, (uint16_t)lease->report.port);
    if (count_out(agent, lease->terms))
        agent_streams_moved(agent, lease->key.round.job);

    lease->report.status = LEASE_ENDED;
    lease->report.stuck_pid = 0;
    lease->report.stuck_name = NULL;
    /* A stop that came while it was being killed for what it took does not hide that. */
    bool killed = lease->report.kill.cause && outcome->end == END_EXITED && outcome->exit_code;
    if (!lease->stopping || (killed && lease->report.end == END_STOPPED))
        lease->report.end = outcome->end;
    lease->report.exit_code = outcome->exit_code;
    lease->report.signal = outcome->signal;
    lease->report.ran_ms += outcome->ran_ms;
    bool left = lease->stopping && lease->report.end == END_LOST;
    const char *detail = left ? agent->leaving : outcome->detail;
    lease->report.detail = detail ? must_copy_text(detail) : NULL;
    health_examine(agent, lease);
    report(agent, lease);
    if (lease->forgotten)
        free_lease(agent, lease);
    held_bundle_settle(agent, bundle);
}

void agent_rank_ended(struct agent *agent, struct rank_key key, const struct rank_outcome *outcome)
{
    struct held_lease *lease = held_lease_find(agent, key);
    assert(lease && lease->has_process);
    lease->has_process = false;
    chain_remove(&agent->with_processes, &lease->among_running);
    chain_remove(&agent->measured, &lease->in_measured);
    lease->report.usage.cpus = 0;
    agent->processes--;
    gpus_note_end(agent, lease);
    end_lease(agent, lease, outcome);
}

void agent_rank_stuck(struct agent *agent, struct rank_key key, uint32_t pid, const char *name)
{
    struct held_lease *lease = held_lease_find(agent, key);
    assert(lease && lease->has_process);
    if (lease->report.stuck_pid == pid)
        return;
    snprintf(lease->stuck_name, sizeof(lease->stuck_name), "%s", name);
    text_make_printable(lease->stuck_name);
    log_warning("rank %u of job %s is stuck in the kernel: SIGKILL does not end process %u (%s)",
                key.rank, id_short_text(key.round.job).text, pid, lease->stuck_name);
    lease->report.stuck_pid = pid;
    lease->report.stuck_name = lease->stuck_name;
    report(agent, lease);
    held_bundle_settle(agent, lease->bundle);
}

/* The positions of the GPUs among the picks of what was taken, for free(). */
static struct index_list copy_gpu_picks(const struct agent *agent,
                                        const struct resource_list *resources,
                                        const struct index_list *picks)
{
    struct index_list gpus = ledger_picks_of(&agent->ledger, resources, picks, RESOURCE_GPU);
    if (gpus.count)
        gpus.items = memcpy(must_allocate(gpus.count, sizeof(uint32_t)), gpus.items,
                            gpus.count * sizeof(uint32_t));
    return gpus;
}

/* Without a bundle, it is one that has ended. */
static struct held_lease *add_lease(struct agent *agent, struct held_bundle *bundle,
                                    const struct lease_command *terms, uint16_t port)
{
    struct held_round *round = find_round(agent, &terms->key);
    if (!round) {
        round = NEW(struct held_round);
        round->key = terms->key;
        HASH_ADD(hh, agent->rounds, key, sizeof(round->key), round);
    }
    struct held_lease *lease = NEW(struct held_lease);
    lease->key = (struct rank_key){terms->key, terms->rank};
    lease->terms = schema_must_clone(&lease_command_schema, terms);
    lease->round = round;
    lease->bundle = bundle;
    if (bundle && terms->resources.count)
        lease->gpus = copy_gpu_picks(agent, &terms->resources, &terms->picks);
    else if (bundle)
        lease->gpus = copy_gpu_picks(agent, &bundle->terms->resources, &bundle->terms->picks);
    lease->report = (struct lease_report){
        .key = terms->key, .rank = terms->rank, .status = LEASE_HELD, .port = port};
    chain_append(&round->leases, &lease->in_round);
    HASH_ADD(hh, agent->leases, key, sizeof(lease->key), lease);
    if (bundle) {
        chain_append(&bundle->leases, &lease->in_bundle);
        count_in(agent, terms);
    }
    return lease;
}

bool held_lease_take_over(struct agent *agent, const struct handed_lease *handed)
{
    const struct lease_command *terms = &handed->terms;
    bool ended = handed->report.status == LEASE_ENDED;
    struct held_bundle *bundle = ended ? NULL : held_bundle_find(agent, &terms->bundle);
    if (held_lease_find(agent, (struct rank_key){terms->key, terms->rank}) ||
        (!ended && !(bundle && ledger_take(&bundle->ledger, &terms->resources, &terms->picks))))
        return false;
    struct held_lease *lease = add_lease(agent, bundle, terms, 0);
    lease->report = handed->report;
    lease->report.detail = *handed->report.detail ? must_copy_text(handed->report.detail) : NULL;
    snprintf(lease->stuck_name, sizeof(lease->stuck_name), "%s", handed->report.stuck_name);
    lease->report.stuck_name = lease->stuck_name;
    lease->started_us = handed->started_us;
    lease->has_process = handed->has_process;
    lease->stopping = handed->stopping;
    lease->forgotten = handed->forgotten;
    lease->round->failed = handed->round_failed;
    if (handed->unstarted_local_rank.set)
        queue_start(agent, lease, (uint32_t)handed->unstarted_local_rank.value);
    if (lease->report.examination == EXAMINATION_PENDING)
        health_examine_again(agent, lease);
    agent->processes += handed->has_process;
    if (lease->has_process && lease->report.pid)
        chain_append(&agent->with_processes, &lease->among_running);
    return true;
}

static const char no_port[] = "the node has no free port for MASTER_PORT";

/* NULL after taking the lease's resources and port, or else why not. */
static const char *take(struct agent *agent, struct held_bundle *bundle,
                        const struct lease_command *terms, uint16_t *port)
{
    if (agent->leaving)
        return "the node is stopping";
    if (!bundle || bundle->status != BUNDLE_COMMITTED)
        return "the bundle is not committed on this node";
    if (bundle->leases.count == PHANTOM_TOTAL * LEASES_PER_PHANTOM_UNIT ||
        !resources_check_request(&terms->resources, NULL) ||
        !ledger_take(&bundle->ledger, &terms->resources, &terms->picks))
        return "the bundle has no room for it";
    *port = terms->wants_port ? agent->io.take_port(agent->io.context) : 0;
    if (terms->wants_port && !*port) {
        ledger_give(&bundle->ledger, &terms->resources, &terms->picks);
        return no_port;
    }
    return NULL;
}

void held_lease_grant(struct agent *agent, const struct lease_command *terms)
{
    const struct held_lease *known =
        held_lease_find(agent, (struct rank_key){terms->key, terms->rank});
    if (known && !known->forgotten) {
        report(agent, known);
        return;
    }
    struct held_bundle *bundle = held_bundle_find(agent, &terms->bundle);
    uint16_t port = 0;
    const char *refusal = known ? "its round is over" : take(agent, bundle, terms, &port);
    enum lease_end end = refusal == no_port ? END_NO_PORT : END_REFUSED;
    if (refusal)
        agent_report(agent, &(struct report){REPORT_LEASE, .lease = {.key = terms->key,
                                                                     .rank = terms->rank,
                                                                     .status = LEASE_ENDED,
                                                                     .end = end,
                                                                     .detail = refusal}});
    else
        report(agent, add_lease(agent, bundle, terms, port));
}

void held_lease_stop(struct agent *agent, struct held_lease *lease, enum lease_end why,
                     bool at_once)
{
    if (lease->report.status == LEASE_ENDED || (lease->stopping && !at_once))
        return;
    if (!lease->stopping)
        lease->report.end = why;
    lease->stopping = true;
    if (lease->has_process)
        agent->io.stop(agent->io.context, lease->key, at_once);
    else
        end_lease(agent, lease, &(struct rank_outcome){0});
}

void held_leases_stop_all(struct agent *agent, bool at_once)
{
    struct held_lease *lease, *next;
    HASH_ITER (hh, agent->leases, lease, next)
        held_lease_stop(agent, lease, END_LOST, at_once);
}

void held_round_note_failure(struct agent *agent, const struct round_key *key)
{
    struct held_round *round = find_round(agent, key);
    if (round)
        round->failed = true;
}

void held_round_stop(struct agent *agent, const struct round_key *key, bool forget)
{
    const struct held_round *round = find_round(agent, key);
    if (!round)
        return;
    EACH_IN_CHAIN (lease, round->leases, struct held_lease, in_round) {
        lease->forgotten |= forget;
        if (lease->report.status != LEASE_ENDED)
            held_lease_stop(agent, lease, END_STOPPED, false);
        else if (forget)
            free_lease(agent, lease);
        else
            report(agent, lease);
    }
}

static struct rank_silence silence_of(const struct agent *agent, struct instant now,
                                      const struct held_lease *lease)
{
    if (!lease->has_process)
        return (struct rank_silence){.rank = lease->key.rank};
    int64_t output_us = agent->io.last_output_us(agent->io.context, lease->key);
    int64_t silent_us = now.steady_us - (output_us ?: lease->started_us);
    return (struct rank_silence){lease->key.rank, output_us != 0,
                                 MAX(silent_us, 0) / MILLISECOND_US};
}

void held_round_listen(struct agent *agent, struct instant now, const struct listen_command *listen)
{
    const struct held_round *round = find_round(agent, &listen->key);
    if (!round)
        return;
    struct rank_silence_list ranks = {must_allocate(round->leases.count, sizeof(*ranks.items)), 0};
    EACH_IN_CHAIN (lease, round->leases, struct held_lease, in_round)
        if (lease->report.status != LEASE_ENDED)
            ranks.items[ranks.count++] = silence_of(agent, now, lease);
    agent_report(agent, &(struct report){REPORT_SILENCE, .silence = {*listen, ranks}});
    free(ranks.items);
}

static int64_t fence_us(const struct agent *agent, const struct launch *launch)
{
    if (launch->fence_after_ms <= 0 || launch->fence_after_ms > MAX_DURATION_MS)
        return NEVER_US;
    return agent->contact_us + launch->fence_after_ms * MILLISECOND_US;
}

int held_lease_compare_ranks(const void *a, const void *b)
{
    return COMPARE((*(struct held_lease *const *)a)->key.rank,
                   (*(struct held_lease *const *)b)->key.rank);
}

static void keep_start(struct held_round *round, const struct start_command *start,
                       uint32_t local_size)
{
    void *block =
        arena_allocate(&round->start_arena, schema_clone_size(&start_command_schema, start), 1);
    round->start = schema_clone_into(&start_command_schema, start, block);
    round->local_size = local_size;
}

void held_start_take_over(struct agent *agent, const struct handed_start *handed)
{
    struct held_round *round = find_round(agent, &handed->command.key);
    if (!round || !round->unstarted)
        return;
    struct arena *arena = &round->start_arena;
    keep_start(round, &handed->command, handed->local_size);
    round->peer_gpus = arena_format(arena, "%s", handed->peer_gpus);
    round->interface = *handed->interface ? arena_format(arena, "%s", handed->interface) : NULL;
}

/* Keeps what the ranks' environments share, and queues their processes. */
static void queue_starts(struct agent *agent, struct held_round *round,
                         const struct start_command *start, struct held_lease **leases,
                         uint32_t count)
{
    struct arena *arena = &round->start_arena;
    keep_start(round, start, count);
    round->peer_gpus = rank_peer_gpus(agent, leases, count, arena);
    round->interface = agent->io.interface(agent->io.context, start->node_address, arena);
    for (uint32_t i = 0; i < count; i++)
        queue_start(agent, leases[i], i);
}

void held_round_start(struct agent *agent, struct instant now, const struct start_command *start)
{
    struct held_round *round = find_round(agent, &start->key);
    if (!round)
        return;
    bool fenced_off = now.steady_us >= fence_us(agent, &start->launch);
    VECTOR(struct held_lease *) starting = {0};
    EACH_IN_CHAIN (lease, round->leases, struct held_lease, in_round) {
        if (lease->report.status == LEASE_HELD && fenced_off) {
            held_lease_stop(agent, lease, END_FENCED, true);
            continue;
        }
        if (lease->report.status == LEASE_HELD) {
            lease->report.status = LEASE_RUNNING;
            lease->started_us = now.steady_us;
            VECTOR_PUSH(starting, lease);
        }
        report(agent, lease);
    }
    SORT(starting, held_lease_compare_ranks);
    if (starting.count && start->launch.command.count)
        queue_starts(agent, round, start, starting.items, starting.count);
    VECTOR_FREE(starting);
}

static void launch(struct agent *agent, struct instant now, struct held_lease *lease)
{
    const struct launch *launch = &lease->round->start->launch;
    struct rank_start start = {.key = lease->key,
                               .attempt = lease->terms->attempt,
                               .cluster = agent->identity.seen.cluster,
                               .resources = &lease->terms->resources,
                               .launch = launch,
                               .fence_us = fence_us(agent, launch)};
    if (now.steady_us >= start.fence_us) {
        held_lease_stop(agent, lease, END_FENCED, true);
        return;
    }
    struct arena arena = {0};
    struct error error;
    struct rank_world world = rank_world_of(agent, lease, &arena);
    start.launch = &world.start->launch;
    start.first_rank = lease->key.rank - world.rank;
    start.world_size = world.start->world_size;
    start.node_count = world.start->node_count;
    start.environment = rank_environment(agent, lease, &world, &arena);
    lease->report.ran_ms = (now.steady_us - lease->started_us) / MILLISECOND_US;
    lease->started_us = now.steady_us;
    lease->has_process = agent->io.start(agent->io.context, &start, &error);
    arena_clear(&arena);
    if (launch->input && lease->key.rank == 0)
        agent_streams_moved(agent, lease->key.round.job);
    leave_starts(agent, lease);
    if (lease->has_process)
        agent->processes++;
    else
        end_lease(agent, lease,
                  &(struct rank_outcome){
                      .end = END_EXITED, .exit_code = EXIT_CANNOT_START, .detail = error.message});
}

bool held_leases_can_launch(const struct agent *agent)
{
    EACH_IN_CHAIN (lease, agent->starts, struct held_lease, in_starts)
        if (gpus_are_ready(agent, lease))
            return true;
    return false;
}

void held_leases_launch(struct agent *agent, struct instant now)
{
    if (agent->starts.count)
        identity_save_mark(agent);
    int launched = 0;
    EACH_IN_CHAIN (lease, agent->starts, struct held_lease, in_starts) {
        if (!gpus_are_ready(agent, lease))
            continue;
        if (launched++ == MAX_STARTS_PER_TURN)
            return;
        launch(agent, now, lease);
    }
}
