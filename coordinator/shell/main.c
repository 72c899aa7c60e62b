/*
 * gangway-coordinator: the shell around the core. It owns the loop, the port and the store. All
 * that arrives in one turn of the loop is given to the core, which then takes one turn of its own
 * just before the loop would sleep. Anything else that joins this loop may read the core's state.
 */
#include "common/daemon/folder.h"
#include "common/daemon/log_file.h"
#include "common/log.h"
#include "common/memory.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/http/server.h"
#include "coordinator/shell/port_file.h"
#include "coordinator/shell/power_off.h"
#include "coordinator/shell/store.h"
#include "coordinator/shell/store_files.h"
#include "coordinator/shell/writer.h"
#include "protocol/restart/restarter.h"
#include "protocol/start_messages.h"
#include "protocol/transport/server.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PARTING_MS = 100,  /* nng cannot tell when the last answers have left */
    ROOM_CHECK_MS = 5, /* at most this often, and only as requests come or writes end */
    STORE_CHECK_MS = 1000,
    TIDYING_MS = 20000,
};

/* A restart hands over nothing but the settings: the new program starts from the store. */
static const struct state_format STATE_FORMAT = {&coordinator_settings_schema, .version = 1,
                                                 .oldest_version = 1};

struct shell {
    struct coordinator_settings settings; /* for a restart, which keeps the ports and the store */
    struct restarter restarter;
    struct ev_loop *loop;
    struct coordinator_io io;
    struct coordinator *core;
    struct credentials *credentials;
    struct server *server;
    struct http_server *http;
    struct output_readers readers;
    struct power_switch power;
    struct process_metrics metrics;
    struct store *store;
    struct writer *writer;
    struct error store_error; /* of the newest failed write */
    bool store_fails;
    int64_t room_checked_us;
    bool turn_due;
    ev_prepare before_sleep;
    ev_timer alarm;
    ev_timer store_check;
    ev_timer tidying;
    ev_signal stop_signals[2];
};

static void check_room(struct shell *shell, int64_t now_us)
{
    if (now_us - shell->room_checked_us < ROOM_CHECK_MS * MILLISECOND_US ||
        !writer_is_idle(shell->writer))
        return;
    shell->room_checked_us = now_us;
    struct error lack;
    coordinator_set_lack_of_room(shell->core,
                                 store_has_room(shell->store, &lack) ? NULL : lack.message);
}

static void on_request(void *context, uint32_t connection, struct principal principal,
                       struct bytes bytes)
{
    struct shell *shell = context;
    struct instant now = clock_now();
    check_room(shell, now.steady_us);
    coordinator_receive(shell->core, now, connection, principal, bytes);
    shell->turn_due = true;
}

static void on_closed(void *context, uint32_t connection, bool by_peer)
{
    struct shell *shell = context;
    coordinator_disconnected(shell->core, clock_now(), connection, by_peer);
    shell->turn_due = true;
}

static void send_answer(void *context, uint32_t connection, struct bytes bytes)
{
    struct shell *shell = context;
    daemon_flush_log(); /* what a peer is told is in the log by then */
    if (!output_take_answer(&shell->readers, connection, bytes))
        server_answer(shell->server, connection, bytes);
}

static void publish(void *context, enum broadcast broadcast, struct bytes bytes)
{
    struct shell *shell = context;
    server_publish(shell->server, broadcast == BROADCAST_BEACON ? CHANNEL_BEACON : CHANNEL_EVENTS,
                   bytes);
}

static void close_connection(void *context, uint32_t connection)
{
    struct shell *shell = context;
    server_disconnect(shell->server, connection);
}

static bool admits(void *context, struct principal principal)
{
    return coordinator_admits(((struct shell *)context)->core, principal);
}

static const char *issue_token(void *context, struct principal principal, struct arena *arena,
                               struct error *error)
{
    return credentials_issue(((struct shell *)context)->credentials, principal, arena, error);
}

static void power_off(void *context, struct id node, const char *name)
{
    power_switch_turn_off(&((struct shell *)context)->power, node, name);
}

static void on_powered_off(void *context, struct id node, const char *failure)
{
    struct shell *shell = context;
    coordinator_powered_off(shell->core, clock_now(), node, failure);
    shell->turn_due = true;
}

static void write_records(void *context, const struct record_change *changes, size_t count)
{
    struct shell *shell = context;
    writer_write(shell->writer, changes, count);
}

static void on_written(void *context, const struct error *failure, int64_t took_us)
{
    struct shell *shell = context;
    struct instant now = clock_now();
    shell->store_fails = failure != NULL;
    if (failure)
        shell->store_error = *failure;
    else
        histogram_add(&shell->metrics.store_sync, took_us);
    check_room(shell, now.steady_us);
    coordinator_stored(shell->core, now, failure);
    shell->turn_due = true;
}

static void search_history(void *context, const struct history_search *search)
{
    struct shell *shell = context;
    writer_search(shell->writer, search);
}

static void on_found(void *context, const struct history_found *found)
{
    struct shell *shell = context;
    coordinator_found(shell->core, clock_now(), found);
    shell->turn_due = true;
}

