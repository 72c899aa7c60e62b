/*
 * gangway-coordinator: the shell around the core. This is its process: the loop, the ports and the
 * store, its start, restart and end. serving.c runs the core, and standby/ is for several heads.
 */
#include "common/daemon/folder.h"
#include "common/daemon/log_file.h"
#include "common/log.h"
#include "common/memory.h"
#include "coordinator/shell/port_file.h"
#include "coordinator/shell/serving.h"
#include "coordinator/shell/standby/head.h"
#include "coordinator/shell/standby/replica.h"
#include "protocol/restart/restarter.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STORE_CHECK_MS = 1000,
    TIDYING_MS = 20000,
    SETTLING_MS = 10000, /* for one of several heads to find its place, or to leave them */
};

/*
 * A restart hands over the settings, and the dashboard's socket, lest another program take its
 * port and be sent its keys. For the rest, the new program starts from the store.
 */
static const struct state_format STATE_FORMAT = {&coordinator_settings_schema, .version = 1,
                                                 .oldest_version = 1};

struct process {
    struct shell shell;
    struct restarter restarter;
    struct listener dashboard;
    bool settling;
    int64_t patience_us; /* until when it settles, or leaves */
    ev_prepare before_sleep;
    ev_timer store_check;
    ev_timer tidying;
    ev_signal stop_signals[2];
};

static void on_request(void *context, uint32_t connection, struct principal principal,
                       struct bytes bytes)
{
    struct shell *shell = context;
    if (!shell->head || !head_take_request(shell->head, connection, principal, bytes))
        serving_receive(shell, connection, principal, bytes);
}

static void on_closed(void *context, uint32_t connection, bool by_peer)
{
    struct shell *shell = context;
    if (shell->head)
        head_disconnected(shell->head, connection);
    serving_disconnected(shell, connection, by_peer);
}

static void on_written(void *context, const struct error *failure, int64_t took_us)
{
    struct shell *shell = context;
    shell->store_fails = failure != NULL;
    if (failure)
        shell->store_error = *failure;
    if (shell->head)
        head_written(shell->head, failure);
    else
        serving_stored(shell, failure, took_us);
}

static bool is_asked_to_leave(const struct process *process)
{
    const struct etcd_settings *wanted = process->restarter.request.etcd;
    return process->shell.head && wanted && wanted->left;
}

/* What is not in the store would be lost, and no program could start on one that fails. */
static bool pack(void *context, struct parcel *parcel, struct error *error)
{
    struct process *process = context;
    struct shell *shell = &process->shell;
    *parcel = (struct parcel){&STATE_FORMAT, .state = &shell->settings};
    parcel_keep(parcel, process->dashboard.descriptor);
    if (!process->restarter.passed) {
        process->patience_us = clock_now().steady_us + SETTLING_MS * MILLISECOND_US;
        serving_publish_promptly(shell);
    }
    return store_is_in_place(shell->store, error) &&
           (!shell->store_fails || fail(error, ERROR_REFUSED, "%s", shell->store_error.message)) &&
           (!is_asked_to_leave(process) ||
            (process->restarter.passed ? head_leave : head_may_leave)(shell->head, error));
}

/* At the next execution. libcurl does not ask for that itself. */
static void close_foreign_descriptors(void)
{
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
}

static void finish_restart(struct process *process)
{
    struct head *head = process->shell.head;
    if (is_asked_to_leave(process) && !head_leave(head, NULL) &&
        clock_now().steady_us < process->patience_us)
        return;
    if (head) {
        writer_wait(process->shell.writer);
        close_foreign_descriptors();
    }
    restarter_finish(&process->restarter);
}

static void on_before_sleep(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)events;
    struct process *process = CONTAINER_OF(watcher, struct process, before_sleep);
    struct shell *shell = &process->shell;
    do {
        if (shell->head)
            head_turn(shell->head);
    } while (shell->turn_due && !shell->stopping && serving_take_turn(shell));
    daemon_flush_log();
    if (process->settling &&
        (head_has_settled(shell->head, NULL) || clock_now().steady_us >= process->patience_us))
        ev_break(loop, EVBREAK_ALL);
    if (process->restarter.passed && !shell->stopping)
        finish_restart(process);
}

