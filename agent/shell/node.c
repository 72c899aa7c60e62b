#include "agent/shell/node.h"

#include "agent/hardware/hardware.h"
#include "agent/shell/health.h"
#include "agent/shell/identity_file.h"
#include "agent/shell/network.h"
#include "agent/shell/ranks.h"
#include "agent/shell/sentinel.h"
#include "agent/supervisor/board.h"
#include "agent/supervisor/login.h"
#include "common/log.h"
#include "protocol/restart/restarter.h"
#include "protocol/transport/route.h"

#include <string.h>
#include <unistd.h>

struct node {
    const struct agent_settings *settings;
    struct agent_settings for_ranks; /* the same, with the address of every head */
    struct arena arena;
    struct ev_loop *loop;
    struct agent *core;
    struct ranks *ranks;
    struct watch *watch;
    struct health_shell *health;
    struct output_store output;
    struct ports ports;
    struct id synced_id;

    struct credentials *credentials;
    struct route *requests;
    struct link *beacon;
    struct link_ends ends;
    const char *stated_ip;   /* what the stated node address resolves to */
    struct error link_error; /* why there is no connection */
    struct error failure;    /* why the shell gave up */

    struct restarter restarter;
    struct restart_debt restart_debt;

    ev_prepare turn;
    ev_timer wake;
    ev_timer patience;
    ev_io lifeline;
    ev_signal stop_signals[2];
};

static void io_send(void *context, struct bytes bytes)
{
    route_send(((struct node *)context)->requests, bytes);
}

static struct id io_new_id(void *context)
{
    (void)context;
    return id_random();
}

/*
 * A new id is saved while no rank runs. A mark is not, and a slow disk must not hold heartbeats up,
 * so each supervisor syncs the file before it starts its rank.
 */
static bool io_save(void *context, const struct node_identity *identity, struct error *error)
{
    struct node *node = context;
    struct id newest = identity->nodes.items[identity->nodes.count - 1].id;
    if (!identity_file_save(node->settings->folder, identity, !id_equal(newest, node->synced_id),
                            error))
        return false;
    node->synced_id = newest;
    return true;
}

static bool io_start(void *context, const struct rank_start *start, struct error *error)
{
    return ranks_start(((struct node *)context)->ranks, start, error);
}

static void io_stop(void *context, struct rank_key key, bool at_once)
{
    ranks_stop(((struct node *)context)->ranks, key, at_once);
}

static void io_signal(void *context, struct rank_key key, int number)
{
    ranks_signal(((struct node *)context)->ranks, key, number);
}

static int64_t io_last_output_us(void *context, struct rank_key key)
{
    return ranks_last_output_us(((struct node *)context)->ranks, key);
}

static void io_contact(void *context, int64_t poll_sent_us)
{
    ranks_move_fences(((struct node *)context)->ranks, poll_sent_us);
}

static uint16_t io_take_port(void *context)
{
    return ports_take(&((struct node *)context)->ports);
}

static void io_give_port(void *context, uint16_t port)
{
    ports_give(&((struct node *)context)->ports, port);
}

/* Whoever is given lo uses 127.0.0.1, whatever other addresses it has. */
static const char *interface_for(const char *address, bool may_be_lo, struct arena *arena)
{
    const char *name = network_interface(address, arena);
    return name && (may_be_lo || strcmp(name, "lo") != 0) ? name : NULL;
}

/* Behind address translation no interface has the address, so the way to the head serves. */
static const char *io_interface(void *context, const char *address, struct arena *arena)
{
    const struct node *node = context;
    if (node->stated_ip && strcmp(address, node->settings->node_address) == 0)
        address = node->stated_ip;
    return interface_for(address, host_is_loopback(address), arena)
               ?: interface_for(node->ends.local, false, arena);
}

static struct output io_read_output(void *context, struct id cluster,
                                    const struct read_output *read, struct arena *arena)
{
    struct node *node = context;
    if (read->wait)
        ranks_want_output(node->ranks, read->job);
    return output_read(&node->output, cluster, read, arena);
}

static struct input_taken io_write_input(void *context, const struct write_input *write)
{
    return ranks_write_input(((struct node *)context)->ranks, write);
}

