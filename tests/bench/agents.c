/*
 * bench-agents ADDRESS FIRST COUNT: many agents in one process, each with the two connections of a
 * real one. They join one by one, and a line is printed when all have both. The token is
 * GANGWAY_TOKEN. Their ranks have no processes, but are measured. One ends when it is stopped, or
 * fails when it is signalled. That failure and the starts of later attempts are printed, with the
 * time in microseconds.
 */
#include "common/memory.h"
#include "protocol/transport/route.h"
#include "tests/bench/bare_agent.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

struct member {
    struct agent *core;
    struct route *requests;
    struct link *beacon;
    ev_timer turn;
    VECTOR(struct rank_key) ranks;
    VECTOR(struct rank_key) ending; /* at its next turn */
    uint32_t restarted;             /* ranks, in this turn */
};

static struct address_list addresses;
static struct credentials *credentials;
static uint32_t next_number;
static uint32_t end_number;
static int64_t beacons_missing;
static struct member *newest; /* until it has joined */

static void add_member(void);

static void turn_after(struct member *member, int64_t delay_us)
{
    ev_timer_stop(EV_DEFAULT, &member->turn);
    ev_timer_set(&member->turn, (double)MAX(delay_us, 0) / SECOND_US, 0);
    ev_timer_start(EV_DEFAULT, &member->turn);
}

static void send_request(void *context, struct bytes bytes)
{
    route_send(((struct member *)context)->requests, bytes);
}

static bool start_rank(void *context, const struct rank_start *start, struct error *error)
{
    (void)error;
    struct member *member = context;
    VECTOR_PUSH(member->ranks, start->key);
    member->restarted += start->attempt > 0;
    return true;
}

static void stop_rank(void *context, struct rank_key key, bool at_once)
{
    (void)at_once;
    struct member *member = context;
    EACH (running, member->ranks) {
        if (memcmp(running, &key, sizeof(key)) == 0) {
            *running = member->ranks.items[--member->ranks.count];
            VECTOR_PUSH(member->ending, key);
        }
    }
}

static void print_news(const char *what, uint32_t ranks)
{
    printf("%s %u %lld\n", what, ranks, (long long)clock_now().steady_us);
    fflush(stdout);
}

static void fail_rank(void *context, struct rank_key key, int number)
{
    (void)number;
    print_news("failed", 1);
    stop_rank(context, key, true);
}

static uint16_t take_port(void *context)
{
    (void)context;
    return 29500;
}

/* Figures of the sizes that a training run has. */
static void measure_ranks(const struct member *member, struct instant now)
{
    struct rank_usage usage = {.cpu_seconds = (double)now.steady_us / SECOND_US,
                               .cpus = 3.7,
                               .memory = INT64_C(30) << 30,
                               .peak_memory = INT64_C(40) << 30,
                               .gpu_utilization = {true, 97},
                               .gpu_memory = {true, INT64_C(70) << 30},
                               .last_output_at = now.wall_ms};
    EACH (key, member->ranks)
        agent_rank_measured(member->core, *key, 100000 + key->rank, &usage);
}

static void on_up(void *context, const struct link_ends *ends)
{
    struct member *member = context;
    agent_link_up(member->core, ends->local, ends->remote);
    turn_after(member, 0);
}

static void on_down(void *context, const struct error *why)
{
    (void)why;
    struct member *member = context;
    link_close(member->beacon);
    member->beacon = NULL;
    agent_link_down(member->core);
}

static void on_message(void *context, struct bytes bytes)
{
    struct member *member = context;
    agent_receive(member->core, clock_now(), bytes);
    turn_after(member, 0);
}

static void on_beacon_up(void *context, const struct link_ends *ends)
{
    (void)context, (void)ends;
    if (--beacons_missing == 0) {
        puts("all have joined");
        fflush(stdout);
    }
}

static void on_beacon_down(void *context, const struct error *why)
{
    (void)context, (void)why;
}

static void on_turn(struct ev_loop *loop, ev_timer *turn, int events)
{
    (void)loop, (void)events;
    static const struct link_handlers HANDLERS = {on_beacon_up, on_beacon_down, on_message};
    struct member *member = CONTAINER_OF(turn, struct member, turn);
    struct instant now = clock_now();
    measure_ranks(member, now);
    EACH (key, member->ending)
        agent_rank_ended(member->core, *key, &(struct rank_outcome){.exit_code = 1});
    member->ending.count = member->restarted = 0;
    int64_t due_us = agent_turn(member->core, now);
    if (member->restarted)
        print_news("restarted", member->restarted);
    if (member->ending.count)
        due_us = now.steady_us;
    if (agent_status(member->core)->alive && !member->beacon) {
        member->beacon = route_subscribe(member->requests, CHANNEL_BEACON, &HANDLERS, member);
        if (!member->beacon)
            out_of_memory();
        link_follow(member->beacon, route_link(member->requests));
        if (member == newest)
            add_member();
    }
    if (due_us != NEVER_US)
        turn_after(member, MAX(due_us, now.steady_us) - now.steady_us);
}

static void add_member(void)
{
    static const struct link_handlers HANDLERS = {on_up, on_down, on_message};
    if (next_number == end_number) {
        newest = NULL;
        return;
    }
    newest = NEW(struct member);
    struct agent_io io = inert_machine(newest, send_request);
    io.start = start_rank;
    io.stop = stop_rank;
    io.signal = fail_rank;
    io.take_port = take_port;
    newest->core = bare_agent_new(next_number++, &io, (struct agent_options){0});
    newest->requests = route_open(
        EV_DEFAULT, &(struct route_options){&addresses, credentials, &HANDLERS, .context = newest},
        NULL);
    if (!newest->requests)
        out_of_memory();
    ev_init(&newest->turn, on_turn);
}

/* So that the process's size shows what is in use, not what a crowd of dials left in malloc's
 * pools. */
static void on_trim(struct ev_loop *loop, ev_timer *trim, int events)
{
    (void)loop, (void)trim, (void)events;
    malloc_trim(0);
}

int main(int count, char **arguments)
{
    mallopt(M_ARENA_MAX, 1);
    struct error error = {ERROR_INVALID, "usage: bench-agents ADDRESS FIRST COUNT"};
    if (count == 4 && address_list_parse(arguments[1], &addresses, &error))
        credentials = credentials_derive(getenv("GANGWAY_TOKEN") ?: "", &error);
    if (!credentials) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }
    next_number = (uint32_t)strtoul(arguments[2], NULL, 10);
    end_number = next_number + (uint32_t)strtoul(arguments[3], NULL, 10);
    beacons_missing = end_number - next_number;
    add_member();
    ev_timer trim;
    ev_timer_init(&trim, on_trim, 1, 1);
    ev_timer_start(EV_DEFAULT, &trim);
    ev_run(EV_DEFAULT, 0);
    return EXIT_SUCCESS;
}
