/* Runs seeds. When one breaks a rule or crashes, it is run again with its trace. */
#include "tests/sim/heads.h"

#include <getopt.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_US SECONDS(120)
#define LOOK_PERIOD_US SECONDS(0.25)

enum {
    STANDBYS_EVERY = 8, /* seeds */
};

static void take_log_line(enum log_level level, const char *line)
{
    (void)level;
    trace(NULL, "log: %s", line);
    if (heads_deposed_is_running())
        return;
    told_of_deadline(line);
    rules_take_log_line(line);
    shares_take_log_line(line);
    starts_take_log_line(line);
    if (strncmp(line, "job ", strlen("job ")) == 0)
        note_coming_keys(); /* held calls may make and forget it in one step */
    coverage.failures_excused += strstr(line, "failed its health check") != NULL;
    if (strncmp(line, "group ", strlen("group ")) == 0) {
        coverage.groups_created += strstr(line, " is CREATED") != NULL;
        coverage.groups_damaged += strstr(line, " is RESCHEDULING") != NULL;
        coverage.preemptions += strstr(line, " is RESCHEDULING: it was preempted") != NULL;
        coverage.yields += strstr(line, " is RESCHEDULING: it yielded") != NULL;
        coverage.earmarks_expired += strstr(line, " gives up its earmark") != NULL;
    } else if (strncmp(line, "node ", strlen("node ")) == 0) {
        coverage.probations += strstr(line, "on probation") != NULL;
        coverage.acquittals += strstr(line, "no longer blamed") != NULL;
        coverage.nodes_died += strstr(line, " is DEAD") != NULL && !strstr(line, "powered off");
        coverage.drains_spared += strstr(line, "since too much is already") != NULL;
    }
}

static void choose_plan(struct plan *plan)
{
    plan->options.node_timeout_ms = between(2000, 4000);
    plan->options.owner_timeout_ms = between(6000, 12000);
    plan->options.earmark_limit_ms = between(300, 4000);
    plan->options.remembered = chance(40) ? (uint32_t)between(1, 4) : 0;
    plan->options.kept = chance(25) ? (uint32_t)between(1, 6) : 0;
    plan->options.keep_ms = chance(25) ? between(1000, 8000) : 0;
    plan->chaos_us = between(SECONDS(4), SECONDS(20));
    plan->fault_period_us = between(SECONDS(0.3), SECONDS(2.5));
    plan->drains = chance(50);
    plan->crowded = chance(25);
    plan->teams = chance(35);
    plan->timed = !plan->crowded && chance(25);
    plan->people = !plan->teams && chance(35);
    plan->options.half_life_ms = between(1000, 20000);
    plan->broken_node = chance(30);
    plan->restores_backup = chance(8);
    plan->head_faults_only = !plan->restores_backup && chance(15);
    if (plan->head_faults_only)
        return;
    plan->loose_cables = !plan->crowded && chance(25);
    plan->bad_hardware = chance(35);
    plan->powers_off = chance(30);
    plan->may_wipe = !plan->restores_backup && chance(25);
    plan->loss_per_mille = chance(50) ? (int)between(1, 50) : 0;
    plan->repeat_per_mille = chance(50) ? (int)between(1, 100) : 0;
    plan->delay_per_mille = chance(50) ? (int)between(1, 100) : 0;
}

static void choose_standbys(struct plan *plan)
{
    plan->standbys = true;
    plan->powers_off = false;
    plan->long_overlaps = !plan->head_faults_only && chance(40);
    plan->may_wipe = !plan->long_overlaps && chance(60);
    plan->options.overlap_us = plan->long_overlaps ? SECONDS(20) : ELECTION_CONFIRMATION_US;
    plan->options.holding_on_us = plan->long_overlaps ? 0 : ELECTION_HOPE_US;
    if (plan->long_overlaps) {
        plan->chaos_us = SECONDS(40);
        plan->loose_cables = !plan->crowded;
    }
}

/* An agent that knew another store joins only when its ranks have ended. */
static void end_foreign_ranks(void)
{
    EACH (machine, world.machines)
        if (world.head.store_is_lost && machine->agent && !agent_status(machine->agent)->alive)
            machine_end_ranks(machine);
}