static bool load_record(void *context, int64_t key, struct bytes bytes, struct error *error)
{
    return coordinator_load(context, key, bytes, error);
}

static void take_turn(struct shell *shell)
{
    shell->turn_due = false;
    server_review_subscribers(shell->server, admits);
    int64_t next_us = coordinator_turn(shell->core, clock_now());
    if (coordinator_finished(shell->core)) {
        log_info("stopping: the cluster was shut down");
        ev_sleep(PARTING_MS / 1000.0);
        ev_break(shell->loop, EVBREAK_ALL);
    }
    ev_timer_stop(shell->loop, &shell->alarm);
    if (next_us == NEVER_US)
        return;
    ev_now_update(shell->loop);
    ev_timer_set(&shell->alarm, (double)(next_us - clock_now().steady_us) / SECOND_US, 0);
    ev_timer_start(shell->loop, &shell->alarm);
}

static void on_before_sleep(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)loop, (void)events;
    struct shell *shell = CONTAINER_OF(watcher, struct shell, before_sleep);
    if (shell->turn_due)
        take_turn(shell);
    daemon_flush_log();
    if (shell->restarter.passed)
        restarter_finish(&shell->restarter);
}

/* What is not in the store would be lost, and no program could start on one that fails. */
static bool pack(void *context, struct parcel *parcel, struct error *error)
{
    const struct shell *shell = context;
    *parcel = (struct parcel){&STATE_FORMAT, .state = &shell->settings};
    return store_is_in_place(shell->store, error) &&
           (!shell->store_fails || fail(error, ERROR_REFUSED, "%s", shell->store_error.message));
}

static void on_alarm(struct ev_loop *loop, ev_timer *alarm, int events)
{
    (void)loop, (void)events;
    CONTAINER_OF(alarm, struct shell, alarm)->turn_due = true;
}

static void on_store_check(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct shell *shell = CONTAINER_OF(timer, struct shell, store_check);
    check_room(shell, clock_now().steady_us);
    if (!store_is_in_place(shell->store, NULL)) {
        coordinator_doubt_store(shell->core);
        shell->turn_due = true;
    }
}

static void on_tidying(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    writer_tidy(CONTAINER_OF(timer, struct shell, tidying)->writer);
}

static void on_stop_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)events;
    log_info("stopping on SIG%s; agents and their ranks run on", sigabbrev_np(watcher->signum));
    ev_break(loop, EVBREAK_ALL);
}

static void watch(struct shell *shell, bool foreground)
{
    ev_prepare_init(&shell->before_sleep, on_before_sleep);
    ev_prepare_start(shell->loop, &shell->before_sleep);
    ev_init(&shell->alarm, on_alarm);
    ev_timer_init(&shell->store_check, on_store_check, 0, STORE_CHECK_MS / 1000.0);
    ev_timer_again(shell->loop, &shell->store_check);
    ev_timer_init(&shell->tidying, on_tidying, 0, TIDYING_MS / 1000.0);
    ev_timer_again(shell->loop, &shell->tidying);
    ev_signal_init(&shell->stop_signals[0], on_stop_signal, SIGTERM);
    ev_signal_init(&shell->stop_signals[1], on_stop_signal, SIGINT);
    ev_signal_start(shell->loop, &shell->stop_signals[0]);
    /* A terminal signals `start --block` too, which lets the agent say goodbye first. */
    if (foreground)
        signal(SIGINT, SIG_IGN);
    else
        ev_signal_start(shell->loop, &shell->stop_signals[1]);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a failed write is the store's to report */
}

static bool start_listening(struct shell *shell, const struct coordinator_settings *settings,
                            struct error *error)
{
    static const struct server_handlers HANDLERS = {.request = on_request, .closed = on_closed};
    shell->credentials = credentials_derive(settings->token, error);
    if (!shell->credentials)
        return false;
    struct server_options options = {
        .address.port = choose_port(settings),
        .credentials = shell->credentials,
        .sweep_ms = DEFAULT_SWEEP_MS,
    };
    snprintf(options.address.host, sizeof(options.address.host), "%s", settings->bind);
    shell->server = server_open(shell->loop, &options, &HANDLERS, shell, error);
    return shell->server;
}

static struct coordinator *settled_core(void *context)
{
    struct shell *shell = context;
    take_turn(shell);
    return shell->core;
}

static bool start_http(struct shell *shell, const struct coordinator_settings *settings,
                       struct error *error)
{
    shell->readers = (struct output_readers){shell->loop, shell, on_request, .closed = on_closed};
    struct site_source source = {shell,  settled_core,       &shell->metrics,
                                 admits, shell->credentials, &shell->readers};
    struct coordinator_settings chosen = *settings;
    chosen.dashboard_port = choose_dashboard_port(settings);
    shell->http = http_open(shell->loop, &chosen, source, error);
    return shell->http;
}