static struct by_id_list io_list_kept(void *context, struct id cluster, struct arena *arena)
{
    struct node *node = context;
    output_purge_other_clusters(&node->output, cluster);
    return output_list_jobs(&node->output, cluster, arena);
}

static void io_purge(void *context, struct id cluster, struct id job)
{
    output_purge(&((struct node *)context)->output, cluster, job);
}

static void on_rank_ended(void *context, struct rank_key key, const struct rank_outcome *outcome)
{
    agent_rank_ended(((struct node *)context)->core, key, outcome);
}

static void on_rank_stuck(void *context, struct rank_key key, uint32_t pid, const char *name)
{
    agent_rank_stuck(((struct node *)context)->core, key, pid, name);
}

static void on_streams_moved(void *context, struct id job)
{
    agent_streams_moved(((struct node *)context)->core, job);
}

static bool owns_child(void *context, pid_t child)
{
    struct node *node = context;
    return child == restarter_child(&node->restarter) || health_shell_owns(node->health, child);
}

static void give_up(struct node *node, const struct error *why)
{
    if (node->failure.code == ERROR_NONE)
        node->failure = *why;
    agent_leave(node->core, "it could not join", false);
}

static void on_link_up(void *context, const struct link_ends *ends)
{
    struct node *node = context;
    node->ends = *ends;
    node->link_error.code = ERROR_NONE;
    agent_link_up(node->core, ends->local, ends->remote);
}

static void on_link_down(void *context, const struct error *why)
{
    struct node *node = context;
    if (why->code != node->link_error.code)
        log_warning("no connection, so dialling on: %s", why->message);
    node->link_error = *why;
    link_close(node->beacon);
    node->beacon = NULL;
    agent_link_down(node->core);
    if (why->code != ERROR_UNREACHABLE && !agent_status(node->core)->was_alive)
        give_up(node, why);
}

static void on_message(void *context, struct bytes bytes)
{
    agent_receive(((struct node *)context)->core, clock_now(), bytes);
}

static void on_beacon_up(void *context, const struct link_ends *ends)
{
    (void)context, (void)ends;
}

static void on_beacon_down(void *context, const struct error *why)
{
    (void)context, (void)why;
}

/* Only now, so that this second handshake delays no one's join. It may fail: beacons are hints. */
static void subscribe(struct node *node)
{
    static const struct link_handlers handlers = {on_beacon_up, on_beacon_down, on_message};
    node->beacon = route_subscribe(node->requests, CHANNEL_BEACON, &handlers, node);
    if (node->beacon)
        link_follow(node->beacon, route_link(node->requests));
}

static bool pack(void *context, struct parcel *parcel, struct error *error)
{
    struct node *node = context;
    if (!agent_may_hand_over(node->core, error))
        return false;
    struct handed_agent *handed = ARENA_NEW(&parcel->arena, struct handed_agent, 1);
    *handed = (struct handed_agent){
        .in_session = agent_status(node->core)->in_session,
        .core = agent_hand_over(node->core, &parcel->arena),
        .ranks = ranks_hand_over(node->ranks, parcel),
        .output = output_hand_over(&node->output, &parcel->arena),
        .health = health_shell_hand_over(node->health),
        .ports = ports_hand_over(&node->ports, parcel),
        .programs = programs_hand_over(parcel),
    };
    restart_pack(node->settings, node->lifeline.fd, parcel)->agent = handed;
    return true;
}

/* Signals wait for the new program, which they would kill until it is ready for them. */
static void hand_over(struct node *node)
{
    sigset_t held = sentinel_signals();
    pthread_sigmask(SIG_BLOCK, &held, NULL);
    restarter_finish(&node->restarter);
    pthread_sigmask(SIG_UNBLOCK, &held, NULL);
}

