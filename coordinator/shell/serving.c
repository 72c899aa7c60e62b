#include "coordinator/shell/serving.h"

#include "common/daemon/log_file.h"
#include "common/log.h"
#include "common/memory.h"
#include "coordinator/heads/election.h"
#include "coordinator/shell/alarm.h"
#include "coordinator/shell/standby/head.h"

#include <string.h>

enum {
    PARTING_MS = 100,  /* nng cannot tell when the last answers have left */
    ROOM_CHECK_MS = 5, /* at most this often, and only as requests come or writes end */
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

void serving_receive(void *context, uint32_t connection, struct principal principal,
                     struct bytes bytes)
{
    struct shell *shell = context;
    struct instant now = clock_now();
    check_room(shell, now.steady_us);
    coordinator_receive(shell->core, now, connection, principal, bytes);
    shell->turn_due = true;
}

void serving_disconnected(void *context, uint32_t connection, bool by_peer)
{
    struct shell *shell = context;
    if (shell->core)
        coordinator_disconnected(shell->core, clock_now(), connection, by_peer);
    shell->turn_due = true;
}

static void send_answer(void *context, uint32_t connection, struct bytes bytes)
{
    struct shell *shell = context;
    daemon_flush_log(); /* what a peer is told is in the log by then */
    if (!askers_take_answer(&shell->askers, connection, bytes))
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

bool serving_admits(void *context, struct principal principal)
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
    if (shell->head)
        head_append(shell->head, changes, count);
    else
        writer_write(shell->writer, changes, count);
}

void serving_stored(struct shell *shell, const struct error *failure, int64_t took_us)
{
    struct instant now = clock_now();
    if (!failure)
        histogram_add(&shell->metrics.store_sync, took_us);
    check_room(shell, now.steady_us);
    coordinator_stored(shell->core, now, failure);
    shell->turn_due = true;
}

static void search_history(void *context, const struct history_search *search)
{
    struct shell *shell = context;
    if (shell->head)
        head_search(shell->head, search);
    else
        writer_search(shell->writer, search);
}

void serving_found(void *context, const struct history_found *found)
{
    struct shell *shell = context;
    if (shell->core)
        coordinator_found(shell->core, clock_now(), found);
    shell->turn_due = true;
}

bool serving_take_turn(struct shell *shell)
{
    struct instant now = clock_now();
    if (!shell->core || (shell->head && !head_is_confirmed(shell->head, now)))
        return false;
    shell->turn_due = false;
    server_review_subscribers(shell->server, serving_admits);
    coordinator_set_watchers(shell->core, server_watchers(shell->server));
    int64_t next_us = coordinator_turn(shell->core, now);
    if (coordinator_finished(shell->core)) {
        log_info("stopping: the cluster was shut down");
        if (shell->head)
            head_tell_of_shutdown(shell->head);
        ev_sleep(PARTING_MS / 1000.0);
        shell_stop(shell, NULL);
    }
    alarm_set(shell->loop, &shell->alarm, next_us);
    return true;
}

struct coordinator *serving_settled_core(void *context)
{
    struct shell *shell = context;
    serving_take_turn(shell);
    return shell->core;
}

void serving_check_store(struct shell *shell)
{
    if (!shell->core)
        return;
    check_room(shell, clock_now().steady_us);
    if (!store_is_in_place(shell->store, NULL)) {
        coordinator_doubt_store(shell->core);
        shell->turn_due = true;
    }
}

void serving_publish_promptly(struct shell *shell)
{
    if (shell->core)
        coordinator_publish_promptly(shell->core);
    shell->turn_due = true;
}

static void on_alarm(struct ev_loop *loop, ev_timer *alarm, int events)
{
    (void)loop, (void)events;
    CONTAINER_OF(alarm, struct shell, alarm)->turn_due = true;
}

struct coordinator *serving_make_core(struct shell *shell, int64_t overlap_us)
{
    const struct coordinator_settings *settings = &shell->settings;
    struct coordinator_options options = {
        .new_cluster = id_random(),
        .node_timeout_ms = settings->node_timeout_ms,
        .owner_timeout_ms = settings->owner_timeout_ms,
        .earmark_limit_ms = settings->earmark_limit_ms,
        .keep_ms = settings->keep_ms,
        .overlap_us = overlap_us,
        .holding_on_us = overlap_us ? ELECTION_HOPE_US : 0,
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
    return coordinator_new(&options, &shell->io, clock_now());
}

void serving_begin(struct shell *shell, struct coordinator *core)
{
    shell->power = (struct power_switch){shell->loop, must_copy_text(shell->settings.power_off),
                                         shell, .ended = on_powered_off};
    ev_init(&shell->alarm, on_alarm);
    shell->core = core;
    coordinator_begin(shell->core, clock_now());
    shell->turn_due = true;
}

void serving_end(struct shell *shell)
{
    struct coordinator *core = shell->core;
    shell->core = NULL;
    ev_timer_stop(shell->loop, &shell->alarm);
    askers_give_up(&shell->askers);
    server_disconnect_all(shell->server);
    power_switch_close(&shell->power);
    shell->power = (struct power_switch){0};
    writer_wait(shell->writer); /* a search is the core's memory */
    coordinator_free(core);
}