static bool start_core(struct shell *shell, const struct coordinator_settings *settings,
                       struct error *error)
{
    struct coordinator_options options = {
        .new_cluster = id_random(),
        .node_timeout_ms = settings->node_timeout_ms,
        .owner_timeout_ms = settings->owner_timeout_ms,
        .earmark_limit_ms = settings->earmark_limit_ms,
        .keep_ms = settings->keep_ms,
        .dashboard_host = http_address(shell->http)->host,
        .dashboard_port = http_address(shell->http)->port,
    };
    memcpy(&options.seed, id_random().bytes, sizeof(options.seed));
    shell->io = (struct coordinator_io){.context = shell,
                                        .send = send_answer,
                                        .publish = publish,
                                        .close = close_connection,
                                        .store = write_records,
                                        .search = search_history,
                                        .issue_token = issue_token,
                                        .power_off = *settings->power_off ? power_off : NULL};
    shell->power = (struct power_switch){shell->loop, must_copy_text(settings->power_off), shell,
                                         .ended = on_powered_off};
    shell->core = coordinator_new(&options, &shell->io, clock_now());
    if (settings->fresh && !store_set_aside(settings->folder, error))
        return false;
    shell->store = store_open(settings->folder, load_record, shell->core, error);
    if (!shell->store)
        return false;
    shell->writer = writer_start(shell->loop, shell->store, on_written, on_found, shell, error);
    if (!shell->writer)
        return false;
    coordinator_begin(shell->core, clock_now());
    take_turn(shell);
    writer_wait(shell->writer);
    return shell->store_error.code == ERROR_NONE ||
           fail(error, shell->store_error.code, "%s", shell->store_error.message);
}

/* The port comes before the store: a busy one then changes nothing, and handshakes overlap the
 * load. */
static bool start(struct shell *shell, const struct coordinator_settings *settings,
                  struct error *error)
{
    shell->loop = ev_default_loop(0);
    if (!shell->loop)
        return fail(error, ERROR_FAILED, "cannot make an event loop: %m");
    watch(shell, settings->foreground);
    return daemon_claim_folder(settings->folder, error) &&
           daemon_open_log(settings->folder, "coordinator.log", settings->foreground, error) &&
           start_listening(shell, settings, error) && start_http(shell, settings, error) &&
           start_core(shell, settings, error) &&
           remember_ports(settings->folder, server_port(shell->server),
                          http_address(shell->http)->port, error);
}

/* A trial cannot have the store or the ports. If those fail later, the earlier program returns. */
static void arrive(const struct arrival *arrival, struct arena *arena,
                   struct coordinator_settings *settings)
{
    struct error error;
    if (!arrival_read_state(arrival, &STATE_FORMAT, arena, settings, &error))
        arrival_fail(arrival, &error);
    if (arrival->kind == ARRIVAL_TRIAL)
        arrival_pass_trial();
}

static void await_restarts(struct shell *shell, const struct coordinator_settings *settings,
                           const struct arrival *arrival)
{
    shell->settings = *settings;
    shell->settings.fresh = false;
    shell->settings.port = (struct maybe_int){true, server_port(shell->server)};
    shell->settings.dashboard_port = (struct maybe_int){true, http_address(shell->http)->port};
    restarter_start(&shell->restarter, shell->loop, settings->folder, pack, shell);
    int caller = arrival->kind == ARRIVAL_NONE ? -1 : arrival_settle(arrival);
    if (caller >= 0)
        restart_confirm(caller, NULL);
}

int main(void)
{
    static struct shell shell; /* nng's threads use its server until the process has ended */
    struct arena arena = {0};
    struct coordinator_settings settings;
    struct error error;
    daemon_ignore_stray_signals();
    umask(077);
    daemon_tune_memory();
    struct arrival arrival = arrival_find(&arena);
    if (arrival.kind != ARRIVAL_NONE) {
        arrive(&arrival, &arena, &settings);
    } else if (!daemon_read_settings(&coordinator_settings_schema, &arena, &settings, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    bool started = start(&shell, &settings, &error);
    if (!started && arrival.kind == ARRIVAL_TAKE_OVER)
        arrival_fail(&arrival, &error);
    if (started) {
        uint16_t port = server_port(shell.server);
        const struct address *dashboard = http_address(shell.http);
        log_info("coordinator " GANGWAY_VERSION " is ready: process %d, port %u, dashboard at %s",
                 getpid(), port, address_text(dashboard).text);
        daemon_report(
            &(struct readiness){.pid = getpid(), .port = port, .dashboard_port = dashboard->port});
        await_restarts(&shell, &settings, &arrival);
        daemon_gather_log();
        ev_run(shell.loop, 0);
        daemon_flush_log();
    } else {
        log_error("%s", error.message);
        daemon_report_failure(&error);
    }
    http_close(shell.http);
    power_switch_close(&shell.power);
    writer_stop(shell.writer);
    store_close(shell.store);
    if (shell.core)
        coordinator_free(shell.core);
    /* nng's threads still run, and exit handlers can hang on a lock that one of them holds. */
    _exit(started ? EXIT_SUCCESS : EXIT_FAILURE);
}