static void on_turn(struct ev_loop *loop, ev_prepare *turn, int events)
{
    (void)events;
    struct node *node = CONTAINER_OF(turn, struct node, turn);
    int64_t due_us = agent_turn(node->core, clock_now());
    const struct agent_status *status = agent_status(node->core);
    if (status->finished)
        ev_break(loop, EVBREAK_ALL);
    if (node->restarter.passed)
        hand_over(node);
    restart_answer_when_due(&node->restart_debt, loop, status->alive, &node->link_error);
    if (status->alive && !node->beacon) {
        daemon_report(&(struct readiness){.pid = getpid()});
        ev_timer_stop(loop, &node->patience);
        subscribe(node);
    }
    ev_timer_stop(loop, &node->wake);
    if (due_us == NEVER_US)
        return;
    int64_t now_us = clock_now().steady_us;
    ev_now_update(loop);
    ev_timer_set(&node->wake, due_us > now_us ? (double)(due_us - now_us) / SECOND_US : 0, 0);
    ev_timer_start(loop, &node->wake);
}

/* A turn follows every wake-up. */
static void on_wake(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
}

static void on_patience_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct node *node = CONTAINER_OF(timer, struct node, patience);
    struct error why;
    error_set(&why, ERROR_UNREACHABLE, "the node could not join %s within %d s: %s",
              node->settings->address, JOIN_PATIENCE_S,
              node->link_error.code ? node->link_error.message
                                    : "the coordinator did not admit it");
    give_up(node, &why);
}

static void on_lifeline(struct ev_loop *loop, ev_io *lifeline, int events)
{
    (void)events;
    struct node *node = CONTAINER_OF(lifeline, struct node, lifeline);
    node->restart_debt.awaits_sentinel = false;
    if (board_take_nudges(lifeline->fd))
        return;
    ev_io_stop(loop, lifeline);
    agent_leave(node->core, "its sentinel died", true);
}

static void on_stop_signal(struct ev_loop *loop, ev_signal *signal, int events)
{
    (void)loop, (void)events;
    agent_leave(((struct node *)signal->data)->core, "it was stopped", false);
}

static void start_watchers(struct node *node, int lifeline)
{
    ev_prepare_init(&node->turn, on_turn);
    ev_prepare_start(node->loop, &node->turn);
    ev_init(&node->wake, on_wake);
    ev_timer_init(&node->patience, on_patience_over, JOIN_PATIENCE_S, 0);
    if (!node->settings->foreground && !agent_status(node->core)->was_alive)
        ev_timer_start(node->loop, &node->patience);
    ev_io_init(&node->lifeline, on_lifeline, lifeline, EV_READ);
    ev_io_start(node->loop, &node->lifeline);
    for (size_t i = 0; i < COUNT_OF(node->stop_signals); i++) {
        ev_signal_init(&node->stop_signals[i], on_stop_signal, i ? SIGINT : SIGTERM);
        node->stop_signals[i].data = node;
        ev_signal_start(node->loop, &node->stop_signals[i]);
    }
    restarter_start(&node->restarter, node->loop, node->settings->folder, pack, node);
    sigset_t held = sentinel_signals();
    pthread_sigmask(SIG_UNBLOCK, &held, NULL);
}

static bool describe_node(struct node *node, struct agent_options *options,
                          struct health_setup *health, struct error *error)
{
    const struct agent_settings *settings = node->settings;
    struct gpu_list gpus = {0};
    struct hardware_sources sources = {"", NVML_LIBRARY, getenv("CUDA_VISIBLE_DEVICES"), &gpus};
    if (!hardware_describe(settings, &sources, &node->arena, &options->spec, error) ||
        !identity_file_load(settings->folder, &node->arena, &options->identity, error))
        return false;
    options->spec.account = login_own_name(&node->arena);
    options->spec.switches_accounts = login_can_switch();
    *health = health_setup_for(&options->spec, &gpus, &node->arena);
    struct sentence capacity = {0};
    resources_describe(&options->spec.capacity, &capacity);
    log_info("node %s offers %s", settings->name, capacity.text);
    return true;
}

