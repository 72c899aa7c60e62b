#include "agent/shell/sentinel.h"

#include "agent/shell/identity_file.h"
#include "agent/shell/node.h"
#include "agent/shell/node_folder.h"
#include "agent/shell/rank_locks.h"
#include "agent/shell/survivors.h"
#include "agent/supervisor/process_tree.h"
#include "common/log.h"
#include "protocol/message.h"
#include "protocol/transport/link.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

enum {
    /* Supervisors kill their ranks unasked, and are given this long to save their last output. */
    SUPERVISOR_PATIENCE_MS = 30,
    FIRST_PAUSE_MS = 5,
    MAX_PAUSE_MS = 500,
    GOODBYE_PATIENCE_S = 3,
    FOLDER_CHECK_S = 1,
};

sigset_t sentinel_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

/* Sleeps until a signal comes or the time is up. True if the signal asks this process to stop. */
static bool pause_for(int64_t duration_us)
{
    sigset_t signals = sentinel_signals();
    struct timespec timeout = {duration_us / SECOND_US, duration_us % SECOND_US * 1000};
    int signal = sigtimedwait(&signals, NULL, &timeout);
    return signal == SIGINT || signal == SIGTERM;
}

static int64_t longer_pause_ms(int64_t pause_ms)
{
    return MIN(2 * pause_ms, MAX_PAUSE_MS);
}

bool sentinel_await_earlier_ranks(const struct agent_settings *settings, struct error *error)
{
    int64_t give_up_us = clock_now().steady_us + JOIN_PATIENCE_S * SECOND_US;
    struct error left;
    for (int64_t pause_ms = FIRST_PAUSE_MS;
         !survivors_clear(&left) || !rank_locks_clear(settings->folder, &left);
         pause_ms = longer_pause_ms(pause_ms)) {
        if (pause_ms == FIRST_PAUSE_MS)
            log_info("waiting: %s", left.message);
        if (pause_for(pause_ms * MILLISECOND_US) ||
            (!settings->foreground && clock_now().steady_us >= give_up_us))
            return fail(error, ERROR_FAILED, "the node cannot start yet: %s", left.message);
    }
    return true;
}

static bool has_children(void)
{
    pid_t pid;
    do
        pid = waitpid(-1, NULL, WNOHANG | __WALL);
    while (pid > 0);
    return pid == 0;
}

/* Whatever the agent left has come to this process, which is a child subreaper. */
static void end_descendants(void)
{
    int64_t sweep_us = clock_now().steady_us + SUPERVISOR_PATIENCE_MS * MILLISECOND_US;
    int64_t pause_ms = FIRST_PAUSE_MS;
    while (has_children()) {
        int64_t now_us = clock_now().steady_us;
        if (now_us >= sweep_us) {
            tree_signal(SIGKILL, (struct tree_selection){0});
            sweep_us = now_us + pause_ms * MILLISECOND_US;
            pause_ms = longer_pause_ms(pause_ms);
        }
        pause_for(sweep_us - now_us);
    }
}

struct farewell {
    struct ev_loop *loop;
    struct link *link;
    struct buffer message;
    bool answered;
};

static void on_up(void *context, const struct link_ends *ends)
{
    (void)ends;
    struct farewell *farewell = context;
    link_send(farewell->link, buffer_bytes(&farewell->message));
}

static void on_down(void *context, const struct error *why)
{
    struct farewell *farewell = context;
    if (why->code == ERROR_TOKEN)
        ev_break(farewell->loop, EVBREAK_ALL);
}

static void on_message(void *context, struct bytes bytes)
{
    (void)bytes;
    struct farewell *farewell = context;
    farewell->answered = true;
    ev_break(farewell->loop, EVBREAK_ALL);
}

static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    ev_break(loop, EVBREAK_ALL);
}

static bool deliver(struct farewell *farewell, const struct address *address,
                    struct credentials *credentials, struct error *error)
{
    static const struct link_handlers handlers = {on_up, on_down, on_message};
    farewell->loop = ev_default_loop(0);
    if (!farewell->loop)
        return fail(error, ERROR_FAILED, "cannot make an event loop");
    farewell->link = link_open(farewell->loop, address, credentials, CHANNEL_REQUESTS, &handlers,
                               farewell, error);
    if (!farewell->link)
        return false;
    ev_timer timeout;
    ev_timer_init(&timeout, on_timeout, GOODBYE_PATIENCE_S, 0);
    ev_timer_start(farewell->loop, &timeout);
    ev_run(farewell->loop, 0);
    ev_timer_stop(farewell->loop, &timeout);
    link_close(farewell->link);
    return farewell->answered || fail(error, ERROR_UNREACHABLE, "the coordinator did not answer");
}

/* This is the sentinel's first use of nng, whose threads would not have survived the fork. */
static bool say_goodbye(const struct agent_settings *settings, struct id node, const char *reason,
                        struct error *error)
{
    struct farewell farewell = {0};
    struct address address;
    struct credentials *credentials = credentials_derive(settings->token, error);
    if (!credentials)
        return false;
    bool said = address_parse(settings->address, &address, error) &&
                message_encode(node, &(struct message){MESSAGE_GOODBYE, .goodbye = {reason}},
                               &farewell.message, error) &&
                deliver(&farewell, &address, credentials, error);
    buffer_free(&farewell.message);
    credentials_free(credentials);
    return said;
}

static void clean_up_after_crash(const struct agent_settings *settings, int status)
{
    char reason[MAX_NAME_BYTES];
    if (WIFSIGNALED(status))
        snprintf(reason, sizeof(reason), "its agent was killed by signal %d", WTERMSIG(status));
    else
        snprintf(reason, sizeof(reason), "its agent failed with code %d", WEXITSTATUS(status));
    log_error("the node is leaving: %s", reason);
    end_descendants();

    struct arena arena = {0};
    struct error error;
    struct node_identity identity;
    if (!identity_file_load(settings->folder, &arena, &identity, &error) ||
        (identity.nodes.count &&
         !say_goodbye(settings, identity.nodes.items[identity.nodes.count - 1].id, reason, &error)))
        log_warning("could not say goodbye: %s", error.message);
    arena_clear(&arena);
    rank_locks_clear(settings->folder, NULL);

    error_set(&error, ERROR_FAILED, "the node did not start: %s; see %s/agent.log", reason,
              settings->folder);
    daemon_report_failure(&error);
}

bool sentinel_watch(const struct agent_settings *settings, pid_t agent)
{
    int status;
    while (waitpid(agent, &status, WNOHANG) != agent) {
        node_folder_restore_if_deleted(settings, agent);
        if (pause_for(FOLDER_CHECK_S * SECOND_US)) {
            kill(agent, SIGTERM);
            kill(agent, SIGCONT);
        }
    }
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SUCCESS)
        return true;
    if (!WIFEXITED(status) || WEXITSTATUS(status) != AGENT_EXIT_GAVE_UP)
        clean_up_after_crash(settings, status);
    return false;
}