static void run_until(const char *(*lacking)(void), void (*meanwhile)(void))
{
    int64_t deadline_us = world.now_us + PATIENCE_US;
    for (const char *what; (what = heads_unsettled() ?: lacking()); run_for(LOOK_PERIOD_US)) {
        require(world.now_us < deadline_us, "long after the last fault, %s", what);
        end_foreign_ranks();
        if (meanwhile)
            meanwhile();
        /* Or a timer of the coordinator with the same period could be about to fire at each look.
         */
        if (world.now_us > deadline_us - PATIENCE_US / 2)
            run_for(between(0, LOOK_PERIOD_US));
    }
}

static void go_back_to_backup(void)
{
    /* Agents can tell only if they have heard of a revision that the backup lacks. */
    run_for(SECONDS(1.5));
    run_until(unsettled, NULL);
    if (world.plan.standbys) {
        heads_restore_backup();
    } else {
        head_crash();
        head_lose_store(true);
        head_start();
    }
    world.restoring = true;
    run_for(SECONDS(1.5));
    coverage.stores_written_off += world.head.core->written_off;
    world.restoring = false;
    run_until(unsettled, NULL);
}

static void simulate(uint64_t seed)
{
    world = (struct world){.random = seed, .chaos = true, .first_deadline_us = NEVER_US};
    choose_plan(&world.plan);
    world.plan.watchers = (uint32_t[]){0, 1, 300}[seed % 3];
    place_init(&world.head.place, "head", 0);
    if (seed % STANDBYS_EVERY == 0) {
        choose_standbys(&world.plan);
        heads_init();
    } else {
        head_start();
    }
    world.machines.count = (uint32_t)between(2, MOST_MACHINES);
    for (uint32_t i = 0; i < world.machines.count; i++) {
        machine_init(&world.machines.items[i], i + 1);
        machine_start(&world.machines.items[i]);
    }
    world.clients.count = (uint32_t)between(1, MOST_CLIENTS);
    for (uint32_t i = 0; i < world.clients.count; i++)
        client_init(&world.clients.items[i], i + 1);
    workload_begin();
    faults_begin();

    run_for(world.plan.chaos_us / 2);
    head_take_backup();
    run_for(world.plan.chaos_us - world.now_us);
    faults_end();
    run_until(unsettled, NULL);
    if (world.plan.restores_backup)
        go_back_to_backup();
    trace(NULL, "everything is ended");
    run_until(not_empty, workload_end_everything);

    coverage.steps += world.steps;
    heads_free();
    head_free();
    EACH (machine, world.machines)
        machine_free(machine);
    EACH (client, world.clients)
        client_drop_calls(client);
    network_free();
    told_free();
    health_forget_runs();
    world_clear_agenda();
    VECTOR_FREE(world.removed_nodes);
    VECTOR_FREE(world.stored_keys);
}

/* False if these seeds never got to something, which from a few thousand means a fault in the
 * workload. */
static bool report_coverage(void)
{
    const struct {
        uint64_t count;
        const char *what;
    } lines[] = {
        {coverage.steps, "steps"},
        {coverage.head_crashes, "coordinator crashes"},
        {coverage.takeovers, "takeovers"},
        {coverage.deposed_answers, "answers of deposed leaders"},
        {coverage.stores_copied, "stores copied"},
        {coverage.late_writes, "writes that reached etcd after they were given up"},
        {coverage.etcds_lost, "etcds wiped or restored"},
        {coverage.nodes_died, "node deaths"},
        {coverage.agents_restarted, "restarts of agents with ranks"},
        {coverage.groups_created, "groups made whole"},
        {coverage.groups_damaged, "groups damaged"},
        {coverage.preemptions, "preemptions"},
        {coverage.denials, "calls past a user's rights"},
        {coverage.shut_outs, "clients shut out"},
        {coverage.reclaims, "borrowed groups taken back"},
        {coverage.yields, "yields"},
        {coverage.earmarks_expired, "earmarks expired"},
        {coverage.backfills, "groups placed before a known start"},
        {coverage.ranks_started, "ranks started"},
        {coverage.dependents_started, "of jobs that had waited for others"},
        {coverage.members_started, "of jobs in arrays"},
        {coverage.members_skipped, "jobs of arrays cancelled unmade"},
        {coverage.ranks_fenced, "ranks fenced"},
        {coverage.jobs_restarted, "jobs run again"},
        {coverage.hangs, "hangs"},
        {coverage.warnings, "signals before a time limit"},
        {coverage.requeues, "jobs requeued"},
        {coverage.departures, "bundles moved for a restart"},
        {coverage.probations, "pauses of a probation"},
        {coverage.acquittals, "nodes cleared of blame"},
        {coverage.stale_refusals, "stale calls refused"},
        {coverage.jobs_updated, "jobs updated"},
        {coverage.services_stopped, "jobs that succeeded with services"},
        {coverage.stores_written_off, "backups found to be behind"},
        {coverage.slow_syncs, "slow syncs"},
        {coverage.rows_recalled, "records read from the history"},
        {coverage.expiries, "records expired"},
        {coverage.stores_vanished, "stores deleted in use"},
        {coverage.supervisors_harmed, "supervisors killed or stopped"},
        {coverage.ranks_stuck, "ranks that could not be killed"},
        {coverage.gpus_failed, "GPU errors"},
        {coverage.memory_held, "GPUs that kept a rank's memory"},
        {coverage.checks_failed, "failed health checks"},
        {coverage.failures_excused, "failures put down to them"},
        {coverage.drains_spared, "drains past the limit"},
        {coverage.powered_off, "machines turned off"},
        {coverage.clock_jumps, "jumps of the head's clock"},
        {coverage.usage_shown, "ranks shown with their use"},
        {coverage.memory_kills, "ranks killed for memory"},
        {coverage.signals, "signals delivered"},
        {coverage.notes, "notes read"},
    };
    bool complete = true;
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        printf("%12llu %s\n", (unsigned long long)lines[i].count, lines[i].what);
        complete &= lines[i].count > 0;
    }
    return complete;
}