static void on_store_check(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    serving_check_store(&CONTAINER_OF(timer, struct process, store_check)->shell);
}

static void on_tidying(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct shell *shell = &CONTAINER_OF(timer, struct process, tidying)->shell;
    if (!shell->stopping)
        writer_tidy(shell->writer);
}

static void on_stop_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop, (void)events;
    log_info("stopping on SIG%s; agents and their ranks run on", sigabbrev_np(watcher->signum));
    shell_stop(watcher->data, NULL);
}

static void watch(struct process *process)
{
    struct ev_loop *loop = process->shell.loop;
    ev_prepare_init(&process->before_sleep, on_before_sleep);
    ev_prepare_start(loop, &process->before_sleep);
    ev_timer_init(&process->store_check, on_store_check, 0, STORE_CHECK_MS / 1000.0);
    ev_timer_again(loop, &process->store_check);
    ev_timer_init(&process->tidying, on_tidying, 0, TIDYING_MS / 1000.0);
    ev_timer_again(loop, &process->tidying);
    ev_signal_init(&process->stop_signals[0], on_stop_signal, SIGTERM);
    ev_signal_init(&process->stop_signals[1], on_stop_signal, SIGINT);
    process->stop_signals[0].data = process->stop_signals[1].data = &process->shell;
    ev_signal_start(loop, &process->stop_signals[0]);
    /* A terminal signals `start --block` too, which lets the agent say goodbye first. */
    if (process->shell.settings.foreground)
        signal(SIGINT, SIG_IGN);
    else
        ev_signal_start(loop, &process->stop_signals[1]);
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

static bool start_http(struct process *process, const struct arrival *arrival, struct error *error)
{
    struct shell *shell = &process->shell;
    const struct coordinator_settings *settings = &shell->settings;
    if (arrival->handover.descriptors.count)
        process->dashboard = listener_of((int)arrival->handover.descriptors.items[0]);
    else if (!listener_open(&process->dashboard, settings->dashboard_host, settings->dashboard_port,
                            last_dashboard_port(settings->folder), error))
        return false;
    shell->askers =
        (struct askers){shell->loop, shell, serving_receive, .closed = serving_disconnected};
    struct site_source source = {shell,          serving_settled_core, &shell->metrics,
                                 serving_admits, shell->credentials,   &shell->askers};
    shell->http = http_open(shell->loop, settings, process->dashboard, source, error);
    return shell->http;
}

static bool start_writer(struct shell *shell, struct error *error)
{
    shell->writer =
        writer_start(shell->loop, shell->store, on_written, serving_found, shell, error);
    return shell->writer;
}

/* Beside heads that still run, this one would be a second leader. */
static bool may_run_alone(struct shell *shell, struct log_position position, struct error *error)
{
    if (position.term && !shell->settings.etcd.left)
        return fail(error, ERROR_REFUSED,
                    "the store in %s is that of one of several heads: give --etcd, or stop the "
                    "others for good and give --no-etcd",
                    shell->settings.folder);
    return !position.term || replica_erase_position(shell->store, error);
}

static bool start_alone(struct shell *shell, struct error *error)
{
    struct store_contents contents = {.core = serving_make_core(shell, 0)};
    shell->store = store_open(shell->settings.folder, replica_read, &contents, error);
    if (!shell->store || !may_run_alone(shell, contents.position, error) ||
        !start_writer(shell, error))
        return false;
    serving_begin(shell, contents.core);
    serving_take_turn(shell);
    writer_wait(shell->writer);
    return shell->store_error.code == ERROR_NONE ||
           fail(error, shell->store_error.code, "%s", shell->store_error.message);
}

/* A head that has never reached etcd was likely told a wrong way to it, unless it is to wait. */
static bool start_among_others(struct process *process, bool waits, struct error *error)
{
    struct shell *shell = &process->shell;
    shell->head = head_start(shell, error);
    if (!shell->head || !start_writer(shell, error))
        return false;
    process->settling = true;
    process->patience_us = clock_now().steady_us + SETTLING_MS * MILLISECOND_US;
    ev_run(shell->loop, 0);
    process->settling = false;
    if (shell->stopping)
        return fail(error, shell->failure.code ?: ERROR_FAILED, "%s",
                    shell->failure.code ? shell->failure.message : "it was stopped");
    return head_has_settled(shell->head, error) || head_has_joined(shell->head) || waits;
}

/* The port comes first: a busy one then changes nothing, and handshakes overlap the load. */
static bool start(struct process *process, const struct arrival *arrival, struct error *error)
{
    bool is_restart = arrival->kind != ARRIVAL_NONE;
    struct shell *shell = &process->shell;
    const struct coordinator_settings *settings = &shell->settings;
    shell->loop = ev_default_loop(0);
    if (!shell->loop)
        return fail(error, ERROR_FAILED, "cannot make an event loop: %m");
    watch(process);
    return daemon_claim_folder(settings->folder, error) &&
           daemon_open_log(settings->folder, "coordinator.log", settings->foreground, error) &&
           start_listening(shell, settings, error) && start_http(process, arrival, error) &&
           (!settings->fresh || store_set_aside(settings->folder, error)) &&
           (settings->etcd.urls.count
                ? start_among_others(process, settings->foreground && !is_restart, error)
                : start_alone(shell, error)) &&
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
    const struct etcd_settings *wanted = arrival->handover.request.etcd;
    if (wanted && arrival->kind == ARRIVAL_TAKE_OVER)
        settings->etcd = *wanted;
    else if (wanted)
        settings->etcd.left = true; /* the program that failed may have begun a log */
}

static void await_restarts(struct process *process, const struct arrival *arrival)
{
    struct shell *shell = &process->shell;
    struct coordinator_settings *settings = &shell->settings;
    settings->fresh = settings->etcd.left = settings->etcd.replaces = settings->etcd.begins = false;
    settings->port = (struct maybe_int){true, server_port(shell->server)};
    restarter_start(&process->restarter, shell->loop, settings->folder, pack, process);
    int caller = arrival->kind == ARRIVAL_NONE ? -1 : arrival_settle(arrival);
    if (caller >= 0)
        restart_confirm(caller, shell->head ? head_trouble(shell->head) : NULL);
}

static void run(struct process *process, const struct arrival *arrival)
{
    struct shell *shell = &process->shell;
    uint16_t port = server_port(shell->server);
    const struct address *dashboard = http_address(shell->http);
    log_info("coordinator " GANGWAY_VERSION " is ready: process %d, port %u, dashboard at %s",
             getpid(), port, address_text(dashboard).text);
    daemon_report(&(struct readiness){.pid = getpid(),
                                      .port = port,
                                      .dashboard_port = dashboard->port,
                                      .standby = !shell->core,
                                      .trouble = shell->head ? head_trouble(shell->head) : ""});
    await_restarts(process, arrival);
    daemon_gather_log();
    ev_run(shell->loop, 0);
    if (shell->failure.code)
        log_error("stopping: %s", shell->failure.message);
    daemon_flush_log();
}

int main(void)
{
    static struct process process; /* nng's threads use its server until the process has ended */
    struct shell *shell = &process.shell;
    struct arena arena = {0};
    struct error error;
    daemon_ignore_stray_signals();
    umask(077);
    memory_tune();
    struct arrival arrival = arrival_find(&arena);
    if (arrival.kind != ARRIVAL_NONE) {
        arrive(&arrival, &arena, &shell->settings);
    } else if (!daemon_read_settings(&coordinator_settings_schema, &arena, &shell->settings,
                                     &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    bool started = start(&process, &arrival, &error);
    if (!started && arrival.kind == ARRIVAL_TAKE_OVER) {
        close_foreign_descriptors();
        arrival_fail(&arrival, &error);
    }
    if (started) {
        run(&process, &arrival);
    } else {
        log_error("%s", error.message);
        daemon_report_failure(&error);
    }
    head_stop(shell->head);
    http_close(shell->http);
    power_switch_close(&shell->power);
    writer_stop(shell->writer);
    store_close(shell->store);
    coordinator_free(shell->core);
    /* nng's threads still run, and exit handlers can hang on a lock that one of them holds. */
    _exit(started && !shell->failure.code ? EXIT_SUCCESS : EXIT_FAILURE);
}
