#include "agent/shell/sentinel.h"

#include "agent/shell/head_call.h"
#include "agent/shell/identity_file.h"
#include "agent/shell/node.h"
#include "agent/shell/node_folder.h"
#include "agent/shell/rank_locks.h"
#include "agent/shell/restart.h"
#include "agent/shell/survivors.h"
#include "agent/supervisor/process_tree.h"
#include "common/log.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

enum {
    /* Supervisors kill their ranks unasked, and are given this long to save their last output. */
    SUPERVISOR_PATIENCE_MS = 30,
    FIRST_PAUSE_MS = 5,
    MAX_PAUSE_MS = 500,
    FOLDER_CHECK_S = 1,
};

sigset_t sentinel_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, RESTART_SIGNAL);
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

/* This is the sentinel's first use of nng, whose threads would not have survived the fork. */
static bool say_goodbye(const struct agent_settings *settings, struct id node, const char *reason,
                        struct arena *arena, struct error *error)
{
    struct envelope answer;
    return head_call(settings, node, &(struct message){MESSAGE_GOODBYE, .goodbye = {reason}}, arena,
                     &answer, error);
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
         !say_goodbye(settings, identity.nodes.items[identity.nodes.count - 1].id, reason, &arena,
                      &error)))
        log_warning("could not say goodbye: %s", error.message);
    arena_clear(&arena);
    rank_locks_clear(settings->folder, NULL);

    error_set(&error, ERROR_FAILED, "the node did not start: %s; see %s/agent.log", reason,
              settings->folder);
    daemon_report_failure(&error);
}

bool sentinel_watch(struct agent_settings *settings, pid_t agent, int lifeline, struct arena *arena)
{
    int status;
    bool stopping = false;
    while (waitpid(agent, &status, WNOHANG) != agent) {
        node_folder_restore_if_deleted(settings, agent);
        if (!stopping)
            restart_follow_agent(settings, agent, lifeline, arena);
        stopping |= pause_for(FOLDER_CHECK_S * SECOND_US);
        /* Again each time, since an agent can miss it at the moment of a restart. */
        if (stopping) {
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