/* In a child, so that a crash too is traced to its seed. `*seed` is shared with it. */
static bool run_seeds(uint64_t *seed, uint64_t count)
{
    enum {
        ENOUGH_FOR_EVERYTHING = 300
    };
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        for (uint64_t end = *seed + count; *seed < end; ++*seed)
            simulate(*seed);
        exit(tracing || report_coverage() || count < ENOUGH_FOR_EVERYTHING ? EXIT_SUCCESS
                                                                           : EXIT_FAILURE);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* Names each seed that fails, without its trace, and goes on with the next. */
static bool run_past_failures(uint64_t *seed, uint64_t count)
{
    uint64_t first = *seed;
    uint64_t end = first + count;
    uint64_t failures = 0;
    for (; *seed < end && !run_seeds(seed, end - *seed); ++*seed) {
        if (*seed == end) {
            printf("memory leaked or something was never exercised\n");
            return false;
        }
        printf("seed %llu failed\n", (unsigned long long)*seed);
        failures++;
    }
    printf("%llu of %llu seeds from %llu kept every rule\n", (unsigned long long)(count - failures),
           (unsigned long long)count, (unsigned long long)first);
    return !failures;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"seed", required_argument, NULL, 's'},
                                            {"count", required_argument, NULL, 'c'},
                                            {"trace", no_argument, NULL, 't'},
                                            {"keep-going", no_argument, NULL, 'k'},
                                            {0}};
    bool keeps_going = false;
    uint64_t first = 1;
    uint64_t count = 1;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?') {
            fprintf(stderr, "usage: %s [--seed FIRST] [--count SEEDS] [--trace] [--keep-going]\n",
                    argv[0]);
            return 2;
        }
        if (option == 't')
            tracing = true;
        else if (option == 'k')
            keeps_going = true;
        else
            *(option == 's' ? &first : &count) = strtoull(optarg, NULL, 10);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    log_set_sink(take_log_line);
    uint64_t *seed =
        mmap(NULL, sizeof(*seed), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (seed == MAP_FAILED)
        return EXIT_FAILURE;
    *seed = first;
    if (keeps_going)
        return run_past_failures(seed, count) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (run_seeds(seed, count)) {
        printf("%llu seeds from %llu kept every rule\n", (unsigned long long)count,
               (unsigned long long)first);
        return EXIT_SUCCESS;
    }

    uint64_t failed = *seed;
    if (failed == first + count) {
        printf("every seed kept the rules, but memory leaked or something was never exercised\n");
        return EXIT_FAILURE;
    }
    if (!tracing) {
        tracing = true;
        run_seeds(seed, 1);
    }
    printf("seed %llu failed; to see it again: %s --seed %llu --trace\n",
           (unsigned long long)failed, argv[0], (unsigned long long)failed);
    return EXIT_FAILURE;
}