static bool make_core(struct node *node, const struct handed_agent *handed, struct error *error)
{
    const struct agent_settings *settings = node->settings;
    struct agent_options options = {.environment = settings->environment,
                                    .coordinator_address = node->for_ranks.address,
                                    .token_file = settings->token_file,
                                    .token = settings->token};
    struct agent_io io = {
        .context = node,
        .send = io_send,
        .new_id = io_new_id,
        .save = io_save,
        .start = io_start,
        .stop = io_stop,
        .signal = io_signal,
        .last_output_us = io_last_output_us,
        .contact = io_contact,
        .take_port = io_take_port,
        .give_port = io_give_port,
        .interface = io_interface,
        .read_output = io_read_output,
        .write_input = io_write_input,
        .list_kept = io_list_kept,
        .purge = io_purge,
    };
    struct health_setup health;
    if (handed) {
        options.spec = handed->core.spec;
        health = handed->health;
    } else if (!describe_node(node, &options, &health, error)) {
        return false;
    }
    node->health = health_shell_new(node->loop, settings, &health, &node->core, &options, error);
    if (node->health)
        node->core = handed ? agent_take_over(&handed->core, &options, &io, error)
                            : agent_new(&options, &io);
    return node->core != NULL;
}

/* Nothing is dialled before the loop runs. */
static bool open_route(struct node *node, struct error *error)
{
    static const struct link_handlers handlers = {on_link_up, on_link_down, on_message};
    const struct agent_settings *settings = node->settings;
    struct address_list stated;
    if (!address_list_parse(settings->address, &stated, error))
        return false;
    node->credentials = credentials_derive(settings->token, error);
    if (node->credentials)
        node->requests = route_open(node->loop,
                                    &(struct route_options){&stated, node->credentials, &handlers,
                                                            node, .memory = settings->folder},
                                    error);
    if (!node->requests)
        return false;
    node->for_ranks = *settings;
    node->for_ranks.address = route_addresses(node->requests);
    return true;
}

static bool set_up(struct node *node, const struct handed_agent *handed, struct error *error)
{
    const struct agent_settings *settings = node->settings;
    output_open(&node->output, settings->folder, settings->output_limit,
                handed ? &handed->output : NULL);
    struct address stated;
    if (*settings->node_address && resolve_host(settings->node_address, &stated) == 0)
        node->stated_ip = arena_format(&node->arena, "%s", stated.host);
    node->loop = ev_default_loop(0);
    if (!node->loop)
        return fail(error, ERROR_FAILED, "cannot make an event loop");
    if (!open_route(node, error) || !make_core(node, handed, error))
        return false;
    node->watch = watch_new(node->loop, node->core, settings->folder);
    node->ranks = ranks_new(
        node->loop, &node->for_ranks, &node->output, node->watch,
        &(struct rank_handlers){node, on_rank_ended, on_streams_moved, on_rank_stuck, owns_child},
        error);
    return node->ranks != NULL;
}

static void take_over(struct node *node, int lifeline, const struct arrival *arrival,
                      const struct handed_agent *handed)
{
    struct error error;
    if (arrival->kind == ARRIVAL_RETURN)
        programs_take_back(&handed->programs);
    if (!set_up(node, handed, &error) || !ranks_take_over(node->ranks, &handed->ranks, &error))
        arrival_fail(arrival, &error);
    if (arrival->kind != ARRIVAL_RETURN)
        programs_let_go(&handed->programs);
    ports_take_over(&node->ports, &handed->ports);
    EACH (earlier, handed->core.identity.nodes)
        node->synced_id = earlier->id;
    restart_settle(&node->restart_debt, node->loop, arrival, lifeline);
}

bool node_run(const struct agent_settings *settings, int lifeline, const struct arrival *arrival,
              const struct handed_agent *handed)
{
    /* It is never freed: other threads use parts of it until the process exits. */
    static struct node node;
    node.settings = settings;
    if (handed)
        take_over(&node, lifeline, arrival, handed);
    if (handed || set_up(&node, NULL, &node.failure)) {
        start_watchers(&node, lifeline);
        ev_run(node.loop, 0);
        ranks_end(node.ranks);
        watch_end(node.watch);
        health_shell_stop(node.health);
        if (node.failure.code == ERROR_NONE)
            node.failure = agent_status(node.core)->failure;
    }
    if (node.failure.code != ERROR_NONE) {
        log_error("%s", node.failure.message);
        daemon_report_failure(&node.failure);
        return false;
    }
    log_info("the node has stopped");
    error_set(&node.failure, ERROR_FAILED, "the node was stopped before it had joined");
    daemon_report_failure(&node.failure);
    return true;
}
